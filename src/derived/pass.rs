//! Which records each kind of work has been through. It is tracked by record, since one may arrive a week late.

use foldhash::{HashMap, HashSet};
use jiff::{SignedDuration, Timestamp};
use mnemo_sync::{RecordId, Write};
use serde::{Deserialize, Serialize};

use super::Derived;
use crate::error::Result;
use crate::index::Place;
use crate::node::Tenant;

/// Work done without an LLM is redone by one for this long.
const RECENT: SignedDuration = SignedDuration::from_hours(7 * 24);
const IDS_PER_RECORD: usize = 8192;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Work {
    Classify,
    Analyst,
    Muse,
    Dream,
    Notice,
    BusNotice,
}

#[derive(Serialize, Deserialize)]
pub struct Pass {
    work: Work,
    at: Timestamp,
    by_llm: bool,
    read: Vec<RecordId>,
    /// What the outcome was made from. If that is erased with one of them, so is this, and `read` is read again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    rests_on: Vec<RecordId>,
    /// The note that says what `read` said. Once it is forgotten or hidden, they are not read again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    note: Option<RecordId>,
}

impl Derived for Pass {
    const KIND: &'static str = "pass";

    fn sources(&self) -> &[RecordId] {
        &self.rests_on
    }
}

/// For each record that has been read, whether an LLM should read it again.
pub struct Progress(HashMap<RecordId, bool>);

pub fn is_recent(at: Timestamp, now: Timestamp) -> bool {
    now.duration_since(at).abs() < RECENT
}

impl Progress {
    pub fn of(tenant: &Tenant, work: Work) -> Result<Self> {
        let (mut read, now) = (HashMap::default(), tenant.now());
        let (passes, index) = (tenant.passes()?, tenant.index()?.read());
        for pass in passes.read().values().filter(|pass| pass.work == work) {
            let is_final =
                pass.by_llm || !is_recent(pass.at, now) || pass.note.is_some_and(|note| !index.is_live(note));
            pass.read.iter().for_each(|id| *read.entry(*id).or_insert(true) &= !is_final);
        }
        Ok(Self(read))
    }

    pub fn is_new(&self, id: RecordId) -> bool {
        !self.0.contains_key(&id)
    }

    /// The newest `limit` of those that are still to be read, oldest first. New ones go before those to be redone.
    pub fn due(&self, mut places: Vec<Place>, has_model: bool, limit: usize) -> Vec<Place> {
        places.retain(|place| self.0.get(&place.id).is_none_or(|may_redo| *may_redo && has_model));
        places.sort_unstable_by_key(|place| std::cmp::Reverse((self.is_new(place.id), *place)));
        places.truncate(limit);
        places.sort_unstable();
        places
    }
}

/// The writes that mark `read` as done. `products` are the sources of each thing that was made.
pub fn mark(
    tenant: &Tenant,
    work: Work,
    by_llm: bool,
    read: &[RecordId],
    products: &[&[RecordId]],
) -> Vec<Write> {
    let joint = products.iter().filter(|sources| sources.len() > 1);
    let bound = HashSet::from_iter(joint.clone().copied().flatten());
    let free = Vec::from_iter(read.iter().filter(|id| !bound.contains(id)).copied());
    let groups = joint
        .map(|sources| (*sources, *sources))
        .chain(free.chunks(IDS_PER_RECORD).map(|ids| (ids, &[][..])));
    groups.map(|(read, rests_on)| write(tenant, work, by_llm, read, rests_on, None)).collect()
}

/// One mark, which is erased with any of `rests_on`.
pub fn write(
    tenant: &Tenant,
    work: Work,
    by_llm: bool,
    read: &[RecordId],
    rests_on: &[RecordId],
    note: Option<RecordId>,
) -> Write {
    Pass { work, at: tenant.now(), by_llm, read: read.to_vec(), rests_on: rests_on.to_vec(), note }
        .put(tenant.replica.new_id())
}
