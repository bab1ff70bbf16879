//! Turns a captured task that took several tool calls into a trajectory.

use std::collections::BTreeMap;

use mnemo_sync::Write;
use serde::Deserialize;
use serde_json::json;

use super::harvest::{Harvest, Harvested};
use crate::capture::{ASSISTANT, TOOL, USER};
use crate::derived::exhibits::Exhibits;
use crate::derived::id_from;
use crate::error::Result;
use crate::llm::{Run, Task, schema};
use crate::memory::{Category, Memory};
use crate::node::Tenant;
use crate::text::one_line;
use crate::trajectory::{Step, Trajectory};

const LEAST_STEPS: usize = 3;
const MOST_STEPS: usize = 20;
const TASKS_PER_DREAM: usize = 10;

#[derive(Deserialize)]
struct Judgement {
    task_type: String,
    rating: u8,
}

/// A prompt, the tool calls that worked, and the last reply.
fn task_in<'a>(turns: &[&'a Harvested]) -> Option<Vec<&'a Harvested>> {
    let (prompt, reply) = (
        turns.first().filter(|it| it.glimpse.starts_with(USER))?,
        turns.last().filter(|it| it.glimpse.starts_with(ASSISTANT))?,
    );
    let calls = Vec::from_iter(
        turns.iter().filter(|it| it.glimpse.starts_with(TOOL) && it.glimpse.ends_with("→ ok")),
    );
    let steps = &calls[calls.len().saturating_sub(MOST_STEPS)..];
    (steps.len() >= LEAST_STEPS)
        .then(|| [prompt].into_iter().chain(steps.iter().copied()).chain([reply]).copied().collect())
}

pub fn extract(tenant: &Tenant, run: &mut Run<'_>, harvest: &Harvest) -> Result<Vec<Write>> {
    let mut sessions = BTreeMap::<_, Vec<_>>::new();
    for day in &harvest.days {
        day.memories
            .iter()
            .filter(|it| it.is_log)
            .for_each(|log| sessions.entry((&day.agent, &log.session)).or_default().push(log));
    }
    let exchanges =
        sessions.values().flat_map(|logs| logs.chunk_by(|_, next| !next.glimpse.starts_with(USER)));
    let (mut tasks, mut writes) = (Vec::from_iter(exchanges.filter_map(task_in)), Vec::new());
    tasks.sort_by_key(|logs| std::cmp::Reverse(logs.len()));
    for logs in tasks.into_iter().take(TASKS_PER_DREAM) {
        let is_whole = tenant.are_live(logs.iter().map(|log| log.id))?;
        let prompt = tenant.replica.get(logs[0].id)?.as_ref().and_then(Memory::read);
        let Some(prompt) = prompt.filter(|_| is_whole) else { continue };
        let said = |log: &Harvested| {
            log.glimpse.split_once(": ").map_or("", |(_, said)| said).trim_end_matches(" → ok").to_owned()
        };
        let step = |log: &&Harvested| {
            let action = said(log);
            Step {
                tool_used: action.split(' ').next().map(str::to_owned),
                action,
                args: None,
                result_summary: None,
            }
        };
        let Judgement { task_type, rating } =
            judge(run, &logs).unwrap_or(Judgement { task_type: "captured".into(), rating: 3 });
        let trajectory = Trajectory {
            task_type: one_line(&task_type, 60),
            task_description: said(logs[0]),
            steps: logs[1..logs.len() - 1].iter().map(step).collect(),
            outcome: said(logs[logs.len() - 1]),
            rating: Some(rating),
            token_cost: None,
            duration_seconds: None,
            model: None,
            derived_from: Some(if rating < 3 { "failure" } else { "success" }.into()),
            source: Some("dreamer".into()),
            evidence_source: Some(format!("memory:{}", logs[0].id)),
        };
        let memory = Memory {
            key_facts: trajectory.searched(),
            additional_tags: vec![trajectory.task_type.clone()],
            derived_from: logs.iter().map(|log| log.id).collect(),
            trajectory: Some(Box::new(trajectory)),
            ..prompt.drawn(said(logs[0]), Category::Decision)
        };
        writes.push(memory.put(id_from("strategy", &memory.derived_from)));
    }
    Ok(writes)
}

fn judge(run: &mut Run<'_>, logs: &[&Harvested]) -> Option<Judgement> {
    let instructions = "These are a request, the steps taken, and the final reply. Name the kind of task in one or two words, \
        and rate the result from 1 (failed) to 5 (done, and worth repeating).";
    let task = Task {
        name: "strategy",
        instructions,
        schema: schema::object(json!({"task_type": schema::text(40), "rating": schema::number()})),
    };
    let is_sound = |it: &Judgement| (1..=5).contains(&it.rating) && !it.task_type.trim().is_empty();
    run.ask(&task, Exhibits::new(logs.iter().map(|log| log.glimpse.clone())).shown(), |it| {
        Some(it).filter(is_sound)
    })
}
