//! Lists and removes peers.

use std::collections::BTreeMap;

use jiff::Timestamp;
use mnemo_crypto::NodeId;
use mnemo_sync::{Lag, LinkError, TenantName};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::node::Node;

/// A shorter start of an id is too easily another node's.
const MIN_ID_PREFIX: usize = 6;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Peer {
    pub node: NodeId,
    pub name: String,
    pub connected: bool,
    pub tenants: Vec<TenantName>,
    /// Records, edits and erasures that it has not confirmed, in all its tenants.
    pub behind: u64,
    /// Those that it has and this node is still receiving.
    pub ahead: u64,
    pub lag: BTreeMap<TenantName, Lag>,
    pub address: Option<String>,
    #[schemars(with = "Option<String>")]
    pub last_seen: Option<Timestamp>,
    /// When it last wrote to a stick whose news has reached this node.
    #[schemars(with = "Option<String>")]
    pub last_by_stick: Option<Timestamp>,
    /// Erasures that it has not confirmed, if it is reached by stick.
    pub unconfirmed_erasures: Option<u64>,
    /// Why it is not connected. None for a peer that is reached by stick alone.
    pub trouble: Option<String>,
    /// Whether two running nodes have its key.
    pub clash: bool,
    pub bytes_received: u64,
    /// Known while it is connected.
    pub clock_ahead_seconds: Option<i64>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct PeerList {
    pub peers: Vec<Peer>,
    /// What the owner should act on.
    pub warnings: Vec<String>,
}

pub fn list(node: &Node) -> PeerList {
    let mut names = BTreeMap::new();
    for tenant in node.tenants() {
        names.extend(tenant.replica.roster().peers().map(|card| (card.node(), card.name().to_owned())));
    }
    let mut peers: Vec<_> = names.into_iter().map(|(id, name)| describe(node, id, name)).collect();
    peers.sort_by(|a, b| a.name.cmp(&b.name));
    let own = node.network.has_twin().then_some("this node");
    let clashing = own.into_iter().chain(peers.iter().filter(|peer| peer.clash).map(|peer| &*peer.name));
    let warn = |who| {
        format!(
            "the home of {who} was copied, and both are running with one identity; on the copy, run `mnemo id --renew`"
        )
    };
    let mut warnings = Vec::from_iter(clashing.map(warn));
    let removal = LinkError::Removed.to_string();
    if let Some(peer) =
        peers.iter().find(|peer| peer.trouble.as_ref().is_some_and(|it| it.ends_with(&removal)))
    {
        warnings.push(format!(
            "{} says that this node was removed; to return, run `mnemo id --renew` and join again",
            peer.name
        ));
    }
    PeerList { warnings, peers }
}

pub(super) fn describe(node: &Node, id: NodeId, name: String) -> Peer {
    let state = node.network.peer(id);
    let time = |millis: Option<i64>| millis.and_then(|millis| Timestamp::from_millisecond(millis).ok());
    let (last_seen, last_by_stick) = (time(state.contact.last_seen), time(state.last_by_stick));
    let is_offline = last_by_stick.is_some() && last_seen.is_none() && state.contact.address.is_none();
    let (given, seen) =
        (state.contact.address.map(|it| it.to_string()), state.contact.last_address.map(|it| it.to_string()));
    Peer {
        node: id,
        name,
        connected: state.connected,
        tenants: state.lag.keys().cloned().collect(),
        behind: state.lag.values().map(|lag| lag.behind).sum(),
        ahead: state.lag.values().map(|lag| lag.ahead).fold(0, u64::saturating_add),
        unconfirmed_erasures: state
            .lag
            .values()
            .filter_map(|lag| lag.unconfirmed_erasures)
            .reduce(u64::saturating_add),
        lag: state.lag,
        last_by_stick,
        address: if state.connected { seen.or(given) } else { given.or(seen) },
        last_seen: if state.connected { Some(Timestamp::now()) } else { last_seen.max(last_by_stick) },
        trouble: state.trouble.filter(|_| !is_offline),
        clock_ahead_seconds: state.clock_ahead_ms.map(|millis| millis / 1000),
        clash: state.has_twin,
        bytes_received: state.bytes_received,
    }
}

/// Takes a node off one tenant's roster, or off all, for good. `tenants` in the answer are those it has left.
pub fn remove(node: &Node, id_or_name: &str, only: Option<&TenantName>) -> Result<Peer> {
    let mut peer = find(node, id_or_name)?;
    peer.tenants.retain(|tenant| only.is_none_or(|only| only == tenant));
    if peer.tenants.is_empty() {
        return Err(Error::NotFound(format!(
            "{} does not hold that tenant; `mnemo peer list` shows which",
            peer.name
        )));
    }
    for tenant in &peer.tenants {
        node.tenant(tenant)?.replica.remove(&node.key, peer.node)?;
    }
    Ok(Peer { connected: false, ..peer })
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
