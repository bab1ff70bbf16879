//! The command line, with and without a running node.

use serde_json::json;

use crate::support::{Home, Node, each};

fn saved(home: &Home, args: &[&str]) -> String {
    home.json(&[&["save"], args].concat())["memory_id"].as_str().unwrap().to_owned()
}

fn tour(home: &Home) {
    let id = saved(home, &["Staging is on port 5433", "-c", "topology", "-p", "shop", "-a", "claude"]);
    assert!(home.pipe(&["save", "-"], "\u{feff}Piped in\r\n").status.success());
    assert!(home.run(&["recall", "staging", "port"]).contains("Staging is on port 5433"));
    assert_eq!(each(&home.json(&["list"])["memories"], "summary"), ["Piped in", "Staging is on port 5433"]);

    home.run(&["recategorize", &id, "doctrine"]);
    home.run(&["retract", &id]);
    assert_eq!(home.json(&["recall", "staging"])["chunks"], json!([]));
    home.run(&["retract", &id, "--undo"]);
    assert_eq!(home.json(&["recall", "staging", "--project", "shop"])["chunks"][0]["category"], "doctrine");
    assert!(home.run(&["get", &id]).contains("claude"));

    home.run(&["forget", &id]);
    home.refuses(&["get", &id], "was forgotten");

    assert_eq!(home.json(&["fact", "get", "db", "port"]), json!({"found": false}));
    home.run(&["fact", "set", "db", "port", "5433"]);
    home.refuses(&["fact", "set", "db", "port", "1", "--confidence", "high_probability"], "it stays 5433");
    assert!(home.run(&["fact", "get", "db", "port"]).starts_with("5433\n"));
    let shared = &home.json(&["status"])["tenants"]["shared"];
    assert_eq!((&shared["memories"], &shared["facts"]), (&json!(1), &json!(1)));
}

#[test]
fn commands_work_with_no_node_running() {
    tour(&Home::new());
}

#[test]
fn commands_work_through_a_running_node() {
    let node = Node::new();
    tour(&node.home);
    assert_eq!(node.recall("piped"), ["Piped in"]);
    node.home.refuses(&["serve"], "already running");
}

#[test]
fn many_commands_can_create_and_use_one_home_at_once() {
    let home = Home::new();
    std::thread::scope(|scope| {
        for n in 0..12 {
            let home = &home;
            scope.spawn(move || saved(home, &[&format!("note {n}")]));
        }
    });
    assert_eq!(home.json(&["list"])["total"], 12);
}

#[test]
fn forgetting_a_selection_needs_consent() {
    let home = Home::new();
    saved(&home, &["Alpha launch plan", "-p", "alpha"]);
    saved(&home, &["Beta launch plan", "-p", "beta"]);
    assert!(home.run(&["forget", "--text", "LAUNCH", "--dry-run"]).contains("Beta launch plan"));
    home.refuses(&["forget", "--project", "alpha"], "nothing was erased");
    home.refuses(&["forget", "--text", " ", "--yes"], "blank");
    assert_eq!(home.json(&["forget", "--project", "", "--yes"])["forgotten"], 0);
    assert!(home.pipe(&["forget", "--project", "alpha"], "y\n").status.success());
    assert_eq!(each(&home.json(&["list"])["memories"], "summary"), ["Beta launch plan"]);
}

#[test]
fn wrong_usage_and_wrong_settings_name_their_cause() {
    let home = Home::new();
    for args in [&["forget"][..], &["save", "x", "-c", "nonsense"], &["recall", "x", "--agent", "../x"]] {
        assert_eq!(home.pipe(args, "").status.code(), Some(2), "{args:?}");
    }
    home.refuses(&["peer", "add", "nonsense"], "neither a card");
    home.refuses(&["peer", "add", &home.run(&["id"])], "this node itself");
    home.configure("[http]\nadress = \"127.0.0.1:1\"");
    home.refuses(&["status"], "adress");
}

#[test]
fn stored_text_cannot_drive_the_terminal() {
    let home = Home::new();
    let id = saved(&home, &["alarm \x1b]0;owned\x07 bell"]);
    for args in [&["recall", "alarm"][..], &["list"], &["get", &id]] {
        let shown = home.run(args);
        assert!(shown.contains("owned") && !shown.contains(['\x1b', '\x07']), "{shown:?}");
    }
}
