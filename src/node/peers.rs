//! Pairs this node with others, and says how things stand with each.

use std::collections::BTreeMap;

use jiff::Timestamp;
use mnemo_crypto::{Card, NodeId};
use mnemo_sync::{AddressBook, RosterError, TenantName};
use serde::{Deserialize, Serialize};

use super::{Node, Tenant};
use crate::error::{Error, Result};

/// A shorter start of an id is too easily another node's.
const MIN_ID_PREFIX: usize = 6;

#[derive(Serialize, Deserialize)]
pub struct Peer {
    pub node: NodeId,
    pub name: String,
    pub connected: bool,
    pub tenants: Vec<TenantName>,
    pub address: Option<String>,
    pub last_seen: Option<Timestamp>,
    /// Why it is not connected.
    pub trouble: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct PeerList {
    pub peers: Vec<Peer>,
}

/// The body of `POST /peers`.
#[derive(Deserialize)]
pub struct Introduction {
    card: String,
    address: Option<String>,
}

impl From<RosterError> for Error {
    fn from(error: RosterError) -> Self {
        match error {
            RosterError::Store(error) => error.into(),
            refusal => Self::invalid(refusal),
        }
    }
}

pub fn list(node: &Node) -> PeerList {
    let mut members: BTreeMap<NodeId, (String, Vec<TenantName>)> = BTreeMap::new();
    for tenant in node.tenants() {
        for card in tenant.replica.roster().members().filter(|card| card.node() != node.key.id()) {
            let (_, tenants) =
                members.entry(card.node()).or_insert_with(|| (card.name().to_owned(), Vec::new()));
            tenants.push(tenant.replica.tenant().clone());
        }
    }
    let describe = |(id, (name, tenants))| {
        let state = node.network.peer(id);
        let last_seen = state.contact.last_seen.and_then(|millis| Timestamp::from_millisecond(millis).ok());
        Peer {
            node: id,
            name,
            connected: state.connected,
            tenants,
            address: state.contact.address.or(state.contact.last_address.map(|address| address.to_string())),
            last_seen: if state.connected { Some(Timestamp::now()) } else { last_seen },
            trouble: state.trouble,
        }
    };
    let mut peers: Vec<_> = members.into_iter().map(describe).collect();
    peers.sort_by(|a, b| a.name.cmp(&b.name));
    PeerList { peers }
}

pub fn add(node: &Node, tenant: &Tenant, introduction: Introduction) -> Result<Peer> {
    let card: Card = introduction.card.parse().map_err(Error::invalid)?;
    let address =
        introduction.address.as_deref().map(AddressBook::parse).transpose().map_err(Error::invalid)?;
    tenant.replica.admit(&node.key, &node.card, &card)?;
    if let Some(address) = address {
        node.network
            .set_address(card.node(), address)
            .map_err(|error| Error::Unavailable(error.to_string()))?;
    }
    find(node, &card.node().to_string())
}

/// Takes a node off every roster that it is on, for good.
pub fn remove(node: &Node, id_or_name: &str) -> Result<Peer> {
    let peer = find(node, id_or_name)?;
    for tenant in &peer.tenants {
        node.tenant(Some(tenant.as_str()))?.replica.remove(&node.key, peer.node)?;
    }
    Ok(Peer { connected: false, tenants: Vec::new(), ..peer })
}

fn find(node: &Node, id_or_name: &str) -> Result<Peer> {
    let wanted = id_or_name.trim().to_lowercase();
    let has_id = |peer: &Peer| wanted.len() >= MIN_ID_PREFIX && peer.node.to_string().starts_with(&wanted);
    let mut found =
        list(node).peers.into_iter().filter(|peer| has_id(peer) || peer.name.to_lowercase() == wanted);
    match (found.next(), found.next()) {
        (Some(peer), None) => Ok(peer),
        (Some(_), Some(_)) => {
            Err(Error::invalid("several peers have that name; give an id from `mnemo peer list`"))
        }
        (None, _) => Err(Error::NotFound("no peer has that id or name; `mnemo peer list` shows them".into())),
    }
}
