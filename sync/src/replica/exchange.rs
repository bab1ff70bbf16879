//! Makes deltas for other replicas, and applies theirs.

use std::collections::BTreeSet;

use super::error::Result;
use super::item::Item;
use super::ledger::Filed;
use super::{Cursor, Durability, Replica, read};
use crate::delta::{BodyRef, DeltaBuilder};
use crate::{Delta, MAX_PAYLOAD_BYTES, RecordId, SegmentChanges, SegmentId, SegmentState};

/// The parts of a delta that could not be used. Everything else in it was applied.
#[derive(Debug, Default)]
pub struct Applied {
    /// Segments whose changes were damaged or did not follow from what is held, each with the cause.
    pub bad_segments: Vec<(SegmentId, String)>,
    /// Records whose body does not match the hash in any segment.
    pub bad_bodies: Vec<RecordId>,
    /// Keys of segments that hold nothing readable.
    pub bad_items: usize,
}

/// What came of offering a segment to another replica.
pub(crate) enum Offer {
    /// The delta brings it to this state, at least.
    Made(SegmentState),
    /// It has changes that this replica lacks, and will send them first.
    Behind,
}

impl Replica {
    /// Applies another replica's delta in one transaction. The caller vouches for the sender.
    pub fn apply(&self, delta: &Delta) -> Result<Applied> {
        self.transact(&mut self.writer.lock(), Durability::Flushed, |ledger, shelf| {
            let mut applied = Applied::default();
            for changes in &delta.segments {
                let segment = shelf.take(ledger.db, changes.id, &self.world)?;
                if changes.state.heads.iter().all(|head| segment.knows(head)) {
                    shelf.put_back(changes.id, segment);
                    continue;
                }
                match segment.merge(&changes.bytes, &changes.state.heads) {
                    Ok((segment, growth)) => {
                        shelf.store(ledger.db, changes.id, segment, &growth.bytes, &growth.items)?;
                        applied.bad_items += growth.unreadable;
                        for item in &growth.items {
                            ledger.enter(item)?;
                        }
                    }
                    Err(cause) => applied.bad_segments.push((changes.id, cause)),
                }
            }
            let mut delivered = false;
            for body in &delta.bodies {
                let fits = body.data.len() <= MAX_PAYLOAD_BYTES + read::SALT_BYTES;
                match if fits {
                    ledger.file_body(body.id, &body.data, &body.attachments)?
                } else {
                    Filed::Unmatched
                } {
                    Filed::Stored => delivered = true,
                    Filed::NotNeeded => {}
                    Filed::Unmatched => applied.bad_bodies.push(body.id),
                }
            }
            ledger.delivered = delivered;
            Ok(applied)
        })
    }

    /// Which of `unsent` to send next: those that set a policy, and then the newest, so that edits and
    /// tombstones tend to arrive before the records that they hide.
    pub(crate) fn take_next(&self, unsent: &mut BTreeSet<SegmentId>) -> Result<Option<SegmentId>> {
        let leading = |db: &rusqlite::Connection| {
            let mut select = db.prepare_cached("SELECT segment FROM leading ORDER BY segment DESC")?;
            Ok(select.query_map([], |row| row.get(0))?.collect::<rusqlite::Result<Vec<SegmentId>>>()?)
        };
        let leading = if unsent.len() > 1 { self.readers.read(leading)? } else { Vec::new() };
        Ok(leading.iter().find_map(|id| unsent.take(id)).or_else(|| unsent.pop_last()))
    }

    /// Adds to `delta` what a replica in state `theirs` lacks of one segment, with as many of the bodies
    /// as fit. It asks for the others.
    pub(crate) fn offer(
        &self,
        id: SegmentId,
        theirs: &SegmentState,
        delta: &mut DeltaBuilder,
    ) -> Result<Offer> {
        let (state, growth) = {
            let writer = &mut *self.writer.lock();
            let segment = writer.shelf.take(&writer.db, id, &self.world)?;
            let state = segment.state();
            let shared: Vec<_> = theirs.heads.iter().copied().filter(|head| segment.knows(head)).collect();
            // Unknown heads mean that they are ahead, or that both have changes the other lacks. In the
            // second case the side with more changes sends first, and the other can then be exact.
            let behind = shared.len() < theirs.heads.len() && theirs.changes > state.changes;
            let growth = (!behind).then(|| segment.since(&shared));
            writer.shelf.put_back(id, segment);
            let Some(growth) = growth else { return Ok(Offer::Behind) };
            (state, growth)
        };
        if !growth.bytes.is_empty() {
            delta.add_changes(SegmentChanges { id, state: state.clone(), bytes: growth.bytes });
            self.offer_bodies(&mut growth.items.iter().filter_map(Item::body), delta)?;
        }
        Ok(Offer::Made(state))
    }

    /// Adds bodies to `delta` until it is full. Returns those that this replica has yet to receive.
    pub(crate) fn offer_bodies(
        &self,
        wanted: &mut impl Iterator<Item = BodyRef>,
        delta: &mut DeltaBuilder,
    ) -> Result<Vec<BodyRef>> {
        self.readers.read(|db| {
            let mut lacking = Vec::new();
            while delta.has_room_for_body()
                && let Some(wanted) = wanted.next()
            {
                match read::body(db, wanted)? {
                    Some(body) => delta.add_body(body),
                    None if read::is_erased(db, wanted.id)? => {}
                    None => lacking.push(wanted),
                }
            }
            Ok(lacking)
        })
    }

    /// The next records that are known but whose bodies have not arrived.
    pub(crate) fn missing(&self, cursor: &mut Cursor) -> Result<Vec<BodyRef>> {
        self.readers.read(|db| read::missing(db, cursor))
    }
}
