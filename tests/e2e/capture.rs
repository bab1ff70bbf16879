//! Transcripts and `/ingest` becoming logs, and the logs' later life.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::{Home, Mcp, Node, await_text, each, eventually, in_background};

fn prompt(session: &str, dir: &str, text: &str, at: jiff::Timestamp) -> String {
    let message = json!({"role": "user", "content": text});
    format!(
        "{}\n",
        json!({"type": "user", "sessionId": session, "cwd": dir, "uuid": text, "timestamp": at, "message": message})
    )
}

fn append(home: &Home, name: &str, text: &str) {
    let path = std::path::PathBuf::from(home.path(name));
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::File::options()
        .create(true)
        .append(true)
        .open(path)
        .unwrap()
        .write_all(text.as_bytes())
        .unwrap();
}

fn said(home: &Home, tenant: &str) -> Vec<String> {
    let mut texts = each(
        &home.json(&["list", "--tenant", tenant, "--text", "User: ", "-n", "1000"])["memories"],
        "summary",
    );
    texts.sort();
    texts.iter().map(|text| text["User: ".len()..].to_owned()).collect()
}

const FILE: &str = ".claude/projects/-work-shop/one.jsonl";

#[test]
fn a_node_captures_new_turns_once_and_a_backfill_adds_the_old_but_not_the_paused() {
    let (mut home, now) = (Home::new(), jiff::Timestamp::now);
    let say = |home: &Home, text| append(home, FILE, &prompt("one", "/work/shop", text, now()));
    say(&home, "before");
    home.env.insert("MNEMO_AUTO_CAPTURE", "true".into());
    let mut node = Node::on(home);
    eventually("capture has begun", || node.home.dir.join("capture.json").exists());
    assert!(node.log().contains("on this machine only"));

    let line = prompt("one", "/work/shop", "half\u{2028}way sk-ant-api03-Zq81hT0pLmX4vB7nK2wE9rY5", now());
    say(&node.home, "first");
    append(&node.home, FILE, &line[..40]);
    eventually("a turn is captured", || said(&node.home, "shared") == ["first"]);
    node.restart();
    append(&node.home, FILE, &line[40..]);
    node.home.run(&["capture", "pause"]);
    say(&node.home, "paused");
    assert_eq!(node.post("/writeback", json!({"summary": "[AUTO-CAPTURE] x"}))["status"], "paused");
    node.save("a note is still saved");
    node.home.run(&["capture", "resume"]);
    say(&node.home, "last");
    append(&node.home, FILE, "{\"type\": \"from-the-future\", \"sessionId\": \"one\"}\n");
    eventually("the rest is captured", || {
        said(&node.home, "shared") == ["first", "half\u{2028}way [REDACTED:anthropic]", "last"]
    });
    eventually("drift is reported", || node.get("/health")["capture"]["not_understood"] == 1);

    let fork = std::fs::read_to_string(node.home.path(FILE)).unwrap().replace("\"one\"", "\"fork\"");
    append(&node.home, ".claude/projects/-work-shop/fork.jsonl", &fork);
    node.home.run(&["watch", "--backfill", "--once"]);
    assert_eq!(said(&node.home, "shared").len(), 4);
    assert!(node.recall("first").is_empty() && !node.home.holds("Zq81"));
    let chunk = &node
        .post("/context", json!({"prompt": "before", "exclude_categories": [], "project": "shop"}))["chunks"]
        [0];
    assert_eq!(chunk["agent_id"], "claude-code");
}

#[test]
fn rules_route_projects_and_an_unmapped_one_waits_for_its_rule() {
    let home = Home::new();
    home.run(&["tenant", "create", "acme"]);
    for dir in ["/work/acme/api", "/work/acme/secret", "/work/acmeish"] {
        let now = jiff::Timestamp::now();
        let wandering = prompt(dir, dir, dir, now)
            + &prompt(dir, "/tmp", "elsewhere", now).repeat(usize::from(dir.ends_with("secret")));
        append(&home, &format!(".claude/projects{dir}.jsonl"), &wandering);
    }
    let rules = "[[capture.rules]]\ndir = '/work/acme'\ntenant = 'acme'\n[[capture.rules]]\ndir = '/work/acme/api'\nagent = 'bot'\n[[capture.rules]]\ndir = '/work/acme/secret'\nexclude = true\n";
    home.configure(rules);
    assert!(home.json(&["watch", "--once"])["refused"]["acmeish"].is_string());
    assert_eq!((said(&home, "acme"), said(&home, "shared")), (vec!["/work/acme/api".into()], vec![]));
    home.configure(&format!("{rules}[[capture.rules]]\ndir = '/work'"));
    home.run(&["watch", "--once", "--backfill"]);
    assert_eq!(said(&home, "shared"), ["/work/acmeish"]);
    home.configure("[[capture.rules]]\ndir = 'work/*'\nexclude = true");
    home.refuses(&["watch", "--once"], "whole path");
}

#[test]
fn an_exclusion_holds_at_once_and_the_trail_obeys_it_and_pauses() {
    let home = Home::new();
    home.configure("capture.enabled = true");
    let node = Node::on(home);
    let say = |dir: &str| {
        append(
            &node.home,
            &format!(".claude/projects{dir}.jsonl"),
            &prompt(dir, dir, dir, jiff::Timestamp::now()),
        )
    };
    let ask = |query: &str, meanwhile: &[&str]| {
        let mut mcp = Mcp::of(&node.home, "forge", &[]);
        mcp.call("mnemo_recall", json!({ "query": query }));
        node.home.run(meanwhile);
        mcp.hang_up();
    };
    node.home.run(&["capture", "pause"]);
    ask("biopsy", &["capture", "resume"]);
    node.home.configure(&format!(
        "capture.rules = [{{dir = '{}', exclude = true}}, {{dir = '/private', exclude = true}}]",
        node.home.path("")
    ));
    ask("biopsy", &["status"]);
    say("/open");
    eventually("a pass has begun since the rule was written", || said(&node.home, "shared") == ["/open"]);
    ["/private", "/later"].into_iter().for_each(say);
    eventually("the open project is captured", || said(&node.home, "shared").contains(&"/later".into()));
    assert!(said(&node.home, "shared").len() == 2 && !node.home.holds("biopsy"));
}

#[test]
fn compressed_files_and_openclaws_database_are_read_without_doubles() {
    let home = Home::new();
    let codex = format!(
        "{}\n{}\n",
        json!({"type": "session_meta", "payload": {"id": "t"}}),
        json!({"type": "event_msg", "payload": {"type": "user_message", "message": "codex"}})
    );
    append(&home, ".codex/sessions/2026/01/01/rollout-a.jsonl", &codex);
    home.file(
        ".codex/sessions/2026/01/01/rollout-a.jsonl.zst",
        zstd::encode_all(codex.as_bytes(), 1).unwrap(),
    );
    home.file(
        ".codex/sessions/rollout-b.jsonl.zst",
        zstd::encode_all(codex.replace("codex", "packed").as_bytes(), 1).unwrap(),
    );
    let event = |text: &str| {
        json!({"type": "message", "id": "e", "timestamp": "2026-01-01T00:00:00Z", "message": {"role": "user", "content": text}}).to_string()
    };
    append(&home, ".openclaw/agents/main/sessions/s.jsonl", &(event("in both") + "\n"));
    let db = rusqlite::Connection::open(home.path(".openclaw/agents/main/openclaw-agent.sqlite")).unwrap();
    db.execute_batch(
        "PRAGMA journal_mode = WAL; CREATE TABLE transcript_events (session_id, seq, event_json, created_at, event_zstd);
         CREATE TABLE session_windows (session_id, session_key); INSERT INTO session_windows VALUES ('job', 'agent:main:cron:1');",
    )
    .unwrap();
    let insert = |session: &str, seq: i64, plain: Option<String>, packed: Option<Vec<u8>>| {
        db.execute("INSERT INTO transcript_events VALUES (?, ?, ?, 0, ?)", (session, seq, plain, packed))
            .unwrap();
    };
    insert("s", 0, Some(event("in both")), None);
    insert("job", 0, Some(event("scheduled")), None);
    home.run(&["watch", "--once"]);
    insert("s", 1, None, zstd::encode_all(event("large").as_bytes(), 1).ok());
    assert_eq!(home.json(&["watch", "--once"])["captured"], 1);
    assert_eq!(said(&home, "shared"), ["codex", "in both", "large", "packed"]);
}

#[test]
fn ingest_and_sessions_answer_old_clients() {
    let mut node = Node::new();
    let ingest = |node: &Node, text: &str| {
        node.post("/ingest", json!({"prompt": text, "response": "yes", "agent_id": "claw", "metadata": {"api_key": "a1b2c3d4e5f6"}}))
    };
    let first = ingest(&node, "one");
    node.restart();
    assert_eq!(
        (&ingest(&node, "one")["status"], &ingest(&node, "two")["entry_number"]),
        (&json!("duplicate"), &json!(2))
    );
    let recent = node.get("/sessions/recent?agent_id=claw&n=1")["context"].as_str().unwrap().to_owned();
    assert!(recent.contains("] User: two\n[") && recent.ends_with("] Agent: yes") && !recent.contains("one"));
    node.save_with(json!({"summary": "User: old", "category": "session_log", "session_id": "old", "agent_id": "claw", "timestamp": "2020-01-01"}));
    assert_eq!(node.get("/health")["sessions"], json!({"hot": 1, "warm": 0, "cold": 1}));
    assert_eq!(node.get("/sessions?agent_id=claw")["hot"][0]["session_id"], first["session_id"]);
    let transcript =
        node.get(&format!("/sessions/{}/transcript?agent_id=claw", first["session_id"].as_str().unwrap()));
    assert!(
        transcript["exchanges"] == 2
            && transcript["transcript"][0]["prompt"] == "one"
            && !node.home.holds("a1b2c3")
    );
    assert_eq!(node.call("GET", "/sessions/none/transcript", Value::Null).0, 404);
}

#[test]
fn pruning_erases_only_old_logs_that_nothing_rests_on() {
    let home = Home::new();
    let save = |text, category, time| {
        home.json(&["save", text, "-c", category, "--timestamp", time])["memory_id"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let source = save("cited", "session_log", "2020-01-01");
    home.run(&["fact", "set", "a", "b", "c", "--source-memory", &source]);
    save("stale log", "session_log", "2020-01-02");
    save("old note", "idea", "2020-01-03");
    save("fresh log", "session_log", &jiff::Timestamp::now().to_string());
    home.refuses(&["prune"], "keep_days");
    assert_eq!(home.json(&["prune", "--days", "30", "--dry-run"])["pruned"], 1);
    home.configure("[capture]\nkeep_days = 30");
    let node = Node::on(home);
    eventually("the log is erased", || !node.home.holds("stale log"));
    assert_eq!(each(&node.get("/memories")["memories"], "summary"), ["fresh log", "old note", "cited"]);
}

#[test]
fn the_context_file_follows_saves_and_erasures_within_its_budget() {
    let (node, file) = (Node::new(), "MNEMO-CONTEXT.md");
    node.home.run(&["refresh"]);
    assert!(!std::path::Path::new(&node.home.path(file)).exists());
    let id = node.save("Always run the wombat check");
    node.home.run(&["refresh"]);
    let _refresher = in_background(
        &mut node.home.command(&["refresh", "--watch", "--interval", "1", "-n", "99"]),
        &node.home.path("refresh.log"),
    );
    (0..40).for_each(|n| {
        _ = node.post(
            "/ingest",
            json!({"prompt": format!("ask {n} {}", "x ".repeat(200)), "response": "y ".repeat(200)}),
        )
    });
    await_text(&node.home.path(file), "ask 39");
    let read = || std::fs::read_to_string(node.home.path(file)).unwrap();
    assert!(read().contains("wombat") && read().chars().count() <= 20_000);
    node.forget(&id);
    eventually("the erased text leaves the file", || !read().contains("wombat"));
}

#[test]
fn an_agents_pause_holds_wherever_a_rule_sends_it_and_nothing_forgotten_or_left_out_is_kept() {
    let (node, now) = (Node::new(), jiff::Timestamp::now);
    let (home, say) =
        (&node.home, |text| append(&node.home, FILE, &prompt("one", "/work/shop", text, now())));
    home.run(&["watch", "--once"]);
    say("forgotten");
    home.run(&["watch", "--once"]);
    home.run(&["forget", "--text", "User: forgotten", "--yes"]);
    let token = node.post("/tokens", json!({"agent_id": "claude-code"}))["token"].take();
    home.run(&["tenant", "create", "acme"]);
    home.configure("capture.rules = [{dir = '/work', tenant = 'acme', agent = 'bot'}]");
    say("open");
    node.with("x-api-key", token.as_str().unwrap()).post("/capture/pause", json!({}));
    say("paused");
    let call = json!([{"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "cat biopsy"}}]);
    let call = json!({"type": "assistant", "sessionId": "one", "uuid": "u", "timestamp": now(), "message": {"role": "assistant", "content": call}});
    append(home, FILE, &format!("{call}\n"));
    home.run(&["watch", "--once", "--backfill"]);
    assert!(said(home, "acme") == ["open"] && !home.holds("biopsy"));
}
