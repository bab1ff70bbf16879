//! A memory as it is stored: an immutable JSON body, and four fields that can change.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use mnemo_sync::{NewRecord, Record, RecordId, Write};
use serde::{Deserialize, Serialize};

use super::{Category, Source};
use crate::agent::AgentId;
use crate::bus::Envelope;
use crate::clock::DAY_MICROS;
use crate::text::Term;
use crate::trajectory::Trajectory;

pub const KIND: &str = "memory";
pub const CATEGORY_FIELD: &str = "category";
/// A better guess at the category than the body has.
pub const GUESS_FIELD: &str = "guess";
pub const STATE_FIELD: &str = "state";
/// When the memory was last said again.
pub const AFFIRMED_FIELD: &str = "affirmed";

#[derive(Clone, Serialize, Deserialize)]
pub struct Memory {
    pub agent_id: AgentId,
    pub summary: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub key_facts: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub decisions_made: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub projects_referenced: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub additional_tags: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session_id: Option<String>,
    /// When it happened, which sets its age.
    pub timestamp: Timestamp,
    /// When it was first stored, which orders memories that have one timestamp.
    pub saved_at: Timestamp,
    pub source: Source,
    pub category: Category,
    /// Whether the category is this program's guess, which a better one may replace.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub category_guessed: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trajectory: Option<Box<Trajectory>>,
    /// For a message on the bus.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<Envelope>,
    /// The logs that it was made from, and with which it is erased.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub derived_from: Vec<RecordId>,
    /// From its field; not part of the body.
    #[serde(skip)]
    pub affirmed: Option<Timestamp>,
}

/// Whether a memory is recalled. A hidden one is kept, and can be made live again.
#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Live,
    Retracted,
    Superseded(RecordId),
}

impl Memory {
    /// The memory in `record`, with its present category and age.
    pub fn read(record: &Record) -> Option<Self> {
        let mut memory = Self::read_body(record)?;
        memory.category = edited_category(record).unwrap_or(memory.category);
        memory.category_guessed &= chosen_category(record).is_none();
        memory.affirmed = affirmed(record);
        Some(memory)
    }

    /// The memory in `record`, as it was saved.
    pub fn read_body(record: &Record) -> Option<Self> {
        let body = serde_json::from_slice((record.kind == KIND).then_some(&record.payload)?);
        body.inspect_err(|_| {
            tracing::warn!("memory {} is unreadable; a newer mnemo may be needed", record.id)
        })
        .ok()
    }

    pub fn put(&self, id: RecordId) -> Write {
        let payload = serde_json::to_vec(self).expect("plain data serialises");
        Write::Put(NewRecord { id, kind: KIND, payload, sources: self.derived_from.clone() })
    }

    /// A note drawn from this log: of its agent, project and time.
    pub fn drawn(&self, summary: String, category: Category) -> Self {
        Self {
            agent_id: self.agent_id.clone(),
            summary,
            key_facts: Vec::new(),
            decisions_made: Vec::new(),
            projects_referenced: self.projects_referenced.clone(),
            additional_tags: Vec::new(),
            session_id: None,
            timestamp: self.timestamp,
            saved_at: crate::clock::stamp(),
            source: Source::Inferred,
            category,
            category_guessed: false,
            trajectory: None,
            message: None,
            derived_from: Vec::new(),
            affirmed: None,
        }
    }

    /// The summary, then one key fact a line.
    pub fn content(&self) -> String {
        with_lines(self.summary.clone(), &self.key_facts)
    }

    /// All that is searched: the content, then one decision a line.
    pub fn text(&self) -> String {
        with_lines(self.content(), &self.decisions_made)
    }

    pub fn labels(&self) -> impl Iterator<Item = &String> {
        self.projects_referenced.iter().chain(&self.additional_tags)
    }

    fn substance(&self) -> (&AgentId, &str, &[String], &[String]) {
        (&self.agent_id, &self.summary, &self.key_facts, &self.decisions_made)
    }

    /// Whether it says nothing that `held` does not, and adds no project or tag.
    pub fn repeats(&self, held: &Self) -> bool {
        let within = |new: &[String], held: &[String]| {
            let held = BTreeSet::from_iter(held);
            new.iter().all(|label| held.contains(label))
        };
        self.substance() == held.substance()
            && self.trajectory.is_some() == held.trajectory.is_some()
            && self.message == held.message
            && self.derived_from == held.derived_from
            && within(&self.projects_referenced, &held.projects_referenced)
            && within(&self.additional_tags, &held.additional_tags)
    }

    /// Equal for memories that repeat each other.
    pub fn fingerprint(&self) -> Term {
        Term::of_label("substance", self.substance())
    }

    pub fn last_said(&self) -> Timestamp {
        self.timestamp.max(self.affirmed.unwrap_or(Timestamp::MIN))
    }

    /// To a tenth of a day, and never negative.
    pub fn age_days(&self, now: Timestamp) -> f64 {
        (days_between(self.last_said().as_microsecond(), now) * 10.0).floor() / 10.0
    }
}

pub fn days_between(then_micros: i64, now: Timestamp) -> f64 {
    (now.as_microsecond() - then_micros).max(0) as f64 / DAY_MICROS as f64
}

fn with_lines(mut text: String, lines: &[String]) -> String {
    text.extend(lines.iter().flat_map(|line| ["\n", line]));
    text
}

pub fn chosen_category(record: &Record) -> Option<Category> {
    record.fields.get(CATEGORY_FIELD)?.value.parse().ok()
}

pub fn edited_category(record: &Record) -> Option<Category> {
    chosen_category(record).or_else(|| record.fields.get(GUESS_FIELD)?.value.parse().ok())
}

pub fn set_guess(id: RecordId, category: Category) -> Write {
    Write::Edit { id, name: GUESS_FIELD.to_owned(), value: category.to_string() }
}

pub fn affirmed(record: &Record) -> Option<Timestamp> {
    record.fields.get(AFFIRMED_FIELD)?.value.parse().ok()
}

pub fn affirm(id: RecordId, at: Timestamp) -> Write {
    Write::Edit { id, name: AFFIRMED_FIELD.to_owned(), value: at.to_string() }
}

pub fn set_category(id: RecordId, category: Category) -> Write {
    Write::Edit { id, name: CATEGORY_FIELD.to_owned(), value: category.to_string() }
}

impl State {
    pub fn of(record: &Record) -> Self {
        record
            .fields
            .get(STATE_FIELD)
            .map_or(Self::Live, |field| field.value.parse().unwrap_or(Self::Retracted))
    }

    pub fn set(self, id: RecordId) -> Write {
        Write::Edit { id, name: STATE_FIELD.to_owned(), value: self.to_string() }
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Live => f.write_str("live"),
            Self::Retracted => f.write_str("retracted"),
            Self::Superseded(by) => write!(f, "superseded:{by}"),
        }
    }
}

impl FromStr for State {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let by = text.strip_prefix("superseded:").and_then(|by| by.parse().ok());
        match text {
            "live" => Ok(Self::Live),
            "retracted" => Ok(Self::Retracted),
            _ => by.map(Self::Superseded).ok_or("choose from live, retracted, superseded:ID"),
        }
    }
}
