//! Recall by meaning, and what happens when the model is missing, fails or changes.

use std::io::{Read, Write};
use std::net::TcpListener;

use serde_json::json;

use crate::support::{Home, Node, eventually, pair, toy_model};

fn with_model(width: usize, turn: usize) -> Node {
    let mut home = Home::new();
    toy_model::install(&mut home, width, turn);
    Node::on(home)
}

#[test]
fn a_long_text_is_found_by_a_meaning_at_its_end() {
    let node = with_model(8, 0);
    node.save("The dog barks");
    node.save(&("The invoice was paid. ".repeat(400) + &"The physician arrived. ".repeat(20)));
    node.await_vectors();
    assert_eq!(node.recall("puppy"), ["The dog barks"]);
    assert!(matches!(&node.recall("doctor")[..], [text] if text.contains("physician")));
}

#[test]
fn commands_embed_when_no_node_runs() {
    let mut home = Home::new();
    toy_model::install(&mut home, 8, 0);
    home.run(&["save", "The car is red"]);
    assert!(home.run(&["recall", "automobile"]).contains("The car is red"));
}

#[test]
fn without_its_model_a_node_uses_keywords_says_so_and_catches_up() {
    let mut home = Home::new();
    let model = toy_model::install(&mut home, 8, 0);
    std::fs::rename(&model, home.path("aside")).unwrap();
    let node = Node::on(home);
    node.save("The car is red");
    let answer = node.post("/context", json!({"prompt": "car"}));
    assert!(answer["total_found"] == 1 && answer["notice"].as_str().unwrap().contains("keywords only"));
    assert_eq!(node.get("/health")["status"], "degraded");
    assert_eq!(node.get("/vec/status")["indexed"], 0);

    std::fs::rename(node.home.path("aside"), &model).unwrap();
    node.await_vectors();
    assert_eq!(node.recall("automobile"), ["The car is red"]);
    assert_eq!(node.get("/health")["status"], "ok");
}

#[test]
fn an_empty_vector_costs_neither_the_memory_nor_its_neighbours() {
    let node = with_model(8, 0);
    node.save("Words without meaning");
    node.save("The car is red");
    eventually("the other is embedded", || node.count("unembedded") == 1);
    assert_eq!(node.recall("meaning"), ["Words without meaning"]);
    let backfilled = node.post("/vec/backfill", json!({}));
    assert_eq!((&backfilled["total"], &backfilled["failed"]), (&json!(2), &json!(1)));
}

#[test]
fn vectors_of_different_models_never_mix() {
    let mut node = with_model(8, 0);
    node.save("The car is red");
    node.save("The dog barks");
    // One turn puts the new model's `automobile` on the old model's `dog`.
    for (width, turn) in [(8, 1), (16, 2), (8, 0)] {
        node.await_vectors();
        node.kill();
        toy_model::install(&mut node.home, width, turn);
        node.start();
        assert_eq!(node.recall("barks"), ["The dog barks"]);
        eventually("the new vectors are in use", || {
            let found = node.recall("automobile");
            assert!(!found.contains(&"The dog barks".into()));
            found == ["The car is red"]
        });
    }
}

#[test]
fn a_peer_recalls_by_meaning_whether_or_not_it_has_the_same_model() {
    let (a, same, other) = (with_model(8, 0), with_model(8, 0), with_model(8, 1));
    a.save("The car is red");
    a.await_vectors();
    for peer in [same, other] {
        pair(&a, &peer);
        peer.await_vectors();
        assert_eq!(peer.recall("automobile"), ["The car is red"]);
    }
}

#[test]
fn a_download_that_fails_its_checksum_is_not_kept() {
    let hub = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut home = Home::new();
    home.env.remove("MNEMO_EMBEDDER");
    home.env.insert("HF_ENDPOINT", format!("http://{}", hub.local_addr().unwrap()));
    home.env.insert("NO_PROXY", "127.0.0.1".into());
    home.refuses(&["model", "fetch"], "MNEMO_OFFLINE forbids");

    home.env.remove("MNEMO_OFFLINE");
    let served = std::thread::spawn(move || {
        let (mut stream, _) = hub.accept().unwrap();
        assert!(stream.read(&mut [0; 4096]).unwrap() > 0);
        stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nforged").unwrap();
    });
    home.refuses(&["model", "fetch"], "pinned checksum");
    served.join().unwrap();
    assert!(!std::path::Path::new(&home.path("models")).exists());
}

#[test]
fn a_large_index_is_saved_answers_the_same_after_a_kill_and_goes_with_a_forgotten_memory() {
    let mut node = with_model(8, 0);
    let [dog, car] = ["The dog barks", "The car is red"].map(|text| node.save(text));
    node.import(
        (0..5000).map(|n| json!({"summary": format!("invoice {n}"), "session_id": (n / 10).to_string()})),
    );
    node.await_vectors();
    let dir = node.home.dir.join("tenants/shared/replica.checkpoints");
    let saved = || Vec::from_iter(dir.read_dir().into_iter().flatten().map(|file| file.unwrap().path()));
    eventually("the index is saved", || saved().len() == 1);
    node.home.run(&["retract", &car]);
    node.save("The doctor called");
    node.await_vectors();
    let answers = |node: &Node| {
        ["puppy", "automobile", "physician", "invoice 4321"].map(|it| node.recall(it).first().cloned())
    };
    let before = (answers(&node), node.count("memories"), saved());
    node.kill();
    node.start();
    assert_eq!((answers(&node), node.count("memories"), saved()), before);
    assert_eq!(before.0.map(|it| it.is_some()), [true, false, true, true]);
    node.forget(&dog);
    assert!(!before.2[0].exists());
    eventually("it is saved again", || saved().len() == 1);
    node.restart();
    assert!(node.recall("puppy").is_empty() && node.count("unembedded") == 0);
}
