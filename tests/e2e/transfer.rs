//! `import` and `export`.

use serde_json::json;

use crate::support::{Home, Node, each, eventually};

const LINES: &str = r#"{"summary": "Café opens at eight", "agent_id": "cook", "timestamp": "2024-05-01T08:00:00Z"}
{"summary": "Oven needs repair", "key_facts": ["left hinge"], "timestamp": "2024-05-02T08:00:00Z"}
"#;

fn sorted_export(home: &Home) -> Vec<String> {
    let mut lines: Vec<_> = home.run(&["export"]).lines().map(str::to_owned).collect();
    lines.sort();
    lines
}

#[test]
fn an_export_imports_whole_and_only_once() {
    let (from, to) = (Node::new(), Home::new());
    let old =
        from.save_with(json!({"summary": "old", "projects_referenced": ["p"], "decisions_made": ["d"]}));
    from.save_with(
        json!({"summary": "new", "supersedes": [old], "additional_tags": ["t"], "source": "user"}),
    );
    from.home.run(&["recategorize", &old, "idea"]);
    from.set_fact("db", "port", "1", "verified");
    from.set_fact("db", "port", "2", "high_probability");
    from.home.run(&["export", &to.path("all.jsonl")]);

    assert_eq!(to.json(&["import", &to.path("all.jsonl")])["imported"], 4);
    assert_eq!(to.json(&["import", &to.path("all.jsonl")])["already_held"], 4);
    assert_eq!(to.run(&["export", "--agent", "nobody"]).lines().count(), 1);
    assert_eq!(sorted_export(&to), sorted_export(&from.home));
    assert_eq!(to.json(&["fact", "get", "db", "port"]), from.get("/facts/db/port"));
}

#[test]
fn an_older_export_and_a_restart_undo_nothing() {
    let mut node = Node::new();
    let ids = ["wombat one", "wombat two", "wombat three"].map(|text| node.save(text));
    let older = node.home.path("older.jsonl");
    node.home.run(&["export", &older]);
    node.save_with(json!({"summary": "replacement", "supersedes": [ids[0]]}));
    node.forget(&ids[1]);
    node.home.run(&["recategorize", &ids[2], "incident"]);

    assert_eq!(node.home.json(&["import", &older])["forgotten"], 1);
    node.restart();
    let chunks = &node.post("/context", json!({"prompt": "wombat"}))["chunks"];
    assert_eq!(
        (each(chunks, "content"), each(chunks, "category")),
        (vec!["wombat three".into()], vec!["incident".into()])
    );
    assert!(!node.home.holds("wombat two"));
}

#[test]
fn a_file_gives_the_same_memories_however_it_was_saved() {
    let home = Home::new();
    assert_eq!(home.json(&["import", &home.file("clean", LINES)])["imported"], 2);
    let utf16: Vec<u8> = format!("\u{feff}{LINES}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for variant in [
        format!("\u{feff}{}", LINES.replace('\n', "\r\n\r\n")).into_bytes(),
        format!("[{}]", LINES.trim().replace('\n', ",")).into_bytes(),
        LINES.replace("2024-05-01T08:00:00Z", "1 May 2024 08:00").into_bytes(),
        utf16,
    ] {
        assert_eq!(home.json(&["import", &home.file("variant", variant)])["already_held"], 2);
    }
}

#[test]
fn a_bad_line_is_named_and_costs_only_itself() {
    let home = Home::new();
    let file =
        home.file("mixed", format!("{{\"summary\": \"x\", \"timestamp\": \"01/02/2024\"}}\n{LINES}{{\"summ"));
    home.refuses(&["import", &file], "line 1: timestamp: cannot use `01/02/2024`: it could be day/month");
    home.refuses(&["import", &file], "line 4: the JSON object is cut short");
    assert_eq!(home.json(&["list"])["total"], 2);
    home.refuses(&["import", &home.file("later", "{\"mnemo_export\": 99}")], "upgrade");
}

#[test]
fn recall_and_health_answer_during_a_large_import() {
    let node = Node::new();
    node.save("The lighthouse is automated");
    let mut import = node.home.command(&["import", "-"]);
    let mut import =
        import.stdin(std::process::Stdio::piped()).stdout(std::process::Stdio::null()).spawn().unwrap();
    let mut input = import.stdin.take().unwrap();
    // The import cannot end while its input is open, so each answer below comes during it.
    for round in 0..5 {
        let lines: String = (0..1000).map(|n| format!("{{\"summary\": \"row {round} {n}\"}}\n")).collect();
        std::io::Write::write_all(&mut input, lines.as_bytes()).unwrap();
        eventually("the import advances", || {
            assert_eq!(node.recall("lighthouse").len(), 1);
            node.get("/health")["memory_entries"].as_u64() > Some(round * 1000 + 1)
        });
    }
    drop(input);
    assert!(import.wait().unwrap().success());
    assert_eq!(node.count("memories"), 5001);
}
