//! Follows transcripts, and hands their new turns on in batches.
//!
//! A place in a file is saved only after its turns are stored. A crash means reading some again, which adds nothing.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use jiff::Timestamp;
use mnemo_sync::{StateFile, TenantName};
use serde::{Deserialize, Serialize};

use super::Settings;
use super::hosts::{Conversation, Turn};
use super::rules::Rule;
pub use super::sources::usual_roots;
use super::sources::{self, Database};
use super::store::{Log, Logs, Stored};
use crate::agent::AgentId;
use crate::input::json::mend_surrogates;
use crate::node::Home;

pub const POLL: Duration = Duration::from_millis(700);
const BATCH_LOGS: usize = 512;
const BATCH_BYTES: usize = 1 << 20;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Places {
    /// When capture first ran here. Earlier turns are left to a backfill.
    since: Option<Timestamp>,
    cursors: BTreeMap<String, Cursor>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Cursor {
    offset: u64,
    first_line: String,
    /// Whether turns from before `since` were taken too.
    is_whole: bool,
    talk: Conversation,
}

/// For each host, the records that have been read and those of them that were of no known kind.
pub type Tally = BTreeMap<String, Counts>;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    pub records: u64,
    pub not_understood: u64,
}

pub struct Watcher<'a> {
    pub roots: Vec<PathBuf>,
    /// Whether to take what was said before capture first ran.
    pub takes_all: bool,
    /// For directories that no rule covers.
    pub agent: Option<AgentId>,
    pub tenant: Option<TenantName>,
    pub deliver: Box<dyn FnMut(Logs) -> Result<Stored> + 'a>,
    /// Asked between records.
    pub goes_on: Box<dyn Fn() -> bool + 'a>,
    pub stored: Stored,
    pub tally: Tally,
    home: PathBuf,
    settings: Settings,
    places: Places,
    /// Cursors that are past those in `places`, amid tool calls. Their text may be excluded, so it is not saved.
    ahead: BTreeMap<String, Cursor>,
    files: (StateFile<Places>, StateFile<Tally>),
    /// The size and time of each file when it was last read to its end.
    read: BTreeMap<PathBuf, [Option<(u64, SystemTime)>; 2]>,
}

/// A failure to store, as opposed to one to read a file.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
struct Undelivered(anyhow::Error);

pub fn tally(home: &Home) -> Tally {
    StateFile::<Tally>::open(home.dir.join("capture-tally.json"))
        .map(|file| file.read().clone())
        .unwrap_or_default()
}

impl<'a> Watcher<'a> {
    pub fn new(home: &Home, deliver: impl FnMut(Logs) -> Result<Stored> + 'a) -> Result<Self> {
        let files = (
            StateFile::<Places>::open(home.dir.join("capture.json"))?,
            StateFile::open(home.dir.join("capture-tally.json"))?,
        );
        let mut places = files.0.read().clone();
        places.since.get_or_insert_with(Timestamp::now);
        Ok(Self {
            roots: usual_roots(),
            takes_all: false,
            agent: None,
            tenant: None,
            deliver: Box::new(deliver),
            goes_on: Box::new(|| true),
            stored: Stored::default(),
            tally: tally(home),
            home: home.dir.clone(),
            settings: Settings::default(),
            places,
            ahead: BTreeMap::new(),
            files,
            read: BTreeMap::new(),
        })
    }

    /// Reads every file from its start, as is needed once the rules have changed.
    pub fn start_over(&mut self) {
        (self.places.cursors, self.ahead, self.tally) = Default::default();
        self.takes_all = true;
    }

    /// Reads what is new. A file that cannot be read is reported once, and costs no other.
    pub fn pass(&mut self) -> Result<()> {
        // An exclusion must hold from the moment that it is written.
        self.settings = Home::config_in(&self.home)?.capture;
        let since = SystemTime::UNIX_EPOCH
            + Duration::from_secs(self.places.since.unwrap_or_default().as_second().unsigned_abs());
        for path in self.roots.clone().iter().flat_map(|root| sources::find(root)) {
            let stamp_of = |path: PathBuf| path.metadata().and_then(|it| Ok((it.len(), it.modified()?))).ok();
            let log = sources::is_database(&path)
                .then(|| stamp_of(format!("{}-wal", path.display()).into()))
                .flatten();
            let stamp = [stamp_of(path.clone()), log];
            // File times are coarser than the clock.
            let is_new = stamp.iter().flatten().any(|(_, time)| *time + Duration::from_secs(2) >= since);
            if self.read.get(&path) == Some(&stamp) || !(is_new || self.takes_all) || !(self.goes_on)() {
                continue;
            }
            match if sources::is_database(&path) { self.read_database(&path) } else { self.read_file(&path) }
            {
                Err(error) if error.is::<Undelivered>() => return Err(error),
                Err(error) => tracing::warn!("cannot read {}: {error:#}", path.display()),
                Ok(()) => {}
            }
            self.read.insert(path, stamp);
        }
        if self.places != *self.files.0.read() {
            self.places
                .cursors
                .retain(|key, _| Path::new(key.split('\n').next().unwrap_or_default()).exists());
            self.files.0.update(|places| anyhow::Ok(std::mem::replace(places, self.places.clone())))?;
            self.files.1.update(|tally| anyhow::Ok(std::mem::replace(tally, self.tally.clone())))?;
        }
        Ok(())
    }

    fn cursor(&self, key: &str) -> Cursor {
        let held = self
            .ahead
            .get(key)
            .or(self.places.cursors.get(key))
            .filter(|cursor| cursor.is_whole || !self.takes_all);
        held.cloned().unwrap_or(Cursor { is_whole: self.takes_all, ..Cursor::default() })
    }

    fn read_file(&mut self, path: &Path) -> Result<()> {
        let (key, first_line) = (path.to_string_lossy().into_owned(), sources::first_line_hash(path)?);
        let mut cursor = self.cursor(&key);
        let has_shrunk =
            path.extension().is_none_or(|it| it != "zst") && path.metadata()?.len() < cursor.offset;
        if has_shrunk || cursor.first_line != first_line {
            cursor = Cursor { first_line, is_whole: cursor.is_whole, ..Cursor::default() };
        }
        self.follow(key, cursor, |offset, take| sources::read_lines(path, offset, take))
    }

    fn read_database(&mut self, path: &Path) -> Result<()> {
        let database = Database::open(path)?;
        for (session, end) in database.sessions()? {
            let key = format!("{}\n{session}", path.display());
            let mut cursor = self.cursor(&key);
            if cursor.offset != end {
                (cursor.talk.is_skipped, cursor.talk.session) =
                    (database.is_unattended(&session), Some(session.clone()));
                cursor.offset *= u64::from(cursor.offset < end);
                self.follow(key, cursor, |from, take| database.read(&session, from, take))?;
            }
        }
        Ok(())
    }

    fn follow(
        &mut self,
        key: String,
        mut cursor: Cursor,
        read: impl FnOnce(u64, &mut dyn FnMut(&mut [u8], u64) -> Result<bool>) -> Result<()>,
    ) -> Result<()> {
        let (mut logs, mut bytes, mut turns, mut route) = (Vec::new(), 0, Vec::new(), None);
        let mut settled = None;
        read(cursor.offset, &mut |line, offset| {
            if cursor.talk.is_settled() {
                settled = Some(cursor.clone());
            }
            mend_surrogates(line);
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
            if !line.is_empty() {
                let is_known =
                    serde_json::from_slice(line).is_ok_and(|record| cursor.talk.read(&record, &mut turns));
                let counts = self
                    .tally
                    .entry(cursor.talk.host.map_or("unknown".into(), |it| it.to_string()))
                    .or_default();
                counts.records += 1;
                counts.not_understood += u64::from(!is_known);
            }
            for turn in turns.drain(..) {
                bytes += turn.text.len();
                logs.extend(self.address(turn, &cursor, &mut route));
            }
            cursor.offset = offset;
            if logs.len() >= BATCH_LOGS || bytes >= BATCH_BYTES {
                self.flush(&key, &cursor, settled.take(), std::mem::take(&mut logs))?;
                bytes = 0;
            }
            Ok((self.goes_on)())
        })?;
        self.flush(&key, &cursor, settled, logs)
    }

    fn flush(&mut self, key: &str, cursor: &Cursor, settled: Option<Cursor>, logs: Vec<Log>) -> Result<()> {
        if !logs.is_empty() {
            let stored = (self.deliver)(Logs { logs }).map_err(Undelivered)?;
            for (project, why) in
                stored.refused.iter().filter(|(project, _)| !self.stored.refused.contains_key(*project))
            {
                let what = if project.is_empty() {
                    "what has no project".into()
                } else {
                    format!("project `{project}`")
                };
                tracing::warn!("not capturing {what}: {why}");
            }
            self.stored.add(stored);
        }
        if cursor.talk.is_settled() {
            self.ahead.remove(key);
            self.places.cursors.insert(key.to_owned(), cursor.clone());
        } else {
            self.ahead.insert(key.to_owned(), cursor.clone());
            self.places.cursors.extend(settled.map(|settled| (key.to_owned(), settled)));
        }
        Ok(())
    }

    /// `route` remembers what was found for the last directory, since that takes several looks at the disk.
    fn address(&mut self, turn: Turn, cursor: &Cursor, route: &mut Option<Route>) -> Option<Log> {
        let (talk, host) = (&cursor.talk, cursor.talk.host?.to_string());
        route.take_if(|route| route.dir != talk.latest_dir);
        let route = route.get_or_insert_with(|| {
            // A conversation stays where it began, unless it moves into a directory that has a stricter rule.
            let dirs = [&talk.dir, &talk.latest_dir].into_iter().flatten().map(Path::new);
            let strictness = |rule: &Rule| (rule.exclude, rule.tenant.is_some());
            let ruled = dirs.map(|dir| (dir, self.settings.rule_for(dir))).rev();
            let (dir, rule) = ruled.max_by_key(|(_, rule)| rule.as_ref().map(strictness)).unzip();
            Route {
                dir: talk.latest_dir.clone(),
                project: dir.and_then(crate::project::of_dir),
                rule: rule.flatten(),
            }
        });
        let is_old = !cursor.is_whole && turn.at.is_some_and(|at| Some(at) < self.places.since);
        let is_excluded = route.rule.as_ref().is_some_and(|rule| rule.exclude);
        self.stored.left_out += u64::from(is_excluded);
        let (agent, tenant) = match &route.rule {
            _ if is_old || is_excluded => return None,
            Some(rule) => (rule.agent.clone(), rule.tenant.clone()),
            None => (self.agent.clone(), self.tenant.clone()),
        };
        Some(Log {
            id: turn.id,
            text: turn.text,
            at: turn.at,
            began: turn.began,
            session: crate::text::shortened(talk.session.as_deref().unwrap_or_default(), 128),
            project: route.project.as_deref().map(|project| crate::text::shortened(project, 255)),
            is_mapped: route.rule.is_some() || agent.is_some(),
            agent: agent.or_else(|| host.parse().ok())?,
            host,
            tenant,
        })
    }
}

struct Route {
    dir: Option<String>,
    project: Option<String>,
    rule: Option<Rule>,
}
