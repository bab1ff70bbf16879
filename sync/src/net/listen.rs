//! Holds the socket open while this node has a peer or an invitation, and decides what each caller gets.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use mnemo_crypto::NodeId;
use quinn::{Connection, Endpoint, Incoming};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};

use super::tls::{self, Purpose};
use super::{Listen, Shared, connection, dial, discovery, knock};
use crate::LinkError;

const REBIND_PAUSE: Duration = Duration::from_secs(1);
const FAREWELL: Duration = Duration::from_millis(300);
const TICK: Duration = Duration::from_secs(5);
/// How many callers that are not yet known to be members are served at once, and for how long.
const STRANGERS: usize = 32;
const STRANGER_PATIENCE: Duration = Duration::from_secs(8);

pub(super) async fn while_needed(shared: &Arc<Shared>, listen: Listen) {
    let mut rosters = shared.rosters.subscribe();
    loop {
        while !shared.needs_socket() {
            _ = rosters.changed().await;
        }
        match open_socket(shared, listen.address) {
            Some(endpoint) => serve(shared, endpoint, listen.discovery).await,
            None => sleep(REBIND_PAUSE).await,
        }
        if !shared.needs_socket() {
            shared.close_socket("it has no peers any more").await;
        }
    }
}

async fn serve(shared: &Arc<Shared>, endpoint: Endpoint, discovery: bool) {
    let (mut tasks, mut dialers) = (JoinSet::new(), BTreeMap::<NodeId, AbortHandle>::new());
    if discovery {
        tasks.spawn(discovery::run(shared.clone(), endpoint.clone()));
    }
    let (mut rosters, strangers) = (shared.rosters.subscribe(), Arc::new(Semaphore::new(STRANGERS)));
    let mut ticks = interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    // A connection ends itself once its peer is removed, and says why.
    while shared.needs_socket() || shared.is_connected_to_any() {
        dialers.retain(|_, dialer| !dialer.is_finished());
        for peer in shared.members() {
            let dial = || tasks.spawn(dial::keep_connected(shared.clone(), endpoint.clone(), peer));
            dialers.entry(peer).or_insert_with(dial);
        }
        tokio::select! {
            Some(incoming) = endpoint.accept() => match strangers.clone().try_acquire_owned() {
                Ok(turn) => drop(tasks.spawn(answer(shared.clone(), incoming, turn))),
                Err(_) => incoming.refuse(),
            },
            Some(_) = tasks.join_next() => {}
            _ = rosters.changed() => {}
            _ = ticks.tick() => {
                let shared = shared.clone();
                tasks.spawn(async move { shared.note_all_seen(false).await });
            }
        }
    }
}

fn open_socket(shared: &Shared, address: SocketAddr) -> Option<Endpoint> {
    let opened = Endpoint::server(shared.tls.server(), address).map_err(|error| {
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

async fn answer(shared: Arc<Shared>, incoming: Incoming, turn: OwnedSemaphorePermit) {
    let member = timeout(STRANGER_PATIENCE, screen(&shared, incoming)).await;
    drop(turn);
    if let Ok(Some((connection, peer))) = member {
        _ = connection::run(&shared, &connection, peer).await;
    }
}

/// Deals with every caller but a member that has come to sync.
async fn screen(shared: &Arc<Shared>, incoming: Incoming) -> Option<(Connection, NodeId)> {
    let connection = incoming.await.ok()?;
    let (peer, purpose) = tls::caller(&connection)?;
    match purpose {
        Purpose::Sync if shared.is_member(peer) => return Some((connection, peer)),
        Purpose::Sync if shared.replicas().iter().any(|replica| replica.roster().was_removed(peer)) => {
            connection.close(connection::ENDED, LinkError::Removed.to_string().as_bytes());
        }
        Purpose::Sync => connection.close(connection::STRANGER, b""),
        Purpose::Knock => _ = knock::answer(shared, &connection, peer).await,
    }
    None
}

impl Shared {
    fn needs_socket(&self) -> bool {
        !self.members().is_empty() || self.invitations.read().iter().any(|it| !it.has_expired())
    }

    pub(super) async fn close_socket(&self, reason: &str) {
        let socket = self.socket.lock().take();
        if let Some(Ok(endpoint)) = socket {
            endpoint.close(connection::ENDED, reason.as_bytes());
            _ = timeout(FAREWELL, endpoint.wait_idle()).await;
        }
    }
}
