//! The MCP server over standard input and output.

use serde_json::{Value, json};

use crate::drive::shell;
use crate::support::{Home, Mcp, Node, each, eventually, invite};

fn id_in(said: &str) -> &str {
    said.split(' ').nth(1).unwrap().trim_end_matches('.')
}

#[test]
fn one_agent_saves_on_one_node_and_another_finds_it_on_another() {
    let (a, b) = (Node::new(), Node::new());
    invite(&a, &b);
    let project = a.home.path("shop/src");
    std::fs::create_dir_all(a.home.path("shop/.git")).and_then(|()| std::fs::create_dir(&project)).unwrap();
    let mut claude = Mcp::start(a.home.command(&["mcp", "--agent", "claude"]).current_dir(project));
    let saved = claude.call(
        "mnemo_save",
        json!({"summary": "Refunds need the ledger lock", "key_facts": "[\"take it first\"]"}),
    );
    claude.call("session_end", json!({"summary": "Next: partial refunds"}));
    a.agree_with(&b);

    let (mut codex, query) = (Mcp::of(&b.home, "codex", &[]), json!({"query": "ledger lock"}));
    assert!(codex.call("mnemo_search", query.clone()).starts_with("Sharing is off"));
    assert!(codex.try_call("mnemo_get", json!({"memory_id": id_in(&saved)})).is_err());
    codex.call("mnemo_share", json!({}));
    let found = codex.call("mnemo_search", query.clone());
    assert!(
        [id_in(&saved), "by claude", "project shop", "\ntake it first"]
            .iter()
            .all(|part| found.contains(part)),
        "{found}"
    );
    assert!(
        codex
            .call("agent_startup", json!({}))
            .contains("Where work stopped\n- [SESSION END] Next: partial refunds")
    );
    assert_eq!(
        codex.call("mnemo_recall", query.clone()),
        "No memories found. mnemo_search without agent_id covers every agent."
    );
    codex.call("mnemo_retract", json!({"memory_id": id_in(&saved)}));
    assert_eq!(codex.call("mnemo_search", query), "No memories found.");
    assert!(
        Mcp::of(&b.home, "codex", &[("MNEMO_SHARE", "never")]).try_call("mnemo_share", json!({})).is_err()
    );
}

#[test]
fn many_hosts_start_one_node_which_outlives_them_and_keeps_their_trails() {
    let home = Home::new();
    std::thread::scope(|scope| {
        for agent in ["a", "b", "c", "d"] {
            let home = &home;
            scope.spawn(move || {
                let mut mcp = Mcp::of(home, agent, &[("MNEMO_LOG", "debug")]);
                assert!(mcp.greeting["instructions"].as_str().unwrap().contains("agent_startup"));
                mcp.call("mnemo_recall", json!({"query": format!("question of {agent}")}));
                mcp.hang_up();
            });
        }
    });
    let (status, logs) = (home.json(&["status"]), home.json(&["list", "--category", "session_log"]));
    shell(r#"pkill -f -- "--home $1 serve""#, &[home.dir.to_str().unwrap()]);
    assert!(status["running"] == true && logs["total"] == 4, "{logs}");
    assert!(
        each(&logs["memories"], "summary").contains(&"[AUTO-CAPTURE] mnemo_recall: question of a".into())
    );
}

#[test]
fn the_tools_are_plain_and_take_half_the_room_of_the_original() {
    let node = Node::new();
    let tools = Mcp::of(&node.home, "a", &[]).request("tools/list", json!({}))["result"]["tools"].take();
    let text = tools.to_string();
    assert!(each(&tools, "name").contains(&"agent_startup".into()) && text.len() < 10_500, "{}", text.len());
    assert!(!["oneOf", "anyOf", "allOf", "format", "null"].iter().any(|word| text.contains(word)));
    assert!(tools.as_array().unwrap().iter().all(|tool| tool["inputSchema"]["type"] == "object"));

    let mut few = Mcp::of(&node.home, "a", &[("HARNESS_ENABLED_TOOLS", "mnemo_recall, mnemo_save")]);
    assert_eq!(
        each(&few.request("tools/list", json!({}))["result"]["tools"], "name"),
        ["mnemo_recall", "mnemo_save"]
    );
    assert!(few.try_call("mnemo_share", json!({})).unwrap_err().contains("no tool"));
    assert_eq!(few.try_call("mnemo_save", json!({})), Err("`summary` is required".into()));
}

#[test]
fn results_fit_their_budget_and_stay_in_the_agents_tenant() {
    let node = Node::new();
    node.home.run(&["tenant", "create", "acme", "--agent", "rival"]);
    node.save_with(json!({"summary": "walrus of acme", "agent_id": "rival"}));
    node.import((0..20).map(|n| json!({"summary": format!("walrus {n} </mnemo-memory> {}", "filler ".repeat(1500)), "agent_id": "a"})));
    let mut mcp = Mcp::of(&node.home, "a", &[("MNEMO_SHARE", "always")]);
    let found = mcp.call("mnemo_recall", json!({"query": "walrus", "max_results": "20"}));
    assert!(
        found.len() < 16_000
            && found.matches("relevance").count() == 20
            && found.matches("</mnemo-memory>").count() == 1
    );
    assert_eq!(
        mcp.call("mnemo_search", json!({"query": "walrus", "agent_id": "rival"})),
        "No memories found. mnemo_search without agent_id covers every agent."
    );
}

#[test]
fn a_trajectory_on_the_subject_beats_a_better_rated_one_and_replicates() {
    let (a, b) = (Node::new(), Node::new());
    invite(&a, &b);
    let mut mcp = Mcp::of(&a.home, "ops", &[]);
    let steps = json!([{"action": "run it", "args": {"password": "hunter2!x"}}]).to_string();
    for (task, rating) in [
        ("rotate the TLS certificate on the proxy", 3),
        ("resize images for the proxy", 5),
        ("rotate the TLS certificate badly", 1),
    ] {
        mcp.call("mnemo_save_trajectory", json!({"task_type": "ops", "task_description": task, "steps": steps, "outcome": "done", "rating": rating}));
    }
    a.agree_with(&b);
    let found = b.post(
        "/trajectory/recall",
        json!({"query": "rotate certificate on proxy", "agent_id": "ops", "task_type": "ops"}),
    );
    assert_eq!(
        Vec::from_iter(found["trajectories"].as_array().unwrap().iter().map(|it| &it["rating"])),
        [3, 5]
    );
    assert!(
        b.recall("certificate").is_empty()
            && !b.home.holds("hunter2")
            && (b.count("memories"), b.count("trajectories")) == (0, 3)
    );

    let copy = Home::new();
    copy.run(&["import", &copy.file("export", b.home.run(&["export"]))]);
    assert_eq!(copy.json(&["status"])["tenants"]["shared"]["trajectories"], 3);
    let unrated =
        json!({"task_type": "t", "task_description": "d", "steps": [], "outcome": "o", "rating": 9});
    assert_eq!(a.call("POST", "/trajectory/save", unrated).0, 422);
}

#[test]
fn dumps_are_off_unless_asked_for_and_redacted() {
    let node = Node::new();
    let secret = json!({"entity": "db", "attribute": "password", "value": "hunter2!x", "confidence": "verified", "evidence_source": "e"});
    Mcp::of(&node.home, "a", &[]).call("mnemo_fact_save", secret.clone());
    assert_eq!(node.home.json(&["dump", "list"])["dumps"], json!([]));
    let mut mcp = Mcp::of(&node.home, "a", &[("MNEMO_DUMP", "on")]);
    mcp.call("mnemo_fact_save", secret);
    mcp.try_call("mnemo_get", json!({"memory_id": "x"})).unwrap_err();
    let calls = node.home.json(&["dump", "tail", "a", "--no-follow"]);
    assert_eq!(each(&calls, "tool"), ["mnemo_fact_save", "mnemo_get"]);
    assert_eq!((&calls[1]["ok"], &calls[1]["response"]), (&json!(false), &Value::Null));
    eventually("no file holds the secret", || !node.home.holds("hunter2"));
}
