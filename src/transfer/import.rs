//! Stores a batch of imported records in one commit for each tenant.
//!
//! A record's id follows from the record, so importing it again, here or on another node, adds nothing,
//! and a forgotten one stays forgotten.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use mnemo_sync::{Field, Outcome, RecordId, TenantName, Write};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::derived::Carried;
use crate::agent::AgentId;
use crate::error::{Error, Result};
use crate::facts::assertion::Assertion;
use crate::input::{json, loose};
use crate::memory::record::{AFFIRMED_FIELD, CATEGORY_FIELD, GUESS_FIELD, STATE_FIELD};
use crate::memory::{self, Category, Draft, Memory, State};
use crate::node::{Node, Tenant};
use crate::tenants::{tenant_for_reading, tenant_for_writing};
use crate::{facts, passport};

const MAX_RECORDS: usize = 10_000;

/// The body of `POST /import`.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ImportRequest {
    pub records: Vec<Box<RawValue>>,
    /// For memories that name no agent.
    pub agent_id: Option<String>,
    /// The `tenant` of the answer to the batch before, when one export is sent in several.
    pub continues: Option<TenantName>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Imported {
    pub imported: usize,
    pub already_held: usize,
    /// Left out because they had been forgotten.
    pub forgotten: usize,
    pub redactions: usize,
    pub refused: Vec<Refusal>,
    /// The tenant that takes every record, if the caller or an export has named one.
    pub tenant: Option<TenantName>,
    /// Those that records went to.
    pub tenants: BTreeSet<TenantName>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Refusal {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<PathBuf>,
    /// Counted from 1: the record's place in a request, or its line in a file.
    pub line: usize,
    pub error: String,
}

/// What an export adds to a `/writeback` body, or has in its place.
#[derive(Deserialize)]
struct Extras {
    mnemo_export: Option<u32>,
    tenant: Option<String>,
    assertion_id: Option<RecordId>,
    assertion: Option<Assertion>,
    record_id: Option<serde::de::IgnoredAny>,
    body: Option<serde::de::IgnoredAny>,
    entity: Option<serde::de::IgnoredAny>,
    summary: Option<serde::de::IgnoredAny>,
    passport: Option<Box<RawValue>>,
    memory_id: Option<RecordId>,
    /// Whether it may take another id, if its own is held with other text.
    #[serde(default, deserialize_with = "loose::flag")]
    remap: bool,
    derived_from: Option<serde_json::Value>,
    message: Option<serde_json::Value>,
    saved_at: Option<Timestamp>,
    #[serde(default, deserialize_with = "loose::flag")]
    category_guessed: bool,
    #[serde(default)]
    edits: BTreeMap<String, Field>,
}

struct Import<'a> {
    node: &'a Node,
    agent: Option<AgentId>,
    batches: BTreeMap<TenantName, Batch>,
    report: Imported,
}

struct Batch {
    tenant: Arc<Tenant>,
    writes: Vec<Write>,
}

/// Unless a tenant is `named`, an export goes to the tenant that it came from, and other records to their agents'.
pub fn import(node: &Node, named: Option<&TenantName>, request: ImportRequest) -> Result<Imported> {
    if request.records.len() > MAX_RECORDS {
        return Err(Error::TooLarge(format!(
            "one request is limited to {MAX_RECORDS} records; send several"
        )));
    }
    named.map(|name| node.tenant(name)).transpose()?;
    let agent = AgentId::named(request.agent_id.as_deref())?;
    let report = Imported { tenant: named.cloned().or(request.continues), ..Imported::default() };
    let mut import = Import { node, agent, batches: BTreeMap::new(), report };
    for (line, record) in (1..).zip(&request.records) {
        let extras: Result<Extras> = json::parse(record.get().into());
        if let Ok(Extras { mnemo_export: Some(format), tenant, .. }) = extras {
            import.start_export(format, tenant, named.is_some())?;
        } else if let Err(error) = extras.and_then(|extras| import.add(extras, record)) {
            match error {
                Error::Store(_) => return Err(error),
                _ => import.report.refused.push(Refusal { file: None, line, error: error.to_string() }),
            }
        }
    }
    import.report.tenants.extend(import.batches.keys().cloned());
    import.batches.into_values().try_for_each(|batch| batch.commit(&mut import.report))?;
    Ok(import.report)
}

impl Import<'_> {
    fn start_export(&mut self, format: u32, from: Option<String>, is_directed: bool) -> Result<()> {
        if format > super::FORMAT {
            return Err(Error::invalid("this export was written by a newer mnemo; upgrade this machine"));
        }
        if let Some(from) = from.filter(|_| !is_directed) {
            let name = from.parse().map_err(Error::invalid)?;
            self.report.tenant = Some(self.node.open_tenant(&name)?.name().clone());
        }
        Ok(())
    }

    fn add(&mut self, extras: Extras, record: &RawValue) -> Result<()> {
        let usual = self.agent.clone().unwrap_or_default();
        let named = self.report.tenant.as_ref().map(|name| self.node.tenant(name));
        if let (Some(id), Some(assertion)) = (extras.assertion_id, &extras.assertion) {
            let tenant = named.unwrap_or_else(|| tenant_for_reading(self.node, &usual))?;
            batch_for(&mut self.batches, tenant).writes.push(assertion.clone().cleaned()?.put(id));
            return Ok(());
        }
        if extras.summary.is_none() && (extras.entity.is_some() || extras.passport.is_some()) {
            let tenant = named.unwrap_or_else(|| tenant_for_reading(self.node, &usual))?;
            self.report.count(match extras.passport {
                Some(part) => passport::adopt(self.node, &tenant, json::typed(&*part)?)?,
                None => facts::seed(&tenant, json::parse(record.get().into())?)?,
            });
            self.report.tenants.insert(tenant.name().clone());
            return Ok(());
        }
        if extras.record_id.and(extras.body).is_some() {
            let tenant = named.unwrap_or_else(|| tenant_for_reading(self.node, &usual))?;
            batch_for(&mut self.batches, tenant)
                .writes
                .extend(json::parse::<Carried>(record.get().into())?.writes()?);
            return Ok(());
        }
        let mut draft: Draft = json::parse(record.get().into())?;
        let agent = AgentId::named(draft.agent_id.as_deref())?.unwrap_or(usual);
        draft.agent_id = Some(agent.to_string());
        let tenant = named.unwrap_or_else(|| tenant_for_writing(self.node, &agent, None))?;
        batch_for(&mut self.batches, tenant).add_memory(extras, draft, &mut self.report)
    }
}

fn batch_for(batches: &mut BTreeMap<TenantName, Batch>, tenant: Arc<Tenant>) -> &mut Batch {
    batches.entry(tenant.name().clone()).or_insert(Batch { tenant, writes: Vec::new() })
}

impl Batch {
    fn add_memory(&mut self, extras: Extras, draft: Draft, report: &mut Imported) -> Result<()> {
        let (is_dated, force) = (draft.time()?.is_some(), draft.force);
        let prepared = draft.prepare()?;
        let mut memory = prepared.memory;
        memory.saved_at = extras.saved_at.unwrap_or(memory.saved_at);
        memory.category_guessed |= extras.category_guessed;
        memory.derived_from =
            extras.derived_from.and_then(|ids| serde_json::from_value(ids).ok()).unwrap_or_default();
        memory.message = extras.message.and_then(|envelope| serde_json::from_value(envelope).ok());
        let held_under = |id| {
            self.tenant.replica.get(id).map(|held| {
                held.map(|held| Memory::read_body(&held).is_some_and(|held| memory.repeats(&held)))
            })
        };
        let id = extras.memory_id.unwrap_or_else(|| derived_id(&memory, is_dated));
        let id =
            if extras.remap && held_under(id)? == Some(false) { derived_id(&memory, is_dated) } else { id };
        let edits = extras
            .edits
            .into_iter()
            .map(|(name, field)| replay(id, name, field))
            .collect::<Result<Vec<_>>>()?;

        let held = held_under(id)?;
        if held == Some(false) {
            return Err(Error::invalid(format!(
                "{id} is already held with other text; without memory_id it is added"
            )));
        }
        // A line with neither an id nor a date says no more than a save does, and so may repeat a save.
        let may_repeat = extras.memory_id.is_none() && !is_dated && !force;
        if may_repeat && held.is_none() && memory::find_repeat(&self.tenant, &memory)?.is_some() {
            report.already_held += 1;
            return Ok(());
        }
        if held.is_none() && !prepared.supersedes.is_empty() && !self.tenant.replica.is_erased(id)? {
            let old = prepared.supersedes.into_iter().filter(|&old| old != id);
            let coming =
                |old: &RecordId| self.writes.iter().any(|it| matches!(it, Write::Put(new) if new.id == *old));
            let (coming, other): (Vec<_>, Vec<_>) = old.partition(coming);
            let old = coming.into_iter().chain(memory::supersede(&self.tenant, id, &other)?);
            self.writes.extend(old.map(|old| State::Superseded(id).set(old)));
        }
        report.redactions += prepared.redactions;
        self.writes.push(memory.put(id));
        self.writes.extend(edits);
        Ok(())
    }

    fn commit(self, report: &mut Imported) -> Result<()> {
        let is_record: Vec<_> = self.writes.iter().map(|write| matches!(write, Write::Put(_))).collect();
        let outcomes = self.tenant.replica.append(self.writes)?.into_iter().zip(is_record);
        outcomes.filter(|it| it.1).for_each(|(outcome, _)| report.count(outcome));
        Ok(())
    }
}

/// Changing what goes into this would make a repeated import add everything again.
fn derived_id(memory: &Memory, is_dated: bool) -> RecordId {
    let time = is_dated.then(|| memory.timestamp.as_microsecond());
    let Memory { agent_id, session_id, summary, key_facts, decisions_made, .. } = memory;
    let labels = (&memory.projects_referenced, &memory.additional_tags);
    let identity =
        serde_json::to_vec(&(agent_id, session_id, time, summary, key_facts, decisions_made, labels));
    RecordId::derive("mnemo imported memory 1", [&identity.expect("plain data serialises")[..]])
}

/// A field can never be erased, so only the known keywords may enter one.
fn replay(id: RecordId, name: String, field: Field) -> Result<Write> {
    let is_valid = match name.as_str() {
        CATEGORY_FIELD | GUESS_FIELD => field.value.parse::<Category>().is_ok(),
        STATE_FIELD => field.value.parse::<State>().is_ok(),
        AFFIRMED_FIELD => field.value.parse::<Timestamp>().is_ok(),
        name => crate::bus::is_mark(name, &field.value),
    };
    is_valid
        .then_some(Write::Replay { id, name, field })
        .ok_or_else(|| Error::in_field("edits", "not a known edit"))
}

impl Imported {
    /// Adds the report of a batch whose records started at `places`.
    pub fn add(&mut self, batch: Self, places: &[(PathBuf, usize)]) {
        self.tenant = batch.tenant;
        self.tenants.extend(batch.tenants);
        self.imported += batch.imported;
        self.already_held += batch.already_held;
        self.forgotten += batch.forgotten;
        self.redactions += batch.redactions;
        self.refused.extend(batch.refused.into_iter().map(|it| Refusal {
            file: Some(places[it.line - 1].0.clone()),
            line: places[it.line - 1].1,
            ..it
        }));
    }

    fn count(&mut self, outcome: Outcome) {
        *match outcome {
            Outcome::Written => &mut self.imported,
            Outcome::Unchanged => &mut self.already_held,
            Outcome::Erased => &mut self.forgotten,
        } += 1;
    }
}
