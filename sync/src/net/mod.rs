//! Sync over QUIC. This file is what the rest of the program may ask of the network.

mod addresses;
mod connection;
mod dial;
mod discovery;
mod knock;
mod listen;
mod peers;
#[cfg(test)]
mod tests;
mod ticket;
mod tls;

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use mnemo_crypto::{Card, NodeId, NodeKey};
use parking_lot::{Mutex, RwLock};
use quinn::Endpoint;
use tokio::sync::watch;

pub use self::addresses::{Address, AddressError, Contact, DEFAULT_PORT};
pub use self::peers::{Lag, PeerState};
pub use self::ticket::{Ticket, TicketError};
use crate::{Event, FileError, Replica, StateFile, StoreError, TenantName, roster};

/// Why a connection failed or ended, in words for the owner.
type Reason = String;

/// This node's connections to the members of its tenants.
#[derive(Clone)]
pub struct Network(Arc<Shared>);

/// Where and how a [`Network`] runs.
#[derive(Clone, Copy)]
pub struct Listen {
    /// The UDP address.
    pub address: SocketAddr,
    /// Whether to announce it, and look for peers, by mDNS. A loopback address is never announced.
    pub discovery: bool,
}

struct Shared {
    key: Arc<NodeKey>,
    card: Card,
    /// Tells this run of the node from any other.
    instance: u64,
    tls: tls::Tls,
    contacts: StateFile<BTreeMap<NodeId, Contact>>,
    invitations: StateFile<Vec<ticket::Invitation>>,
    replicas: RwLock<Vec<Arc<Replica>>>,
    peers: Mutex<BTreeMap<NodeId, peers::Peer>>,
    sightings: Mutex<discovery::Sightings>,
    /// When another holder of this node's key last answered.
    twin_met: Mutex<Option<Instant>>,
    /// The socket, or why it could not be opened. There is none without a peer or an invitation.
    socket: Mutex<Option<Result<Endpoint, String>>>,
    commits: watch::Sender<()>,
    /// Rosters, tenants or invitations.
    rosters: watch::Sender<()>,
    links: watch::Sender<()>,
    addresses: watch::Sender<()>,
}

impl Network {
    /// A network that keeps its notes in `dir`, and does nothing until it is [`run`](Self::run).
    pub fn new(key: Arc<NodeKey>, card: Card, dir: &Path) -> Result<Self, FileError> {
        Ok(Self(Arc::new(Shared {
            tls: tls::Tls::new(&key),
            key,
            card,
            instance: rand::random(),
            contacts: StateFile::open(dir.join("peers.json"))?,
            invitations: StateFile::open(dir.join("invitations.json"))?,
            replicas: RwLock::default(),
            peers: Mutex::default(),
            sightings: Mutex::default(),
            twin_met: Mutex::default(),
            socket: Mutex::default(),
            commits: watch::Sender::default(),
            rosters: watch::Sender::default(),
            links: watch::Sender::default(),
            addresses: watch::Sender::default(),
        })))
    }

    /// Syncs `replica` with the nodes on its roster, whoever they come to be.
    pub fn add(&self, replica: Arc<Replica>) -> Result<(), StoreError> {
        let (commits, rosters) = (self.0.commits.clone(), self.0.rosters.clone());
        let ballots = commits.clone();
        replica.election().watch(move || ballots.send_replace(()));
        replica.watch(move || commits.send_replace(()));
        replica.subscribe(roster::KIND, move |events| {
            if events.iter().any(|event| matches!(event, Event::Put(_))) {
                rosters.send_replace(());
            }
        })?;
        self.0.replicas.write().push(replica);
        self.0.rosters.send_replace(());
        Ok(())
    }

    /// Stops syncing `tenant`, and forgets what was noted of it. Connections let go of its replica shortly.
    pub fn remove(&self, tenant: &TenantName) -> Result<(), FileError> {
        self.0.invitations.update(|open| {
            open.retain(|invitation| invitation.tenant != *tenant);
            Ok(())
        })?;
        self.0.replicas.write().retain(|replica| replica.tenant() != tenant);
        self.0.rosters.send_replace(());
        self.0.contacts.update(|contacts| {
            contacts.values_mut().for_each(|contact| _ = contact.confirmed.remove(tenant));
            Ok(())
        })
    }

    /// Records where `peer` can be dialled, and tries it at once.
    pub fn set_address(&self, peer: NodeId, address: Address) -> Result<(), FileError> {
        self.0.note(peer, |contact| contact.address = Some(address))?;
        self.0.addresses.send_replace(());
        Ok(())
    }

    /// How things stand with `peer`. It may wait for a delta to be applied.
    pub fn peer(&self, peer: NodeId) -> PeerState {
        self.0.state_of(peer)
    }

    /// Whether another running node has this node's key.
    pub fn has_twin(&self) -> bool {
        self.0.has_twin()
    }

    /// The address on which this node listens, or why it cannot. Nothing while it has no need to.
    pub fn listening(&self) -> Option<Result<SocketAddr, String>> {
        let socket = self.0.socket.lock().clone()?;
        Some(socket.and_then(|endpoint| endpoint.local_addr().map_err(|error| error.to_string())))
    }

    /// Listens and syncs until `stop` completes, then tells the peers that it is leaving.
    pub async fn run(&self, listen: Listen, stop: impl Future<Output = ()>) {
        // The connections must still be there when the socket closes, or the peers would not hear why.
        let farewell = async {
            stop.await;
            self.0.note_all_seen(true).await;
            self.0.close_socket("the node is stopping").await;
        };
        tokio::select! {
            () = farewell => {}
            () = listen::while_needed(&self.0, listen) => {}
        }
    }
}

impl Shared {
    fn id(&self) -> NodeId {
        self.card.node()
    }

    fn replicas(&self) -> Vec<Arc<Replica>> {
        self.replicas.read().clone()
    }

    fn replica(&self, tenant: &TenantName) -> Option<Arc<Replica>> {
        self.replicas.read().iter().find(|replica| replica.tenant() == tenant).cloned()
    }

    fn is_member(&self, node: NodeId) -> bool {
        node != self.id() && self.replicas.read().iter().any(|replica| replica.roster().contains(node))
    }

    fn members(&self) -> BTreeSet<NodeId> {
        let of = |replica: &Arc<Replica>| Vec::from_iter(replica.roster().peers().map(Card::node));
        self.replicas.read().iter().flat_map(of).collect()
    }

    fn contact(&self, peer: NodeId) -> Contact {
        self.contacts.read().get(&peer).cloned().unwrap_or_default()
    }

    fn note(&self, peer: NodeId, change: impl FnOnce(&mut Contact)) -> Result<(), FileError> {
        self.contacts.update(|contacts| {
            change(contacts.entry(peer).or_default());
            Ok(())
        })
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Reason> + Send + 'static,
) -> Result<T, Reason> {
    tokio::task::spawn_blocking(work).await.map_err(text)?
}

fn text(error: impl std::fmt::Display) -> Reason {
    error.to_string()
}

fn now_ms() -> i64 {
    crate::replica::system_micros() / 1000
}
