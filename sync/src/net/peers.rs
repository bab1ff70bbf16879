//! Who is connected, how far behind each peer is, and why the others are not connected.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mnemo_crypto::NodeId;
use parking_lot::Mutex;
use quinn::Connection;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::addresses::plain;
use super::connection::ENDED;
use super::{Contact, Reason, Shared, blocking, now_ms, text};
use crate::{Link, Outlook, Replica, TenantName};

const DUPLICATE: &str = "the nodes are already connected";
const TWIN: &str = "another running node has this node's key; on the copy, run `mnemo id --renew`";
/// A meeting with a twin is reported for this long. Discovery arranges another while the twin runs.
const TWIN_REMEMBERED: Duration = Duration::from_secs(15);
const TWIN_CHECK: Duration = Duration::from_millis(500);
/// While nothing else changes, a connected peer's `last_seen` is written to disk this often.
const SEEN_SAVED_MS: i64 = 600_000;

/// How things stand with one peer.
#[derive(Clone, Debug)]
pub struct PeerState {
    /// Whether the peer has answered on a connection that is still open.
    pub connected: bool,
    /// Its addresses, and when it was last seen.
    pub contact: Contact,
    /// When it last wrote to a stick that has reached this node, in Unix milliseconds.
    pub last_by_stick: Option<i64>,
    /// Why it is not connected, if that has been tried.
    pub trouble: Option<String>,
    /// Whether two running nodes have its key.
    pub has_twin: bool,
    /// For each tenant that it is on the roster of.
    pub lag: BTreeMap<TenantName, Lag>,
    /// The UDP payload received from it on the present connection.
    pub bytes_received: u64,
    /// How far its clock was ahead of this node's when that connection began.
    pub clock_ahead_ms: Option<i64>,
}

/// How two replicas differ, in items: records, edits and erasures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Lag {
    /// Whether they are syncing now.
    pub syncing: bool,
    /// What this node holds and the peer has not confirmed.
    pub behind: u64,
    /// What the peer has told of and this node has yet to receive.
    pub ahead: u64,
    /// How many erasures the peer has not confirmed, if it has left a receipt on a stick.
    pub unconfirmed_erasures: Option<u64>,
}

/// A connection on which a member has answered.
#[derive(Clone)]
pub(super) struct Line {
    pub peer: NodeId,
    pub connection: Connection,
    pub instance: u64,
    pub clock_ahead_ms: i64,
    pub link: Arc<Mutex<Link>>,
}

#[derive(Default)]
pub(super) struct Peer {
    /// After the peer restarts, its old connection lingers until it times out.
    lines: Vec<Line>,
    trouble: Option<Reason>,
    has_twin: bool,
    /// What it last said of the network.
    outlook: Outlook,
}

impl Shared {
    pub(super) fn state_of(&self, peer: NodeId) -> PeerState {
        let (line, trouble, has_twin) = self.peers.lock().get(&peer).map_or_else(Default::default, |it| {
            (it.lines.last().cloned(), it.trouble.clone().filter(|_| it.lines.is_empty()), it.has_twin)
        });
        let contact = self.contact(peer);
        let lag = |replica: Arc<Replica>| {
            let live = line.as_ref().and_then(|line| line.link.lock().progress(replica.tenant()));
            let remembered = contact.confirmed.get(replica.tenant()).copied().unwrap_or(0);
            let receipt = replica.receipts().remove(&peer);
            let remembered = remembered.max(receipt.map_or(0, |it| it.items));
            let (confirmed, ahead) = live.map_or((remembered, 0), |it| (it.confirmed, it.to_come));
            let behind = replica.catalog().items().saturating_sub(confirmed);
            let erased = || replica.erasures().unwrap_or(u64::MAX);
            let unconfirmed_erasures =
                receipt.map(|it| if behind == 0 { 0 } else { erased().saturating_sub(it.erased) });
            (replica.tenant().clone(), Lag { syncing: live.is_some(), behind, ahead, unconfirmed_erasures })
        };
        // A clock with no network drifts, but a receipt cannot be later than its arrival.
        let heard =
            |it: &Arc<Replica>| it.catalog().receipts.get(&peer).map(|(it, arrived)| it.at.min(*arrived));
        PeerState {
            last_by_stick: self.replicas().iter().filter_map(heard).max(),
            lag: self.replicas().into_iter().filter(|it| it.roster().contains(peer)).map(lag).collect(),
            connected: line.is_some(),
            clock_ahead_ms: line.as_ref().map(|line| line.clock_ahead_ms),
            bytes_received: line.map_or(0, |line| line.connection.stats().udp_rx.bytes),
            contact,
            trouble,
            has_twin,
        }
    }

    pub(super) fn is_connected(&self, peer: NodeId) -> bool {
        self.peers.lock().get(&peer).is_some_and(|peer| !peer.lines.is_empty())
    }

    pub(super) fn is_connected_to_any(&self) -> bool {
        self.peers.lock().values().any(|peer| !peer.lines.is_empty())
    }

    /// Registers a line, or refuses a second one to the same run of its peer.
    pub(super) async fn connected(self: &Arc<Self>, line: &Line) -> Result<(), Reason> {
        let is_first = {
            let mut peers = self.peers.lock();
            let peer = peers.entry(line.peer).or_default();
            for other in peer.lines.iter().filter(|other| other.instance == line.instance) {
                // When two nodes dial each other at once, both keep the connection that the lower id made.
                let preferred = |it: &Line| it.connection.side().is_client() == (self.id() < line.peer);
                if preferred(other) && !preferred(line) && other.connection.close_reason().is_none() {
                    return Err(DUPLICATE.into());
                }
                other.connection.close(ENDED, DUPLICATE.as_bytes());
            }
            peer.lines.push(line.clone());
            peer.trouble = None;
            peer.lines.len() == 1
        };
        if is_first {
            tracing::info!(
                "connected to {} at {}",
                self.name_of(line.peer),
                line.connection.remote_address()
            );
        }
        self.note_seen(line.clone(), true).await;
        self.links.send_replace(());
        Ok(())
    }

    pub(super) async fn disconnected(
        self: &Arc<Self>,
        peer: NodeId,
        connection: &Connection,
        reason: Reason,
    ) {
        let last = {
            let mut peers = self.peers.lock();
            let peer = peers.entry(peer).or_default();
            let ended =
                peer.lines.extract_if(.., |it| it.connection.stable_id() == connection.stable_id()).last();
            peer.has_twin &= peer.lines.iter().any(|line| line.instance != peer.lines[0].instance);
            peer.outlook.sees_twin &= !peer.lines.is_empty();
            ended.filter(|_| peer.lines.is_empty())
        };
        if let Some(line) = last {
            self.note_seen(line, true).await;
        }
        let was_duplicate =
            reason.ends_with(DUPLICATE) || reason == text(quinn::ConnectionError::LocallyClosed);
        if !was_duplicate {
            self.note_trouble(peer, reason);
        }
        self.links.send_replace(());
    }

    /// Logs a reason once, however often the retries repeat it, and not while this node is stopping.
    pub(super) fn note_trouble(&self, peer: NodeId, reason: Reason) {
        if self.socket.lock().is_none() {
            return;
        }
        let name = self.name_of(peer);
        let mut peers = self.peers.lock();
        let peer = peers.entry(peer).or_default();
        if peer.lines.is_empty() && peer.trouble.as_ref() != Some(&reason) {
            tracing::info!("not connected to {name}: {reason}");
            peer.trouble = Some(reason);
        }
    }

    pub(super) async fn note_all_seen(self: &Arc<Self>, always: bool) {
        let lines = Vec::from_iter(self.peers.lock().values().filter_map(|peer| peer.lines.last().cloned()));
        for line in lines {
            self.note_seen(line, always).await;
        }
    }

    /// Writes down where the peer is and what it holds: `always`, or if that is news.
    async fn note_seen(self: &Arc<Self>, line: Line, always: bool) {
        let shared = self.clone();
        let noted = blocking(move || {
            let before = shared.contact(line.peer);
            let (mut confirmed, address) = (BTreeMap::new(), Some(plain(line.connection.remote_address())));
            for tenant in shared.replicas().iter().map(|replica| replica.tenant()) {
                let live = line.link.lock().progress(tenant).map(|progress| progress.confirmed);
                confirmed
                    .extend(live.or(before.confirmed.get(tenant).copied()).map(|it| (tenant.clone(), it)));
            }
            let is_recent =
                before.last_seen.is_some_and(|seen| (0..SEEN_SAVED_MS).contains(&(now_ms() - seen)));
            if !always && is_recent && (&confirmed, address) == (&before.confirmed, before.last_address) {
                return Ok(());
            }
            let change = |it: &mut Contact| {
                (it.confirmed, it.last_address, it.last_seen) = (confirmed, address, Some(now_ms()))
            };
            shared.note(line.peer, change).map_err(text)
        });
        if let (Err(error), true) = (noted.await, always) {
            tracing::warn!("{error}");
        }
    }

    fn name_of(&self, peer: NodeId) -> String {
        let name_in = |replica: &Arc<Replica>| {
            replica.roster().peers().find(|card| card.node() == peer).map(|card| card.name().to_owned())
        };
        self.replicas.read().iter().find_map(name_in).unwrap_or_else(|| peer.short())
    }

    /// What to tell the peer on `line`. Its link passes on only the addresses of nodes that it may know of.
    pub(super) fn outlook_for(&self, line: &Line) -> Outlook {
        let is_local = plain(line.connection.remote_address()).ip().is_loopback();
        let sees_twin = self.peers.lock().get(&line.peer).is_some_and(|peer| peer.has_twin);
        let contacts = self.contacts.read();
        let known = contacts.iter().filter_map(|(node, contact)| Some((*node, contact.last_address?)));
        Outlook { addresses: known.filter(|(_, it)| is_local || !it.ip().is_loopback()).collect(), sees_twin }
    }

    pub(super) fn heard(&self, from: NodeId, outlook: Outlook) {
        if outlook.sees_twin && !self.has_twin() {
            tracing::warn!("{TWIN}");
        }
        self.peers.lock().entry(from).or_default().outlook = outlook;
        self.addresses.send_replace(());
    }

    /// Where other members have seen `peer`.
    pub(super) fn hearsay(&self, peer: NodeId) -> Vec<SocketAddr> {
        self.peers.lock().values().filter_map(|other| other.outlook.addresses.get(&peer).copied()).collect()
    }

    pub(super) fn met_twin(&self) {
        if !self.has_twin() {
            tracing::warn!("{TWIN}");
        }
        *self.twin_met.lock() = Some(Instant::now());
    }

    pub(super) fn has_twin(&self) -> bool {
        let met = self.twin_met.lock().is_some_and(|met| met.elapsed() < TWIN_REMEMBERED);
        met || self.peers.lock().values().any(|peer| peer.outlook.sees_twin)
    }

    /// An earlier run of the peer that goes on talking was not restarted: it was copied.
    pub(super) async fn watch_for_twin(&self, line: &Line) -> Infallible {
        let mut earlier =
            self.peers.lock().get(&line.peer).map(|peer| peer.lines.clone()).unwrap_or_default();
        earlier.retain(|other| other.instance != line.instance);
        // Only the connections are kept, so that a link that has ended lets go of its replicas.
        let earlier = Vec::from_iter(earlier.into_iter().map(|other| other.connection));
        let heard = || earlier.iter().map(|it| it.stats().frame_rx).map(|it| it.acks + it.ping).sum::<u64>();
        let mut before = None;
        while earlier.iter().any(|other| other.close_reason().is_none()) {
            tokio::time::sleep(TWIN_CHECK).await;
            if *before.get_or_insert_with(heard) < heard() {
                let name = self.name_of(line.peer);
                tracing::warn!(
                    "two running nodes have the key of {name}; on the copy, run `mnemo id --renew`"
                );
                self.peers.lock().entry(line.peer).and_modify(|peer| peer.has_twin = peer.lines.len() > 1);
                self.links.send_replace(());
                break;
            }
        }
        std::future::pending().await
    }
}
