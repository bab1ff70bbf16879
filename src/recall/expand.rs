//! Has an LLM reword a query whose first pass found little.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;

use crate::llm::{Task, schema};
use crate::node::Tenant;
use crate::text::{Term, one_line};

/// A first pass whose best result is less relevant than this is weak.
pub const WEAK: f32 = 0.35;
const LEAST_WORDS: usize = 3;
const PROMPT_CHARS: usize = 500;
const REWORDINGS: usize = 4;
const REMEMBERED: usize = 256;
/// After a failure, no recall waits for the model for this long.
const REST: Duration = Duration::from_secs(60);

/// One tenant's recent rewordings.
#[derive(Default)]
pub struct Expansions {
    known: Mutex<VecDeque<(Term, Vec<String>)>>,
    failed: Mutex<Option<Instant>>,
}

#[derive(Deserialize)]
struct Answer {
    queries: Vec<String>,
}

/// None, if there is no model or it is not quick enough.
pub fn rewordings(tenant: &Tenant, prompt: &str) -> Vec<String> {
    let (limit, mut run) = (Duration::from_millis(tenant.minds.llm.settings.expansion_ms), tenant.llm_run());
    let Expansions { known, failed } = &tenant.expansions;
    if limit.is_zero() || !run.is_configured() || prompt.split_whitespace().nth(LEAST_WORDS - 1).is_none() {
        return Vec::new();
    }
    let key = Term::of_label("query", prompt);
    if let Some((_, queries)) = known.lock().iter().find(|(held, _)| *held == key) {
        return queries.clone();
    }
    if failed.lock().is_some_and(|at| at.elapsed() < REST) {
        return Vec::new();
    }
    let instructions = "A search of someone's notes found little for this query. Give other short ways to ask it, in the words \
        that such a note would use.";
    let task = Task {
        name: "rewordings",
        instructions,
        schema: schema::object(json!({"queries": schema::list(schema::text(120), REWORDINGS)})),
    };
    run.deadline = Instant::now().checked_add(limit);
    let tidy = |answer: Answer| {
        Some(Vec::from_iter(
            answer.queries.iter().take(REWORDINGS).map(|query| one_line(query, PROMPT_CHARS)),
        ))
    };
    let mut prompt = prompt.to_owned();
    // Before it is cut, since half a secret would not be recognised.
    crate::redact::redact(&mut prompt);
    let Some(queries) = run.ask(&task, json!({"query": one_line(&prompt, PROMPT_CHARS)}), tidy) else {
        *failed.lock() = Some(Instant::now());
        return Vec::new();
    };
    let mut known = known.lock();
    known.truncate(REMEMBERED - 1);
    known.push_front((key, queries.clone()));
    queries
}
