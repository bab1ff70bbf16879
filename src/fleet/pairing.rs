//! The two ways onto a roster: a card, and a ticket.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use mnemo_crypto::Card;
use mnemo_sync::{Address, RosterError, TenantName, Ticket};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::peers::{Peer, describe};
use crate::error::{Error, Result};
use crate::input::loose;
use crate::node::Node;

const USUAL_LIFETIME_SECONDS: u64 = 15 * 60;
const MAX_LIFETIME_SECONDS: u64 = 7 * 86_400;
/// How long a running node is given to open its socket, or to connect to its inviter.
const PATIENCE: Duration = Duration::from_secs(3);

/// The body of `POST /peers`.
#[derive(Deserialize, JsonSchema)]
pub struct Introduction {
    card: String,
    address: Option<String>,
    #[serde(default)]
    tenants: Vec<TenantName>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Added {
    #[serde(flatten)]
    pub peer: Peer,
    /// Tenants that this node did not have before.
    pub created: Vec<TenantName>,
}

/// The body of `POST /invitations`.
#[derive(Deserialize, JsonSchema)]
pub struct InviteRequest {
    #[serde(default, deserialize_with = "loose::parsed")]
    expires_in: Option<u64>,
    /// Where the node will listen, if it is not running now.
    sync: Option<SocketAddr>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Invited {
    pub ticket: String,
    pub tenant: TenantName,
    #[schemars(with = "String")]
    pub expires: Timestamp,
}

/// The body of `POST /join`.
#[derive(Deserialize, JsonSchema)]
pub struct JoinRequest {
    ticket: String,
    address: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Joined {
    pub tenant: TenantName,
    pub inviter: Peer,
    /// How many memories this node had in the tenant, which its members now get.
    pub memories_brought: usize,
}

/// A node with several tenants never guesses which one to share.
pub fn tenant_to_share(node: &Node, named: Option<&TenantName>) -> Result<TenantName> {
    match (named, &node.tenants()[..]) {
        (Some(named), _) => Ok(named.clone()),
        (_, [only]) => Ok(only.name().clone()),
        _ => Err(Error::invalid("this node has several tenants; say which to share with --tenant")),
    }
}

fn address_in(text: Option<String>) -> Result<Option<Address>> {
    text.map(|text| text.parse().map_err(Error::invalid)).transpose()
}

fn wait_for<T>(mut look: impl FnMut() -> Option<T>) -> Option<T> {
    let began = Instant::now();
    loop {
        match look() {
            None if began.elapsed() < PATIENCE => std::thread::sleep(Duration::from_millis(5)),
            seen => return seen,
        }
    }
}

/// A tenant that this node does not have yet is made.
pub fn add(node: &Node, introduction: Introduction, named: Option<&TenantName>) -> Result<Added> {
    let card: Card = introduction.card.parse().map_err(Error::invalid)?;
    let (address, mut tenants) = (address_in(introduction.address)?, introduction.tenants);
    if tenants.is_empty() {
        tenants.push(tenant_to_share(node, named)?);
    }
    // An admission cannot be taken back, so none is made unless all can be.
    if card.node() == node.card.node() {
        return Err(RosterError::Oneself.into());
    }
    let (held, created): (Vec<_>, Vec<_>) =
        tenants.iter().cloned().partition(|name| node.tenant(name).is_ok());
    for name in &held {
        node.tenant(name)?.replica.check_admission(&node.card, &card)?;
    }
    for name in &tenants {
        node.open_tenant(name)?.replica.admit(&node.key, &node.card, &card)?;
    }
    if let Some(address) = address {
        node.network.set_address(card.node(), address)?;
    }
    Ok(Added { peer: describe(node, card.node(), card.name().to_owned()), created })
}

pub fn invite(node: &Node, request: InviteRequest, named: Option<&TenantName>) -> Result<Invited> {
    let tenant = node.tenant(&tenant_to_share(node, named)?)?.name().clone();
    let lifetime = match request.expires_in.unwrap_or(USUAL_LIFETIME_SECONDS) {
        seconds @ 1..=MAX_LIFETIME_SECONDS => Duration::from_secs(seconds),
        _ => return Err(Error::in_field("expires_in", "choose from 1 second to 7 days")),
    };
    let mut ticket = node.network.invite(tenant.clone(), lifetime)?;
    let address = match node.http_address.get() {
        Some(_) => wait_for(|| node.network.listening()).transpose().map_err(Error::Unavailable)?,
        None => request.sync.filter(|address| address.port() != 0),
    };
    address.into_iter().for_each(|address| ticket.point_at(address));
    let expires = Timestamp::from_millisecond(ticket.expires).map_err(Error::invalid)?;
    Ok(Invited { ticket: ticket.to_string(), tenant, expires })
}

/// Must be called where it may block, within a runtime.
pub fn join(node: &Node, request: JoinRequest, named: Option<&TenantName>) -> Result<Joined> {
    let (ticket, address) =
        (request.ticket.parse::<Ticket>().map_err(Error::invalid)?, address_in(request.address)?);
    if let Some(named) = named.filter(|named| **named != ticket.tenant) {
        return Err(Error::invalid(format!("this ticket is for tenant {}, not {named}", ticket.tenant)));
    }
    let joined = tokio::runtime::Handle::current().block_on(node.network.join(&ticket, address));
    let (card, tenant) = (joined.map_err(Error::Invalid)?, node.open_tenant(&ticket.tenant)?);
    let memories_brought = tenant.index()?.read().len();
    tenant.replica.admit(&node.key, &node.card, &card)?;
    if node.http_address.get().is_some() {
        wait_for(|| node.network.peer(card.node()).lag.get(tenant.name())?.syncing.then_some(()));
    }
    Ok(Joined {
        tenant: ticket.tenant,
        inviter: describe(node, card.node(), card.name().to_owned()),
        memories_brought,
    })
}
