//! Writes results to standard output, and everything else to standard error.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Common;
use super::client::Reply;
pub use crate::client::Unwritten;
pub use crate::text::{counted, one_line};

impl Common {
    /// Prints a route's answer: as it came for `--json`, and otherwise as `render` puts it.
    pub(super) fn show<T: DeserializeOwned>(
        &self,
        reply: &Reply,
        render: impl FnOnce(&T) -> String,
    ) -> Result<T> {
        let value = reply.read()?;
        print(&if self.json {
            String::from_utf8_lossy(&reply.0).into_owned()
        } else {
            harmless(&render(&value))
        })?;
        Ok(value)
    }

    pub(super) fn show_value<T: Serialize + DeserializeOwned>(
        &self,
        value: &T,
        render: impl FnOnce(&T) -> String,
    ) -> Result<()> {
        self.show(&Reply(serde_json::to_vec(value)?), render).map(drop)
    }

    /// Tells a person something that `--json` has in its fields.
    pub(super) fn remark(&self, text: &str) {
        if !self.json {
            note(text);
        }
    }
}

fn print(text: &str) -> Result<(), Unwritten> {
    if text.is_empty() { Ok(()) } else { writeln!(io::stdout().lock(), "{text}").map_err(Unwritten) }
}

pub fn note(text: &str) {
    _ = writeln!(io::stderr(), "{}", harmless(text));
}

/// Fails, saying what was `spared`, unless the answer on standard input is yes.
pub fn confirm(question: &str, spared: &str) -> Result<()> {
    note(&format!("{question} [y/N]"));
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
    ensure!(["y", "yes"].contains(&&*answer.trim().to_lowercase()), "{spared}; answer y, or add --yes");
    Ok(())
}

/// Stored text must not be able to move the cursor or retitle the terminal.
fn harmless(text: &str) -> String {
    text.replace("\r\n", "\n").replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}")
}

/// A bar, or without a `total` a counter. It shows only on a terminal, and goes when it is dropped.
pub fn progress(what: &'static str, total: Option<u64>) -> ProgressBar {
    let template = if total.is_some() { "{prefix} {wide_bar} {pos}/{len} {eta}" } else { "{prefix} {pos}" };
    bar(what, template, total)
}

pub fn progress_in_bytes(what: &'static str) -> ProgressBar {
    bar(what, "{prefix} {bytes}", None)
}

fn bar(what: &'static str, template: &str, total: Option<u64>) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("a valid template");
    ProgressBar::new(total.unwrap_or(0))
        .with_style(style)
        .with_prefix(what)
        .with_finish(ProgressFinish::AndClear)
}

/// Has `write` fill the file at `path`, and returns its size too. An earlier file stays until the new one is whole.
pub fn write_whole<T>(path: &Path, write: impl FnOnce(&mut File) -> Result<T>) -> Result<(T, u64)> {
    let unwritable = || format!("cannot write {}", path.display());
    if path.exists() && !path.is_file() {
        return Ok((write(&mut File::create(path).with_context(unwritable)?)?, 0));
    }
    let dir = path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut draft = tempfile::NamedTempFile::new_in(dir).with_context(unwritable)?;
    let result = write(draft.as_file_mut())?;
    draft.as_file().sync_all().with_context(unwritable)?;
    Ok((result, draft.persist(path).with_context(unwritable)?.metadata()?.len()))
}

pub fn local_time(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M").to_string()
}

pub fn indented(text: &str) -> String {
    text.lines().map(|line| format!("    {line}")).collect::<Vec<_>>().join("\n")
}

/// Rows with their columns lined up.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let widths: [usize; N] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:0$}  ", width.min(60)));
        cells.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
