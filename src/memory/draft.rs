//! A memory as a client sends it, and how it is checked, redacted and given a category.

use mnemo_sync::RecordId;
use schemars::JsonSchema;
use serde::Deserialize;

use super::classify::classify;
use super::{Memory, Source};
use crate::agent::AgentId;
use crate::clock;
use crate::error::{Error, Result, check_size};
use crate::input::loose;
use crate::input::time::When;
use crate::redact::redact;
use crate::text::shortened;
use crate::trajectory::Trajectory;

/// The limit on the summary, key facts and decisions together.
pub const MAX_TEXT_BYTES: usize = 1 << 20;
/// The limit on the session id, projects and tags together.
const MAX_LABEL_BYTES: usize = 64 << 10;

/// The body of `POST /writeback`, and a line of an import.
#[derive(Default, Deserialize, JsonSchema)]
pub struct Draft {
    pub summary: String,
    #[serde(default, deserialize_with = "loose::list")]
    pub key_facts: Vec<String>,
    #[serde(default, deserialize_with = "loose::list")]
    pub decisions_made: Vec<String>,
    #[serde(default, deserialize_with = "loose::list")]
    pub projects_referenced: Vec<String>,
    #[serde(default, deserialize_with = "loose::list")]
    pub additional_tags: Vec<String>,
    #[serde(default, deserialize_with = "loose::text")]
    pub session_id: Option<String>,
    pub agent_id: Option<String>,
    #[serde(default, deserialize_with = "loose::text")]
    pub timestamp: Option<String>,
    pub source: Option<String>,
    pub category: Option<String>,
    #[serde(default, deserialize_with = "loose::flag")]
    pub force: bool,
    #[serde(default, deserialize_with = "loose::list")]
    pub supersedes: Vec<String>,
    pub trajectory: Option<Box<Trajectory>>,
    /// For a log that was gathered over time: a pause of capture since then stops it.
    #[schemars(with = "Option<String>")]
    pub noted_since: Option<jiff::Timestamp>,
}

/// A memory that is fit to store.
pub struct Prepared {
    pub memory: Memory,
    pub supersedes: Vec<RecordId>,
    pub redactions: usize,
    /// The words behind a guessed category.
    pub keywords: Vec<String>,
}

impl Draft {
    /// Whether it is the kind of save that a pause of capture stops.
    pub fn is_automatic(&self) -> bool {
        let category = self.category.as_ref().and_then(|category| category.trim().parse().ok());
        category.unwrap_or_else(|| classify(&self.summary, &self.key_facts).0) == super::Category::SessionLog
            || self.source.as_ref().is_some_and(|source| source.trim().parse() == Ok(Source::Tool))
    }

    pub fn time(&self) -> Result<Option<When>> {
        let unusable = |text, cause| {
            Error::in_field("timestamp", format!("cannot use `{}`: {cause}", shortened(text, 60)))
        };
        let given = self.timestamp.as_deref().map(str::trim).filter(|text| !text.is_empty());
        given.map(|text| text.parse().map_err(|cause| unusable(text, cause))).transpose()
    }

    /// A memory whose [`time`](Self::time) cannot be read is dated now.
    pub fn prepare(mut self) -> Result<Prepared> {
        let agent_id = AgentId::named(self.agent_id.as_deref())?.unwrap_or_default();
        let time = self.time().ok().flatten();
        let mut texts: Vec<_> = [&mut self.summary]
            .into_iter()
            .chain(&mut self.key_facts)
            .chain(&mut self.decisions_made)
            .collect();
        let mut labels: Vec<_> = self
            .session_id
            .iter_mut()
            .chain(&mut self.projects_referenced)
            .chain(&mut self.additional_tags)
            .collect();
        let size = |texts: &[&mut String]| texts.iter().map(|text| text.len()).sum();
        check_size("the memory's text", size(&texts), MAX_TEXT_BYTES)?;
        check_size("the text of the session id, projects and tags", size(&labels), MAX_LABEL_BYTES)?;
        let redactions = texts.iter_mut().chain(&mut labels).map(|text| redact(text)).sum::<usize>()
            + self.trajectory.as_mut().map_or(Ok(0), |it| it.clean())?;

        let chosen = self.category.and_then(|category| category.trim().parse().ok());
        let (category, keywords) = chosen
            .map_or_else(|| classify(&self.summary, &self.key_facts), |category| (category, Vec::new()));
        let saved_at = clock::stamp();
        let memory = Memory {
            agent_id,
            summary: self.summary,
            key_facts: self.key_facts,
            decisions_made: self.decisions_made,
            projects_referenced: self.projects_referenced,
            additional_tags: self.additional_tags,
            session_id: self.session_id.filter(|session| !session.is_empty()),
            timestamp: time.map_or(saved_at, |when| when.start),
            saved_at,
            source: self.source.and_then(|source| source.trim().parse().ok()).unwrap_or(Source::Inferred),
            category,
            category_guessed: chosen.is_none(),
            trajectory: self.trajectory,
            message: None,
            derived_from: Vec::new(),
            affirmed: None,
        };
        let supersedes = self.supersedes.iter().filter_map(|id| id.trim().parse().ok()).collect();
        Ok(Prepared { memory, supersedes, redactions, keywords })
    }
}
