//! Reads what Mnemo Cortex has stored. Every id follows from the source, so a second import adds nothing, on any node.

mod agents;
mod dreams;
mod facts;
mod passport;
mod sessions;
pub mod settings;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use mnemo_sync::RecordId;
use serde_json::Value;

pub use self::sessions::old_messages;
use self::settings::Settings;
use super::source::Sink;
use crate::input::time::When;

/// One installation.
pub struct Cortex {
    dir: PathBuf,
    pub settings: Settings,
    pub passport: Option<PathBuf>,
}

/// The new id of each agent's memory.
type Ids = BTreeMap<(String, String), RecordId>;

impl Cortex {
    pub fn is_at(dir: &Path) -> bool {
        let has_memories = |store: PathBuf| store.join("memory").is_dir() || store.join("sessions").is_dir();
        dir.join("facts.sqlite").is_file()
            || children(&dir.join("agents"), "").into_iter().any(has_memories)
            || children(&dir.join("memory"), "").iter().any(|store| !children(store, ".json").is_empty())
    }

    /// Settings and a passport in their usual places are taken only if they belong to `dir`.
    pub fn open(dir: &Path, config: Option<PathBuf>, passport: Option<PathBuf>) -> Result<Self> {
        let settings = Settings::find(dir, config)?;
        let usual = std::env::var_os("MNEMO_PASSPORT_DIR")
            .map(PathBuf::from)
            .unwrap_or(crate::input::expanded("~/.mnemo/passport"));
        let places = [Some(dir.join("passport")), settings.is_of(dir).then_some(usual)];
        let passport = passport.or(places.into_iter().flatten().find(|place| place.is_dir()));
        anyhow::ensure!(passport.as_ref().is_none_or(|dir| dir.is_dir()), "--passport is not a folder");
        Ok(Self { dir: dir.to_owned(), settings, passport })
    }

    /// Returns what the owner should know was left.
    pub fn read(&self, scratch: &Path, sink: &mut impl Sink) -> Result<Vec<String>> {
        let mut stores = Vec::new();
        for (top, is_flat) in [("agents", false), ("memory", true)] {
            let dirs = children(&self.dir.join(top), "").into_iter().filter(|dir| dir.is_dir());
            stores.extend(dirs.map(|dir| (name_of(&dir), dir, is_flat)));
        }
        stores.extend(self.settings.moved_stores().map(|(agent, dir)| (agent, dir, false)));
        let archived = stores.extract_if(.., |(agent, ..)| agent.contains('.'));
        let left = archived.map(|(_, dir, _)| format!("{} is an archived copy", dir.display())).collect();

        let mut memories = agents::Memories::default();
        for (agent, dir, is_flat) in &stores {
            if !dir.is_dir() {
                sink.take("memories", dir, 1, Err(format!("the store of {agent} is not there")))?;
            }
            memories.gather(agent, &if *is_flat { dir.clone() } else { dir.join("memory") }, sink)?;
        }
        let ids = memories.ids();
        dreams::read(&self.dir.join("dreams"), &mut memories, &ids, sink)?;
        memories.send(&ids, sink)?;
        for (agent, dir, _) in &stores {
            agents::trajectories(agent, dir, sink)?;
            agents::cached(agent, dir, sink)?;
            sessions::read(agent, &dir.join("sessions"), sink)?;
        }
        facts::read(&self.dir.join("facts.sqlite"), scratch, &ids, sink)?;
        self.passport.iter().try_for_each(|dir| passport::read(dir, sink))?;
        Ok(left)
    }
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// In order. A folder that cannot be listed stands for itself, so that reading it fails and is reported.
fn children(dir: &Path, ending: &str) -> Vec<PathBuf> {
    let mut paths = match std::fs::read_dir(dir) {
        Ok(entries) => Vec::from_iter(
            entries.flatten().map(|entry| entry.path()).filter(|path| name_of(path).ends_with(ending)),
        ),
        Err(_) => Vec::from_iter(dir.is_dir().then(|| dir.to_owned())),
    };
    paths.sort();
    paths
}

fn json_in(mut bytes: Vec<u8>) -> Result<Value> {
    crate::input::json::mend_surrogates(&mut bytes);
    serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes))
        .context("it is broken")
}

fn json_file(path: &Path) -> Result<Value> {
    json_in(std::fs::read(path)?)
}

/// Each object with its line. A torn line, or the torn end of a compressed file, is refused alone.
fn json_lines(path: &Path, sink: &mut impl Sink) -> Result<Vec<(usize, Value)>> {
    let (mut bytes, mut objects) = (Vec::new(), Vec::new());
    let read = std::fs::File::open(path).and_then(|mut file| match name_of(path).ends_with(".gz") {
        true => flate2::read::MultiGzDecoder::new(file).read_to_end(&mut bytes),
        false => file.read_to_end(&mut bytes),
    });
    sink.or_refuse(path, read.map_err(Into::into))?;
    for (line, text) in
        (1..).zip(bytes.split(|byte| *byte == b'\n')).filter(|(_, text)| !text.trim_ascii().is_empty())
    {
        match json_in(text.to_vec()).ok().filter(Value::is_object) {
            Some(object) => objects.push((line, object)),
            None => sink.take("lines", path, line, Err("it is torn or broken".into()))?,
        }
    }
    Ok(objects)
}

fn time_in(value: &Value) -> Option<Timestamp> {
    Some(value.as_str().map_or(value.to_string(), str::to_owned).parse::<When>().ok()?.start)
}

fn id_of(parts: &[&str]) -> RecordId {
    RecordId::derive("mnemo cortex record 1", parts.iter().map(|part| part.as_bytes()))
}

/// A copy is opened, since even reading a database in WAL mode writes beside it.
fn open_copy(path: &Path, scratch: &Path) -> Result<rusqlite::Connection> {
    for suffix in
        ["", "-wal"].into_iter().filter(|suffix| path.with_file_name(name_of(path) + suffix).exists())
    {
        let name = name_of(path) + suffix;
        std::io::copy(
            &mut std::fs::File::open(path.with_file_name(&name))?,
            &mut std::fs::File::create(scratch.join(&name))?,
        )?;
    }
    Ok(rusqlite::Connection::open(scratch.join(name_of(path)))?)
}
