//! Agents' tokens. Each is pinned to a tenant and an agent; only its hash is kept, and only on this node.

use std::collections::BTreeMap;
use std::sync::Arc;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use jiff::Timestamp;
use mnemo_sync::TenantName;
use serde::{Deserialize, Serialize};

use super::Caller;
use crate::agent::AgentId;
use crate::error::{Error, Result};
use crate::input::loose;
use crate::node::{Home, Node};
use crate::tenants::tenant_for_writing;

const ID_DIGITS: usize = 12;
const MAX_TOKENS: usize = 10_000;

/// By the hash of the secret. That is 238 random bits, so a fast hash is as good as a slow one.
pub type Tokens = BTreeMap<String, Token>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Token {
    pub id: String,
    #[serde(rename = "agent_id")]
    pub agent: AgentId,
    pub tenant: TenantName,
    pub read_only: bool,
    pub created: Timestamp,
}

#[derive(Serialize, Deserialize)]
pub struct TokenList {
    pub tokens: Vec<Token>,
}

/// The body of `POST /tokens`.
#[derive(Deserialize)]
pub struct NewToken {
    agent_id: AgentId,
    tenant: Option<TenantName>,
    #[serde(default, deserialize_with = "loose::flag")]
    read_only: bool,
}

#[derive(Serialize, Deserialize)]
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
    node.tokens
        .read()
        .get(&hash(secret))
        .map_or(Caller::Stranger, |token| Caller::Agent(Arc::new(token.clone())))
}

/// It binds an agent that is not bound yet, as its first write would.
pub fn create(node: &Node, new: NewToken, named: Option<&TenantName>) -> Result<Issued> {
    let tenant = tenant_for_writing(node, &new.agent_id, new.tenant.as_ref().or(named))?.name().clone();
    let secret = Home::new_token();
    let (id, agent, read_only) = (token_id(&secret), new.agent_id, new.read_only);
    let scope = Token { id, agent, tenant, read_only, created: Timestamp::now() };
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
    node.tokens.update(|tokens| {
        Ok(tokens.extract_if(.., |_, token| doomed(token)).map(|(_, token)| token).collect())
    })
}
