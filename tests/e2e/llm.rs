//! Providers and their failures, and the work that someone waits for: preflight and rewording.

use serde_json::{Value, json};

use crate::support::{Answer, Home, Node, Scripted, eventually, invite, parrot};

const KEY: &str = "quiet-walrus-4471";
const PASS: &str = r#"{"verdict": "PASS", "confidence": 0.9, "reason": "It agrees"}"#;

fn preflight(node: &Node, draft: &str) -> Value {
    node.post("/preflight", json!({"prompt": "Which port does staging use?", "draft_response": draft}))
}

#[test]
fn no_failure_of_any_provider_passes_a_draft_or_shows_the_key() {
    let providers = [
        ("ollama", "/v1/chat/completions", "authorization"),
        ("openai", "/v1/chat/completions", "authorization"),
        ("openrouter", "/api/v1/chat/completions", "authorization"),
        ("anthropic", "/v1/messages", "x-api-key"),
        ("google", "/v1beta/models/m:generateContent", "x-goog-api-key"),
    ];
    let answers = [
        (Answer::Says(format!("Here it is:\n```json\n{PASS}\n```")), "It agrees"),
        (Answer::Status(401, 0), "refuses the key"),
        (Answer::Status(404, 0), "no such model"),
        (Answer::Status(429, 30), "rate limit"),
        (Answer::Status(529, 0), "overloaded"),
        (Answer::Status(307, 0), "refuses the request"),
        (Answer::Page("<html>Sign in</html>"), "not in the provider's format"),
        (Answer::CutShort(PASS.into()), "cut short"),
        (Answer::Says("PASS".into()), "not JSON"),
        (Answer::Says(PASS.replace("PASS", "FINE")), "not what was asked for"),
        (Answer::Silence, "in time"),
    ];
    let try_provider = |(provider, path, header): (&str, &str, &str)| {
        let (server, mut home) = (Scripted::new(parrot), Home::new());
        home.env.insert("ITS_KEY", KEY.into());
        let mut node = Node::on(home);
        for (answer, reason) in answers.clone() {
            let patience = if matches!(answer, Answer::Silence) { 1 } else { 60 };
            node.home.configure(&format!(
                "{}key_env = 'ITS_KEY'\ntimeout_seconds = {patience}",
                server.as_provider(provider)
            ));
            node.restart();
            server.script(move |_| answer.clone());
            let checked = preflight(&node, "It is 5433");
            let verdict = if reason == "It agrees" { "PASS" } else { "UNAVAILABLE" };
            assert!(
                checked["verdict"] == verdict && checked["reason"].as_str().unwrap().contains(reason),
                "{provider}: {checked}"
            );
        }
        let call = &server.calls()[0];
        assert!(
            call.path == path && call.headers[header].to_str().unwrap().ends_with(KEY),
            "{provider}: {}",
            call.path
        );
        assert!(!node.log().contains(KEY) && !node.log().contains("5433") && !node.home.holds(KEY));
    };
    std::thread::scope(|scope| {
        providers.into_iter().for_each(|it| _ = scope.spawn(move || try_provider(it)))
    });
}

#[test]
fn a_failing_provider_is_passed_over_rested_and_mentioned_once() {
    let (refusing, limited, working) = (
        Scripted::new(|_| Answer::Status(401, 0)),
        Scripted::new(|_| Answer::Status(429, 900)),
        Scripted::new(parrot),
    );
    let home = Home::new();
    home.configure(
        &[refusing.as_provider("openai"), limited.as_provider("anthropic"), working.as_provider("ollama")]
            .concat(),
    );
    let node = Node::on(home);
    (0..20).for_each(|_| assert_eq!(preflight(&node, "It is 5433")["provider_used"], "ollama/m"));
    assert_eq!(
        (refusing.calls().len(), limited.calls().len(), node.log().matches("WARN").count()),
        (1, 1, 2)
    );
    let (health, status) = (node.get("/health"), node.status());
    assert!(
        health["status"] == "ok"
            && health["reasoning"]["failed_over"] == true
            && status["llm"][1]["retry_in_seconds"].as_u64() > Some(600)
    );
}

#[test]
fn preflight_sees_the_index_and_without_a_model_warns_but_never_passes() {
    let (server, mut node) = (Scripted::new(parrot), Node::new());
    node.save("Staging listens on port 5433");
    let verdicts = ["Staging listens on port 5432.", "I cannot tell.", "Staging listens on port 5433."]
        .map(|draft| preflight(&node, draft)["verdict"].take());
    assert_eq!(verdicts[0], "WARN");
    assert!(verdicts[2] == "UNAVAILABLE" && verdicts[1] != "PASS");

    node.home.configure(&server.as_provider("ollama"));
    node.restart();
    assert_eq!(preflight(&node, "Use SERVICE_TOKEN=a1b2c3d4e5f6")["verdict"], "PASS");
    let sent = server.calls()[0].body.to_string();
    assert!(sent.contains("listens on port 5433") && !sent.contains("a1b2c3"), "{sent}");
}

#[test]
fn only_a_weak_recall_is_reworded_and_a_slow_model_changes_nothing() {
    let server = Scripted::new(|_| Answer::Says(r#"{"queries": ["pnpm install"]}"#.into()));
    let home = Home::new();
    home.configure(&format!("llm.expansion_ms = 5000\n{}", server.as_provider("ollama")));
    let node = Node::on(home);
    node.save("Install with pnpm in the shop");
    assert_eq!(node.recall("how to install with pnpm").len(), 1);
    for forbidden in [
        json!({"prompt": "which package manager", "expand": false}),
        json!({"prompt": "which package manager", "batch": true}),
        json!({"prompt": "package manager"}),
    ] {
        assert!(node.recall_with(forbidden).is_empty());
    }
    assert!(server.calls().is_empty());
    (0..2).for_each(|_| assert_eq!(node.recall("which package manager").len(), 1));
    server.script(|_| Answer::Silence);
    ["what about the tooling", "and the other tooling"]
        .into_iter()
        .for_each(|query| assert!(node.recall(query).is_empty()));
    assert_eq!(server.calls().len(), 2);
}

#[test]
fn a_tenants_ban_on_remote_models_holds_on_its_peers() {
    let server = Scripted::new(|call| match call.body["input"].clone() {
        Value::Null => parrot(call),
        inputs => {
            let texts = inputs.as_array().cloned().unwrap_or(vec![inputs]);
            let vector = |text: &str| {
                let mut vector = [0; 64];
                vector
                    [if text.contains("feline") || text.contains("cat") { 0 } else { 1 + text.len() % 63 }] =
                    1;
                vector.to_vec()
            };
            let data = texts
                .iter()
                .enumerate()
                .map(|(index, text)| json!({"index": index, "embedding": vector(text.as_str().unwrap())}));
            Answer::Says(json!({"data": Vec::from_iter(data), "model": "m", "usage": {"prompt_tokens": 1, "total_tokens": 1}}).to_string())
        }
    });
    let (mut home, other) = (Home::new(), Node::new());
    home.env.remove("MNEMO_EMBEDDER");
    let remote = format!("{}local = false\n", server.as_provider("openai"));
    home.configure(&(remote.replace("[[llm.providers]]", "[embedding.remote]") + &remote));
    let node = Node::on(home);
    invite(&node, &other);
    node.save("The cat sleeps in the porch");
    node.await_vectors();
    assert_eq!(node.recall("feline"), ["The cat sleeps in the porch"]);

    other.home.run(&["tenant", "models", "shared", "local"]);
    other.save("We decided to buy the vineyard next spring");
    node.agree_with(&other);
    assert!(
        node.home.run(&["dream", "--now"]).contains("vineyard")
            && node.recall("vineyard plans for spring").len() == 1
    );
    assert!(
        preflight(&node, "vineyard")["provider_used"] == "none"
            && !server.calls().iter().any(|call| call.body.to_string().contains("vineyard"))
    );
    assert!(other.home.run(&["export"]).contains(r#""value":"local""#));

    server.script(|_| Answer::Says(r#"{"data": [], "model": "m"}"#.into()));
    node.home.run(&["tenant", "models", "shared", "any"]);
    eventually("the embedder's failure is seen", || node.status()["embedder"]["reason"].is_string());
    assert_eq!(node.recall("vineyard").len(), 1);
}

#[cfg(unix)]
#[test]
fn init_tries_a_key_keeps_it_private_and_leaves_the_rest_of_the_file() {
    let (server, home) = (Scripted::new(|_| Answer::Status(401, 0)), Home::new());
    home.configure("# mine\n[dream]\nmuse = true\n");
    let init = |more: &[&str]| {
        home.pipe(
            &[&["init", "--yes", "--provider", "OpenAI", "--url", &server.url, "--key-stdin"], more].concat(),
            &format!("{KEY}\r\n"),
        )
    };
    assert!(
        String::from_utf8_lossy(&init(&["--model", "big"]).stderr).contains("refuses the key")
            && !home.holds(KEY)
    );
    server.script(parrot);
    init(&["--model", "big", "--name", "desk"]);
    init(&["--model", "spare", "--fallback"]);
    let report: Value = serde_json::from_slice(&init(&["--model", "best"]).stdout).unwrap();
    assert_eq!(
        (&report["name"], &report["providers"]),
        (&json!("desk"), &json!(["openai/best", "openai/big", "openai/spare"]))
    );
    let config = std::fs::read_to_string(home.dir.join("config.toml")).unwrap();
    assert!(config.contains("# mine") && config.contains("muse = true") && !config.contains(KEY));
    assert_eq!(home.pipe(&["init"], "").status.code(), Some(2));

    let mut node = Node::on(home);
    assert!(
        preflight(&node, "x")["verdict"] == "PASS"
            && server.calls().pop().unwrap().headers["authorization"] == format!("Bearer {KEY}")
    );
    crate::drive::shell(r#"chmod 644 "$1"/keys/*"#, &[node.home.dir.to_str().unwrap()]);
    node.restart();
    assert!(preflight(&node, "x")["reason"].as_str().unwrap().contains("chmod 600"));
}
