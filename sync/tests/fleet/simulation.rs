//! Random writes, partitions, restarts and lost frames always end in agreement.

use std::collections::BTreeSet;

use mnemo_sync::{RecordId, Write};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::fleet::{Fleet, edit, put};

const NODES: usize = 4;

#[test]
fn every_seed_converges_and_loses_nothing() {
    for seed in 0..16 {
        println!("seed {seed}");
        simulate(seed);
    }
}

fn simulate(seed: u64) {
    let (mut fleet, mut rng) = (Fleet::paired(NODES, seed), StdRng::seed_from_u64(seed));
    let (mut stored, mut forgotten) = (BTreeSet::new(), BTreeSet::new());
    for step in 0..900 {
        let here = rng.random_range(0..NODES);
        let there = (here + rng.random_range(1..NODES)) % NODES;
        // Few ids, so that nodes often make twins and edit each other's records.
        let id = RecordId::from(rng.random_range(0..60));
        match rng.random_range(0..100) {
            0..6 => {
                fleet[here].write(put(id, &format!("step {step}"), &[]));
                stored.insert(id);
            }
            6..9 => _ = fleet[here].write(edit(id, &step.to_string())),
            9 => {
                fleet[here].write(Write::Forget(id));
                forgotten.insert(id);
            }
            10..13 => fleet.connect(here, there),
            13 => fleet.disconnect(here, there),
            14 if step % 2 == 0 => fleet.restart(here),
            15..60 => _ = fleet.speak(here, there).unwrap(),
            _ => _ = fleet.listen(here, there).unwrap(),
        }
    }
    fleet.settle();
    (1..NODES).for_each(|n| fleet.connect(n - 1, n));
    fleet.settle();
    fleet.assert_agreed();
    assert_eq!(fleet[0].records().into_keys().collect::<BTreeSet<_>>(), &stored - &forgotten);
}
