//! What is known about a tenant's memories without reading the store: who saved each and when, its terms
//! and its vectors.
//!
//! The index lives in memory and is built from the change feed. It holds hashes and numbers, and no text but agents' names.

mod entry;
mod facets;
mod filter;
mod keywords;
mod relatives;
mod saved;
mod sessions;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use mnemo_sync::{BodyHash, Event, Record, RecordId};
use parking_lot::RwLock;
use rayon::prelude::*;

use self::entry::Analysis;
pub use self::entry::{Entry, Place, project_term};
use self::facets::Facets;
pub use self::filter::{Filter, Mail};
pub use self::keywords::{Keywords, Matches};
pub use self::relatives::Relative;
use self::sessions::Sessions;
use crate::agent::AgentId;
use crate::bus::Stage;
use crate::embed::VectorTable;
use crate::memory::record::{State, affirmed, chosen_category, edited_category};
use crate::text::Term;

/// A memory with more passages than this is embedded after the others.
const SHORT_PASSAGES: usize = 4;
/// Fewer records than this are not worth handing to other threads.
const MANY: usize = 128;
/// A sweep reads the whole index, so erasures gather for one: this long for each memory, up to a limit.
const SWEEP_PATIENCE: Duration = Duration::from_micros(40);
const LONGEST_SWEEP_PATIENCE: Duration = Duration::from_secs(45);
/// Saving the index holds up writes, so it waits for a lull of this long for each memory.
const SETTLING: Duration = Duration::from_micros(20);

/// The position of an entry. It is good only while the index stays locked.
pub type Slot = usize;

#[derive(Default)]
pub struct Index {
    pub entries: Vec<Entry>,
    pub keywords: Keywords,
    pub vectors: VectorTable,
    pub sessions: Sessions,
    pub trajectories: usize,
    pub messages: usize,
    facets: Facets,
    slots: HashMap<RecordId, Slot>,
    /// When the first entry that is still to be swept was erased.
    littered: Option<Instant>,
    /// When it last changed, unless that has been seen to.
    pub changed: Option<Instant>,
    /// Each agent's number, and how many memories it has.
    agents: BTreeMap<AgentId, (u32, usize)>,
    enrolled: u32,
    /// Names the model whose vectors these are.
    label: Option<String>,
    /// Memories without vectors: whether each is short, and when it was saved.
    unembedded: BTreeSet<(bool, i64, RecordId)>,
}

/// Takes one commit from the change feed. Texts are analysed before readers are shut out.
pub fn observe(index: &RwLock<Index>, events: &[&Event]) {
    let is_new = |record: &&Record| index.read().slot_of(record.id, record.hash).is_none();
    let new = Vec::from_iter(
        events
            .iter()
            .map(|event| if let Event::Put(record) = event { Some(record).filter(is_new) } else { None }),
    );
    let analyse = |record: &Option<&Record>| Analysis::of((*record)?);
    let analyses: Vec<_> = if events.len() < MANY {
        new.iter().map(analyse).collect()
    } else {
        new.par_iter().map(analyse).collect()
    };
    let index = &mut *index.write();
    for (event, analysis) in events.iter().zip(analyses) {
        match event {
            Event::Erased(id) => index.remove(*id),
            Event::Put(record) => {
                if let Some(analysis) = analysis {
                    index.remove(record.id);
                    index.insert(analysis);
                }
                index.refresh(record);
            }
        }
    }
    index.sessions.settle(&index.entries);
    index.changed = Some(Instant::now());
}

impl Index {
    pub fn new(label: Option<&str>) -> Self {
        Self { label: label.map(str::to_owned), ..Self::default() }
    }

    /// The number of memories that are not forgotten, without trajectories and messages.
    pub fn len(&self) -> usize {
        self.slots.len() - self.trajectories - self.messages
    }

    pub fn holds(&self, id: RecordId) -> bool {
        self.slots.contains_key(&id)
    }

    pub fn entry(&self, id: RecordId) -> Option<&Entry> {
        Some(&self.entries[*self.slots.get(&id)?])
    }

    pub fn time_of(&self, slot: Slot) -> i64 {
        self.facets.times[slot][0]
    }

    pub fn is_live(&self, id: RecordId) -> bool {
        self.entry(id).is_some_and(Entry::is_live)
    }

    /// That of its first passage.
    pub fn vector(&self, id: RecordId) -> Option<Vec<f32>> {
        self.vectors.get(self.entry(id)?.passages.start)
    }

    pub fn cosine(&self, a: RecordId, b: RecordId) -> Option<f32> {
        Some(crate::embed::dot(&self.vector(a)?, &self.vector(b)?))
    }

    pub fn agents(&self) -> impl Iterator<Item = &AgentId> {
        self.agents.iter().filter(|(_, (_, memories))| *memories > 0).map(|(agent, _)| agent)
    }

    pub fn hidden(&self) -> Vec<RecordId> {
        self.entries
            .iter()
            .filter(|entry| entry.is_hidden && !entry.is_erased)
            .map(|entry| entry.place.id)
            .collect()
    }

    pub fn memories_of(&self, agent: &AgentId) -> usize {
        self.agents.get(agent).map_or(0, |(_, memories)| *memories)
    }

    /// The latest to arrive first.
    pub fn live_with(&self, term: Term) -> impl Iterator<Item = RecordId> {
        let entries = self.keywords.slots_with(term).rev().map(|slot| &self.entries[slot]);
        entries.filter(|entry| entry.is_live()).map(|entry| entry.place.id)
    }

    pub fn is_message(&self, id: RecordId) -> bool {
        self.entry(id).is_some_and(|entry| entry.mail.is_some())
    }

    /// The live messages to `agent`, or to anyone, oldest first.
    pub fn mail(&self, agent: Option<&AgentId>) -> Vec<(Place, Stage)> {
        let wanted = agent.map(|agent| self.agents.get(agent).map(|(number, _)| *number));
        let entries = self.keywords.slots_with(entry::mail_term()).map(|slot| &self.entries[slot]);
        let mut mail = Vec::from_iter(entries.filter(|entry| entry.is_live()).filter_map(|entry| {
            entry
                .mail
                .filter(|(to, _)| wanted.is_none_or(|it| it == Some(*to)))
                .map(|(_, stage)| (entry.place, stage))
        }));
        mail.sort_unstable_by_key(|(place, _)| *place);
        mail
    }

    fn slot_of(&self, id: RecordId, hash: BodyHash) -> Option<Slot> {
        self.slots.get(&id).copied().filter(|&slot| self.entries[slot].twin == entry::twin(hash))
    }

    fn enrol(&mut self, agent: AgentId) -> &mut (u32, usize) {
        let next = self.enrolled;
        self.agents.entry(agent).or_insert_with(|| {
            self.enrolled += 1;
            (next, 0)
        })
    }

    fn insert(&mut self, analysis: Analysis) {
        let Analysis { mut entry, agent, recipient, passages, labels } = analysis;
        let (slot, (number, memories)) = (self.entries.len(), self.enrol(agent));
        (entry.agent, *memories) = (*number, *memories + 1);
        entry.mail = recipient.map(|agent| (self.enrol(agent).0, Stage::Delivered));
        self.messages += usize::from(entry.mail.is_some());
        self.trajectories += usize::from(entry.rating > 0);
        entry.passages = self.keywords.add(slot, passages, &labels);
        self.slots.insert(entry.place.id, slot);
        self.unembedded.insert(backlog_key(&entry));
        self.entries.push(entry);
        self.sessions.add(slot, &self.entries);
    }

    /// Takes in what can change about a record.
    fn refresh(&mut self, record: &Record) {
        let Some(slot) = self.slot_of(record.id, record.hash) else { return };
        let entry = &mut self.entries[slot];
        entry.is_hidden = State::of(record) != State::Live;
        entry.category = edited_category(record).unwrap_or(entry.category);
        entry.is_guessed &= chosen_category(record).is_none();
        entry.last_said = affirmed(record).map_or(i64::MIN, |at| at.as_microsecond()).max(entry.place.time);
        entry.mail.iter_mut().for_each(|(_, stage)| *stage = Stage::of(record));
        self.facets.set(slot, entry);
        self.take_vectors_of(record);
    }

    /// Hides an entry at once. [`sweep`](Self::sweep) takes out its terms and vectors.
    fn remove(&mut self, id: RecordId) {
        let Some(slot) = self.slots.remove(&id) else { return };
        self.sessions.remove(slot, &self.entries);
        let entry = &mut self.entries[slot];
        entry.is_erased = true;
        self.facets.set(slot, entry);
        self.littered.get_or_insert_with(Instant::now);
        self.messages -= usize::from(entry.mail.is_some());
        self.trajectories -= usize::from(entry.rating > 0);
        self.unembedded.remove(&backlog_key(entry));
        if let Some((_, memories)) = self.agents.values_mut().find(|(number, _)| *number == entry.agent) {
            *memories -= 1;
        }
    }

    pub fn needs_sweep(&self) -> bool {
        self.littered.is_some_and(|since| {
            since.elapsed() >= LONGEST_SWEEP_PATIENCE.min(SWEEP_PATIENCE * self.entries.len() as u32)
        })
    }

    /// Whether a run of changes has ended.
    pub fn has_settled(&self) -> bool {
        self.changed.is_some_and(|changed| changed.elapsed() >= SETTLING * self.entries.len() as u32)
    }

    /// Drops all that is left of erased entries, and renumbers the others.
    pub fn sweep(&mut self) {
        if self.littered.take().is_none() {
            return;
        }
        let mut kept = 0..;
        let moved: Vec<Option<Slot>> =
            self.entries.iter().map(|entry| if entry.is_erased { None } else { kept.next() }).collect();
        self.vectors.retain(|passage| moved[self.keywords.owner(passage)].is_some());
        self.keywords.renumber(&moved);
        self.sessions.renumber(&moved);
        self.entries.retain(|entry| !entry.is_erased);
        let recipients = BTreeSet::from_iter(self.entries.iter().filter_map(|entry| Some(entry.mail?.0)));
        self.agents.retain(|_, (number, memories)| *memories > 0 || recipients.contains(number));
        self.place_entries();
    }

    /// Works out all that follows from the order of the entries.
    fn place_entries(&mut self) {
        self.facets = Facets::default();
        self.slots.reserve(self.entries.len().saturating_sub(self.slots.len()));
        let mut next_passage = 0;
        for (slot, entry) in self.entries.iter_mut().enumerate() {
            entry.passages = next_passage..next_passage + entry.passages.len();
            next_passage = entry.passages.end;
            self.slots.insert(entry.place.id, slot);
            self.facets.set(slot, entry);
        }
    }

    pub fn count_unembedded(&self) -> usize {
        self.unembedded.len()
    }

    pub fn has_vectors(&self, entry: &Entry) -> bool {
        !self.unembedded.contains(&backlog_key(entry))
    }

    /// Short or long memories without vectors, the latest saved first.
    pub fn unembedded(&self, short: bool) -> impl Iterator<Item = RecordId> {
        let bound = |time, id: u64| (short, time, RecordId::from(id));
        self.unembedded.range(bound(i64::MIN, 0)..=bound(i64::MAX, u64::MAX)).rev().map(|&(_, _, id)| id)
    }

    /// Names the model, if its files were missing when the index was built.
    pub fn expect_vectors(&mut self, label: &str) {
        self.label.get_or_insert_with(|| label.to_owned());
    }

    /// Takes the vectors that came with `record`, if they are this model's. Returns whether they were.
    pub fn take_vectors_of(&mut self, record: &Record) -> bool {
        let ours =
            record.attachments.iter().find(|attachment| Some(&attachment.label) == self.label.as_ref());
        ours.is_some_and(|attachment| self.set_vectors(record.id, record.hash, &attachment.data))
    }

    pub fn set_vectors(&mut self, id: RecordId, hash: BodyHash, packed: &[u8]) -> bool {
        let Some(entry) = self.slot_of(id, hash).map(|slot| &self.entries[slot]) else { return false };
        let fits = self.vectors.set(entry.passages.start, entry.passages.len(), packed);
        if fits {
            self.unembedded.remove(&backlog_key(entry));
        }
        fits
    }
}

fn backlog_key(entry: &Entry) -> (bool, i64, RecordId) {
    (entry.passages.len() <= SHORT_PASSAGES, entry.place.saved, entry.place.id)
}
