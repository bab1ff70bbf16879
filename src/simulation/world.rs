//! A fleet, the random things that happen to it, and a record of what was acknowledged.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use mnemo_courier::{Courier, Errand, ProblemKind, Stick};
use mnemo_sync::{Outcome, RecordId, TenantName, Write};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::fleet::{DAY_MICROS, Fleet, edit, put, records};
use super::sticks::Sticks;
use crate::facts::{self, Key, assertion};
use crate::input::json::parse;
use crate::node::Tenant;

/// Every node holds the first. The first few hold the second.
pub const TENANTS: [&str; 2] = ["shared", "acme"];
pub const ATTRIBUTES: [&str; 2] = ["port", "host"];
/// Few, so that nodes often make twins and edit each other's records.
const IDS: u64 = 40;

/// What nodes have acknowledged in one tenant.
#[derive(Default)]
pub struct Promises {
    pub stored: BTreeSet<RecordId>,
    pub forgotten: BTreeSet<RecordId>,
    pub ever_forgotten: BTreeSet<RecordId>,
}

pub struct World {
    /// Each node's tenants. They close before the fleet's files go.
    pub tenants: Vec<Vec<Tenant>>,
    pub fleet: Fleet,
    pub promises: [Promises; 2],
    /// Pairs that are on each other's rosters from the start. They connect every tenant's members.
    paired: Vec<(usize, usize)>,
    connected: Vec<(usize, usize)>,
    backups: BTreeMap<usize, Vec<Vec<u8>>>,
    pub sticks: Sticks,
    rng: StdRng,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut rng = StdRng::seed_from_u64(seed);
        let count = rng.random_range(3..=12);
        let (mut fleet, in_acme) = (Fleet::stopped(count, seed), rng.random_range(2..count));
        for (n, node) in fleet.nodes.iter_mut().enumerate() {
            node.tenants.extend((n < in_acme).then(|| TENANTS[1].parse::<TenantName>().unwrap()));
            node.clock.fetch_add(rng.random_range(-400..400) * DAY_MICROS, Ordering::Relaxed);
        }
        let paired = (1..count).map(|n| (rng.random_range(0..n), n)).collect();
        let (tenants, promises) = ((0..count).map(|_| Vec::new()).collect(), Default::default());
        let mut world = Self {
            tenants,
            fleet,
            promises,
            paired,
            connected: Vec::new(),
            backups: BTreeMap::new(),
            sticks: Sticks::new(),
            rng,
        };
        (0..count).for_each(|n| world.start(n));
        for (host, guest) in world.paired.iter().flat_map(|&(a, b)| [(a, b), (b, a)]) {
            let (host, guest) = (&world.fleet[host], &world.fleet[guest]);
            for replica in host.replicas.iter().take(guest.replicas.len()) {
                replica.admit(host.key, host.card, guest.card).unwrap();
            }
        }
        world
    }

    fn stop(&mut self, n: usize) {
        self.tenants[n].clear();
        self.connected.retain(|&(a, b)| a != n && b != n);
        self.fleet.stop(n);
    }

    fn start(&mut self, n: usize) {
        self.fleet.restart(n);
        let minds = super::minds();
        let open = |replica: &Arc<_>| Tenant::new(Arc::clone(replica), minds.clone(), Arc::default());
        self.tenants[n] = self.fleet[n].replicas.iter().map(open).collect();
    }

    pub fn step(&mut self, step: usize) {
        let count = self.tenants.len();
        let here = self.rng.random_range(0..count);
        let link = self.connected.choose(&mut self.rng).copied();
        match (self.rng.random_range(0..200), link) {
            (0..30, _) => self.write(here, step),
            (30..34, _) => {
                let (a, b) = *self.paired.choose(&mut self.rng).unwrap();
                self.connect(a, b);
            }
            (34..36, _) => {
                let there = (here + self.rng.random_range(1..count)) % count;
                self.connect(here, there);
            }
            (36, Some((a, b))) => self.cut(|pair| pair == (a, b) || pair == (b, a)),
            (37, _) if step.is_multiple_of(3) => self.cut(|(a, b)| (a <= here) != (b <= here)),
            (38, _) => {
                _ = self.fleet[here]
                    .clock
                    .fetch_add(self.rng.random_range(-9..9) * DAY_MICROS, Ordering::Relaxed)
            }
            (39, _) => self.restart_with_backup(here),
            (40, _) => {
                if let Some(&n) = Vec::from_iter(self.backups.keys()).choose(&mut self.rng) {
                    self.restore(*n);
                }
            }
            (41..44, _) => self.carry(step % Sticks::COUNT, here),
            (44, _) => self.sticks.mishap(&mut self.rng),
            (45..120, Some((a, b))) => _ = self.fleet.speak(a, b).unwrap(),
            (120.., Some((a, b))) => while self.fleet.listen(a, b).unwrap() && self.rng.random() {},
            _ => {}
        }
    }

    fn carry(&self, stick: usize, n: usize) {
        let (node, stick) = (&self.fleet[n], Stick::at(&self.sticks.mount(stick)).unwrap());
        let courier = Courier { key: node.key, card: node.card, replicas: &node.replicas, stick: &stick };
        let problems = courier.run(Errand::Sync).unwrap().problems;
        // A node that has not yet heard of another cannot open all of its bundles.
        assert!(
            problems.iter().all(|it| matches!(it.kind, ProblemKind::ShutOut | ProblemKind::Incomplete)),
            "{problems:?}"
        );
    }

    fn connect(&mut self, a: usize, b: usize) {
        if !self.connected.contains(&(a, b)) {
            self.fleet.connect(a, b);
            self.connected.extend([(a, b), (b, a)]);
        }
    }

    fn cut(&mut self, is_cut: impl Fn((usize, usize)) -> bool) {
        self.connected.extract_if(.., |pair| is_cut(*pair)).for_each(|(a, b)| self.fleet.disconnect(a, b));
    }

    fn write(&mut self, here: usize, step: usize) {
        let which = self.rng.random_range(0..self.tenants[here].len());
        let (tenant, promises) = (&self.tenants[here][which], &mut self.promises[which]);
        let (id, text) = (RecordId::from(self.rng.random_range(0..IDS)), format!("of-{}", TENANTS[which]));
        let append = |write| tenant.replica.append(vec![write]).unwrap()[0];
        let key = Key::new("db", ATTRIBUTES.choose(&mut self.rng).unwrap()).unwrap();
        let claim = json!({
            "entity": key.entity, "attribute": key.attribute, "value": self.rng.random_range(0..3), "reason": text,
            "confidence": (["verified", "high_probability"].choose(&mut self.rng)), "evidence_source": text,
        });
        let assertions = || BTreeSet::from_iter(records(&tenant.replica, assertion::KIND).into_keys());
        match self.rng.random_range(0..40) {
            0..14 => promises
                .stored
                .extend((append(put(id, &format!("{text} {step}"), &[])) == Outcome::Written).then_some(id)),
            14..24 => _ = append(edit(id, &step.to_string())),
            24..27 => {
                promises.forgotten.extend((append(Write::Forget(id)) == Outcome::Written).then_some(id))
            }
            27..36 => _ = facts::set(tenant, parse(claim.to_string().into()).unwrap()).unwrap(),
            36..39 => _ = facts::demote(tenant, parse(claim.to_string().into()).unwrap()).unwrap(),
            _ => {
                let before = assertions();
                _ = facts::forget(tenant, &key);
                promises.forgotten.extend(&before - &assertions());
            }
        }
        promises.stored.extend(assertions());
        promises.ever_forgotten.extend(&promises.forgotten);
    }

    fn restart_with_backup(&mut self, n: usize) {
        self.stop(n);
        let node = &self.fleet[n];
        self.backups.insert(
            n,
            node.tenants.iter().map(|it| std::fs::read(node.file(it.as_str())).unwrap()).collect(),
        );
        self.start(n);
    }

    /// What no other node held is gone, through no fault of the program, unless a stick happens to have it.
    fn restore(&mut self, n: usize) {
        let at_risk = |world: &Self, tenant: usize, id: RecordId, nodes: &[usize]| {
            let replicas = || nodes.iter().filter_map(|&node| world.fleet[node].replicas.get(tenant));
            let is_erased = replicas().any(|replica| replica.is_erased(id).unwrap());
            (is_erased || replicas().any(|replica| replica.get(id).unwrap().is_some()), is_erased)
        };
        let mut known = Vec::new();
        for (tenant, promises) in self.promises.iter().enumerate() {
            known.extend(
                promises
                    .stored
                    .union(&promises.forgotten)
                    .map(|&id| (tenant, id, at_risk(self, tenant, id, &[n]))),
            );
        }
        self.stop(n);
        for (tenant, bytes) in TENANTS.iter().zip(&self.backups[&n]) {
            std::fs::write(self.fleet[n].file(tenant), bytes).unwrap();
        }
        self.start(n);
        let everyone = Vec::from_iter(0..self.tenants.len());
        for (tenant, id, (was_known, was_erased)) in
            known.into_iter().filter(|(_, _, (was_known, _))| *was_known)
        {
            let (is_known, is_erased) = at_risk(self, tenant, id, &everyone);
            if was_known && !is_known {
                self.promises[tenant].stored.remove(&id);
            }
            if was_erased && !is_erased {
                self.promises[tenant].forgotten.remove(&id);
            }
        }
    }

    /// Links that are up go on as they are. Other pairs meet by network or, if `by_stick`, by stick alone.
    pub fn heal(&mut self, by_stick: bool) {
        if !by_stick {
            self.paired.clone().into_iter().for_each(|(a, b)| self.connect(a, b));
        }
        self.fleet.settle();
        // Until the stick is left as it was found, which must come to pass.
        for round in (0..).take_while(|_| by_stick) {
            let before = self.sticks.names(0);
            for n in 0..self.tenants.len() {
                self.carry(0, n);
                self.fleet.settle();
            }
            if self.sticks.names(0) == before {
                break;
            }
            assert!(round < 20, "the stick never came to rest");
        }
    }
}
