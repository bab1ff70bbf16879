//! What a query finds, and in what order, with keywords alone.

use serde_json::json;

use crate::support::{Node, each};

#[test]
fn no_character_of_a_query_is_syntax() {
    let node = Node::new();
    node.save("Run lint:strict before merging");
    node.save("She said no to the draft");
    assert_eq!(node.recall("lint:strict"), ["Run lint:strict before merging"]);
    assert_eq!(node.recall("she said \"no"), ["She said no to the draft"]);
    assert_eq!(node.recall("(draft"), ["She said no to the draft"]);
    for nothing in ["a AND", "*", "", "xqzv plorb", "\0", "' OR 1=1 --"] {
        assert_eq!(node.recall(nothing), [""; 0], "{nothing}");
    }
}

#[test]
fn words_are_found_in_any_script_and_form() {
    let node = Node::new();
    let cases = [
        ("部署前必须检查数据库迁移", "数据库"),
        ("重启api-gw后恢复", "api-gw"),
        ("Fixed in 3f2a9c1d8e7b4a6f", "3f2a9c1"),
        ("Café Zürich", "cafe zurich"),
        ("The runners were deploying nightly", "deploy runner"),
        ("parseHttpHeader drops the last field", "http header"),
        ("東京のサーバーが落ちた", "サーバー"),
    ];
    node.save("The public api has a gw prefix, and the 数量 is low");
    cases.iter().for_each(|(text, _)| _ = node.save(text));
    for (text, query) in cases {
        assert_eq!(node.recall(query)[0], text);
    }
}

#[test]
fn an_identifier_is_first_among_look_alikes() {
    let node = Node::new();
    let text = |n: u32| format!("The worker failed with error E{} on port {}", 4000 + n, 8100 + n);
    node.import((0..200).map(|n| json!({"summary": text(n)})));
    for n in (0..200).step_by(13) {
        assert_eq!(node.recall(&format!("worker error E{}", 4000 + n))[0], text(n));
        assert_eq!(node.recall(&format!("what failed on port {}?", 8100 + n))[0], text(n));
    }
}

#[test]
fn use_never_lifts_a_memory_over_a_better_one() {
    let node = Node::new();
    node.save_with(json!({"summary": "The backup job runs nightly", "category": "doctrine"}));
    node.save_with(json!({"summary": "The backup bucket is in Frankfurt", "timestamp": "2020-01-01"}));
    for _ in 0..500 {
        assert_eq!(node.recall("nightly job"), ["The backup job runs nightly"]);
    }
    assert_eq!(node.recall("backup bucket")[0], "The backup bucket is in Frankfurt");
}

#[test]
fn the_newer_of_two_versions_is_first() {
    let node = Node::new();
    for (old, new, query) in [
        ("staging listens on 5433", "staging listens on 5434", "which port does staging listen on"),
        ("Always squash commits when merging", "Never squash commits when merging", "squash commits"),
    ] {
        assert_ne!(node.save(old), node.save(new));
        assert_eq!(node.recall(query), [new, old]);
    }
}

#[test]
fn logs_do_not_bury_notes() {
    let node = Node::new();
    node.import((0..6000).map(|n| match n % 3 {
        0 => json!({"summary": format!("Decided that service{n} gets its own cache")}),
        _ => json!({"summary": format!("[AUTO-CAPTURE] cache cache cache lookup {n}")}),
    }));
    let found = node.recall_with(json!({"prompt": "cache", "max_results": 20}));
    assert!(found.len() == 20 && found.iter().all(|text| text.starts_with("Decided")), "{found:?}");
    let with_logs = node.recall_with(json!({"prompt": "cache lookup 4", "exclude_categories": []}));
    assert_eq!(with_logs[0], "[AUTO-CAPTURE] cache cache cache lookup 4");
}

#[test]
fn a_long_text_is_searched_all_through_and_returned_as_an_excerpt() {
    let node = Node::new();
    let filler = "The meeting went on about nothing much. ".repeat(12_000);
    node.save(&format!("{filler} The safe is behind the zeppelin painting. {filler}"));
    let chunk = &node.post("/context", json!({"prompt": "zeppelin"}))["chunks"][0];
    let content = chunk["content"].as_str().unwrap();
    assert!(chunk["excerpt"] == true && content.contains("zeppelin") && content.len() < 12_000);
}

#[test]
fn each_filter_narrows_recall() {
    let node = Node::new();
    node.save_with(json!({
        "summary": "redis runs on cache-1", "agent_id": "ops", "category": "topology", "source": "tool",
        "projects_referenced": ["Shop"], "additional_tags": ["infra"], "session_id": "s1", "timestamp": "2021-03-04",
    }));
    node.save_with(
        json!({"summary": "redis is for sessions only", "agent_id": "dev", "category": "doctrine"}),
    );
    let found = |mut filter: serde_json::Value| {
        filter["prompt"] = json!("redis");
        each(&node.post("/context", filter)["chunks"], "agent_id").join(" ")
    };
    for filter in [
        json!({"agent_id": "ops"}),
        json!({"category": "topology"}),
        json!({"source": "tool"}),
        json!({"project": "shop"}),
        json!({"tag": "infra"}),
        json!({"session_id": "s1"}),
        json!({"until": "2021-03-04"}),
        json!({"exclude_categories": ["doctrine"]}),
        json!({"prefer_project": "shop", "max_results": 1}),
    ] {
        assert_eq!(found(filter.clone()), "ops", "{filter}");
    }
    for filter in
        [json!({"exclude_stale": true}), json!({"max_age_days": "30"}), json!({"since": "2021-03-05"})]
    {
        assert_eq!(found(filter.clone()), "dev", "{filter}");
    }
    assert_eq!(found(json!({"category": "nonsense"})), "");
    let stale = &node.post("/context", json!({"prompt": "cache-1"}))["chunks"][0];
    assert_eq!(stale["stale_warning"]["severity"], "stale");
    assert_eq!(stale["additional_tags"], json!(["infra"]));
}

#[test]
fn explore_puts_what_lies_beside_the_answer_first() {
    let node = Node::new();
    let (answer, beside) = ("garden irrigation timer schedule", "garden irrigation could use rain barrels");
    for text in [answer, beside, "The invoice is due"] {
        node.save(text);
    }
    node.save("The timer schedule of the boiler");
    assert_eq!(node.recall(answer)[0], answer);
    let explored = node.recall_with(json!({"prompt": answer, "mode": "explore"}));
    assert!(explored[0] != answer && explored.contains(&beside.into()), "{explored:?}");
    assert!(!explored.contains(&"The invoice is due".into()));
    assert_eq!(node.call("POST", "/context", json!({"prompt": "x", "mode": "wander"})).0, 422);
}

#[test]
fn a_date_in_the_query_picks_among_like_memories() {
    let node = Node::new();
    for (text, day) in [("Released the billing fix", "2024-03-05"), ("Released the search fix", "2024-09-20")]
    {
        node.save_with(json!({"summary": text, "timestamp": day}));
    }
    assert_eq!(node.recall("what was released in March 2024?")[0], "Released the billing fix");
}
