//! Answers a query with the memories that bear on it, best first.

pub mod backlog;
pub mod coverage;
mod dates;
mod evidence;
mod query;
mod rank;
mod request;

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::time::Instant;

use jiff::Timestamp;
use mnemo_sync::{Record, RecordId};
use serde::{Deserialize, Serialize};

use self::query::Query;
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

#[derive(Serialize, Deserialize)]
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
}

#[derive(Serialize, Deserialize)]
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
    pub timestamp: Timestamp,
    pub age_days: f64,
    pub stale_warning: Option<StaleWarning>,
}

pub fn recall(tenant: &Tenant, request: RecallRequest) -> Result<Recalled> {
    let (began, now) = (Instant::now(), Timestamp::now());
    let (filter, count) = (request.filter(now)?, request.count()?);
    let found = search(tenant, &request, filter.as_ref(), count, now)?;
    let chunks: Vec<_> = found.iter().filter_map(|(record, ranked)| Chunk::of(record, ranked, now)).collect();
    let embedder = tenant.embedder.status();
    Ok(Recalled {
        total_found: chunks.len(),
        latency_ms: began.elapsed().as_micros() as f64 / 1e3,
        cache_hits: TIERS.map(|tier| (tier.to_owned(), if tier == TIER { chunks.len() } else { 0 })).into(),
        chunks,
        persona: request.persona(),
        agent_id: request.agent_id,
        provider_used: embedder.provider(),
        notice: embedder.reason.map(|reason| format!("searched by keywords only: {reason}")),
    })
}

/// The records that `filter` lets through and that bear most on `prompt`, each with its relevance.
pub fn relevant(tenant: &Tenant, prompt: &str, filter: &Filter, count: usize) -> Result<Vec<(Record, f32)>> {
    let found = search(tenant, &RecallRequest::of(prompt), Some(filter), count, Timestamp::now())?;
    Ok(found.into_iter().map(|(record, ranked)| (record, ranked.relevance)).collect())
}

fn search(
    tenant: &Tenant,
    request: &RecallRequest,
    filter: Option<&Filter>,
    count: usize,
    now: Timestamp,
) -> Result<Vec<(Record, rank::Ranked)>> {
    let query = Query::new(request, tenant.embedder.model().as_deref(), now)?;
    let mut found = Vec::new();
    if let Some(filter) = filter {
        let index = tenant.index()?.read();
        for ranked in rank::rank(&index, &query, &index.matching(filter), count) {
            let entry = &index.entries[ranked.slot];
            entry.uses.fetch_add(1, Ordering::Relaxed);
            found.push((entry.place.id, ranked));
        }
    }
    // One that has been erased meanwhile is left out.
    let mut records = tenant.replica.get_many(found.iter().map(|(id, _)| *id))?.into_iter().peekable();
    Ok(found
        .into_iter()
        .filter_map(|(id, ranked)| Some((records.next_if(|record| record.id == id)?, ranked)))
        .collect())
}

impl Chunk {
    fn of(record: &Record, ranked: &rank::Ranked, now: Timestamp) -> Option<Self> {
        let mut memory = Memory::read(record)?;
        let text = memory.text();
        let excerpt = text.chars().nth(WHOLE_CHARS).is_some();
        if excerpt {
            memory.decisions_made.clear();
        }
        let age_days = memory.age_days(now);
        Some(Self {
            content: if excerpt { around_passage(&text, ranked.passage) } else { memory.content() },
            excerpt,
            source: format!("memory:{}", record.id),
            relevance: rounded(ranked.relevance),
            cache_tier: TIER.to_owned(),
            memory_id: record.id,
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
        })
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
