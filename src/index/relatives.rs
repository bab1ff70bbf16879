//! Finds the memories that share most of their words with a new text.

use std::collections::BTreeSet;

use mnemo_sync::RecordId;

use super::{Entry, Index};
use crate::agent::AgentId;
use crate::text::Term;

const MIN_TERMS: usize = 3;
const MIN_OVERLAP: f32 = 0.55;
/// Keeps a short text from being a relative of every long one that happens to hold its words.
const MIN_COSINE: f32 = 0.5;
const MAX_RELATIVES: usize = 5;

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
        let mut shared = vec![0u32; self.entries.len()];
        for &term in subject {
            let mut previous = None;
            for slot in self.keywords.slots_with(term) {
                shared[slot] += u32::from(previous.replace(slot) != Some(slot));
            }
        }
        // A lower count cannot reach the cosine, so most entries need not be looked at.
        let (own, mut found) = (subject.len() as f32, Vec::new());
        let least = ((own * MIN_COSINE * MIN_COSINE) as u32).max(2);
        for (entry, &shared) in self.entries.iter().zip(&shared).filter(|(_, shared)| **shared >= least) {
            let (theirs, shared) = (entry.subject_terms as f32, shared.min(entry.subject_terms) as f32);
            let (overlap, cosine) = (shared / own.min(theirs), shared / (own * theirs).sqrt());
            let is_close = overlap >= MIN_OVERLAP && cosine >= MIN_COSINE && theirs >= MIN_TERMS as f32;
            if is_close
                && entry.agent == agent
                && entry.rating == 0
                && entry.mail.is_none()
                && entry.is_live()
                && counts(entry)
            {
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
