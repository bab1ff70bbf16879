//! Agents' tokens. Each is pinned to a tenant and an agent; only its hash is kept, and only on this node.

use std::collections::BTreeMap;
use std::sync::Arc;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use jiff::Timestamp;
use mnemo_sync::TenantName;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Caller;
use crate::agent::AgentId;
use crate::error::{Error, Result};
use crate::input::loose;
use crate::node::{Home, Node};
use crate::tenants::tenant_for_writing;

const ID_DIGITS: usize = 12;
/// Each of these names the agent that it acts for.
const CONFINED_ROUTES: [&str; 5] =
    ["/context", "/writeback", "/preflight", "/trajectory/save", "/trajectory/recall"];
const MAX_TOKENS: usize = 10_000;

/// By the hash of the secret. One made here has 238 random bits, so a fast hash is as good as a slow one.
pub type Tokens = BTreeMap<String, Token>;

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Token {
    pub id: String,
    #[serde(rename = "agent_id")]
    pub agent: AgentId,
    pub tenant: TenantName,
    pub read_only: bool,
    #[schemars(with = "String")]
    pub created: Timestamp,
    /// If set, it is for these routes alone, and reads only its own agent's memories.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub routes: Option<Vec<String>>,
    /// Whether it acts as any agent of the shared tenant.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub any_agent: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct TokenList {
    pub tokens: Vec<Token>,
}

/// The body of `POST /tokens`.
#[derive(Deserialize, JsonSchema)]
pub struct NewToken {
    agent_id: AgentId,
    tenant: Option<TenantName>,
    #[serde(default, deserialize_with = "loose::flag")]
    read_only: bool,
    /// A secret that clients already have, in place of a new one.
    token: Option<String>,
    /// Of `/context`, `/writeback`, `/preflight`, `/trajectory/save` and `/trajectory/recall`.
    routes: Option<Vec<String>>,
    #[serde(default, deserialize_with = "loose::flag")]
    any_agent: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Issued {
    /// Shown this once.
    pub token: String,
    #[serde(flatten)]
    pub scope: Token,
}

fn hash(secret: &str) -> String {
    blake3::hash(secret.as_bytes()).to_string()
}

pub fn token_id(secret: &str) -> String {
    hash(secret)[..ID_DIGITS].to_owned()
}

pub fn identify(node: &Node, secret: &str) -> Caller {
    if verify_slices_are_equal(secret.as_bytes(), node.home.token.as_bytes()).is_ok() {
        return Caller::Owner;
    }
    node.tokens.read().get(&hash(secret)).map_or(Caller::Stranger, |token| {
        if token.any_agent { Caller::AnyAgent } else { Caller::Agent(Arc::new(token.clone())) }
    })
}

/// It binds an agent that is not bound yet, as its first write would.
pub fn create(node: &Node, new: NewToken, named: Option<&TenantName>) -> Result<Issued> {
    let NewToken { agent_id: agent, tenant, read_only, token, routes, any_agent } = new;
    if routes.iter().flatten().any(|route| !CONFINED_ROUTES.contains(&&**route)) {
        return Err(Error::in_field("routes", format!("choose from {}", CONFINED_ROUTES.join(", "))));
    }
    let tenant = tenant_for_writing(node, &agent, tenant.as_ref().or(named))?.name().clone();
    if any_agent && (read_only || routes.is_some() || tenant != TenantName::shared()) {
        return Err(Error::in_field(
            "any_agent",
            "such a token is for the shared tenant, and has no other limit",
        ));
    }
    let secret = token.map_or_else(Home::new_token, |token| token.trim().to_owned());
    if secret.is_empty() || secret == node.home.token {
        return Err(Error::in_field("token", "it is blank, or the owner's"));
    }
    // Else a second import would bring it back.
    if node.revoked.read().contains(&hash(&secret)) {
        return Err(Error::invalid("it was revoked here"));
    }
    let scope = Token {
        id: token_id(&secret),
        agent,
        tenant,
        read_only,
        created: Timestamp::now(),
        routes,
        any_agent,
    };
    node.tokens.update(|tokens| {
        tokens.insert(hash(&secret), scope.clone());
        let too_many = || Error::TooLarge(format!("a node is limited to {MAX_TOKENS} tokens; revoke some"));
        (tokens.len() <= MAX_TOKENS).then_some(()).ok_or_else(too_many)
    })?;
    Ok(Issued { token: secret, scope })
}

pub fn list(node: &Node) -> TokenList {
    let mut tokens = Vec::from_iter(node.tokens.read().values().cloned());
    tokens.sort_by_key(|token| token.created);
    TokenList { tokens }
}

pub fn revoke(node: &Node, id: &str) -> Result<Token> {
    if id == token_id(&node.home.token) {
        return Err(Error::invalid(
            "that is the owner's token; delete the file `token` in the home and restart the node",
        ));
    }
    let revoked = revoke_where(node, |token| token.id.eq_ignore_ascii_case(id.trim()))?.pop();
    revoked
        .ok_or_else(|| Error::NotFound("there is no such token; `mnemo token list` shows their ids".into()))
}

pub fn revoke_where(node: &Node, doomed: impl Fn(&Token) -> bool) -> Result<Vec<Token>> {
    let hashes = Vec::from_iter(
        node.tokens.read().iter().filter(|(_, token)| doomed(token)).map(|(hash, _)| hash.clone()),
    );
    node.revoked.update(|revoked| {
        revoked.extend(hashes);
        Ok::<_, Error>(())
    })?;
    node.tokens.update(|tokens| {
        Ok(tokens.extract_if(.., |_, token| doomed(token)).map(|(_, token)| token).collect())
    })
}
