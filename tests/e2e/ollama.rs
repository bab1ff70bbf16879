//! A real Ollama, with a model so small that it proves the protocol and not the prose. `.ci/ollama` installs both.

use std::process::Command;

use serde_json::json;

use crate::support::{Home, Node, await_text, in_background};

#[test]
#[ignore = "needs Ollama"]
fn a_real_ollama_classifies_dreams_and_judges() {
    let (home, tools) = (Home::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/target/ollama"));
    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut ollama = Command::new(format!("{tools}/bin/ollama"));
    ollama.arg("serve").envs([
        ("HOME", home.path("")),
        ("OLLAMA_MODELS", format!("{tools}/models")),
        ("OLLAMA_HOST", address.to_string()),
        ("OLLAMA_NO_CLOUD", "1".into()),
    ]);
    let _ollama = in_background(&mut ollama, &home.path("ollama.log"));
    await_text(&home.path("ollama.log"), "Listening on");

    let url = format!("http://{address}");
    home.refuses(&["init", "--provider", "ollama", "--url", &url, "--model", "absent"], "no such model");
    home.run(&["init", "--provider", "ollama", "--url", &url, "--model", "tiny"]);
    let node = Node::on(home);
    for text in [
        "Staging Postgres listens on port 5433",
        "We moved the billing service to the new cluster",
        "The nightly backup failed because the disk was full",
    ] {
        node.save_with(json!({"summary": text, "agent_id": "forge"}));
    }
    let report = node.home.json(&["migrate", "reclassify"]);
    assert!(
        report["examined"] == 3 && report["model"] == "ollama/tiny" && report["notice"].is_null(),
        "{report}"
    );
    let dream = node.home.json(&["dream", "--now"]);
    assert!(
        dream["dreams"][0]["model"] == "ollama/tiny" && dream["lines"][0]["cites"][0].is_string(),
        "{dream}"
    );
}
