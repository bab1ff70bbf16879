//! Dreaming without an LLM: picks the sentences that tell most, and finds what two agents both dealt with.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::Line;
use super::harvest::{Day, Harvest, Harvested, Rarity};
use crate::derived::statements::{News, Statement};
use crate::error::Result;
use crate::node::Tenant;
use crate::text::{Term, one_line};

/// The most lines that one agent gets in each section.
pub const QUOTAS: [(News, usize); 4] =
    [(News::Done, 6), (News::Decision, 4), (News::Open, 3), (News::Lesson, 3)];
/// Each further line of a section is worth this much of the one before.
pub const FADE: f32 = 0.8;
const FINALISTS: usize = 400;
const LEAST_FORM: f32 = 0.35;
/// What a word is still worth once a line has it.
const SAID_ONCE: f32 = 0.15;
/// Two memories whose vectors or words are this close tell one story.
const SAME_MEANING: f32 = 0.85;
const SAME_WORDS: f32 = 0.7;
const MAX_LINKS: usize = 4;
const LINK_CHARS: usize = 90;
const CALENDAR: &str = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday January February March April June July \
    August September October November December";

pub struct Candidate<'a> {
    pub memory: &'a Harvested,
    statement: &'a Statement,
    section: News,
    /// All of its worth but that of its words.
    factor: f32,
}

/// One agent's best word on a topic.
type Side<'a> = (&'a Day, Candidate<'a>);

/// A word counts if it is rare in the tenant and yet the agent comes back to it.
fn weights(day: &Day, rarity: &Rarity) -> HashMap<Term, f32> {
    let mut counts = HashMap::<Term, f32>::default();
    let subjects = day.memories.iter().flat_map(|memory| &memory.statements).flat_map(|it| &it.subject);
    subjects.for_each(|term| *counts.entry(*term).or_default() += 1.0);
    counts.into_iter().map(|(term, count)| (term, rarity.of(term) * (1.0 + count.ln()).sqrt())).collect()
}

impl Candidate<'_> {
    fn worth(&self, weights: &HashMap<Term, f32>) -> f32 {
        let subject = &self.statement.subject;
        self.factor * subject.iter().map(|term| weights[term]).sum::<f32>() / (subject.len() as f32 + 4.0)
    }
}

/// The best first.
pub fn candidates<'a>(day: &'a Day, rarity: &Rarity) -> Vec<Candidate<'a>> {
    let (weights, mut all) = (weights(day, rarity), Vec::new());
    for (at, memory) in day.memories.iter().enumerate() {
        let lateness = (at + 1) as f32 / day.memories.len() as f32;
        for statement in memory.statements.iter().filter(|it| it.form >= LEAST_FORM) {
            let Some((section, cues)) = statement.news else { continue };
            // What was open long ago has probably been closed.
            let freshness =
                if section == News::Open { 0.2 + 0.8 * lateness.powi(3) } else { 0.75 + 0.25 * lateness };
            let candidate = Candidate {
                memory,
                statement,
                section,
                factor: statement.form * cues.min(3.0).sqrt() * freshness,
            };
            all.push((candidate.worth(&weights), candidate));
        }
    }
    all.sort_by(|a, b| b.0.total_cmp(&a.0));
    all.into_iter().map(|(_, candidate)| candidate).collect()
}

pub fn agent_lines(tenant: &Tenant, day: &Day, rarity: &Rarity) -> Result<Vec<Line>> {
    let (mut weights, mut open, mut lines) =
        (weights(day, rarity), candidates(day, rarity), Vec::<Line>::new());
    let mut counts = BTreeMap::<News, usize>::new();
    open.retain(|it| *counts.entry(it.section).and_modify(|count| *count += 1).or_insert(1) <= FINALISTS);
    loop {
        let count = |section: News| lines.iter().filter(|line| line.section == section).count();
        open.retain(|it| {
            QUOTAS.iter().any(|(section, quota)| *section == it.section && count(*section) < *quota)
        });
        let worths = open.iter().map(|it| it.worth(&weights) * FADE.powi(count(it.section) as i32));
        let Some((at, worth)) = worths.enumerate().rev().max_by(|a, b| a.1.total_cmp(&b.1)) else {
            return Ok(lines);
        };
        let Candidate { memory, statement, section, .. } = open.remove(at);
        statement
            .subject
            .iter()
            .for_each(|term| _ = weights.entry(*term).and_modify(|weight| *weight *= SAID_ONCE));
        let index = tenant.index()?.read();
        open.retain(|other| {
            let shared = other
                .statement
                .subject
                .iter()
                .filter(|term| statement.subject.binary_search(term).is_ok())
                .count();
            let is_alike = shared as f32
                >= SAME_WORDS * other.statement.subject.len().max(statement.subject.len()) as f32
                || (other.memory.id != memory.id
                    && index.cosine(other.memory.id, memory.id).is_some_and(|it| it >= SAME_MEANING));
            // A later version of it may be a correction.
            !is_alike
                || (other.memory.when > memory.when
                    && other.statement.particulars != statement.particulars
                    && !memory.is_turn)
        });
        let (agents, ids) = (vec![day.agent.clone()], vec![memory.id]);
        lines.push(Line {
            section,
            text: statement.line(),
            agents,
            when: memory.when,
            worth,
            by_llm: false,
            cites: ids.clone(),
            sources: ids,
        });
    }
}

/// Two agents are linked by a project or an identifier that both have news of. A name alone is not enough: two
/// people may share it.
pub fn links(harvest: &Harvest) -> Vec<Line> {
    let mut topics = BTreeMap::<&str, Vec<Side<'_>>>::new();
    for day in &harvest.days {
        let mut seen = HashSet::default();
        for candidate in candidates(day, &harvest.rarity).into_iter().take(FINALISTS) {
            let Candidate { memory, statement, .. } = candidate;
            let is_telling = |word: &&String| {
                word.len() >= 4
                    && !CALENDAR.split(' ').any(|name| name == word.trim_end_matches('s'))
                    && (!memory.is_turn || word.contains(['/', '_', '.']))
                    && word.contains(char::is_alphabetic)
            };
            let hyphenated = statement
                .sentence
                .split([' ', ',', '.', ';'])
                .filter(|word| !memory.is_turn && word.len() > 4 && word.contains('-'));
            let named =
                statement.particulars.iter().filter(is_telling).chain(&memory.project).map(String::as_str);
            for topic in named.chain(hyphenated).filter(|topic| seen.insert(*topic)) {
                topics.entry(topic).or_default().push((day, Candidate { ..candidate }));
            }
        }
    }
    let mut shared = Vec::from_iter(topics.into_iter().filter(|(_, sides)| sides.len() > 1));
    let strength = |topic: &str, sides: &[Side<'_>]| {
        let rarest =
            crate::text::terms(topic).into_iter().map(|term| harvest.rarity.of(term)).fold(0.0, f32::max);
        rarest * sides[0].1.factor.min(sides[1].1.factor)
    };
    shared.sort_by(|a, b| strength(b.0, &b.1).total_cmp(&strength(a.0, &a.1)));
    let mut cited = HashSet::default();
    shared.retain(|(_, sides)| cited.insert((sides[0].1.memory.id, sides[1].1.memory.id)));
    let link = |(number, (topic, sides)): (usize, &(&str, Vec<Side<'_>>))| {
        let sides = &sides[..2];
        let parts = sides
            .iter()
            .map(|(day, it)| format!("{}: “{}”", day.agent, one_line(&it.statement.sentence, LINK_CHARS)));
        let ids = Vec::from_iter(sides.iter().map(|(_, it)| it.memory.id));
        Line {
            section: News::Link,
            text: format!("On {topic}, {}", Vec::from_iter(parts).join("; ")),
            agents: sides.iter().map(|(day, _)| day.agent.clone()).collect(),
            when: sides[0].1.memory.when.max(sides[1].1.memory.when),
            worth: FADE.powi(number as i32),
            by_llm: false,
            cites: ids.clone(),
            sources: ids,
        }
    };
    shared.iter().take(MAX_LINKS).enumerate().map(link).collect()
}
