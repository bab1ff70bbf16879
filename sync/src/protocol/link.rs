//! One connection between two nodes, carrying a session for each tenant that they share.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use mnemo_crypto::NodeId;

use super::session::{Progress, Session};
use super::wire::{Frame, Message, Outlook, Tag};
use crate::{Digest, Replica, StoreError, TenantName};

/// The most tenants that a peer may offer and this node not hold.
const MAX_UNANSWERED: usize = 4096;
/// The most nodes whose addresses a peer may pass on.
const MAX_ADDRESSES: usize = 4096;

/// Why a link must end. The replicas are unharmed, and a new link starts afresh.
#[derive(Debug, thiserror::Error)]
pub enum LinkError {
    /// The peer said something out of turn or past a limit.
    #[error("the peer broke the sync protocol: {0}")]
    Protocol(&'static str),
    /// The peer is no longer on a roster that it was on.
    #[error("the node was removed from the roster")]
    Removed,
    /// A tenant is no longer held.
    #[error("a tenant was dropped")]
    Dropped,
    /// This node could not read or write its store.
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// This node's side of a conversation with one authenticated peer.
///
/// Frames must arrive in order. After handling one, and after any change to a replica, call
/// [`poll`](Self::poll) until it gives nothing.
pub struct Link {
    local: NodeId,
    peer: NodeId,
    /// In the order of their next turn to speak.
    sessions: VecDeque<(Tag, Session)>,
    /// Tenants that the peer has opened, and for which it is not on this node's roster yet.
    unanswered: BTreeMap<Tag, Digest>,
    /// All that the peer has said of the network, for any tenant.
    heard: Outlook,
}

impl Link {
    /// A link from `local` to `peer`, sharing nothing yet.
    pub fn new(local: NodeId, peer: NodeId) -> Self {
        Self {
            local,
            peer,
            sessions: VecDeque::new(),
            unanswered: BTreeMap::new(),
            heard: Outlook::default(),
        }
    }

    /// Starts sharing those of `replicas` whose roster holds the peer. Call it again when a roster or the
    /// list changes.
    pub fn share(&mut self, replicas: &[Arc<Replica>]) -> Result<(), LinkError> {
        let is_held = |session: &Session| replicas.iter().any(|it| std::ptr::eq(&**it, session.replica()));
        if !self.sessions.iter().all(|(_, session)| is_held(session)) {
            return Err(LinkError::Dropped);
        }
        for replica in replicas.iter().filter(|replica| replica.roster().contains(self.peer)) {
            if self.sessions.iter().all(|(_, session)| session.replica().tenant() != replica.tenant()) {
                let tag = self.tag(replica.tenant());
                let mut session = Session::new(replica.clone(), self.peer);
                if let Some(digest) = self.unanswered.remove(&tag) {
                    session.handle(Message::Open(digest))?;
                }
                self.sessions.push_back((tag, session));
            }
        }
        Ok(())
    }

    /// Passes `outlook` on, with only the addresses of nodes that share a tenant with the peer.
    pub fn tell(&mut self, outlook: &Outlook) {
        self.sessions.iter_mut().for_each(|(_, session)| session.tell(outlook));
    }

    /// How far the peer has got with `tenant`, if both sides have opened it.
    pub fn progress(&self, tenant: &TenantName) -> Option<Progress> {
        self.sessions.iter().find(|(_, session)| session.replica().tenant() == tenant)?.1.progress()
    }

    /// Takes a frame from the peer. If it is news of the network, returns all that the peer has said of that.
    pub fn handle(&mut self, frame: Frame) -> Result<Option<Outlook>, LinkError> {
        match (self.sessions.iter_mut().find(|(tag, _)| *tag == frame.tag), frame.message) {
            (Some(_), Message::Outlook(news))
                if self.heard.addresses.len() + news.addresses.len() <= MAX_ADDRESSES =>
            {
                self.heard.addresses.extend(news.addresses);
                self.heard.sees_twin = news.sees_twin;
                return Ok(Some(self.heard.clone()));
            }
            (Some((_, session)), message) => session.handle(message)?,
            (None, Message::Open(digest)) if self.unanswered.len() < MAX_UNANSWERED => {
                self.unanswered.insert(frame.tag, digest);
            }
            (None, _) => return Err(LinkError::Protocol("a message for a tenant that is not open")),
        }
        Ok(None)
    }

    /// The next frame for the peer. Tenants take turns, so that a large one cannot hold up the rest.
    pub fn poll(&mut self) -> Result<Option<Frame>, LinkError> {
        for _ in 0..self.sessions.len() {
            self.sessions.rotate_left(1);
            if let Some((tag, session)) = self.sessions.back_mut()
                && let Some(message) = session.poll()?
            {
                return Ok(Some(Frame { tag: *tag, message }));
            }
        }
        Ok(None)
    }

    fn tag(&self, tenant: &TenantName) -> Tag {
        let mut hasher = blake3::Hasher::new_derive_key("mnemo tenant tag 1");
        hasher.update(self.local.min(self.peer).as_bytes()).update(self.local.max(self.peer).as_bytes());
        let hash = hasher.update(tenant.as_str().as_bytes()).finalize();
        *hash.as_bytes().first_chunk().expect("a hash is 32 bytes")
    }
}
