//! Chooses one node of a tenant for each role, among those that can be reached. There are no sockets and no clocks here.
//!
//! Each running node floods a [`Ballot`]: its neighbours, and for each role its rank and its vote. A node votes
//! for one that is at work, or else for the highest ranked. It takes the lease when all that it can reach vote for
//! it, and the lease lapses for the others when they can no longer reach it. There is no quorum, so each side of a
//! partition has a holder.
//!
//! A link sends ballots only once it has no delta to send. So whoever learns that work has ended holds its result.

use std::collections::{BTreeMap, BTreeSet};

use mnemo_crypto::NodeId;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

/// Past this many, the ballots of runs that cannot be reached are dropped.
const MAX_BALLOTS: usize = 4096;

/// One run of one node. A restart is a new run, so no counter has to outlive it.
type Run = u64;

/// How fit a node is for a role. The greatest is chosen, and of equals the greatest id.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Rank {
    /// Whether it has all that the work can use.
    pub is_equipped: bool,
    /// The owner's preference.
    pub priority: i32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ballot {
    node: NodeId,
    run: Run,
    version: u64,
    neighbours: BTreeSet<Run>,
    seats: BTreeMap<String, Seat>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Seat {
    /// None if it is not willing.
    rank: Option<Rank>,
    vote: Option<Run>,
    is_at_work: bool,
    /// How often it has asked for the work to be done, and how many of those it knows to be answered.
    asked: u64,
    answered: u64,
    /// The requests that it has answered, until their askers know.
    served: BTreeMap<Run, u64>,
}

/// One tenant's election, as this node sees it.
pub struct Election(Mutex<State>);

struct State {
    own: Run,
    ballots: BTreeMap<Run, Ballot>,
    reachable: BTreeSet<Run>,
    /// Each open link's peer, and its run once it has sent a ballot.
    links: BTreeMap<u64, (NodeId, Option<Run>)>,
    next_link: u64,
    watchers: Vec<Box<dyn Fn() + Send>>,
}

/// The right to do a role's work, until it is dropped.
pub struct Lease<'a> {
    election: &'a Election,
    role: &'a str,
    requests: BTreeMap<Run, u64>,
}

impl Election {
    pub(crate) fn new(node: NodeId, run: Run) -> Self {
        let ballot = Ballot { node, run, version: 1, neighbours: BTreeSet::new(), seats: BTreeMap::new() };
        Self(Mutex::new(State {
            own: run,
            ballots: [(run, ballot)].into(),
            reachable: [run].into(),
            links: BTreeMap::new(),
            next_link: 0,
            watchers: Vec::new(),
        }))
    }

    /// This node.
    pub fn node(&self) -> NodeId {
        self.0.lock().own_ballot().node
    }

    /// Calls `watcher` after each change. It must not call back.
    pub fn watch(&self, watcher: impl Fn() + Send + 'static) {
        self.0.lock().watchers.push(Box::new(watcher));
    }

    /// Offers this node for `role`, or with no rank withdraws it.
    pub fn stand(&self, role: &str, rank: Option<Rank>) {
        let mut state = self.0.lock();
        if state.seat(state.own, role).and_then(|seat| seat.rank) != rank {
            state.change(|state| state.own_seat(role).rank = rank);
        }
    }

    /// The node that has this node's vote.
    pub fn chosen(&self, role: &str) -> Option<NodeId> {
        let state = self.0.lock();
        Some(state.ballots.get(&state.seat(state.own, role)?.vote?)?.node)
    }

    /// Asks that the work be done now, by whoever is or comes to be chosen. Returns the request's number.
    pub fn ask(&self, role: &str) -> u64 {
        let mut state = self.0.lock();
        state.change(|state| state.own_seat(role).asked += 1);
        state.own_seat(role).asked
    }

    /// Whether work that began after that request has ended.
    pub fn is_answered(&self, role: &str, request: u64) -> bool {
        let state = self.0.lock();
        state.seat(state.own, role).is_some_and(|seat| seat.answered >= request)
    }

    /// Whether any node is waiting for the work to be done.
    pub fn is_asked(&self, role: &str) -> bool {
        !self.0.lock().requests(role).is_empty()
    }

    /// None unless every node that can be reached votes for this one.
    pub fn lease<'a>(&'a self, role: &'a str) -> Option<Lease<'a>> {
        let mut state = self.0.lock();
        let agrees =
            |run: &Run| state.seat(*run, role).is_some_and(|it| it.vote == Some(state.own) && !it.is_at_work);
        if !state.reachable.iter().all(agrees) || state.neighbours().any(|run| run.is_none()) {
            return None;
        }
        state.change(|state| state.own_seat(role).is_at_work = true);
        Some(Lease { election: self, role, requests: state.requests(role) })
    }

    /// Notes a link whose peer has yet to send a ballot, and returns its number.
    pub(crate) fn link(&self, peer: NodeId) -> u64 {
        let mut state = self.0.lock();
        state.next_link += 1;
        let link = state.next_link;
        state.change(|state| _ = state.links.insert(link, (peer, None)));
        link
    }

    pub(crate) fn unlink(&self, link: u64) {
        self.0.lock().change(|state| _ = state.links.remove(&link));
    }

    /// Takes ballots from the peer on `link`, whose first is its own. `known` is what that peer is known to have.
    pub(crate) fn hear(&self, link: u64, ballots: Vec<Ballot>, known: &mut BTreeMap<Run, u64>) {
        self.0.lock().change(|state| {
            state.links.entry(link).and_modify(|(_, run)| *run = run.or(ballots.first().map(|it| it.run)));
            for ballot in ballots.into_iter().filter(|ballot| ballot.run != state.own).take(MAX_BALLOTS) {
                known.insert(ballot.run, ballot.version);
                if state.ballots.get(&ballot.run).is_none_or(|held| held.version < ballot.version) {
                    state.ballots.insert(ballot.run, ballot);
                }
            }
            known.retain(|run, _| state.ballots.contains_key(run));
        });
    }

    /// The ballots to send on `link`, this node's first. A node tells its neighbours itself, so that is not repeated.
    pub(crate) fn news(&self, link: u64, known: &mut BTreeMap<Run, u64>) -> Vec<Ballot> {
        let state = self.0.lock();
        let peer = state.links.get(&link).and_then(|(_, run)| *run);
        let others =
            state.reachable.iter().filter(|run| **run != state.own).filter_map(|run| state.ballots.get(run));
        let relayed =
            others.filter(|it| peer.is_some_and(|peer| it.run != peer && !it.neighbours.contains(&peer)));
        let is_news =
            |it: &&Ballot| known.insert(it.run, it.version).is_none_or(|version| version < it.version);
        [&state.ballots[&state.own]].into_iter().chain(relayed).filter(is_news).cloned().collect()
    }
}

impl State {
    fn seat(&self, run: Run, role: &str) -> Option<&Seat> {
        self.ballots.get(&run)?.seats.get(role)
    }

    fn own_ballot(&mut self) -> &mut Ballot {
        self.ballots.get_mut(&self.own).expect("a node keeps its own ballot")
    }

    fn own_seat(&mut self, role: &str) -> &mut Seat {
        self.own_ballot().seats.entry(role.to_owned()).or_default()
    }

    fn seats<'a>(&'a self, role: &'a str) -> impl Iterator<Item = (&'a Ballot, &'a Seat)> {
        let ballots = self.reachable.iter().filter_map(|run| self.ballots.get(run));
        ballots.filter_map(move |ballot| Some((ballot, ballot.seats.get(role)?)))
    }

    /// Of each peer's links only the latest counts: after a restart, the one before lingers until it times out.
    fn neighbours(&self) -> impl Iterator<Item = Option<Run>> + use<> {
        BTreeMap::from_iter(self.links.values().copied()).into_values()
    }

    fn served(&self, role: &str, asker: Run) -> u64 {
        self.seats(role).filter_map(|(_, seat)| seat.served.get(&asker).copied()).max().unwrap_or(0)
    }

    fn requests(&self, role: &str) -> BTreeMap<Run, u64> {
        let is_open = |(ballot, seat): &(&Ballot, &Seat)| {
            seat.asked > seat.answered && seat.asked > self.served(role, ballot.run)
        };
        self.seats(role).filter(is_open).map(|(ballot, seat)| (ballot.run, seat.asked)).collect()
    }

    /// Makes a change, and brings this node's ballot into line with it.
    fn change(&mut self, change: impl FnOnce(&mut Self)) {
        let before = self.own_ballot().clone();
        change(self);
        self.own_ballot().neighbours = self.neighbours().flatten().collect();
        let (mut reachable, mut next) = (BTreeSet::new(), vec![self.own]);
        while let Some(run) = next.pop() {
            if reachable.insert(run) {
                next.extend(self.ballots.get(&run).into_iter().flat_map(|ballot| &ballot.neighbours));
            }
        }
        if self.ballots.len() > MAX_BALLOTS {
            self.ballots.retain(|run, _| reachable.contains(run));
        }
        self.reachable = reachable;
        let ballots = self.reachable.iter().filter_map(|run| self.ballots.get(run));
        for role in BTreeSet::from_iter(ballots.flat_map(|ballot| ballot.seats.keys().cloned())) {
            self.vote(&role);
        }
        if *self.own_ballot() != before {
            self.own_ballot().version += 1;
        }
        self.watchers.iter().for_each(|watcher| watcher());
    }

    fn vote(&mut self, role: &str) {
        let willing = self.seats(role).filter(|(_, seat)| seat.rank.is_some() || seat.is_at_work);
        let best = willing.max_by_key(|(ballot, seat)| (seat.is_at_work, seat.rank, ballot.node, ballot.run));
        let (vote, answered) = (best.map(|(ballot, _)| ballot.run), self.served(role, self.own));
        let waiting = self.seats(role).filter(|(_, seat)| seat.asked > seat.answered);
        let waiting = BTreeSet::from_iter(waiting.map(|(ballot, _)| ballot.run));
        let seat = self.own_seat(role);
        (seat.vote, seat.answered) = (vote, seat.answered.max(answered));
        seat.served.retain(|run, _| waiting.contains(run));
    }
}

impl Lease<'_> {
    /// Whether a node had asked for this work.
    pub fn was_asked(&self) -> bool {
        !self.requests.is_empty()
    }

    /// Tells those who asked that the work is done. A lease that is only dropped leaves their requests open.
    pub fn answer(mut self) {
        let (role, requests) = (self.role, &mut self.requests);
        self.election.0.lock().change(|state| state.own_seat(role).served.append(requests));
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.election.0.lock().change(|state| state.own_seat(self.role).is_at_work = false);
    }
}
