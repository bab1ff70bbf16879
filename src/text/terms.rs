//! Words as the index knows them: stemmed, then hashed, so that the index holds no text.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashSet;
use foldhash::quality::FixedState;
use rust_stemmers::{Algorithm, Stemmer};
use serde::{Deserialize, Serialize};

use super::words;

/// Words that say little of a subject. `always` and `never` are here so that a rule finds its reversal.
const STOP_WORDS: &str = "a about after again all also always am an and any are as at be because been before \
    being both but by can could did do does doing during each for from had has have having he her here hers \
    him his how i if in into is it its just me more most my never no nor not of on once only or other our \
    ours out over own same she should so some such than that the their theirs them then there these they \
    this those through to too until up us very was we were what when where which while who whom whose why \
    will with would you your yours";
/// A hash is also found by this many of its first digits, as git shortens it.
const SHORT_HASH: usize = 7;
const CACHED_WORDS: usize = 1 << 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Term(u64);

impl Term {
    /// The term for a word from [`words`].
    pub fn of_word(word: &str) -> Self {
        static STOPS: LazyLock<HashSet<&str>> = LazyLock::new(|| STOP_WORDS.split(' ').collect());
        // Each word has one place, and takes it from whichever had it. A place holds the term, and the term mixed
        // with the spelling, so that halves written by two threads match no word.
        static KNOWN: [[AtomicU64; 2]; CACHED_WORDS] =
            [const { [const { AtomicU64::new(0) }; 2] }; CACHED_WORDS];
        let spelling = Self::of_spelling(word);
        if !word.bytes().all(|byte| byte.is_ascii_lowercase()) {
            return spelling;
        }
        let [mixed, known] = &KNOWN[(spelling.0 >> 1) as usize % CACHED_WORDS];
        let term = known.load(Relaxed);
        if mixed.load(Relaxed) == term.rotate_left(1) ^ spelling.0 {
            return Self(term);
        }
        let term = match STOPS.contains(word) {
            true => spelling.0 | 1,
            false => Self::of_spelling(&Stemmer::create(Algorithm::English).stem(word)).0,
        };
        known.store(term, Relaxed);
        mixed.store(term.rotate_left(1) ^ spelling.0, Relaxed);
        Self(term)
    }

    fn of_spelling(word: &str) -> Self {
        let mut hasher = FixedState::default().build_hasher();
        hasher.write(word.as_bytes());
        Self(hasher.finish() & !1)
    }

    /// A term that stands for a whole value of some `kind`, such as a project.
    pub fn of_label(kind: &str, value: impl Hash) -> Self {
        Self(FixedState::default().hash_one((kind, value)) & !1)
    }

    /// For an index on disk, where a rare clash costs only a wasted look.
    pub fn short(self) -> u32 {
        (self.0 >> 32) as u32
    }

    pub fn is_stop_word(self) -> bool {
        self.0 & 1 == 1
    }
}

/// The terms of `text`, in order and with repeats.
pub fn terms(text: &str) -> Vec<Term> {
    let mut terms = Vec::new();
    words(text, |word| {
        terms.push(Term::of_word(word));
        let is_hex = word.len() > SHORT_HASH && word.bytes().all(|byte| byte.is_ascii_hexdigit());
        if is_hex && !word.bytes().all(|byte| byte.is_ascii_digit()) {
            terms.push(Term::of_word(&word[..SHORT_HASH]));
        }
    });
    terms
}

/// Those that are not stop words.
pub fn subject_of(text: &str) -> BTreeSet<Term> {
    terms(text).into_iter().filter(|term| !term.is_stop_word()).collect()
}

/// The terms to search for: the subject, or the stop words if there is nothing else.
pub fn sought_in(query: &str) -> BTreeSet<Term> {
    Some(subject_of(query))
        .filter(|subject| !subject.is_empty())
        .unwrap_or_else(|| BTreeSet::from_iter(terms(query)))
}

/// A sketch of a short text's subject words, for telling cheaply how alike two texts are.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Signature([u64; 8]);

impl Signature {
    pub fn of(terms: &[Term]) -> Self {
        let mut bits = [0; 8];
        for term in terms.iter().filter(|term| !term.is_stop_word()) {
            let (word, bit) = Self::place_of(*term);
            bits[word] |= bit;
        }
        Self(bits)
    }

    fn place_of(term: Term) -> (usize, u64) {
        ((term.0 >> 61) as usize, 1 << (term.0 >> 55 & 63))
    }

    pub fn may_have(&self, term: Term) -> bool {
        let (word, bit) = Self::place_of(term);
        self.0[word] & bit != 0
    }

    /// From 0 for no word in common to 1 for all.
    pub fn likeness(&self, other: &Self) -> f32 {
        let shared =
            |a: &Self, b: &Self| a.0.iter().zip(b.0).map(|(a, b)| (a & b).count_ones()).sum::<u32>() as f32;
        shared(self, other) / (shared(self, self) * shared(other, other)).sqrt().max(1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forms_of_a_word_share_a_term_and_stop_words_are_marked() {
        assert_eq!(terms("Deploying migrations"), terms("deployed migration"));
        assert_ne!(terms("5433"), terms("5434"));
        let stops: Vec<_> = terms("never the cache").into_iter().map(Term::is_stop_word).collect();
        assert_eq!(stops, [true, true, false]);
    }
}
