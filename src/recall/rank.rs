//! Orders memories by their own evidence and their context. Scores here are in units of the best
//! memory's own evidence.

use std::sync::atomic::Ordering;

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Mode;
use super::evidence::{Evidence, Witness};
use super::query::Query;
use crate::index::{Entry, Index, Slot};
use crate::memory::record::days_between;
use crate::text::Term;

/// This many memories, and their neighbours, are scored in full.
const POOL: usize = 128;
/// What a turn of a conversation gains from those around it, by their offset.
const NEIGHBOURS: [(isize, f32); 4] = [(-2, 0.2), (-1, 0.2), (1, 0.2), (2, 0.1)];
/// What it gains besides from the question that it answers, and from its conversation's best turn.
const ANSWER: f32 = 0.2;
const CONVERSATION: f32 = 0.3;
/// For the words of the query that it and its neighbours have between them.
const TOGETHER: f32 = 0.4;
const SPEAKER_NAMED: f32 = 0.4;
const TELLS_TIME: f32 = 0.12;
const ONLY_ASKS: f32 = -0.05;
/// A note has no context to gain from, so its own evidence counts for this much more.
const STANDS_ALONE: f32 = 0.85;
/// In a conversation, a turn with this many subject terms is as likely as any to hold an answer.
const SUBSTANTIAL_TERMS: f32 = 30.0;
const SUBSTANCE: f32 = 0.35;
const DATE_NAMED: f32 = 0.7;
const TELLS_WHEN: f32 = 0.2;
const PREFERRED_PROJECT: f32 = 1.15;
/// Two memories this alike, whose evidence is this close, are versions of one statement.
const VERSION_LIKENESS: f32 = 0.6;
const VERSION_MARGIN: f32 = 0.15;

pub struct Ranked {
    pub slot: Slot,
    pub passage: usize,
    pub relevance: f32,
    pub why: Why,
}

/// The parts of a memory's score, which is `(own + context + date) × preference`.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct Why {
    /// About 1 if it has every word of the query.
    pub keywords: f32,
    /// With the query; 0 for unrelated texts. None without a vector.
    pub cosine: Option<f32>,
    /// Those two together, as a share of the best memory's.
    pub own: f32,
    /// From the turns around it; or for a note, from standing alone.
    pub context: f32,
    /// From a date that the query names.
    pub date: f32,
    /// For its project, category, age and use.
    pub preference: f32,
    /// Whether it took the place of an older version of itself.
    pub is_newer_version: bool,
}

impl Why {
    pub fn score(&self) -> f32 {
        (self.own + self.context + self.date) * self.preference
    }
}

struct Ranker<'a> {
    index: &'a Index,
    query: &'a Query,
    witness: Witness<'a>,
    best: Evidence,
    /// For each slot, whether it is of the caller's project.
    preferred: Option<Vec<bool>>,
}

/// The best of the `allowed` slots, with care over the order of the first `count`.
pub fn rank(index: &Index, query: &Query, allowed: &[bool], count: usize) -> Vec<Ranked> {
    let witness = Witness::new(index, query, allowed);
    let candidates = witness.candidates();
    let nothing = Evidence { score: f32::MIN_POSITIVE, relevance: 0.5, ..Evidence::default() };
    let best =
        candidates.iter().fold(nothing, |best, &(_, it)| if it.score > best.score { it } else { best });
    let preferred = query.preferred_project.map(|project| index.labelled(project, allowed));
    let ranker = Ranker { index, query, witness, best, preferred };

    let whys = ranker.score(ranker.pool(&candidates), allowed);
    let mut scored = Vec::from_iter(whys.iter().map(|(slot, why)| (*slot, why.score())));
    ranker.sort(&mut scored);
    let top = scored.first().map_or(1.0, |&(_, score)| score);
    if query.mode == Mode::Explore {
        scored = scored
            .into_iter()
            .filter_map(|(slot, score)| Some((slot, ranker.interest(slot, score / top)?)))
            .collect();
        ranker.sort(&mut scored);
    }
    let mut slots: Vec<_> = scored.into_iter().map(|(slot, _)| slot).collect();
    // Relevance goes with the position, so that it still falls when a newer version moves up.
    let earned = slots.clone();
    ranker.put_newer_versions_first(&mut slots, count);
    let ranked = |(at, slot): (usize, Slot)| Ranked {
        slot,
        passage: ranker.witness.of(slot).0.passage as usize,
        relevance: best.relevance * whys[&earned[at]].score() / top,
        why: Why { is_newer_version: at < count && !earned[..=at].contains(&slot), ..whys[&slot] },
    };
    slots.into_iter().enumerate().map(ranked).collect()
}

impl Ranker<'_> {
    fn entry(&self, slot: Slot) -> &Entry {
        &self.index.entries[slot]
    }

    fn own(&self, slot: Slot) -> f32 {
        self.witness.of(slot).0.score / self.best.score
    }

    fn dated(&self, slot: Slot) -> f32 {
        self.query
            .period
            .as_ref()
            .map_or(0.0, |period| DATE_NAMED * period.closeness(self.entry(slot).place.time))
    }

    fn preference(&self, slot: Slot) -> f32 {
        if self.preferred.as_ref().is_some_and(|preferred| preferred[slot]) { PREFERRED_PROJECT } else { 1.0 }
    }

    fn sort(&self, scored: &mut [(Slot, f32)]) {
        scored.sort_unstable_by(|a, b| self.better_first(a, b));
    }

    fn better_first(&self, a: &(Slot, f32), b: &(Slot, f32)) -> std::cmp::Ordering {
        b.1.total_cmp(&a.1).then_with(|| self.age_order(b.0).cmp(&self.age_order(a.0)))
    }

    fn age_order(&self, slot: Slot) -> impl Ord + use<> {
        (self.entry(slot).last_said, self.entry(slot).place)
    }

    /// The memories with the best evidence of their own. Nothing that follows admits an irrelevant one,
    /// except as a turn beside these.
    fn pool(&self, candidates: &[(Slot, Evidence)]) -> Vec<Slot> {
        let pinpointed =
            |slot| self.query.period.as_ref().is_some_and(|it| it.pinpoints(self.index.time_of(slot)));
        let relevant = candidates.iter().filter(|(slot, evidence)| evidence.score > 0.0 || pinpointed(*slot));
        let mut pool = Vec::from_iter(relevant.map(|&(slot, it)| {
            (slot, (it.score / self.best.score + self.dated(slot)) * self.preference(slot))
        }));
        if pool.len() > POOL {
            pool.select_nth_unstable_by(POOL, |a, b| self.better_first(a, b));
            pool.truncate(POOL);
        }
        pool.into_iter().map(|(slot, _)| slot).collect()
    }

    fn score(&self, mut slots: Vec<Slot>, allowed: &[bool]) -> HashMap<Slot, Why> {
        let mut best_turns: HashMap<Option<Term>, f32> = HashMap::default();
        for slot in slots.clone() {
            let Some(turn) = self.index.sessions.turn(slot, &self.index.entries) else { continue };
            let best = best_turns.entry(self.entry(slot).session).or_default();
            *best = best.max(self.own(slot));
            slots.extend(
                NEIGHBOURS.iter().filter_map(|(offset, _)| turn.neighbour(-offset)).filter(|&it| allowed[it]),
            );
        }
        slots.sort_unstable();
        slots.dedup();

        let score = |slot: Slot| {
            let best_turn = best_turns.get(&self.entry(slot).session).copied().unwrap_or_default();
            let (Evidence { keywords, cosine, .. }, own) = (self.witness.of(slot).0, self.own(slot));
            let (context, preference) =
                (self.in_context(slot, best_turn) - own, self.preference(slot) * self.tie_break(slot));
            Why {
                keywords,
                cosine,
                own,
                context,
                date: self.dated(slot),
                preference,
                is_newer_version: false,
            }
        };
        slots.into_iter().map(|slot| (slot, score(slot))).filter(|(_, why)| why.score() > 0.0).collect()
    }

    /// Blends a memory's score as a note with its score as a turn, by how much its session reads as a conversation.
    fn in_context(&self, slot: Slot, best_turn: f32) -> f32 {
        let (entry, own) = (self.entry(slot), self.own(slot));
        let as_note = own * (1.0 + STANDS_ALONE);
        let Some(turn) = self.index.sessions.turn(slot, &self.index.entries) else { return as_note };

        let own_at = |offset| turn.neighbour(offset).map_or(0.0, |other| self.own(other));
        let answers = turn.neighbour(-1).is_some_and(|before| self.entry(before).asks);
        let is_named = entry.speaker.is_some_and(|speaker| self.query.terms.binary_search(&speaker).is_ok());
        let signs = [
            (answers, ANSWER * own_at(-1)),
            (is_named, SPEAKER_NAMED),
            (entry.asks, ONLY_ASKS),
            (entry.tells_time, TELLS_TIME),
            (entry.tells_time && self.query.asks_when, TELLS_WHEN),
        ];
        let around = NEIGHBOURS.iter().filter_map(|(offset, _)| turn.neighbour(*offset)).chain([slot]);
        let together =
            self.witness.keywords.weight_of(around.fold(0, |terms, turn| terms | self.witness.of(turn).1));
        let context = TOGETHER * together / self.best.score
            + NEIGHBOURS.iter().map(|&(offset, weight)| weight * own_at(offset)).sum::<f32>()
            + signs.iter().filter(|(holds, _)| *holds).map(|(_, weight)| weight).sum::<f32>()
            + CONVERSATION * best_turn;
        let substance = ((entry.subject_terms as f32).ln_1p() / SUBSTANTIAL_TERMS.ln_1p()).min(1.0);
        let as_turn = (own + context) * (1.0 - SUBSTANCE * (1.0 - substance));
        as_note + turn.coherence * (as_turn - as_note)
    }

    /// Category, age and use, which together change a score by at most 3%.
    fn tie_break(&self, slot: Slot) -> f32 {
        let entry = self.entry(slot);
        let recency = 0.5f32.powf(days_between(entry.last_said, self.query.now) as f32 / 30.0);
        1.0 + 0.015 * entry.category.importance() + 0.01 * recency + 0.005 * familiarity(entry)
    }

    /// The score in explore mode of a memory whose score is this `share` of the best.
    fn interest(&self, slot: Slot, share: f32) -> Option<f32> {
        let (entry, adjacency) = (self.entry(slot), 1.0 - (share - 0.6).abs() / 0.5);
        (adjacency > 0.0)
            .then(|| 0.55 * adjacency + 0.3 * entry.category.importance() + 0.15 * (1.0 - familiarity(entry)))
    }

    /// Gives each of the first `count` places to the newest version of the statement that won it.
    fn put_newer_versions_first(&self, slots: &mut [Slot], count: usize) {
        for at in 0..count.min(slots.len()) {
            let (entry, (evidence, terms)) = (self.entry(slots[at]), self.witness.of(slots[at]));
            let is_version = |&later: &usize| {
                let other = self.entry(slots[later]);
                other.signature.likeness(&entry.signature) >= VERSION_LIKENESS
                    && (self.witness.of(slots[later]).0.score - evidence.score).abs() <= VERSION_MARGIN
                    && other.passages.len() == 1
                    && self.dated(slots[later]) >= self.dated(slots[at])
                    && self.preference(slots[later]) >= self.preference(slots[at])
                    && self.witness.of(slots[later]).1 == terms
            };
            let newest =
                (at..slots.len()).filter(is_version).max_by_key(|&later| self.age_order(slots[later]));
            slots[at..=newest.unwrap_or(at)].rotate_right(1);
        }
    }
}

/// From 0 for never recalled to 1 for six times or more.
fn familiarity(entry: &Entry) -> f32 {
    ((entry.uses.load(Ordering::Relaxed) as f32).ln_1p() / 7f32.ln()).min(1.0)
}
