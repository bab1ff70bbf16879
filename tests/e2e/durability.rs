//! What is acknowledged survives a crash and a full disk.

use std::collections::BTreeSet;
use std::sync::Mutex;

use serde_json::{Value, json};

use crate::drive::Drive;
use crate::support::{Home, Node, eventually, pair};

fn exported_ids(node: &Node) -> BTreeSet<String> {
    let export = node.home.run(&["export"]);
    let id = |line| serde_json::from_str::<Value>(line).unwrap()["memory_id"].as_str().map(str::to_owned);
    export.lines().filter_map(id).collect()
}

#[test]
fn twenty_kills_during_concurrent_writes_lose_nothing_acknowledged() {
    let (mut node, acknowledged) = (Node::new(), Mutex::new(BTreeSet::new()));
    for round in 0..20 {
        let (rest, before) = ((*node).clone(), acknowledged.lock().unwrap().len());
        std::thread::scope(|scope| {
            for writer in 0..8 {
                let (rest, acknowledged) = (&rest, &acknowledged);
                scope.spawn(move || {
                    let body = |n| json!({"summary": format!("write {round} {writer} {n}")}).to_string();
                    for (status, saved) in
                        (0..).map_while(|n| rest.try_call("POST", "/writeback", &body(n)).ok())
                    {
                        assert_eq!(status, 200, "{saved}");
                        acknowledged.lock().unwrap().insert(saved["memory_id"].as_str().unwrap().to_owned());
                    }
                });
            }
            eventually("writes are under way", || {
                acknowledged.lock().unwrap().len() > before + 20 + 3 * round
            });
            node.kill();
        });
        node.start();
        assert!(exported_ids(&node).is_superset(&acknowledged.lock().unwrap()), "round {round}");
    }
    // A peer is filled from the Automerge documents, so this shows that they are whole too.
    let peer = Node::new();
    pair(&node, &peer);
    assert_eq!(exported_ids(&peer), exported_ids(&node));
}

#[cfg(unix)]
#[test]
fn a_node_told_to_stop_leaves_its_store_in_one_file() {
    let mut node = Node::new();
    node.save("the last word");
    node.stop();
    assert_eq!(std::fs::read_dir(node.home.dir.join("tenants/shared")).unwrap().count(), 1);
    assert!(node.home.run(&["list"]).contains("the last word"));
}

#[test]
#[ignore = "needs root, to mount a small disk"]
fn a_full_disk_gives_an_error_and_no_damage() {
    let home = Home::new();
    let _disk = Drive::in_memory(&home.dir, 6);
    let ballast = home.dir.join("ballast");
    std::fs::write(&ballast, vec![0; 4 << 20]).unwrap();
    let mut node = Node::on(home);

    let mut acknowledged = BTreeSet::new();
    let (status, refusal) = loop {
        let text = format!("entry {} {}", acknowledged.len(), "padding ".repeat(500));
        match node.call("POST", "/writeback", json!({ "summary": text })) {
            (200, saved) => acknowledged.insert(saved["memory_id"].as_str().unwrap().to_owned()),
            refused => break refused,
        };
    };
    assert!(status == 507 && refusal["detail"].as_str().unwrap().contains("disk is full"), "{refusal}");
    node.home.refuses(&["save", &"long ".repeat(20_000)], "disk is full");
    assert_eq!(node.recall("entry").len(), 5);
    assert_eq!(exported_ids(&node), acknowledged);
    node.restart();
    assert_eq!(exported_ids(&node), acknowledged);

    std::fs::remove_file(ballast).unwrap();
    acknowledged.insert(node.save("there is room again"));
    let peer = Node::new();
    pair(&node, &peer);
    assert_eq!(exported_ids(&peer), acknowledged);
}
