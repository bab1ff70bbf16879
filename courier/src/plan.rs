//! Decides which of a tenant's batches stay on the stick, and so what a new one must hold.

use std::collections::BTreeSet;

use mnemo_crypto::{Card, NodeId};
use mnemo_sync::{Holdings, Receipt, Replica, Roster, StoreError};

use crate::Courier;
use crate::visit::Batch;

/// With this many batches, the increments are folded into one.
const MAX_BATCHES: usize = 12;
/// A node with nothing new to say still leaves a receipt this often, to show that it is alive.
const RECEIPT_MS: u64 = 86_400_000;

/// A replica at one moment.
pub(crate) struct Standing {
    pub own: NodeId,
    pub roster: Roster,
    pub holdings: Holdings,
    pub receipt: Receipt,
    pub missing_bodies: usize,
}

pub(crate) struct Plan<'a> {
    /// The batches whose content a new reader would get in full.
    pub sound: Vec<&'a Batch>,
    pub keep: Vec<&'a Batch>,
    /// Those that the replica holds in full, and that the new batch makes needless.
    pub doomed: Vec<&'a Batch>,
    /// What `keep` holds.
    pub kept: Holdings,
    is_stale: bool,
}

impl Standing {
    pub fn of(courier: &Courier<'_>, replica: &Replica, roster: Roster) -> Result<Self, StoreError> {
        // In this order, each count errs towards another rewrite if the replica changes meanwhile.
        let (erased, holdings, missing_bodies) =
            (replica.erasures()?, replica.holdings(), replica.missing_bodies()?);
        let receipt = Receipt { items: holdings.items(), erased, at: replica.now_micros() / 1000 };
        Ok(Self { own: courier.card.node(), roster, holdings, receipt, missing_bodies })
    }

    pub fn readers(&self) -> BTreeSet<NodeId> {
        self.roster.peers().map(Card::node).chain([self.own]).collect()
    }
}

/// Before they have been read, batches get the benefit of the doubt.
pub(crate) fn sound(batches: &[Batch], has_read: bool) -> Vec<&Batch> {
    let mut sound = Vec::from_iter(
        batches.iter().filter(|it| it.is_trusted && it.is_whole() && (it.is_applied || !has_read)),
    );
    loop {
        let (ids, count) =
            (BTreeSet::from_iter(sound.iter().map(|batch| batch.manifest().batch)), sound.len());
        sound.retain(|batch| batch.manifest().after.is_subset(&ids));
        if sound.len() == count {
            return sound;
        }
    }
}

impl<'a> Plan<'a> {
    pub fn new(batches: &'a [Batch], standing: &Standing, has_read: bool) -> Self {
        let (sound, readers) = (sound(batches, has_read), standing.readers());
        // The replica holds all that the senders did, so a lower count of erasures means an erasure they lacked.
        let is_stale = sound.iter().map(|batch| batch.manifest()).any(|it| {
            it.readers != readers
                || it.receipt().erased < standing.receipt.erased
                || it.missing_bodies > standing.missing_bodies
        });
        let mut keep = if is_stale { Vec::new() } else { sound.clone() };
        if keep.len() >= MAX_BATCHES {
            let bytes = |batch: &Batch| batch.files.iter().map(|found| found.name.bytes).sum::<u64>();
            let total: u64 = keep.iter().map(|batch| bytes(batch)).sum();
            keep.retain(|batch| batch.manifest().after.is_empty() && bytes(batch) > total / 2);
        }
        let is_kept = |batch: &Batch| keep.iter().any(|kept| std::ptr::eq(*kept, batch));
        let doomed = batches
            .iter()
            .filter(|it| !is_kept(it) && (it.is_applied || (it.is_trusted && !has_read)))
            .collect();
        Self {
            kept: keep.iter().map(|batch| &batch.manifest().holds).collect(),
            sound,
            keep,
            doomed,
            is_stale,
        }
    }

    pub fn must_write(&self, standing: &Standing) -> bool {
        let Receipt { items, at, .. } = standing.receipt;
        let mut receipts = self.keep.iter().filter_map(|batch| batch.manifest().receipts.get(&standing.own));
        let is_told = receipts.any(|it| it.items == items && it.at.abs_diff(at) < RECEIPT_MS);
        !standing.holdings.beyond(&self.kept).is_empty() || (!is_told && !self.keep.is_empty())
    }

    /// Whether the stick lacks nothing of the replica's, and holds nothing that it should not.
    pub fn is_only_a_receipt(&self, standing: &Standing) -> bool {
        let on_stick = Holdings::from_iter(self.sound.iter().map(|batch| &batch.manifest().holds));
        let all_are_sound =
            self.doomed.iter().all(|batch| self.sound.iter().any(|it| std::ptr::eq(*it, *batch)));
        !self.is_stale && all_are_sound && standing.holdings.beyond(&on_stick).is_empty()
    }
}
