//! The nodes that may hold a tenant, kept as signed records inside that tenant.
//!
//! A node counts as a member if a chain of admissions leads to it from this node.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use mnemo_crypto::{Card, NodeId, NodeKey, Signature};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{Event, NewRecord, Replica, StoreError, TenantName, Write};

pub(crate) const KIND: &str = "roster";

/// Why a roster could not be changed.
#[derive(Debug, thiserror::Error)]
pub enum RosterError {
    /// A node cannot be its own peer.
    #[error(
        "that is this node itself; use the other machine's. If one home is a copy of the other, run \
        `mnemo id --renew` on the copy first"
    )]
    Oneself,
    /// Removal is permanent.
    #[error(
        "node {0} was removed from tenant {1}, and its key can never return; there, run `mnemo id --renew` and pair again"
    )]
    Removed(String, TenantName),
    /// The change could not be stored.
    #[error(transparent)]
    Store(#[from] StoreError),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Motion {
    /// `serial` orders the cards that a node issues for itself.
    Admit { card: Box<Card>, serial: u64 },
    /// Of the removed node's admissions, only those of `known` nodes stand: a thief can make more.
    Remove { node: NodeId, known: BTreeSet<NodeId> },
}

/// A motion and its author. The signature lets a node that has met neither check who admitted whom.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct SignedMotion {
    motion: Motion,
    by: NodeId,
    signature: Signature,
}

impl Motion {
    fn statement(&self, tenant: &TenantName) -> String {
        match self {
            Self::Admit { card, serial } => format!("{tenant} admits {card} as {serial}"),
            Self::Remove { node, known } => known
                .iter()
                .fold(format!("{tenant} removes {node} knowing"), |text, it| format!("{text} {it}")),
        }
    }
}

impl SignedMotion {
    fn admitted(&self) -> Option<(&Card, u64)> {
        match &self.motion {
            Motion::Admit { card, serial } => Some((card, *serial)),
            Motion::Remove { .. } => None,
        }
    }
}

/// The nodes that may hold one tenant.
#[derive(Clone)]
pub struct Roster {
    tenant: TenantName,
    own: NodeId,
    motions: Vec<SignedMotion>,
    /// The same as JSON, by which one that is known is told without checking its signatures again.
    texts: BTreeSet<String>,
    /// Each removed node, with the nodes whose admission by it stands.
    removed: BTreeMap<NodeId, BTreeSet<NodeId>>,
    members: BTreeMap<NodeId, Card>,
}

impl Roster {
    pub(crate) fn new(tenant: TenantName, own: NodeId) -> Self {
        Self {
            tenant,
            own,
            motions: Vec::new(),
            texts: BTreeSet::new(),
            removed: BTreeMap::new(),
            members: BTreeMap::new(),
        }
    }

    pub(crate) fn observe(&mut self, events: &[&Event]) {
        let before = self.motions.len();
        for event in events {
            if let Event::Put(record) = event
                && !serde_json::from_slice(&record.payload).is_ok_and(|signed| self.take(signed))
            {
                tracing::warn!("roster record {} of {} is not validly signed", record.id, self.tenant);
            }
        }
        if self.motions.len() > before {
            self.recount();
        }
    }

    /// Returns whether the motion is validly signed.
    fn take(&mut self, signed: SignedMotion) -> bool {
        if self.motions.contains(&signed) {
            return true;
        }
        if !signed.by.signed(KIND, signed.motion.statement(&self.tenant).as_bytes(), &signed.signature) {
            return false;
        }
        if let Motion::Remove { node, known } = &signed.motion {
            self.removed.entry(*node).or_insert_with(|| known.clone()).retain(|it| known.contains(it));
        }
        self.texts.insert(serde_json::to_string(&signed).expect("plain data serialises"));
        self.motions.push(signed);
        true
    }

    fn recount(&mut self) {
        let reached = self.reach(self.own).into_keys().filter(|node| !self.was_removed(*node));
        self.members = reached.filter_map(|node| Some((node, self.latest_card(node)?.0.clone()))).collect();
    }

    /// Every node that a chain of admissions leads to from `root`, with the last link of a shortest chain.
    fn reach(&self, root: NodeId) -> BTreeMap<NodeId, &SignedMotion> {
        let (mut reached, mut queue) = (BTreeMap::new(), VecDeque::from([root]));
        while let Some(by) = queue.pop_front() {
            for signed in self.motions.iter().filter(|signed| signed.by == by) {
                let Some(node) = signed.admitted().map(|(card, _)| card.node()) else { continue };
                if self.removed.get(&by).is_none_or(|known| known.contains(&node))
                    && !reached.contains_key(&node)
                {
                    reached.insert(node, signed);
                    queue.push_back(node);
                }
            }
        }
        reached
    }

    /// The card that a node last issued for itself, and its serial; else the one it was admitted with, and 0.
    fn latest_card(&self, node: NodeId) -> Option<(&Card, u64)> {
        let cards = self.motions.iter().filter_map(|signed| {
            let (card, serial) = signed.admitted().filter(|(card, _)| card.node() == node)?;
            Some((card, if signed.by == node { serial } else { 0 }))
        });
        cards.max_by_key(|&(card, serial)| (serial, card.name()))
    }

    /// The admissions that lead from `peer` to this node. With them `peer` can accept it before they have met.
    pub(crate) fn chain_from(&self, peer: NodeId) -> Option<Vec<SignedMotion>> {
        let reached = self.contains(peer).then(|| self.reach(peer))?;
        let links = std::iter::successors(Some(*reached.get(&self.own)?), |link| {
            (link.by != peer).then(|| reached[&link.by])
        });
        Some(links.cloned().collect())
    }

    /// Every signed admission and removal, for a node that may not have had them.
    pub fn evidence(&self) -> Vec<Box<RawValue>> {
        self.texts.iter().filter_map(|text| RawValue::from_string(text.clone()).ok()).collect()
    }

    /// The roster as it would be with `evidence`, which may come from anyone: it counts as far as members
    /// have signed it.
    pub fn with_evidence<'a>(&self, evidence: impl IntoIterator<Item = &'a Box<RawValue>>) -> Self {
        let texts = evidence.into_iter().map(|text| text.get()).filter(|text| !self.texts.contains(*text));
        let news = BTreeSet::from_iter(texts).into_iter().filter_map(|text| serde_json::from_str(text).ok());
        let (admissions, mut removals): (Vec<SignedMotion>, _) =
            news.partition(|it: &SignedMotion| it.admitted().is_some());
        let mut roster = self.clone();
        admissions.into_iter().for_each(|signed| _ = roster.take(signed));
        roster.recount();
        removals.retain(|signed| roster.contains(signed.by));
        removals.into_iter().for_each(|signed| _ = roster.take(signed));
        roster.recount();
        roster
    }

    /// Whether `node` may hold the tenant.
    pub fn contains(&self, node: NodeId) -> bool {
        self.members.contains_key(&node)
    }

    /// Whether `node` has been shut out for good.
    pub fn was_removed(&self, node: NodeId) -> bool {
        self.removed.contains_key(&node)
    }

    /// Every member but this node.
    pub fn peers(&self) -> impl Iterator<Item = &Card> {
        self.members.values().filter(|card| card.node() != self.own)
    }

    fn sign(&self, key: &NodeKey, motion: Motion) -> SignedMotion {
        SignedMotion {
            signature: key.sign(KIND, motion.statement(&self.tenant).as_bytes()),
            motion,
            by: key.id(),
        }
    }

    /// The admission of `card` by `key`, unless it has been made.
    fn admission(&self, key: &NodeKey, card: &Card) -> Option<SignedMotion> {
        let mut serial = 0;
        if card.node() == key.id() {
            let latest = self.latest_card(key.id()).filter(|(_, serial)| *serial > 0);
            serial =
                latest.map_or(Some(1), |(held, serial)| (held != card).then(|| serial.saturating_add(1)))?;
        }
        let signed = self.sign(key, Motion::Admit { card: Box::new(card.clone()), serial });
        (!self.motions.contains(&signed)).then_some(signed)
    }
}

impl Replica {
    /// Whether [`admit`](Self::admit) would refuse.
    pub fn check_admission(&self, own: &Card, peer: &Card) -> Result<(), RosterError> {
        if peer.node() == own.node() {
            return Err(RosterError::Oneself);
        }
        let removed = [own, peer].into_iter().find(|card| self.roster().was_removed(card.node()));
        removed
            .map_or(Ok(()), |card| Err(RosterError::Removed(card.name().to_owned(), self.tenant().clone())))
    }

    /// Lets `peer` hold this tenant. `own` is the card of `key`.
    pub fn admit(&self, key: &NodeKey, own: &Card, peer: &Card) -> Result<(), RosterError> {
        self.check_admission(own, peer)?;
        let motions = [own, peer].map(|card| self.roster().admission(key, card));
        Ok(self.record(motions.into_iter().flatten())?)
    }

    /// Tells the other members of this node's present card, if it has a new name.
    pub fn introduce_self(&self, key: &NodeKey, own: &Card) -> Result<(), StoreError> {
        let is_member = self.roster().contains(key.id());
        let motion = is_member.then(|| self.roster().admission(key, own)).flatten();
        self.record(motion)
    }

    /// Makes a `new` identity a member beside the `old` one, if this tenant has other members.
    pub fn hand_over(&self, old: (&NodeKey, &Card), new: (&NodeKey, &Card)) -> Result<(), StoreError> {
        let is_paired = self.roster().peers().next().is_some();
        let pairs = [(old.0, new.1), (new.0, old.1), (new.0, new.1)].into_iter().filter(|_| is_paired);
        self.record(Vec::from_iter(pairs.filter_map(|(key, card)| self.roster().admission(key, card))))
    }

    /// Shuts `peer` out of this tenant for good.
    pub fn remove(&self, key: &NodeKey, peer: NodeId) -> Result<(), RosterError> {
        if peer == key.id() {
            return Err(RosterError::Oneself);
        }
        let signed = {
            let roster = self.roster();
            roster
                .sign(key, Motion::Remove { node: peer, known: roster.reach(key.id()).into_keys().collect() })
        };
        Ok(self.record([signed])?)
    }

    /// Takes a stranger's `chain` of admissions if it makes `peer` a member.
    pub(crate) fn accept_chain(&self, peer: NodeId, mut chain: Vec<SignedMotion>) -> Result<(), StoreError> {
        let mut trial = self.roster().clone();
        chain.retain(|signed| signed.admitted().is_some() && !trial.motions.contains(signed));
        chain.retain(|signed| trial.take(signed.clone()));
        trial.recount();
        let links = trial.reach(trial.own);
        self.record(
            chain.into_iter().filter(|it| trial.contains(peer) && links.values().any(|link| *link == it)),
        )
    }

    fn record(&self, motions: impl IntoIterator<Item = SignedMotion>) -> Result<(), StoreError> {
        let put = |signed| {
            let payload = serde_json::to_vec(&signed).expect("plain data serialises");
            Write::Put(NewRecord { id: self.new_id(), kind: KIND, payload, sources: Vec::new() })
        };
        let writes: Vec<_> = motions.into_iter().map(put).collect();
        if writes.is_empty() { Ok(()) } else { self.append(writes).map(drop) }
    }
}
