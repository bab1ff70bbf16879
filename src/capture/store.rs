//! Stores captured turns as session logs. A turn's id follows from the transcript, so storing it again adds nothing.

use std::collections::BTreeMap;

use jiff::Timestamp;
use mnemo_sync::{Outcome, RecordId, TenantName};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{pause, prune};
use crate::agent::AgentId;
use crate::error::{Error, Result};
use crate::memory::{Category, Draft, Source};
use crate::node::Node;
use crate::tenants::tenant_for_writing;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Log {
    pub id: RecordId,
    pub text: String,
    #[schemars(with = "Option<String>")]
    pub at: Option<Timestamp>,
    #[schemars(with = "Option<String>")]
    pub began: Option<Timestamp>,
    pub session: String,
    pub project: Option<String>,
    pub host: String,
    pub agent: AgentId,
    pub tenant: Option<TenantName>,
    /// Whether the owner has said where this directory's conversations go.
    pub is_mapped: bool,
}

/// The body of `POST /capture/logs`.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Logs {
    pub logs: Vec<Log>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stored {
    pub captured: u64,
    pub already_held: u64,
    /// Said during a pause, older than logs are kept, or excluded by a rule.
    pub left_out: u64,
    /// The projects that were not captured for want of a rule, or of a tenant, each with the cause.
    pub refused: BTreeMap<String, String>,
}

impl Stored {
    pub fn add(&mut self, other: Self) {
        self.captured += other.captured;
        self.already_held += other.already_held;
        self.left_out += other.left_out;
        self.refused.extend(other.refused);
    }
}

pub fn store(node: &Node, Logs { logs }: Logs) -> Result<Stored> {
    let tenants = node.tenants();
    let needs_rule = super::needs_rule(tenants.len(), node.bindings.read().is_isolated());
    let oldest = node.home.config.capture.keep_days.map(|days| prune::days_ago(days.into()));
    let (mut stored, mut writes) = (Stored::default(), BTreeMap::<_, Vec<_>>::new());
    for log in logs {
        let tenant = match &log.tenant {
            Some(name) => node.tenant(name),
            None if needs_rule && !log.is_mapped => {
                Err(Error::invalid("this node has several tenants, and no capture rule covers it"))
            }
            None => tenant_for_writing(node, &log.agent, None),
        };
        let tenant = match tenant {
            Ok(tenant) => tenant,
            Err(error @ (Error::Store(_) | Error::Unavailable(_))) => return Err(error),
            Err(refusal) => {
                stored.refused.insert(log.project.unwrap_or_default(), refusal.to_string());
                continue;
            }
        };
        let at = log.at.unwrap_or_else(Timestamp::now);
        if pause::was_paused(
            node,
            tenant.name(),
            &[&log.agent.to_string(), &log.host],
            log.began.unwrap_or(at).min(at)..=at,
        ) || oldest.is_some_and(|oldest| at < oldest)
        {
            stored.left_out += 1;
            continue;
        }
        // A rule may have changed since it was forgotten, or moved.
        if tenants
            .iter()
            .any(|it| it.name() != tenant.name() && it.replica.is_erased(log.id).unwrap_or(false))
        {
            stored.already_held += 1;
            continue;
        }
        let draft = Draft {
            session_id: Some(log.session),
            projects_referenced: Vec::from_iter(log.project),
            additional_tags: vec![log.host],
            ..log_of(&log.agent, log.text)
        };
        let mut memory = draft.prepare()?.memory;
        memory.timestamp = at;
        writes.entry(tenant.name().clone()).or_default().push(memory.put(log.id));
    }
    for (name, writes) in writes {
        for outcome in node.tenant(&name)?.replica.append(writes)? {
            *if outcome == Outcome::Written { &mut stored.captured } else { &mut stored.already_held } += 1;
        }
    }
    Ok(stored)
}

pub(super) fn log_of(agent: &AgentId, summary: String) -> Draft {
    let (category, source) = (Some(Category::SessionLog.to_string()), Some(Source::Tool.to_string()));
    Draft { summary, agent_id: Some(agent.to_string()), category, source, ..Draft::default() }
}
