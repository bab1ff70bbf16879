//! Answers a query with the memories that bear on it, best first.

pub mod backlog;
mod collapse;
pub mod coverage;
mod dates;
mod evidence;
mod expand;
pub mod preflight;
mod query;
mod rank;
mod request;

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::time::Instant;

use jiff::Timestamp;
use mnemo_sync::RecordId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::collapse::{Found, Hit};
pub use self::expand::Expansions;
use self::query::Query;
pub use self::rank::Why;
pub use self::request::{Mode, RecallRequest};
use crate::agent::AgentId;
use crate::error::Result;
use crate::index::Filter;
use crate::memory::{Category, Memory, Source, StaleWarning};
use crate::node::Tenant;
use crate::text::passages;

/// A longer memory is returned as an excerpt.
const WHOLE_CHARS: usize = 12_000;
/// Mnemo Cortex's clients expect its tiers. Here every hit is of the one index, which it called `VEC`.
const TIERS: [&str; 6] = ["HOT", "L1", "VEC", "L2", "L3", "MEM0"];
const TIER: &str = "VEC";

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Recalled {
    pub chunks: Vec<Chunk>,
    pub total_found: usize,
    pub latency_ms: f64,
    pub cache_hits: BTreeMap<String, usize>,
    pub agent_id: Option<String>,
    pub persona: String,
    pub provider_used: String,
    /// Says so if the answer rests on keywords alone.
    pub notice: Option<String>,
    /// The rewordings that were searched too.
    pub expansions: Vec<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Chunk {
    pub content: String,
    /// Whether `content` is only the part of a long memory that matched best.
    pub excerpt: bool,
    pub source: String,
    pub relevance: f64,
    pub cache_tier: String,
    pub memory_id: RecordId,
    pub agent_id: AgentId,
    pub session_id: Option<String>,
    pub provenance_source: Source,
    pub category: Category,
    pub additional_tags: Vec<String>,
    pub projects_referenced: Vec<String>,
    pub decisions_made: Vec<String>,
    #[schemars(with = "String")]
    pub timestamp: Timestamp,
    pub age_days: f64,
    pub stale_warning: Option<StaleWarning>,
    /// Memories that say the same, and are not shown.
    pub duplicates: Vec<RecordId>,
    pub derived_from: Vec<RecordId>,
    /// If `explain` was set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why: Option<Why>,
}

pub fn recall(tenant: &Tenant, request: RecallRequest) -> Result<Recalled> {
    let (began, now) = (Instant::now(), Timestamp::now());
    let (filter, count) = (request.filter(now)?, request.count()?);
    let hits_for = |prompt| {
        filter.as_ref().map_or(Ok(Vec::new()), |filter| search(tenant, prompt, &request, filter, count))
    };
    let mut hits = hits_for(&request.prompt)?;
    let is_weak = request.may_expand() && hits.iter().all(|hit| hit.ranked.relevance < expand::WEAK);
    let index = tenant.index()?;
    let has_candidates =
        || filter.as_ref().is_some_and(|filter| index.read().matching(filter).contains(&true));
    let expansions = if is_weak && tenant.llm_run().is_configured() && has_candidates() {
        expand::rewordings(tenant, &request.prompt)
    } else {
        Vec::new()
    };
    if !expansions.is_empty() {
        for rewording in &expansions {
            hits.extend(hits_for(rewording)?);
        }
        let mut seen = foldhash::HashSet::default();
        hits.sort_by(|a, b| b.ranked.relevance.total_cmp(&a.ranked.relevance));
        hits.retain(|hit| seen.insert(hit.id));
    }
    let chunks = Vec::from_iter(
        read(tenant, hits, count)?.into_iter().map(|found| Chunk::of(found, now, request.explain)),
    );
    let embedder = tenant.embedder_status();
    Ok(Recalled {
        total_found: chunks.len(),
        latency_ms: began.elapsed().as_micros() as f64 / 1e3,
        cache_hits: TIERS.map(|tier| (tier.to_owned(), if tier == TIER { chunks.len() } else { 0 })).into(),
        chunks,
        expansions,
        persona: request.persona(),
        agent_id: request.agent_id,
        provider_used: embedder.provider(),
        notice: embedder.reason.map(|reason| format!("searched by keywords only: {reason}")),
    })
}

/// The memories that `filter` lets through and that bear most on `prompt`, each with its relevance.
pub fn relevant(
    tenant: &Tenant,
    prompt: &str,
    filter: &Filter,
    count: usize,
) -> Result<Vec<(RecordId, Memory, f32)>> {
    let found = read(tenant, search(tenant, prompt, &RecallRequest::default(), filter, count)?, count)?;
    Ok(found.into_iter().map(|it| (it.hit.id, it.memory, it.hit.ranked.relevance)).collect())
}

/// More than `count`, since some may turn out to be duplicates.
fn search(
    tenant: &Tenant,
    prompt: &str,
    request: &RecallRequest,
    filter: &Filter,
    count: usize,
) -> Result<Vec<Hit>> {
    let query = Query::new(prompt, request, tenant)?;
    let index = tenant.index()?.read();
    let hit = |ranked: rank::Ranked| {
        let entry = &index.entries[ranked.slot];
        Hit { id: entry.place.id, signature: entry.signature, tells_time: entry.tells_time, ranked }
    };
    Ok(rank::rank(&index, &query, &index.matching(filter), count).into_iter().map(hit).collect())
}

fn read(tenant: &Tenant, hits: Vec<Hit>, count: usize) -> Result<Vec<Found>> {
    let (found, index) = (collapse::distinct(tenant, hits, count)?, tenant.index()?.read());
    found
        .iter()
        .filter_map(|it| index.entry(it.hit.id))
        .for_each(|entry| _ = entry.uses.fetch_add(1, Ordering::Relaxed));
    Ok(found)
}

impl Chunk {
    fn of(
        Found { hit: Hit { id, ranked, .. }, mut memory, duplicates, .. }: Found,
        now: Timestamp,
        explains: bool,
    ) -> Self {
        let text = memory.text();
        let excerpt = text.chars().nth(WHOLE_CHARS).is_some();
        if excerpt {
            memory.decisions_made.clear();
        }
        let age_days = memory.age_days(now);
        Self {
            content: if excerpt { around_passage(&text, ranked.passage) } else { memory.content() },
            excerpt,
            source: format!("memory:{id}"),
            relevance: rounded(ranked.relevance),
            cache_tier: TIER.to_owned(),
            memory_id: id,
            agent_id: memory.agent_id,
            session_id: memory.session_id,
            provenance_source: memory.source,
            category: memory.category,
            additional_tags: memory.additional_tags,
            projects_referenced: memory.projects_referenced,
            decisions_made: memory.decisions_made,
            timestamp: memory.timestamp,
            age_days,
            stale_warning: memory.category.stale_warning(age_days),
            duplicates,
            derived_from: memory.derived_from,
            why: explains.then_some(ranked.why),
        }
    }
}

/// One passage of `text`, with the one before and the one after.
fn around_passage(text: &str, passage: usize) -> String {
    let ranges = passages(text);
    let range_at = |passage: usize| &ranges[passage.min(ranges.len() - 1)];
    let (start, end) = (range_at(passage.saturating_sub(1)).start, range_at(passage + 1).end);
    let cut = |is_cut| if is_cut { "…" } else { "" };
    format!("{}{}{}", cut(start > 0), text[start..end].trim(), cut(end < text.len()))
}

/// To four decimals.
pub fn rounded(score: f32) -> f64 {
    (f64::from(score) * 1e4).round() / 1e4
}
