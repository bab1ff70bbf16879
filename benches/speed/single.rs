//! One node.

use std::process::Command;

use serde_json::json;

use crate::corpus::Corpus;
use crate::report::{Times, figure, millis};
use crate::support::{Home, Node};

pub const SAVES: usize = 300;
const FACTS: usize = 1000;
const COMMANDS: usize = 30;

/// What the other products are timed on too.
pub struct Headline {
    pub recall: Times,
    pub save: Times,
}

pub fn fill(corpus: &Corpus, size: usize) -> Node {
    let node = Node::on(Home::new().with_real_model());
    let file = node.home.file("memories.jsonl", corpus.lines(size));
    let import = millis(|| _ = node.home.run(&["import", &file]));
    figure("`mnemo import`, searchable by keyword", format!("{:.2} s", import / 1e3));
    let embedding = import
        + millis(|| {
            while node.count("unembedded") > 0 {
                std::thread::sleep(std::time::Duration::from_millis(200));
            }
        });
    figure("Embedding in the background", format!("{:.0} a second", size as f64 * 1e3 / embedding));
    node
}

/// The questions serve as short texts.
pub fn backlog(corpus: &Corpus) {
    let node = Node::on(Home::new().with_real_model());
    node.recall("the first question");
    let import = |round| {
        node.import((0..4).flat_map(|copy| {
            corpus.questions.iter().map(move |it| json!({"summary": format!("{round}{copy}: {it}")}))
        }))
    };
    let time = millis(|| (import(1), node.await_vectors()).0);
    figure(
        "Embedding texts of one sentence",
        format!("{:.0} a second", 4e3 * corpus.questions.len() as f64 / time),
    );
    import(2);
    let ask = |question: &String| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        millis(|| _ = node.recall(question))
    };
    Times::new(corpus.questions.iter().take_while(|_| node.count("unembedded") > 0).map(ask).collect())
        .print("Recall meanwhile, REST");
}

pub fn rest(node: &Node, corpus: &Corpus, size: usize) -> Headline {
    let ask = |question| _ = node.post("/context", json!({"prompt": question, "max_results": 10}));
    let recall = Times::of(&corpus.questions, ask).print("Recall, REST");
    let memories = (size..size + SAVES).map(|number| corpus.memory(number));
    let save = Times::of(memories, |memory| _ = node.save_with(memory)).print("Save, REST");
    node.await_vectors();
    Times::of(0..FACTS, |n| _ = node.set_fact(&format!("host{n}"), "port", "5432", "verified"))
        .print("Fact write, REST");
    let look_up = |n| assert_eq!(node.get(&format!("/facts/host{n}/port"))["found"], true);
    Times::of(0..FACTS, look_up).print("Fact lookup, REST");
    figure("Resident memory", format!("{:.0} MB", resident_megabytes(node)));
    let until_embedded = |number| {
        node.save_with(corpus.memory(number));
        while node.get("/status")["tenants"]["shared"]["unembedded"] != 0 {
            std::thread::sleep(std::time::Duration::from_micros(500));
        }
    };
    Times::of(size + SAVES..size + 2 * SAVES, until_embedded).print("Save, until its vector is there too");
    Headline { recall, save }
}

pub fn resident_megabytes(node: &Node) -> f64 {
    let resident = Command::new("ps").args(["-o", "rss=", "-p", &node.pid().to_string()]).output().unwrap();
    String::from_utf8_lossy(&resident.stdout).trim().parse::<f64>().unwrap() * 1024.0 / 1e6
}

pub fn commands(node: &mut Node, corpus: &Corpus) {
    let mut questions = corpus.questions.iter().map(|question| format!("Tell me: {question}"));
    for state in ["node running", "no node"] {
        let run = |args: &[&str]| _ = node.home.run(args);
        Times::of(questions.by_ref().take(COMMANDS), |question| run(&["recall", &question]))
            .print(&format!("`mnemo recall`, {state}"));
        Times::of(questions.by_ref().take(COMMANDS), |text| run(&["save", &text]))
            .print(&format!("`mnemo save`, {state}"));
        Times::of(0..COMMANDS, |n| run(&["fact", "get", &format!("host{n}"), "port"]))
            .print(&format!("`mnemo fact get`, {state}"));
        node.kill();
    }
    let start = millis(|| {
        node.start();
        node.recall("the first question");
    });
    figure("Start to first answer", format!("{start:.0} ms"));
}
