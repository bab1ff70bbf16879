//! Which passages hold each term, and their BM25 scores for a query.

use std::ops::Range;

use foldhash::HashMap;

use super::Slot;
use crate::text::Term;

const K1: f32 = 0.9;
const B: f32 = 0.4;
/// Of a longer query, only this many of the rarest terms count.
const MAX_QUERY_TERMS: usize = 64;
const COUNT_BITS: u32 = 3;

/// A passage's number, and how often a term is in it. More than seven times adds next to nothing to BM25.
#[derive(Clone, Copy)]
struct Posting(u32);

impl Posting {
    fn new(passage: usize, count: usize) -> Self {
        Self((passage as u32) << COUNT_BITS | count.min((1 << COUNT_BITS) - 1) as u32)
    }

    fn passage(self) -> usize {
        (self.0 >> COUNT_BITS) as usize
    }

    fn count(self) -> usize {
        (self.0 & ((1 << COUNT_BITS) - 1)) as usize
    }
}

#[derive(Clone, Copy)]
struct Passage {
    owner: u32,
    length: u32,
}

#[derive(Default)]
pub struct Keywords {
    postings: HashMap<Term, Vec<Posting>>,
    passages: Vec<Passage>,
}

/// How one passage meets a query.
#[derive(Clone, Copy, Default)]
pub struct KeywordMatch {
    /// About 1 for a passage of ordinary length that has every term once.
    pub score: f32,
    /// One bit for each term of the query that it has.
    pub terms: u64,
}

impl Keywords {
    /// Adds a memory's passages, each as sorted terms, and returns their numbers.
    pub(super) fn add(&mut self, owner: Slot, passages: Vec<Vec<Term>>, labels: &[Term]) -> Range<usize> {
        let first = self.passages.len();
        for &label in labels {
            self.post(label, Posting::new(first, 1));
        }
        for (passage, terms) in (first..).zip(passages) {
            self.passages.push(Passage { owner: owner as u32, length: terms.len() as u32 });
            for repeats in terms.chunk_by(Term::eq) {
                self.post(repeats[0], Posting::new(passage, repeats.len()));
            }
        }
        first..self.passages.len()
    }

    fn post(&mut self, term: Term, posting: Posting) {
        self.postings.entry(term).or_default().push(posting);
    }

    fn postings(&self, term: Term) -> &[Posting] {
        self.postings.get(&term).map_or(&[], Vec::as_slice)
    }

    pub fn owner(&self, passage: usize) -> Slot {
        self.passages[passage].owner as Slot
    }

    /// In order, once for each passage that has `term`.
    pub(super) fn slots_with(&self, term: Term) -> impl DoubleEndedIterator<Item = Slot> {
        self.postings(term).iter().map(|posting| self.owner(posting.passage()))
    }

    /// For each passage, whether its memory is among `slots`.
    pub fn passages_of(&self, slots: &[bool]) -> Vec<bool> {
        self.passages.iter().map(|passage| slots[passage.owner as Slot]).collect()
    }

    /// Scores the `wanted` passages. A term's rarity is its rarity among those.
    pub fn matches(&self, query: &[Term], wanted: &[bool]) -> Vec<KeywordMatch> {
        let lengths = self.passages.iter().zip(wanted).filter(|(_, wanted)| **wanted);
        let (count, total) =
            lengths.fold((0, 0), |(count, total), (it, _)| (count + 1, total + u64::from(it.length)));
        let mean_length = (total as f32 / count as f32).max(1.0);
        let among_wanted = |term| self.postings(term).iter().filter(|posting| wanted[posting.passage()]);

        let mut terms: Vec<_> = query.iter().map(|&term| (among_wanted(term).count(), term)).collect();
        terms.retain(|&(holders, _)| holders > 0);
        terms.sort_unstable();
        terms.truncate(MAX_QUERY_TERMS);
        let rarity = |holders: usize| (1.0 + ((count - holders) as f32 + 0.5) / (holders as f32 + 0.5)).ln();
        let absent = query.len().min(MAX_QUERY_TERMS) - terms.len();
        let full_marks = terms.iter().map(|&(holders, _)| rarity(holders)).sum::<f32>()
            + absent as f32 * rarity(count.min(1));

        let mut matches = vec![KeywordMatch::default(); wanted.len()];
        for (bit, (holders, term)) in terms.into_iter().enumerate() {
            let weight = rarity(holders) / full_marks;
            for posting in among_wanted(term) {
                let (times, length) =
                    (posting.count() as f32, self.passages[posting.passage()].length as f32);
                let found = &mut matches[posting.passage()];
                found.score +=
                    weight * times * (K1 + 1.0) / (times + K1 * (1.0 - B + B * length / mean_length));
                found.terms |= 1 << bit;
            }
        }
        matches
    }

    /// Moves each memory's passages to its new slot, and drops those of memories that have none.
    pub(super) fn renumber(&mut self, moved: &[Option<Slot>]) {
        let mut kept = 0..;
        let numbers: Vec<_> =
            self.passages.iter().map(|it| moved[it.owner as Slot].and_then(|_| kept.next())).collect();
        self.passages.retain_mut(|it| moved[it.owner as Slot].map(|slot| it.owner = slot as u32).is_some());
        self.postings.retain(|_, postings| {
            postings.retain_mut(|it| {
                numbers[it.passage()].map(|new| *it = Posting::new(new, it.count())).is_some()
            });
            !postings.is_empty()
        });
    }
}
