//! The one table that holds erasable bytes, and how they leave the disk.
//!
//! Rows are only appended, and erased by overwriting them with as many zeros. Deleting is not enough,
//! even with `secure_delete`: it makes SQLite move neighbouring rows between pages, and the copies that
//! a move leaves behind outlive those rows' own deletion.

use rusqlite::Connection;

use super::error::Result;

/// Less dead space than this is not worth rewriting the table for.
const MIN_RECLAIM_BYTES: i64 = 4 << 20;

pub(super) fn insert(db: &Connection, data: &[u8]) -> Result<i64> {
    Ok(db.prepare_cached("INSERT INTO blobs (data) VALUES (?)")?.insert([data])?)
}

pub(super) fn wipe(db: &Connection, row: i64) -> Result<()> {
    db.prepare_cached("UPDATE blobs SET data = zeroblob(length(data)) WHERE row = ?")?.execute([row])?;
    db.prepare_cached(
        "UPDATE local SET wiped_bytes = wiped_bytes + (SELECT length(data) FROM blobs WHERE row = ?)",
    )?
    .execute([row])?;
    Ok(())
}

/// Empties the write-ahead log, which still holds the pages from before a wipe.
/// Returns false if another program's open transaction prevented it.
pub(super) fn scrub_log(db: &Connection) -> Result<bool> {
    // A backup's transaction may last minutes, and all reads and writes would wait with this.
    db.busy_timeout(std::time::Duration::from_millis(10))?;
    let is_busy = db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0));
    db.busy_timeout(super::schema::BUSY_TIMEOUT)?;
    Ok(!is_busy?)
}

/// Frees the space of wiped rows for reuse once they are a third of the file, by copying the live ones
/// to a new table. Returns whether it did.
pub(super) fn reclaim(db: &mut Connection) -> Result<bool> {
    let worthwhile: bool = db.query_row(
        "SELECT wiped_bytes > max(?, (page_count - freelist_count) * page_size / 3)
         FROM local, pragma_page_count, pragma_freelist_count, pragma_page_size",
        [MIN_RECLAIM_BYTES],
        |row| row.get(0),
    )?;
    if worthwhile {
        let tx = db.transaction()?;
        tx.execute_batch(
            "CREATE TABLE live_blobs (row INTEGER PRIMARY KEY, data BLOB NOT NULL);
             INSERT INTO live_blobs SELECT row, data FROM blobs
                 WHERE row IN (SELECT body FROM entries UNION ALL SELECT blob FROM attachments) ORDER BY row;
             DROP TABLE blobs;
             ALTER TABLE live_blobs RENAME TO blobs;
             UPDATE local SET wiped_bytes = 0;",
        )?;
        tx.commit()?;
    }
    Ok(worthwhile)
}
