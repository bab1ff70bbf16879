//! The memories of each session in order, and whether they read as a conversation.
//!
//! In a conversation a turn shares more words with its neighbours than with distant turns. In a pile of
//! notes under one session id it does not, and a note must not be ranked by those beside it.

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::{Entry, Slot};
use crate::text::Term;

const MIN_TURNS: usize = 6;
/// Only this many of the latest turns are weighed.
const WEIGHED_TURNS: usize = 96;
const NEAR_LAGS: [usize; 2] = [1, 2];
const FAR_LAGS: [usize; 6] = [4, 5, 7, 9, 13, 19];
/// The t statistics at which belief in a conversation starts, and at which it is complete.
const DOUBTFUL: f32 = 1.0;
const CERTAIN: f32 = 2.5;

#[derive(Default, Serialize, Deserialize)]
pub struct Sessions {
    all: HashMap<Term, Session>,
    changed: HashSet<Term>,
}

#[derive(Default, Serialize, Deserialize)]
struct Session {
    turns: Vec<u32>,
    coherence: f32,
    /// Whether most turns begin with one of a few speakers.
    is_talk: bool,
}

/// A memory's surroundings in its session.
pub struct Turn<'a> {
    turns: &'a [u32],
    position: usize,
    /// From 0 for unrelated notes to 1 for a conversation.
    pub coherence: f32,
}

impl Turn<'_> {
    /// The memory `offset` turns later, or earlier if that is negative.
    pub fn neighbour(&self, offset: isize) -> Option<Slot> {
        self.turns.get(self.position.checked_add_signed(offset)?).map(|&slot| slot as Slot)
    }
}

impl Session {
    fn position(&self, slot: Slot, entries: &[Entry]) -> usize {
        self.turns.partition_point(|&turn| entries[turn as Slot].place < entries[slot].place)
    }
}

impl Sessions {
    /// None unless the memory's session may be a conversation.
    pub fn turn(&self, slot: Slot, entries: &[Entry]) -> Option<Turn<'_>> {
        let session = self.all.get(&entries[slot].session?).filter(|session| session.coherence > 0.0)?;
        Some(Turn {
            turns: &session.turns,
            position: session.position(slot, entries),
            coherence: session.coherence,
        })
    }

    pub(super) fn is_talk(&self, session: Term) -> bool {
        self.all.get(&session).is_some_and(|session| session.is_talk)
    }

    /// The slots of each, in order.
    pub(super) fn all(&self) -> impl Iterator<Item = &[u32]> {
        self.all.values().map(|session| &session.turns[..])
    }

    pub(super) fn add(&mut self, slot: Slot, entries: &[Entry]) {
        if let Some((session, position)) = self.open(slot, entries) {
            session.turns.insert(position, slot as u32);
        }
    }

    pub(super) fn remove(&mut self, slot: Slot, entries: &[Entry]) {
        if let Some((session, position)) = self.open(slot, entries) {
            session.turns.remove(position);
        }
    }

    fn open(&mut self, slot: Slot, entries: &[Entry]) -> Option<(&mut Session, usize)> {
        let key = entries[slot].session?;
        self.changed.insert(key);
        let session = self.all.entry(key).or_default();
        let position = session.position(slot, entries);
        Some((session, position))
    }

    /// Weighs the sessions that have changed.
    pub(super) fn settle(&mut self, entries: &[Entry]) {
        for key in self.changed.drain() {
            match self.all.get_mut(&key) {
                Some(session) if !session.turns.is_empty() => {
                    let latest = &session.turns[session.turns.len().saturating_sub(WEIGHED_TURNS)..];
                    (session.coherence, session.is_talk) =
                        (coherence(latest, entries), is_talk(latest, entries));
                }
                _ => _ = self.all.remove(&key),
            }
        }
    }

    pub(super) fn renumber(&mut self, moved: &[Option<Slot>]) {
        for turn in self.all.values_mut().flat_map(|session| &mut session.turns) {
            *turn = moved[*turn as Slot].expect("an erased entry has left its session") as u32;
        }
    }
}

fn is_talk(turns: &[u32], entries: &[Entry]) -> bool {
    let guessed = turns.iter().map(|turn| &entries[*turn as Slot]).filter(|entry| entry.is_guessed);
    let speakers = Vec::from_iter(guessed.filter_map(|entry| entry.speaker));
    speakers.len() >= MIN_TURNS
        && 4 * speakers.len() >= 3 * turns.len()
        && 3 * HashSet::from_iter(&speakers).len() <= speakers.len()
}

fn coherence(turns: &[u32], entries: &[Entry]) -> f32 {
    if turns.len() < MIN_TURNS {
        return 0.0;
    }
    let signature = |turn: &u32| &entries[*turn as Slot].signature;
    let likenesses = |lags: &[usize]| -> Vec<f32> {
        let pairs = lags.iter().flat_map(|&lag| turns.iter().zip(turns.iter().skip(lag)));
        pairs.map(|(a, b)| signature(a).likeness(signature(b))).collect()
    };
    let (near, far) = (likenesses(&NEAR_LAGS), likenesses(&FAR_LAGS));
    let mean = |values: &[f32]| values.iter().sum::<f32>() / values.len() as f32;
    let all = [&near[..], &far].concat();
    let overall = mean(&all);
    let variance = all.iter().map(|value| (value - overall).powi(2)).sum::<f32>() / all.len() as f32;
    let t = (mean(&near) - mean(&far)) / (variance.max(1e-3) / near.len() as f32).sqrt();
    ((t - DOUBTFUL) / (CERTAIN - DOUBTFUL)).clamp(0.0, 1.0)
}
