//! Moving in: from Mnemo Cortex, from Markdown notes, and from tables of facts.

use std::io::Write;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Home, Node, each, files_under, invite};

const SHARED_ID: &str = "00000000000000aa";
const SETTINGS: &str = "
server:
  auth_token: old-master-token
  scoped_tokens:
    - {token: old-scoped-token, agent_id: scout, endpoints: [/context, /writeback]}
    - {token: '${NOT_SET_ANYWHERE}', agent_id: forge, endpoints: [/context]}
muse: {enabled: true}
ranking: {enabled: true}
";
const FACTS: &str = "PRAGMA journal_mode = WAL;
    CREATE TABLE facts (entity, attribute, value, confidence, evidence_source, source_memory_id, source_agent, created_at, last_updated);
    CREATE TABLE fact_history (id INTEGER PRIMARY KEY, entity, attribute, new_value, new_confidence, reason, changed_at, changed_by);
    INSERT INTO facts VALUES ('api', 'port', '2', 'verified', 'commit:ab', NULL, 'forge', 1.7e9, 1.71e9),
        ('old', 'path', '/x', 'false', 'demoted: gone', NULL, NULL, 1.7e9, 1.7e9), ('usb', 'size', '8', 'high_probability', 'e', NULL, NULL, 1.7e9, 1.72e9);
    INSERT INTO fact_history VALUES (1, 'api', 'port', '1', 'high_probability', 'initial assertion', 1.7e9, 'forge'),
        (2, 'api', 'port', '2', 'verified', 'contradicted by new evidence', 1.71e9, 'forge'), (3, 'api', 'port', '3', 'high_probability', 'rejected — lower', 1.72e9, 'scout'),
        (4, 'usb', 'size', '4', 'verified', 'initial assertion', 1.7e9, NULL);";

fn put(home: &Home, name: &str, content: impl AsRef<[u8]>) {
    std::fs::create_dir_all(Path::new(&home.path(name)).parent().unwrap()).unwrap();
    home.file(name, content);
}

/// The connection keeps the facts in the write-ahead log.
fn installation() -> (Home, rusqlite::Connection) {
    let old = Home::new();
    let memory = |agent: &str, name: &str, fields: Value| {
        put(&old, &format!("data/agents/{agent}/memory/{name}.json"), fields.to_string())
    };
    memory(
        "forge",
        SHARED_ID,
        json!({"summary": "Backups go to the anchor", "created_at": 1.7e9, "category": "topology"}),
    );
    memory(
        "scout",
        SHARED_ID,
        json!({"summary": "Docs use the heron theme", "created_at": 1.71e9, "superseded_by": "00000000000000bb"}),
    );
    memory(
        "scout",
        "x",
        json!({"id": "00000000000000bb", "summary": "Docs use the egret theme, API_TOKEN=aB3dE6gH9j", "timestamp": "soon"}),
    );
    memory("scout.old", "x", json!({"summary": "archived"}));
    put(&old, "data/memory/elder/1.json", r#"{"key_facts": ["Half an emoji \ud83c"]}"#);
    let task = json!({"id": "f".repeat(32), "task_type": "t", "task_description": "Fix the linker", "steps": [], "outcome": "o", "rating": 5, "token_cost": null});
    put(&old, "data/agents/forge/trajectories/t.jsonl", task.to_string());
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    write!(packed, "{}", json!({"_type": "exchange", "timestamp": "2026-01-01T00:00:00", "prompt": "Why?", "response": "Memory ran out"})).unwrap();
    put(&old, "data/agents/forge/sessions/cold/s1.jsonl.gz", packed.finish().unwrap());
    put(&old, "data/agents/forge/cache/l2/index.json", json!([{"content": "Only in the cache", "created_at": 1.7e9}, {"content": "c", "metadata": {"memory_id": SHARED_ID}}]).to_string());
    put(&old, "data/dreams/2026-01-02.md", "# Dream\n## Decisions\n- Chose the anchor\n");
    put(&old, "data/agentb.yaml", SETTINGS);
    put(&old, "data/passport/denylist.local.yaml", "clients: [Wombat]");
    let claims = "stable_core:\n  communication:\n    - {claim_id: a, claim: Wants short commit messages, evidence: [{turn_ref: t, excerpt: Shorter}]}\n    \
        - {claim_id: b, claim: Bills Wombat by the hour}\n    - {claim_id: c, claim: Wants long commit messages, status: deprecated}";
    put(&old, "data/passport/passport/passport_shared_behavior.yaml", claims);
    put(
        &old,
        "data/passport/audit/mutations.yaml",
        "entries: [{audit_id: aud_1, action: promote, actor: user, target_claim_id: a}]",
    );
    let db = rusqlite::Connection::open(old.path("data/facts.sqlite")).unwrap();
    db.execute_batch(FACTS).unwrap();
    (old, db)
}

#[test]
fn all_of_an_installation_comes_across_once_and_its_files_are_not_touched() {
    let ((old, _db), a, b) = (installation(), Node::new(), Node::new());
    let (dir, state) = (old.path("data"), || {
        Vec::from_iter(
            files_under(Path::new(&old.path("data")))
                .iter()
                .map(|it| it.metadata().unwrap().modified().unwrap()),
        )
    });
    let (before, empty) = (state(), a.status()["tenants"].take());
    let planned = a.home.json(&["import", &dir, "--dry-run"]);
    assert!(a.status()["tenants"] == empty && a.get("/tokens")["tokens"] == json!([]));
    let report = a.home.json(&["import", &dir]);
    assert_eq!((&report["imported"], &report["redactions"]), (&planned["imported"], &json!(1)));
    assert!(
        ["scout.old", "token of forge", "ranking"].iter().all(|it| report["left"].to_string().contains(it))
            && report["taken"][2] == "dream.muse",
        "{report}"
    );
    assert_eq!(a.home.json(&["import", &dir])["imported"], 0);
    b.home.run(&["import", &dir]);
    invite(&a, &b);
    assert_eq!((["memories", "facts", "trajectories"].map(|it| b.count(it)), state()), ([7, 3, 1], before));

    assert_eq!(b.get(&format!("/memories/{SHARED_ID}"))["timestamp"], "2023-11-14T22:13:20Z");
    assert_eq!(b.recall("theme"), ["Docs use the egret theme, API_TOKEN=[REDACTED:env-credential]"]);
    assert_eq!(
        b.get("/memories?text=heron&include_hidden=1")["memories"][0]["superseded_by"],
        "00000000000000bb"
    );
    assert_eq!(each(&b.get("/facts/history/api/port")["history"], "new_value"), ["3", "2", "1"]);
    let facts = Vec::from_iter(b.get("/facts")["facts"].as_array().unwrap().iter().map(|it| {
        format!("{} {} {}", it["value"], it["confidence"], it["evidence_source"]).replace('"', "")
    }));
    assert_eq!(
        (facts.join("; "), b.get("/facts/conflicts")),
        (
            "8 high_probability e; 2 verified commit:ab; /x false demoted: gone".into(),
            json!({"conflicts": []})
        )
    );
    assert!(b.get("/sessions/s1/transcript").to_string().contains("Memory ran out"));
    assert!(b.home.run(&["dream"]).contains("## Decisions\n- Chose the anchor"));
    let list = b.home.run(&["passport", "list"]);
    assert!(
        list.lines().count() == 3
            && list.contains("retired")
            && list.contains("local-only")
            && !b.home.run(&["export"]).contains("Wombat"),
        "{list}"
    );

    let copy = Home::new();
    copy.run(&["import", &copy.file("export", b.home.run(&["export"]))]);
    let sorted =
        |home: &Home| std::collections::BTreeSet::from_iter(home.run(&["export"]).lines().map(str::to_owned));
    assert_eq!(sorted(&copy), sorted(&b.home));

    put(&old, "data/agents/forge/memory/broken.json", "{\"summary\": ");
    put(
        &old,
        "data/agents/forge/sessions/hot/s2.jsonl",
        "{\"prompt\": \"Whole\", \"response\": \"r\"}\n{\"prompt\": \"To",
    );
    b.home.refuses(&["import", &dir], "s2.jsonl, line 2: it is torn");
    assert_eq!(b.count("memories"), 8);
}

#[test]
fn old_tokens_keep_their_limits() {
    let ((old, _db), node) = (installation(), Node::new());
    node.home.run(&["import", &old.path("data")]);
    let (master, scoped) =
        (node.with("x-api-key", "old-master-token"), node.with("x-api-key", "old-scoped-token"));
    master.save_with(json!({"summary": "As anyone", "agent_id": "forge"}));
    assert_ne!(master.call("GET", "/export", Value::Null).0, 200);
    assert_eq!(scoped.recall_with(json!({"prompt": "theme anchor", "agent_id": "scout"})).len(), 1);
    for (route, body) in [
        ("/context", json!({"prompt": "anchor"})),
        ("/context?agent_id=scout", json!({"prompt": "anchor", "agent_id": "forge"})),
        ("/writeback", json!({"summary": "s", "agent_id": "scout", "supersedes": [SHARED_ID]})),
        ("/preflight", json!({"prompt": "p", "draft_response": "d", "agent_id": "scout"})),
        ("/mcp", json!({})),
    ] {
        assert_eq!(scoped.call("POST", route, body).0, 403, "{route}");
    }
    assert!(!scoped.get("/health").to_string().contains("forge"));
    each(&node.get("/tokens")["tokens"], "id")
        .iter()
        .for_each(|id| _ = node.home.run(&["token", "revoke", id]));
    node.home.run(&["import", &old.path("data")]);
    assert_eq!(node.get("/tokens")["tokens"], json!([]));
}

#[test]
fn the_messages_of_the_old_summary_database_become_logs() {
    let home = Home::new();
    let tables = "CREATE TABLE conversations (conversation_id, agent_id, session_id); CREATE TABLE messages (conversation_id, seq, role, content, created_at);
        INSERT INTO conversations VALUES (1, 'forge', 's'); INSERT INTO messages VALUES (1, 1, 'user', 'Hello', '2026-01-01 10:00:00')";
    rusqlite::Connection::open(home.path("mnemo.sqlite3")).unwrap().execute_batch(tables).unwrap();
    home.run(&["import", &home.path("mnemo.sqlite3")]);
    assert_eq!(
        each(&home.json(&["list", "--category", "session_log"])["memories"], "summary"),
        ["User: Hello"]
    );
}

#[test]
fn notes_become_a_memory_for_each_section() {
    let home = Home::new();
    put(&home, "notes/2026-03-04.md", "\u{feff}# Standup\r\nThe kiln is fixed\r\n## Later\r\nOrder clay");
    put(&home, "notes/deep/Rules.MD", "---\ndate: 5 May 2025\ntags: [pots]\n---\nNever fire wet clay");
    put(&home, "notes/.trash/old.md", "Binned");
    assert_eq!([0, 1].map(|_| home.json(&["import", &home.path("notes")])["imported"].take()), [3, 0]);
    let memories = home.json(&["list"])["memories"].take();
    assert_eq!(
        each(&memories, "summary"),
        ["## Later\nOrder clay", "# Standup\nThe kiln is fixed", "Never fire wet clay"]
    );
    assert_eq!(
        (&memories[2]["additional_tags"], &memories[2]["timestamp"]),
        (&json!(["pots", "Rules.MD"]), &json!("2025-05-05T00:00:00Z"))
    );
}

#[test]
fn tables_of_facts_are_read_as_people_save_them_and_only_once() {
    for (name, text) in [
        ("a.csv", "entity,attribute,value\napi,version,1.10\nsite,country,no\n"),
        (
            "b.CSV",
            "\u{feff}Our facts;;\r\n\r\nValue ; Entity;Attribute;Confidence\r\n1.10;api;version;High probability\r\n;;\r\n\"no\";site;country\r\n",
        ),
        (
            "c.yaml",
            "facts:\n  - {entity: api, attribute: version, value: 1.10}\n  - {Entity: site, attribute: country, value: no}\n",
        ),
    ] {
        let home = Home::new();
        let file = home.file(name, text);
        home.run(&["import", &file]);
        assert_eq!(each(&home.json(&["fact", "list"])["facts"], "value"), ["no", "1.10"], "{name}");
        home.run(&["fact", "set", "api", "version", "2"]);
        assert!(
            home.json(&["import", &file])["already_held"] == 2
                && home.json(&["fact", "get", "api", "version"])["value"] == "2"
        );
    }
    let home = Home::new();
    home.refuses(
        &["import", &home.file("d.csv", "entity,attribute,value\na,b,1,5\n")],
        "line 2: it has more cells",
    );
    home.refuses(&["import", &home.file("e.csv", "name,value\n")], "names the columns");
}
