//! The dashboard. Chromium leaves its screenshots in `target/tmp/dashboard`.

use serde_json::{Value, json};

use crate::courier::desk_and_vault;
use crate::drive::shell;
use crate::support::{Home, Node, Rest, invite};

const MARKUP: &str = "<img src=x onerror=alert(1)> markup";
const NOTES: [(&str, &str, &str); 5] = [
    ("forge", "decision", "Chose Postgres over MySQL for the shop, because orders need partial indexes"),
    ("scout", "current_state", "Still waiting for the payment vendor to raise the billing-api rate limit"),
    ("forge", "incident", "Checkout failed for 40 minutes because the proxy's certificate expired"),
    ("claude-code", "doctrine", "Run the migrations on staging before each release"),
    ("codex", "topology", "The billing-api image is built on lab, and pushed to the internal registry"),
];

#[test]
fn every_page_escapes_stored_text_and_needs_the_owner() {
    let node = Node::new();
    let id = node.save_with(json!({"summary": MARKUP, "key_facts": [MARKUP], "additional_tags": [MARKUP], "category": "decision"}));
    node.set_fact("e", "a", MARKUP, "verified");
    node.post("/bus/send", json!({"to": "scout", "body": MARKUP}));
    node.home.run(&["passport", "observe", MARKUP, "-e", MARKUP, "-e", MARKUP]);
    node.home.run(&["dream", "--now"]);
    for page in [
        "memories",
        "memories?q=markup%22%3E%3Cimg",
        &format!("memory?id={id}"),
        "facts",
        "fact?entity=e&attribute=a",
        "dream",
        "bus",
        "passport",
    ] {
        let text = node.get(&format!("/ui/{page}")).to_string();
        assert!(text.contains("&lt;img src=x") && !text.contains("<img"), "{page}");
    }
    let (status, page) = Rest::at(&node.address).call("GET", "/", Value::Null);
    assert!(status == 401 && page.to_string().contains("mnemo ui"));
}

#[test]
#[ignore = "needs Chromium"]
fn a_person_uses_it_in_a_browser_and_another_site_cannot() {
    let (desk, vault, stick) = desk_and_vault();
    desk.configure("name = 'desk'\ndream.priority = 1");
    let (desk, laptop, mut lab) =
        (Node::on(desk), Node::on(Home::named("laptop")), Node::on(Home::named("lab")));
    desk.set_fact("staging", "port", "5433", "verified");
    laptop.set_fact("staging", "port", "5434", "verified");
    [&laptop, &lab].into_iter().for_each(|guest| invite(&desk, guest));
    [&desk.home, &vault, &desk.home].into_iter().for_each(|home| _ = home.run(&["courier", "sync", &stick]));
    lab.stop();
    let ago = |hours: usize| jiff::Timestamp::now() - jiff::SignedDuration::from_hours(hours as i64);
    let past = (0..600).map(|n| json!({"summary": format!("Step {n}"), "category": if n % 3 == 0 { "unknown" } else { "session_log" }, "timestamp": ago(8 + n * n % 709)}));
    desk.import(past.chain([json!({"summary": MARKUP, "timestamp": ago(6)})]));
    desk.import((0..).zip(NOTES).map(|(n, (agent, category, text))| json!({"summary": text, "agent_id": agent, "category": category, "timestamp": ago(n)})));
    desk.post(
        "/bus/send",
        json!({"from": "forge", "to": "scout", "subject": "Rate limit", "body": "Has the vendor answered?"}),
    );
    desk.home.run(&[
        "passport",
        "observe",
        "Deploys to the box at 192.0.2.17",
        "-e",
        "Put it on the box",
        "-e",
        "The usual box, please",
    ]);
    desk.home.run(&["dream", "--now"]);

    let script = r#"mkdir -p "$3"; HOME=$4 NODE_PATH=$1/target/tools/node/node_modules node "$1/tests/clients/dashboard.cjs" "$2" "$3""#;
    let shots = format!("{}/dashboard", env!("CARGO_TARGET_TMPDIR"));
    shell(
        script,
        &[env!("CARGO_MANIFEST_DIR"), &desk.home.run(&["ui", "--no-open"]), &shots, &desk.home.path("")],
    );
    assert_eq!(
        (desk.recall("markup").len(), desk.get("/facts/staging/port")["value"].take()),
        (0, json!("5433"))
    );
    assert!(desk.home.run(&["passport", "list"]).ends_with("local-only"));
}
