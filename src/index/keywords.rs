//! Which passages hold each term, and their BM25 scores for a query.

use std::borrow::Cow;
use std::io::{self, Read, Write};
use std::ops::Range;

use foldhash::{HashMap, HashMapExt};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::Slot;
use crate::columns::{put_each, put_numbers, take_each, take_numbers};
use crate::text::Term;

const K1: f32 = 0.9;
const B: f32 = 0.4;
/// Of a longer query, only this many of the rarest terms count.
const MAX_QUERY_TERMS: usize = 64;
const COUNT_BITS: u32 = 3;
/// Means are taken over about this many passages.
const SAMPLE: usize = 256;
/// A score of 1, as it is kept.
const UNIT: f32 = 16_384.0;

/// A passage's number, and how often a term is in it. More than seven times adds next to nothing to BM25.
#[derive(Clone, Copy, Serialize, Deserialize)]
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

#[derive(Default)]
pub struct Keywords {
    /// Most terms are in very few passages.
    postings: HashMap<Term, SmallVec<[Posting; 4]>>,
    /// By passage: its memory, and its number of terms up to 255.
    owners: Vec<u32>,
    lengths: Vec<u8>,
}

/// How the passages that are searched meet a query.
pub struct Matches<'a> {
    pub searched: usize,
    /// Some of them, evenly spread.
    pub sample: Vec<usize>,
    scores: Vec<u16>,
    /// The postings and the weight of each term of the query that counts, the rarest first.
    terms: Vec<(&'a [Posting], f32)>,
}

fn is_in(postings: &[Posting], passages: &Range<usize>) -> bool {
    postings
        .get(postings.partition_point(|it| it.passage() < passages.start))
        .is_some_and(|it| it.passage() < passages.end)
}

impl Matches<'_> {
    pub fn is_empty(&self) -> bool {
        self.terms.is_empty()
    }

    /// About 1 for a passage of ordinary length that has every term once.
    pub fn score(&self, passage: usize) -> f32 {
        f32::from(self.scores[passage]) / UNIT
    }

    pub fn scores(&self, first: usize) -> impl Iterator<Item = f32> {
        self.scores[first..].iter().map(|score| f32::from(*score) / UNIT)
    }

    /// One bit for each term of the query that is in these passages.
    pub fn terms_in(&self, passages: &Range<usize>) -> u64 {
        (0..).zip(&self.terms).map(|(bit, (postings, _))| u64::from(is_in(postings, passages)) << bit).sum()
    }

    /// The share of the query that those terms are.
    pub fn weight_of(&self, terms: u64) -> f32 {
        (0..).zip(&self.terms).filter(|(bit, _)| terms >> bit & 1 == 1).map(|(_, (_, weight))| weight).sum()
    }
}

impl Keywords {
    /// Adds a memory's passages, each as sorted terms, and returns their numbers.
    pub(super) fn add(&mut self, owner: Slot, passages: Vec<Vec<Term>>, labels: &[Term]) -> Range<usize> {
        let first = self.owners.len();
        for &label in labels {
            self.post(label, Posting::new(first, 1));
        }
        for (passage, terms) in (first..).zip(passages) {
            self.owners.push(owner as u32);
            self.lengths.push(u8::try_from(terms.len()).unwrap_or(u8::MAX));
            for repeats in terms.chunk_by(Term::eq) {
                self.post(repeats[0], Posting::new(passage, repeats.len()));
            }
        }
        first..self.owners.len()
    }

    pub(super) fn save(&self, output: &mut impl Write) -> io::Result<()> {
        put_each(self.postings.iter().map(|(term, postings)| (term, postings.as_slice())), output)?;
        put_numbers(&self.owners, output)?;
        put_numbers(&self.lengths, output)
    }

    pub(super) fn load(input: &mut impl Read) -> io::Result<Self> {
        let add = |all: &mut HashMap<_, _>, (term, postings): (Term, Vec<Posting>)| {
            all.insert(term, SmallVec::from_slice(&postings));
        };
        let postings = take_each(input, HashMap::with_capacity, add)?;
        Ok(Self { postings, owners: take_numbers(input)?, lengths: take_numbers(input)? })
    }

    fn post(&mut self, term: Term, posting: Posting) {
        self.postings.entry(term).or_default().push(posting);
    }

    fn postings(&self, term: Term) -> &[Posting] {
        self.postings.get(&term).map_or(&[], SmallVec::as_slice)
    }

    pub fn owner(&self, passage: usize) -> Slot {
        self.owners[passage] as Slot
    }

    /// In order, once for each passage that has `term`.
    pub(super) fn slots_with(&self, term: Term) -> impl DoubleEndedIterator<Item = Slot> {
        self.postings(term).iter().map(|posting| self.owner(posting.passage()))
    }

    pub(super) fn holders(&self, term: Term) -> usize {
        self.postings(term).len()
    }

    pub(super) fn is_in(&self, term: Term, passages: &Range<usize>) -> bool {
        is_in(self.postings(term), passages)
    }

    /// For each passage, whether its memory is among `slots`.
    pub fn passages_of<'a>(&self, slots: &'a [bool]) -> Cow<'a, [bool]> {
        if slots.len() == self.owners.len() {
            slots.into()
        } else {
            self.owners.iter().map(|owner| slots[*owner as Slot]).collect()
        }
    }

    /// Scores the `wanted` passages. A term's rarity is its rarity among those.
    pub fn matches(&self, query: &[Term], wanted: &[bool]) -> Matches<'_> {
        let searched = wanted
            .chunks(255)
            .map(|part| usize::from(part.iter().map(|it| u8::from(*it)).sum::<u8>()))
            .sum::<usize>();
        // An odd step does not fall in with agents that take turns.
        let sample = Vec::from_iter(
            (0..wanted.len()).step_by((searched / SAMPLE) | 1).filter(|passage| wanted[*passage]),
        );
        let mean_length = (sample.iter().map(|passage| f32::from(self.lengths[*passage])).sum::<f32>()
            / sample.len() as f32)
            .max(1.0);
        let holders = |term: Term| match searched == wanted.len() {
            true => self.holders(term),
            false => self.postings(term).iter().filter(|posting| wanted[posting.passage()]).count(),
        };
        let mut terms = Vec::from_iter(
            query.iter().map(|&term| (holders(term), term)).filter(|(holders, _)| *holders > 0),
        );
        terms.sort_unstable();
        terms.truncate(MAX_QUERY_TERMS);
        let rarity =
            |holders: usize| (1.0 + ((searched - holders) as f32 + 0.5) / (holders as f32 + 0.5)).ln();
        let absent = query.len().min(MAX_QUERY_TERMS) - terms.len();
        let full_marks = terms.iter().map(|&(holders, _)| rarity(holders)).sum::<f32>()
            + absent as f32 * rarity(searched.min(1));

        let mut scores = vec![0u16; wanted.len()];
        for &(holders, term) in &terms {
            let weight = UNIT * (K1 + 1.0) * rarity(holders) / full_marks;
            for posting in self.postings(term) {
                let (times, length) = (posting.count() as f32, f32::from(self.lengths[posting.passage()]));
                scores[posting.passage()] +=
                    1 + (weight * times / (times + K1 * (1.0 - B) + length * (K1 * B / mean_length))) as u16;
            }
        }
        Matches {
            searched,
            sample,
            scores,
            terms: terms
                .into_iter()
                .map(|(holders, term)| (self.postings(term), rarity(holders) / full_marks))
                .collect(),
        }
    }

    /// Moves each memory's passages to its new slot, and drops those of memories that have none.
    pub(super) fn renumber(&mut self, moved: &[Option<Slot>]) {
        let mut kept = 0..;
        let numbers =
            Vec::from_iter(self.owners.iter().map(|owner| moved[*owner as Slot].and_then(|_| kept.next())));
        self.lengths = self
            .lengths
            .iter()
            .zip(&numbers)
            .filter(|(_, new)| new.is_some())
            .map(|(length, _)| *length)
            .collect();
        self.owners.retain_mut(|owner| moved[*owner as Slot].map(|slot| *owner = slot as u32).is_some());
        self.postings.retain(|_, postings| {
            postings.retain_mut(|it| {
                numbers[it.passage()].map(|new| *it = Posting::new(new, it.count())).is_some()
            });
            !postings.is_empty()
        });
    }
}
