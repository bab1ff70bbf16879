//! What the owner does with tenants. A change moves no memory, and says what it leaves where.

use std::collections::BTreeSet;

use mnemo_sync::TenantName;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Mode;
use crate::access;
use crate::agent::AgentId;
use crate::error::{Error, Result};
use crate::input::loose;
use crate::node::{Node, Tenant};

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct TenantList {
    pub mode: Mode,
    pub tenants: Vec<TenantView>,
    pub strays: Vec<Stray>,
}

/// Memories that their agent does not see on this node, since it reads another tenant.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Stray {
    pub agent_id: AgentId,
    pub tenant: TenantName,
    pub memories: usize,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct TenantView {
    pub name: TenantName,
    pub memories: usize,
    pub facts: usize,
    /// Those bound to it on this node.
    pub agents: Vec<AgentId>,
    /// The names of the other nodes that hold it.
    pub peers: Vec<String>,
}

/// The tenants after a change.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Changed {
    #[serde(flatten)]
    pub now: TenantList,
    /// Consequences that the owner may not expect.
    pub notes: Vec<String>,
}

/// The body of `POST /tenants`.
#[derive(Deserialize, JsonSchema)]
pub struct NewTenant {
    name: TenantName,
    #[serde(default, deserialize_with = "loose::list")]
    agents: Vec<String>,
}

/// The body of `POST /agents`.
#[derive(Deserialize, JsonSchema)]
pub struct Binding {
    agent_id: AgentId,
    tenant: TenantName,
}

/// The body of `POST /mode`.
#[derive(Deserialize, JsonSchema)]
pub struct ModeChange {
    mode: Mode,
}

pub fn list(node: &Node) -> Result<TenantList> {
    let tenants = node.tenants().iter().map(|tenant| view(node, tenant)).collect::<Result<_>>()?;
    let mut strays = Vec::new();
    for tenant in node.tenants() {
        let agents = Vec::from_iter(tenant.index()?.read().agents().cloned());
        for agent_id in
            agents.into_iter().filter(|agent| *agent != AgentId::default() && !reads(node, agent, &tenant))
        {
            strays.push(Stray {
                memories: tenant.memories_of(&agent_id)?,
                agent_id,
                tenant: tenant.name().clone(),
            });
        }
    }
    Ok(TenantList { mode: node.bindings.read().mode, tenants, strays })
}

fn reads(node: &Node, agent: &AgentId, tenant: &Tenant) -> bool {
    super::tenant_for_reading(node, agent).is_ok_and(|read| read.name() == tenant.name())
}

fn view(node: &Node, tenant: &Tenant) -> Result<TenantView> {
    let bound = |(agent, name): (&AgentId, &TenantName)| (name == tenant.name()).then(|| agent.clone());
    let agents = node.bindings.read().agents.iter().filter_map(bound).collect();
    let peers = tenant.replica.roster().peers().map(|card| card.name().to_owned()).collect();
    let memories = tenant.index().map(|index| index.read()).map(|index| index.len() + index.trajectories)?;
    let facts = tenant.facts()?.read().count();
    Ok(TenantView { name: tenant.name().clone(), memories, facts, agents, peers })
}

pub fn create(node: &Node, new: NewTenant) -> Result<Changed> {
    let agents = new.agents.iter().map(|agent| agent.parse()).collect::<Result<Vec<AgentId>>>()?;
    let mut notes =
        Vec::from_iter(node.tenant(&new.name).map(|_| format!("Tenant {} existed already.", new.name)));
    node.open_tenant(&new.name)?;
    for agent in &agents {
        rebind(node, agent, &new.name, &mut notes)?;
    }
    Ok(Changed { now: list(node)?, notes })
}

pub fn bind(node: &Node, binding: Binding) -> Result<Changed> {
    let mut notes = Vec::new();
    rebind(node, &binding.agent_id, &binding.tenant, &mut notes)?;
    Ok(Changed { now: list(node)?, notes })
}

fn rebind(node: &Node, agent: &AgentId, to: &TenantName, notes: &mut Vec<String>) -> Result<()> {
    node.tenant(to)?;
    // Tokens first: if the rest fails, none is left that reads the old tenant.
    let revoked = access::revoke_where(node, |token| token.agent == *agent && token.tenant != *to)?;
    let before = node.bindings.read().mode;
    node.bindings.update(|bindings| bindings.bind(agent, to))?;
    if node.bindings.read().mode != before {
        notes.push("The mode is now hybrid: other agents stay in shared.".into());
    }
    if !revoked.is_empty() {
        notes.push(format!(
            "The tokens of {agent} were revoked; `mnemo token create --agent {agent}` makes a new one."
        ));
    }
    for other in node.tenants().iter().filter(|other| other.name() != to) {
        if let (count @ 1.., from) = (other.memories_of(agent)?, other.name()) {
            notes.push(format!(
                "Tenant {from} keeps {count} of {agent}'s memories, which {agent} no longer sees here. To bring them \
                along: mnemo move --tenant {from} --agent {agent} --everything --to {to}"
            ));
        }
        if let count @ 1.. = other.facts()?.read().count_by(&agent.to_string()) {
            notes.push(format!(
                "Tenant {} keeps {count} of the facts that {agent} set. Only those drawn from a memory move with it.",
                other.name()
            ));
        }
    }
    Ok(())
}

pub fn set_mode(node: &Node, ModeChange { mode }: ModeChange) -> Result<Changed> {
    let shared = TenantName::shared();
    let notes = node.bindings.update(|bindings| {
        // Agents that wrote only on other nodes must go on reading where they did.
        let moves_new_agents = bindings.is_isolated() != (mode == Mode::Isolated);
        for tenant in node.tenants().iter().filter(|_| moves_new_agents) {
            let agents = Vec::from_iter(tenant.index()?.read().agents().cloned());
            for agent in agents.iter().filter(|agent| **agent != AgentId::default() && reads(node, agent, tenant)) {
                bindings.bind(agent, tenant.name())?;
            }
        }
        let those = |in_shared: bool| {
            let bound = bindings.agents.iter().filter(|(_, tenant)| (**tenant == shared) == in_shared);
            BTreeSet::from_iter(bound.map(|(agent, _)| agent.to_string())).into_iter().collect::<Vec<_>>().join(", ")
        };
        let (inside, outside) = (those(true), those(false));
        bindings.mode = mode;
        match mode {
            Mode::Shared if !outside.is_empty() => Err(Error::invalid(format!(
                "these agents are in other tenants, which sharing would hide or expose: {outside}. Choose hybrid, \
                or first run `mnemo tenant bind AGENT shared` for each"
            ))),
            Mode::Isolated if !inside.is_empty() => Ok(vec![format!(
                "These agents stay in shared, and still see each other's memories: {inside}. To separate one: \
                mnemo tenant create NAME --agent AGENT"
            )]),
            Mode::Hybrid if !outside.is_empty() => {
                Ok(vec![format!("These agents stay in their own tenants: {outside}. New agents go to shared.")])
            }
            _ => Ok(Vec::new()),
        }
    })?;
    Ok(Changed { now: list(node)?, notes })
}

/// Deletes this node's copy of a tenant, and returns what it held. Peers keep theirs.
pub fn drop_tenant(node: &Node, name: &str) -> Result<TenantView> {
    let name: TenantName = name.parse().map_err(Error::invalid)?;
    if name == TenantName::shared() {
        return Err(Error::invalid(
            "every node has the tenant shared; `mnemo forget --everything` empties it",
        ));
    }
    let held = view(node, &*node.tenant(&name)?)?;
    access::revoke_where(node, |token| token.tenant == name)?;
    node.delete_tenant(&name)?;
    node.bindings.update(|bindings| Ok::<_, Error>(bindings.dropped.insert(name)))?;
    Ok(held)
}
