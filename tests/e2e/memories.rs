//! Saving, hiding and erasing memories over REST.

use serde_json::{Value, json};

use crate::support::{Node, each};

#[test]
fn a_save_answers_in_the_shape_that_old_clients_read() {
    let node = Node::new();
    let saved = node.post(
        "/writeback",
        json!({
            "session_id": "s", "summary": "We decided to use Postgres", "key_facts": ["version 16"],
            "agent_id": null, "category": "nonsense", "source": "nonsense", "unknown_field": 1,
        }),
    );
    assert_eq!((&saved["status"], &saved["agent_id"]), (&json!("archived"), &Value::Null));
    assert_eq!((&saved["category_used"], &saved["source_used"]), (&json!("decision"), &json!("inferred")));
    let recalled = node.post("/context", json!({"prompt": "postgres", "max_results": "3"}));
    assert_eq!(recalled["chunks"][0]["content"], "We decided to use Postgres\nversion 16");
    assert_eq!(recalled["chunks"][0]["source"], format!("memory:{}", saved["memory_id"].as_str().unwrap()));
    assert_eq!((&recalled["total_found"], &recalled["provider_used"]), (&json!(1), &json!("keywords")));

    let (status, problem) = node.call("POST", "/writeback", json!({"session_id": "s"}));
    assert_eq!((status, &problem["detail"][0]["loc"]), (422, &json!(["body", "summary"])));
}

#[test]
fn only_an_exact_repeat_is_not_saved_again() {
    let node = Node::new();
    let at_once = |text| json!({"summary": text, "session_id": "s", "timestamp": "2026-01-01T00:00:00Z"});
    let first = node.save_with(at_once("The deploy script needs the blue cluster"));
    assert_eq!(node.save("The deploy script needs the blue cluster"), first);
    let similar = node.post("/writeback", at_once("The deploy script needs the green cluster"));
    assert_eq!(each(&similar["near_duplicates"], "id"), [first]);
    node.save_with(json!({"summary": "The deploy script needs the blue cluster", "force": true}));
    node.save_with(json!({"summary": "The deploy script needs the blue cluster", "agent_id": "other"}));
    assert_eq!(node.count("memories"), 4);
}

#[test]
fn what_was_replaced_or_forgotten_can_be_said_again() {
    let node = Node::new();
    let x = node.save("Indent with tabs");
    let y = node.save_with(json!({"summary": "Indent with spaces", "supersedes": [x, "unknown"]}));
    assert_eq!(node.recall("indent"), ["Indent with spaces"]);
    assert_eq!(node.get(&format!("/memories/{x}"))["superseded_by"], y);
    let again = node.save_with(json!({"summary": "Indent with tabs", "supersedes": [y]}));
    assert_eq!(node.recall("indent"), ["Indent with tabs"]);

    node.forget(&again);
    assert_eq!(node.call("GET", &format!("/memories/{again}"), Value::Null).0, 404);
    assert_eq!(node.recall("indent"), [""; 0]);
    node.save("Indent with tabs");
    assert_eq!(node.recall("indent"), ["Indent with tabs"]);
}

#[test]
fn half_a_surrogate_pair_is_saved() {
    let node = Node::new();
    assert_eq!(node.try_call("POST", "/writeback", r#"{"summary": "shipped \ud83d"}"#).unwrap().0, 200);
    assert_eq!(node.recall("shipped"), ["shipped \u{fffd}"]);
}

#[test]
fn a_bad_or_mistyped_agent_creates_nothing() {
    let node = Node::new();
    node.save_with(json!({"summary": "The roof leaks", "agent_id": "claude"}));
    let before = node.status();
    for route in ["/writeback", "/context"] {
        let body = json!({"summary": "roof", "prompt": "roof", "agent_id": "../../x"});
        assert_eq!(node.call("POST", route, body).0, 400);
    }
    assert_eq!(node.recall_with(json!({"prompt": "roof", "agent_id": "cluade"})), [""; 0]);
    assert_eq!(node.status(), before);
    assert_eq!(node.get("/health")["agents_configured"], json!(["claude"]));
}

#[test]
fn secrets_never_reach_the_disk() {
    let node = Node::new();
    let secret = "Zq81hT0pLmX4vB7nK2wE9rY5";
    let harmless = "token = self.token at 3f2a9c1d5e7b8a6f4c0d2e1b9a8c7d6e5f4a3b2c";
    let saved = node.post(
        "/writeback",
        json!({
            "summary": format!("use sk-ant-api03-{secret}; {harmless}"),
            "key_facts": [format!("SERVICE_TOKEN={secret}")],
            "projects_referenced": [format!("https://git:{secret}@example.com/shop")],
        }),
    );
    node.set_fact("db", "url", &format!("postgres://app:{secret}@db/main"), "verified");
    node.set_fact("db", "password", secret, "verified");
    node.import([json!({"summary": format!("ghp_{secret}")})]);

    assert_eq!(saved["redactions"], 3);
    assert!(node.home.holds(harmless) && !node.home.holds(secret) && !node.log().contains(secret));
    assert_eq!(node.get("/facts/db/url")["value"], "postgres://app:[REDACTED:url-credential]@db/main");
}

#[test]
fn pages_cover_every_memory_once_newest_first() {
    let node = Node::new();
    node.import((0..25).map(|n| json!({"summary": format!("note {n}"), "timestamp": 1_700_000_000 + n / 2})));
    let (mut seen, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(from) = cursor {
        let page = node.get(&format!("/memories?limit=10&cursor={from}"));
        seen.extend(each(&page["memories"], "summary"));
        cursor = page["next_cursor"].as_str().map(str::to_owned);
    }
    assert_eq!(seen, Vec::from_iter((0..25).rev().map(|n| format!("note {n}"))));
}

#[test]
fn a_text_past_the_limit_is_refused() {
    let node = Node::new();
    let (status, answer) = node.call("POST", "/writeback", json!({"summary": "x".repeat((1 << 20) + 1)}));
    assert!(status == 413 && answer["detail"].as_str().unwrap().contains("1048576"), "{answer}");
    let nested = format!("{{\"summary\": \"x\", \"key_facts\": {}}}", "[".repeat(100_000));
    assert_eq!(node.try_call("POST", "/writeback", &nested).unwrap().0, 422);
    assert_eq!(node.count("memories"), 0);
}

#[test]
fn saying_a_thing_again_makes_it_fresh_and_newest() {
    let mut node = Node::new();
    let always = node.save("Always deploy billing on Fridays");
    node.save("Never deploy billing on Fridays");
    assert_eq!(node.save("Always deploy billing on Fridays"), always);
    node.save_with(
        json!({"summary": "Redis host is cache-1", "category": "topology", "timestamp": "2020-01-01"}),
    );
    node.save("Redis host is cache-1");
    node.restart();
    assert_eq!(node.recall("deploy on Fridays")[0], "Always deploy billing on Fridays");
    let chunk = &node.post("/context", json!({"prompt": "redis", "exclude_stale": true}))["chunks"][0];
    assert_eq!((&chunk["age_days"], &chunk["stale_warning"]), (&json!(0.0), &Value::Null));
}

#[test]
fn one_text_can_belong_to_a_second_project() {
    let node = Node::new();
    let of = |project| json!({"summary": "Test with nextest", "projects_referenced": [project]});
    let ids = ["a", "b", "a"].map(|project| node.save_with(of(project)));
    node.import(["b", "c", "d"].map(of));
    assert!(ids[0] == ids[2] && node.count("memories") == 4);
}

#[test]
fn an_old_client_with_an_odd_timestamp_loses_no_save() {
    let node = Node::new();
    let saved = node.post("/writeback", json!({"summary": "kept", "timestamp": "2027-01-04_113309"}));
    assert!(saved["message"].as_str().unwrap().contains("dated now") && node.recall("kept") == ["kept"]);
    node.home.refuses(&["save", "x", "--timestamp", "soon"], "not a time");
}
