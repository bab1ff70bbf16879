//! Tenants and the tokens that are pinned to them.

use serde_json::{Value, json};

use crate::support::{Home, Node, Rest, each, eventually, invite, toy_model};

fn texts(home: &Home, tenant: &str) -> Vec<String> {
    each(&home.json(&["list", "--tenant", tenant])["memories"], "summary")
}

fn as_agent(node: &Node, args: &[&str]) -> Rest {
    node.with("x-api-key", &node.home.run(&[&["token", "create", "--agent"], args].concat()))
}

#[test]
fn each_mode_puts_a_new_agent_in_its_place_and_hides_nothing() {
    let home = Home::new();
    home.run(&["save", "early note", "--agent", "early"]);
    let notes = home.json(&["tenant", "mode", "isolated"])["notes"].to_string();
    assert!(notes.contains("stay in shared") && notes.contains("early"), "{notes}");
    for agent in ["Ann", "bob"] {
        home.run(&["save", &format!("note of {agent}"), "--agent", agent]);
        home.run(&["fact", "set", "db", "owner", agent, "--agent", agent]);
    }
    home.run(&["recall", "note", "--agent", "mistyped"]);
    assert_eq!(each(&home.json(&["tenant", "list"])["tenants"], "name"), ["ann", "bob", "shared"]);
    assert_eq!(home.json(&["fact", "get", "db", "owner", "--agent", "Ann"])["value"], "Ann");
    assert_eq!(each(&home.json(&["recall", "note"])["chunks"], "content"), ["early note"]);
    for namesake in ["ANN", "shared"] {
        home.refuses(&["save", "x", "--agent", namesake], "tenant bind");
    }

    home.refuses(&["tenant", "mode", "shared"], "Ann, bob");
    home.run(&["tenant", "mode", "hybrid"]);
    home.run(&["save", "late note", "--agent", "late"]);
    assert_eq!(texts(&home, "shared"), ["late note", "early note"]);
    assert!(home.run(&["recall", "note", "--agent", "bob"]).contains("note of bob"));
    home.refuses(&["save", "x", "--agent", "bob", "--tenant", "shared"], "belongs to tenant bob");
    assert!(home.json(&["tenant", "bind", "early", "bob"])["notes"].to_string().contains("mnemo move"));
}

#[test]
fn a_customer_holds_one_tenant_and_learns_nothing_of_the_others() {
    let (office, colleague) = (Node::on(Home::named("office")), Node::on(Home::named("colleague")));
    let customer = Node::on(Home::named("customer"));
    invite(&office, &colleague);
    for tenant in ["acme", "globex"] {
        office.home.run(&["tenant", "create", tenant, "--agent", &format!("{tenant}-bot")]);
    }
    office.home.refuses(&["invite"], "--tenant");
    office.home.refuses(&["peer", "add", &customer.home.run(&["id"])], "--tenant");
    customer.save("the customer's own affairs");
    customer.home.run(&["join", &office.home.run(&["invite", "--tenant", "acme"])]);

    std::thread::scope(|scope| {
        for agent in ["acme-bot", "globex-bot", "insider"] {
            let office = &*office;
            scope.spawn(move || {
                (0..50).for_each(|n| {
                    _ = office.save_with(json!({"summary": format!("{agent} {n}"), "agent_id": agent}))
                })
            });
        }
    });
    office.home.run(&["forget", "--tenant", "globex", "--everything", "--yes"]);
    eventually("the tenant arrives", || customer.status()["tenants"]["acme"]["memories"] == 50);
    office.agree_with(&colleague);
    assert_eq!(office.count("memories"), 50);
    for word in ["globex", "insider", "colleague"] {
        assert!(!customer.home.holds(word) && !customer.status().to_string().contains(word), "{word}");
    }
    assert!(
        !office.home.holds("own affairs")
            && !["acme", "customer"].iter().any(|word| colleague.home.holds(word))
    );

    // The customer's machine has never been told where this agent belongs.
    customer.home.refuses(&["save", "x", "--agent", "acme-bot"], "has memories in tenant acme");
    let hint = customer.home.pipe(&["list", "--agent", "acme-bot"], "").stderr;
    assert!(String::from_utf8_lossy(&hint).contains("tenant bind acme-bot acme"));
    customer.home.run(&["save", "planted", "--agent", "insider", "--tenant", "acme"]);
    eventually("the planted memory arrives", || office.home.holds("planted"));
    office.save_with(json!({"summary": "still private", "agent_id": "insider"}));
    assert_eq!(texts(&office.home, "shared")[0], "still private");
}

#[test]
fn a_dropped_tenant_leaves_the_disk_and_its_agents_cannot_slip_into_shared() {
    let (a, b) = (Node::new(), Node::new());
    a.home.run(&["tenant", "create", "acme"]);
    a.home.run(&["peer", "add", &b.home.run(&["id"]), "--tenant", "acme", "--tenant", "shared"]);
    b.home.run(&[
        "peer",
        "add",
        &a.home.run(&["id"]),
        "--tenant",
        "acme,shared",
        "--addr",
        &a.sync_address(),
    ]);
    let bot = as_agent(&a, &["bot", "--tenant", "acme"]);
    bot.save("acme's roadmap");
    eventually("the peer has it", || b.home.holds("roadmap"));
    let export = a.home.path("acme.jsonl");
    a.home.run(&["tenant", "export", "acme", &export]);

    a.home.refuses(&["tenant", "drop", "acme"], "nothing was dropped");
    a.home.refuses(&["tenant", "drop", "shared", "--yes"], "every node has");
    a.home.run(&["tenant", "drop", "acme", "--yes"]);
    assert_eq!(bot.call("GET", "/memories", Value::Null).0, 401);
    a.home.refuses(&["save", "x", "--agent", "bot"], "was dropped");
    a.save("shared goes on");
    a.agree_with(&b);
    assert!(!a.home.holds("roadmap") && texts(&b.home, "acme") == ["acme's roadmap"]);

    a.home.run(&["import", &export]);
    assert_eq!((texts(&a.home, "acme").len(), texts(&a.home, "shared").len()), (1, 1));
}

#[test]
fn a_misfiled_memory_moves_with_its_edits_facts_and_vectors_and_can_move_back() {
    let mut home = Home::new();
    toy_model::install(&mut home, 8, 0);
    let (node, peer) = (Node::on(home), Node::new());
    invite(&node, &peer);
    node.home.run(&["tenant", "create", "acme"]);
    let id = node.save("Acme's car is vermilion");
    node.home.run(&["recategorize", &id, "identity"]);
    node.home.run(&["fact", "set", "car", "colour", "vermilion", "--source-memory", &id]);
    node.await_vectors();
    node.agree_with(&peer);

    node.home.run(&["move", &id, "--to", "acme"]);
    eventually("the peer has erased it", || !peer.home.holds("vermilion"));
    node.home.refuses(&["get", &id], "--tenant acme");
    let acme = node.with("x-mnemo-tenant", "acme");
    assert_eq!(acme.post("/context", json!({"prompt": "automobile"}))["chunks"][0]["category"], "identity");
    assert_eq!(acme.get("/facts/car/colour")["value"], "vermilion");

    let back = node.home.json(&["move", "--tenant", "acme", "--text", "car", "--to", "shared", "--yes"]);
    assert_eq!(node.recall("vermilion").len(), 1);
    assert_eq!(node.get("/facts/car/colour")["source_memory_id"], back["moved"][&id]);
}

#[test]
fn a_token_writes_as_its_agent_is_stored_hashed_and_can_be_revoked() {
    let mut node = Node::new();
    let (writer, reader) = (as_agent(&node, &["claude"]), as_agent(&node, &["viewer", "--read-only"]));
    let id = writer.save("written with a token");
    writer.set_fact("db", "port", "1", "verified");
    assert_eq!(reader.get(&format!("/memories/{id}"))["agent_id"], "claude");
    assert_eq!(reader.get("/facts/db/port")["source_agent"], "claude");
    assert_eq!(reader.recall_with(json!({"prompt": "token", "agent_id": "claude"})).len(), 1);
    assert_eq!(reader.call("POST", "/writeback", json!({"summary": "x"})).0, 403);
    assert_eq!(writer.call("POST", "/writeback", json!({"summary": "x", "agent_id": "codex"})).0, 403);
    assert_eq!(writer.call("DELETE", &format!("/memories/{id}"), Value::Null).0, 403);

    let secrets = [&writer, &reader].map(|rest| rest.headers[0].1.clone());
    assert!(!secrets.iter().any(|secret| node.home.holds(secret)));
    node.home.run(&["token", "revoke", &secrets[0]]);
    assert_eq!(writer.call("GET", "/memories", Value::Null).0, 401);
    node.restart();
    assert_eq!(
        secrets.map(|it| node.with("x-api-key", &it).call("GET", "/memories", Value::Null).0),
        [401, 200]
    );
    node.home.run(&["token", "revoke", &each(&node.home.json(&["token", "list"])["tokens"], "id")[0]]);
    assert_eq!(node.home.json(&["token", "list"]), json!({"tokens": []}));
}

#[test]
fn trusting_loopback_reaches_no_other_tenant() {
    let home = Home::new();
    home.configure("[http]\ntrust_loopback = true");
    home.run(&["tenant", "create", "acme", "--agent", "bot"]);
    home.run(&["save", "acme's roadmap", "--agent", "bot"]);
    let node = Node::on(home);
    let hook = Rest::at(&node.address);
    assert_eq!(hook.recall_with(json!({"prompt": "roadmap", "agent_id": "bot"})), [""; 0]);
    assert_eq!(hook.call("POST", "/writeback", json!({"summary": "x", "agent_id": "bot"})).0, 403);
    assert_eq!(hook.with("x-mnemo-tenant", "acme").call("GET", "/memories", Value::Null).0, 403);
    assert!(!hook.get("/health").to_string().contains("bot"));
}

#[test]
fn a_note_follows_its_log_there_and_back() {
    let node = Node::new();
    node.home.run(&["tenant", "create", "acme"]);
    let log = node.save("User: the kiln is fixed");
    node.import([json!({"summary": "The kiln works", "derived_from": [log]})]);
    for (from, to) in [("shared", "acme"), ("acme", "shared")] {
        let there = node.with("x-mnemo-tenant", from);
        there.post(
            "/memories/move",
            json!({"ids": [there.get("/memories")["memories"][1]["memory_id"]], "to": to}),
        );
    }
    let held = node.get("/memories")["memories"].take();
    assert_eq!((node.count("memories"), &held[0]["derived_from"][0]), (2, &held[1]["memory_id"]));
}
