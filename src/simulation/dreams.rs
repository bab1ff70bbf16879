//! Seeded fleets that run the real election and dreaming, night after night, with links and nodes coming and going.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use mnemo_courier::{Courier, Errand, Stick};
use mnemo_sync::{RecordId, Write};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::fleet::{DAY_MICROS, Fleet};
use super::sticks::Sticks;
use crate::dream::{self, Settings};
use crate::duty::{Duty, ROLE, stand};
use crate::memory::Draft;
use crate::node::Tenant;

struct Sleepers {
    nodes: Vec<(Tenant, Duty)>,
    fleet: Fleet,
    rng: StdRng,
    saved: usize,
}

impl Sleepers {
    /// Their clocks are up to a year apart.
    fn new(count: usize, seed: u64) -> Self {
        let (fleet, mut rng) = (Fleet::paired(count, seed), StdRng::seed_from_u64(seed));
        fleet.nodes.iter().for_each(|node| {
            _ = node.clock.fetch_add(rng.random_range(-180..180) * DAY_MICROS, Ordering::Relaxed)
        });
        Self { nodes: (0..count).map(|n| Self::open(&fleet, n)).collect(), fleet, rng, saved: 0 }
    }

    fn open(fleet: &Fleet, n: usize) -> (Tenant, Duty) {
        let tenant = Tenant::new(fleet[n].replica().clone(), super::minds(), Arc::default());
        stand(&tenant, &Settings::default());
        (tenant, Duty::default())
    }

    /// Each under an agent of its own, so that it gets a line.
    fn save(&mut self, n: usize) -> RecordId {
        self.saved += 1;
        let (tenant, number) = (&self.nodes[n].0, self.saved);
        let draft = Draft {
            summary: format!("Shipped parcel{number}"),
            agent_id: Some(format!("a{number}")),
            ..Draft::default()
        };
        let (mut memory, id) = (draft.prepare().unwrap().memory, tenant.replica.new_id());
        (memory.timestamp, memory.saved_at) = (tenant.now(), jiff::Timestamp::UNIX_EPOCH);
        tenant.replica.append(vec![memory.put(id)]).unwrap();
        id
    }

    /// Each node tries to do its duty between any two frames.
    fn night(&mut self) {
        self.fleet.settle();
        self.fleet.nodes.iter().for_each(|node| _ = node.clock.fetch_add(DAY_MICROS, Ordering::Relaxed));
        let count = self.nodes.len();
        for step in 0..60 * count {
            let (a, b) = (
                if step < count { step } else { self.rng.random_range(0..count) },
                self.rng.random_range(0..count),
            );
            let (tenant, duty) = &mut self.nodes[a];
            duty.step(tenant, &Settings::default(), true).unwrap();
            _ = self.fleet.speak(a, b).unwrap() | self.fleet.listen(a, b).unwrap();
        }
        self.fleet.settle();
    }

    fn dreams(&self, n: usize) -> usize {
        self.nodes[n].0.dreams().unwrap().read().len()
    }

    fn cited(&self, n: usize) -> BTreeSet<RecordId> {
        dream::latest(&self.nodes[n].0)
            .unwrap()
            .into_iter()
            .flat_map(|it| it.lines)
            .flat_map(|line| line.cites)
            .collect()
    }

    fn carry(&self, sticks: &Sticks, n: usize) {
        let (node, stick) = (&self.fleet[n], Stick::at(&sticks.mount(0)).unwrap());
        Courier { key: node.key, card: node.card, replicas: &node.replicas, stick: &stick }
            .run(Errand::Sync)
            .unwrap();
    }
}

#[test]
fn connected_nodes_give_one_dream_a_night_and_partitions_merge_theirs() {
    for seed in 0..8 {
        let count = 3 + seed as usize % 3;
        let mut all = Sleepers::new(count, seed);
        (1..count).for_each(|n| all.fleet.connect(n - 1, n));
        for night in 1..=3 {
            let saved = BTreeSet::from_iter((0..count).map(|n| all.save(n)));
            all.night();
            assert!((0..count).all(|n| all.dreams(n) == night && all.cited(n) == saved), "seed {seed}");
        }
        let cut = all.rng.random_range(1..count);
        all.fleet.disconnect(cut - 1, cut);
        let mut apart = BTreeSet::new();
        for _ in 0..2 {
            apart.extend([0, count - 1].map(|n| all.save(n)));
            all.night();
        }
        all.fleet.connect(0, count - 1);
        all.night();
        assert!((0..count).all(|n| all.dreams(n) == 7 && all.cited(n) == apart), "seed {seed}");

        let gone = apart.pop_first().unwrap();
        all.fleet[1].write(Write::Forget(gone));
        all.fleet.settle();
        assert!((0..count).all(|n| all.cited(n) == apart), "seed {seed}");
    }
}

#[test]
fn a_dreamer_that_dies_at_work_is_followed_by_another() {
    for seed in 0..4 {
        let mut all = Sleepers::new(3, seed);
        [(0, 1), (1, 2), (0, 2)].into_iter().for_each(|(a, b)| all.fleet.connect(a, b));
        let saved = BTreeSet::from([all.save(0)]);
        all.fleet.settle();
        let dreamer = (0..3)
            .find(|n| all.fleet[*n].replica().election().lease(ROLE).map(std::mem::forget).is_some())
            .unwrap();
        all.night();
        assert_eq!(all.dreams(0), 0);
        (0..3).for_each(|n| all.fleet.disconnect(dreamer, n));
        all.night();
        assert!(
            (0..3).filter(|n| *n != dreamer).all(|n| all.dreams(n) == 1 && all.cited(n) == saved),
            "seed {seed}"
        );
    }
}

#[test]
fn an_air_gapped_node_dreams_alone_and_what_its_stick_brings_is_in_the_next_dream() {
    let (mut all, sticks) = (Sleepers::new(3, 9), Sticks::new());
    all.fleet.connect(0, 1);
    let [own, other] = [all.save(2), all.save(0)];
    all.night();
    assert_eq!((all.cited(2), all.cited(1)), ([own].into(), [other].into()));
    let late = all.save(2);
    all.carry(&sticks, 2);
    (0..9).for_each(|_| all.night());
    all.carry(&sticks, 0);
    all.night();
    assert_eq!(all.cited(1), [own, late].into());
}
