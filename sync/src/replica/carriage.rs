//! What a replica offers to a carrier that cannot talk back, and its notes of what such carriers brought.

use std::collections::BTreeMap;

use mnemo_crypto::NodeId;
use rusqlite::{Connection, params};

use super::error::Result;
use super::item::Item;
use super::{Durability, Replica};
use crate::delta::{BodyRef, DeltaBuilder};
use crate::{Delta, Holdings, Receipt, RecordId, SegmentChanges, SegmentId};

const REMEMBERED_DELIVERIES: i64 = 4096;

/// Each node's latest receipt, and when it reached this node, in Unix milliseconds.
pub(crate) type Receipts = BTreeMap<NodeId, (Receipt, i64)>;

pub(super) fn receipts(db: &Connection) -> Result<Receipts> {
    let mut select = db.prepare("SELECT node, items, erased, at, arrived FROM receipts")?;
    let rows = select.query_map([], |row| {
        let count = |column| row.get(column).map(i64::cast_unsigned);
        let receipt = Receipt { items: count(1)?, erased: count(2)?, at: row.get(3)? };
        Ok((row.get::<_, [u8; 32]>(0)?.into(), (receipt, row.get(4)?)))
    })?;
    Ok(rows.collect::<rusqlite::Result<_>>()?)
}

impl Replica {
    /// All that this replica holds.
    pub fn holdings(&self) -> Holdings {
        Holdings(self.catalog().states().map(|(id, state)| (id, state.clone())).collect())
    }

    /// Whether this replica has every change in `holdings`.
    pub fn covers(&self, holdings: &Holdings) -> Result<bool> {
        for (id, state) in holdings.beyond(&self.holdings()).0 {
            let writer = &mut *self.writer.lock();
            let segment = writer.shelf.take(&writer.db, id, &self.world)?;
            let is_known = state.heads.iter().all(|head| segment.knows(head));
            writer.shelf.put_back(id, segment);
            if !is_known {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Deltas that bring a carrier with `held` up to at least `wanted`, made one at a time.
    ///
    /// Each segment goes whole, so that it applies even if the carrier has lost what it held. Of the bodies,
    /// only those that it lacks go.
    pub fn deltas(&self, wanted: &Holdings, held: &Holdings) -> impl Iterator<Item = Result<Delta>> {
        let (mut segments, mut bodies) = (wanted.0.keys().copied().collect(), Vec::new().into_iter());
        let mut next = move || {
            let mut delta = DeltaBuilder::default();
            loop {
                self.offer_bodies(&mut bodies, &mut delta)?;
                match (bodies.len() == 0 && delta.has_room())
                    .then(|| self.take_next(&mut segments))
                    .transpose()?
                    .flatten()
                {
                    Some(id) => bodies = self.offer_whole(id, held, &mut delta)?.into_iter(),
                    None => return Ok(delta.finish()),
                }
            }
        };
        std::iter::from_fn(move || next().transpose())
    }

    /// Returns the bodies that must follow.
    fn offer_whole(&self, id: SegmentId, held: &Holdings, delta: &mut DeltaBuilder) -> Result<Vec<BodyRef>> {
        let writer = &mut *self.writer.lock();
        let segment = writer.shelf.take(&writer.db, id, &self.world)?;
        let heads = held.0.get(&id).into_iter().flat_map(|state| &state.heads);
        let shared: Vec<_> = heads.copied().filter(|head| segment.knows(head)).collect();
        let growth = segment.since(&shared);
        let bytes = if shared.is_empty() { growth.bytes } else { segment.save() };
        delta.add_changes(SegmentChanges { id, state: segment.state(), bytes });
        writer.shelf.put_back(id, segment);
        Ok(growth.items.iter().filter_map(Item::body).collect())
    }

    /// How many records have been erased.
    pub fn erasures(&self) -> Result<u64> {
        let count = |db: &Connection| {
            Ok(db.prepare_cached("SELECT count(*) FROM erased")?.query_row([], |row| row.get(0))?)
        };
        self.readers.read(count).map(i64::cast_unsigned)
    }

    /// The latest receipt of each other member that has one.
    pub fn receipts(&self) -> BTreeMap<NodeId, Receipt> {
        self.catalog().receipts.iter().map(|(node, (receipt, _))| (*node, *receipt)).collect()
    }

    /// Keeps those of `receipts` that are news. This replica must hold all that their nodes did.
    pub fn note_receipts(&self, mut receipts: BTreeMap<NodeId, Receipt>) -> Result<()> {
        let writer = &mut *self.writer.lock();
        let (held, now) = (self.receipts(), self.world.now_ms());
        receipts.retain(|node, receipt| {
            held.get(node) < Some(&*receipt) && self.roster().peers().any(|card| card.node() == *node)
        });
        if receipts.is_empty() {
            return Ok(());
        }
        self.transact(writer, Durability::Eventual, |ledger, _| {
            for (node, Receipt { items, erased, at }) in &receipts {
                let row = params![node.as_bytes(), items.cast_signed(), erased.cast_signed(), at, now];
                ledger.db.execute("INSERT OR REPLACE INTO receipts VALUES (?, ?, ?, ?, ?)", row)?;
            }
            Ok(())
        })?;
        self.catalog
            .write()
            .receipts
            .extend(receipts.into_iter().map(|(node, receipt)| (node, (receipt, now))));
        writer.watchers.iter().for_each(|watcher| watcher());
        Ok(())
    }

    /// Notes that this replica holds all of a delivery, such as a bundle, so that it need not be read again.
    pub fn note_delivery(&self, id: RecordId) -> Result<()> {
        self.transact(&mut self.writer.lock(), Durability::Eventual, |ledger, _| {
            ledger.db.execute("INSERT OR IGNORE INTO deliveries (id) VALUES (?)", [id])?;
            let trim = "DELETE FROM deliveries WHERE row <= (SELECT max(row) FROM deliveries) - ?";
            Ok(ledger.db.execute(trim, [REMEMBERED_DELIVERIES]).map(drop)?)
        })
    }

    /// Whether this delivery is among the last few thousand that were noted.
    pub fn has_delivery(&self, id: RecordId) -> Result<bool> {
        self.readers
            .read(|db| Ok(db.prepare_cached("SELECT 1 FROM deliveries WHERE id = ?")?.exists([id])?))
    }
}
