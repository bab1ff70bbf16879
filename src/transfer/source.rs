//! Tells what kind of thing is being imported, and turns it into the lines that `POST /import` takes. It only reads.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use serde_json::value::RawValue;

use super::split::{Item, items};
use super::{cortex, markdown, table};
use crate::input::decoded;

/// Where records go.
pub trait Sink {
    /// `what` names the kind in the plural. `line` is counted from 1.
    fn take(
        &mut self,
        what: &'static str,
        file: &Path,
        line: usize,
        record: Result<Box<RawValue>, String>,
    ) -> Result<()>;

    fn add(&mut self, what: &'static str, file: &Path, line: usize, record: &Value) -> Result<()> {
        self.take(what, file, line, Ok(serde_json::value::to_raw_value(record)?))
    }

    /// A file that cannot be read costs only itself.
    fn or_refuse<T>(&mut self, file: &Path, read: Result<T>) -> Result<Option<T>>
    where
        Self: Sized,
    {
        read.map_or_else(
            |error| self.take("files", file, 1, Err(format!("{error:#}"))).map(|()| None),
            |it| Ok(Some(it)),
        )
    }
}

pub fn ending(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub fn text_of(path: &Path) -> Result<String> {
    let text = crate::input::read_text(File::open(path)?);
    Ok(text
        .context("it is not UTF-8 or UTF-16 text; save it as UTF-8")?
        .replace("\r\n", "\n")
        .replace('\r', "\n"))
}

pub fn json_lines(bytes: impl std::io::Read, file: &Path, sink: &mut impl Sink) -> Result<()> {
    items(BufReader::new(decoded(bytes))).try_for_each(|item| {
        let Item { line, object } = item.with_context(|| format!("cannot read {}", file.display()))?;
        sink.take("records", file, line, object)
    })
}

/// `scratch` is a private folder.
pub fn read(path: &Path, scratch: &Path, sink: &mut impl Sink) -> Result<()> {
    if !path.is_dir() {
        let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        return match &*ending(path) {
            "csv" | "tsv" => table::csv(path, sink),
            "yaml" | "yml" => table::yaml(path, sink),
            "md" | "markdown" => markdown::read(path, sink),
            "sqlite3" => cortex::old_messages(path, scratch, sink),
            _ => json_lines(file, path, sink),
        };
    }
    let is_shown = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.')
    };
    let mut count = 0;
    for entry in walkdir::WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_shown) {
        let place = entry.as_ref().err().and_then(|error| error.path()).unwrap_or(path).to_owned();
        let Some(entry) = sink.or_refuse(&place, entry.map_err(Into::into))? else { continue };
        if ["md", "markdown"].contains(&&*ending(entry.path())) && entry.path().is_file() {
            markdown::read(entry.path(), sink)?;
            count += 1;
        }
    }
    ensure!(
        count > 0,
        "{} is neither a Mnemo Cortex data directory nor a folder of Markdown notes",
        path.display()
    );
    Ok(())
}
