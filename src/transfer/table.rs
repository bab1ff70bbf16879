//! Facts from a CSV or YAML file. Values stay text: `1.10` and `no` are not numbers or flags.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::json;

use super::source::{Sink, text_of};
use crate::input::from_yaml;

const NEEDED: [&str; 3] = ["entity", "attribute", "value"];
/// How far down a title may push the header.
const HEADER_WITHIN: usize = 50;

type Row = BTreeMap<String, Option<String>>;

#[derive(Deserialize)]
struct Seed {
    #[serde(alias = "Facts", alias = "FACTS")]
    facts: Option<Vec<Row>>,
}

fn column(name: &str) -> String {
    let name = name.trim().to_lowercase().replace([' ', '-'], "_");
    if name == "evidence" { "evidence_source".into() } else { name }
}

fn add(
    path: &Path,
    line: usize,
    row: impl IntoIterator<Item = (String, String)>,
    sink: &mut impl Sink,
) -> Result<()> {
    let mut fact = json!({"confidence": "verified", "evidence_source": "import"});
    let cells = BTreeMap::from_iter(row.into_iter().filter(|(_, cell)| !cell.trim().is_empty()));
    if cells.is_empty() {
        return Ok(());
    }
    if let Some(name) = NEEDED.iter().find(|name| !cells.contains_key(**name)) {
        return sink.take("facts", path, line, Err(format!("it has no {name}")));
    }
    for name in
        ["entity", "attribute", "value", "confidence", "evidence_source", "source_agent", "source_memory_id"]
    {
        let tidy = |cell: &String| if name == "confidence" { column(cell) } else { cell.trim().to_owned() };
        fact[name] = cells.get(name).map_or(fact[name].take(), |cell| json!(tidy(cell)));
    }
    sink.add("facts", path, line, &fact)
}

/// The separator is the one with which some row names the columns.
pub fn csv(path: &Path, sink: &mut impl Sink) -> Result<()> {
    let text = text_of(path).with_context(|| format!("cannot read {}", path.display()))?;
    for separator in *b",;\t|" {
        let reader = csv::ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.as_bytes());
        let mut rows = reader.into_records();
        let mut tops =
            rows.by_ref().take(HEADER_WITHIN).flatten().map(|row| Vec::from_iter(row.iter().map(column)));
        let Some(header) =
            tops.find(|names| NEEDED.iter().all(|needed| names.iter().any(|name| name == needed)))
        else {
            continue;
        };
        for row in rows {
            let row = row?;
            let line = row.position().map_or(0, |at| at.line() as usize);
            if row.iter().skip(header.len()).any(|cell| !cell.trim().is_empty()) {
                sink.take(
                    "facts",
                    path,
                    line,
                    Err("it has more cells than the header; put a value that holds the separator in quotes"
                        .into()),
                )?;
            } else if !row.iter().map(column).eq(header.iter().cloned()) {
                add(path, line, header.iter().cloned().zip(row.iter().map(str::to_owned)), sink)?;
            }
        }
        return Ok(());
    }
    bail!("{} has no row that names the columns entity, attribute and value", path.display())
}

/// A list of facts, alone or under `facts`. They are counted in place of lines.
pub fn yaml(path: &Path, sink: &mut impl Sink) -> Result<()> {
    let read = || {
        let text = text_of(path)?;
        let is_list = from_yaml::<serde_json::Value>(&text)?.is_array();
        if is_list {
            from_yaml(&text)
        } else {
            from_yaml::<Seed>(&text)?.facts.context("it has no list `facts`")
        }
    };
    let rows: Vec<Row> = read().with_context(|| format!("cannot read {}", path.display()))?;
    (1..).zip(rows).try_for_each(|(number, row)| {
        add(path, number, row.into_iter().map(|(name, cell)| (column(&name), cell.unwrap_or_default())), sink)
    })
}
