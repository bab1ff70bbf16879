//! The ChatGPT gate.

use serde_json::{Value, json};

use crate::support::{Home, Rest, await_text, each, in_background};

#[test]
fn the_gate_is_pinned_limited_and_audited() {
    let mut home = Home::new();
    home.run(&["tenant", "create", "outside", "--agent", "chatgpt"]);
    home.run(&["save", "a private plan", "--agent", "claude"]);
    home.env.insert("MNEMO_GATE_RATE_LIMIT", "7".into());
    let log = home.path("gate.log");
    let _gate = in_background(&mut home.command(&["gate", "serve", "--http", "127.0.0.1:0"]), &log);
    await_text(&log, "for agent");
    let stranger = Rest::at(
        std::fs::read_to_string(&log).unwrap().split("http://").nth(1).unwrap().split(',').next().unwrap(),
    );
    let [gpt, owner] = [["gate", "token"], ["token", "show"]]
        .map(|args| stranger.with("authorization", &format!("Bearer {}", home.run(&args))));
    for caller in [&stranger, &owner] {
        assert_eq!(caller.call("POST", "/recall", json!({"prompt": "plan"})).0, 401);
    }
    assert_eq!(gpt.call("GET", "/health", Value::Null).0, 404);

    gpt.post(
        "/save",
        json!({"session_id": "s", "summary": "a public plan", "category": "idea", "agent_id": "claude"}),
    );
    let found =
        gpt.with("x-mnemo-tenant", "shared").post("/recall", json!({"prompt": "plan", "agent_id": "claude"}));
    assert_eq!(
        (each(&found["chunks"], "content"), &found["chunks"][0]["additional_tags"]),
        (vec!["a public plan".into()], &json!(["chatgpt-gate"]))
    );
    for (body, status) in [
        (json!({"session_id": "s", "summary": "x", "category": "doctrine"}), 422),
        (json!({"session_id": "s", "summary": "x", "category": "idea", "supersedes": []}), 422),
        (json!({"session_id": "../s", "summary": "x", "category": "idea"}), 422),
        (json!({"summary": "x", "category": "idea"}), 422),
        (json!({"summary": "x".repeat(9000)}), 413),
        (json!({}), 429),
    ] {
        assert_eq!(gpt.call("POST", "/save", body).0, status);
    }
    let audit = std::fs::read_to_string(home.dir.join("gate-audit.jsonl")).unwrap();
    assert!(audit.lines().count() == 10 && !audit.contains("public plan"));
    assert_eq!(
        home.json(&["gate", "openapi", "https://gate.example"])["paths"]["/save"]["post"]["operationId"],
        "saveMemory"
    );
}
