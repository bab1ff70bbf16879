//! Facts on one node, and on nodes that wrote while apart.

use serde_json::json;

use crate::support::{Home, Node, Rest, each, pair};

fn demote(node: &Rest) -> serde_json::Value {
    node.post("/facts/demote", json!({"entity": "db", "attribute": "port", "reason": "it moved"}))
}

#[test]
fn the_ladder_decides_and_history_keeps_every_claim() {
    let node = Node::new();
    let set = |value, confidence| node.set_fact(" DB ", "Port", value, confidence);
    assert_eq!(set("5432", "high_probability")["reason"], "initial");
    assert_eq!(set("5433", "verified")["previous_value"], "5432");
    let refused = set("5434", "high_probability");
    assert_eq!((&refused["written"], &refused["was_contradiction"]), (&json!(false), &json!(true)));
    assert_eq!(node.get("/facts/db/port")["value"], "5433");

    assert_eq!(demote(&node)["reason"], "demoted");
    assert_eq!(demote(&node)["reason"], "already false");
    assert_eq!(node.get("/facts/db/port"), json!({"found": false}));
    assert_eq!(node.get("/facts/db/port?include_false=true")["evidence_source"], "demoted: it moved");
    assert_eq!(set("5433", "high_probability")["written"], false);
    assert_eq!(set("5433", "verified")["written"], true);

    let history = each(&node.get("/facts/history/db/port")["history"], "new_value");
    assert_eq!(history, ["5433", "5433", "5433", "5434", "5433", "5432"]);
    assert_eq!(node.get("/facts/contradictions")["contradictions"].as_array().unwrap().len(), 4);
}

#[test]
fn an_entity_with_a_slash_is_read_back_by_path() {
    let node = Node::new();
    node.set_fact("acme/api", "base-url", "/v2", "verified");
    for path in ["/facts/acme%2Fapi/base_url", "/facts/acme/api/base-url"] {
        assert_eq!(node.get(path)["value"], "/v2");
    }
    assert_eq!(node.home.json(&["fact", "get", "acme/api", "base url"])["value"], "/v2");
    assert_eq!(node.get("/facts?entity=ACME/api&value_contains=V2")["count"], 1);
}

#[test]
fn an_entity_may_be_named_like_a_route() {
    let node = Node::new();
    for entity in ["history", "demote", "conflicts"] {
        node.set_fact(entity, "owner", "ops", "verified");
        assert_eq!(node.home.json(&["fact", "get", entity, "owner"])["value"], "ops");
    }
}

#[test]
fn sixteen_writers_never_replace_a_verified_value_with_a_weaker_one() {
    let node = Node::new();
    std::thread::scope(|scope| {
        for writer in 0..16 {
            let (node, confidence) = (&*node, if writer == 7 { "verified" } else { "high_probability" });
            scope.spawn(move || {
                for round in 0..10 {
                    let verdict = node.set_fact("db", "port", &format!("{writer}-{round}"), confidence);
                    assert!(
                        writer == 7
                            || verdict["previous_confidence"] != "verified"
                            || verdict["written"] == false
                    );
                }
            });
        }
    });
    assert_eq!(node.get("/facts/db/port")["value"], "7-9");
    assert_eq!(node.get("/facts/history/db/port?limit=500")["history"].as_array().unwrap().len(), 160);
}

#[test]
fn a_demotion_spares_a_value_set_elsewhere_and_a_conflict_is_listed_until_settled() {
    let (mut a, mut b) = (Node::new(), Node::new());
    pair(&a, &b);
    a.set_fact("db", "port", "X", "verified");
    a.agree_with(&b);

    b.kill();
    demote(&a);
    a.set_fact("db", "host", "alpha", "verified");
    b.home.run(&["fact", "set", "db", "port", "Y"]);
    b.home.run(&["fact", "set", "db", "host", "beta", "--confidence", "high_probability"]);
    b.start();
    a.agree_with(&b);
    a.restart();

    for node in [&a, &b] {
        assert_eq!(node.get("/facts/db/port")["value"], "Y");
        let conflicts = &node.home.json(&["fact", "conflicts"])["conflicts"];
        assert_eq!(each(conflicts, "attribute"), ["host"]);
        assert_eq!(
            (&conflicts[0]["winner"]["value"], &conflicts[0]["losers"][0]["value"]),
            (&json!("alpha"), &json!("beta"))
        );
    }
    b.set_fact("db", "host", "beta", "verified");
    a.agree_with(&b);
    assert_eq!(a.get("/facts/conflicts"), json!({"conflicts": []}));
}

#[test]
fn a_value_set_after_seeing_one_from_next_year_stands() {
    let (ahead, home) = (Home::new(), Home::new());
    ahead.run(&["fact", "set", "db", "port", "X"]);
    let year = jiff::Timestamp::now().to_string()[..4].parse::<u32>().unwrap();
    let export = ahead.run(&["export"]).replace(&format!("\"{year}-"), &format!("\"{}-", year + 4));
    home.run(&["import", &home.file("export", export)]);
    home.run(&["fact", "set", "db", "port", "Y"]);
    assert_eq!(each(&home.json(&["fact", "history", "db", "port"])["history"], "new_value"), ["Y", "X"]);
    assert_eq!(home.json(&["fact", "get", "db", "port"])["value"], "Y");
}

#[test]
fn a_fact_is_erased_by_itself_or_with_its_source() {
    let home = Home::new();
    let id = home.json(&["save", "The gate code is on the fridge"])["memory_id"].as_str().unwrap().to_owned();
    home.run(&["fact", "set", "gate", "hint", "magnetised-note", "--source-memory", &id]);
    home.run(&["fact", "set", "shed", "colour", "vermilion"]);
    home.run(&["fact", "set", "shed", "colour", "ultramarine"]);
    let selected = home.json(&["forget", "--text", "Vermilion", "--dry-run"]);
    assert_eq!(each(&selected["facts_with_text"], "entity"), ["shed"]);
    assert_eq!(each(&home.json(&["forget", &id])["facts_changed"], "entity"), ["gate"]);
    home.run(&["fact", "forget", "shed", "colour"]);
    assert_eq!(home.json(&["fact", "list"])["count"], 0);
    assert!(!["magnetised-note", "vermilion", "ultramarine"].iter().any(|text| home.holds(text)));
}
