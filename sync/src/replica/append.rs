//! Local writes, committed in groups.

use std::sync::{Arc, OnceLock};

use parking_lot::{Condvar, Mutex};

use super::error::{Result, StoreError};
use super::item::{Entry, Item};
use super::ledger::Ledger;
use super::read::{self, SALT_BYTES};
use super::{Durability, Replica};
use crate::{Attachment, BodyHash, Field, MAX_PAYLOAD_BYTES, NewRecord, Outcome, RecordId, Write};

/// One caller's writes, and the place for their result.
struct Pending {
    writes: Vec<Write>,
    result: Arc<OnceLock<Result<Vec<Outcome>>>>,
}

/// One caller at a time leads: it commits for everyone who has queued. The others wait for their results, not for the writer.
#[derive(Default)]
pub(super) struct Queue {
    pending: Mutex<Vec<Pending>>,
    is_led: Mutex<bool>,
    lead_ended: Condvar,
}

struct Lead<'a>(&'a Queue);

impl Queue {
    /// None if another caller has committed these writes meanwhile.
    fn join(&self, pending: Pending) -> Option<Lead<'_>> {
        let result = pending.result.clone();
        self.pending.lock().push(pending);
        let mut is_led = self.is_led.lock();
        self.lead_ended.wait_while(&mut is_led, |is_led| *is_led && result.get().is_none());
        result.get().is_none().then(|| {
            *is_led = true;
            Lead(self)
        })
    }
}

impl Drop for Lead<'_> {
    fn drop(&mut self) {
        *self.0.is_led.lock() = false;
        self.0.lead_ended.notify_all();
    }
}

impl Replica {
    /// Performs `writes` in order, all or none. On return they are on disk and every subscriber has seen
    /// them. Concurrent callers share one commit.
    pub fn append(&self, writes: Vec<Write>) -> Result<Vec<Outcome>> {
        if writes
            .iter()
            .any(|write| matches!(write, Write::Put(new) if new.payload.len() > MAX_PAYLOAD_BYTES))
        {
            return Err(StoreError::TooLarge);
        }
        let mine = Arc::new(OnceLock::new());
        if let Some(_lead) = self.queue.join(Pending { writes, result: mine.clone() }) {
            let mut writer = self.writer.lock();
            let group = std::mem::take(&mut *self.queue.pending.lock());
            let outcomes = self.transact(&mut writer, Durability::Flushed, |ledger, shelf| {
                let mut items = Vec::new();
                let outcomes = group
                    .iter()
                    .map(|pending| {
                        pending.writes.iter().map(|write| self.perform(ledger, write, &mut items)).collect()
                    })
                    .collect::<Result<Vec<Vec<Outcome>>>>()?;
                shelf.write(ledger.db, &items, &self.world)?;
                Ok(outcomes)
            });
            for (at, pending) in group.iter().enumerate() {
                pending
                    .result
                    .get_or_init(|| outcomes.as_ref().map(|all| all[at].clone()).map_err(Clone::clone));
            }
        }
        mine.get()
            .cloned()
            .unwrap_or_else(|| Err(StoreError::Database("a shared commit was abandoned".into())))
    }

    /// Stores attachments on the given twins, skipping any that are gone. They can be computed again,
    /// so this does not wait for the disk.
    pub fn attach(&self, attachments: &[(RecordId, BodyHash, Attachment)]) -> Result<()> {
        if attachments.iter().any(|(_, _, attachment)| attachment.data.len() > MAX_PAYLOAD_BYTES) {
            return Err(StoreError::TooLarge);
        }
        self.transact(&mut self.writer.lock(), Durability::Eventual, |ledger, _| {
            attachments.iter().try_for_each(|(id, hash, attachment)| ledger.attach(*id, *hash, attachment))
        })
    }

    /// Enters one write, and adds its item to `items` if it changed anything.
    fn perform(&self, ledger: &mut Ledger<'_>, write: &Write, items: &mut Vec<Item>) -> Result<Outcome> {
        let item = match write {
            Write::Put(new) => return self.put(ledger, new, items),
            Write::Edit { id, name, value } => {
                let seen =
                    read::fields(ledger.db, *id)?.get(name).map_or(0, |held| held.at.saturating_add(1));
                Item::Field(
                    *id,
                    name.clone(),
                    Field { at: self.world.now_ms().max(seen), value: value.clone() },
                )
            }
            Write::Replay { id, name, field } => Item::Field(*id, name.clone(), field.clone()),
            Write::Forget(id) => Item::Tombstone(*id),
        };
        let outcome = ledger.enter(&item)?;
        if outcome == Outcome::Written {
            items.push(item);
        }
        Ok(outcome)
    }

    fn put(&self, ledger: &mut Ledger<'_>, new: &NewRecord, items: &mut Vec<Item>) -> Result<Outcome> {
        // Checked first, because a write that is not made must leave no trace that peers would lack.
        for &id in new.sources.iter().chain([&new.id]) {
            if read::is_erased(ledger.db, id)? {
                return Ok(Outcome::Erased);
            }
        }
        if read::holds(ledger.db, new.id)? {
            return Ok(Outcome::Unchanged);
        }
        let body = [&self.world.random::<SALT_BYTES>()[..], &new.payload].concat();
        let entry =
            Entry { kind: new.kind.to_owned(), hash: read::hash_body(&body), sources: new.sources.clone() };
        let item = Item::Entry(new.id, entry);
        ledger.enter(&item)?;
        ledger.file_body(new.id, &body, &[])?;
        items.push(item);
        Ok(Outcome::Written)
    }
}
