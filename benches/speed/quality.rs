//! How often the right memory is found.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::corpus::Corpus;
use crate::report::figure;
use crate::support::{Home, Node};

const LOOK_ALIKES: usize = 250;

/// For a corpus whose questions name the `turn` of each memory that is `evidence`.
pub fn conversations(corpus: &Corpus) {
    let node = Node::on(Home::new().with_real_model());
    node.import(corpus.memories.iter().cloned());
    node.await_vectors();
    let key = |agent: &Value, text: &str| (agent.to_string(), text.trim().to_owned());
    let turns = BTreeMap::from_iter(
        corpus.memories.iter().map(|it| (key(&it["agent_id"], it["summary"].as_str().unwrap()), &it["turn"])),
    );
    let found = |it: &Value| {
        let texts = node.recall_with(json!({"prompt": it["question"], "agent_id": it["agent_id"], "max_results": 10, "exclude_categories": []}));
        let evidence = std::collections::BTreeSet::from_iter(
            it["evidence"].as_array().unwrap().iter().map(Value::as_str),
        );
        let is_found = |turn: &&Option<&str>| {
            texts
                .iter()
                .any(|text| turns.get(&key(&it["agent_id"], text)).is_some_and(|own| own.as_str() == **turn))
        };
        evidence.iter().filter(is_found).count() as f64 / evidence.len() as f64
    };
    figure(
        "Recall@10",
        format!("{:.3}", corpus.asked.iter().map(found).sum::<f64>() / corpus.asked.len() as f64),
    );
}

pub fn identifiers() {
    let node = Node::on(Home::new().with_real_model());
    let kinds: [fn(usize) -> String; 4] = [
        |n| format!("OPS-{}", 1200 + n),
        |n| format!("db-{:02}.rack{}", n % 50, n / 50),
        |n| format!("v{}.{}.{}", n / 50, n / 5 % 10, n % 5),
        |n| format!("9fc{:04x}b02d", 7 * n),
    ];
    let names = Vec::from_iter(kinds.iter().flat_map(|kind| (0..LOOK_ALIKES).map(kind)));
    let note = |name: &String| format!("The rollout of {name} was held back until the checks passed");
    node.import(names.iter().map(|name| json!({"summary": note(name)})));
    node.await_vectors();
    let first = names
        .iter()
        .filter(|name| node.recall(&format!("what happened with {name}?")).first() == Some(&note(name)))
        .count();
    figure("An identifier is first among its look-alikes", format!("{first} of {}", names.len()));
}
