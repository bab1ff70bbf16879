//! Ranks files for a query, and confirms each against its redacted text, so that a secret can neither be seen nor searched for.

use std::path::Path;

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::read::{path_terms, plain_text};
use super::store::{FileId, Store, Stored};
use super::{Librarian, Root};
use crate::error::{Result, check_size, within};
use crate::input::loose;
use crate::redact::redact;
use crate::text::{Term, one_line, words};

const MAX_QUERY_BYTES: usize = 4 << 10;
const MAX_TERMS: usize = 32;
const MAX_RESULTS: usize = 100;
/// Files with only some of the words are shown if fewer than this have them all.
const ENOUGH: usize = 3;
const MOST_CONFIRMED: usize = 500;
const SNIPPET_BYTES: usize = 240;

/// The body of `POST /librarian/find`.
#[derive(Deserialize, JsonSchema)]
pub struct FindRequest {
    #[serde(deserialize_with = "loose::text")]
    query: String,
    #[serde(default, deserialize_with = "loose::parsed")]
    max_results: Option<usize>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Files {
    pub files: Vec<Found>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Found {
    pub path: String,
    /// Empty for a file that is indexed by name.
    pub snippet: String,
    /// False if it is not there now, as when its drive is not mounted.
    pub available: bool,
}

impl Found {
    pub fn render(&self) -> String {
        format!("{}{}\n    {}", self.path, if self.available { "" } else { " (not there now)" }, self.snippet)
            .trim_end()
            .to_owned()
    }
}

pub fn find(librarian: &Librarian, request: &FindRequest) -> Result<Files> {
    check_size("the query", request.query.len(), MAX_QUERY_BYTES)?;
    let count = within("max_results", request.max_results.unwrap_or(10), 1..=MAX_RESULTS)?;
    let (roots, wanted) = (
        librarian.roots()?,
        Vec::from_iter(crate::text::sought_in(&request.query).into_iter().take(MAX_TERMS)),
    );
    let damaged = |error: anyhow::Error| {
        error.context("cannot read the index; `mnemo librarian index --full` makes it anew")
    };
    let candidates = rank(&librarian.path, &wanted).map_err(damaged)?.into_iter();
    Ok(Files {
        files: candidates
            .filter_map(|(file, held)| confirm(file, held, &wanted, &roots))
            .take(count)
            .collect(),
    })
}

/// The best first, each with how many of the terms it has.
fn rank(path: &Path, wanted: &[Term]) -> anyhow::Result<Vec<(Stored, usize)>> {
    let store = Store::open(path)?;
    store.hold_still()?;
    let (batches, mut scores) = (store.batches()?, HashMap::<FileId, (usize, f32)>::default());
    let total = batches.iter().map(|(_, size)| size).sum::<usize>() as f32;
    for term in wanted {
        let mut postings = Vec::new();
        batches.iter().try_for_each(|(batch, _)| store.postings(*batch, term.short(), &mut postings))?;
        let rarity = (total / postings.len() as f32).ln_1p();
        for (id, weight) in postings {
            let (held, score) = scores.entry(id).or_default();
            (*held, *score) = (*held + 1, *score + rarity * f32::from(weight));
        }
    }
    let mut ranked = Vec::from_iter(
        scores.into_iter().map(|(id, (held, score))| (held >= wanted.len(), score * held as f32, id, held)),
    );
    let better = |a: &(bool, f32, FileId, usize), b: &(bool, f32, FileId, usize)| {
        b.0.cmp(&a.0).then(b.1.total_cmp(&a.1)).then(a.2.cmp(&b.2))
    };
    if ranked.len() > MOST_CONFIRMED {
        ranked.select_nth_unstable_by(MOST_CONFIRMED, better);
        ranked.truncate(MOST_CONFIRMED);
    }
    ranked.sort_unstable_by(better);
    let (mut files, mut whole) = (Vec::new(), 0);
    for (has_all, _, id, held) in ranked {
        if !has_all && whole >= ENOUGH {
            break;
        }
        let Some(file) = store.file(id)? else { continue };
        whole += usize::from(has_all);
        files.push((file, held));
    }
    Ok(files)
}

/// None if a word that it was found by is only inside a secret, or no longer in it.
fn confirm(file: Stored, held: usize, wanted: &[Term], roots: &[Root]) -> Option<Found> {
    let path = Path::new(&file.path);
    let root = Root::of(path, roots)?;
    // The text of one that is not there cannot be checked, so it is found only by its path.
    let available = path.exists();
    let mut text = if root.names_only {
        String::new()
    } else {
        file.kept.or_else(|| plain_text(path).ok()).unwrap_or_default()
    };
    redact(&mut text);
    let bit = |term: Term| wanted.iter().position(|it| *it == term).map_or(0u32, |at| 1 << at);
    let (mut seen, mut best, mut start) = (0, (0, 0), 0);
    path_terms(&file.path[file.below..], |term, _| seen |= bit(term));
    while start < text.len() && best.0 < held as u32 {
        let end = text.ceil_char_boundary(start + SNIPPET_BYTES / 2);
        let end = text[end..]
            .find(|c: char| c.is_whitespace() || "。，,;".contains(c))
            .map_or(text.len(), |more| end + more);
        let mut here = 0;
        words(&text[start..end], |word| here |= bit(Term::of_word(word)));
        seen |= here;
        if here.count_ones() > best.0 {
            best = (here.count_ones(), start);
        }
        start = end;
    }
    let snippet =
        format!("{}{}", if best.1 > 0 { "…" } else { "" }, one_line(&text[best.1..], SNIPPET_BYTES));
    (seen.count_ones() as usize >= held).then_some(Found { path: file.path, snippet, available })
}
