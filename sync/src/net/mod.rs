//! Sync over QUIC: listens while this node has a peer, and keeps one connection to each.

mod addresses;
mod connection;
mod dial;
mod peers;
mod tls;

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use mnemo_crypto::{NodeId, NodeKey};
use parking_lot::{Mutex, RwLock};
use quinn::Endpoint;
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};

pub use self::addresses::{AddressBook, AddressError, Contact};
pub use self::peers::PeerState;
use crate::{Event, Replica, StoreError, roster};

const REBIND_PAUSE: Duration = Duration::from_secs(1);
const FAREWELL: Duration = Duration::from_millis(300);

/// This node's connections to the members of its tenants.
#[derive(Clone)]
pub struct Network(Arc<Shared>);

struct Shared {
    id: NodeId,
    /// Tells this run of the node from any other.
    instance: u64,
    tls: tls::Tls,
    book: Arc<AddressBook>,
    replicas: RwLock<Vec<Arc<Replica>>>,
    peers: Mutex<BTreeMap<NodeId, peers::Peer>>,
    /// The socket, or why it could not be opened. There is none while the node has no peer.
    socket: Mutex<Option<Result<Endpoint, String>>>,
    commits: watch::Sender<()>,
    rosters: watch::Sender<()>,
    links_ended: watch::Sender<()>,
    addresses_changed: watch::Sender<()>,
}

impl Network {
    /// A network that does nothing until it is [`run`](Self::run).
    pub fn new(key: &NodeKey, book: AddressBook) -> Self {
        Self(Arc::new(Shared {
            id: key.id(),
            instance: rand::random(),
            tls: tls::Tls::new(key),
            book: Arc::new(book),
            replicas: RwLock::default(),
            peers: Mutex::default(),
            socket: Mutex::default(),
            commits: watch::Sender::default(),
            rosters: watch::Sender::default(),
            links_ended: watch::Sender::default(),
            addresses_changed: watch::Sender::default(),
        }))
    }

    /// Syncs `replica` with the nodes on its roster, whoever they come to be.
    pub fn add(&self, replica: Arc<Replica>) -> Result<(), StoreError> {
        let (commits, rosters) = (self.0.commits.clone(), self.0.rosters.clone());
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

    /// Records where `peer` can be dialled, and tries it at once. `address` is from [`AddressBook::parse`].
    pub fn set_address(&self, peer: NodeId, address: String) -> Result<(), AddressError> {
        self.0.book.update(peer, |contact| contact.address = Some(address))?;
        self.0.addresses_changed.send_replace(());
        Ok(())
    }

    /// How things stand with `peer`.
    pub fn peer(&self, peer: NodeId) -> PeerState {
        self.0.state_of(peer)
    }

    /// The address on which this node listens, or why it cannot. Nothing while it has no peer.
    pub fn listening(&self) -> Option<Result<SocketAddr, String>> {
        let socket = self.0.socket.lock().clone()?;
        Some(socket.and_then(|endpoint| endpoint.local_addr().map_err(|error| error.to_string())))
    }

    /// Listens on `address` and syncs until `stop` completes, then tells the peers that it is leaving.
    pub async fn run(&self, address: SocketAddr, stop: impl Future<Output = ()>) {
        let mut tasks = JoinSet::new();
        tokio::select! {
            () = stop => {}
            () = supervise(&self.0, address, &mut tasks) => {}
        }
        tasks.abort_all();
        self.0.close_socket("the node is stopping").await;
    }
}

impl Shared {
    fn replicas(&self) -> Vec<Arc<Replica>> {
        self.replicas.read().clone()
    }

    fn is_member(&self, node: NodeId) -> bool {
        node != self.id && self.replicas.read().iter().any(|replica| replica.roster().contains(node))
    }

    fn members(&self) -> BTreeSet<NodeId> {
        let mut members = BTreeSet::new();
        for replica in self.replicas.read().iter() {
            members
                .extend(replica.roster().members().map(|card| card.node()).filter(|&node| node != self.id));
        }
        members
    }

    async fn close_socket(&self, reason: &str) {
        let socket = self.socket.lock().take();
        if let Some(Ok(endpoint)) = socket {
            endpoint.close(0u8.into(), reason.as_bytes());
            _ = tokio::time::timeout(FAREWELL, endpoint.wait_idle()).await;
        }
    }
}

/// Follows the rosters: opens the socket for the first peer, dials each, and closes it after the last.
async fn supervise(shared: &Arc<Shared>, address: SocketAddr, tasks: &mut JoinSet<()>) {
    let mut rosters = shared.rosters.subscribe();
    loop {
        while shared.members().is_empty() {
            _ = rosters.changed().await;
        }
        let Some(endpoint) = listen(shared, address) else {
            tokio::time::sleep(REBIND_PAUSE).await;
            continue;
        };
        let mut dialers = BTreeMap::<NodeId, AbortHandle>::new();
        rosters.mark_changed();
        loop {
            tokio::select! {
                Some(incoming) = endpoint.accept() => drop(tasks.spawn(answer(shared.clone(), incoming))),
                Some(_) = tasks.join_next() => {}
                _ = rosters.changed() => {
                    let members = shared.members();
                    if members.is_empty() {
                        break;
                    }
                    dialers.retain(|_, dialer| !dialer.is_finished());
                    for peer in members {
                        let dial = || tasks.spawn(dial::keep_connected(shared.clone(), endpoint.clone(), peer));
                        dialers.entry(peer).or_insert_with(dial);
                    }
                }
            }
        }
        shared.close_socket(&crate::LinkError::Removed.to_string()).await;
    }
}

fn listen(shared: &Arc<Shared>, address: SocketAddr) -> Option<Endpoint> {
    let gate = Arc::downgrade(shared);
    let config = shared.tls.server(move |node| gate.upgrade().is_some_and(|shared| shared.is_member(node)));
    let opened = Endpoint::server(config, address).map_err(|error| {
        format!("cannot listen on UDP {address}: {error}; choose another address with --sync")
    });
    let failed_before = matches!(shared.socket.lock().replace(opened.clone()), Some(Err(_)));
    match &opened {
        Ok(endpoint) => tracing::info!("syncing on UDP {}", endpoint.local_addr().unwrap_or(address)),
        Err(error) if !failed_before => tracing::warn!("{error}"),
        Err(_) => {}
    }
    opened.ok()
}

async fn answer(shared: Arc<Shared>, incoming: quinn::Incoming) {
    if let Ok(connection) = incoming.await
        && let Some(peer) = tls::peer_of(&connection)
    {
        connection::run(&shared, connection, peer).await;
    }
}
