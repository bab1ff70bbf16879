//! Tells whether two texts say the same, by their words. It errs towards "no": one changed word can reverse a note.

use std::collections::BTreeSet;

use super::{Term, words};

/// Small words that change what is meant.
const PIVOTS: [&str; 16] = [
    "no", "not", "nor", "never", "always", "only", "before", "after", "until", "off", "up", "down",
    "without", "unless", "or", "longer",
];
const NEARLY_ALL: f32 = 0.8;
const MOST: f32 = 0.7;

pub struct Gist {
    /// Subject words and pivots, in order.
    sequence: Vec<Term>,
    pivots: BTreeSet<Term>,
    pub numbers: BTreeSet<Term>,
}

impl Gist {
    pub fn of(text: &str) -> Self {
        let mut gist = Self { sequence: Vec::new(), pivots: BTreeSet::new(), numbers: BTreeSet::new() };
        words(text, |word| {
            let (term, is_pivot) = (Term::of_word(word), PIVOTS.contains(&word));
            gist.pivots.extend(is_pivot.then_some(term));
            gist.numbers.extend(word.contains(|c: char| c.is_numeric()).then_some(term));
            gist.sequence.extend((is_pivot || !term.is_stop_word() || word.len() == 1).then_some(term));
        });
        gist
    }

    fn agrees_with(&self, other: &Self) -> bool {
        self.pivots == other.pivots && self.numbers == other.numbers && !self.sequence.is_empty()
    }

    /// Whether `other` says all of this in the same order, and little more.
    pub fn is_within(&self, other: &Self) -> bool {
        let mut rest = other.sequence.iter();
        self.agrees_with(other)
            && self.sequence.len() as f32 >= NEARLY_ALL * other.sequence.len() as f32
            && self.sequence.iter().all(|term| rest.any(|it| it == term))
    }

    /// Whether `other` has the same numbers and pivots, and most of these words.
    pub fn resembles(&self, other: &Self) -> bool {
        self.agrees_with(other) && self.share_in(other) >= MOST
    }

    /// The share of these words that `other` has too.
    pub fn share_in(&self, other: &Self) -> f32 {
        let theirs = BTreeSet::from_iter(&other.sequence);
        self.sequence.iter().filter(|term| theirs.contains(term)).count() as f32
            / self.sequence.len().max(1) as f32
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
            "The staging database is now listening on port 5433."
        ));
        for (a, b) in [
            ("Staging listens on 5433", "Staging listens on 5434"),
            ("Always squash commits when merging", "Never squash commits when merging"),
            ("Turn the nightly backup job on", "Turn the nightly backup job off"),
            ("Billing depends on search", "Search depends on billing"),
            ("The billing service is owned by team A", "The billing service is owned by team B"),
            ("?", "!"),
        ] {
            assert!(!is_within(a, b) && !is_within(b, a), "{a}");
        }
    }
}
