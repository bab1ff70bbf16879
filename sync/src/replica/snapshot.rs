//! A replica's file as it was at one moment, read beside the process that has it open.

use std::path::Path;

use rusqlite::Connection;
use rusqlite::backup::{Backup, StepResult};

use super::error::{Result, StoreError};
use super::schema;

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

    /// Writes it to a new file, which is a replica in its own right.
    pub fn copy_to(&self, path: &Path) -> Result<()> {
        let mut copy = Connection::open(path)?;
        match Backup::new(&self.0, &mut copy)?.step(-1)? {
            StepResult::Done => Ok(()),
            _ => Err(StoreError::Database("the copy was held up".into())),
        }
    }
}
