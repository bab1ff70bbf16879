//! Finds the memories that share most of their words with a new text.

use std::collections::{BTreeSet, BinaryHeap};

use mnemo_sync::RecordId;

use super::{Entry, Index};
use crate::agent::AgentId;
use crate::text::Term;

const MIN_TERMS: usize = 3;
const MIN_OVERLAP: f32 = 0.55;
/// Keeps a short text from being a relative of every long one that happens to hold its words.
const MIN_COSINE: f32 = 0.5;
const MAX_RELATIVES: usize = 5;
/// The rarest terms, up to this many postings, name the memories that are then compared in full.
const NOMINATIONS: usize = 1024;
const COMPARED: usize = 24;

pub struct Relative {
    pub id: RecordId,
    pub last_said: i64,
    /// Shared terms, over those of the shorter text.
    pub overlap: f32,
    /// Shared terms, over the geometric mean of the two texts'.
    pub cosine: f32,
}

impl Index {
    /// The closest of `agent`'s live memories to a text with these `subject` terms.
    pub fn relatives_among(
        &self,
        agent: &AgentId,
        subject: &BTreeSet<Term>,
        counts: impl Fn(&Entry) -> bool,
    ) -> Vec<Relative> {
        let Some(&(agent, _)) = self.agents.get(agent).filter(|_| subject.len() >= MIN_TERMS) else {
            return Vec::new();
        };
        let mut terms = Vec::from_iter(
            subject
                .iter()
                .map(|term| (self.keywords.holders(*term), *term))
                .filter(|(holders, _)| *holders > 0),
        );
        terms.sort_unstable();
        let named = terms.iter().flat_map(|(_, term)| self.keywords.slots_with(*term).rev());
        let mut named = Vec::from_iter(named.take(NOMINATIONS + 8 * subject.len()).map(|slot| slot as u32));
        // They come as sorted runs, which a stable sort only has to merge.
        named.sort();
        let mut named =
            BinaryHeap::from_iter(named.chunk_by(u32::eq).map(|votes| (votes.len() as u32, votes[0])));
        let is_fit = |entry: &&Entry| {
            entry.agent == agent
                && entry.rating == 0
                && entry.mail.is_none()
                && entry.is_live()
                && entry.subject_terms as usize >= MIN_TERMS
                && counts(entry)
        };
        let (own, mut found) = (subject.len() as f32, Vec::new());
        for entry in std::iter::from_fn(|| named.pop())
            .map(|(_, slot)| &self.entries[slot as usize])
            .filter(is_fit)
            .take(COMPARED)
        {
            let likely =
                terms.iter().filter(|(_, term)| entry.passages.len() > 1 || entry.signature.may_have(*term));
            let shared =
                likely.filter(|(_, term)| self.keywords.is_in(*term, &entry.passages)).count() as u32;
            let (theirs, shared) = (entry.subject_terms as f32, shared.min(entry.subject_terms) as f32);
            let (overlap, cosine) = (shared / own.min(theirs), shared / (own * theirs).sqrt());
            if overlap >= MIN_OVERLAP && cosine >= MIN_COSINE {
                found.push((
                    entry.place,
                    Relative { id: entry.place.id, last_said: entry.last_said, overlap, cosine },
                ));
            }
        }
        found.sort_unstable_by(|(a_place, a), (b_place, b)| {
            b.cosine.total_cmp(&a.cosine).then(b_place.cmp(a_place))
        });
        found.into_iter().take(MAX_RELATIVES).map(|(_, relative)| relative).collect()
    }
}
