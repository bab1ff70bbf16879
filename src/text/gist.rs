//! Tells whether two texts say the same, by their words. It errs towards "no": one changed word can reverse a note.

use std::collections::BTreeSet;

use super::{Term, words};

/// The only words that a text can gain or lose and still say the same.
const FILLERS: [&str; 9] = ["an", "the", "is", "are", "now", "currently", "also", "just", "please"];
const DENIALS: [&str; 8] = ["no", "not", "nor", "never", "cannot", "without", "avoid", "forbidden"];

pub struct Gist {
    /// Words, signs and the ends of sentences, in order.
    sequence: Vec<Term>,
    subject: BTreeSet<Term>,
    pub numbers: BTreeSet<Term>,
    pub is_denial: bool,
}

fn full_stop() -> Term {
    Term::of_label("sign", ".")
}

impl Gist {
    pub fn of(text: &str) -> Self {
        let mut gist = Self {
            sequence: Vec::new(),
            subject: BTreeSet::new(),
            numbers: BTreeSet::new(),
            is_denial: false,
        };
        for line in text.lines() {
            for token in line.split_whitespace() {
                gist.take(token);
            }
            gist.end_sentence();
        }
        gist
    }

    fn take(&mut self, token: &str) {
        words(token, |word| {
            let term = Term::of_word(word);
            self.is_denial |= DENIALS.contains(&word);
            self.numbers.extend(word.contains(char::is_numeric).then_some(term));
            self.subject.extend((!term.is_stop_word()).then_some(term));
            self.sequence.extend((!FILLERS.contains(&word)).then_some(term));
            // The stem of "deployed" is that of "deploying".
            self.sequence.extend(word.ends_with("ed").then(|| Term::of_label("sign", "past")));
        });
        let bare = token.trim_end_matches(['.', '!', ';', ',', ':', '。']);
        // In `-F`, `C++`, `>` or `v1/2`, each sign and capital counts.
        if bare.starts_with('-') || bare.contains(|c: char| !c.is_alphanumeric() && !"-'’\"“”`()".contains(c))
        {
            self.sequence.push(Term::of_label("sign", bare));
        }
        if token[bare.len()..].contains(['.', '!', ';', '。']) {
            self.end_sentence();
        }
    }

    fn end_sentence(&mut self) {
        if self.sequence.last().is_some_and(|last| *last != full_stop()) {
            self.sequence.push(full_stop());
        }
    }

    /// Whether `other` is this, perhaps with more sentences after it.
    pub fn is_within(&self, other: &Self) -> bool {
        !self.subject.is_empty() && other.sequence.starts_with(&self.sequence)
    }

    /// Whether `other` has all these words in this order, the same numbers, and a denial only if this has.
    pub fn is_said_in(&self, other: &Self) -> bool {
        let mut rest = other.sequence.iter();
        (self.is_denial, &self.numbers) == (other.is_denial, &other.numbers)
            && self.sequence.iter().all(|term| rest.any(|it| it == term))
    }

    /// The share of these subject words that `other` has too.
    pub fn share_in(&self, other: &Self) -> f32 {
        self.subject.intersection(&other.subject).count() as f32 / self.subject.len().max(1) as f32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rewording_is_within_but_a_change_of_meaning_is_not() {
        let is_within = |a, b| Gist::of(a).is_within(&Gist::of(b));
        assert!(is_within(
            "Staging database listens on port 5433",
            "The staging database is now listening on port 5433. Ask Ana for access."
        ));
        for (a, b) in [
            ("Staging listens on 5433", "Staging listens on 5434"),
            ("Always squash commits when merging", "Never squash commits when merging"),
            ("Turn the nightly backup job on", "Turn the nightly backup job off"),
            ("Billing depends on search", "Search depends on billing"),
            ("The billing service is owned by team A", "The billing service is owned by team B"),
            ("Alert when free disk > 10", "Alert when free disk < 10"),
            ("The offset is 5", "The offset is -5"),
            ("Copy the dump to staging", "Copy the dump from staging"),
            ("The nightly build fails on ARM", "The nightly build rarely fails on ARM"),
            ("Search logs with grep -f", "Search logs with grep -F"),
            ("The parser is written in C", "The parser is written in C++"),
            ("The cache is broken", "The cache was broken"),
            ("The fix is deploying", "The fix is deployed"),
            ("Deploy on Fridays", "Deploy on Fridays only when urgent"),
            ("?", "!"),
        ] {
            assert!(!is_within(a, b) && !is_within(b, a), "{a}");
        }
    }

    #[test]
    fn a_reversal_is_not_said_in_what_it_reverses() {
        let is_said = |a, b| Gist::of(a).is_said_in(&Gist::of(b));
        assert!(is_said("Prefer tabs over spaces", "From now on, prefer tabs over spaces."));
        assert!(!is_said("Prefer spaces over tabs", "Prefer tabs over spaces"));
        assert!(!is_said(
            "We chose MySQL for the orders database",
            "We chose Postgres for the orders database"
        ));
    }
}
