//! How well a memory answers a query by itself: its keyword and vector scores, on one scale.
//!
//! Among many passages, a rough score from keywords and one bit a dimension picks those that are scored exactly.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::Range;

use foldhash::HashMap;

use super::query::Query;
use crate::embed::Probe;
use crate::index::{Index, Matches, Slot};

/// Beside a cosine of 1, holding every keyword is worth 1. A few of them are worth less than their share, down to
/// this much of it, since a rewording shares words with many memories by chance.
const LEAST_TRUST: f32 = 0.15;
/// A memory that shares no word with the query needs this cosine, on a scale where unrelated texts score 0.
const RELATED: f32 = 0.17;
/// The same for a query whose words neither the model nor any memory knows.
const RELATED_TO_GIBBERISH: f32 = 0.55;
/// The mean cosine is taken as if there were this many unrelated memories more, so that a small store's
/// best match is not measured against itself.
const PHANTOM_MEMORIES: f32 = 10.0;
/// Part of a cosine counts even below the mean, for stores in which every memory is on one subject.
const ABSOLUTE_SHARE: f32 = 0.1;
/// A memory still waiting for its vector is credited with the cosine that its keywords suggest.
const COSINE_PER_KEYWORD: f32 = 0.6;
/// How many passages are scored exactly, at least; and one for each so many of those that are searched.
const SHORTLIST: usize = 512;
const SHORTLIST_SHARE: usize = 512;
/// In the rough score: the weight of the bits' estimate of the cosine, and of a date that the query names.
const ROUGH_COSINE: f32 = 0.8;
const ROUGH_DATE: f32 = 0.6;

#[derive(Clone, Copy, Default)]
pub struct Evidence {
    /// Zero for a memory that does not bear on the query.
    pub score: f32,
    /// From 0 to 1, and comparable between queries.
    pub relevance: f32,
    /// The best passage, counted within the memory.
    pub passage: u32,
    pub keywords: f32,
    pub cosine: Option<f32>,
}

pub struct Witness<'a> {
    index: &'a Index,
    query: &'a Query,
    allowed: &'a [bool],
    /// By passage.
    wanted: Cow<'a, [bool]>,
    pub keywords: Matches<'a>,
    probe: Option<Probe<'a>>,
    mean: f32,
    floor: f32,
    known: RefCell<HashMap<Slot, (Evidence, u64)>>,
}

fn trusted(keywords: f32) -> f32 {
    keywords * (LEAST_TRUST + keywords).min(1.0)
}

impl<'a> Witness<'a> {
    pub fn new(index: &'a Index, query: &'a Query, allowed: &'a [bool]) -> Self {
        let wanted = index.keywords.passages_of(allowed);
        let keywords = index.keywords.matches(&query.terms, &wanted);
        let probe = query.vector.as_ref().and_then(|vector| index.vectors.probe(vector));
        let is_gibberish = query.vector.as_ref().is_some_and(|it| it.is_gibberish) && keywords.is_empty();
        probe.iter().for_each(|probe| probe.fetch(keywords.sample.iter().copied()));
        let cosines = probe
            .iter()
            .flat_map(|probe| keywords.sample.iter().filter_map(|passage| probe.cosine(*passage)));
        let (sum, count) =
            cosines.fold((0.0, PHANTOM_MEMORIES), |(sum, count), cosine| (sum + cosine, count + 1.0));
        let floor = if is_gibberish { RELATED_TO_GIBBERISH } else { RELATED };
        Self {
            index,
            query,
            allowed,
            wanted,
            keywords,
            probe,
            mean: sum / count,
            floor,
            known: RefCell::default(),
        }
    }

    /// The allowed memories that may be among the best, weighed.
    pub fn candidates(&self) -> Vec<(Slot, Evidence)> {
        // Their entries are read in a loop of their own, so that the reads overlap.
        let shortlist = Vec::from_iter(self.shortlist().into_iter().map(|slot| (slot, self.passages(slot))));
        shortlist.into_iter().map(|(slot, passages)| (slot, self.weigh(passages))).collect()
    }

    fn passages(&self, slot: Slot) -> Range<usize> {
        if self.allowed[slot] { self.index.entries[slot].passages.clone() } else { 0..0 }
    }

    fn shortlist(&self) -> Vec<Slot> {
        let size = SHORTLIST.max(self.keywords.searched / SHORTLIST_SHARE);
        if self.query.is_exact || self.keywords.searched <= 2 * size {
            return (0..self.allowed.len()).filter(|slot| self.allowed[*slot]).collect();
        }
        let days = self.query.period.as_ref().map(|period| period.by_day());
        let (mut best, mut least, mut rough) = (Vec::with_capacity(2 * size), f32::MIN, [0.0; 1024]);
        let cut = |best: &mut Vec<(f32, u32)>| {
            let first_out =
                best.select_nth_unstable_by(size, |a, b| b.0.total_cmp(&a.0).then(b.1.cmp(&a.1))).1.0;
            best.truncate(size);
            first_out
        };
        // The latest first, so that they win ties.
        for (block, wanted) in
            self.wanted.chunks(rough.len()).enumerate().rev().filter(|(_, it)| it.contains(&true))
        {
            let (first, rough) = (block * rough.len(), &mut rough[..wanted.len()]);
            rough.fill(0.0);
            self.probe.iter().for_each(|probe| probe.estimate(first, rough));
            for (score, keywords) in rough.iter_mut().zip(self.keywords.scores(first)) {
                *score = ROUGH_COSINE * *score + trusted(keywords);
            }
            if let Some(closeness) = &days {
                let time = |passage| self.index.time_of(self.index.keywords.owner(passage));
                (first..)
                    .zip(rough.iter_mut())
                    .for_each(|(passage, score)| *score += ROUGH_DATE * closeness(time(passage)));
            }
            for (at, score) in rough.iter().enumerate().rev() {
                if *score > least && wanted[at] {
                    best.push((*score, (first + at) as u32));
                    if best.len() == 2 * size {
                        least = cut(&mut best);
                    }
                }
            }
        }
        if best.len() > size {
            cut(&mut best);
        }
        let passages = best.iter().map(|(_, passage)| *passage as usize);
        self.probe.iter().for_each(|probe| probe.fetch(passages.clone()));
        let mut slots = Vec::from_iter(passages.map(|passage| self.index.keywords.owner(passage)));
        slots.sort_unstable();
        slots.dedup();
        slots
    }

    /// The evidence of a memory that is asked about again and again, and the query's terms that its best passage has.
    pub fn of(&self, slot: Slot) -> (Evidence, u64) {
        *self.known.borrow_mut().entry(slot).or_insert_with(|| {
            let evidence = self.weigh(self.passages(slot));
            let passage = self.index.entries[slot].passages.start + evidence.passage as usize;
            (
                evidence,
                if evidence.keywords > 0.0 { self.keywords.terms_in(&(passage..passage + 1)) } else { 0 },
            )
        })
    }

    fn weigh(&self, passages: Range<usize>) -> Evidence {
        let weigh = |(number, passage): (u32, usize)| {
            let (keywords, known) =
                (self.keywords.score(passage), self.probe.as_ref().and_then(|it| it.cosine(passage)));
            let cosine = known.map_or(keywords * COSINE_PER_KEYWORD, |cosine| cosine.max(0.0));
            (keywords > 0.0 || cosine >= self.floor).then(|| Evidence {
                score: trusted(keywords) + (cosine - self.mean).max(0.0) + ABSOLUTE_SHARE * cosine,
                relevance: 1.0 - (1.0 - 0.8 * keywords.min(1.0)) * (1.0 - cosine.min(1.0)),
                passage: number,
                keywords,
                cosine: known,
            })
        };
        (0..)
            .zip(passages)
            .filter_map(weigh)
            .fold(Evidence::default(), |best, it| if it.score > best.score { it } else { best })
    }
}
