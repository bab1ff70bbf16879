//! Nodes that sync over QUIC.

use serde_json::json;

use crate::support::{Home, Node, eventually, pair};

#[test]
fn a_peer_answers_alone_and_both_agree_after_writing_apart() {
    let (mut a, mut b) = (Node::on(Home::named("desk")), Node::on(Home::named("lab")));
    a.import((0..2500).map(|n| json!({"summary": format!("Shelf {n} holds part P{n}")})));
    assert!(a.status()["sync"].is_null());
    pair(&a, &b);
    assert!(b.home.run(&["peer", "list"]).contains("connected"));
    let replaced = a.save("The kettle is in the kitchen");
    eventually("a save is pushed", || b.recall("kettle").len() == 1);

    a.kill();
    assert_eq!(b.recall("where is P1234")[0], "Shelf 1234 holds part P1234");
    b.save_with(json!({"summary": "The kettle is in the lab", "supersedes": [replaced]}));
    a.home.run(&["save", "The teapot is cracked"]);
    a.start();
    a.agree_with(&b);
    b.restart();
    for node in [&a, &b] {
        assert_eq!(node.recall("kettle"), ["The kettle is in the lab"]);
        assert_eq!(node.recall("teapot"), ["The teapot is cracked"]);
        assert_eq!(node.count("memories"), 2503);
    }
}

#[test]
fn a_forgotten_text_leaves_both_homes_even_if_one_was_away_and_edited_it() {
    let (a, mut b) = (Node::new(), Node::new());
    pair(&a, &b);
    let texts = ["quokka-in-the-attic", "axolotl-under-the-stairs"];
    let ids = texts.map(|text| {
        a.import((0..300).map(|n| json!({"summary": format!("neighbour {n} {}", text.len())})));
        a.save_with(json!({"summary": text.repeat(400), "additional_tags": [text], "session_id": text}))
    });
    a.agree_with(&b);
    assert!(texts.iter().all(|text| a.home.holds(text) && b.home.holds(text)));

    b.forget(&ids[0]);
    a.agree_with(&b);
    b.kill();
    a.forget(&ids[1]);
    b.home.run(&["recategorize", &ids[1], "idea"]);
    b.start();
    a.agree_with(&b);
    for (node, word) in [&a, &b].into_iter().flat_map(|node| [(node, "quokka"), (node, "axolotl")]) {
        assert_eq!(node.recall(word), [""; 0]);
        eventually("the text is off the disk", || !node.home.holds(word));
    }
}

#[test]
fn two_imports_of_one_file_are_one_set_and_a_forget_covers_both() {
    let (a, b) = (Node::new(), Node::new());
    for node in [&a, &b] {
        node.import([json!({"summary": "kept twin"}), json!({"summary": "doomed twin"})]);
    }
    a.home.run(&["forget", "--text", "doomed", "--yes"]);
    pair(&a, &b);
    for node in [&a, &b] {
        assert_eq!(node.recall("twin"), ["kept twin"]);
        eventually("the text is off the disk", || !node.home.holds("doomed"));
    }
}

#[test]
fn a_node_that_is_not_on_the_roster_gets_nothing_and_is_told_why() {
    let (a, member, stranger) = (Node::new(), Node::new(), Node::new());
    a.save("members only");
    stranger.save("planted by a stranger");
    pair(&a, &member);
    stranger.home.run(&["peer", "add", &a.home.run(&["id"]), "--addr", &a.sync_address()]);
    eventually("the stranger is refused", || stranger.home.run(&["peer", "list"]).contains("on its roster"));
    assert_eq!(stranger.status()["peers"][0]["connected"], false);
    assert!(!stranger.home.holds("members only") && !a.home.holds("planted"));
    assert_eq!(a.status()["peers"].as_array().unwrap().len(), 1);
}

#[test]
fn a_home_restored_from_a_backup_and_written_to_loses_nothing() {
    let (a, mut b, backup) = (Node::new(), Node::new(), Home::new());
    pair(&a, &b);
    b.save("era one");
    b.kill();
    backup.copy_from(&b.home);
    b.start();
    b.save("era two");
    a.agree_with(&b);
    b.kill();
    b.home.copy_from(&backup);
    b.home.run(&["save", "era three"]);
    b.start();
    a.agree_with(&b);
    assert_eq!((a.recall("era").len(), b.recall("era").len()), (3, 3));
}
