//! The same work on other products, each in its own virtual environment.

use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::corpus::Corpus;
use crate::report::{Times, figure};
use crate::single::{Headline, SAVES};
use crate::support::Home;

const PRODUCTS: [&str; 2] = ["mcp-memory-service==12.4.0", "mem0ai==2.2.1"];
const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");
const QUESTIONS: usize = 300;

#[derive(serde::Deserialize)]
struct Measured {
    recall: Vec<f64>,
    save: Vec<f64>,
}

pub fn compare(corpus: &Corpus, size: usize, ours: &Headline) {
    let texts = |numbers: std::ops::Range<usize>| {
        Value::from_iter(numbers.map(|n| corpus.memory(n)["summary"].take()))
    };
    let work = json!({
        "held": texts(0..size), "saves": texts(size..size + SAVES),
        "questions": Vec::from_iter(corpus.questions.iter().take(QUESTIONS)),
    });
    let (recalls, saves): (Vec<_>, Vec<_>) = PRODUCTS.iter().map(|product| time(product, &work)).unzip();
    for (what, ours, theirs) in [("Recall", &ours.recall, recalls), ("Save", &ours.save, saves)] {
        let ratio = |percent| {
            theirs.iter().map(|times| times.percentile(percent)).fold(f64::MAX, f64::min)
                / ours.percentile(percent)
        };
        figure(
            &format!("{what}: fastest other ÷ mnemo"),
            format!("{:.1} (p99: {:.1})", ratio(50), ratio(99)),
        );
    }
}

fn time(product: &str, work: &Value) -> (Times, Times) {
    let (name, _) = product.split_once("==").unwrap();
    let (environment, scratch) = (Path::new(SCRATCH).join(name), Home::new());
    let python = environment.join("bin/python");
    let system_python = std::env::var("PYTHON").unwrap_or("python3".into());
    run(Command::new(system_python).args(["-m", "venv"]).arg(&environment));
    run(Command::new(&python).args(["-m", "pip", "install", "-q", product, "onnxruntime", "tokenizers<1"]));
    let answer = run(Command::new(python)
        .args([concat!(env!("CARGO_MANIFEST_DIR"), "/benches/speed/others.py"), name])
        .args([scratch.file("work.json", work.to_string()), format!("{SCRATCH}/models/all-MiniLM-L6-v2")])
        .env("HOME", scratch.path("")));
    let Measured { recall, save } = serde_json::from_str(answer.lines().last().unwrap()).unwrap();
    (Times::new(recall).print(&format!("Recall, {name}")), Times::new(save).print(&format!("Save, {name}")))
}

fn run(command: &mut Command) -> String {
    let output = command.stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "{command:?}");
    String::from_utf8(output.stdout).unwrap()
}
