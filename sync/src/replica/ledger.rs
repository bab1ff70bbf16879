//! Enters items, bodies and attachments in the tables that reads use.
//!
//! Local writes and peers' deltas both pass through here. Each step is idempotent, and items commute,
//! so the tables depend only on which items have arrived.

use rusqlite::{Connection, OptionalExtension, params};

use super::error::Result;
use super::item::{Entry, Item};
use super::{blobs, checkpoint, read};
use crate::{Attachment, BodyHash, Event, Field, Outcome, RecordId};

/// The entries of one transaction.
pub(super) struct Ledger<'a> {
    pub db: &'a Connection,
    touched: Vec<RecordId>,
    erased: Vec<RecordId>,
    pub wiped: bool,
    /// Whether a peer delivered a body that was missing.
    pub delivered: bool,
}

/// What became of a body.
#[derive(PartialEq)]
pub(super) enum Filed {
    Stored,
    NotNeeded,
    /// No entry has this id and hash.
    Unmatched,
}

impl<'a> Ledger<'a> {
    pub fn new(db: &'a Connection) -> Self {
        Self { db, touched: Vec::new(), erased: Vec::new(), wiped: false, delivered: false }
    }

    pub fn enter(&mut self, item: &Item) -> Result<Outcome> {
        match item {
            Item::Entry(id, entry) => self.enter_record(*id, entry),
            Item::Field(id, name, field) => self.enter_field(*id, name, field),
            Item::Tombstone(id) => self.erase(*id),
        }
    }

    fn enter_record(&mut self, id: RecordId, entry: &Entry) -> Result<Outcome> {
        for &source in &entry.sources {
            self.db
                .prepare_cached("INSERT OR IGNORE INTO derivations VALUES (?, ?)")?
                .execute([source, id])?;
            if read::is_erased(self.db, source)? {
                self.erase(id)?;
            }
        }
        if read::is_erased(self.db, id)? {
            return Ok(Outcome::Erased);
        }
        if self.find(id, entry.hash)?.is_some() {
            return Ok(Outcome::Unchanged);
        }
        self.db
            .prepare_cached("INSERT INTO entries (id, hash, kind) VALUES (?, ?, ?)")?
            .execute(params![id, entry.hash, entry.kind])?;
        Ok(Outcome::Written)
    }

    fn enter_field(&mut self, id: RecordId, name: &str, field: &Field) -> Result<Outcome> {
        if read::is_erased(self.db, id)? {
            return Ok(Outcome::Erased);
        }
        if read::fields(self.db, id)?.get(name).is_some_and(|held| held >= field) {
            return Ok(Outcome::Unchanged);
        }
        self.db.prepare_cached("INSERT OR REPLACE INTO fields VALUES (?, ?, ?, ?)")?.execute(params![
            id,
            name,
            field.at,
            field.value
        ])?;
        self.touched.push(id);
        Ok(Outcome::Written)
    }

    fn erase(&mut self, id: RecordId) -> Result<Outcome> {
        let mut outcome = Outcome::Erased;
        let mut doomed = vec![id];
        while let Some(id) = doomed.pop() {
            if self.db.prepare_cached("INSERT OR IGNORE INTO erased VALUES (?)")?.execute([id])? == 0 {
                continue;
            }
            outcome = Outcome::Written;
            self.erased.push(id);
            self.wipe(id)?;
            let mut derived = self.db.prepare_cached("SELECT id FROM derivations WHERE source = ?")?;
            for id in derived.query_map([id], |row| row.get(0))? {
                doomed.push(id?);
            }
        }
        Ok(outcome)
    }

    fn wipe(&mut self, id: RecordId) -> Result<()> {
        checkpoint::note_erasure(self.db, id)?;
        let mut select = self.db.prepare_cached(
            "SELECT body FROM entries WHERE id = ?1 AND body > 0 UNION ALL
             SELECT blob FROM entries JOIN attachments USING (body) WHERE id = ?1",
        )?;
        for row in select.query_map([id], |row| row.get(0))?.collect::<rusqlite::Result<Vec<i64>>>()? {
            blobs::wipe(self.db, row)?;
            self.wiped = true;
        }
        for sql in [
            "DELETE FROM attachments WHERE body IN (SELECT body FROM entries WHERE id = ?)",
            "UPDATE entries SET body = 0 WHERE id = ?",
            "DELETE FROM fields WHERE id = ?",
        ] {
            self.db.prepare_cached(sql)?.execute([id])?;
        }
        Ok(())
    }

    /// The entry's row, and its body's.
    fn find(&self, id: RecordId, hash: BodyHash) -> Result<Option<(i64, Option<i64>)>> {
        let mut select = self.db.prepare_cached("SELECT row, body FROM entries WHERE id = ? AND hash = ?")?;
        Ok(select.query_row(params![id, hash], |row| Ok((row.get(0)?, row.get(1)?))).optional()?)
    }

    /// Stores `data` if an entry with its hash is waiting for it.
    pub fn file_body(&mut self, id: RecordId, data: &[u8], attachments: &[Attachment]) -> Result<Filed> {
        let (filed, body) = match self.find(id, read::hash_body(data))? {
            None if !read::is_erased(self.db, id)? => return Ok(Filed::Unmatched),
            None | Some((_, Some(0))) => return Ok(Filed::NotNeeded),
            Some((_, Some(body))) => (Filed::NotNeeded, body),
            Some((entry, None)) => {
                let body = blobs::insert(self.db, data)?;
                self.db
                    .prepare_cached("UPDATE entries SET body = ? WHERE row = ?")?
                    .execute([body, entry])?;
                self.touched.push(id);
                (Filed::Stored, body)
            }
        };
        for attachment in attachments {
            self.attach_to(id, body, attachment)?;
        }
        Ok(filed)
    }

    pub fn attach(&mut self, id: RecordId, hash: BodyHash, attachment: &Attachment) -> Result<()> {
        match self.find(id, hash)? {
            Some((_, Some(body @ 1..))) => self.attach_to(id, body, attachment),
            _ => Ok(()),
        }
    }

    fn attach_to(&mut self, id: RecordId, body: i64, attachment: &Attachment) -> Result<()> {
        let mut held = self.db.prepare_cached("SELECT 1 FROM attachments WHERE body = ? AND label = ?")?;
        if !held.exists(params![body, attachment.label])? {
            let blob = blobs::insert(self.db, &attachment.data)?;
            self.db.prepare_cached("INSERT INTO attachments VALUES (?, ?, ?)")?.execute(params![
                body,
                attachment.label,
                blob
            ])?;
            self.touched.push(id);
        }
        Ok(())
    }

    /// The change feed for everything entered.
    pub fn into_events(mut self) -> Result<Vec<Event>> {
        self.touched.dedup();
        let mut events: Vec<_> = self.erased.into_iter().map(Event::Erased).collect();
        let has_checkpoint = self.db.prepare_cached("SELECT 1 FROM checkpoints")?.exists([])?;
        for id in self.touched {
            if has_checkpoint {
                checkpoint::note_change(self.db, id)?;
            }
            events.extend(read::record(self.db, id)?.map(Event::Put));
        }
        Ok(events)
    }
}
