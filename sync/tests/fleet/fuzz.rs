//! A member that sends mutated frames. `MNEMO_FUZZ_ROUNDS` makes the run longer.

use mnemo_sync::{Attachment, Frame, RecordId, Write};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::fleet::{Fleet, edit, mutate, put};

#[test]
fn no_frame_panics_or_damages_the_store() {
    let rounds = std::env::var("MNEMO_FUZZ_ROUNDS").map_or(6, |rounds| rounds.parse().unwrap());
    for seed in 0..rounds {
        let (mut fleet, mut rng) = (Fleet::paired(3, seed), StdRng::seed_from_u64(seed));
        let mut kept = Vec::new();
        for step in 0..150 {
            let id = RecordId::from(step);
            fleet[0].write(put(id, "text", &[RecordId::from(step + 1000)]));
            fleet[0].write(if step % 5 == 4 { Write::Forget(id) } else { edit(id, "red") });
            if let Some(record) = fleet[0].replica().get(id).unwrap() {
                let vector = Attachment { label: "model".into(), data: vec![1; 8] };
                fleet[0].replica().attach(&[(id, record.hash, vector)]).unwrap();
                kept.push(id);
            }
            fleet.connect(0, 1);
            // The first steps never get a sound frame through, so that whole documents are mutated too.
            for _ in 0..rng.random_range(1..8) {
                _ = fleet.speak(1, 0).and_then(|_| fleet.listen(0, 1));
                if fleet.speak(0, 1).is_ok_and(|spoke| spoke) {
                    let frame = fleet.in_flight(1, 0);
                    let mut plain = Frame::decode(&frame[4..]).unwrap().to_plain();
                    if (plain.len() > 150 && step < 50) || rng.random_range(0..4) == 0 {
                        mutate(&mut plain, &mut rng);
                    }
                    *frame = [&[0; 5], &plain[..]].concat();
                    (0..20).for_each(|_| decode_mutated(&fleet.sent.last().unwrap().1, &mut rng));
                    if fleet.listen(1, 0).is_err() {
                        break;
                    }
                }
            }
        }
        fleet.restart(1);
        fleet.connect(0, 1);
        fleet.connect(1, 2);
        fleet.settle();
        for node in &fleet.nodes {
            assert_eq!(Vec::from_iter(node.records().into_keys()), kept, "seed {seed}");
            assert_eq!(node.replica().digest(), fleet[0].replica().digest(), "seed {seed}");
        }
    }
}

/// Covers compressed frames too.
fn decode_mutated(frame: &[u8], rng: &mut StdRng) {
    let mut bytes = frame[4..].to_vec();
    mutate(&mut bytes, rng);
    if let Ok(frame) = Frame::decode(&bytes) {
        assert_eq!(Frame::decode(&frame.encode()[4..]).unwrap().to_plain(), frame.to_plain());
    }
}
