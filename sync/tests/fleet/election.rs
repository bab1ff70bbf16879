//! One holder for each set of nodes that can reach each other.

use mnemo_sync::Rank;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::fleet::Fleet;

const ROLE: &str = "sweep";

fn stand(fleet: &Fleet, n: usize, is_equipped: bool, priority: i32) {
    fleet[n].replica().election().stand(ROLE, Some(Rank { is_equipped, priority }));
}

fn holders(fleet: &Fleet) -> Vec<usize> {
    let may_lease =
        |n: &usize| fleet[*n].replicas.first().is_some_and(|it| it.election().lease(ROLE).is_some());
    (0..fleet.nodes.len()).filter(may_lease).collect()
}

#[test]
fn the_fittest_is_chosen_through_others_but_does_not_unseat_one_at_work() {
    let mut fleet = Fleet::paired(4, 1);
    stand(&fleet, 0, false, 9);
    stand(&fleet, 1, false, 1);
    stand(&fleet, 3, true, 0);
    (0..2).for_each(|n| fleet.connect(n, n + 1));
    fleet.settle();
    let first = fleet[0].replica().clone();
    let lease = first.election().lease(ROLE).unwrap();
    fleet.connect(2, 3);
    fleet.settle();
    assert!(holders(&fleet).is_empty());
    drop(lease);
    fleet.settle();
    assert_eq!(first.election().chosen(ROLE), Some(fleet[3].key.id()));
    assert_eq!(holders(&fleet), [3]);
}

#[test]
fn a_request_outlives_the_holder_and_its_answer_follows_the_work() {
    let mut fleet = Fleet::paired(3, 2);
    (1..3).for_each(|n| stand(&fleet, n, false, n as i32));
    (0..2).for_each(|n| fleet.connect(n, n + 1));
    let request = fleet[0].replica().election().ask(ROLE);
    fleet.settle();
    std::mem::forget(fleet[2].replica().election().lease(ROLE).unwrap());
    fleet.settle();
    fleet.stop(2);
    fleet.settle();

    let lease = fleet[1].replica().election().lease(ROLE).unwrap();
    assert!(lease.was_asked());
    let work = fleet[1].put("done");
    lease.answer();
    while !fleet[0].replica().election().is_answered(ROLE, request) {
        assert!(fleet.speak(1, 0).unwrap() && fleet.listen(0, 1).unwrap());
    }
    assert!(fleet[0].text(work).is_some() && !fleet[1].replica().election().is_asked(ROLE));
}

#[test]
fn after_any_changes_of_the_links_each_part_has_its_best_as_holder() {
    const NODES: usize = 6;
    for seed in 0..12 {
        let (mut fleet, mut rng) = (Fleet::paired(NODES, seed), StdRng::seed_from_u64(seed));
        let mut links = std::collections::BTreeSet::new();
        (0..NODES).for_each(|n| stand(&fleet, n, false, n as i32));
        for step in 1..=600 {
            let (a, b) = (rng.random_range(0..NODES), rng.random_range(0..NODES));
            match rng.random_range(0..40) {
                0 | 1 if a < b && links.insert((a, b)) => fleet.connect(a, b),
                2..6 if links.remove(&(a, b)) => fleet.disconnect(a, b),
                6 if step % 3 == 0 => {
                    links.retain(|&(x, y)| x != a && y != a);
                    fleet.restart(a);
                    stand(&fleet, a, false, a as i32);
                }
                _ => _ = fleet.speak(a, b).unwrap() | fleet.listen(a, b).unwrap(),
            }
            if step % 100 == 0 {
                fleet.settle();
                let mut best: [usize; NODES] = std::array::from_fn(|n| n);
                for &(a, b) in links.iter().cycle().take(NODES * links.len()) {
                    [best[a], best[b]] = [best[a].max(best[b]); 2];
                }
                assert_eq!(
                    holders(&fleet),
                    Vec::from_iter((0..NODES).filter(|&n| best[n] == n)),
                    "seed {seed}"
                );
            }
        }
    }
}
