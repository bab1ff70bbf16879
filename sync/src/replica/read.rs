//! Every query that reads records, and the pool of connections that runs them beside the writer.

use std::collections::BTreeMap;
use std::path::PathBuf;

use parking_lot::{Mutex, RwLock, RwLockWriteGuard};
use rusqlite::{Connection, OptionalExtension, Row, params};

use super::error::Result;
use super::schema;
use crate::delta::BodyRef;
use crate::{Attachment, Body, BodyHash, Field, Record, RecordId};

/// Random bytes before each payload, so that the hash which outlives an erased text cannot confirm a
/// guess at it.
pub(super) const SALT_BYTES: usize = 16;
const IDLE_READERS: usize = 4;
const PAGE_RECORDS: usize = 1024;
const PAGE_BYTES: usize = 4 << 20;

/// A place in the order in which records reached this replica. The default is the start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cursor(pub(crate) i64);

pub(super) struct Readers {
    pub path: PathBuf,
    idle: Mutex<Vec<Connection>>,
    gate: RwLock<()>,
}

impl Readers {
    pub fn new(path: PathBuf) -> Self {
        Self { path, idle: Mutex::default(), gate: RwLock::default() }
    }

    /// Runs `query` on one snapshot of the store.
    pub fn read<T>(&self, query: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let _open = self.gate.read();
        let idle = self.idle.lock().pop();
        let db = idle.map_or_else(|| schema::open_reader(&self.path), Ok)?;
        db.prepare_cached("BEGIN")?.execute([])?;
        let result = query(&db)?;
        db.prepare_cached("COMMIT")?.execute([])?;
        let mut idle = self.idle.lock();
        if idle.len() < IDLE_READERS {
            idle.push(db);
        }
        Ok(result)
    }

    /// Holds back all reads: the log cannot be emptied while one is under way.
    pub fn pause(&self) -> RwLockWriteGuard<'_, ()> {
        self.gate.write()
    }
}

pub(super) fn hash_body(data: &[u8]) -> BodyHash {
    BodyHash(*blake3::hash(data).as_bytes())
}

pub(super) fn is_erased(db: &Connection, id: RecordId) -> Result<bool> {
    Ok(db.prepare_cached("SELECT 1 FROM erased WHERE id = ?")?.exists([id])?)
}

pub(super) fn holds(db: &Connection, id: RecordId) -> Result<bool> {
    Ok(db.prepare_cached("SELECT 1 FROM entries WHERE id = ? AND body > 0")?.exists([id])?)
}

pub(super) fn fields(db: &Connection, id: RecordId) -> Result<BTreeMap<String, Field>> {
    let mut select = db.prepare_cached("SELECT name, at, value FROM fields WHERE id = ?")?;
    let rows =
        select.query_map([id], |row| Ok((row.get(0)?, Field { at: row.get(1)?, value: row.get(2)? })))?;
    Ok(rows.collect::<rusqlite::Result<_>>()?)
}

fn attachments(db: &Connection, body: i64) -> Result<Vec<Attachment>> {
    let mut select = db.prepare_cached(
        "SELECT label, data FROM attachments JOIN blobs ON blobs.row = blob WHERE body = ?",
    )?;
    let rows = select.query_map([body], |row| Ok(Attachment { label: row.get(0)?, data: row.get(1)? }))?;
    Ok(rows.collect::<rusqlite::Result<_>>()?)
}

macro_rules! select_records {
    ($filter:literal) => {
        concat!(
            "SELECT id, hash, kind, data, body, e.row FROM entries e JOIN blobs ON blobs.row = body ",
            $filter
        )
    };
}

#[derive(Clone, Copy)]
pub(super) enum Extent {
    Whole,
    WithoutAttachments,
}

fn record_in(db: &Connection, row: &Row<'_>, extent: Extent) -> Result<Record> {
    let id = row.get(0)?;
    let mut payload: Vec<u8> = row.get(3)?;
    payload.drain(..SALT_BYTES.min(payload.len()));
    Ok(Record {
        id,
        hash: row.get(1)?,
        kind: row.get(2)?,
        payload,
        fields: fields(db, id)?,
        attachments: match extent {
            Extent::Whole => attachments(db, row.get(4)?)?,
            Extent::WithoutAttachments => Vec::new(),
        },
    })
}

pub(super) fn record(db: &Connection, id: RecordId) -> Result<Option<Record>> {
    read_to(Extent::Whole, db, id)
}

pub(super) fn records(
    db: &Connection,
    ids: impl IntoIterator<Item = RecordId>,
    extent: Extent,
) -> Result<Vec<Record>> {
    ids.into_iter().filter_map(|id| read_to(extent, db, id).transpose()).collect()
}

fn read_to(extent: Extent, db: &Connection, id: RecordId) -> Result<Option<Record>> {
    let mut select = db.prepare_cached(select_records!("WHERE id = ?"))?;
    let twins = select.query_and_then([id], |row| record_in(db, row, extent))?.collect::<Result<Vec<_>>>()?;
    Ok(twins.into_iter().min_by_key(|twin| twin.hash))
}

/// The next records of `kind`; none at the end.
pub(super) fn page(db: &Connection, kind: &str, cursor: &mut Cursor) -> Result<Vec<Record>> {
    let mut select = db.prepare_cached(select_records!(
        "WHERE kind = ? AND e.row > ?
         AND NOT EXISTS (SELECT 1 FROM entries twin WHERE twin.id = e.id AND twin.hash < e.hash AND twin.body > 0)
         ORDER BY e.row"
    ))?;
    let mut rows = select.query(params![kind, cursor.0])?;
    let (mut records, mut bytes) = (Vec::new(), 0);
    while records.len() < PAGE_RECORDS
        && bytes < PAGE_BYTES
        && let Some(row) = rows.next()?
    {
        let record = record_in(db, row, Extent::Whole)?;
        bytes += record.payload.len();
        records.push(record);
        cursor.0 = row.get(5)?;
    }
    Ok(records)
}

pub(super) fn body(db: &Connection, wanted: BodyRef) -> Result<Option<Body>> {
    let mut select = db.prepare_cached(select_records!("WHERE id = ? AND hash = ?"))?;
    let found =
        select.query_row(params![wanted.id, wanted.hash], |row| Ok((row.get(3)?, row.get(4)?))).optional()?;
    found
        .map(|(data, body)| Ok(Body { id: wanted.id, data, attachments: attachments(db, body)? }))
        .transpose()
}

/// The next records whose bodies have not arrived.
pub(super) fn missing(db: &Connection, cursor: &mut Cursor) -> Result<Vec<BodyRef>> {
    let mut select = db.prepare_cached(
        "SELECT id, hash, row FROM entries WHERE body IS NULL AND row > ? ORDER BY row LIMIT 4096",
    )?;
    let rows = select.query_map([cursor.0], |row| {
        cursor.0 = row.get(2)?;
        Ok(BodyRef { id: row.get(0)?, hash: row.get(1)? })
    })?;
    Ok(rows.collect::<rusqlite::Result<_>>()?)
}

pub(super) fn count_missing(db: &Connection) -> Result<usize> {
    let mut select = db.prepare_cached("SELECT count(*) FROM entries WHERE body IS NULL")?;
    Ok(select.query_row([], |row| row.get::<_, u32>(0))? as usize)
}
