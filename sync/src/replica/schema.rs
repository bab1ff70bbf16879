//! Opens the SQLite file and brings it to the current format.

use std::path::Path;
use std::time::Duration;

use rusqlite::types::{Assign, FromSql, FromSqlResult, ToSql, ValueRef};
use rusqlite::{Connection, OpenFlags};

use super::error::{Result, StoreError};
use crate::{BodyHash, RecordId, SegmentId};

/// The format version is the number of these that have run. Only ever append to the list.
const MIGRATIONS: &[&str] = &["
    -- The Automerge documents: a saved document, then later changes, in row order.
    CREATE TABLE segments (id BLOB PRIMARY KEY, state BLOB NOT NULL) WITHOUT ROWID;
    CREATE TABLE chunks (row INTEGER PRIMARY KEY, segment BLOB NOT NULL, bytes BLOB NOT NULL);
    CREATE INDEX chunks_by_segment ON chunks (segment);
    -- Those that set a policy.
    CREATE TABLE leading (segment BLOB PRIMARY KEY) WITHOUT ROWID;

    -- What the documents say, laid out for reading. `body` is a row of `blobs`; it is NULL until the
    -- body arrives and 0 once the record is erased.
    CREATE TABLE entries (
        row INTEGER PRIMARY KEY, id INTEGER NOT NULL, hash BLOB NOT NULL, kind TEXT NOT NULL, body INTEGER);
    CREATE INDEX entries_by_id ON entries (id);
    CREATE INDEX entries_by_kind ON entries (kind);
    CREATE INDEX entries_without_body ON entries (row) WHERE body IS NULL;
    CREATE TABLE fields (
        id INTEGER, name TEXT, at INTEGER NOT NULL, value TEXT NOT NULL, PRIMARY KEY (id, name)) WITHOUT ROWID;
    CREATE TABLE derivations (source INTEGER, id INTEGER, PRIMARY KEY (source, id)) WITHOUT ROWID;
    CREATE TABLE erased (id INTEGER PRIMARY KEY);

    -- Everything erasable.
    CREATE TABLE blobs (row INTEGER PRIMARY KEY, data BLOB NOT NULL);
    CREATE TABLE attachments (
        body INTEGER, label TEXT, blob INTEGER NOT NULL, PRIMARY KEY (body, label)) WITHOUT ROWID;

    -- What sticks have brought: other nodes' receipts, and the bundles that are held in full.
    CREATE TABLE receipts (
        node BLOB PRIMARY KEY, items INTEGER, erased INTEGER, at INTEGER, arrived INTEGER) WITHOUT ROWID;
    CREATE TABLE deliveries (row INTEGER PRIMARY KEY, id INTEGER NOT NULL UNIQUE);

    -- The files in which subscribers have saved their state up to a row of `entries`, and what has changed since.
    CREATE TABLE checkpoints (kind TEXT PRIMARY KEY, name INTEGER, checksum INTEGER, through INTEGER) WITHOUT ROWID;
    CREATE TABLE outdated (kind TEXT, id INTEGER, PRIMARY KEY (kind, id)) WITHOUT ROWID;

    CREATE TABLE local (open_segment BLOB, wiped_bytes INTEGER NOT NULL);
    INSERT INTO local VALUES (NULL, 0);
"];

pub(super) const BUSY_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) fn pending_migrations(db: &Connection) -> Result<&'static [&'static str]> {
    let version: u32 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
    MIGRATIONS.get(version as usize..).ok_or(StoreError::Newer(version))
}

pub(super) fn open_writer(path: &Path) -> Result<Connection> {
    let mut db = Connection::open(path)?;
    db.busy_timeout(BUSY_TIMEOUT)?;
    let pending = pending_migrations(&db)?;
    // `fullfsync` is what makes a commit durable on macOS. Temporary files would put text outside the home.
    db.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
         PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY; PRAGMA cache_size = -8000;
         PRAGMA journal_size_limit = 16000000;",
    )?;
    db.set_prepared_statement_cache_capacity(48);
    if !pending.is_empty() {
        let tx = db.transaction()?;
        for migration in pending {
            tx.execute_batch(migration)?;
        }
        tx.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
        tx.commit()?;
    }
    Ok(db)
}

pub(super) fn open_reader(path: &Path) -> Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let db = Connection::open_with_flags(path, flags)?;
    db.busy_timeout(BUSY_TIMEOUT)?;
    db.execute_batch("PRAGMA temp_store = MEMORY; PRAGMA cache_size = -1000;")?;
    Ok(db)
}

impl ToSql for RecordId {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        self.0.cast_signed().to_sql(slot)
    }
}

impl FromSql for RecordId {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Ok(Self(value.as_i64()?.cast_unsigned()))
    }
}

macro_rules! stored_as_blob {
    ($($name:ident),*) => {$(
        impl ToSql for $name {
            fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
                self.0.to_sql(slot)
            }
        }

        impl FromSql for $name {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                FromSql::column_result(value).map(Self)
            }
        }
    )*};
}

stored_as_blob!(BodyHash, SegmentId);
