//! A replica's file as it was at one moment, read beside the process that has it open.

use std::path::Path;

use rusqlite::Connection;
use rusqlite::backup::{Backup, StepResult};

use super::error::{Result, StoreError};
use super::shelf::{self, Shelf};
use super::{Surroundings, read, schema};
use crate::RecordId;

/// Keeps that moment for as long as it lives. Meanwhile erased bytes stay in the write-ahead log.
pub struct Snapshot(Connection);

impl Snapshot {
    /// Takes one of the replica at `path`.
    pub fn take(path: &Path) -> Result<Self> {
        let db = schema::open_reader(path)?;
        db.execute_batch("BEGIN")?;
        // The first read is what fixes the moment.
        schema::pending_migrations(&db)?;
        Ok(Self(db))
    }

    /// Whether the replica has never held a record.
    pub fn is_empty(&self) -> Result<bool> {
        Ok(!self.0.prepare("SELECT 1 FROM segments")?.exists([])?)
    }

    /// Checks the file's structure, every segment and every body. Returns the number of records.
    pub fn verify(&self) -> Result<usize> {
        let has_tables = self.0.prepare("SELECT 1 FROM sqlite_schema WHERE name = 'entries'")?.exists([])?;
        if !has_tables {
            return Err(StoreError::Damaged("it has no tables".into()));
        }
        let (db, damaged) = (&self.0, |cause: String| Err(StoreError::Damaged(cause)));
        let finding: String = db.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
        if finding != "ok" {
            return damaged(finding.replace('\n', " "));
        }
        for (id, state) in shelf::states(db)? {
            if Shelf::default().take(db, id, &Surroundings::system())?.state() != state {
                return damaged(format!("segment {id} lacks changes"));
            }
        }
        let mut select = db.prepare("SELECT id, hash, coalesce(data, x'') FROM entries LEFT JOIN blobs ON blobs.row = body WHERE body > 0")?;
        let (mut rows, mut count) = (select.query([])?, 0);
        while let Some(row) = rows.next()? {
            if read::hash_body(&row.get::<_, Vec<u8>>(2)?) != row.get(1)? {
                return damaged(format!("record {} does not match its hash", row.get::<_, RecordId>(0)?));
            }
            count += 1;
        }
        Ok(count)
    }

    /// Writes it to a new file, which is a replica in its own right.
    pub fn copy_to(&self, path: &Path) -> Result<()> {
        let mut copy = Connection::open(path)?;
        match Backup::new(&self.0, &mut copy)?.step(-1)? {
            StepResult::Done => Ok(()),
            _ => Err(StoreError::Database("the copy was held up".into())),
        }
    }
}
