//! A forgotten record leaves every disk, and nothing brings it back.

use mnemo_sync::{Attachment, Outcome, RecordId, Write};

use crate::fleet::{Fleet, edit, put};

#[test]
fn forgetting_beats_a_concurrent_edit_and_then_traffic_stops() {
    let mut fleet = Fleet::paired(2, 1);
    let id = fleet[0].put("zebra-secret");
    let hash = fleet[0].records()[&id].hash;
    let vector = Attachment { label: "model".into(), data: b"zebra-vector".to_vec() };
    fleet[0].replica().attach(&[(id, hash, vector)]).unwrap();
    fleet.connect(0, 1);
    fleet.settle();
    assert!(fleet[1].disk().contains("zebra-secret") && fleet[1].disk().contains("zebra-vector"));

    fleet.disconnect(0, 1);
    fleet[0].write(Write::Forget(id));
    fleet[1].write(edit(id, "red"));
    fleet.connect(0, 1);
    fleet.settle();
    for node in &fleet.nodes {
        assert_eq!(node.text(id), None);
        assert!(!node.disk().contains("zebra"));
    }
    fleet.assert_agreed();
}

#[test]
fn forgetting_one_twin_forgets_the_other_and_refuses_a_third() {
    let mut fleet = Fleet::paired(2, 2);
    let id = RecordId::from(7);
    fleet[0].write(put(id, "zebra", &[]));
    fleet[1].write(put(id, "zebra", &[]));
    fleet[0].write(Write::Forget(id));
    fleet.connect(0, 1);
    fleet.settle();
    assert_eq!(fleet[1].write(put(id, "zebra", &[])), Outcome::Erased);
    assert!(fleet.nodes.iter().all(|node| !node.disk().contains("zebra")));
}

#[test]
fn a_derived_record_goes_with_its_source_whichever_arrives_first() {
    let mut fleet = Fleet::paired(2, 3);
    let source = fleet[0].put("zebra source");
    fleet.connect(0, 1);
    fleet.settle();
    fleet.disconnect(0, 1);
    let (summary, digest) = (RecordId::from(1), RecordId::from(2));
    fleet[1].write(put(summary, "zebra summary", &[source]));
    fleet[1].write(put(digest, "zebra digest", &[summary]));
    fleet[0].write(Write::Forget(source));
    fleet.connect(0, 1);
    fleet.settle();
    assert!(fleet.nodes.iter().all(|node| node.records().is_empty() && !node.disk().contains("zebra")));
    fleet.assert_agreed();
}

#[test]
fn forgetting_most_of_a_store_leaves_no_trace_and_frees_the_space() {
    let fleet = Fleet::strangers(1, 4);
    let (node, count) = (&fleet[0], 3000);
    let doomed = |n: &u64| !n.is_multiple_of(5);
    let text =
        |n: u64| format!("{}-{n} ", if doomed(&n) { "zebra" } else { "koala" }).repeat(1 + n as usize % 500);
    node.replica().append((0..count).map(|n| put(n.into(), &text(n), &[])).collect()).unwrap();
    for part in 0..7 {
        let forget = (0..count).filter(|n| doomed(n) && n % 7 == part).map(|n| Write::Forget(n.into()));
        node.replica().append(forget.collect()).unwrap();
    }
    assert!(!node.disk().contains("zebra"));

    node.replica().maintain().unwrap();
    let size = node.disk().len();
    node.replica()
        .append((count..count + 1000).map(|n| put(n.into(), &"k".repeat(2000), &[])).collect())
        .unwrap();
    node.write(Write::Forget(0.into()));
    assert!(node.disk().len() < size + (1 << 20), "the space was not reused");
    assert!(!node.disk().contains("koala-0 "));
    assert_eq!(node.text(2995.into()), Some(text(2995)));
}
