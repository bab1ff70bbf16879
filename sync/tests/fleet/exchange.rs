//! Records reach every member, whatever happened in between.

use std::sync::atomic::Ordering;

use mnemo_sync::{Attachment, POLICY_FIELD, RecordId, TenantName};

use crate::fleet::{DAY_MICROS, Fleet, edit, put};

#[test]
fn records_older_than_the_pairing_pass_through_an_intermediate_node() {
    let mut fleet = Fleet::strangers(3, 1);
    let old = fleet[0].put("from before");
    for (a, b) in [(0, 1), (1, 2)] {
        fleet.admit(a, b);
        fleet.admit(b, a);
        fleet.connect(a, b);
    }
    fleet.settle();
    let live = fleet[2].put("pushed");
    fleet.settle();
    assert_eq!(fleet[2].text(old).as_deref(), Some("from before"));
    assert_eq!(fleet[0].text(live).as_deref(), Some("pushed"));
    fleet.assert_agreed();
}

#[test]
fn nodes_that_agree_exchange_only_digests_and_ballots() {
    let mut fleet = Fleet::paired(2, 2);
    fleet[0].put("one");
    fleet.connect(0, 1);
    fleet.settle();
    fleet.sent.clear();
    fleet.connect(0, 1);
    fleet.settle();
    let sizes = Vec::from_iter(fleet.sent.iter().map(|(_, frame)| frame.len()));
    // Each side sends its digest, its ballot, and its ballot again with the other as a neighbour.
    assert!(sizes.len() == 6 && sizes.iter().all(|size| *size < 128), "{sizes:?}");
}

#[test]
fn many_segments_and_large_bodies_arrive_with_their_attachments() {
    let mut fleet = Fleet::paired(2, 3);
    let small = (0..2500).map(|n| put(RecordId::from(n), &format!("note {n}"), &[]));
    let large = (5000..5008).map(|n| put(RecordId::from(n), &n.to_string().repeat(250_000), &[]));
    fleet[0].replica().append(small.chain(large).collect()).unwrap();
    let first = fleet[0].replica().get(RecordId::from(0)).unwrap().unwrap();
    let vector = Attachment { label: "model".into(), data: vec![1, 2, 3] };
    fleet[0].replica().attach(&[(first.id, first.hash, vector.clone())]).unwrap();
    fleet.connect(0, 1);
    fleet.settle();
    assert_eq!(fleet[1].records().len(), 2508);
    assert_eq!(fleet[1].records()[&first.id].attachments, [vector]);
    fleet.assert_agreed();
}

#[test]
fn an_edit_replaces_the_one_it_saw_even_from_a_clock_a_year_ahead() {
    let mut fleet = Fleet::paired(2, 4);
    fleet[0].clock.fetch_add(365 * DAY_MICROS, Ordering::Relaxed);
    let id = fleet[0].put("note");
    fleet[0].write(edit(id, "red"));
    fleet.connect(0, 1);
    fleet.settle();
    fleet[1].write(edit(id, "blue"));
    fleet.settle();
    assert_eq!(fleet[0].records()[&id].fields["colour"].value, "blue");
}

#[test]
fn twins_show_the_same_body_everywhere() {
    let mut fleet = Fleet::paired(2, 5);
    let id = RecordId::from(7);
    fleet[0].write(put(id, "left", &[]));
    fleet[1].write(put(id, "right", &[]));
    fleet.connect(0, 1);
    fleet.settle();
    assert_eq!(fleet[0].records().len(), 1);
    fleet.assert_agreed();
}

#[test]
fn a_home_restored_from_an_old_backup_and_written_to_loses_nothing() {
    let mut fleet = Fleet::paired(2, 6);
    fleet[0].put("before the backup");
    fleet.stop(0);
    let file = fleet[0].file("shared");
    let backup = std::fs::read(&file).unwrap();
    fleet.restart(0);
    fleet[0].put("after the backup");
    fleet.connect(0, 1);
    fleet.settle();

    fleet.stop(0);
    std::fs::write(&file, backup).unwrap();
    fleet.restart(0);
    fleet[0].put("after the restore");
    fleet.connect(0, 1);
    fleet.settle();
    assert_eq!(fleet[0].records().len(), 3);
    fleet.assert_agreed();
}

#[test]
fn progress_counts_only_what_the_peer_has_confirmed() {
    let mut fleet = Fleet::paired(2, 7);
    fleet.connect(0, 1);
    fleet.settle();
    let confirmed = |fleet: &mut Fleet| fleet.link(0, 1).progress(&TenantName::shared()).unwrap().confirmed;
    let before = confirmed(&mut fleet);
    fleet[0].put("note");
    assert!(fleet.speak(0, 1).unwrap());
    assert_eq!(confirmed(&mut fleet), before);
    fleet.settle();
    assert_eq!(confirmed(&mut fleet), before + 1);
}

#[test]
fn a_bad_body_costs_no_other_record_and_is_asked_for_again() {
    let mut fleet = Fleet::paired(2, 8);
    fleet.connect(0, 1);
    fleet.settle();
    let ids = ["sound", "spoilt"].map(|text| fleet[0].put(text));
    assert!(fleet.speak(0, 1).unwrap());
    let frame = fleet.in_flight(1, 0);
    let at = frame.windows(6).position(|bytes| bytes == b"spoilt").unwrap();
    frame[at] = b'S';
    assert!(fleet.listen(1, 0).unwrap());
    assert_eq!(ids.map(|id| fleet[1].text(id).is_some()), [true, false]);
    assert_eq!(fleet[1].replica().missing_bodies().unwrap(), 1);
    fleet.settle();
    fleet.assert_agreed();
}

#[test]
fn a_policy_arrives_before_the_records_written_after_it() {
    let mut fleet = Fleet::paired(2, 9);
    let rule = RecordId::from(0);
    fleet[0].write(mnemo_sync::Write::Edit { id: rule, name: POLICY_FIELD.into(), value: "strict".into() });
    for batch in 0..6 {
        fleet[0].clock.fetch_add(DAY_MICROS, Ordering::Relaxed);
        let writes = (1..=1024).map(|n| put(RecordId::from(batch * 1024 + n), &"x".repeat(1000), &[]));
        fleet[0].replica().append(writes.collect()).unwrap();
    }
    fleet.connect(0, 1);
    while fleet[1].records().is_empty() {
        for (here, there) in [(0, 1), (1, 0)] {
            fleet.speak(here, there).unwrap();
            fleet.listen(there, here).unwrap();
        }
    }
    assert!(fleet[1].records().len() < 6 * 1024);
    assert!(fleet[1].replica().field(rule, POLICY_FIELD).unwrap().is_some());
}
