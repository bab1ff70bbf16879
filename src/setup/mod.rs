//! Registers mnemo with an agent host, by editing that host's own files.

mod edit;
mod hosts;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::hosts::Host;
use crate::input::read_text;

/// How a host starts the MCP server.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    pub command: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
}

/// One file, as it is and as it is to be.
pub struct Change {
    pub path: PathBuf,
    pub before: Option<String>,
    pub after: String,
}

/// The changes that register `entry`, and the start hook `hook` where the host has such. With neither, those
/// that take both out again. Nothing is written.
pub fn plan(host: Host, entry: Option<&Entry>, hook: Option<&str>) -> Result<Vec<Change>> {
    let Some((path, format, keys)) = host.registry() else { return Ok(Vec::new()) };
    let mut changes = vec![change(path, |text| format.set(text, keys, entry))?];
    changes
        .extend(host.hooks().map(|path| change(path, |text| edit::set_start_hook(text, hook))).transpose()?);
    changes.retain(|it| it.before.as_ref().map_or(entry.is_some(), |before| *before != it.after));
    Ok(changes)
}

/// The entry for mnemo in a host's file.
pub fn entry_in(path: &Path) -> Result<Entry> {
    fn find(value: &Value) -> Option<&Value> {
        let is_entry = |(name, it): &(&String, &Value)| {
            name.starts_with("mnemo") && (it["command"].is_string() || it["url"].is_string())
        };
        let fields = value.as_object()?;
        fields
            .iter()
            .filter(is_entry)
            .min_by_key(|it| it.0)
            .map(|it| it.1)
            .or_else(|| fields.values().find_map(find))
    }
    let read = || {
        let text = read_text(std::fs::File::open(path)?)?;
        let all: Value = match &*crate::transfer::source::ending(path) {
            "toml" => toml::from_str(&text).ok().context("it is not TOML")?,
            "yaml" | "yml" => crate::input::from_yaml(&text)?,
            _ => jsonc_parser::parse_to_serde_value(&text, &Default::default())?,
        };
        let mut entry = find(&all).context("it has no entry for mnemo")?.clone();
        entry["env"] = entry["env"]
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, it)| it.is_string())
            .map(|(name, it)| (name.clone(), it.clone()))
            .collect();
        anyhow::Ok(serde_json::from_value(entry)?)
    };
    read().with_context(|| format!("cannot use {}", path.display()))
}

/// A variable that the host's file already sets.
pub fn registered(host: Host, variable: &str) -> Option<String> {
    entry_in(&host.file()?).ok()?.env.remove(variable)
}

/// `MNEMO_SHARE` for a host. A choice to share less than usual is kept.
pub fn sharing(host: Host, is_in_shared_tenant: bool) -> String {
    let usual = if is_in_shared_tenant { "always" } else { "separate" };
    registered(host, "MNEMO_SHARE").filter(|chosen| chosen != "always").unwrap_or(usual.into())
}

/// The text that registers `entry`, for a host whose settings are not in a file of a known place.
pub fn snippet(host: Host, entry: &Entry) -> Result<String> {
    let (format, keys) =
        host.registry().map_or((edit::Format::Json, &["mcpServers"][..]), |(_, format, keys)| (format, keys));
    format.set("", keys, Some(entry))
}

fn change(path: PathBuf, edit: impl FnOnce(&str) -> Result<String>) -> Result<Change> {
    let before = path.exists().then(|| std::fs::File::open(&path).and_then(read_text)).transpose();
    let before = before.with_context(|| format!("cannot read {}", path.display()))?;
    let after = edit(before.as_deref().unwrap_or_default())
        .with_context(|| format!("cannot edit {}, which is left as it was", path.display()))?;
    Ok(Change { path, before, after })
}

impl Change {
    /// Returns the backup, if there was a file to copy.
    pub fn apply(&self) -> Result<Option<PathBuf>> {
        std::fs::create_dir_all(self.path.parent().unwrap_or(Path::new(".")))?;
        let mut names =
            (1..).map(|number| PathBuf::from(format!("{}.mnemo-backup-{number}", self.path.display())));
        let backup = self.before.as_ref().and_then(|_| names.find(|name| !name.exists()));
        backup.iter().try_for_each(|backup| std::fs::copy(&self.path, backup).map(drop))?;
        crate::input::replace_keeping_mode(&self.path, self.after.as_bytes())?;
        #[cfg(unix)]
        if self.after.contains("MNEMO_AUTH_TOKEN") {
            std::fs::set_permissions(&self.path, std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
        }
        Ok(backup)
    }

    /// The tokens that the change takes out of the file.
    pub fn dropped_tokens(&self) -> impl Iterator<Item = &str> {
        let words = self
            .before
            .as_deref()
            .unwrap_or_default()
            .split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        words.filter(|word| word.starts_with("mnemo_") && word.len() > 40 && !self.after.contains(word))
    }
}
