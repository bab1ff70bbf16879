//! The index on disk. It holds paths and short hashes of words; of text, only what was extracted from documents.
//!
//! Files are indexed in batches. A batch's postings are never changed: a file that changes is written to a new batch, and its
//! old postings lead nowhere. Searching reads one row for each word and batch, so nothing is kept in memory.

use std::path::Path;

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, params};

use super::read::Reading;
use super::walk::Listed;

/// Raise it when words are hashed or weighed differently. An index of another version is made again.
const VERSION: u32 = 1;
pub const BATCH_FILES: usize = 4096;
const BUCKETS: usize = 256;
/// The key's low three bytes, the file's place in its batch, and the weight.
const POSTING_BYTES: usize = 6;
const SCHEMA: &str = "
    DROP TABLE IF EXISTS files; DROP TABLE IF EXISTS postings; DROP TABLE IF EXISTS batches;
    CREATE TABLE batches (id INTEGER PRIMARY KEY AUTOINCREMENT, size INTEGER NOT NULL);
    CREATE TABLE files (id INTEGER PRIMARY KEY, path TEXT NOT NULL, below INTEGER NOT NULL, stamp INTEGER NOT NULL, device INTEGER NOT NULL, kept TEXT);
    CREATE TABLE postings (id INTEGER PRIMARY KEY, data BLOB NOT NULL);";

pub struct Store(Connection);

/// Its batch, times [`BATCH_FILES`], plus its place.
pub type FileId = i64;

pub struct Known {
    pub id: FileId,
    pub stamp: i64,
    pub device: i64,
}

pub struct Stored {
    pub path: String,
    pub below: usize,
    pub kept: Option<String>,
}

pub fn batch_of(id: FileId) -> i64 {
    id / BATCH_FILES as i64
}

/// For each bucket, its postings in the order of the files.
pub fn invert(readings: &[Reading]) -> Vec<Vec<u8>> {
    let mut buckets = vec![Vec::new(); BUCKETS];
    for (place, reading) in (0u16..).zip(readings) {
        for (key, weight) in &reading.terms {
            let ([a, b, c, bucket], [low, high]) = (key.to_le_bytes(), place.to_le_bytes());
            buckets[usize::from(bucket)].extend([a, b, c, low, high, *weight]);
        }
    }
    buckets
}

impl Store {
    pub fn open(path: &Path) -> Result<Self> {
        let db = Connection::open(path)?;
        db.busy_timeout(std::time::Duration::from_secs(30))?;
        if db.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? != VERSION {
            db.execute_batch(&format!(
                "PRAGMA page_size = 16384; BEGIN IMMEDIATE; {SCHEMA} PRAGMA user_version = {VERSION}; COMMIT"
            ))?;
        }
        db.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON")?;
        Ok(Self(db))
    }

    pub fn count(&self) -> Result<usize> {
        Ok(self.0.query_row("SELECT count(*) FROM files", [], |row| row.get::<_, u32>(0))? as usize)
    }

    pub fn known(&self) -> Result<foldhash::HashMap<String, Known>> {
        let mut select = self.0.prepare("SELECT path, id, stamp, device FROM files")?;
        let rows = select.query_map([], |row| {
            Ok((row.get(0)?, Known { id: row.get(1)?, stamp: row.get(2)?, device: row.get(3)? }))
        })?;
        Ok(rows.collect::<rusqlite::Result<_>>()?)
    }

    /// Each batch, and how many files it was written with.
    pub fn batches(&self) -> Result<Vec<(i64, usize)>> {
        let mut select = self.0.prepare_cached("SELECT id, size FROM batches")?;
        Ok(select
            .query_map([], |row| Ok((row.get(0)?, row.get::<_, u32>(1)? as usize)))?
            .collect::<rusqlite::Result<_>>()?)
    }

    /// In one commit, so that a search finds a changed file in its old batch or its new one.
    pub fn replace(
        &mut self,
        old: &[FileId],
        files: &[Listed],
        readings: &[Reading],
        buckets: &[Vec<u8>],
    ) -> Result<()> {
        let tx = self.0.transaction()?;
        old.iter().try_for_each(|id| {
            tx.prepare_cached("DELETE FROM files WHERE id = ?")?.execute([id]).map(drop)
        })?;
        if !files.is_empty() {
            tx.execute("INSERT INTO batches (size) VALUES (?)", [files.len() as u32])?;
            let batch = tx.last_insert_rowid();
            for ((id, file), reading) in (batch * BATCH_FILES as i64..).zip(files).zip(readings) {
                let mut insert = tx.prepare_cached("INSERT INTO files VALUES (?, ?, ?, ?, ?, ?)")?;
                insert.execute(params![
                    id,
                    file.path,
                    file.below as u32,
                    file.stamp,
                    file.device,
                    reading.kept
                ])?;
            }
            for (id, data) in (batch * BUCKETS as i64..).zip(buckets).filter(|(_, data)| !data.is_empty()) {
                tx.prepare_cached("INSERT INTO postings VALUES (?, ?)")?.execute(params![id, data])?;
            }
        }
        let select = "DELETE FROM batches WHERE NOT EXISTS (SELECT 1 FROM files WHERE files.id BETWEEN batches.id * ?1 AND batches.id * ?1 + ?1 - 1) RETURNING id";
        let empty: Vec<i64> = tx
            .prepare(select)?
            .query_map([BATCH_FILES as u32], |row| row.get(0))?
            .collect::<rusqlite::Result<_>>()?;
        for batch in empty {
            tx.execute(
                "DELETE FROM postings WHERE id BETWEEN ?1 * ?2 AND ?1 * ?2 + ?2 - 1",
                params![batch, BUCKETS as u32],
            )?;
        }
        Ok(tx.commit()?)
    }

    /// Makes the reads that follow see one state.
    pub fn hold_still(&self) -> Result<()> {
        Ok(self.0.execute_batch("BEGIN")?)
    }

    /// The files of `batch` that have the term with this key, each with its weight.
    pub fn postings(&self, batch: i64, key: u32, found: &mut Vec<(FileId, u8)>) -> Result<()> {
        let [a, b, c, bucket] = key.to_le_bytes();
        let take = |row: &rusqlite::Row<'_>| {
            let own = row
                .get_ref(0)?
                .as_blob()?
                .as_chunks::<POSTING_BYTES>()
                .0
                .iter()
                .filter(|posting| posting[..3] == [a, b, c]);
            found.extend(own.map(|it| {
                (batch * BATCH_FILES as i64 + i64::from(u16::from_le_bytes([it[3], it[4]])), it[5])
            }));
            Ok(())
        };
        let mut select = self.0.prepare_cached("SELECT data FROM postings WHERE id = ?")?;
        Ok(select.query_row([batch * BUCKETS as i64 + i64::from(bucket)], take).optional().map(drop)?)
    }

    pub fn file(&self, id: FileId) -> Result<Option<Stored>> {
        let read = |row: &rusqlite::Row<'_>| {
            Ok(Stored { path: row.get(0)?, below: row.get::<_, u32>(1)? as usize, kept: row.get(2)? })
        };
        Ok(self
            .0
            .prepare_cached("SELECT path, below, kept FROM files WHERE id = ?")?
            .query_row([id], read)
            .optional()?)
    }
}
