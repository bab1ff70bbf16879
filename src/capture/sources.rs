//! Finds transcripts, and streams their records from where the last reading ended.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::Result;
use rusqlite::{Connection, OpenFlags};

/// A line with an image in it can be tens of megabytes. A longer one is counted as not understood.
const MAX_LINE_BYTES: u64 = 64 << 20;
const NOT_TRANSCRIPTS: [&str; 5] =
    [".checkpoint.", ".trajectory.", "history.jsonl", "session_index.jsonl", "-import-archive"];
const DATABASE: &str = "openclaw-agent.sqlite";

/// Where each host keeps its transcripts.
pub fn usual_roots() -> Vec<PathBuf> {
    let root = |variable, folder| {
        std::env::var_os(variable).map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(folder)))
    };
    let places = [
        ("CLAUDE_CONFIG_DIR", ".claude", "projects"),
        ("CODEX_HOME", ".codex", "sessions"),
        ("CODEX_HOME", ".codex", "archived_sessions"),
        ("OPENCLAW_STATE_DIR", ".openclaw", "agents"),
    ];
    places
        .into_iter()
        .filter_map(|(variable, folder, below)| Some(root(variable, folder)?.join(below)))
        .collect()
}

pub(super) fn is_database(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "sqlite")
}

/// A root that is a file is taken whatever its name.
pub(super) fn find(root: &Path) -> impl Iterator<Item = PathBuf> {
    let is_wanted = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_transcript = name.ends_with(".jsonl") || name.ends_with(".jsonl.zst") || name == DATABASE;
        let is_barred = NOT_TRANSCRIPTS.iter().any(|part| name.contains(part))
            || ["subagents", "tool-results"].contains(&&*name);
        entry.depth() == 0 || (!is_barred && (entry.file_type().is_dir() || is_transcript))
    };
    let entries = walkdir::WalkDir::new(root).max_depth(8).into_iter().filter_entry(is_wanted).flatten();
    entries.map(walkdir::DirEntry::into_path).filter(|path| path.is_file())
}

/// Tells a file from another that has taken its place.
pub(super) fn first_line_hash(path: &Path) -> io::Result<String> {
    let mut line = Vec::new();
    BufReader::new(File::open(path)?.take(4096)).read_until(b'\n', &mut line)?;
    Ok(blake3::hash(&line).to_hex()[..16].to_owned())
}

/// Gives `take` each whole line from `offset` on, with the offset after it, for as long as it returns true.
pub(super) fn read_lines(
    path: &Path,
    mut offset: u64,
    mut take: impl FnMut(&mut [u8], u64) -> Result<bool>,
) -> Result<()> {
    let mut file = File::open(path)?;
    let mut input: Box<dyn BufRead> = if path.extension().is_some_and(|extension| extension == "zst") {
        let mut unpacked = BufReader::with_capacity(1 << 20, zstd::Decoder::new(file)?);
        io::copy(&mut unpacked.by_ref().take(offset), &mut io::sink())?;
        Box::new(unpacked)
    } else {
        file.seek(SeekFrom::Start(offset))?;
        Box::new(BufReader::with_capacity(1 << 20, file))
    };
    let mut line = Vec::new();
    loop {
        line.clear();
        let mut length = input.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? as u64;
        if length == MAX_LINE_BYTES && !line.ends_with(b"\n") {
            length += input.skip_until(b'\n')? as u64;
            line = b"?\n".into();
        }
        // A last line without its line feed is taken only if it is already a whole record.
        let is_whole = line.ends_with(b"\n")
            || serde_json::from_slice::<serde::de::IgnoredAny>(&line).is_ok_and(|_| line.ends_with(b"}"));
        offset += length;
        if !is_whole || !take(&mut line, offset)? {
            return Ok(());
        }
    }
}

/// OpenClaw's store, which its gateway may be writing.
pub(super) struct Database(Connection);

impl Database {
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self(Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?))
    }

    /// Each session, with the number after its last event.
    pub fn sessions(&self) -> Result<Vec<(String, u64)>> {
        let mut select =
            self.0.prepare("SELECT session_id, max(seq) + 1 FROM transcript_events GROUP BY session_id")?;
        let rows = select.query_map([], |row| Ok((row.get(0)?, row.get::<_, i64>(1)?.unsigned_abs())))?;
        Ok(rows.collect::<rusqlite::Result<_>>()?)
    }

    pub fn is_unattended(&self, session: &str) -> bool {
        let key = self.0.query_row(
            "SELECT session_key FROM session_windows WHERE session_id = ?",
            [session],
            |row| row.get(0),
        );
        key.is_ok_and(|key: String| key.contains("subagent:") || key.contains("cron:"))
    }

    /// As [`read_lines`], with event numbers for offsets.
    pub fn read(
        &self,
        session: &str,
        from: u64,
        mut take: impl FnMut(&mut [u8], u64) -> Result<bool>,
    ) -> Result<()> {
        let packed = if self.0.column_exists(None, "transcript_events", "event_zstd")? {
            "event_zstd"
        } else {
            "NULL"
        };
        let query = format!(
            "SELECT seq, event_json, {packed} FROM transcript_events WHERE session_id = ? AND seq >= ? ORDER BY seq"
        );
        let mut select = self.0.prepare(&query)?;
        let mut rows = select.query((session, from.cast_signed()))?;
        while let Some(row) = rows.next()? {
            let mut event = row.get::<_, Option<String>>(1)?.unwrap_or_default().into_bytes();
            if let Some(packed) = row.get::<_, Option<Vec<u8>>>(2)? {
                _ = zstd::Decoder::new(&packed[..])?.take(MAX_LINE_BYTES).read_to_end(&mut event);
            }
            if !take(&mut event, row.get::<_, i64>(0)?.unsigned_abs() + 1)? {
                break;
            }
        }
        Ok(())
    }
}
