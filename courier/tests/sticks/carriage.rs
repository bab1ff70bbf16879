//! What a sound stick carries.

use mnemo_courier::Errand;
use mnemo_sync::{RecordId, Write};

use crate::fleet::{Fleet, put};
use crate::usb::Usb;

#[test]
fn a_stick_carries_both_ways_then_rests_and_brings_back_receipts() {
    let (fleet, usb) = (Fleet::paired(2, 1), Usb::new());
    fleet[0].put("left");
    fleet[1].put("right");
    usb.sync(&fleet[0]);

    let (files, digest) = (usb.files(), fleet[1].replica().digest());
    let foreseen = usb.run(&fleet[1], Errand::Look, |_| {}).tenants.remove(0);
    assert!(usb.files() == files && fleet[1].replica().digest() == digest);
    let moved = usb.sync(&fleet[1]).tenants.remove(0);
    assert_eq!([foreseen.received, foreseen.sent, moved.received, moved.sent], [3; 4]);

    [0, 1].into_iter().for_each(|n| drop(usb.sync(&fleet[n])));
    fleet.assert_agreed();
    let files = usb.files();
    [0, 1].into_iter().for_each(|n| drop(usb.sync(&fleet[n])));
    assert!(usb.files() == files);
    assert_eq!(fleet[0].replica().receipts()[&fleet[1].key.id()].items, 6);
}

#[test]
fn a_networked_node_passes_on_what_a_stick_brought_with_the_receipt() {
    let (mut fleet, usb) = (Fleet::paired(3, 2), Usb::new());
    let id = fleet[0].put("from the vault");
    usb.sync(&fleet[0]);
    usb.sync(&fleet[1]);
    fleet.connect(1, 2);
    fleet.settle();
    assert!(fleet[2].text(id).is_some() && fleet[2].replica().receipts().contains_key(&fleet[0].key.id()));
}

#[test]
fn a_new_stick_gets_everything_and_one_way_carriage_works() {
    let fleet = Fleet::paired(2, 3);
    let first = fleet[0].put("on a stick that was lost");
    Usb::new().sync(&fleet[0]);
    let (usb, second) = (Usb::new(), fleet[0].put("second"));
    usb.sync(&fleet[0]);
    let read_only = |stick: &mut mnemo_courier::Stick| {
        stick.monitor =
            Box::new(|bytes| bytes.map(drop).ok_or(std::io::ErrorKind::ReadOnlyFilesystem.into()));
    };
    let report = usb.run(&fleet[1], Errand::Sync, read_only);
    assert!(report.problems[0].message.contains("read-only"), "{:?}", report.problems);
    assert!(fleet[1].text(first).is_some() && fleet[1].text(second).is_some());
}

#[test]
fn increments_stay_small_and_few() {
    let (fleet, usb) = (Fleet::paired(2, 4), Usb::new());
    let noise = |n: u64| blake3::hash(&n.to_le_bytes()).to_hex().repeat(2);
    fleet[0].replica().append((0..3100).map(|n| put(RecordId::from(n), &noise(n), &[])).collect()).unwrap();
    usb.sync(&fleet[0]);
    let base = usb.files();
    for round in 0..30 {
        fleet[0].put(&format!("note {round}"));
        usb.sync(&fleet[0]);
        let (kept, added): (Vec<_>, Vec<_>) =
            usb.files().into_iter().partition(|(name, _)| base.contains_key(name));
        assert!(kept.len() == 1 && added.len() < 12 && added.iter().all(|(_, bytes)| bytes.len() < 20_000));
    }
    usb.sync(&fleet[1]);
    assert!(fleet[1].records() == fleet[0].records());
}

#[test]
fn after_a_forget_no_file_holds_the_text_and_a_replay_brings_nothing_back() {
    let (fleet, usb) = (Fleet::paired(2, 5), Usb::new());
    let id = fleet[0].put("quokka");
    [0, 1, 0].into_iter().for_each(|n| drop(usb.sync(&fleet[n])));
    let old = usb.files();
    assert!(usb.plaintext(&fleet[0]).contains("quokka"));

    fleet[1].write(Write::Forget(id));
    assert!(usb.sync(&fleet[1]).tenants[0].rewritten && !usb.plaintext(&fleet[0]).contains("quokka"));
    assert_eq!(usb.sync(&fleet[0]).tenants[0].erased, 1);

    for node in &fleet.nodes {
        let (replayed, digest) = (Usb::with(&old), node.replica().digest());
        replayed.sync(node);
        assert!(node.replica().digest() == digest && !node.disk().contains("quokka"));
        assert!(!replayed.plaintext(node).contains("quokka"));
    }
}

#[test]
fn other_files_and_changed_case_do_not_matter() {
    let (fleet, usb) = (Fleet::paired(2, 6), Usb::new());
    let id = fleet[0].put("note");
    usb.sync(&fleet[0]);
    let (name, bytes) = usb.files().pop_first().unwrap();
    let litter =
        [(format!("._{name}"), vec![0; 4096]), (".DS_Store".into(), vec![1]), ("notes.part".into(), vec![2])];
    let usb = Usb::with(&litter.clone().into_iter().chain([(name.to_uppercase(), bytes)]).collect());
    std::fs::create_dir(usb.path("System Volume Information")).unwrap();
    usb.sync(&fleet[1]);
    assert!(fleet[1].text(id).is_some() && litter.iter().all(|(name, _)| usb.path(name).exists()));
}

#[test]
fn a_restored_node_is_seen_to_hold_less_than_it_had_confirmed() {
    let (mut fleet, usb) = (Fleet::paired(2, 7), Usb::new());
    let id = fleet[0].put("quokka");
    fleet.stop(0);
    let backup = std::fs::read(fleet[0].file("shared")).unwrap();
    fleet.restart(0);
    fleet[0].write(Write::Forget(id));
    [0, 1].into_iter().for_each(|n| drop(usb.sync(&fleet[n])));
    fleet.stop(0);
    std::fs::write(fleet[0].file("shared"), backup).unwrap();
    fleet.restart(0);
    let another = Usb::new();
    [0, 1].into_iter().for_each(|n| drop(another.sync(&fleet[n])));
    assert_eq!(fleet[1].replica().receipts()[&fleet[0].key.id()].erased, 0);
}
