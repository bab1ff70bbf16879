//! The state of every segment, in memory, so that links can tell what changed without reading the store.

use std::collections::BTreeMap;

use crate::{Digest, SegmentId, SegmentState};

#[derive(Default)]
pub(crate) struct Catalog {
    /// Each segment, with the generation in which it last changed.
    segments: BTreeMap<SegmentId, (SegmentState, u64)>,
    generation: u64,
    /// Counts the deltas that brought bodies, one of which a peer may be waiting for.
    pub body_deliveries: u64,
    pub receipts: super::carriage::Receipts,
}

impl Catalog {
    pub(super) fn update(&mut self, changed: Vec<(SegmentId, SegmentState)>) {
        self.generation += 1;
        for (id, state) in changed {
            self.segments.insert(id, (state, self.generation));
        }
    }

    pub fn state(&self, id: SegmentId) -> Option<&SegmentState> {
        self.segments.get(&id).map(|(state, _)| state)
    }

    pub fn states(&self) -> impl Iterator<Item = (SegmentId, &SegmentState)> {
        self.segments.iter().map(|(id, (state, _))| (*id, state))
    }

    pub fn items(&self) -> u64 {
        self.states().map(|(_, state)| state.items).sum()
    }

    /// The segments changed since generation `seen`, which is then brought up to date.
    pub fn changed_since(&self, seen: &mut u64) -> Vec<SegmentId> {
        let since = std::mem::replace(seen, self.generation);
        if since == self.generation {
            return Vec::new();
        }
        self.segments.iter().filter(|(_, (_, changed))| *changed > since).map(|(id, _)| *id).collect()
    }

    pub fn digest(&self) -> Digest {
        let mut hasher = blake3::Hasher::new_derive_key("mnemo replica digest 1");
        for (id, state) in self.states() {
            hasher.update(&id.0).update(&(state.heads.len() as u64).to_le_bytes());
            hasher.update(state.heads.as_flattened());
        }
        Digest(*hasher.finalize().as_bytes())
    }
}
