//! Breaks text into the passages and terms by which it is searched.

mod passages;
mod terms;
mod words;

pub use passages::{SPLITTER_VERSION, passages};
pub use terms::{Signature, Term, terms};
pub use words::words;

/// The first `limit` characters of `text`, with an ellipsis if there were more.
pub fn shortened(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

pub fn one_line(text: &str, limit: usize) -> String {
    shortened(text.trim(), limit).split_whitespace().collect::<Vec<_>>().join(" ")
}
