//! Reads what is still sound in a damaged file. Segments and bodies are checked by their hashes, as a peer's are.

use std::path::Path;

use rusqlite::Connection;

use super::error::{Result, StoreError};
use super::segment::Segment;
use super::{Replica, read, schema};
use crate::{Body, Delta, SegmentChanges, SegmentId, Write};

const BODIES_PER_COMMIT: usize = 256;
/// A table is taken to have ended after this many rows in a row that cannot be read.
const LONGEST_GAP: i64 = 100_000;

/// Goes on past a damaged page, by asking for later and later rows. `select` takes the row to start after, and gives `row` first.
fn readable<T>(
    db: &Connection,
    select: &str,
    read: impl Fn(&rusqlite::Row<'_>) -> rusqlite::Result<T>,
) -> Vec<T> {
    let (mut found, mut last, mut gap) = (Vec::new(), 0, 0);
    let Ok(mut select) = db.prepare(select) else { return found };
    while gap < LONGEST_GAP {
        let after = last + gap;
        let mut scan = || {
            let mut rows = select.query([after])?;
            while let Some(row) = rows.next()? {
                (last, gap) = (row.get(0)?, 0);
                found.extend(read(row).ok());
            }
            rusqlite::Result::<()>::Ok(())
        };
        if scan().is_ok() {
            break;
        }
        gap += 1;
    }
    found
}

impl Replica {
    /// Adds all that can be read from the replica's file at `path`, which is left as it is.
    pub fn salvage(&self, path: &Path) -> Result<()> {
        let db = match schema::open_reader(path) {
            Err(StoreError::Damaged(_)) => return Ok(()),
            opened => opened?,
        };
        // Lets SQLite read a file that is shorter than its header says.
        _ = db.pragma_update(None, "writable_schema", true);
        let mut segments = std::collections::BTreeMap::<SegmentId, Vec<Vec<u8>>>::new();
        for (id, bytes) in
            readable(&db, "SELECT row, segment, bytes FROM chunks WHERE row > ? ORDER BY row", |row| {
                Ok((row.get(1)?, row.get(2)?))
            })
        {
            segments.entry(id).or_default().push(bytes);
        }
        for (id, chunks) in segments {
            let load = |count: usize| Segment::load(&chunks[..count].concat(), self.world.random()).ok();
            let Some(segment) = (1..=chunks.len()).rev().find_map(load) else { continue };
            let Ok(bytes) = segment.save_verified() else { continue };
            self.apply(&Delta {
                segments: vec![SegmentChanges { id, state: segment.state(), bytes }],
                bodies: Vec::new(),
            })?;
        }
        // An erasure whose segment is lost must not be undone by a peer that never heard of it.
        if let Ok(mut select) = db.prepare("SELECT id FROM erased WHERE NOT EXISTS (SELECT 1 FROM entries e WHERE e.id = erased.id AND body > 0)") {
            self.append(select.query_map([], |row| row.get(0))?.map_while(|id| id.ok().map(Write::Forget)).collect())?;
        }
        // A body is known by its hash, so no damaged index is needed to place it.
        let (mut wanted, mut cursor) = (std::collections::HashMap::new(), super::Cursor::default());
        while let page @ [_, ..] = &self.missing(&mut cursor)?[..] {
            wanted.extend(page.iter().map(|body| (body.hash.0, body.id)));
        }
        let place = |row: &rusqlite::Row<'_>| {
            Ok((row.get::<_, i64>(0)?, wanted.get(&read::hash_body(row.get_ref(1)?.as_blob()?).0).copied()))
        };
        for rows in readable(&db, "SELECT row, data FROM blobs WHERE row > ? ORDER BY row", place)
            .chunks(BODIES_PER_COMMIT)
        {
            let body = |(row, id): &(i64, Option<_>)| {
                Some(Body {
                    id: (*id)?,
                    data: db
                        .query_row("SELECT data FROM blobs WHERE row = ?", [row], |row| row.get(0))
                        .ok()?,
                    attachments: Vec::new(),
                })
            };
            self.apply(&Delta { segments: Vec::new(), bodies: rows.iter().filter_map(body).collect() })?;
        }
        Ok(())
    }
}
