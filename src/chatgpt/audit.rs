//! A line for each call to the gate, refused ones too. One earlier file is kept.

use std::io::Write;
use std::path::PathBuf;

use serde_json::json;

pub struct Audit {
    pub path: PathBuf,
    pub rotate_bytes: u64,
}

impl Audit {
    pub(super) fn note(&self, operation: &str, size: usize, mut snippet: String, status: u16) {
        crate::redact::redact(&mut snippet);
        let snippet = crate::text::one_line(&snippet, 80);
        let line = json!({"ts": jiff::Timestamp::now(), "op": operation, "size": size, "snippet": snippet, "status": status});
        if self.path.metadata().is_ok_and(|log| log.len() >= self.rotate_bytes) {
            _ = std::fs::rename(&self.path, format!("{}.1", self.path.display()));
        }
        let file = std::fs::File::options().create(true).append(true).open(&self.path);
        if let Err(error) = file.and_then(|mut file| file.write_all(format!("{line}\n").as_bytes())) {
            tracing::warn!("cannot write {}: {error}", self.path.display());
        }
    }
}
