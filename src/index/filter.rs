//! Picks out the memories that meet a set of conditions.

use foldhash::HashSet;
use jiff::Timestamp;
use mnemo_sync::RecordId;

use super::entry::{project_term, session_term, tag_term};
use super::{Entry, Index, Place};
use crate::agent::AgentId;
use crate::memory::record::days_between;
use crate::memory::{Category, Source};
use crate::text::Term;

const LEAST_TURNS: usize = 6;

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
        let micros = |time: Option<Timestamp>, open| time.unwrap_or(open).as_microsecond();
        let period = micros(filter.since, Timestamp::MIN)..=micros(filter.until, Timestamp::MAX);
        let now = Timestamp::now();
        let turns = filter.without_turns.then(|| self.turns());
        let passes = |entry: &Entry| {
            !entry.is_erased
                && (filter.include_hidden || !entry.is_hidden)
                && (entry.mail.is_none() || filter.mail != Mail::Nobodys)
                && agent.is_none_or(|agent| {
                    agent == Some(entry.agent)
                        || entry
                            .mail
                            .is_some_and(|(to, _)| filter.mail == Mail::BothSides && agent == Some(to))
                })
                && filter
                    .category
                    .map_or_else(|| !filter.excluded.contains(&entry.category), |it| it == entry.category)
                && filter.ratings.as_ref().is_none_or(|ratings| ratings.contains(&entry.rating))
                && turns.as_ref().is_none_or(|turns| !turns.contains(&entry.place.id))
                && filter.source.is_none_or(|source| source == entry.source)
                && (period.contains(&entry.place.time) || period.contains(&entry.last_said))
                && !(filter.exclude_stale && entry.category.is_stale(days_between(entry.last_said, now)))
        };
        let mut matching: Vec<_> = self.entries.iter().map(passes).collect();

        let labels = [
            filter.project.as_deref().map(project_term),
            filter.tag.as_deref().map(tag_term),
            filter.session.as_deref().map(session_term),
        ];
        for label in labels.into_iter().flatten() {
            matching = self.labelled(label, &matching);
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
        let mut spans = foldhash::HashMap::default();
        for (entry, _) in self
            .entries
            .iter()
            .zip(self.matching(filter))
            .filter(|(it, matches)| *matches && it.session.is_some())
        {
            let (first, last, count) = spans.entry(entry.session).or_insert((entry.place, entry.place, 0));
            (*first, *last, *count) = (entry.place.min(*first), entry.place.max(*last), *count + 1);
        }
        spans.into_values().collect()
    }

    /// The messages of each conversation, in order: a session's logs, or its memories if most begin with one of a few speakers.
    pub fn conversations(&self) -> Vec<Vec<Place>> {
        let messages = |turns: &[u32]| {
            let entries = || {
                turns
                    .iter()
                    .map(|turn| &self.entries[*turn as usize])
                    .filter(|entry| entry.is_live() && entry.rating == 0)
            };
            let speakers =
                Vec::from_iter(entries().filter(|entry| entry.is_guessed).filter_map(|entry| entry.speaker));
            let is_talk = speakers.len() >= LEAST_TURNS
                && 4 * speakers.len() >= 3 * entries().count()
                && 3 * HashSet::from_iter(&speakers).len() <= speakers.len();
            let is_message = |entry: &&Entry| {
                entry.category == Category::SessionLog || (is_talk && entry.speaker.is_some())
            };
            entries().filter(is_message).map(|entry| entry.place).collect()
        };
        self.sessions.all().map(messages).collect()
    }

    /// The messages of every conversation.
    pub fn turns(&self) -> HashSet<RecordId> {
        self.conversations().into_iter().flatten().map(|place| place.id).collect()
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
