//! One replica on its own.

use std::sync::mpsc;

use mnemo_sync::{Event, MAX_PAYLOAD_BYTES, RecordId, Replica, StoreError, Surroundings, TenantName, Write};

use crate::fleet::{Fleet, KIND, put};

#[test]
fn a_subscriber_hears_of_what_is_held_and_then_of_each_commit() {
    let fleet = Fleet::strangers(1, 1);
    let first = fleet[0].put("first");
    let (tell, heard) = mpsc::channel();
    let subscriber = move |events: &[&Event]| {
        for event in events {
            let told = match event {
                Event::Put(record) => (record.id, true),
                Event::Erased(id) => (*id, false),
            };
            tell.send(told).unwrap();
        }
    };
    fleet[0].replica().subscribe(KIND, subscriber).unwrap();
    let second = fleet[0].put("second");
    fleet[0].write(Write::Forget(first));
    assert_eq!(heard.try_iter().collect::<Vec<_>>(), [(first, true), (second, true), (first, false)]);
}

#[test]
fn concurrent_writers_all_survive_a_restart() {
    let mut fleet = Fleet::strangers(1, 2);
    let node = &fleet[0];
    std::thread::scope(|scope| {
        for writer in 0..16 {
            scope.spawn(move || (0..20).for_each(|n| _ = node.put(&format!("{writer}/{n}"))));
        }
    });
    let digest = node.replica().digest();
    fleet.restart(0);
    assert_eq!((fleet[0].records().len(), fleet[0].replica().digest()), (320, digest));
}

#[test]
fn an_oversized_payload_fails_its_whole_batch() {
    let fleet = Fleet::strangers(1, 3);
    let huge = put(RecordId::from(2), &"x".repeat(MAX_PAYLOAD_BYTES + 1), &[]);
    let refused = fleet[0].replica().append(vec![put(RecordId::from(1), "small", &[]), huge]);
    assert!(matches!(refused, Err(StoreError::TooLarge)));
    assert!(fleet[0].records().is_empty());
}

#[test]
fn a_store_of_a_newer_format_is_refused_untouched() {
    let mut fleet = Fleet::strangers(1, 4);
    fleet.stop(0);
    let file = fleet[0].file("shared");
    let mut bytes = std::fs::read(&file).unwrap();
    // SQLite keeps `user_version` in bytes 60 to 63 of its header.
    bytes[63] = 99;
    std::fs::write(&file, &bytes).unwrap();
    let refused =
        Replica::open(&file, TenantName::shared(), fleet[0].key.id(), Surroundings::system()).err().unwrap();
    assert!(refused.to_string().contains("upgrade"), "{refused}");
    assert!(std::fs::read(&file).unwrap() == bytes);
}
