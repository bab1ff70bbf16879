//! Seeded fleets that run the real protocol, courier, replica and fact code through random work and faults.
//!
//! `MNEMO_SEEDS=FIRST..END cargo test --lib simulation` runs other seeds; a failure prints its seed.

mod dreams;
#[allow(dead_code, reason = "the tests of the sync crate use the rest")]
#[path = "../../sync/tests/fleet/fleet.rs"]
mod fleet;
mod sticks;
mod verdict;
mod world;

use self::world::World;

const STEPS: usize = 700;

/// No model of any kind.
fn minds() -> std::sync::Arc<crate::node::Minds> {
    let settings = crate::embed::Settings { enabled: false, ..Default::default() };
    crate::node::Minds::new(crate::embed::Embedder::new(&settings, "".as_ref()).unwrap(), Default::default())
}

fn simulate(seed: u64) -> String {
    let mut world = World::new(seed);
    (0..STEPS).for_each(|step| world.step(step));
    world.heal(seed.is_multiple_of(4));
    world.judge()
}

#[test]
fn every_seed_ends_in_agreement_with_nothing_lost_revived_or_leaked() {
    let seeds = std::env::var("MNEMO_SEEDS").unwrap_or("0..24".into());
    let (first, end) = seeds.split_once("..").unwrap();
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        assert!(std::panic::catch_unwind(|| simulate(seed)).is_ok(), "seed {seed}");
    }
}

#[test]
fn a_seed_replays_exactly() {
    assert_eq!(simulate(7), simulate(7));
}
