//! Any number of different memories, made from a corpus of real ones.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

pub struct Corpus {
    pub memories: Vec<Value>,
    /// No two are alike, so that no cache can answer one.
    pub questions: Vec<String>,
    /// The questions as the file has them.
    pub asked: Vec<Value>,
}

impl Corpus {
    pub fn read(dir: &Path) -> Self {
        let rows = |name: &str| -> Vec<Value> {
            let path = dir.join(name);
            let text = std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path:?}: {error}"));
            text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
        };
        let asked = rows("questions.jsonl");
        let questions = BTreeSet::from_iter(asked.iter().map(|row| row["question"].as_str().unwrap()));
        Self {
            memories: rows("memories.jsonl"),
            questions: questions.into_iter().map(str::to_owned).collect(),
            asked,
        }
    }

    pub fn lines(&self, count: usize) -> String {
        (0..count).map(|number| format!("{}\n", self.memory(number))).collect()
    }

    /// The two that memory `number` is made of.
    pub fn halves(&self, number: usize) -> [usize; 2] {
        [number, number + number / self.memories.len() * 997].map(|at| at % self.memories.len())
    }

    /// A `/writeback` body. Past the end of the corpus, a text takes its second half from another.
    pub fn memory(&self, number: usize) -> Value {
        let (round, [own, other]) =
            (number / self.memories.len(), self.halves(number).map(|at| &self.memories[at]));
        let [start, end] = [own, other].map(|it| Vec::from_iter(it["summary"].as_str().unwrap().split(' ')));
        let summary = [&start[..start.len() / 2], &end[end.len() / 2..]].concat().join(" ");
        let session = own["session_id"].as_str().map(|session| format!("{session}-{round}"));
        json!({"summary": summary, "session_id": session, "timestamp": own["timestamp"]})
    }
}
