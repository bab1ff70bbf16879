//! Who is connected, and why the others are not.

use mnemo_crypto::NodeId;
use quinn::Connection;

use super::connection::Reason;
use super::{Contact, Shared};

const DUPLICATE: &str = "the nodes are already connected";

/// How things stand with one peer.
#[derive(Clone, Debug)]
pub struct PeerState {
    /// Whether the peer has answered on a connection that is still open.
    pub connected: bool,
    /// Its addresses, and when it was last seen.
    pub contact: Contact,
    /// Why it is not connected, if that has been tried.
    pub trouble: Option<String>,
}

#[derive(Default)]
pub(super) struct Peer {
    /// Each with the peer's instance. After the peer restarts, its old connection lingers until it times out.
    links: Vec<(Connection, u64)>,
    trouble: Option<Reason>,
}

impl Shared {
    pub(super) fn state_of(&self, peer: NodeId) -> PeerState {
        let connected = self.is_connected(peer);
        let trouble =
            self.peers.lock().get(&peer).filter(|_| !connected).and_then(|peer| peer.trouble.clone());
        PeerState { connected, contact: self.book.contact(peer), trouble }
    }

    pub(super) fn is_connected(&self, peer: NodeId) -> bool {
        self.peers.lock().get(&peer).is_some_and(|peer| !peer.links.is_empty())
    }

    /// Registers a connection on which the peer has answered, or refuses a second one.
    pub(super) async fn connected(
        &self,
        peer: NodeId,
        connection: &Connection,
        instance: u64,
    ) -> Result<(), Reason> {
        let is_first = {
            let mut peers = self.peers.lock();
            let links = &mut peers.entry(peer).or_default().links;
            if let Some((other, _)) = links.iter().find(|(_, run)| *run == instance) {
                // When two nodes dial each other at once, both keep the connection that the lower id made.
                let preferred = |link: &Connection| link.side().is_client() == (self.id < peer);
                if preferred(other) && !preferred(connection) {
                    return Err(DUPLICATE.into());
                }
                other.close(0u8.into(), DUPLICATE.as_bytes());
            }
            links.push((connection.clone(), instance));
            links.len() == 1
        };
        if is_first {
            tracing::info!("connected to {} at {}", self.name_of(peer), connection.remote_address());
        }
        self.note_seen(peer, connection).await;
        Ok(())
    }

    pub(super) async fn disconnected(&self, peer: NodeId, connection: &Connection, reason: &str) {
        let was_last = {
            let mut peers = self.peers.lock();
            let links = &mut peers.entry(peer).or_default().links;
            let before = links.len();
            links.retain(|(link, _)| link.stable_id() != connection.stable_id());
            before == 1 && links.is_empty()
        };
        if !reason.ends_with(DUPLICATE) {
            self.note_trouble(peer, reason.to_owned());
        }
        self.links_ended.send_replace(());
        if was_last {
            self.note_seen(peer, connection).await;
        }
    }

    /// Logs a reason once, however often the retries repeat it.
    pub(super) fn note_trouble(&self, peer: NodeId, reason: Reason) {
        let name = self.name_of(peer);
        let mut peers = self.peers.lock();
        let peer = peers.entry(peer).or_default();
        if peer.links.is_empty() && peer.trouble.as_ref() != Some(&reason) {
            tracing::info!("not connected to {name}: {reason}");
            peer.trouble = Some(reason);
        }
    }

    async fn note_seen(&self, peer: NodeId, connection: &Connection) {
        let (book, address) = (self.book.clone(), connection.remote_address());
        let now = self.replicas.read().first().map(|replica| replica.now_ms());
        let save = move || {
            book.update(peer, |contact| (contact.last_address, contact.last_seen) = (Some(address), now))
        };
        if let Ok(Err(error)) = tokio::task::spawn_blocking(save).await {
            tracing::warn!("{error}");
        }
    }

    fn name_of(&self, peer: NodeId) -> String {
        let name_in = |replica: &std::sync::Arc<crate::Replica>| {
            replica.roster().members().find(|card| card.node() == peer).map(|card| card.name().to_owned())
        };
        self.replicas.read().iter().find_map(name_in).unwrap_or_else(|| peer.short())
    }
}
