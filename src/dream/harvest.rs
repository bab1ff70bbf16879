//! Reads the memories of one dream, and keeps of each only what a line could be made from.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use mnemo_sync::RecordId;

use crate::agent::AgentId;
use crate::derived::statements::{News, STATEMENT_CHARS, Statement, is_echo, statements};
use crate::error::Result;
use crate::index::Place;
use crate::memory::{Category, Memory};
use crate::node::Tenant;
use crate::text::{Term, one_line};

const IN_HAND: usize = 256;
const GLIMPSE_CHARS: usize = 600;
const STATEMENTS_PER_MEMORY: usize = 8;
/// A note was written to be remembered, and so outweighs a remark.
const NOTE_WEIGHT: f32 = 3.0;

pub struct Harvest {
    pub days: Vec<Day>,
    pub rarity: Rarity,
}

/// One agent's part.
pub struct Day {
    pub agent: AgentId,
    /// Oldest first.
    pub memories: Vec<Harvested>,
    /// Whether a model has had its say.
    pub by_llm: bool,
}

pub struct Harvested {
    pub id: RecordId,
    pub when: Timestamp,
    pub session: Option<String>,
    pub project: Option<String>,
    pub is_log: bool,
    /// Whether it is a note that was drawn from logs.
    pub is_derived: bool,
    /// Whether it was said in a conversation, and not written to be remembered.
    pub is_turn: bool,
    /// Its start. Empty for one that has nothing to say.
    pub glimpse: String,
    /// Each has its `news`.
    pub statements: Vec<Statement>,
}

/// How many of the memories have each term.
#[derive(Default)]
pub struct Rarity {
    counts: HashMap<Term, u32>,
    memories: usize,
}

impl Rarity {
    pub fn of(&self, term: Term) -> f32 {
        ((self.memories + 20) as f32 / self.counts.get(&term).map_or(1.0, |count| *count as f32)).ln()
    }
}

impl Harvest {
    pub fn gather(tenant: &Tenant, places: &[Place]) -> Result<Self> {
        let (mut days, mut rarity) =
            (BTreeMap::<_, Vec<_>>::new(), Rarity { memories: places.len(), ..Rarity::default() });
        let is_turn = |id| {
            tenant
                .index()
                .map(|index| index.read())
                .is_ok_and(|index| index.entry(id).is_some_and(|entry| index.is_turn(entry)))
        };
        for places in places.chunks(IN_HAND) {
            for record in tenant.replica.get_many(places.iter().map(|place| place.id))? {
                let Some(memory) = Memory::read(&record) else { continue };
                let said = if is_echo(&memory) { Vec::new() } else { statements(&memory) };
                for term in HashSet::from_iter(said.iter().flat_map(|it| &it.subject)) {
                    *rarity.counts.entry(*term).or_default() += 1;
                }
                days.entry(memory.agent_id.clone()).or_default().push(Harvested::of(
                    record.id,
                    memory,
                    said,
                    is_turn(record.id),
                ));
            }
        }
        Ok(Self {
            days: days.into_iter().map(|(agent, memories)| Day { agent, memories, by_llm: false }).collect(),
            rarity,
        })
    }
}

impl Harvested {
    fn of(id: RecordId, memory: Memory, mut said: Vec<Statement>, is_turn: bool) -> Self {
        let (is_turn, glimpse) = (
            is_turn || memory.category == Category::SessionLog,
            if said.is_empty() { String::new() } else { one_line(&memory.text(), GLIMPSE_CHARS) },
        );
        if !is_turn && !said.is_empty() {
            said = as_note(&memory, said);
        }
        said.retain(|it| it.news.is_some());
        said.sort_by(|a, b| b.form.total_cmp(&a.form));
        said.truncate(STATEMENTS_PER_MEMORY);
        Self {
            id,
            when: memory.timestamp,
            is_log: memory.category == Category::SessionLog,
            is_derived: !memory.derived_from.is_empty(),
            project: memory.projects_referenced.into_iter().next(),
            session: memory.session_id,
            statements: said,
            is_turn,
            glimpse,
        }
    }
}

/// A short note is one statement, and its category says of what. A hand-off or a long note has several.
fn as_note(memory: &Memory, mut said: Vec<Statement>) -> Vec<Statement> {
    let by_category = match memory.category {
        Category::Decision => News::Decision,
        Category::Incident | Category::Doctrine => News::Lesson,
        Category::CurrentState | Category::Idea => News::Open,
        _ => News::Done,
    };
    let is_hand_off = memory.additional_tags.iter().any(|tag| tag == crate::brief::HAND_OFF_TAG);
    if !is_hand_off && (1..=STATEMENT_CHARS).contains(&memory.summary.trim().chars().count()) {
        said = vec![Statement::of(None, memory.summary.trim())];
    }
    for (at, statement) in said.iter_mut().enumerate() {
        let is_doubtful = memory.category_guessed || memory.category == Category::CurrentState || at > 0;
        let by_cues =
            statement.news.filter(|(_, weight)| is_doubtful && (*weight >= 2.0 || at > 0 || is_hand_off));
        statement.news =
            by_cues.or((at == 0).then_some((if is_hand_off { News::Done } else { by_category }, 2.0)));
    }
    said.extend(
        memory
            .decisions_made
            .iter()
            .map(|it| Statement { news: Some((News::Decision, 3.0)), ..Statement::of(None, it) }),
    );
    let weight = NOTE_WEIGHT * (0.5 + memory.category.importance());
    said.iter_mut().for_each(|statement| statement.form = statement.form.max(0.4) * weight);
    said
}
