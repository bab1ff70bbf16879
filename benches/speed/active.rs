//! Dreaming and compaction, with no LLM.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tokenizers::EncodeOptions;

use crate::corpus::Corpus;
use crate::report::{Times, figure, millis};
use crate::support::{Home, Mcp, Node, each};

/// Its memories are all new to it, and have no vectors.
pub fn dream(corpus: &Corpus, size: usize) {
    let node = Node::new();
    node.import((0..size).map(|number| {
        let mut memory = corpus.memory(number);
        memory["agent_id"] = json!(format!("agent{}", number * 5 / size));
        memory
    }));
    for (what, args) in
        [("dream --now", &["dream", "--now"][..]), ("compact", &["compact"]), ("duplicates", &["duplicates"])]
    {
        figure(
            &format!("`mnemo {what}`, {size} new memories"),
            format!("{:.2} s", millis(|| _ = node.home.run(args)) / 1e3),
        );
    }
    let top = each(&node.get("/summaries")["summaries"], "id").remove(0);
    let mut mcp = Mcp::of(&node.home, "agent0", &[("MNEMO_SHARE", "always")]);
    Times::of(0..100, |_| _ = node.get("/dream/latest")).print("The latest dream, REST");
    Times::of(0..30, |_| _ = node.home.run(&["dream"])).print("The latest dream, CLI");
    Times::of(0..30, |_| _ = mcp.call("agent_startup", json!({}))).print("`agent_startup` with a dream, MCP");
    Times::of(0..100, |_| _ = node.get(&format!("/summaries/{top}"))).print("Expand a summary, REST");
    Times::of(0..100, |_| _ = mcp.call("mnemo_history", json!({ "summary_id": top })))
        .print("Expand a summary, MCP");
    let check = |question: &String| {
        _ = node.post("/preflight", json!({"prompt": question, "draft_response": "It was in May 2023."}))
    };
    Times::of(corpus.questions.iter().take(100), check).print("Preflight by keywords, REST");
}

/// Words with a digit, and capitalised words that do not open a sentence. It shares no code with the summariser.
fn names_and_numbers(text: &str) -> BTreeSet<&str> {
    let sentences = text.split(['.', '!', '?', ':', '\n']);
    let words = sentences
        .flat_map(|it| it.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).enumerate());
    let counts = |(at, word): &(usize, &str)| {
        word.contains(char::is_numeric) || (*at > 0 && word.len() > 1 && word.starts_with(char::is_uppercase))
    };
    words.filter(counts).map(|(_, word)| word).collect()
}

/// Each agent of the corpus is one conversation. Its top summaries are compared with all its messages.
pub fn compaction(corpus: &Corpus) {
    let (node, models) = (Node::new(), Home::new().with_real_model().env["MNEMO_MODEL_DIR"].clone());
    let tokenizer =
        tokenizers::from_bytes(std::fs::read(format!("{models}/all-MiniLM-L6-v2/tokenizer.json")).unwrap())
            .unwrap();
    let options = EncodeOptions::default().without_padding().without_truncation();
    let tokens = |text: &str| {
        tokenizer.encode(text, &options).wait().unwrap().iter().map(|it| it.ids().len()).sum::<usize>()
    };
    node.import(corpus.memories.iter().cloned());
    node.home.run(&["compact"]);
    let [mut before, mut after, mut named, mut kept] = [0; 4];
    for agent in BTreeSet::from_iter(
        corpus.memories.iter().map(|memory| memory["agent_id"].as_str().unwrap_or("default")),
    ) {
        let own =
            corpus.memories.iter().filter(|memory| memory["agent_id"].as_str().unwrap_or("default") == agent);
        let (whole, short) = (
            each(&Value::from_iter(own.cloned()), "summary").join("\n"),
            node.home.run(&["summary", "--agent", agent]),
        );
        let told = each(&node.get(&format!("/summaries?agent_id={agent}"))["summaries"], "text")
            .join("\n")
            .to_lowercase();
        let (names, words) =
            (names_and_numbers(&whole), BTreeSet::from_iter(told.split(|c: char| !c.is_alphanumeric())));
        (before, after, named) = (before + tokens(&whole), after + tokens(&short), named + names.len());
        kept += names.iter().filter(|name| words.contains(&*name.to_lowercase())).count();
    }
    figure(
        "Compaction, fewer tokens",
        format!("{:.1}% of {before}", 100.0 - 100.0 * after as f64 / before as f64),
    );
    figure(
        "Compaction, names and numbers kept",
        format!("{:.1}% of {named}", 100.0 * kept as f64 / named as f64),
    );
}
