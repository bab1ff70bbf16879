//! Carries the built-in embedding model, so that a machine with no network can recall by meaning.

use std::fs::File;

use anyhow::{Result, ensure};
use mnemo_courier::{Problem, Stick};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Carried;
use crate::embed::{Embedder, Pinned};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ModelMove {
    ToStick,
    FromStick,
}

pub(super) fn carry(embedder: &Embedder, stick: &Stick, may_change: bool, carried: &mut Carried) {
    for file in embedder.pinned_files() {
        let name = format!("models/{}", file.name);
        let (way, done) = match (file.is_here, stick.size(&name), stick.sound_size(&name) == Some(file.bytes))
        {
            (true, _, false) => {
                (ModelMove::ToStick, may_change.then(|| give(&file, stick, &name).map(|()| true)))
            }
            (false, Some(_), _) => (ModelMove::FromStick, may_change.then(|| take(&file, stick, &name))),
            _ => continue,
        };
        match done.unwrap_or(Ok(true)) {
            Ok(true) => carried.model = Some(way),
            Ok(false) => {
                carried.report.problems.push(Problem::damaged(&name));
                carried.model = None;
                return drop(stick.mark(&name));
            }
            Err(error) => {
                return carried.notes.push(format!("The embedding model was not copied: {error:#}."));
            }
        }
    }
    if may_change && carried.model == Some(ModelMove::FromStick) {
        embedder.load_if_changed();
    }
}

fn give(file: &Pinned, stick: &Stick, name: &str) -> Result<()> {
    let mut draft = stick.draft(name)?;
    std::io::copy(&mut std::io::BufReader::with_capacity(1 << 20, File::open(&file.path)?), &mut draft)?;
    ensure!(
        draft.verify()?.sha256 == file.sha256,
        "this machine's copy is damaged; `mnemo model fetch` replaces it"
    );
    Ok(draft.publish(name)?)
}

/// Returns whether the stick's copy matches the checksum that is pinned in this program.
fn take(file: &Pinned, stick: &Stick, name: &str) -> Result<bool> {
    let mut bytes = Vec::new();
    let is_sound = stick.size(name) == Some(file.bytes)
        && stick.copy_out(name, &mut bytes).is_ok_and(|it| it.sha256 == file.sha256);
    if is_sound {
        file.install(&bytes)?;
    }
    Ok(is_sound)
}
