//! Breaks text into the passages and terms by which it is searched.

mod cues;
mod gist;
mod passages;
mod sentences;
mod terms;
mod words;

pub use cues::{Cue, Cues, strongest};
pub use gist::Gist;
pub use passages::{SPLITTER_VERSION, passages};
pub use sentences::{particulars, sentences, speaker_and_speech};
pub use terms::{Signature, Term, sought_in, subject_of, terms};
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

pub fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}
