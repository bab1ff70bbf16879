//! How many memories have vectors, as `/vec/…` reports it.

use std::time::Instant;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::backlog::Backlog;
use crate::agent::AgentId;
use crate::embed::Pace;
use crate::error::{Error, Result};
use crate::index::Filter;
use crate::node::{Node, Tenant};

#[derive(Deserialize, JsonSchema)]
pub struct CoverageRequest {
    agent_id: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Coverage {
    agent_id: AgentId,
    /// `migration` while some memories lack vectors.
    mode: &'static str,
    indexed: usize,
    memory_entries_on_disk: usize,
    db_path: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Backfilled {
    agent_id: AgentId,
    total: usize,
    embedded: usize,
    skipped: usize,
    failed: usize,
    /// Always none: a long text is embedded all through.
    truncated: usize,
    elapsed_sec: f64,
}

impl CoverageRequest {
    fn agent(&self) -> Result<Option<AgentId>> {
        AgentId::named(self.agent_id.as_deref())
    }

    /// The number of memories, and of those that have vectors.
    fn count(&self, tenant: &Tenant) -> Result<(usize, usize)> {
        let filter = Filter { agent: self.agent()?, include_hidden: true, ..Filter::default() };
        let index = tenant.index()?.read();
        let entries = index.entries.iter().zip(index.matching(&filter)).filter(|(_, matches)| *matches);
        Ok(entries
            .fold((0, 0), |(all, done), (entry, _)| (all + 1, done + usize::from(index.has_vectors(entry)))))
    }
}

pub fn status(node: &Node, tenant: &Tenant, request: &CoverageRequest) -> Result<Coverage> {
    let (all, indexed) = request.count(tenant)?;
    Ok(Coverage {
        agent_id: request.agent()?.unwrap_or_default(),
        mode: if indexed == all { "clean" } else { "migration" },
        indexed,
        memory_entries_on_disk: all,
        db_path: node.home.store_path(tenant.name()).display().to_string(),
    })
}

/// Works off the backlog now, and waits for it.
pub fn backfill(tenant: &Tenant, request: &CoverageRequest) -> Result<Backfilled> {
    let (began, (_, skipped)) = (Instant::now(), request.count(tenant)?);
    let no_model = || Error::Unavailable(tenant.embedder_status().reason.unwrap_or_default());
    let (model, mut backlog) = (
        tenant.minds.embedder.load_if_changed().and_then(|_| tenant.model()).ok_or_else(no_model)?,
        Backlog::default(),
    );
    while backlog.step(tenant, &model, Pace::Background)? {}
    let (total, done) = request.count(tenant)?;
    Ok(Backfilled {
        agent_id: request.agent()?.unwrap_or_default(),
        total,
        embedded: done.saturating_sub(skipped),
        skipped,
        failed: total - done,
        truncated: 0,
        elapsed_sec: began.elapsed().as_millis() as f64 / 1e3,
    })
}
