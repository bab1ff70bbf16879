//! Numbered texts that are shown to a model, and the check that what it says of them comes from them.

use std::collections::BTreeSet;
use std::ops::Range;

use serde_json::{Value, json};

use crate::text::{Gist, Term, sentences, subject_of};

/// What JSON adds to each text.
const OVERHEAD_CHARS: usize = 20;
/// A claim must have this share of its words in what it rests on.
const SUPPORT: f32 = 0.4;
/// Two sentences with this share of their words in common speak of one thing.
const SAME_SUBJECT: f32 = 0.7;

pub struct Exhibits {
    texts: Vec<String>,
    subjects: Vec<BTreeSet<Term>>,
}

/// Positions among the exhibits.
pub struct Grounds {
    /// Those that show the claim to be so.
    pub cited: Vec<usize>,
    /// Those and every other from which it may have taken a word. It must be erased with any of them.
    pub drawn_on: Vec<usize>,
}

/// Runs of `texts` that each fit one prompt.
pub fn batches<'a>(texts: impl IntoIterator<Item = &'a str>, chars: usize, most: usize) -> Vec<Range<usize>> {
    let (mut batches, mut used) = (Vec::<Range<usize>>::new(), 0);
    for (at, size) in texts.into_iter().map(|text| text.len() + OVERHEAD_CHARS).enumerate() {
        match batches.last_mut().filter(|batch| batch.len() < most && used + size <= chars) {
            Some(batch) => (batch.end, used) = (at + 1, used + size),
            None => {
                batches.push(at..at + 1);
                used = size;
            }
        }
    }
    batches
}

impl Exhibits {
    pub fn new(texts: impl IntoIterator<Item = String>) -> Self {
        let texts = Vec::from_iter(texts);
        Self { subjects: texts.iter().map(|text| subject_of(text)).collect(), texts }
    }

    pub fn shown(&self) -> Value {
        (1..).zip(&self.texts).map(|(n, text): (usize, _)| json!({"n": n, "text": text})).collect()
    }

    /// None if the claim has a number that those it cites lack, has too few of their words, or reverses them. A model's
    /// `numbers` are often wrong, so they count only where the words agree.
    pub fn ground(&self, claim: &str, numbers: &[i64]) -> Option<Grounds> {
        let (subject, all) = (subject_of(claim), 0..self.texts.len());
        let shared = |at: &usize| self.subjects[*at].intersection(&subject).count();
        let is_in = |term: &Term, among: &[usize]| among.iter().any(|at| self.subjects[*at].contains(term));
        let supports = |among: &[usize]| {
            subject.iter().filter(|term| is_in(term, among)).count() as f32 >= SUPPORT * subject.len() as f32
        };
        let mut cited =
            Vec::from_iter(all.clone().filter(|at| numbers.contains(&(*at as i64 + 1)) && shared(at) > 0));
        if !supports(&cited) {
            cited = Vec::from_iter(all.clone().max_by_key(shared));
        }
        let borrowed = Vec::from_iter(subject.iter().filter(|term| !is_in(term, &cited)));
        let lends =
            |at: &usize| cited.contains(at) || borrowed.iter().any(|term| self.subjects[*at].contains(term));
        let drawn_on = Vec::from_iter(all.filter(lends));
        let is_sound = subject.len() >= 2
            && supports(&cited)
            && Gist::of(claim).numbers.iter().all(|term| is_in(term, &cited))
            && !self.is_reversed(claim, &cited);
        is_sound.then_some(Grounds { cited, drawn_on })
    }

    /// Whether a sentence of the claim denies what all its likes among `cited` affirm, or the other way round.
    fn is_reversed(&self, claim: &str, cited: &[usize]) -> bool {
        let said = Vec::from_iter(cited.iter().flat_map(|at| sentences(&self.texts[*at])).map(spoken));
        sentences(claim).map(spoken).any(|ours| {
            let mut likes = said.iter().filter(|it| it.share_in(&ours) >= SAME_SUBJECT).peekable();
            likes.peek().is_some() && likes.all(|it| it.is_denial != ours.is_denial)
        })
    }
}

/// Without the date, agent or speaker before it.
fn spoken(sentence: &str) -> Gist {
    Gist::of(sentence.rsplit_once(": ").map_or(sentence, |(_, speech)| speech))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_claim_rests_on_what_holds_its_words_whatever_it_cites() {
        let exhibits = Exhibits::new(
            ["Moved billing to port 8443", "Lunch was late", "The auditor is Quill"].map(String::from),
        );
        let ground =
            |claim, numbers: &[i64]| exhibits.ground(claim, numbers).map(|it| (it.cited, it.drawn_on));
        assert_eq!(ground("Billing moved to 8443", &[2, 9, -1]), Some((vec![0], vec![0])));
        assert_eq!(ground("Billing moved to 8443 for Quill", &[1]), Some((vec![0], vec![0, 2])));
        assert_eq!(ground("Billing moved to 9000", &[1]), None);
        assert_eq!(ground("The rocket launch slipped", &[1]), None);
        assert_eq!(ground("The auditor is Quill, on 8443", &[3]), None);
        assert_eq!(ground("Billing was never moved to port 8443", &[1]), None);
    }
}
