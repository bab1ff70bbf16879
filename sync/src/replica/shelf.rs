//! Keeps segments in SQLite, and the few most recently used ones in memory.

use std::collections::VecDeque;

use rusqlite::{Connection, params};

use super::Surroundings;
use super::error::{Result, StoreError};
use super::item::Item;
use super::segment::Segment;
use crate::{SegmentId, SegmentState};

/// A node starts a new segment once its own holds this many items. That also bounds the actors in it.
const SEGMENT_ITEMS: usize = 1024;
/// Up to this many items stay together in one change, even past the size of a segment.
const UNSPLIT_ITEMS: usize = 64;
/// A segment is saved whole once this many changes have been stored one by one.
const MAX_CHUNKS: i64 = 256;
const CACHED_SEGMENTS: usize = 12;

#[derive(Default)]
pub(super) struct Shelf {
    recent: VecDeque<(SegmentId, Segment)>,
    /// Segments stored since the last commit.
    stored: Vec<(SegmentId, SegmentState)>,
}

pub(super) fn states(db: &Connection) -> Result<Vec<(SegmentId, SegmentState)>> {
    let mut select = db.prepare("SELECT id, state FROM segments")?;
    let rows = select.query_map([], |row| Ok((row.get(0)?, row.get::<_, Vec<u8>>(1)?)))?;
    rows.map(|row| {
        let (id, state) = row?;
        Ok((id, postcard::from_bytes(&state).map_err(|error| damaged(id, error))?))
    })
    .collect()
}

fn damaged(id: SegmentId, cause: impl std::fmt::Display) -> StoreError {
    StoreError::Damaged(format!("segment {id}: {cause}"))
}

impl Shelf {
    /// Takes a segment out; an unknown one is empty. If it is not put back, its next use loads it
    /// afresh, which makes it the scratch copy for changes that may turn out to be damaged.
    pub fn take(&mut self, db: &Connection, id: SegmentId, world: &Surroundings) -> Result<Segment> {
        let cached = self.recent.iter().position(|(cached, _)| *cached == id);
        if let Some((_, segment)) = cached.and_then(|at| self.recent.remove(at)) {
            return Ok(segment);
        }
        let mut bytes = Vec::new();
        let mut select = db.prepare_cached("SELECT bytes FROM chunks WHERE segment = ? ORDER BY row")?;
        for chunk in select.query_map([id], |row| row.get::<_, Vec<u8>>(0))? {
            bytes.extend(chunk?);
        }
        Segment::load(&bytes, world.random()).map_err(|cause| damaged(id, cause))
    }

    /// Puts back a segment that has not changed.
    pub fn put_back(&mut self, id: SegmentId, segment: Segment) {
        self.recent.truncate(CACHED_SEGMENTS - 1);
        self.recent.push_front((id, segment));
    }

    /// Puts back a segment that has grown by `chunk`, which holds `items`.
    pub fn store(
        &mut self,
        db: &Connection,
        id: SegmentId,
        segment: Segment,
        chunk: &[u8],
        items: &[Item],
    ) -> Result<()> {
        if items.iter().any(|item| matches!(item, Item::Field(_, name, _) if name == crate::POLICY_FIELD)) {
            db.execute("INSERT OR IGNORE INTO leading VALUES (?)", [id])?;
        }
        let chunks: i64 = db
            .prepare_cached("SELECT count(*) FROM chunks WHERE segment = ?")?
            .query_row([id], |row| row.get(0))?;
        let compact = chunks >= MAX_CHUNKS || (chunks > 0 && segment.len() >= SEGMENT_ITEMS);
        let whole = compact.then(|| segment.save_verified().ok()).flatten();
        if whole.is_some() {
            db.prepare_cached("DELETE FROM chunks WHERE segment = ?")?.execute([id])?;
        }
        db.prepare_cached("INSERT INTO chunks (segment, bytes) VALUES (?, ?)")?
            .execute(params![id, whole.as_deref().unwrap_or(chunk)])?;

        let state = segment.state();
        db.prepare_cached("INSERT OR REPLACE INTO segments VALUES (?, ?)")?
            .execute(params![id, postcard::to_stdvec(&state).expect("plain data serialises")])?;
        self.stored.push((id, state));
        self.put_back(id, segment);
        Ok(())
    }

    /// Writes `items` to this node's own segment, whichever segments hold the records that they name.
    /// An edit therefore never has to load an old document.
    pub fn write(&mut self, db: &Connection, mut items: &[Item], world: &Surroundings) -> Result<()> {
        let mut open: Option<SegmentId> =
            db.prepare_cached("SELECT open_segment FROM local")?.query_row([], |row| row.get(0))?;
        while !items.is_empty() {
            let id = match open {
                Some(id) => id,
                None => start_segment(db, world)?,
            };
            let mut segment = self.take(db, id, world)?;
            if segment.len() < SEGMENT_ITEMS {
                let room = (SEGMENT_ITEMS - segment.len()).max(UNSPLIT_ITEMS);
                let (now, later) = items.split_at(room.min(items.len()));
                let change = segment.write(now);
                self.store(db, id, segment, &change, now)?;
                items = later;
            }
            open = None;
        }
        Ok(())
    }

    /// The segments that the transaction changed.
    pub fn committed(&mut self) -> Vec<(SegmentId, SegmentState)> {
        std::mem::take(&mut self.stored)
    }

    /// Drops the documents in memory, which are now ahead of the store.
    pub fn rolled_back(&mut self) {
        *self = Self::default();
    }
}

fn start_segment(db: &Connection, world: &Surroundings) -> Result<SegmentId> {
    let mut id: [u8; 16] = world.random();
    id[..6].copy_from_slice(&world.now_ms().to_be_bytes()[2..]);
    db.prepare_cached("UPDATE local SET open_segment = ?")?.execute([SegmentId(id)])?;
    Ok(SegmentId(id))
}
