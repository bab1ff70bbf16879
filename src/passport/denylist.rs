//! The owner's private terms, such as clients' names. The list is a file of this node, and is not replicated.

use std::collections::BTreeMap;
use std::ops::Range;

use regex::RegexBuilder;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, check_size};
use crate::input::loose;
use crate::node::Node;

const MAX_TERMS: usize = 2000;
const MAX_TERM_BYTES: usize = 200;

/// Each term, and what may stand in for it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Denylist {
    pub terms: BTreeMap<String, Option<String>>,
}

/// The body of `POST /passport/denylist`.
#[derive(Deserialize, JsonSchema)]
pub struct Denial {
    term: String,
    substitute: Option<String>,
    #[serde(default, deserialize_with = "loose::flag")]
    remove: bool,
}

pub fn change(node: &Node, Denial { term, substitute, remove }: Denial) -> Result<Denylist> {
    check_size(
        "the term with its substitute",
        term.len() + substitute.as_ref().map_or(0, String::len),
        MAX_TERM_BYTES,
    )?;
    let term = term.trim().to_lowercase();
    if !term.contains(char::is_alphanumeric) {
        return Err(Error::in_field("term", "it has no letter or digit"));
    }
    node.denylist.update(|list| {
        match (list.terms.remove(&term), remove) {
            (None, true) => return Err(Error::NotFound("that term is not on the list".into())),
            (_, true) => {}
            _ if list.terms.len() >= MAX_TERMS => {
                return Err(Error::TooLarge(format!("the list is limited to {MAX_TERMS} terms")));
            }
            _ => _ = list.terms.insert(term, substitute),
        }
        Ok(list.clone())
    })
}

impl Denylist {
    pub fn has(&self, denial: &Denial) -> bool {
        self.terms.contains_key(&denial.term.trim().to_lowercase())
    }

    /// Whole words in any case, however they are joined, in order and without overlaps. Each comes with its substitute.
    pub fn found_in(&self, text: &str) -> Vec<(Range<usize>, Option<&str>)> {
        let (lower, mut found) = (text.to_lowercase(), Vec::new());
        for (term, substitute) in &self.terms {
            let words =
                Vec::from_iter(term.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()));
            let pattern = words
                .iter()
                .all(|word| lower.contains(word))
                .then(|| RegexBuilder::new(&words.join(r"[\W_]{0,3}")).case_insensitive(true).build());
            let is_whole = |at: &Range<usize>| {
                let (before, after) =
                    (&text[..at.start], text[at.end..].strip_prefix('s').unwrap_or(&text[at.end..]));
                (!before.ends_with(|c: char| c.is_ascii_alphabetic())
                    || text[at.start..].starts_with(char::is_uppercase))
                    && !after.starts_with(|c: char| c.is_ascii_lowercase())
            };
            let matches =
                pattern.iter().flatten().flat_map(|pattern| pattern.find_iter(text)).map(|it| it.range());
            found.extend(matches.filter(is_whole).map(|at| (at, substitute.as_deref())));
        }
        found.sort_by_key(|(at, _)| (at.start, std::cmp::Reverse(at.end)));
        found.dedup_by(|later, earlier| later.0.start < earlier.0.end);
        found
    }

    /// None unless it has listed terms, and each has a substitute.
    pub fn substituted(&self, text: &str) -> Option<String> {
        let (found, mut clean) = (self.found_in(text), text.to_owned());
        for (at, substitute) in found.iter().rev() {
            clean.replace_range(at.clone(), (*substitute)?);
        }
        Some(clean).filter(|clean| !found.is_empty() && self.found_in(clean).is_empty())
    }
}
