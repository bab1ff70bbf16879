//! A file's opening text, and the terms by which it is found.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use foldhash::HashMap;

use super::documents;
use super::walk::Listed;
use crate::text::{Term, words};

pub const OPENING_BYTES: usize = 16 << 10;
/// How often a word counts as said if it is in the name, or in the name of a folder.
const NAME_WEIGHT: u32 = 8;
const FOLDER_WEIGHT: u32 = 4;
/// A word of the name is also found by its start, from this many letters.
const PREFIX_BYTES: usize = 3;
/// These are not opened, since they hold no plain text.
const BINARY_ENDINGS: &str = "png jpg jpeg gif webp heic ico mp3 mp4 mov mkv wav gz xz zst bz2 zip jar so a o rlib pyc mo class wasm ttf otf woff woff2";
const K1: f32 = 3.0;
const B: f32 = 0.5;
const USUAL_WORDS: f32 = 1000.0;

pub struct Reading {
    /// Each term's key, and its weight in this file.
    pub terms: Vec<(u32, u8)>,
    /// A document's text, redacted. Plain text is read again when it is wanted.
    pub kept: Option<String>,
    pub is_unreadable: bool,
}

/// Empty for a binary file, a dot-file, or what is no longer a plain file.
pub fn plain_text(path: &Path) -> io::Result<String> {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_binary =
        name.rsplit_once('.').is_some_and(|(_, ending)| BINARY_ENDINGS.split(' ').any(|it| it == ending));
    if is_binary || name.starts_with('.') || !path.symlink_metadata()?.is_file() {
        return Ok(String::new());
    }
    let mut bytes = Vec::with_capacity(OPENING_BYTES);
    File::open(path)?.take(OPENING_BYTES as u64).read_to_end(&mut bytes)?;
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    Ok(if text.contains('\0') {
        String::new()
    } else {
        opening(&text, bytes.len() == OPENING_BYTES).to_owned()
    })
}

/// Without the word that was cut, since half a secret would not be recognised.
pub fn opening(text: &str, is_cut: bool) -> &str {
    let start = &text[..text.floor_char_boundary(OPENING_BYTES)];
    if is_cut || start.len() < text.len() {
        start.trim_end_matches(|c: char| c.is_ascii_graphic() && c != ',')
    } else {
        start
    }
}

/// Calls `found` with each term of the file's name and folders, and its weight.
pub fn path_terms(path: &str, mut found: impl FnMut(Term, u32)) {
    let (folders, name) = path.rsplit_once(std::path::is_separator).unwrap_or(("", path));
    folders
        .split(std::path::is_separator)
        .for_each(|folder| words(folder, |word| found(Term::of_word(word), FOLDER_WEIGHT)));
    words(name, |word| {
        found(Term::of_word(word), NAME_WEIGHT);
        let ends = (PREFIX_BYTES..word.len().min(12)).filter(|end| word.is_char_boundary(*end));
        ends.for_each(|end| found(Term::of_word(&word[..end]), 1));
    });
}

pub fn read(file: &Listed, gives_up: &impl Fn() -> bool) -> Reading {
    let (path, is_document) = (Path::new(&file.path), documents::is_document(&file.path));
    let text = match (file.names_only, is_document) {
        (true, _) => Some(String::new()),
        (_, true) => documents::text_of(path, gives_up).ok(),
        _ => plain_text(path).ok(),
    };
    let (is_unreadable, text) = (text.is_none(), text.unwrap_or_default());
    let (mut said, mut length) =
        (HashMap::<Term, f32>::with_capacity_and_hasher(text.len() / 12, Default::default()), 0);
    words(&text, |word| {
        *said.entry(Term::of_word(word)).or_default() += 1.0;
        length += 1;
    });
    // However often the text says a word, the name says it louder.
    let shortness = 1.0 / (1.0 - B + B * length as f32 / USUAL_WORDS).max(0.75);
    said.values_mut().for_each(|count| *count = (*count * shortness).min(5.0));
    path_terms(&file.path[file.below..], |term, weight| *said.entry(term).or_default() += weight as f32);
    let weighed = said.into_iter().map(|(term, said)| (term.short(), (255.0 * said / (said + K1)) as u8));
    Reading { terms: weighed.collect(), kept: is_document.then_some(text), is_unreadable }
}
