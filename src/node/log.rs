//! The node's log: a file for each day, of which the last week's are kept.

use std::path::{Path, PathBuf};

use tracing_appender::rolling::{RollingFileAppender, Rotation};

const DIR: &str = "logs";
const KEPT_DAYS: usize = 7;

/// None if it cannot be opened, which must not keep a node from starting.
pub fn writer(home: &Path) -> Option<RollingFileAppender> {
    super::create_private_dir(&home.join(DIR)).ok()?;
    RollingFileAppender::builder()
        .rotation(Rotation::DAILY)
        .filename_suffix("log")
        .max_log_files(KEPT_DAYS)
        .build(home.join(DIR))
        .ok()
}

/// Oldest first.
pub fn files(home: &Path) -> Vec<PathBuf> {
    let mut files = Vec::from_iter(
        std::fs::read_dir(home.join(DIR)).into_iter().flatten().flatten().map(|entry| entry.path()),
    );
    files.sort();
    files
}
