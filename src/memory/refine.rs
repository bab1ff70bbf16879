//! Improves guessed categories, after the save. A better guess has a field of its own, which a chosen category beats.

use std::collections::BTreeMap;
use std::path::PathBuf;

use mnemo_sync::{Record, RecordId, StateFile};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::classify::is_routine_log;
use super::record::set_guess;
use super::{Category, Memory};
use crate::agent::AgentId;
use crate::derived::exhibits::{Exhibits, batches};
use crate::derived::pass::{self, Progress, Work};
use crate::embed::Pace;
use crate::error::{Error, Result};
use crate::index::Filter;
use crate::input::loose;
use crate::llm::{Run, Task, schema};
use crate::node::{Node, Tenant};
use crate::text::{one_line, shortened};

const NOTES_PER_RUN: usize = 10_000;
const IN_HAND: usize = 500;
const NOTES_PER_PROMPT: usize = 10;
const READ_CHARS: usize = 1500;

/// The body of `POST /reclassify`.
#[derive(Deserialize, JsonSchema)]
pub struct ReclassifyRequest {
    agent_id: Option<AgentId>,
    #[serde(default, deserialize_with = "loose::flag")]
    dry_run: bool,
    #[serde(default, deserialize_with = "loose::flag")]
    unknown_only: bool,
    /// Also moves routine logs that were saved as notes to the second tier.
    #[serde(default, deserialize_with = "loose::flag")]
    purge_noise: bool,
    #[serde(default, deserialize_with = "loose::flag")]
    undo: bool,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Reclassified {
    pub examined: usize,
    pub changes: Vec<Change>,
    pub model: Option<String>,
    /// Says so if any were judged without an LLM.
    pub notice: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Change {
    pub memory_id: RecordId,
    pub from: Category,
    pub to: Category,
    pub summary: String,
}

struct Verdict {
    id: RecordId,
    memory: Memory,
    category: Category,
    by_llm: bool,
}

/// The elected node's round: each guess is looked at once, and once more by an LLM.
pub fn refine(tenant: &Tenant, run: &mut Run<'_>) -> Result<()> {
    let (progress, guessed) = (Progress::of(tenant, Work::Classify)?, tenant.index()?.read().guessed());
    for places in progress.due(guessed, run.has_model(), NOTES_PER_RUN).rchunks(IN_HAND) {
        let mut verdicts =
            judge(tenant, run, tenant.replica.get_many(places.iter().map(|place| place.id))?, false);
        verdicts.retain(|it| it.by_llm || progress.is_new(it.id));
        record(tenant, &verdicts)?;
    }
    Ok(())
}

/// On the owner's word, and on this node. The categories that it replaces are kept for an undo.
pub fn reclassify(node: &Node, tenant: &Tenant, request: &ReclassifyRequest) -> Result<Reclassified> {
    let path: PathBuf = node.home.tenant_dir(tenant.name()).join("reclassified.json");
    let (earlier, mut run, mut report) =
        (StateFile::<BTreeMap<RecordId, Category>>::open(path)?, tenant.llm_run(), Reclassified::default());
    let ids =
        if request.undo { earlier.read().keys().copied().collect() } else { selected(tenant, request)? };
    if request.undo && ids.is_empty() {
        return Err(Error::invalid("there is no reclassification on this node to undo"));
    }
    if !request.undo && !run.has_model() && tenant.model().is_none() {
        return Err(Error::Unavailable(format!(
            "there is nothing to classify with: {}, and there is no embedding model",
            run.lack()
        )));
    }
    for ids in ids.chunks(IN_HAND) {
        let (mut records, mut verdicts) = (tenant.replica.get_many(ids.iter().copied())?, Vec::new());
        records.retain(|record| {
            let Some(memory) =
                Memory::read(record).filter(|_| super::record::chosen_category(record).is_none())
            else {
                return false;
            };
            let is_noise = request.purge_noise && is_routine_log(&memory.summary, &memory.key_facts);
            let settled = if request.undo {
                earlier.read().get(&record.id).copied()
            } else {
                is_noise.then_some(Category::SessionLog)
            };
            let is_open = settled.is_none()
                && (memory.category == Category::Unknown
                    || (memory.category_guessed && !request.unknown_only));
            verdicts.extend(settled.map(|category| Verdict {
                id: record.id,
                memory,
                category,
                by_llm: true,
            }));
            is_open
        });
        let judged = judge(tenant, &mut run, records, true);
        if judged.iter().any(|it| !it.by_llm) {
            report.notice = Some(format!("judged by the embedding model and cue words: {}", run.lack()));
        }
        verdicts.extend(judged);
        let changed = verdicts.iter().filter(|it| it.category != it.memory.category);
        let is_first = report.changes.is_empty();
        if !request.dry_run && !request.undo && changed.clone().next().is_some() {
            earlier.update(|earlier| {
                earlier.retain(|_, _| !is_first);
                earlier.extend(changed.clone().map(|it| (it.id, it.memory.category)));
                Ok::<_, Error>(())
            })?;
        }
        report.examined += verdicts.len();
        report.changes.extend(changed.map(|it| Change {
            memory_id: it.id,
            from: it.memory.category,
            to: it.category,
            summary: one_line(&it.memory.summary, 100),
        }));
        if !request.dry_run {
            record(tenant, &verdicts)?;
        }
    }
    if request.undo && !request.dry_run {
        earlier.update(|earlier| Ok::<_, Error>(std::mem::take(earlier)))?;
    }
    Ok(Reclassified { model: run.model, ..report })
}

fn selected(tenant: &Tenant, request: &ReclassifyRequest) -> Result<Vec<RecordId>> {
    let notes = Filter {
        agent: request.agent_id.clone(),
        excluded: vec![Category::SessionLog],
        without_turns: true,
        ratings: Some(0..=0),
        ..Filter::default()
    };
    let mut places = tenant.index()?.read().places(&notes);
    places.sort_unstable_by(|a, b| b.cmp(a));
    Ok(places.into_iter().map(|place| place.id).collect())
}

fn record(tenant: &Tenant, verdicts: &[Verdict]) -> Result<()> {
    let mut writes = Vec::from_iter(
        verdicts
            .iter()
            .filter(|it| it.category != it.memory.category)
            .map(|it| set_guess(it.id, it.category)),
    );
    for by_llm in [false, true] {
        let ids = Vec::from_iter(verdicts.iter().filter(|it| it.by_llm == by_llm).map(|it| it.id));
        writes.extend(pass::mark(tenant, Work::Classify, by_llm, &ids, &[]));
    }
    tenant.commit(writes)
}

/// A note that no model can judge yet is left out. Only if it `embeds` is a missing vector made.
fn judge(tenant: &Tenant, run: &mut Run<'_>, records: Vec<Record>, embeds: bool) -> Vec<Verdict> {
    let notes = Vec::from_iter(records.iter().filter_map(|record| Some((record.id, Memory::read(record)?))));
    let (texts, mut asked) =
        (Vec::from_iter(notes.iter().map(|(_, note)| shortened(&note.content(), READ_CHARS))), Vec::new());
    for batch in
        batches(texts.iter().map(String::as_str), run.prompt_chars(), NOTES_PER_PROMPT).into_iter().rev()
    {
        let is_whole = tenant.are_live(notes[batch.clone()].iter().map(|(id, _)| *id)).unwrap_or(false);
        asked.extend(
            is_whole
                .then(|| ask(run, &texts[batch.clone()]))
                .flatten()
                .map_or(vec![None; batch.len()], |all| all.into_iter().rev().map(Some).collect()),
        );
    }
    let model = asked.contains(&None).then(|| tenant.model()).flatten();
    let verdict = |(((id, memory), text), asked): (((RecordId, Memory), &String), Option<Category>)| {
        let learnt = || {
            let (model, stored) = (model.as_ref()?, tenant.index().ok()?.read().vector(id));
            let vector = stored.or_else(|| {
                embeds.then(|| model.embed_passages(&[text], Pace::Foreground).pop()?.ok()).flatten()
            })?;
            Some(tenant.minds.classifier(model)?.guess(&vector, text).unwrap_or(memory.category))
        };
        Some(Verdict { id, category: asked.or_else(learnt)?, by_llm: asked.is_some(), memory })
    };
    notes.into_iter().zip(&texts).zip(asked.into_iter().rev()).filter_map(verdict).collect()
}

/// The choices hold no category that would hide a note.
fn ask(run: &mut Run<'_>, texts: &[String]) -> Option<Vec<Category>> {
    let instructions = "Give each numbered note its category. doctrine: a rule or a standing preference. incident: something \
        failed. decision: a choice was made. identity: who someone is. idea: something that might be tried. relationship: \
        dealings with an outside party. topology: what runs where. current_state: work in progress.";
    let numbers = Vec::from_iter((1..=texts.len()).map(|number| number.to_string()));
    let fields = numbers.iter().map(|number| (number.clone(), schema::one_of(Category::of_notes())));
    let task = run.has_model().then(|| Task {
        name: "categories",
        instructions,
        schema: schema::object(fields.collect()),
    })?;
    let read = |answer: &Map<String, Value>, number| {
        Category::of_notes()
            .find(|it| answer.get(number).and_then(Value::as_str).is_some_and(|name| name.parse() == Ok(*it)))
    };
    run.ask(&task, Exhibits::new(texts.to_vec()).shown(), |answer| {
        numbers.iter().map(|number| read(&answer, number)).collect()
    })
}
