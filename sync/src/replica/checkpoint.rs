//! Lets a subscriber save what it has built, so that the next start replays only what has changed since.
//!
//! A checkpoint is a file beside the store, and counts only while a row of `checkpoints` names it. The commit that
//! erases a record which it covers drops that row, and the file goes before the erasure is acknowledged.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Seek};
use std::path::PathBuf;

use flate2::CrcWriter;
use rusqlite::{Connection, OptionalExtension, params};

use super::error::{Result, StoreError};
use super::{Cursor, Durability, Replica, read};
use crate::{Event, RecordId};

const BUFFER_BYTES: usize = 256 << 10;

/// Notes that a record has changed, if a checkpoint has it as it was.
pub(super) fn note_change(db: &Connection, id: RecordId) -> Result<()> {
    let note = "INSERT OR IGNORE INTO outdated
        SELECT kind, id FROM entries JOIN checkpoints USING (kind) WHERE id = ? AND row <= through";
    Ok(db.prepare_cached(note)?.execute([id]).map(drop)?)
}

pub(super) fn note_erasure(db: &Connection, id: RecordId) -> Result<()> {
    let disown = "DELETE FROM checkpoints
        WHERE EXISTS (SELECT 1 FROM entries WHERE id = ? AND kind = checkpoints.kind AND row <= through)";
    Ok(db.prepare_cached(disown)?.execute([id]).map(drop)?)
}

impl Replica {
    /// Saves the state of a subscriber to `kind`. No commit is made while `write` runs.
    pub fn checkpoint(
        &self,
        kind: &str,
        write: impl FnOnce(&mut BufWriter<CrcWriter<File>>) -> io::Result<()>,
    ) -> Result<()> {
        let (writer, name) = (&mut *self.writer.lock(), self.new_id());
        let save = || {
            fs::create_dir_all(self.checkpoint_dir())?;
            let file = File::create(self.checkpoint_dir().join(name.to_string()))?;
            let mut output = BufWriter::with_capacity(BUFFER_BYTES, CrcWriter::new(file));
            write(&mut output)?;
            io::Result::Ok(output.into_inner()?.crc().sum())
        };
        // It is not flushed: after a power cut, the checksum shows whether it is whole.
        let saved = save().map_err(|error| StoreError::Database(error.to_string())).and_then(|checksum| {
            self.transact(writer, Durability::Flushed, |ledger, _| {
                let insert =
                    "INSERT OR REPLACE INTO checkpoints SELECT ?, ?, ?, coalesce(max(row), 0) FROM entries";
                ledger.db.execute(insert, params![kind, name, checksum])?;
                Ok(ledger.db.execute("DELETE FROM outdated WHERE kind = ?", [kind]).map(drop)?)
            })
        });
        self.remove_stray_checkpoints(&writer.db).and(saved)
    }

    /// About how many records of `kind` a subscriber would be given if it resumed now.
    pub fn count_to_replay(&self, kind: &str) -> Result<usize> {
        let count = "SELECT count(*) + (SELECT count(*) FROM outdated WHERE kind = ?1) FROM entries
            WHERE kind = ?1 AND row > coalesce((SELECT through FROM checkpoints WHERE kind = ?1), 0)";
        self.readers
            .read(|db| Ok(db.prepare_cached(count)?.query_row([kind], |row| row.get::<_, u32>(0))? as usize))
    }

    /// As [`subscribe`](Self::subscribe). If `start` is given what `read` made of a checkpoint, its subscriber
    /// first hears only of what has changed since. A checkpoint that `read` refuses is removed.
    pub fn resume<T, S: FnMut(&[&Event]) + Send + 'static>(
        &self,
        kind: &'static str,
        read: impl FnOnce(&mut BufReader<File>) -> io::Result<T>,
        start: impl FnOnce(Option<T>) -> S,
    ) -> Result<()> {
        let writer = &mut *self.writer.lock();
        let select = "SELECT name, checksum, through FROM checkpoints WHERE kind = ?";
        let row = writer.db.query_row(select, [kind], |row| row.try_into()).optional()?;
        let load = |(name, checksum, through): (RecordId, u32, i64)| {
            let file = File::open(self.checkpoint_dir().join(name.to_string())).ok()?;
            let (mut input, mut sum) =
                (BufReader::with_capacity(BUFFER_BYTES, file), CrcWriter::new(io::sink()));
            io::copy(&mut input, &mut sum)
                .and_then(|_| input.rewind())
                .ok()
                .filter(|()| sum.crc().sum() == checksum)?;
            Some((read(&mut input).ok()?, Cursor(through)))
        };
        let (state, cursor) = row.and_then(load).unzip();
        let mut subscriber = start(state);
        if cursor.is_some() {
            let mut outdated = writer.db.prepare("SELECT id FROM outdated WHERE kind = ?")?;
            for id in outdated.query_map([kind], |row| row.get(0))? {
                read::record(&writer.db, id?)?
                    .into_iter()
                    .for_each(|record| subscriber(&[&Event::Put(record)]));
            }
        } else if row.is_some() {
            // On a full disk the row stays, and is refused again.
            _ = writer.db.execute("DELETE FROM checkpoints WHERE kind = ?", [kind]);
            _ = self.remove_stray_checkpoints(&writer.db);
        }
        self.follow(writer, kind, cursor.unwrap_or_default(), subscriber)
    }

    fn checkpoint_dir(&self) -> PathBuf {
        self.readers.path.with_extension("checkpoints")
    }

    pub(super) fn remove_stray_checkpoints(&self, db: &Connection) -> Result<()> {
        let mut is_named = db.prepare_cached("SELECT 1 FROM checkpoints WHERE name = ?")?;
        for file in fs::read_dir(self.checkpoint_dir()).into_iter().flatten().flatten() {
            let name = file.file_name().to_string_lossy().parse::<RecordId>();
            if name.map_or(Ok(false), |name| is_named.exists([name]).map(|is_named| !is_named))? {
                fs::remove_file(file.path()).map_err(|error| StoreError::Database(error.to_string()))?;
            }
        }
        Ok(())
    }
}
