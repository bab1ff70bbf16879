//! Folders of Markdown that agents read: the project pad, which they also write, and the wiki.

pub mod carry;
mod git;
pub mod wiki;

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::agent::AgentId;
use crate::input::read_text;
use crate::redact::redact;
use crate::text::shortened;

const MAX_FILE_BYTES: u64 = 1 << 20;
const LANE_CHARS: usize = 11_000;
/// What `agent_startup` shows after the agent's lane, and how many characters of each.
const COMMON_FILES: [(&str, usize); 4] =
    [("CLAUDE.md", 6500), ("active.md", 8500), ("people.md", 2000), ("doctrines.md", 7000)];
const STARTER: [(&str, &str); 4] = [
    (
        "CLAUDE.md",
        "# How we work\n\nThe owner's standing instructions to every agent. Agents cannot change this file.\n",
    ),
    (
        "active.md",
        "# Active work\n\nOne line for each piece of work: what it is, who has it, and the next step.\n",
    ),
    ("people.md", "# People\n\nWho is who, and what each cares about.\n"),
    ("doctrines.md", "# Rules\n\nWhat was learnt the hard way, each with its reason.\n"),
];

/// A directory that no name, path or link leads out of.
pub struct Folder(PathBuf);

pub struct Pad(pub Folder);

impl Folder {
    /// The one that `variable` names, or else `usual` in the user's home, if it exists.
    pub fn from_env(variable: &str, usual: &str) -> Option<Self> {
        let dir = std::env::var_os(variable)
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(usual)))?;
        dir.canonicalize().ok().filter(|dir| dir.is_dir()).map(Self)
    }

    fn resolve(&self, relative: &str) -> Result<PathBuf> {
        let is_visible = |part: Component<'_>| matches!(part, Component::Normal(name) if !name.to_string_lossy().starts_with('.'));
        ensure!(
            Path::new(relative).components().all(is_visible),
            "give a plain name, with no `..` and no leading `/` or `.`"
        );
        let path = self.0.join(relative);
        let real = if path.symlink_metadata().is_ok() { path.canonicalize().ok() } else { Some(path) };
        let is_inside =
            |real: &PathBuf| real.strip_prefix(&self.0).is_ok_and(|rest| rest.components().all(is_visible));
        real.filter(is_inside).with_context(|| format!("{relative} is a link that leads out of the folder"))
    }

    pub fn read(&self, relative: &str) -> Result<String> {
        let path = self.resolve(relative)?;
        ensure!(path.is_file(), "there is no file {relative}");
        ensure!(path.metadata()?.len() <= MAX_FILE_BYTES, "{relative} is larger than 1 MiB");
        std::fs::File::open(path).and_then(read_text).with_context(|| format!("cannot read {relative}"))
    }

    /// The Markdown files down to `depth`, sorted.
    pub fn pages(&self, depth: usize) -> Vec<String> {
        let entries = walkdir::WalkDir::new(&self.0).max_depth(depth).sort_by_file_name().into_iter();
        let entries = entries.filter_entry(|entry| {
            entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.')
        });
        let names = entries
            .flatten()
            .filter_map(|entry| Some(entry.path().strip_prefix(&self.0).ok()?.to_str()?.replace('\\', "/")));
        names
            .filter(|name| name.ends_with(".md") && self.resolve(name).is_ok_and(|path| path.is_file()))
            .collect()
    }
}

impl Pad {
    /// Adds the starter's missing files, and returns their names.
    pub fn init(dir: &Path) -> Result<Vec<&'static str>> {
        std::fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
        let missing =
            Vec::from_iter(STARTER.iter().filter(|(name, _)| dir.join(name).symlink_metadata().is_err()));
        missing.iter().try_for_each(|(name, text)| std::fs::write(dir.join(name), text))?;
        let names = Vec::from_iter(missing.iter().map(|(name, _)| *name));
        // The pad works without git, though with no history.
        if git::is_repository(dir) || git::run(dir, &["init", "--quiet"]).is_ok() {
            git::commit(dir, &names, "Start the pad")?;
        }
        Ok(names)
    }

    fn lane(&self, agent: &AgentId) -> String {
        let (plain, older) = (format!("{agent}.md"), format!("{agent}-session.md"));
        if !self.0.0.join(&plain).exists() && self.0.0.join(&older).exists() { older } else { plain }
    }

    /// Pulls, then gives the start of the agent's lane and of the common files. What was cut is listed first.
    pub fn opening(&self, agent: &AgentId) -> String {
        let (lane, dir) = (self.lane(agent), &self.0.0);
        let (mut notes, mut pages) = (
            Vec::from_iter(git::pull(dir).err().map(|error| format!("The pad was not updated: {error}"))),
            String::new(),
        );
        for (name, budget) in [(&*lane, LANE_CHARS)].into_iter().chain(COMMON_FILES) {
            let Ok(text) = self.0.read(name) else { continue };
            notes.extend(
                (text.chars().count() > budget)
                    .then(|| format!("{name} is cut short; read_brain_file gives all of it.")),
            );
            pages += &format!("\n\n## Pad: {name}\n{}", shortened(text.trim(), budget));
        }
        match dir
            .join(&lane)
            .metadata()
            .and_then(|file| file.modified())
            .map(|time| time.elapsed().unwrap_or_default())
        {
            Ok(age) if age.as_secs() > 86_400 => {
                notes.push(format!("Your lane, {lane}, is over a day old; check it."))
            }
            Ok(_) => {}
            Err(_) => notes.push(format!(
                "You have no lane yet; keep your running notes in {lane}, with write_brain_file."
            )),
        }
        (notes.join("\n") + &pages).trim().to_owned()
    }

    /// Replaces a file that is not the lane of another `known` agent, commits it and pushes. Returns what to tell the agent.
    pub fn write(
        &self,
        agent: &AgentId,
        known: &[AgentId],
        name: &str,
        mut content: String,
    ) -> Result<String> {
        let is_plain = name.chars().all(|c| c.is_alphanumeric() || "._-".contains(c));
        ensure!(is_plain && !name.is_empty(), "a file's name holds only letters, digits, `.`, `_` and `-`");
        ensure!(content.len() as u64 <= MAX_FILE_BYTES, "a file is limited to 1 MiB");
        let path = self.0.resolve(name)?;
        let file =
            path.file_name().unwrap_or_default().to_string_lossy().trim_end_matches('.').to_lowercase();
        ensure!(file != "claude.md", "CLAUDE.md is the owner's; ask them to change it");
        let is_named = |name: &str, it: &AgentId| it.to_string().eq_ignore_ascii_case(name);
        let plain = file.strip_suffix(".md").filter(|name| known.iter().any(|it| is_named(name, it)));
        if let Some(owner) = plain.or(file.strip_suffix("-session.md")).filter(|name| !is_named(name, agent))
        {
            bail!("that is the lane of agent {owner}; write {}", self.lane(agent));
        }
        let mut said = format!("Wrote {name}.");
        if redact(&mut content) > 0 {
            said += " Secrets in it were redacted.";
        }
        crate::input::replace_keeping_mode(&path, content.as_bytes())?;
        let lane = self.lane(agent);
        let budget = [(&*lane, LANE_CHARS)].into_iter().chain(COMMON_FILES).find(|(file, _)| *file == name);
        if let Some((_, budget)) = budget.filter(|(_, budget)| content.chars().count() > budget * 9 / 10) {
            said +=
                &format!(" Only its first {budget} characters are shown at start-up, so keep it shorter.");
        }
        Ok(said + &self.publish(agent, &[&path.to_string_lossy()]))
    }

    /// Commits the agent's lane, if it has changed, and nothing of anyone else's.
    pub fn close(&self, agent: &AgentId) -> String {
        let lane = self.lane(agent);
        if self.0.0.join(&lane).exists() { self.publish(agent, &[&lane]) } else { String::new() }
    }

    fn publish(&self, agent: &AgentId, files: &[&str]) -> String {
        let dir = &self.0.0;
        let publish =
            || git::commit(dir, files, &format!("Update the pad ({agent})")).and_then(|()| git::push(dir));
        match git::is_repository(dir).then(publish) {
            Some(Err(error)) => format!(" The file is saved, but has not reached git's upstream: {error}"),
            _ => String::new(),
        }
    }
}
