//! The one place where a request gets its tenant.

use std::sync::Arc;

use mnemo_sync::TenantName;

use super::Token;
use crate::agent::AgentId;
use crate::error::{Error, Result};
use crate::memory::Memory;
use crate::node::{Node, Tenant};
use crate::tenants::{tenant_for_reading, tenant_for_writing};

#[derive(Clone)]
pub enum Caller {
    Stranger,
    /// Any agent of the shared tenant: by a token for that, or by `http.trust_loopback`.
    AnyAgent,
    Agent(Arc<Token>),
    Owner,
}

/// A caller, and the tenant and agent that it has named outside its request's body.
pub struct Scope {
    caller: Caller,
    /// Always set, but for the owner.
    tenant: Option<TenantName>,
    agent: Option<String>,
}

impl Scope {
    pub fn new(caller: Caller, tenant: Option<&str>, agent: Option<String>) -> Result<Self> {
        let named = tenant.map(|name| name.trim().parse().map_err(Error::invalid)).transpose()?;
        let pinned = match &caller {
            Caller::Owner => None,
            Caller::Agent(token) => Some(token.tenant.clone()),
            Caller::AnyAgent | Caller::Stranger => Some(TenantName::shared()),
        };
        if pinned.is_some() && named.is_some() && pinned != named {
            return Err(Error::Forbidden("only the owner's token can choose a tenant".into()));
        }
        Ok(Self { caller, tenant: pinned.or(named), agent })
    }

    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    pub fn is_owner(&self) -> bool {
        matches!(self.caller, Caller::Owner)
    }

    /// The tenant that the caller has chosen, or is pinned to.
    pub fn named_tenant(&self) -> Option<&TenantName> {
        self.tenant.as_ref()
    }

    /// The tenant to read, or to change what it already holds. Only the owner's choice follows an agent: the one
    /// named outside the body if there is one, so that a search of another agent's memories stays in the searcher's tenant.
    pub fn reading(&self, node: &Node, agent: Option<&str>) -> Result<Arc<Tenant>> {
        if self.is_confined() && AgentId::named(agent)? != self.own_agent() {
            return Err(Error::Forbidden(
                "this token reads only its own agent's memories; name that agent as `agent_id`".into(),
            ));
        }
        match &self.tenant {
            Some(name) => node.tenant(name),
            None => tenant_for_reading(
                node,
                &AgentId::named(self.agent.as_deref().or(agent))?.unwrap_or_default(),
            ),
        }
    }

    pub fn is_confined(&self) -> bool {
        matches!(&self.caller, Caller::Agent(token) if token.routes.is_some())
    }

    /// The agent that a token is pinned to.
    pub fn own_agent(&self) -> Option<AgentId> {
        match &self.caller {
            Caller::Agent(token) => Some(token.agent.clone()),
            _ => None,
        }
    }

    /// The token's agent, or the one that the owner has named.
    pub fn acting_agent(&self) -> Result<AgentId> {
        Ok(self.own_agent().or(AgentId::named(self.agent.as_deref())?).unwrap_or_default())
    }

    /// As [`acting_agent`](Self::acting_agent), but None for the owner who names none.
    pub fn agent(&self) -> Result<Option<AgentId>> {
        self.own_agent().map_or_else(|| AgentId::named(self.agent.as_deref()), |own| Ok(Some(own)))
    }

    /// Whether the owner is acting in person, and not through an agent that has the owner's token.
    pub fn is_person(&self) -> bool {
        self.is_owner() && self.agent.is_none()
    }

    /// The agent whose inbox is meant. A token opens only its own.
    pub fn recipient(&self, named: Option<&str>) -> Result<AgentId> {
        match (self.own_agent(), AgentId::named(named.or(self.agent.as_deref()))?) {
            (Some(own), Some(named)) if own != named => {
                Err(Error::Forbidden(format!("this token opens only the inbox of {own}")))
            }
            (own, named) => {
                own.or(named).ok_or_else(|| Error::in_field("agent_id", crate::input::json::MISSING))
            }
        }
    }

    /// Tells the owner if a message would never be read, since its recipient is in another tenant. A token is not told who exists.
    pub fn check_recipient(&self, node: &Node, tenant: &Tenant, to: &AgentId) -> Result<()> {
        match node.bindings.read().tenant_of(to).filter(|bound| self.is_owner() && *bound != tenant.name()) {
            Some(_) => Err(Error::Forbidden(format!(
                "{to} is not in tenant {}, and a message cannot leave it",
                tenant.name()
            ))),
            None => Ok(()),
        }
    }

    /// Refuses all but the owner in person, and the agents of a tenant that was granted the librarian.
    pub fn check_files(&self, node: &Node) -> Result<()> {
        let tenant = (!self.is_person()).then(|| self.reading(node, None)).transpose()?;
        match tenant.filter(|tenant| !node.librarian.is_granted(tenant.name())) {
            Some(tenant) => Err(Error::Forbidden(format!(
                "this tenant may not search files; the owner can allow it with `mnemo librarian grant {}`",
                tenant.name()
            ))),
            None => Ok(()),
        }
    }

    /// The one tenant that the caller means. None for the owner who names no tenant or agent, and so means all.
    pub fn narrowed(&self, node: &Node) -> Result<Option<TenantName>> {
        let is_narrow = self.tenant.is_some() || self.agent.is_some();
        is_narrow.then(|| Ok(self.reading(node, None)?.name().clone())).transpose()
    }

    /// The tenant in which to look for memory `id`. The owner is told if it is in another.
    pub fn holding(&self, node: &Node, id: &str) -> Result<Arc<Tenant>> {
        let tenant = self.reading(node, None)?;
        let holds =
            |it: &Arc<Tenant>| id.trim().parse().is_ok_and(|id| matches!(it.replica.get(id), Ok(Some(_))));
        match (self.is_owner() && !holds(&tenant)).then(|| node.tenants().into_iter().find(holds)).flatten() {
            Some(other) => {
                Err(Error::NotFound(format!("that memory is in tenant {0}; add --tenant {0}", other.name())))
            }
            None => Ok(tenant),
        }
    }

    /// The tenant in which `agent` may store something new. A token's own agent is filled in.
    pub fn writing(&self, node: &Node, agent: &mut Option<String>) -> Result<Arc<Tenant>> {
        let named = AgentId::named(agent.as_deref().or(self.agent.as_deref()))?;
        if let Caller::Agent(token) = &self.caller {
            if named.is_some_and(|named| named != token.agent) {
                return Err(Error::Forbidden(format!("this token writes only as agent {}", token.agent)));
            }
            *agent = Some(token.agent.to_string());
            return node.tenant(&token.tenant);
        }
        *agent = named.as_ref().map(AgentId::to_string);
        let named = named.unwrap_or_default();
        if !self.is_owner() {
            let bindings = node.bindings.read();
            let is_apart = bindings.is_isolated() && named != AgentId::default();
            if bindings.tenant_of(&named).map_or(is_apart, |bound| *bound != TenantName::shared()) {
                return Err(Error::Forbidden(format!(
                    "agent {named} is not in the shared tenant, so it needs a token"
                )));
            }
        }
        tenant_for_writing(node, &named, self.tenant.as_ref())
    }

    /// As [`writing`](Self::writing), for a fact's author, which may be any text.
    pub fn asserting(&self, node: &Node, author: &mut Option<String>) -> Result<Arc<Tenant>> {
        let mut agent = author.clone().filter(|author| author.parse::<AgentId>().is_ok());
        let is_bound =
            |agent: &String| agent.parse().is_ok_and(|it| node.bindings.read().tenant_of(&it).is_some());
        // The author may be a person, who is not to be bound just because the owner has chosen the tenant.
        if let Some(name) =
            self.tenant.as_ref().filter(|_| self.is_owner() && !agent.as_ref().is_some_and(is_bound))
        {
            return node.tenant(name);
        }
        let tenant = self.writing(node, &mut agent)?;
        *author = agent.or(author.take());
        Ok(tenant)
    }

    /// Refuses a token that names a memory which its tenant has never held. The answer is the same whether
    /// or not another tenant holds it.
    pub fn check_ids(&self, tenant: &Tenant, ids: &[String]) -> Result<()> {
        for id in ids.iter().filter(|_| matches!(self.caller, Caller::Agent(_))) {
            let Ok(id) = id.trim().parse() else { continue };
            let is_own = |memory: Memory| !self.is_confined() || Some(memory.agent_id) == self.own_agent();
            let is_held = tenant.replica.get(id)?.as_ref().and_then(Memory::read_body).is_some_and(is_own);
            if !is_held && !tenant.replica.is_erased(id)? {
                return Err(Error::Forbidden(format!(
                    "nothing was saved: this token's tenant has no memory {id}"
                )));
            }
        }
        Ok(())
    }
}
