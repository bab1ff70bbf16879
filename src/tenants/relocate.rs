//! Moves memories, with the notes and facts drawn from them, to another tenant.
//!
//! The copies are on disk before the originals are erased, and their ids follow from the originals', so a
//! move that is cut short and repeated neither loses nor doubles anything.

use std::collections::{BTreeMap, BTreeSet};

use mnemo_sync::{Record, RecordId, TenantName, Write};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::facts::Key;
use crate::memory::{Memory, State, record};
use crate::node::{Node, Tenant};

/// With memories of the largest size, one commit still fits in memory.
const BATCH: usize = 128;

/// The body of `POST /memories/move`.
#[derive(Deserialize, JsonSchema)]
pub struct MoveRequest {
    ids: Vec<RecordId>,
    to: TenantName,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Moved {
    /// Each memory's id, and its id in the new tenant. They differ only if the old one is spent there.
    pub moved: BTreeMap<RecordId, RecordId>,
    /// Facts of which assertions went with them. Their values may have changed in both tenants.
    pub facts_changed: BTreeSet<Key>,
    /// Memories that stay behind, hidden by one that was moved.
    pub left_superseded: Vec<RecordId>,
}

/// Ids that name no memory are passed over.
pub fn relocate(node: &Node, from: &Tenant, request: MoveRequest) -> Result<Moved> {
    let (to, mut report) = (node.tenant(&request.to)?, Moved::default());
    if to.name() == from.name() {
        return Err(Error::invalid(format!(
            "that would move from {0} to {0}; --tenant names where they are",
            to.name()
        )));
    }
    // All ids are settled first, so that a note and its logs stay linked whichever batches they are in.
    for ids in request.ids.chunks(BATCH) {
        for record in
            from.replica.get_many(ids.iter().copied())?.iter().filter(|record| record.kind == record::KIND)
        {
            report.moved.insert(record.id, free_id(&to, record.id, |held| is_copy(held, record))?);
        }
    }
    // What was drawn from them would be erased with them. Drawn also from one that stays, it is, and is drawn again there.
    let mut sources = Vec::from_iter(report.moved.keys().copied());
    while let Some(source) = sources.pop() {
        for record in from.replica.derived_from(source)?.iter().filter(|record| record.kind == record::KIND) {
            let goes = |note: Memory| note.derived_from.iter().all(|id| report.moved.contains_key(id));
            if !report.moved.contains_key(&record.id) && Memory::read_body(record).is_some_and(goes) {
                report.moved.insert(record.id, free_id(&to, record.id, |held| is_copy(held, record))?);
                sources.push(record.id);
            }
        }
    }
    let mut facts = from.facts()?.read().drawn_from(|memory| report.moved.contains_key(&memory));
    let new_id = |id: &RecordId| report.moved.get(id).copied().unwrap_or(*id);
    for ids in Vec::from_iter(report.moved.keys().copied()).chunks(BATCH) {
        let (mut moved, mut writes, mut attachments) = (BTreeMap::new(), Vec::new(), Vec::new());
        for record in from.replica.get_many(ids.iter().copied())? {
            let mut memory = Memory::read_body(&record)
                .ok_or_else(|| Error::Unavailable(format!("memory {} needs a newer mnemo", record.id)))?;
            // A source that stays behind may be erased there under the same id.
            memory.derived_from = memory
                .derived_from
                .iter()
                .map(new_id)
                .filter(|id| !to.replica.is_erased(*id).unwrap_or(true))
                .collect();
            let id = *moved.entry(record.id).or_insert(new_id(&record.id));
            writes.push(memory.put(id));
            writes.extend(record.fields.into_iter().map(|(name, field)| Write::Replay { id, name, field }));
            attachments.push((id, record.attachments));
        }
        let drawn =
            facts.extract_if(.., |(_, it)| it.source_memory().is_some_and(|id| moved.contains_key(&id)));
        for (id, mut assertion) in drawn {
            if let Some((old, new)) =
                assertion.source_memory().map(|old| (old, moved[&old])).filter(|(old, new)| old != new)
            {
                for memory in [&mut assertion.by.memory, &mut assertion.credit.memory].into_iter().flatten() {
                    *memory = memory.to_lowercase().replace(&old.to_string(), &new.to_string());
                }
            }
            let payload = serde_json::to_vec(&assertion).expect("plain data serialises");
            writes.push(assertion.put(free_id(&to, id, |held| held.payload == payload)?));
            report.facts_changed.insert(assertion.key());
        }
        to.replica.append(writes)?;
        let copies = to.replica.get_many(attachments.iter().map(|(id, _)| *id))?;
        let copy_of = |id| copies.iter().find(|copy: &&Record| copy.id == id).map(|copy| copy.hash);
        let attachments = attachments.into_iter().filter_map(|(id, all)| Some((id, copy_of(id)?, all)));
        let each = attachments.flat_map(|(id, hash, all)| all.into_iter().map(move |it| (id, hash, it)));
        to.replica.attach(&each.collect::<Vec<_>>())?;
    }
    for ids in Vec::from_iter(report.moved.keys().copied()).chunks(BATCH) {
        from.replica.append(ids.iter().copied().map(Write::Forget).collect())?;
    }
    let hidden = from.index()?.read().hidden();
    for id in hidden {
        let state = from.replica.get(id)?.as_ref().map(State::of);
        if matches!(state, Some(State::Superseded(by)) if report.moved.contains_key(&by)) {
            report.left_superseded.push(id);
        }
    }
    Ok(report)
}

fn is_copy(a: &Record, b: &Record) -> bool {
    let [a, b] = [a, b].map(|record| Some(Memory { derived_from: Vec::new(), ..Memory::read_body(record)? }));
    a.zip(b).is_some_and(|(a, b)| a.repeats(&b) && a.saved_at == b.saved_at)
}

/// `id`, or the first of those that follow from it, that `tenant` has neither erased nor given to another record.
fn free_id(tenant: &Tenant, mut id: RecordId, is_same: impl Fn(&Record) -> bool) -> Result<RecordId> {
    while tenant.replica.is_erased(id)? || tenant.replica.get(id)?.is_some_and(|held| !is_same(&held)) {
        id = RecordId::derive("mnemo moved record 1", [id.to_string().as_bytes()]);
    }
    Ok(id)
}
