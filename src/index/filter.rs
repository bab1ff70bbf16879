//! Picks out the memories that meet a set of conditions.

use jiff::Timestamp;

use super::entry::{project_term, session_term, tag_term};
use super::facets::{Class, Facets};
use super::{Entry, Index, Place};
use crate::agent::AgentId;
use crate::memory::record::days_between;
use crate::memory::{Category, Source};
use crate::text::Term;

/// Whose the messages of the bus are.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Mail {
    #[default]
    Senders,
    BothSides,
    Nobodys,
}

/// The default lets through every live memory.
#[derive(Clone, Default)]
pub struct Filter {
    pub agent: Option<AgentId>,
    pub category: Option<Category>,
    pub excluded: Vec<Category>,
    pub source: Option<Source>,
    pub project: Option<String>,
    pub tag: Option<String>,
    pub session: Option<String>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub exclude_stale: bool,
    pub include_hidden: bool,
    /// Leaves out the messages of conversations, whose categories mean little.
    pub without_turns: bool,
    pub mail: Mail,
    /// Trajectories are rated from 1 to 5, and other memories 0.
    pub ratings: Option<std::ops::RangeInclusive<u8>>,
}

impl Index {
    /// For each slot, whether `filter` lets it through.
    pub fn matching(&self, filter: &Filter) -> Vec<bool> {
        let agent = filter.agent.as_ref().map(|agent| self.agents.get(agent).map(|(number, _)| *number));
        let passes = |class: &Class| {
            !class.is_erased
                && (filter.include_hidden || !class.is_hidden)
                && (class.recipient.is_none() || filter.mail != Mail::Nobodys)
                && agent.is_none_or(|agent| {
                    agent == Some(class.agent)
                        || (filter.mail == Mail::BothSides && agent.is_some() && agent == class.recipient)
                })
                && filter
                    .category
                    .map_or_else(|| !filter.excluded.contains(&class.category), |it| it == class.category)
                && filter.ratings.as_ref().is_none_or(|ratings| ratings.contains(&class.rating))
                && filter.source.is_none_or(|source| source == class.source)
        };
        let (Facets { classes, class_of, times, .. }, now) = (&self.facets, Timestamp::now());
        let verdicts = Vec::from_iter(classes.iter().map(passes));
        let mut matching = Vec::from_iter(class_of.iter().map(|class| verdicts[*class as usize]));
        if filter.since.or(filter.until).is_some() {
            let [since, until] =
                [filter.since.unwrap_or(Timestamp::MIN), filter.until.unwrap_or(Timestamp::MAX)]
                    .map(Timestamp::as_microsecond);
            let is_within = |time: i64| (since <= time) & (time <= until);
            matching
                .iter_mut()
                .zip(times)
                .for_each(|(matches, [time, said])| *matches &= is_within(*time) | is_within(*said));
        }
        if filter.exclude_stale {
            let all = matching.iter_mut().zip(class_of).zip(times);
            all.for_each(|((matches, class), [_, said])| {
                *matches &= !classes[*class as usize].category.is_stale(days_between(*said, now))
            });
        }

        let labels = [
            filter.project.as_deref().map(project_term),
            filter.tag.as_deref().map(tag_term),
            filter.session.as_deref().map(session_term),
        ];
        for label in labels.into_iter().flatten() {
            matching = self.labelled(label, &matching);
        }
        if filter.without_turns {
            matching
                .iter_mut()
                .zip(&self.entries)
                .for_each(|(matches, entry)| *matches = *matches && !self.is_turn(entry));
        }
        matching
    }

    /// Those of the slots in `among` that have `label`.
    pub fn labelled(&self, label: Term, among: &[bool]) -> Vec<bool> {
        let mut labelled = vec![false; among.len()];
        self.keywords.slots_with(label).for_each(|slot| labelled[slot] = among[slot]);
        labelled
    }

    /// For each session, its first and last memory that `filter` lets through, and their number.
    pub fn spans(&self, filter: &Filter) -> Vec<(Place, Place, usize)> {
        let matching = self.matching(filter);
        let span = |turns: &[u32]| {
            let passing = turns.iter().map(|turn| *turn as usize).filter(|slot| matching[*slot]);
            let (first, last) = (passing.clone().next()?, passing.clone().next_back()?);
            Some((self.entries[first].place, self.entries[last].place, passing.count()))
        };
        self.sessions.all().filter_map(span).collect()
    }

    /// Whether it is a message of a conversation: a session's log, or one of its memories if most begin with one of a few speakers.
    pub fn is_turn(&self, entry: &Entry) -> bool {
        let is_said = |session| {
            entry.category == Category::SessionLog
                || (entry.speaker.is_some() && self.sessions.is_talk(session))
        };
        entry.is_live() && entry.rating == 0 && entry.session.is_some_and(is_said)
    }

    /// Whether `term` is the name of someone who speaks in a conversation.
    pub fn is_speaker(&self, term: Term) -> bool {
        let mut latest = self.keywords.slots_with(term).rev().take(16).map(|slot| &self.entries[slot]);
        latest.any(|entry| {
            entry.speaker == Some(term) && entry.session.is_some_and(|session| self.sessions.is_talk(session))
        })
    }

    /// The messages of each conversation, in order.
    pub fn conversations(&self) -> Vec<Vec<Place>> {
        let messages = |turns: &[u32]| {
            turns
                .iter()
                .map(|turn| &self.entries[*turn as usize])
                .filter(|it| self.is_turn(it))
                .map(|it| it.place)
                .collect()
        };
        self.sessions.all().map(messages).collect()
    }

    /// The live notes whose category nobody chose.
    pub fn guessed(&self) -> Vec<Place> {
        let notes = Filter { excluded: vec![Category::SessionLog], without_turns: true, ..Filter::default() };
        let entries = self.entries.iter().zip(self.matching(&notes));
        entries
            .filter(|(entry, is_note)| *is_note && entry.is_guessed)
            .map(|(entry, _)| entry.place)
            .collect()
    }

    pub fn places(&self, filter: &Filter) -> Vec<Place> {
        let entries = self.entries.iter().zip(self.matching(filter));
        entries.filter(|(_, matches)| *matches).map(|(entry, _)| entry.place).collect()
    }
}
