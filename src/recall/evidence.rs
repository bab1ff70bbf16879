//! How well each memory answers a query by itself: its keyword and vector scores, on one scale.

use super::query::Query;
use crate::index::Index;

/// What holding every keyword is worth, beside a cosine of 1.
const KEYWORD_WEIGHT: f32 = 1.2;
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

#[derive(Clone, Copy, Default)]
pub struct Evidence {
    /// Zero for a memory that does not bear on the query.
    pub score: f32,
    /// From 0 to 1, and comparable between queries.
    pub relevance: f32,
    /// The best passage, counted within the memory.
    pub passage: u32,
    /// Which of the query's terms that passage has.
    pub terms: u64,
}

/// The evidence for each slot.
pub fn gather(index: &Index, query: &Query, allowed: &[bool]) -> Vec<Evidence> {
    let wanted = index.keywords.passages_of(allowed);
    let keywords = index.keywords.matches(&query.terms, &wanted);
    let (mut cosines, mut floor) = (vec![f32::NAN; wanted.len()], RELATED);
    if let Some(vector) = &query.vector {
        cosines = index.vectors.cosines(&vector.values, &wanted);
        cosines.iter_mut().for_each(|cosine| *cosine = (*cosine - vector.baseline) / (1.0 - vector.baseline));
        if vector.is_gibberish && keywords.iter().all(|found| found.terms == 0) {
            floor = RELATED_TO_GIBBERISH;
        }
    }
    let known = cosines.iter().filter(|cosine| !cosine.is_nan());
    let (sum, count) =
        known.fold((0.0, PHANTOM_MEMORIES), |(sum, count), cosine| (sum + cosine, count + 1.0));
    let mean = sum / count;

    let mut evidence = vec![Evidence::default(); allowed.len()];
    for (passage, (found, &cosine)) in keywords.iter().zip(&cosines).enumerate() {
        if found.terms == 0 && (cosine.is_nan() || cosine < floor) {
            continue;
        }
        let cosine = if cosine.is_nan() { found.score * COSINE_PER_KEYWORD } else { cosine.max(0.0) };
        let score = KEYWORD_WEIGHT * found.score + (cosine - mean).max(0.0) + ABSOLUTE_SHARE * cosine;
        let slot = index.keywords.owner(passage);
        if score > evidence[slot].score {
            evidence[slot] = Evidence {
                score,
                relevance: 1.0 - (1.0 - 0.8 * found.score.min(1.0)) * (1.0 - cosine.min(1.0)),
                passage: (passage - index.entries[slot].passages.start) as u32,
                terms: found.terms,
            };
        }
    }
    evidence
}
