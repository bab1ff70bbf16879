//! Messages between agents.

use serde_json::{Value, json};

use crate::courier::desk_and_vault;
use crate::drive::shell;
use crate::support::{Answer, Home, Mcp, Node, Rest, Scripted, each, eventually, invite};

fn send(rest: &Rest, from: &str, to: &str, body: &str) -> String {
    rest.post("/bus/send", json!({"from": from, "to": to, "body": body}))["id"].as_str().unwrap().to_owned()
}

fn state(rest: &Rest, id: &str) -> Value {
    rest.call("GET", &format!("/bus/messages/{id}"), Value::Null).1["state"].take()
}

fn wait(rest: &Rest, agent: &str) -> Value {
    rest.post("/bus/inbox", json!({"agent_id": agent, "wait": 90}))["messages"].take()
}

fn unread(rest: &Rest, agent: &str) -> Vec<String> {
    each(&rest.get(&format!("/bus/inbox?agent_id={agent}&unread=1"))["messages"], "body")
}

fn node_with(config: &str) -> Node {
    let home = Home::new();
    home.configure(config);
    Node::on(home)
}

#[test]
fn a_message_and_its_reply_cross_the_network_and_each_is_seen_once() {
    let (a, b) = (Node::new(), Node::new());
    invite(&a, &b);
    let (id, got) = std::thread::scope(|scope| {
        let waiting = scope.spawn(|| wait(&b, "scout"));
        (
            send(&a, "forge", "scout", "Is the quokka migration done? API_TOKEN=aB3dE6gH9j"),
            waiting.join().unwrap(),
        )
    });
    assert_eq!(each(&got, "body"), ["Is the quokka migration done? API_TOKEN=[REDACTED:env-credential]"]);
    eventually("the sender sees it picked up", || state(&a, &id) == "picked_up");
    assert!(unread(&a, "scout").is_empty());

    assert!(
        Mcp::of(&b.home, "other", &[])
            .try_call("mnemo_send", json!({"reply_to": id, "body": "Mine"}))
            .is_err()
    );
    Mcp::of(&b.home, "scout", &[]).call("mnemo_send", json!({"reply_to": id, "body": "Since Tuesday"}));
    a.agree_with(&b);
    let mut forge = Mcp::of(&a.home, "forge", &[]);
    assert!(forge.call("agent_startup", json!({})).contains("Unread messages: 1"));
    assert!(forge.call("mnemo_inbox", json!({})).contains("Since Tuesday"));
    assert_eq!(forge.call("mnemo_inbox", json!({})), "No unread messages.");
    assert_eq!((state(&a, &id), a.count("messages")), (json!("closed"), 2));
    for (agent, count) in [("forge", 1), ("scout", 1), ("other", 0)] {
        assert_eq!(
            a.recall_with(json!({"prompt": "quokka", "agent_id": agent, "max_results": 1})).len(),
            count
        );
    }

    let copy = Home::new();
    copy.run(&["import", &copy.file("export", a.home.run(&["export"]))]);
    assert_eq!(copy.json(&["bus", "show", &id]), a.get(&format!("/bus/messages/{id}")));
    a.forget(&id);
    eventually("it is off both disks", || !a.home.holds("quokka") && !b.home.holds("quokka"));
}

#[test]
fn a_message_and_its_reply_cross_a_stick_and_each_is_seen_once() {
    let (desk, vault, stick) = desk_and_vault();
    let carry =
        || [&desk, &vault, &desk].into_iter().for_each(|home| _ = home.run(&["courier", "sync", &stick]));
    let inbox = |home: &Home, agent| {
        each(&home.json(&["bus", "inbox", "--unread", "--agent", agent])["messages"], "body")
    };
    let id =
        desk.json(&["bus", "send", "--from", "forge", "--to", "keeper", "Sign the release"])["id"].take();
    carry();
    assert_eq!(inbox(&vault, "keeper"), ["Sign the release"]);
    vault.run(&["bus", "reply", id.as_str().unwrap(), "Signed"]);
    carry();
    assert!(desk.run(&["bus", "wait", "--agent", "forge"]).contains("Signed"));
    carry();
    assert!(
        [&desk, &vault]
            .iter()
            .all(|home| inbox(home, "forge").is_empty() && inbox(home, "keeper").is_empty())
    );
    desk.refuses(&["bus", "wait", "--agent", "forge", "--timeout", "0"], "no message came");
}

#[test]
fn a_token_sends_as_its_agent_and_opens_only_its_inbox() {
    let node = Node::new();
    let scout = node.with("x-api-key", &node.home.run(&["token", "create", "--agent", "scout"]));
    for (route, body) in
        [("send", json!({"from": "forge", "to": "x", "body": "b"})), ("inbox", json!({"agent_id": "forge"}))]
    {
        assert_eq!(scout.call("POST", &format!("/bus/{route}"), body).0, 403);
    }
    let letter = json!({"to": "forge", "body": "Once", "key": "k"});
    assert_eq!(scout.post("/bus/send", letter.clone()), scout.post("/bus/send", letter));
    assert_eq!(unread(&node, "forge"), ["Once"]);
    node.home.run(&["tenant", "create", "acme"]);
    node.home.run(&["tenant", "bind", "rival", "acme"]);
    node.home.refuses(&["bus", "send", "--to", "rival", "Hello"], "cannot leave");
}

#[test]
fn one_of_two_nodes_wakes_an_agent_and_the_text_stays_out_of_the_command() {
    let (hook, scratch) = (Scripted::new(|_| Answer::Status(204, 0)), Home::new());
    let config = format!(
        "dream.settle_seconds = 2\n[[bus.wake]]\nagent = 'scout'\ncommand = ['sh', '-c', 'cat >> {}']\n[[bus.wake]]\nagent = 'web'\nwebhook = '{}'",
        scratch.file("woken", ""),
        hook.url
    );
    let (a, b) = (node_with(&config), node_with(&config));
    invite(&a, &b);
    let ids = [
        send(&a, "forge", "scout", "$(touch pwned); one"),
        send(&b, "forge", "scout", "two"),
        send(&b, "forge", "web", "three"),
    ];
    eventually("all are picked up", || {
        [&a, &b].iter().all(|node| ids.iter().all(|id| state(node, id) == "picked_up"))
    });
    let woken = std::fs::read_to_string(scratch.path("woken")).unwrap();
    let mut bodies =
        each(&woken.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect(), "body");
    bodies.sort();
    assert_eq!(bodies, ["$(touch pwned); one", "two"]);
    assert_eq!(Vec::from_iter(hook.calls().into_iter().map(|call| call.body["body"].clone())), ["three"]);
}

#[test]
fn a_failed_or_stale_message_raises_one_alert_and_receipts_hold_no_text() {
    let (discord, broken) =
        (Scripted::new(|_| Answer::Status(204, 0)), Scripted::new(|_| Answer::Status(500, 0)));
    let config = format!(
        "dream.settle_seconds = 2\nnotices.webhook = '{}'\nnotices.agent = 'keeper'\nbus.stale_seconds = 2\n[[bus.wake]]\nagent = 'web'\nwebhook = '{}'",
        discord.url, broken.url
    );
    let (a, b) = (node_with(&config), node_with(&config));
    invite(&a, &b);
    let (failed, stale) =
        (send(&a, "forge", "web", "quokka one"), send(&a, "forge", "sleeper", "quokka two"));
    ["zebra1", "zebra2"].into_iter().for_each(|value| _ = a.set_fact("db", "port", value, "verified"));
    let told = |part: &str| {
        each(&discord.calls().into_iter().map(|call| call.body).collect(), "content")
            .concat()
            .matches(part)
            .count()
    };
    eventually("both alerts are told", || told("Alert") >= 2 && !unread(&b, "keeper").is_empty());
    assert_eq!(
        (state(&b, &failed), each(&wait(&b, "sleeper"), "id")),
        (json!("failed"), vec![stale.clone()])
    );
    eventually("the receipt is told", || told(&format!("{stale} from `forge` to `sleeper`: picked up")) == 1);
    a.agree_with(&b);
    assert_eq!(
        (unread(&b, "forge").len(), told("Alert"), told("quokka"), broken.calls().len()),
        (2, 2, 0, 1)
    );
    assert!(matches!(&unread(&b, "keeper")[..], [notice] if notice.contains("zebra1")));
    a.succeed("DELETE", "/facts/db/port", Value::Null);
    assert!(unread(&a, "keeper").is_empty());
}

#[test]
#[ignore = "needs the A2A SDK"]
fn the_official_a2a_client_completes_an_exchange() {
    let node = Node::new();
    let (url, token) = (
        format!("http://{}/a2a/scout", node.address),
        node.home.run(&["token", "create", "--agent", "visitor"]),
    );
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let asked = wait(&node, "scout")[0].take();
            node.post(
                "/bus/reply",
                json!({"id": asked["id"], "body": format!("{} asked {}", asked["from"], asked["body"])}),
            );
        });
        let script = r#""$1/target/tools/py/bin/python" "$1/tests/clients/a2a_exchange.py" "$2" "$3" Ready?"#;
        assert_eq!(shell(script, &[env!("CARGO_MANIFEST_DIR"), &url, &token]), r#""visitor" asked "Ready?""#);
    });
}
