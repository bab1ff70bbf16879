//! Reads ranked memories from the store, and shows those that say the same as one.

use std::cell::OnceCell;

use mnemo_sync::RecordId;

use super::rank::Ranked;
use crate::error::Result;
use crate::memory::Memory;
use crate::node::Tenant;
use crate::text::{Gist, Signature};

/// Only texts whose first passages are this alike are compared word by word.
const LIKENESS: f32 = 0.75;

pub struct Hit {
    pub id: RecordId,
    pub ranked: Ranked,
    pub signature: Signature,
    /// "Yesterday" means another day in each memory that says it.
    pub tells_time: bool,
}

pub struct Found {
    pub hit: Hit,
    pub memory: Memory,
    pub duplicates: Vec<RecordId>,
    gist: OnceCell<Gist>,
}

impl Found {
    fn gist(&self) -> &Gist {
        self.gist.get_or_init(|| Gist::of(&self.memory.text()))
    }

    fn is_within(&self, other: &Self) -> bool {
        let day = |found: &Self| {
            found.hit.tells_time.then(|| found.memory.timestamp.as_second().div_euclid(86_400))
        };
        self.hit.signature.likeness(&other.hit.signature) >= LIKENESS
            && self.memory.trajectory.is_none()
            && self.memory.projects_referenced == other.memory.projects_referenced
            && day(self) == day(other)
            && self.gist().is_within(other.gist())
    }
}

/// The first `count` that differ. Of two that do not, the fuller is shown, in the place of the better.
pub fn distinct(tenant: &Tenant, hits: Vec<Hit>, count: usize) -> Result<Vec<Found>> {
    let (mut found, mut hits) = (Vec::<Found>::new(), hits.into_iter());
    while found.len() < count && hits.len() > 0 {
        let next = Vec::from_iter(hits.by_ref().take(count - found.len()));
        let mut records =
            tenant.replica.get_without_attachments(next.iter().map(|hit| hit.id))?.into_iter().peekable();
        for hit in next {
            // One that has been erased meanwhile is left out.
            let Some(memory) = records.next_if(|record| record.id == hit.id).as_ref().and_then(Memory::read)
            else {
                continue;
            };
            let mut new = Found { hit, memory, duplicates: Vec::new(), gist: OnceCell::new() };
            if let Some(same) = found.iter_mut().find(|held| new.is_within(held)) {
                same.duplicates.push(new.hit.id);
            } else if let Some(lesser) = found.iter_mut().find(|held| held.is_within(&new)) {
                new.hit.ranked.relevance = lesser.hit.ranked.relevance;
                new.duplicates = [&[lesser.hit.id], &lesser.duplicates[..]].concat();
                *lesser = new;
            } else {
                found.push(new);
            }
        }
    }
    Ok(found)
}
