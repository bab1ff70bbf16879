//! All the assertions about one fact, and the value that follows from them.
//!
//! The value is a function of the set alone. The bookkeeping here only saves reading the whole set for
//! each write.

use std::collections::{BTreeMap, BTreeSet};

use mnemo_sync::RecordId;

use super::assertion::{Assertion, Confidence, Effect};

#[derive(Default)]
pub struct Thread {
    all: BTreeMap<RecordId, Assertion>,
    /// For each id, how many of the assertions held replace it.
    replacers: BTreeMap<RecordId, usize>,
    /// Accepted assertions and demotions that nothing replaces.
    unreplaced: BTreeSet<RecordId>,
    by_depth: BTreeSet<(u64, jiff::Timestamp, RecordId)>,
}

/// One value that unreplaced assertions give to the fact.
pub struct Standing<'a> {
    /// The assertion by which it competes.
    pub id: RecordId,
    pub strongest: &'a Assertion,
    /// `False` if it has been demoted.
    pub confidence: Confidence,
    /// The latest word on it: a reassertion or a demotion.
    pub latest: &'a Assertion,
}

impl Thread {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn get(&self, id: RecordId) -> Option<&Assertion> {
        self.all.get(&id)
    }

    pub fn insert(&mut self, id: RecordId, assertion: Assertion) {
        self.remove(id);
        for old in &assertion.replaces {
            *self.replacers.entry(*old).or_default() += 1;
            self.unreplaced.remove(old);
        }
        self.by_depth.insert((assertion.depth, assertion.at, id));
        self.all.insert(id, assertion);
        self.reconsider(id);
    }

    /// Leaves the thread as if the assertion had never arrived.
    pub fn remove(&mut self, id: RecordId) {
        let Some(assertion) = self.all.remove(&id) else { return };
        self.unreplaced.remove(&id);
        self.by_depth.remove(&(assertion.depth, assertion.at, id));
        for old in assertion.replaces {
            self.replacers.entry(old).and_modify(|count| *count -= 1);
            self.reconsider(old);
        }
    }

    fn reconsider(&mut self, id: RecordId) {
        let counts = self.all.get(&id).is_some_and(|it| it.is_accepted() || it.effect == Effect::Demoted);
        if counts && self.replacers.get(&id).is_none_or(|&count| count == 0) {
            self.unreplaced.insert(id);
        }
    }

    /// Every assertion, the latest first.
    pub fn history(&self) -> impl Iterator<Item = (RecordId, &Assertion)> {
        self.by_depth.iter().rev().map(|(_, _, id)| (*id, &self.all[id]))
    }

    /// The accepted assertions that nothing replaces.
    pub fn heads(&self) -> impl Iterator<Item = (RecordId, &Assertion)> {
        self.unreplaced.iter().map(|id| (*id, &self.all[id])).filter(|(_, assertion)| assertion.is_accepted())
    }

    /// The demotions of `value` that no later one replaces.
    pub fn demotions_of(&self, value: &str) -> impl Iterator<Item = (RecordId, &Assertion)> {
        let unreplaced = self.unreplaced.iter().map(|id| (*id, &self.all[id]));
        unreplaced.filter(move |(_, it)| it.effect == Effect::Demoted && self.value_of(it) == Some(value))
    }

    /// The value that an assertion gives or strikes. None if every assertion that it struck is gone.
    pub fn value_of<'a>(&'a self, assertion: &'a Assertion) -> Option<&'a str> {
        match assertion.effect {
            Effect::Demoted => {
                assertion.strikes.iter().find_map(|id| self.all.get(id)).map(|struck| &*struck.value)
            }
            _ => Some(&assertion.value),
        }
    }

    /// The competing values, the winner first.
    pub fn standings(&self) -> Vec<Standing<'_>> {
        let mut heads: Vec<_> = self.heads().map(|(id, head)| self.standing_of(id, head)).collect();
        heads.sort_by_key(|head| std::cmp::Reverse((head.confidence, head.strongest.at, head.id)));
        let mut standings: Vec<Standing<'_>> = Vec::new();
        for head in heads {
            match standings.iter_mut().find(|standing| standing.strongest.value == head.strongest.value) {
                Some(same)
                    if head.confidence > Confidence::False && head.latest.depth > same.latest.depth =>
                {
                    same.latest = head.latest;
                }
                Some(_) => {}
                None => standings.push(head),
            }
        }
        standings
    }

    fn standing_of<'a>(&'a self, id: RecordId, head: &'a Assertion) -> Standing<'a> {
        let striking =
            self.demotions_of(&head.value).filter(|(demotion, _)| !head.overrules.contains(demotion));
        match striking.max_by_key(|(id, demotion)| (demotion.at, *id)) {
            Some((_, latest)) => Standing { id, strongest: head, confidence: Confidence::False, latest },
            None => Standing { id, strongest: head, confidence: head.confidence, latest: head },
        }
    }

    pub fn winner(&self) -> Option<Standing<'_>> {
        self.standings().into_iter().next()
    }
}
