//! A subscriber that saves its state, and resumes from it.

use std::io::{Write as _, read_to_string};
use std::sync::mpsc;

use mnemo_sync::{Event, RecordId, Write};

use crate::fleet::{Fleet, KIND, edit};

const STATE: &str = "all that the subscriber knows";

fn save(fleet: &Fleet) {
    fleet[0].replica().checkpoint(KIND, |output| output.write_all(STATE.as_bytes())).unwrap();
}

/// The state that is found after a restart, and the records that are replayed.
fn resume(fleet: &mut Fleet) -> (Option<String>, Vec<RecordId>) {
    fleet.restart(0);
    let ((tell, heard), mut state) = (mpsc::channel(), None);
    let start = |saved| {
        state = saved;
        move |events: &[&Event]| {
            events
                .iter()
                .for_each(|event| _ = if let Event::Put(it) = event { tell.send(it.id) } else { Ok(()) })
        }
    };
    fleet[0].replica().resume(KIND, |input| read_to_string(input), start).unwrap();
    (state, heard.try_iter().collect())
}

#[test]
fn only_what_has_changed_since_is_replayed() {
    let mut fleet = Fleet::strangers(1, 1);
    let [_, edited] = ["kept", "edited"].map(|text| fleet[0].put(text));
    save(&fleet);
    fleet[0].write(edit(edited, "new"));
    let [later, erased] = ["later", "erased"].map(|text| fleet[0].put(text));
    fleet[0].write(Write::Forget(erased));
    assert_eq!(resume(&mut fleet), (Some(STATE.into()), vec![edited, later]));
    save(&fleet);
    assert_eq!((resume(&mut fleet).1, fleet[0].replica().count_to_replay(KIND).unwrap()), (vec![], 0));
}

#[test]
fn an_erasure_takes_the_checkpoint_off_the_disk() {
    let mut fleet = Fleet::strangers(1, 2);
    let [kept, erased] = ["kept", "erased"].map(|text| fleet[0].put(text));
    save(&fleet);
    let dir = fleet[0].file("shared").with_extension("checkpoints");
    assert_eq!(dir.read_dir().unwrap().count(), 1);
    fleet[0].write(Write::Forget(erased));
    assert_eq!(dir.read_dir().unwrap().count(), 0);
    assert_eq!(resume(&mut fleet), (None, vec![kept]));
}

#[test]
fn a_damaged_checkpoint_is_dropped_and_everything_replayed() {
    let mut fleet = Fleet::strangers(1, 3);
    let kept = fleet[0].put("kept");
    save(&fleet);
    let file = fleet[0]
        .file("shared")
        .with_extension("checkpoints")
        .read_dir()
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    std::fs::write(&file, STATE.to_uppercase()).unwrap();
    assert_eq!((resume(&mut fleet), file.exists()), ((None, vec![kept]), false));
}
