//! Stores a batch of imported records in one commit.
//!
//! A record's id follows from the record, so importing it again, here or on another node, adds nothing,
//! and a forgotten one stays forgotten.

use std::collections::BTreeMap;

use jiff::Timestamp;
use mnemo_sync::{Field, Outcome, RecordId, Write};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::agent::AgentId;
use crate::error::{Error, Result};
use crate::facts::assertion::Assertion;
use crate::input::{json, loose};
use crate::memory::record::{CATEGORY_FIELD, STATE_FIELD};
use crate::memory::{self, Category, Draft, Memory, State};
use crate::node::Tenant;

const MAX_RECORDS: usize = 10_000;

/// The body of `POST /import`.
#[derive(Serialize, Deserialize)]
pub struct ImportRequest {
    pub records: Vec<Box<RawValue>>,
    /// For memories that name no agent.
    pub agent_id: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Imported {
    pub imported: usize,
    pub already_held: usize,
    /// Left out because they had been forgotten.
    pub forgotten: usize,
    pub redactions: usize,
    pub refused: Vec<Refusal>,
}

#[derive(Serialize, Deserialize)]
pub struct Refusal {
    /// Counted from 1: the record's place in a request, or its line in a file.
    pub line: usize,
    pub error: String,
}

/// What an export adds to a `/writeback` body, or has in its place.
#[derive(Deserialize)]
struct Extras {
    mnemo_export: Option<u32>,
    assertion_id: Option<RecordId>,
    assertion: Option<Assertion>,
    memory_id: Option<RecordId>,
    saved_at: Option<Timestamp>,
    #[serde(default, deserialize_with = "loose::flag")]
    category_guessed: bool,
    #[serde(default)]
    edits: BTreeMap<String, Field>,
}

struct Batch<'a> {
    tenant: &'a Tenant,
    agent: Option<AgentId>,
    writes: Vec<Write>,
    report: Imported,
}

pub fn import(tenant: &Tenant, request: ImportRequest) -> Result<Imported> {
    if request.records.len() > MAX_RECORDS {
        return Err(Error::TooLarge(format!(
            "one request is limited to {MAX_RECORDS} records; send several"
        )));
    }
    let agent = AgentId::named(request.agent_id.as_deref())?;
    let mut batch = Batch { tenant, agent, writes: Vec::new(), report: Imported::default() };
    for (line, record) in (1..).zip(&request.records) {
        let extras: Result<Extras> = json::parse(record.get().into());
        if let Ok(Extras { mnemo_export: Some(format), .. }) = extras {
            if format > super::FORMAT {
                return Err(Error::invalid("this export was written by a newer mnemo; upgrade this machine"));
            }
        } else if let Err(error) = extras.and_then(|extras| batch.add(extras, record)) {
            match error {
                Error::Store(_) => return Err(error),
                _ => batch.report.refused.push(Refusal { line, error: error.to_string() }),
            }
        }
    }
    batch.commit()
}

impl Batch<'_> {
    fn add(&mut self, extras: Extras, record: &RawValue) -> Result<()> {
        match (extras.assertion_id, &extras.assertion) {
            (Some(id), Some(assertion)) => self.writes.push(assertion.clone().cleaned()?.put(id)),
            _ => self.add_memory(extras, json::parse(record.get().into())?)?,
        }
        Ok(())
    }

    fn add_memory(&mut self, extras: Extras, mut draft: Draft) -> Result<()> {
        draft.agent_id = draft.agent_id.or(self.agent.as_ref().map(AgentId::to_string));
        let (is_dated, force) = (draft.timestamp.is_some(), draft.force);
        let prepared = draft.prepare()?;
        let mut memory = prepared.memory;
        memory.saved_at = extras.saved_at.unwrap_or(memory.saved_at);
        memory.category_guessed |= extras.category_guessed;
        let id = extras.memory_id.unwrap_or_else(|| derived_id(&memory, is_dated));
        let edits = extras
            .edits
            .into_iter()
            .map(|(name, field)| replay(id, name, field))
            .collect::<Result<Vec<_>>>()?;

        let held = self.tenant.replica.get(id)?;
        if held.as_ref().is_some_and(|held| Memory::read_body(held).is_none_or(|held| !held.repeats(&memory)))
        {
            return Err(Error::invalid(format!(
                "{id} is already held with other text; without memory_id it is added"
            )));
        }
        // A line with neither an id nor a date says no more than a save does, and so may repeat a save.
        let may_repeat = extras.memory_id.is_none() && !is_dated && !force;
        if may_repeat && held.is_none() && memory::find_repeat(self.tenant, &memory)?.is_some() {
            self.report.already_held += 1;
            return Ok(());
        }
        if held.is_none() && !prepared.supersedes.is_empty() && !self.tenant.replica.is_erased(id)? {
            let old = prepared.supersedes.into_iter().filter(|&old| old != id);
            let coming =
                |old: &RecordId| self.writes.iter().any(|it| matches!(it, Write::Put(new) if new.id == *old));
            let (coming, other): (Vec<_>, Vec<_>) = old.partition(coming);
            let old = coming.into_iter().chain(memory::supersede(self.tenant, id, &other)?);
            self.writes.extend(old.map(|old| State::Superseded(id).set(old)));
        }
        self.report.redactions += prepared.redactions;
        self.writes.push(memory.put(id));
        self.writes.extend(edits);
        Ok(())
    }

    fn commit(mut self) -> Result<Imported> {
        let is_record: Vec<_> = self.writes.iter().map(|write| matches!(write, Write::Put(_))).collect();
        for (outcome, _) in
            self.tenant.replica.append(self.writes)?.into_iter().zip(is_record).filter(|it| it.1)
        {
            *match outcome {
                Outcome::Written => &mut self.report.imported,
                Outcome::Unchanged => &mut self.report.already_held,
                Outcome::Erased => &mut self.report.forgotten,
            } += 1;
        }
        Ok(self.report)
    }
}

/// Changing what goes into this would make a repeated import add everything again.
fn derived_id(memory: &Memory, is_dated: bool) -> RecordId {
    let time = is_dated.then(|| memory.timestamp.as_microsecond());
    let Memory { agent_id, session_id, summary, key_facts, decisions_made, .. } = memory;
    let identity = serde_json::to_vec(&(agent_id, session_id, time, summary, key_facts, decisions_made));
    RecordId::derive("mnemo imported memory 1", [&identity.expect("plain data serialises")[..]])
}

/// A field can never be erased, so only the known keywords may enter one.
fn replay(id: RecordId, name: String, field: Field) -> Result<Write> {
    let is_valid = match name.as_str() {
        CATEGORY_FIELD => field.value.parse::<Category>().is_ok(),
        STATE_FIELD => field.value.parse::<State>().is_ok(),
        _ => false,
    };
    is_valid
        .then_some(Write::Replay { id, name, field })
        .ok_or_else(|| Error::in_field("edits", "not a known edit"))
}

impl Imported {
    /// Adds the report of a batch whose records started on `lines` of their file.
    pub fn add(&mut self, batch: Self, lines: &[usize]) {
        self.imported += batch.imported;
        self.already_held += batch.already_held;
        self.forgotten += batch.forgotten;
        self.redactions += batch.redactions;
        self.refused.extend(batch.refused.into_iter().map(|it| Refusal { line: lines[it.line - 1], ..it }));
    }
}
