//! Stores one memory, unless it is already held, and hides those that it replaces.

use std::collections::BTreeSet;

use jiff::Timestamp;
use mnemo_sync::{Record, RecordId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::draft::Prepared;
use super::record::{affirm, set_category};
use super::{Category, Draft, Memory, Source, State};
use crate::clock::DAY_MICROS;
use crate::error::Result;
use crate::index::Relative;
use crate::node::Tenant;
use crate::text::{Term, shortened, subject_of, words};

const EXCERPT_CHARS: usize = 240;
/// How many memories with one text, but other projects or tags, a save is compared with.
const MAX_NAMESAKES: usize = 64;
const MAX_SHARED_WORDS: usize = 24;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Saved {
    pub status: String,
    pub memory_id: RecordId,
    pub agent_id: Option<String>,
    pub message: String,
    /// Whether the memory was already held, under this id.
    pub repeat: bool,
    pub superseded: Vec<RecordId>,
    pub l1_bundles_updated: usize,
    pub category_used: Category,
    pub category_suggested: Option<Category>,
    pub category_match_keywords: Option<Vec<String>>,
    pub source_used: Source,
    pub redactions: usize,
    pub near_duplicates: Vec<NearDuplicate>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct NearDuplicate {
    pub id: RecordId,
    pub age_days: f64,
    pub cosine: f64,
    pub overlap: f64,
    pub shared_tokens: Vec<String>,
    pub excerpt: String,
}

pub fn save(tenant: &Tenant, draft: Draft) -> Result<Saved> {
    let (named_agent, force) = (draft.agent_id.clone(), draft.force);
    // Mnemo Cortex took any text as a time, and its clients retry a refused save for ever.
    let undated = draft.time().err().map(|cause| format!(". It is dated now: {cause}")).unwrap_or_default();
    let Prepared { memory, supersedes, redactions, keywords } = draft.prepare()?;
    let subject = subject_of(&memory.text());
    let index = tenant.index()?;
    let relatives = |but| index.read().relatives_among(&memory.agent_id, &subject, |it| it.place.id != but);

    let turn = tenant.turns.wait_for(memory.fingerprint());
    let held = if force { None } else { find_repeat(tenant, &memory)? };
    let id = held.as_ref().map_or_else(|| tenant.replica.new_id(), |(id, _)| *id);
    let superseded = supersede(tenant, id, &supersedes)?;
    let mut writes: Vec<_> = superseded.iter().map(|&old| State::Superseded(id).set(old)).collect();
    let mut stored = memory.clone();
    match &held {
        None => writes.push(memory.put(id)),
        Some((_, held)) => {
            stored.source = held.source;
            if memory.category_guessed {
                stored.category = held.category;
            } else if memory.category != held.category || held.category_guessed {
                writes.push(set_category(id, memory.category));
            }
            // Saying it again makes it fresh, and newer than what has contradicted it since.
            let (before, now) = (held.last_said().as_microsecond(), memory.timestamp.as_microsecond());
            let overtaken = relatives(id).iter().any(|other| (before + 1..now).contains(&other.last_said));
            writes.extend((overtaken || now - before > DAY_MICROS).then(|| affirm(id, memory.timestamp)));
            // Another node may have superseded this one meanwhile; the two must not hide each other.
            writes.extend((!superseded.is_empty()).then(|| State::Live.set(id)));
        }
    }
    let mut near_duplicates = Vec::new();
    // They are looked up while the disk is busy.
    rayon::in_place_scope(|scope| {
        scope.spawn(|_| {
            let mut still_live = relatives(id);
            still_live.retain(|relative| !superseded.contains(&relative.id));
            near_duplicates = describe(tenant, &still_live, &subject);
        });
        let _turn = turn;
        (!writes.is_empty()).then(|| tenant.replica.append(writes)).transpose()
    })?;

    Ok(Saved {
        status: "archived".to_owned(),
        memory_id: id,
        agent_id: named_agent,
        message: format!("{}{undated}", if held.is_some() { "Already held under this id" } else { "Saved" }),
        repeat: held.is_some(),
        near_duplicates,
        superseded,
        l1_bundles_updated: memory.projects_referenced.len(),
        category_used: stored.category,
        category_suggested: memory.category_guessed.then_some(memory.category),
        category_match_keywords: memory.category_guessed.then_some(keywords),
        source_used: stored.source,
        redactions,
    })
}

/// A live memory that `memory` repeats exactly.
pub fn find_repeat(tenant: &Tenant, memory: &Memory) -> Result<Option<(RecordId, Memory)>> {
    let candidates =
        Vec::from_iter(tenant.index()?.read().live_with(memory.fingerprint()).take(MAX_NAMESAKES));
    for id in candidates {
        if let Some(held) =
            tenant.replica.get(id)?.as_ref().and_then(Memory::read).filter(|held| memory.repeats(held))
        {
            return Ok(Some((id, held)));
        }
    }
    Ok(None)
}

/// Those of `named` that memory `by` can supersede.
pub fn supersede(tenant: &Tenant, by: RecordId, named: &[RecordId]) -> Result<Vec<RecordId>> {
    let index = tenant.index()?.read();
    Ok(BTreeSet::from_iter(named).into_iter().copied().filter(|&old| old != by && index.holds(old)).collect())
}

/// A relative that cannot be read is left out, which is no reason to fail the save.
fn describe(tenant: &Tenant, relatives: &[Relative], subject: &BTreeSet<Term>) -> Vec<NearDuplicate> {
    let describe = |record: &Record| {
        let (memory, relative) = (Memory::read(record)?, relatives.iter().find(|it| it.id == record.id)?);
        let mut shared = BTreeSet::new();
        words(&shortened(&memory.text(), 16 * EXCERPT_CHARS), |word| {
            if shared.len() < MAX_SHARED_WORDS && subject.contains(&Term::of_word(word)) {
                shared.insert(word.to_owned());
            }
        });
        Some(NearDuplicate {
            id: relative.id,
            age_days: memory.age_days(Timestamp::now()),
            cosine: crate::recall::rounded(relative.cosine),
            overlap: crate::recall::rounded(relative.overlap),
            shared_tokens: shared.into_iter().collect(),
            excerpt: shortened(&memory.content(), EXCERPT_CHARS),
        })
    };
    tenant
        .replica
        .get_without_attachments(relatives.iter().map(|it| it.id))
        .iter()
        .flatten()
        .filter_map(describe)
        .collect()
}
