//! Trajectories: how a task was done, and how well. One is stored as a memory that carries its steps, so it is
//! replicated, searched, exported and erased as any memory is; only its own recall finds it.

use jiff::Timestamp;
use mnemo_sync::RecordId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::error::{Error, Result, check_size};
use crate::index::Filter;
use crate::input::{json, loose};
use crate::memory::{self, MAX_TEXT_BYTES, Memory};
use crate::node::Tenant;
use crate::recall;
use crate::redact::redact_json;

/// How many of the most relevant are then weighed by their rating.
const CANDIDATES: usize = 40;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Trajectory {
    pub task_type: String,
    pub task_description: String,
    pub steps: Vec<Step>,
    pub outcome: String,
    #[serde(deserialize_with = "loose::exact")]
    pub rating: Option<u8>,
    #[serde(default, deserialize_with = "count")]
    pub token_cost: Option<u64>,
    #[serde(default, deserialize_with = "count")]
    pub duration_seconds: Option<u64>,
    pub model: Option<String>,
    pub derived_from: Option<String>,
    pub source: Option<String>,
    pub evidence_source: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    pub action: String,
    pub tool_used: Option<String>,
    pub args: Option<Value>,
    pub result_summary: Option<String>,
}

/// The body of `POST /trajectory/recall`.
#[derive(Deserialize, JsonSchema)]
pub struct TrajectoryQuery {
    query: String,
    pub agent_id: Option<String>,
    task_type: Option<String>,
    #[serde(default, deserialize_with = "loose::parsed")]
    min_rating: Option<u8>,
    #[serde(default, deserialize_with = "loose::parsed")]
    max_results: Option<usize>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Found {
    pub id: RecordId,
    pub agent_id: String,
    #[schemars(with = "String")]
    pub timestamp: Timestamp,
    #[serde(flatten)]
    pub trajectory: Trajectory,
    #[serde(rename = "_score")]
    pub score: Score,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Score {
    pub similarity: f64,
    pub composite: f64,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Trajectories {
    pub trajectories: Vec<Found>,
    pub total_found: usize,
    pub agent_id: Option<String>,
}

/// A stored one has `null` where a request has nothing.
fn count<'de, D: serde::Deserializer<'de>>(from: D) -> std::result::Result<Option<u64>, D::Error> {
    let given = Option::<Value>::deserialize(from)?.map(loose::parsed).transpose();
    Ok(given.map_err(serde::de::Error::custom)?.flatten())
}

impl Trajectory {
    /// What it is found by, besides its description.
    pub fn searched(&self) -> Vec<String> {
        [&self.outcome].into_iter().chain(self.steps.iter().map(|step| &step.action)).cloned().collect()
    }

    /// Checks and redacts it. Returns the number of secrets.
    pub fn clean(&mut self) -> Result<usize> {
        if !matches!(self.rating, Some(1..=5)) {
            return Err(Error::in_field("rating", "choose from 1 to 5"));
        }
        let texts = [
            ("task_type", &self.task_type),
            ("task_description", &self.task_description),
            ("outcome", &self.outcome),
        ];
        if let Some((field, _)) = texts.iter().find(|(_, text)| text.trim().is_empty()) {
            return Err(Error::in_field(field, "it must not be blank"));
        }
        let mut whole = json!(self);
        check_size("the trajectory", whole.to_string().len(), MAX_TEXT_BYTES / 2)?;
        let redactions = redact_json(&mut whole);
        *self = serde_json::from_value(whole).map_err(Error::invalid)?;
        Ok(redactions)
    }
}

fn of_agent(agent: Option<&str>, min_rating: u8) -> Result<Filter> {
    Ok(Filter {
        agent: crate::agent::AgentId::named(agent)?,
        ratings: Some(min_rating.max(1)..=5),
        ..Filter::default()
    })
}

pub fn save(tenant: &Tenant, agent: Option<String>, mut trajectory: Trajectory) -> Result<Value> {
    let redactions = trajectory.clean()?;
    let draft = json!({
        "summary": trajectory.task_description, "key_facts": trajectory.searched(), "agent_id": agent, "force": true,
        "additional_tags": [trajectory.task_type], "category": "decision", "trajectory": trajectory,
    });
    let id = memory::save(tenant, json::parse(draft.to_string().into())?)?.memory_id;
    let total = tenant.index()?.read().places(&of_agent(agent.as_deref().or(Some("default")), 1)?).len();
    Ok(json!({
        "status": "saved", "trajectory_id": id, "agent_id": agent, "task_type": trajectory.task_type,
        "total_for_agent": total, "message": "Saved", "redactions": redactions,
    }))
}

pub fn recall(tenant: &Tenant, query: TrajectoryQuery) -> Result<Trajectories> {
    let tag = query.task_type.filter(|task_type| !task_type.trim().is_empty());
    let filter = Filter { tag, ..of_agent(query.agent_id.as_deref(), query.min_rating.unwrap_or(3))? };
    let mut found = Vec::new();
    for (id, memory, similarity) in recall::relevant(tenant, &query.query, &filter, CANDIDATES)? {
        let Memory { trajectory: Some(trajectory), agent_id, timestamp, .. } = memory else { continue };
        // A factor, not a sum, so that no rating lifts a trajectory that is off the subject.
        let composite = similarity * (0.8 + 0.04 * f32::from(trajectory.rating.unwrap_or(0)));
        let score = Score { similarity: recall::rounded(similarity), composite: recall::rounded(composite) };
        found.push(Found { id, agent_id: agent_id.to_string(), timestamp, trajectory: *trajectory, score });
    }
    found.sort_by(|a, b| b.score.composite.total_cmp(&a.score.composite));
    found.truncate(query.max_results.unwrap_or(3).clamp(1, 20));
    Ok(Trajectories { total_found: found.len(), trajectories: found, agent_id: query.agent_id })
}
