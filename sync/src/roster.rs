//! The nodes that may hold a tenant, kept as signed records inside that tenant.

use std::collections::{BTreeMap, BTreeSet};

use mnemo_crypto::{Card, NodeId, NodeKey, Signature};
use serde::{Deserialize, Serialize};

use crate::{Event, NewRecord, RecordId, Replica, StoreError, TenantName, Write};

pub(crate) const KIND: &str = "roster";

/// Why a roster could not be changed.
#[derive(Debug, thiserror::Error)]
pub enum RosterError {
    /// A node cannot be its own peer.
    #[error("that is this node itself; use the card that `mnemo id` prints on the other machine")]
    Oneself,
    /// Removal is permanent.
    #[error("node {0} was removed from this tenant, and its key can never return; pair it from a new home")]
    Removed(String),
    /// The change could not be stored.
    #[error(transparent)]
    Store(#[from] StoreError),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Motion {
    Admit(Box<Card>),
    Remove(NodeId),
}

/// A motion and its author. The signature lets a node that has met neither check who admitted whom.
#[derive(Serialize, Deserialize)]
struct SignedMotion {
    motion: Motion,
    by: NodeId,
    signature: Signature,
}

impl Motion {
    fn statement(&self, tenant: &TenantName) -> String {
        match self {
            Self::Admit(card) => format!("{tenant} admits {card}"),
            Self::Remove(node) => format!("{tenant} removes {node}"),
        }
    }

    fn signed(self, tenant: &TenantName, key: &NodeKey) -> Write {
        let (statement, by) = (self.statement(tenant), key.id());
        let signed = SignedMotion { motion: self, by, signature: key.sign(KIND, statement.as_bytes()) };
        Write::Put(NewRecord {
            id: RecordId::derive("mnemo roster motion 1", [statement.as_bytes(), by.as_bytes()]),
            kind: KIND,
            payload: serde_json::to_vec(&signed).expect("plain data serialises"),
            sources: Vec::new(),
        })
    }
}

/// The nodes that may hold one tenant.
pub struct Roster {
    tenant: TenantName,
    admitted: BTreeMap<NodeId, Card>,
    removed: BTreeSet<NodeId>,
}

impl Roster {
    pub(crate) fn new(tenant: TenantName) -> Self {
        Self { tenant, admitted: BTreeMap::new(), removed: BTreeSet::new() }
    }

    pub(crate) fn observe(&mut self, events: &[&Event]) {
        for event in events {
            let Event::Put(record) = event else { continue };
            let signed = serde_json::from_slice(&record.payload).ok().filter(|signed: &SignedMotion| {
                signed.by.signed(KIND, signed.motion.statement(&self.tenant).as_bytes(), &signed.signature)
            });
            match signed.map(|signed| signed.motion) {
                Some(Motion::Admit(card)) => drop(self.admitted.insert(card.node(), *card)),
                Some(Motion::Remove(node)) => drop(self.removed.insert(node)),
                None => {
                    tracing::warn!("roster record {} of {} is not validly signed", record.id, self.tenant)
                }
            }
        }
    }

    /// Whether `node` may hold the tenant.
    pub fn contains(&self, node: NodeId) -> bool {
        self.admitted.contains_key(&node) && !self.removed.contains(&node)
    }

    /// Every member. This node is one of them once it has a peer.
    pub fn members(&self) -> impl Iterator<Item = &Card> {
        self.admitted.values().filter(|card| !self.removed.contains(&card.node()))
    }
}

impl Replica {
    /// Lets `peer` hold this tenant. `own` is the card of `key`.
    pub fn admit(&self, key: &NodeKey, own: &Card, peer: &Card) -> Result<(), RosterError> {
        if peer.node() == key.id() {
            return Err(RosterError::Oneself);
        }
        if let Some(card) = [own, peer].into_iter().find(|card| self.roster().removed.contains(&card.node()))
        {
            return Err(RosterError::Removed(card.name().to_owned()));
        }
        let admit = |card: &Card| Motion::Admit(Box::new(card.clone())).signed(self.tenant(), key);
        self.append(vec![admit(own), admit(peer)])?;
        Ok(())
    }

    /// Shuts `peer` out of this tenant for good.
    pub fn remove(&self, key: &NodeKey, peer: NodeId) -> Result<(), RosterError> {
        if peer == key.id() {
            return Err(RosterError::Oneself);
        }
        self.append(vec![Motion::Remove(peer).signed(self.tenant(), key)])?;
        Ok(())
    }
}
