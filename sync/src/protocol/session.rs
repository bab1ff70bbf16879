//! Keeps one tenant's replica in step with one peer's: digests, then heads, then deltas, then silence.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use mnemo_crypto::NodeId;

use super::LinkError;
use super::wire::{Message, Outlook};
use crate::delta::{BodyRef, DeltaBuilder};
use crate::replica::Offer;
use crate::{Cursor, Delta, Digest, Receipt, Replica, SegmentId, SegmentState};

/// Bounds on what a peer can make this node remember: many times what a million records need.
const MAX_SEGMENTS: usize = 1 << 18;
const MAX_WANTED: usize = 1 << 21;

type States = BTreeMap<SegmentId, SegmentState>;

enum Stage {
    /// Waiting for the peer's digest. Holds this side's, and the states that it stands for.
    Opened(Digest, States),
    /// The digests differ; waiting for the peer's heads.
    Comparing,
    Live,
}

/// How far a peer has got with one tenant, in items.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Progress {
    /// Those of this replica's that the peer is known to have stored.
    pub confirmed: u64,
    /// Those of the peer's that have yet to arrive.
    pub to_come: u64,
}

pub(super) struct Session {
    replica: Arc<Replica>,
    peer: NodeId,
    stage: Stage,
    outbox: VecDeque<Message>,
    /// What the peer holds, or will once it has read what was sent.
    theirs: States,
    /// How many items of each segment the peer has said that it holds.
    confirmed: BTreeMap<SegmentId, u64>,
    /// Segments of the peer's deltas for which it has had no receipt.
    received: BTreeSet<SegmentId>,
    /// What to say of the network, and whether that has been said.
    outlook: (Outlook, bool),
    told_receipts: BTreeMap<NodeId, Receipt>,
    /// Segments in which the peer may lack something.
    unsettled: BTreeSet<SegmentId>,
    seen_generation: u64,
    /// Segments for which the peer has already been asked to try again.
    retried: BTreeSet<SegmentId>,
    /// How far this side has asked for its missing bodies, and whether there may be more.
    asked: Cursor,
    may_be_missing: bool,
    /// Bodies that the peer wants: those still to be looked up, and those that have yet to arrive here.
    wanted: VecDeque<BodyRef>,
    owed: Vec<BodyRef>,
    seen_deliveries: u64,
    /// This link's number in the election, once the peer has opened the tenant too.
    seat: Option<u64>,
    /// The version of each ballot that the peer has.
    known_ballots: BTreeMap<u64, u64>,
}

impl Drop for Session {
    fn drop(&mut self) {
        self.seat.into_iter().for_each(|link| self.replica.election().unlink(link));
    }
}

impl Session {
    pub fn new(replica: Arc<Replica>, peer: NodeId) -> Self {
        let (digest, states) = {
            let catalog = replica.catalog();
            (catalog.digest(), catalog.states().map(|(id, state)| (id, state.clone())).collect())
        };
        Self {
            replica,
            peer,
            stage: Stage::Opened(digest, states),
            outbox: VecDeque::from([Message::Open(digest)]),
            theirs: States::new(),
            confirmed: BTreeMap::new(),
            received: BTreeSet::new(),
            outlook: (Outlook::default(), true),
            told_receipts: BTreeMap::new(),
            unsettled: BTreeSet::new(),
            seen_generation: 0,
            retried: BTreeSet::new(),
            asked: Cursor::default(),
            may_be_missing: true,
            wanted: VecDeque::new(),
            owed: Vec::new(),
            seen_deliveries: 0,
            seat: None,
            known_ballots: BTreeMap::new(),
        }
    }

    pub fn replica(&self) -> &Replica {
        &self.replica
    }

    pub fn tell(&mut self, outlook: &Outlook) {
        let (mut outlook, roster) = (outlook.clone(), self.replica.roster());
        outlook.addresses.retain(|&node, _| node != self.peer && roster.contains(node));
        if outlook != self.outlook.0 {
            self.outlook = (outlook, false);
        }
    }

    pub fn progress(&self) -> Option<Progress> {
        let (catalog, mut progress) = (self.replica.catalog(), Progress { confirmed: 0, to_come: 0 });
        for (&id, &theirs) in &self.confirmed {
            let ours = catalog.state(id).map_or(0, |state| state.items);
            progress.confirmed += theirs.min(ours);
            progress.to_come = progress.to_come.saturating_add(theirs.saturating_sub(ours));
        }
        matches!(self.stage, Stage::Live).then_some(progress)
    }

    fn check_roster(&self) -> Result<(), LinkError> {
        if self.replica.roster().contains(self.peer) { Ok(()) } else { Err(LinkError::Removed) }
    }

    pub fn handle(&mut self, message: Message) -> Result<(), LinkError> {
        self.check_roster()?;
        let link = *self.seat.get_or_insert_with(|| self.replica.election().link(self.peer));
        match (&mut self.stage, message) {
            (Stage::Opened(ours, states), Message::Open(digest)) if *ours == digest => {
                self.theirs = std::mem::take(states);
                self.confirmed.extend(self.theirs.iter().map(|(id, state)| (*id, state.items)));
                self.stage = Stage::Live;
            }
            (Stage::Opened(..), Message::Open(_)) => {
                let heads = self.replica.catalog().states().map(|(id, state)| (id, state.clone())).collect();
                self.outbox.push_back(Message::Heads(heads));
                self.stage = Stage::Comparing;
            }
            (Stage::Comparing | Stage::Live, Message::Heads(heads)) => {
                self.unsettled.extend(heads.iter().map(|(id, _)| id));
                self.confirmed.extend(heads.iter().map(|(id, state)| (*id, state.items)));
                self.theirs.extend(heads);
                self.stage = Stage::Live;
            }
            (Stage::Live, Message::Delta(delta)) => self.receive(&delta)?,
            (Stage::Live, Message::Want(bodies)) => self.wanted.extend(bodies),
            (Stage::Live, Message::Holds(counts)) => self.confirmed.extend(counts),
            (Stage::Live, Message::Receipts(receipts)) => self.replica.note_receipts(receipts)?,
            (Stage::Live, Message::Ballots(ballots)) => {
                self.replica.election().hear(link, ballots, &mut self.known_ballots)
            }
            _ => return Err(LinkError::Protocol("a message out of turn")),
        }
        if self.confirmed.len() > MAX_SEGMENTS || self.wanted.len() + self.owed.len() > MAX_WANTED {
            return Err(LinkError::Protocol("too many segments or requests"));
        }
        Ok(())
    }

    fn receive(&mut self, delta: &Delta) -> Result<(), LinkError> {
        let applied = self.replica.apply(delta)?;
        self.may_be_missing = true;
        for changes in &delta.segments {
            self.confirmed.insert(changes.id, changes.state.items);
            self.received.insert(changes.id);
            // They said this of themselves, but may since have read what this side sent.
            let theirs = self.theirs.entry(changes.id).or_default();
            let ours = self.replica.catalog().state(changes.id).cloned().unwrap_or_default();
            if ours != changes.state && theirs.heads == ours.heads {
                continue;
            }
            *theirs = changes.state.clone();
            self.unsettled.insert(changes.id);
        }

        let (tenant, peer) = (self.replica.tenant(), self.peer.short());
        for (id, cause) in applied.bad_segments {
            if self.retried.insert(id) {
                tracing::warn!("{tenant}: refused segment {id} from node {peer}: {cause}");
                let ours = self.replica.catalog().state(id).cloned().unwrap_or_default();
                self.outbox.push_back(Message::Heads(vec![(id, ours)]));
            }
        }
        if let [first, ..] = applied.bad_bodies[..] {
            let count = applied.bad_bodies.len();
            tracing::warn!("{tenant}: {count} bodies from node {peer} match no record; the first is {first}");
        }
        if applied.bad_items > 0 {
            tracing::warn!("{tenant}: skipped {} unreadable items from node {peer}", applied.bad_items);
        }
        Ok(())
    }

    pub fn poll(&mut self) -> Result<Option<Message>, LinkError> {
        let message = self.next_message()?;
        // Checked afterwards, so that nothing written after a removal can reach the removed node.
        self.check_roster()?;
        Ok(message)
    }

    fn next_message(&mut self) -> Result<Option<Message>, LinkError> {
        if !self.outbox.is_empty() || !matches!(self.stage, Stage::Live) {
            return Ok(self.outbox.pop_front());
        }
        if !std::mem::replace(&mut self.outlook.1, true) {
            return Ok(Some(Message::Outlook(self.outlook.0.clone())));
        }
        if !self.received.is_empty() {
            let catalog = self.replica.catalog();
            let count = |id| (id, catalog.state(id).map_or(0, |state| state.items));
            return Ok(Some(Message::Holds(
                std::mem::take(&mut self.received).into_iter().map(count).collect(),
            )));
        }
        if self.may_be_missing {
            let missing = self.replica.missing(&mut self.asked)?;
            if !missing.is_empty() {
                return Ok(Some(Message::Want(missing)));
            }
            self.may_be_missing = false;
        }
        // Read before the delta is made, so that they speak of nothing that the peer has not been sent.
        let (receipts, mut known) = (self.replica.receipts(), self.known_ballots.clone());
        let ballots =
            self.seat.map(|link| self.replica.election().news(link, &mut known)).unwrap_or_default();
        let mut delta = DeltaBuilder::default();
        self.offer_segments(&mut delta)?;
        self.offer_bodies(&mut delta)?;
        if let Some(delta) = delta.finish() {
            return Ok(Some(Message::Delta(delta)));
        }
        if std::mem::replace(&mut self.told_receipts, receipts.clone()) != receipts {
            return Ok(Some(Message::Receipts(receipts)));
        }
        self.known_ballots = known;
        Ok((!ballots.is_empty()).then_some(Message::Ballots(ballots)))
    }

    fn offer_segments(&mut self, delta: &mut DeltaBuilder) -> Result<(), LinkError> {
        self.unsettled.extend(self.replica.catalog().changed_since(&mut self.seen_generation));
        while delta.has_room()
            && let Some(id) = self.replica.take_next(&mut self.unsettled)?
        {
            let theirs = self.theirs.entry(id).or_default();
            let level = self.replica.catalog().state(id).is_none_or(|ours| ours.heads == theirs.heads);
            if !level && let Offer::Made(state) = self.replica.offer(id, theirs, delta)? {
                *theirs = state;
            }
        }
        Ok(())
    }

    fn offer_bodies(&mut self, delta: &mut DeltaBuilder) -> Result<(), LinkError> {
        let deliveries = self.replica.catalog().body_deliveries;
        if std::mem::replace(&mut self.seen_deliveries, deliveries) != deliveries {
            self.wanted.extend(self.owed.drain(..));
        }
        if !self.wanted.is_empty() {
            let lacking =
                self.replica.offer_bodies(&mut std::iter::from_fn(|| self.wanted.pop_front()), delta)?;
            self.owed.extend(lacking);
        }
        Ok(())
    }
}
