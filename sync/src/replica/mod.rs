//! One tenant's records on this node: Automerge segments and erasable bodies in one SQLite file.
//!
//! This file holds the transaction that every write goes through, and the change feed that follows it.

mod append;
mod blobs;
mod carriage;
mod catalog;
mod checkpoint;
mod error;
mod exchange;
mod item;
mod ledger;
mod read;
mod salvage;
mod schema;
mod segment;
mod shelf;
mod snapshot;
mod surroundings;

use std::path::Path;
use std::sync::Arc;

use mnemo_crypto::NodeId;
use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use rusqlite::{Connection, TransactionBehavior};

use self::catalog::Catalog;
use self::error::Result;
pub use self::error::StoreError;
pub use self::exchange::Applied;
pub(crate) use self::exchange::Offer;
use self::ledger::Ledger;
pub use self::read::Cursor;
use self::read::Readers;
use self::shelf::Shelf;
pub use self::snapshot::Snapshot;
pub use self::surroundings::Surroundings;
pub(crate) use self::surroundings::system_micros;
use crate::{Digest, Election, Event, Record, RecordId, Roster, TenantName, roster};

type Subscriber = Box<dyn FnMut(&[&Event]) + Send>;

/// One tenant's records on this node. Only one process may have it open.
pub struct Replica {
    tenant: TenantName,
    world: Surroundings,
    queue: append::Queue,
    /// Dropped before the writer, which folds the log into the file only if it is the last to close.
    readers: Readers,
    writer: Mutex<Writer>,
    catalog: RwLock<Catalog>,
    roster: Arc<RwLock<Roster>>,
    election: Election,
}

struct Writer {
    db: Connection,
    shelf: Shelf,
    /// Whether the connection is set to flush each commit.
    flushes: bool,
    subscribers: Vec<(&'static str, Subscriber)>,
    watchers: Vec<Box<dyn Fn() + Send>>,
    /// Whether the write-ahead log or a checkpoint may still hold erased bytes.
    log_is_dirty: bool,
    /// Whether anything was wiped since dead space was last measured.
    may_reclaim: bool,
}

#[derive(PartialEq)]
enum Durability {
    /// Survives a power cut.
    Flushed,
    /// Becomes durable with the next flushed commit.
    Eventual,
}

impl Replica {
    /// Opens the replica that `node` keeps of `tenant` in the file at `path`, creating it if need be.
    pub fn open(path: &Path, tenant: TenantName, node: NodeId, world: Surroundings) -> Result<Self> {
        let db = schema::open_writer(path)?;
        let mut catalog = Catalog::default();
        catalog.update(shelf::states(&db)?);
        catalog.receipts = carriage::receipts(&db)?;
        let writer = Writer {
            db,
            shelf: Shelf::default(),
            flushes: true,
            subscribers: Vec::new(),
            watchers: Vec::new(),
            // A crash may have come between an erasure and the emptying of the log.
            log_is_dirty: true,
            may_reclaim: true,
        };
        let replica = Self {
            roster: Arc::new(RwLock::new(Roster::new(tenant.clone(), node))),
            election: Election::new(node, u64::from_be_bytes(world.random())),
            tenant,
            world,
            queue: append::Queue::default(),
            writer: Mutex::new(writer),
            readers: Readers::new(path.to_owned()),
            catalog: RwLock::new(catalog),
        };
        replica.scrub(&mut replica.writer.lock());
        let roster = replica.roster.clone();
        replica.subscribe(roster::KIND, move |events| roster.write().observe(events))?;
        Ok(replica)
    }

    /// The tenant whose records these are.
    pub fn tenant(&self) -> &TenantName {
        &self.tenant
    }

    /// The nodes that may hold this tenant. Do not write to the replica while holding the result.
    pub fn roster(&self) -> RwLockReadGuard<'_, Roster> {
        self.roster.read()
    }

    /// Who, of the members that can be reached, does each piece of the tenant's work.
    pub fn election(&self) -> &Election {
        &self.election
    }

    /// A fresh random id.
    pub fn new_id(&self) -> RecordId {
        RecordId(u64::from_be_bytes(self.world.random()))
    }

    /// This node's time, in Unix microseconds.
    pub fn now_micros(&self) -> i64 {
        self.world.now_micros()
    }

    /// Sums up which changes are held.
    pub fn digest(&self) -> Digest {
        self.catalog.read().digest()
    }

    /// The record with this id, unless it is unknown, erased or still without its body.
    pub fn get(&self, id: RecordId) -> Result<Option<Record>> {
        self.readers.read(|db| read::record(db, id))
    }

    /// Those of `ids` that [`get`](Self::get) would find, in order.
    pub fn get_many(&self, ids: impl IntoIterator<Item = RecordId>) -> Result<Vec<Record>> {
        self.readers.read(|db| read::records(db, ids, read::Extent::Whole))
    }

    /// As [`get_many`](Self::get_many), with a third less to read.
    pub fn get_without_attachments(&self, ids: impl IntoIterator<Item = RecordId>) -> Result<Vec<Record>> {
        self.readers.read(|db| read::records(db, ids, read::Extent::WithoutAttachments))
    }

    /// The value of a field, which may be known before the record's body is.
    pub fn field(&self, id: RecordId, name: &str) -> Result<Option<crate::Field>> {
        self.readers.read(|db| Ok(read::fields(db, id)?.remove(name)))
    }

    /// The records that were made from this one, and are still held.
    pub fn derived_from(&self, source: RecordId) -> Result<Vec<Record>> {
        self.readers.read(|db| {
            let mut select = db.prepare_cached("SELECT id FROM derivations WHERE source = ?")?;
            let ids = select.query_map([source], |row| row.get(0))?.collect::<rusqlite::Result<Vec<_>>>()?;
            read::records(db, ids, read::Extent::Whole)
        })
    }

    /// Whether this id has been erased.
    pub fn is_erased(&self, id: RecordId) -> Result<bool> {
        self.readers.read(|db| read::is_erased(db, id))
    }

    /// Every record that one of `kind` was derived from.
    pub fn sources(&self, kind: &str) -> Result<std::collections::BTreeSet<RecordId>> {
        let select =
            "SELECT source FROM derivations JOIN entries USING (id) WHERE kind = ? AND body IS NOT 0";
        self.readers.read(|db| {
            Ok(db.prepare(select)?.query_map([kind], |row| row.get(0))?.collect::<rusqlite::Result<_>>()?)
        })
    }

    /// The records of `kind` after `cursor`, a page at a time; none at the end.
    pub fn page(&self, kind: &str, cursor: &mut Cursor) -> Result<Vec<Record>> {
        self.readers.read(|db| read::page(db, kind, cursor))
    }

    /// How many records are known but still without their bodies.
    pub fn missing_bodies(&self) -> Result<usize> {
        self.readers.read(read::count_missing)
    }

    /// Follows the change feed for records of `kind`: first all that are held, then each commit, local
    /// or not, before its writer is answered. The subscriber must not write to the replica.
    pub fn subscribe(
        &self,
        kind: &'static str,
        subscriber: impl FnMut(&[&Event]) + Send + 'static,
    ) -> Result<()> {
        self.follow(&mut self.writer.lock(), kind, Cursor::default(), subscriber)
    }

    fn follow(
        &self,
        writer: &mut Writer,
        kind: &'static str,
        mut cursor: Cursor,
        mut subscriber: impl FnMut(&[&Event]) + Send + 'static,
    ) -> Result<()> {
        let mut next =
            || self.page(kind, &mut cursor).map(|page| Vec::from_iter(page.into_iter().map(Event::Put)));
        let mut page = next()?;
        while !page.is_empty() {
            // One page is read while the one before is taken in.
            page = std::thread::scope(|scope| {
                let reading = scope.spawn(&mut next);
                subscriber(&page.iter().collect::<Vec<_>>());
                reading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })?;
        }
        writer.subscribers.push((kind, Box::new(subscriber)));
        Ok(())
    }

    /// Calls `watcher` after each commit that a peer may want.
    pub(crate) fn watch(&self, watcher: impl Fn() + Send + 'static) {
        self.writer.lock().watchers.push(Box::new(watcher));
    }

    pub(crate) fn catalog(&self) -> RwLockReadGuard<'_, Catalog> {
        self.catalog.read()
    }

    /// Frees the space of erased records when there is much of it, and finishes an erasure that was
    /// held up. It costs nothing when there is no such work; call it every second or so.
    pub fn maintain(&self) -> Result<()> {
        let writer = &mut *self.writer.lock();
        if std::mem::take(&mut writer.may_reclaim) {
            writer.log_is_dirty |= blobs::reclaim(&mut writer.db)?;
        }
        self.scrub(writer);
        Ok(())
    }

    fn transact<T>(
        &self,
        writer: &mut Writer,
        durability: Durability,
        work: impl FnOnce(&mut Ledger<'_>, &mut Shelf) -> Result<T>,
    ) -> Result<T> {
        let Writer { db, shelf, flushes, .. } = writer;
        let commit = || {
            let is_flushed = durability == Durability::Flushed;
            if is_flushed != *flushes {
                db.pragma_update(None, "synchronous", if is_flushed { "FULL" } else { "NORMAL" })?;
                *flushes = is_flushed;
            }
            let tx = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let mut ledger = Ledger::new(&tx);
            let result = work(&mut ledger, shelf)?;
            let (wiped, delivered) = (ledger.wiped, ledger.delivered);
            let events = ledger.into_events()?;
            tx.commit()?;
            Ok((result, events, wiped, delivered))
        };
        let committed: Result<_> = commit();
        let (result, events, wiped, delivered) = committed.inspect_err(|_| writer.shelf.rolled_back())?;

        // Subscribers first: the roster must have shut out a removed node before links hear of anything.
        for (kind, subscriber) in &mut writer.subscribers {
            let concerns = |event: &&Event| !matches!(event, Event::Put(record) if record.kind != *kind);
            let events: Vec<_> = events.iter().filter(concerns).collect();
            if !events.is_empty() {
                subscriber(&events);
            }
        }
        let changed = writer.shelf.committed();
        if !changed.is_empty() || delivered {
            let mut catalog = self.catalog.write();
            catalog.update(changed);
            catalog.body_deliveries += u64::from(delivered);
            drop(catalog);
            writer.watchers.iter().for_each(|watcher| watcher());
        }
        if wiped {
            (writer.log_is_dirty, writer.may_reclaim) = (true, true);
            self.scrub(writer);
        }
        Ok(result)
    }

    /// Takes erased bytes out of the log and the checkpoints. A failure leaves that to [`maintain`](Self::maintain).
    fn scrub(&self, writer: &mut Writer) {
        if writer.log_is_dirty {
            let are_gone = self.remove_stray_checkpoints(&writer.db).is_ok();
            let _paused = self.readers.pause();
            writer.log_is_dirty = !(blobs::scrub_log(&writer.db).unwrap_or(false) && are_gone);
        }
    }
}
