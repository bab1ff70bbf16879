//! Erases old session logs.

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::agent::AgentId;
use crate::error::{Error, Result};
use crate::index::Filter;
use crate::input::loose;
use crate::memory::{self, Category};
use crate::node::{Node, Tenant};

/// The body of `POST /prune`.
#[derive(Default, Deserialize, JsonSchema)]
pub struct PruneRequest {
    #[serde(default, deserialize_with = "loose::parsed")]
    days: Option<u32>,
    agent_id: Option<AgentId>,
    #[serde(default, deserialize_with = "loose::flag")]
    dry_run: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Pruned {
    pub pruned: usize,
    pub days: u32,
    pub tenant: mnemo_sync::TenantName,
}

pub fn days_ago(days: u32) -> Timestamp {
    Timestamp::now().checked_sub(SignedDuration::from_hours(24 * i64::from(days))).unwrap_or(Timestamp::MIN)
}

/// A log that a note, a fact or a dream was drawn from stays, since erasing it would erase that too. Summaries go with their logs.
pub fn prune(node: &Node, tenant: &Tenant, request: PruneRequest) -> Result<Pruned> {
    let days = request.days.or(node.home.config.capture.keep_days.map(u32::from));
    let days = days.ok_or_else(|| Error::invalid("give --days, or set capture.keep_days in config.toml"))?;
    let (category, until) = (Some(Category::SessionLog), Some(days_ago(days)));
    let filter =
        Filter { agent: request.agent_id, category, until, include_hidden: true, ..Filter::default() };
    let (places, mut sources) = (tenant.index()?.read().places(&filter), std::collections::BTreeSet::new());
    for kind in [
        memory::record::KIND,
        crate::facts::assertion::KIND,
        <crate::dream::Line as crate::derived::Derived>::KIND,
    ] {
        sources.append(&mut tenant.replica.sources(kind)?);
    }
    let ids = Vec::from_iter(places.iter().map(|place| place.id).filter(|id| !sources.contains(id)));
    Ok(Pruned {
        pruned: if request.dry_run { ids.len() } else { memory::erase(tenant, &ids)?.forgotten },
        days,
        tenant: tenant.name().clone(),
    })
}
