//! Which tenant each agent belongs to on this node. It is never replicated, so no peer can change it.
//!
//! An agent is bound by the owner, or by its first write. The mode decides only where that first write goes.

use std::collections::BTreeMap;
use std::sync::Arc;

use mnemo_sync::TenantName;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use strum::{Display, EnumString, VariantArray};

use crate::agent::AgentId;
use crate::error::{Error, Result};
use crate::input::no_such;
use crate::node::{Node, Tenant};

const MAX_AGENTS: usize = 10_000;

#[derive(
    Clone,
    Copy,
    Default,
    PartialEq,
    Display,
    EnumString,
    VariantArray,
    SerializeDisplay,
    DeserializeFromStr,
    JsonSchema,
)]
#[schemars(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive, parse_err_ty = String, parse_err_fn = no_such::<Self>)]
pub enum Mode {
    /// Every agent is in `shared`.
    #[default]
    Shared,
    /// A new agent gets a tenant of its own.
    Isolated,
    /// A new agent goes to `shared`; some are bound elsewhere.
    Hybrid,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Bindings {
    pub mode: Mode,
    /// A binding outlives its tenant, so that the agent's next write cannot slip into `shared`.
    pub(super) agents: BTreeMap<AgentId, TenantName>,
    /// Tenants that were dropped here, whose bundles on a stick are no news.
    pub dropped: std::collections::BTreeSet<TenantName>,
}

impl Bindings {
    pub fn tenant_of(&self, agent: &AgentId) -> Option<&TenantName> {
        self.agents.get(agent)
    }

    pub fn is_isolated(&self) -> bool {
        self.mode == Mode::Isolated
    }

    pub(super) fn bind(&mut self, agent: &AgentId, tenant: &TenantName) -> Result<()> {
        if self.agents.len() >= MAX_AGENTS && !self.agents.contains_key(agent) {
            return Err(Error::TooLarge(format!("a node is limited to {MAX_AGENTS} agents")));
        }
        self.agents.insert(agent.clone(), tenant.clone());
        if self.mode == Mode::Shared && *tenant != TenantName::shared() {
            self.mode = Mode::Hybrid;
        }
        Ok(())
    }

    /// Where the mode puts an agent that is not bound.
    fn usual_tenant(&self, agent: &AgentId) -> TenantName {
        let own =
            (self.is_isolated() && *agent != AgentId::default()).then(|| agent.to_string().parse().ok());
        own.flatten().unwrap_or_else(TenantName::shared)
    }
}

/// The tenant that a read for `agent` looks in. It creates and binds nothing.
pub fn tenant_for_reading(node: &Node, agent: &AgentId) -> Result<Arc<Tenant>> {
    let (bound, usual) = {
        let bindings = node.bindings.read();
        (bindings.tenant_of(agent).cloned(), bindings.usual_tenant(agent))
    };
    match (bound, node.tenant(&usual)) {
        (Some(name), _) => bound_tenant(node, agent, &name),
        // Counting builds the index, which a command with no node running may not need.
        (None, Ok(usual)) if *usual.name() == TenantName::shared() || usual.memories_of(agent)? > 0 => {
            Ok(usual)
        }
        (None, _) => node.tenant(&TenantName::shared()),
    }
}

/// The tenant that `agent` writes to, which must be the `named` one if there is one. It binds a new agent.
pub fn tenant_for_writing(node: &Node, agent: &AgentId, named: Option<&TenantName>) -> Result<Arc<Tenant>> {
    // Writes that name no agent are the owner's own, which may go to any tenant.
    let is_nobody = *agent == AgentId::default();
    let bound = node.bindings.read().tenant_of(agent).cloned();
    let bound = match (bound, named) {
        (_, Some(named)) if is_nobody => named.clone(),
        (None, None) if is_nobody => TenantName::shared(),
        (Some(bound), _) => bound,
        (None, _) => node.bindings.update(|bindings| bind_at_first_write(node, bindings, agent, named))?,
    };
    match named.filter(|named| **named != bound) {
        Some(named) => Err(Error::Forbidden(format!(
            "agent {agent} belongs to tenant {bound}, so it cannot write to {named}; `mnemo tenant bind` changes that"
        ))),
        None if is_nobody => node.tenant(&bound),
        None => bound_tenant(node, agent, &bound),
    }
}

fn bind_at_first_write(
    node: &Node,
    bindings: &mut Bindings,
    agent: &AgentId,
    named: Option<&TenantName>,
) -> Result<TenantName> {
    if let Some(bound) = bindings.tenant_of(agent) {
        return Ok(bound.clone());
    }
    let name =
        named.map_or(Ok(bindings.usual_tenant(agent)), |named| node.tenant(named).map(|_| named.clone()))?;
    let refusal = |why: String, tenant: &TenantName| {
        Error::Forbidden(format!(
            "refused: agent {agent} {why}. Say where it belongs, as with `mnemo tenant bind {agent} {tenant}`"
        ))
    };
    for other in node.tenants().iter().filter(|other| *other.name() != name) {
        if other.memories_of(agent)? > 0 {
            return Err(refusal(format!("has memories in tenant {}", other.name()), other.name()));
        }
    }
    // A name alone must not let an agent into somebody else's tenant.
    if let (None, true, Ok(namesake)) = (named, bindings.is_isolated(), node.tenant(&name))
        && namesake.memories_of(agent)? == 0
    {
        return Err(refusal(format!("is new, but a tenant {name} exists"), &name));
    }
    bindings.bind(agent, &name)?;
    node.open_tenant(&name)?;
    Ok(name)
}

fn bound_tenant(node: &Node, agent: &AgentId, name: &TenantName) -> Result<Arc<Tenant>> {
    node.tenant(name).map_err(|_| {
        Error::Forbidden(format!(
            "agent {agent} belongs to tenant {name}, which was dropped; `mnemo tenant bind {agent} TENANT` gives it another"
        ))
    })
}
