//! Reads facts, their history and their conflicts. Lists are newest first, and their limits are clamped.

use mnemo_sync::RecordId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::assertion::{Assertion, Effect, attribute_name, entity_name};
use super::thread::{Standing, Thread};
use super::{Confidence, Key};
use crate::clock::epoch;
use crate::error::{Error, Result};
use crate::input::loose;
use crate::node::Tenant;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Fact {
    pub entity: String,
    pub attribute: String,
    pub value: String,
    pub confidence: Confidence,
    pub evidence_source: String,
    pub source_memory_id: Option<String>,
    pub source_agent: Option<String>,
    pub created_at: f64,
    pub last_updated: f64,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Lookup {
    pub found: bool,
    #[serde(flatten)]
    pub fact: Option<Fact>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct FactList {
    pub facts: Vec<Fact>,
    pub count: usize,
    /// How many match, on this page or not.
    pub total: usize,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Change {
    pub id: RecordId,
    pub entity: String,
    pub attribute: String,
    pub old_value: Option<String>,
    pub new_value: Option<String>,
    pub old_confidence: Option<Confidence>,
    pub new_confidence: Confidence,
    pub reason: String,
    pub evidence_source: String,
    pub changed_by: Option<String>,
    pub changed_at: f64,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct History {
    pub history: Vec<Change>,
}

#[derive(Serialize, JsonSchema)]
pub struct Contradictions {
    contradictions: Vec<Change>,
}

/// Values that were set on different nodes, neither knowing of the other.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Conflict {
    pub entity: String,
    pub attribute: String,
    pub winner: Fact,
    pub losers: Vec<Fact>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Conflicts {
    pub conflicts: Vec<Conflict>,
}

/// The query string of every route that reads facts.
#[derive(Default, Deserialize, JsonSchema)]
pub struct FactQuery {
    entity: Option<String>,
    attribute: Option<String>,
    value_contains: Option<String>,
    /// In the entity, the attribute or the value.
    contains: Option<String>,
    confidence: Option<String>,
    #[serde(default, alias = "changed_since", deserialize_with = "loose::parsed")]
    since: Option<f64>,
    #[serde(default, deserialize_with = "loose::parsed")]
    limit: Option<i64>,
    #[serde(default, deserialize_with = "loose::parsed")]
    offset: Option<usize>,
    #[serde(default, deserialize_with = "loose::flag")]
    include_false: bool,
}

impl FactQuery {
    pub fn with_false() -> Self {
        Self { include_false: true, ..Self::default() }
    }

    fn page<T>(
        &self,
        items: impl IntoIterator<Item = T>,
        default: i64,
        most: i64,
    ) -> impl Iterator<Item = T> {
        items
            .into_iter()
            .skip(self.offset.unwrap_or(0))
            .take(self.limit.unwrap_or(default).clamp(1, most) as usize)
    }

    fn is_recent(&self, assertion: &Assertion) -> bool {
        self.since.is_none_or(|since| epoch(assertion.at) >= since)
    }
}

pub(super) fn confidence(text: &str) -> Result<Confidence> {
    text.trim().parse().map_err(|choices| Error::invalid(format!("that is not a confidence; {choices}")))
}

pub fn get(tenant: &Tenant, key: &Key, query: &FactQuery) -> Result<Lookup> {
    let facts = tenant.facts()?.read();
    let winner = facts.threads.get(key).and_then(Thread::winner);
    let fact =
        winner.filter(|it| query.include_false || it.confidence > Confidence::False).as_ref().map(Fact::of);
    Ok(Lookup { found: fact.is_some(), fact })
}

pub fn list(tenant: &Tenant, query: &FactQuery) -> Result<FactList> {
    let given = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
    let entity = given(&query.entity).as_deref().map(entity_name).transpose()?;
    let attribute = given(&query.attribute).as_deref().map(attribute_name).transpose()?;
    let confidence = given(&query.confidence).as_deref().map(confidence).transpose()?;
    let contains = query.value_contains.as_deref().map(str::to_lowercase);

    let facts = tenant.facts()?.read();
    let first = Key { entity: entity.clone().unwrap_or_default(), attribute: String::new() };
    let mut winners: Vec<_> = (facts.threads.range(first..))
        .take_while(|(key, _)| entity.as_ref().is_none_or(|entity| key.entity == *entity))
        .filter(|(key, _)| attribute.as_ref().is_none_or(|attribute| key.attribute == *attribute))
        .filter_map(|(_, thread)| thread.winner())
        .filter(|winner| {
            confidence.is_none_or(|it| winner.confidence == it) && query.is_recent(winner.latest)
        })
        .filter(|winner| {
            contains.as_ref().is_none_or(|text| winner.strongest.value.to_lowercase().contains(text))
        })
        .filter(|Standing { strongest: it, .. }| {
            let is_in = |text: &str| {
                [&it.entity, &it.attribute, &it.value].iter().any(|part| part.to_lowercase().contains(text))
            };
            query.contains.as_ref().is_none_or(|words| words.to_lowercase().split_whitespace().all(is_in))
        })
        .collect();
    winners.sort_by_key(|winner| std::cmp::Reverse(winner.latest.at));
    let page: Vec<_> = query.page(&winners, 20, 100).map(Fact::of).collect();
    Ok(FactList { count: page.len(), total: winners.len(), facts: page })
}

pub fn history(tenant: &Tenant, key: &Key, query: &FactQuery) -> Result<History> {
    let facts = tenant.facts()?.read();
    let changes = facts.threads.get(key).into_iter().flat_map(changes_in);
    Ok(History { history: query.page(changes, 50, 500).map(Change::of).collect() })
}

/// Overwrites, refusals and demotions.
pub fn contradictions(tenant: &Tenant, query: &FactQuery) -> Result<Contradictions> {
    let facts = tenant.facts()?.read();
    let mut changes: Vec<_> = (facts.threads.values().flat_map(changes_in))
        .filter(|(_, _, it)| {
            !matches!(it.effect, Effect::Initial | Effect::Reasserted) && query.is_recent(it)
        })
        .collect();
    changes.sort_by_key(|(_, _, assertion)| std::cmp::Reverse(assertion.at));
    Ok(Contradictions { contradictions: query.page(changes, 100, 500).map(Change::of).collect() })
}

pub fn conflicts(tenant: &Tenant) -> Result<Conflicts> {
    let conflict = |(key, thread): (&Key, &Thread)| {
        let standings = thread.standings();
        let (winner, rest) = standings.split_first()?;
        let losers: Vec<_> =
            rest.iter().filter(|it| it.confidence > Confidence::False).map(Fact::of).collect();
        let Key { entity, attribute } = (!losers.is_empty()).then(|| key.clone())?;
        Some(Conflict { entity, attribute, winner: Fact::of(winner), losers })
    };
    Ok(Conflicts { conflicts: tenant.facts()?.read().threads.iter().filter_map(conflict).collect() })
}

fn changes_in(thread: &Thread) -> impl Iterator<Item = (&Thread, RecordId, &Assertion)> {
    thread.history().map(move |(id, assertion)| (thread, id, assertion))
}

impl Fact {
    fn of(standing: &Standing<'_>) -> Self {
        let Standing { strongest, latest, confidence, .. } = *standing;
        let demoted = if latest.effect == Effect::Demoted { "demoted: " } else { "" };
        Self {
            entity: strongest.entity.clone(),
            attribute: strongest.attribute.clone(),
            value: strongest.value.clone(),
            confidence,
            evidence_source: format!("{demoted}{}", latest.evidence),
            source_memory_id: strongest.credit.memory.clone(),
            source_agent: strongest.credit.agent.clone(),
            created_at: epoch(strongest.created_at),
            last_updated: epoch(latest.at),
        }
    }
}

impl Change {
    fn of((thread, id, assertion): (&Thread, RecordId, &Assertion)) -> Self {
        let (previous, old_confidence) = assertion.previous.unzip();
        let reason = assertion.effect.history_reason();
        let (new_confidence, reason) = match assertion.effect {
            Effect::Demoted => (Confidence::False, format!("{reason}: {}", assertion.evidence)),
            Effect::Reasserted => {
                (old_confidence.into_iter().fold(assertion.confidence, Ord::max), reason.to_owned())
            }
            _ => (assertion.confidence, reason.to_owned()),
        };
        Self {
            id,
            entity: assertion.entity.clone(),
            attribute: assertion.attribute.clone(),
            old_value: previous.and_then(|id| thread.get(id)).map(|previous| previous.value.clone()),
            new_value: thread.value_of(assertion).map(str::to_owned),
            old_confidence,
            new_confidence,
            reason,
            evidence_source: assertion.evidence.clone(),
            changed_by: assertion.by.agent.clone(),
            changed_at: epoch(assertion.at),
        }
    }
}

impl Effect {
    pub(super) fn history_reason(self) -> &'static str {
        match self {
            Self::Initial => "initial assertion",
            Self::Reasserted => "reasserted",
            Self::Overwrote => "contradicted by new evidence",
            Self::Outranked => "rejected — existing higher confidence takes precedence",
            Self::Barred => {
                "rejected — this value was demoted, and returns only with the confidence that it had"
            }
            Self::Demoted => "demote",
        }
    }
}
