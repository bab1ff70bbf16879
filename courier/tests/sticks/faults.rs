//! Sticks that are pulled, full or damaged.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use mnemo_courier::{Errand, ProblemKind, Stick};
use mnemo_sync::{RecordId, Write};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::fleet::{Fleet, put};
use crate::usb::{Files, Usb, kinds};

/// Text that does not compress, so that a bundle spans several of age's chunks.
fn noise(bytes: usize) -> String {
    let mut rng = StdRng::seed_from_u64(bytes as u64);
    (0..bytes).map(|_| rng.random_range('!'..='~')).collect()
}

/// From `step` on, all that is asked of the stick fails. Returns whether that step was reached.
fn sync_failing_at(usb: &Usb, fleet: &Fleet, step: usize, kind: ErrorKind) -> bool {
    let steps = Arc::new(AtomicUsize::new(0));
    let counter = steps.clone();
    let report = usb.run(&fleet[0], Errand::Sync, |stick| {
        stick.part_bytes = 1;
        stick.monitor = Box::new(move |bytes| {
            // Counting starts with the first change, when the reading is over.
            let is_counted = bytes.is_none() || counter.load(Ordering::Relaxed) > 0;
            let is_late = is_counted && counter.fetch_add(1, Ordering::Relaxed) >= step;
            if is_late { Err(io::Error::from(kind)) } else { Ok(()) }
        });
    });
    let was_reached = steps.load(Ordering::Relaxed) > step;
    assert!(
        kinds(&report).iter().all(|kind| was_reached && *kind == ProblemKind::Unwritten),
        "{step}: {report:?}"
    );
    was_reached
}

#[test]
fn a_stick_pulled_at_any_step_of_a_rewrite_loses_nothing_and_is_mended() {
    let mut fleet = Fleet::paired(2, 1);
    let old = Usb::new();
    let (kept, doomed) = (fleet[0].put("kept"), fleet[0].put("quokka"));
    old.sync(&fleet[0]);
    let also_kept = fleet[0].put("in an increment");
    old.sync(&fleet[0]);
    fleet[0].write(Write::Forget(doomed));
    // Enough for two files, though it packs to little.
    fleet[0]
        .replica()
        .append((0..4).map(|n| put(RecordId::from(n), &"x".repeat(1 << 20), &[])).collect())
        .unwrap();
    fleet.stop(1);
    let blank = std::fs::read(fleet[1].file("shared")).unwrap();

    for step in 0.. {
        let usb = Usb::with(&old.files());
        let was_pulled = sync_failing_at(&usb, &fleet, step, ErrorKind::NotConnected);
        std::fs::write(fleet[1].file("shared"), &blank).unwrap();
        fleet.restart(1);
        Usb::with(&usb.files()).try_sync(&fleet[1]);
        assert!(fleet[1].text(kept).is_some() && fleet[1].text(also_kept).is_some(), "step {step}");

        usb.sync(&fleet[0]);
        assert!(
            !usb.plaintext(&fleet[0]).contains("quokka")
                && usb.files().keys().all(|name| name.ends_with(".age"))
        );
        usb.sync(&fleet[1]);
        assert!(fleet[1].records() == fleet[0].records(), "step {step}");
        fleet.stop(1);
        if !was_pulled {
            assert!(step > 25, "only {step} steps were tried");
            break;
        }
    }
}

#[test]
fn a_full_stick_is_named_as_such_and_keeps_what_it_had() {
    let (fleet, usb) = (Fleet::paired(2, 2), Usb::new());
    usb.sync(&fleet[0]);
    let before = usb.files();
    fleet[0].put(&noise(300_000));
    let report = usb.run(&fleet[0], Errand::Sync, |stick: &mut Stick| {
        stick.monitor =
            Box::new(|bytes| if bytes > Some(65_536) { Err(ErrorKind::StorageFull.into()) } else { Ok(()) });
    });
    assert!(report.problems[0].message.contains("the stick is full") && usb.files() == before, "{report:?}");
}

#[test]
fn each_kind_of_damage_to_each_file_is_named_spares_the_others_and_is_mended() {
    let (mut fleet, sound) = (Fleet::paired(2, 3), Usb::new());
    let mut contents = Vec::new();
    for size in [150_000, 100_000, 10] {
        let (id, before) = (fleet[0].put(&noise(size)), sound.files());
        sound.sync(&fleet[0]);
        contents.push((id, sound.files().into_iter().find(|(name, _)| !before.contains_key(name)).unwrap()));
    }
    fleet.stop(1);
    let blank = std::fs::read(fleet[1].file("shared")).unwrap();

    for (victim, (name, bytes)) in &contents {
        let places = [0, 30, 1000, 2500, 3300, bytes.len() / 2, bytes.len() - 17, bytes.len() - 1];
        for (at, is_cut) in places.into_iter().flat_map(|at| [(at, true), (at, false)]) {
            let (mut files, case): (Files, _) = (sound.files(), format!("{name} at {at}, cut: {is_cut}"));
            let file = files.get_mut(name).unwrap();
            if is_cut {
                file.truncate(at)
            } else {
                file[at] ^= 1
            }
            let usb = Usb::with(&files);
            std::fs::write(fleet[1].file("shared"), &blank).unwrap();
            fleet.restart(1);

            let problems = usb.try_sync(&fleet[1]).problems;
            assert!(
                matches!(&problems[..], [it] if it.kind == ProblemKind::Damaged && it.message.contains(name)),
                "{case}: {problems:?}"
            );
            assert!(contents.iter().all(|(id, _)| id == victim || fleet[1].text(*id).is_some()), "{case}");
            // On a copy of the writer, so that each case starts alike.
            fleet.stop(0);
            let writer = std::fs::read(fleet[0].file("shared")).unwrap();
            fleet.restart(0);
            assert_eq!(usb.sync(&fleet[0]).mended, std::slice::from_ref(name), "{case}");
            usb.sync(&fleet[1]);
            fleet.assert_agreed();
            assert!(usb.files().keys().all(|name| name.ends_with(".age")), "{case}");
            [0, 1].into_iter().for_each(|n| fleet.stop(n));
            std::fs::write(fleet[0].file("shared"), writer).unwrap();
        }
    }
}

#[test]
fn a_deleted_base_is_written_again() {
    let (fleet, usb) = (Fleet::paired(2, 4), Usb::new());
    fleet[0].put("in the base");
    usb.sync(&fleet[0]);
    let (base, _) = usb.files().pop_first().unwrap();
    fleet[0].put("in an increment");
    usb.sync(&fleet[0]);
    std::fs::remove_file(usb.path(&base)).unwrap();
    assert_eq!(kinds(&usb.try_sync(&fleet[1])), [ProblemKind::Incomplete]);
    [0, 1].into_iter().for_each(|n| drop(usb.sync(&fleet[n])));
    fleet.assert_agreed();
}
