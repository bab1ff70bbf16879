//! What a node holds, and how it is doing.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use mnemo_crypto::NodeId;
use mnemo_sync::TenantName;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Node, Tenant};
use crate::embed::EmbedderStatus;
use crate::error::Result;
use crate::fleet::peers::{self, Peer, PeerList};
use crate::tenants::Mode;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Status {
    pub node: NodeId,
    pub name: String,
    pub version: String,
    pub home: String,
    pub running: bool,
    pub http: Option<SocketAddr>,
    /// None while the node has no peer.
    pub sync: Option<SocketAddr>,
    /// Why it cannot listen for peers.
    pub sync_trouble: Option<String>,
    pub embedder: EmbedderStatus,
    pub llm: Vec<crate::llm::ProviderStatus>,
    pub mode: Mode,
    pub tenants: BTreeMap<TenantName, TenantStatus>,
    pub peers: Vec<Peer>,
    /// What the owner should act on.
    pub warnings: Vec<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct TenantStatus {
    pub memories: usize,
    pub facts: usize,
    pub trajectories: usize,
    pub messages: usize,
    pub unembedded: usize,
    /// Records that are known, but whose bodies no peer has sent yet.
    pub missing_bodies: usize,
    pub digest: String,
    pub dreamer: Option<NodeId>,
}

pub fn status(node: &Node) -> Result<Status> {
    let describe = |tenant: &std::sync::Arc<Tenant>| Ok((tenant.name().clone(), tenant_status(tenant)?));
    let listening = node.network.listening();
    let PeerList { peers, warnings } = peers::list(node);
    let mode = node.bindings.read().mode;
    Ok(Status {
        node: node.key.id(),
        name: node.card.name().to_owned(),
        version: env!("CARGO_PKG_VERSION").to_owned(),
        home: node.home.dir.display().to_string(),
        running: node.http_address.get().is_some(),
        http: node.http_address.get().copied(),
        sync: listening.clone().and_then(std::result::Result::ok),
        sync_trouble: listening.and_then(std::result::Result::err),
        embedder: node.minds.embedder.status(),
        tenants: node.tenants().iter().map(describe).collect::<Result<_>>()?,
        llm: node.minds.llm.status(),
        mode,
        peers,
        warnings,
    })
}

fn tenant_status(tenant: &Tenant) -> Result<TenantStatus> {
    // The digest first: the counts then cover at least the changes that it stands for.
    let digest = tenant.replica.digest().to_string();
    let facts = tenant.facts()?.read().count();
    let missing_bodies = tenant.replica.missing_bodies()?;
    let index = tenant.index()?.read();
    Ok(TenantStatus {
        memories: index.len(),
        facts,
        trajectories: index.trajectories,
        messages: index.messages,
        unembedded: index.count_unembedded(),
        missing_bodies,
        digest,
        dreamer: tenant.replica.election().chosen(crate::duty::ROLE),
    })
}
