//! Who can read a stick, and whose bundles are believed.

use mnemo_courier::{Errand, ProblemKind};

use crate::fleet::{Fleet, put};
use crate::usb::{Usb, kinds};

#[test]
fn a_found_stick_shows_nothing_and_a_stranger_is_told_how_to_enrol() {
    let (fleet, usb) = (Fleet::strangers(3, 1), Usb::new());
    fleet.admit(0, 1);
    fleet[0].put("quokka");
    usb.sync(&fleet[0]);
    let files = usb.files();
    for (name, bytes) in &files {
        let all = format!("{name} {}", String::from_utf8_lossy(bytes));
        assert!(
            !["quokka", "shared", "node0", &fleet[0].key.id().short()].iter().any(|word| all.contains(word))
        );
    }
    let report = usb.try_sync(&fleet[2]);
    assert!(
        kinds(&report) == [ProblemKind::ShutOut]
            && report.problems[0].message.contains(&fleet[2].key.id().short())
    );
    fleet[2].put("its own");
    usb.run(&fleet[2], Errand::SyncIfKnown, |_| {});
    assert!(usb.files() == files && usb.plaintext(&fleet[2]).is_empty());
}

#[test]
fn a_stranger_who_has_our_card_is_refused_and_named_and_cannot_remove_anyone() {
    let (fleet, usb) = (Fleet::strangers(3, 2), Usb::new());
    [(0, 1), (1, 0), (2, 0)].into_iter().for_each(|(host, guest)| fleet.admit(host, guest));
    fleet[2].replica().remove(fleet[2].key, fleet[1].key.id()).unwrap();
    let (planted, honest) = (fleet[2].put("planted"), fleet[1].put("honest"));
    usb.sync(&fleet[2]);
    usb.try_sync(&fleet[1]);
    let report = usb.try_sync(&fleet[0]);
    assert!(kinds(&report) == [ProblemKind::Stranger] && report.problems[0].message.contains("node2"));
    assert!(fleet[0].text(planted).is_none() && fleet[0].text(honest).is_some());
    assert!(usb.path(report.problems[0].file.as_ref().unwrap()).exists());
}

#[test]
fn an_offline_node_accepts_a_member_that_it_has_not_met() {
    let (mut fleet, usb) = (Fleet::strangers(3, 3), Usb::new());
    [(0, 1), (1, 0), (1, 2), (2, 1)].into_iter().for_each(|(host, guest)| fleet.admit(host, guest));
    fleet.connect(1, 2);
    fleet.settle();
    let id = fleet[2].put("from the newcomer");
    usb.sync(&fleet[2]);
    usb.sync(&fleet[0]);
    assert!(fleet[0].text(id).is_some());
}

#[test]
fn a_removed_node_reads_nothing_later_and_is_refused_by_one_that_hears_of_it_on_the_same_stick() {
    let (fleet, usb) = (Fleet::paired(3, 4), Usb::new());
    [0, 1, 2, 0].into_iter().for_each(|n| drop(usb.sync(&fleet[n])));
    fleet[0].replica().remove(fleet[0].key, fleet[2].key.id()).unwrap();
    let later = fleet[0].put("after the removal");
    usb.sync(&fleet[0]);
    assert_eq!(usb.plaintext(&fleet[2]), "");

    let planted = fleet[2].put("by the thief");
    usb.sync(&fleet[2]);
    let report = usb.try_sync(&fleet[1]);
    assert!(kinds(&report) == [ProblemKind::Removed] && report.problems[0].message.contains("node2"));
    assert!(fleet[1].text(later).is_some() && fleet[1].text(planted).is_none());
    assert!(!usb.plaintext(&fleet[2]).contains("after the removal"));
}

#[test]
fn a_node_reads_its_own_tenant_and_leaves_the_others_alone() {
    let (mut fleet, usb) = (Fleet::strangers(2, 5), Usb::new());
    for n in [0, 1] {
        fleet.nodes[n].tenants.push("acme".parse().unwrap());
        fleet.restart(n);
        fleet[n].replicas[1].admit(fleet[n].key, fleet[n].card, fleet[1 - n].card).unwrap();
    }
    fleet[0].put("office business");
    fleet[0].replicas[1].append(vec![put(1.into(), "for the customer", &[])]).unwrap();
    usb.sync(&fleet[0]);
    assert_eq!(usb.sync(&fleet[1]).sealed_files, 1);
    assert!(fleet[1].disk().contains("for the customer") && !usb.plaintext(&fleet[1]).contains("office"));
    assert!(usb.plaintext(&fleet[0]).contains("office business"));
}
