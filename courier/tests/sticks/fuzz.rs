//! Bundles that are altered inside their encryption, as anyone who has a node's card can do.
//! `MNEMO_FUZZ_ROUNDS` makes the run longer.

use std::io::Write;

use aws_lc_rs::digest::{SHA256, digest};
use mnemo_courier::ProblemKind;
use mnemo_crypto::{Lock, Opener};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::fleet::{Fleet, Node, mutate};
use crate::usb::{Usb, kinds};

/// A stick with one well-named age file that holds `packed`.
fn forged(like: &str, packed: &[u8], reader: &Node) -> Usb {
    let mut sealer = Lock::for_nodes([reader.card]).seal(Vec::new()).unwrap();
    sealer.write_all(packed).unwrap();
    let file = sealer.finish().unwrap();
    let name =
        format!("{}-1of1-{}-{}.age", &like[..16], file.len(), &hex::encode(digest(&SHA256, &file))[..32]);
    Usb::with(&[(name, file)].into())
}

#[test]
fn no_altered_bundle_panics_passes_unnoticed_or_plants_anything() {
    let (mut fleet, usb) = (Fleet::paired(2, 1), Usb::new());
    (0..20).for_each(|n| _ = fleet[0].put(&format!("note {n}")));
    usb.sync(&fleet[0]);
    let (name, file) = usb.files().pop_first().unwrap();
    let plain = zstd::decode_all(Opener::of_node(fleet[1].key).open(&file[..]).unwrap()).unwrap();
    let (genuine, pack) = (fleet[0].records(), |plain: &[u8]| zstd::encode_all(plain, 1).unwrap());
    fleet.stop(1);
    let blank = std::fs::read(fleet[1].file("shared")).unwrap();

    let rounds = std::env::var("MNEMO_FUZZ_ROUNDS").map_or(6, |rounds| rounds.parse().unwrap());
    for seed in 0..rounds * 40 {
        let mut rng = StdRng::seed_from_u64(seed);
        let is_inside = rng.random_bool(0.8);
        let mut bytes = if is_inside { plain.clone() } else { pack(&plain) };
        mutate(&mut bytes, &mut rng);
        let packed = if is_inside { pack(&bytes) } else { bytes };
        std::fs::write(fleet[1].file("shared"), &blank).unwrap();
        fleet.restart(1);
        let is_refused = !forged(&name, &packed, &fleet[1]).try_sync(&fleet[1]).problems.is_empty();
        assert!(is_refused || zstd::decode_all(&packed[..]).is_ok_and(|it| it == plain), "seed {seed}");
        assert!(fleet[1].records().iter().all(|(id, record)| genuine[id] == *record), "seed {seed}");
        fleet.stop(1);
    }

    fleet.restart(1);
    let later = forged(&name, &pack(b"mnemo-bundle 2\n"), &fleet[1]).try_sync(&fleet[1]);
    assert!(kinds(&later) == [ProblemKind::Newer] && later.problems[0].message.contains("upgrade"));
    let bomb = [&b"mnemo-bundle 1\n\xff\xff\xff\xff"[..], &vec![0; 64 << 20]].concat();
    assert_eq!(kinds(&forged(&name, &pack(&bomb), &fleet[1]).try_sync(&fleet[1])), [ProblemKind::Damaged]);
}
