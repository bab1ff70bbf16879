//! `watch`, `capture`, `prune`, `refresh` and `pad`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::Common;
use super::output::{confirm, counted, note};
use crate::capture::prune::Pruned;
use crate::capture::watcher::{POLL, Watcher};
use crate::error::Complaint;
use crate::tenants::TenantList;

#[derive(Args)]
pub struct Watch {
    /// Transcripts, or folders of them [default: those of Claude Code, Codex and OpenClaw]
    paths: Vec<PathBuf>,
    /// Also take all that was said before capture first ran, reading every file again
    #[arg(long, short)]
    backfill: bool,
    /// Read what is there, old turns too, and exit
    #[arg(long)]
    once: bool,
    #[arg(long, short, hide = true)]
    foreground: bool,
}

#[derive(Subcommand)]
pub enum CaptureCommand {
    /// Leave out, for good, what is said from now on
    Pause {
        /// For how long, up to 240
        #[arg(long, default_value_t = 15)]
        minutes: u32,
        #[arg(long)]
        reason: Option<String>,
    },
    /// End a pause
    Resume,
    /// Show whether capture is paused, and how much of each host's records it understands
    Status,
}

#[derive(Args)]
pub struct Prune {
    /// Erase logs older than this [default: capture.keep_days]
    #[arg(long, alias = "older-than")]
    days: Option<u32>,
    /// Only count them
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

#[derive(Args)]
pub struct Refresh {
    /// The folder to write in
    #[arg(long, short, default_value = ".")]
    workspace: PathBuf,
    /// The file's name
    #[arg(long, short, default_value = "MNEMO-CONTEXT.md")]
    output: PathBuf,
    /// How many recent exchanges to include
    #[arg(long, short = 'n', default_value_t = 15)]
    recent: usize,
    /// Keep it current
    #[arg(long, alias = "foreground", short_alias = 'f')]
    watch: bool,
    /// How often to look, with --watch
    #[arg(long, value_name = "SECONDS", default_value_t = 2, value_parser = clap::value_parser!(u64).range(1..))]
    interval: u64,
}

#[derive(Subcommand)]
pub enum PadCommand {
    /// Make a starter pad: a git repository of Markdown files that agents read at start-up
    Init {
        /// [default: BRAIN_DIR, or ~/mnemo-plan/brain]
        #[arg(env = "BRAIN_DIR")]
        dir: Option<PathBuf>,
    },
}

impl Watch {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let (home, owner) = (common.home()?, Common { agent: None, tenant: Vec::new(), ..common.clone() });
        // A running node is asked anew each time. Without one, a backfill keeps the home until its pass ends.
        let held = std::cell::RefCell::new(None);
        let deliver = |logs| {
            let client = held.take().map_or_else(|| owner.connect(), Ok)?;
            let stored = client.post("/capture/logs", &logs)?.read();
            held.replace(Some(client).filter(|client| !client.is_remote() && !client.is_awaited()));
            stored
        };
        let mut watcher = Watcher::new(&home, deliver)?;
        (watcher.agent, watcher.tenant, watcher.takes_all) =
            (common.agent.clone(), common.tenant.first().cloned(), self.once);
        if self.backfill {
            watcher.start_over();
        }
        if !self.paths.is_empty() {
            let real = |path: &PathBuf| {
                path.canonicalize().with_context(|| format!("cannot read {}", path.display()))
            };
            watcher.roots = self.paths.iter().map(real).collect::<Result<_>>()?;
        }
        let list: TenantList = owner.connect()?.get("/tenants")?.read()?;
        common.remark(&crate::capture::announcement(&watcher.roots, &list));
        let mut complaint = Complaint::default();
        loop {
            let passed = watcher.pass();
            held.take();
            match passed {
                Ok(()) if self.once => break,
                Err(error) if self.once => return Err(error),
                passed => _ = complaint.about(passed).inspect(|cause| note(&format!("error: {cause}"))),
            }
            std::thread::sleep(POLL);
        }
        let (stored, mut report) = (&watcher.stored, json!(watcher.stored));
        report["hosts"] = json!(watcher.tally);
        common.show_value(&report, |_| {
            let captured = counted(stored.captured as usize, "log", "logs");
            format!(
                "Captured {captured}; {} already held, {} left out.{}",
                stored.already_held,
                stored.left_out,
                doubts(&report)
            )
        })
    }
}

fn doubts(report: &Value) -> String {
    let hosts =
        report["hosts"].as_object().into_iter().flatten().filter(|(_, counts)| counts["not_understood"] != 0);
    hosts
        .map(|(host, it)| {
            format!("\n{host}: {} of {} records were not understood.", it["not_understood"], it["records"])
        })
        .collect()
}

impl CaptureCommand {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let client = common.connect()?;
        let reply = match self {
            Self::Pause { minutes, reason } => {
                client.post("/capture/pause", &json!({"minutes": minutes, "reason": reason}))
            }
            Self::Resume => client.post("/capture/resume", &json!({})),
            Self::Status => client.get("/capture/status"),
        };
        let render = |status: &Value| match status["remaining_seconds"].as_u64() {
            Some(seconds) => {
                format!("Capture is paused for {} more minutes.{}", seconds.div_ceil(60), doubts(status))
            }
            None => format!("Capture is not paused.{}", doubts(status)),
        };
        common.show(&reply?, render).map(drop)
    }
}

impl Prune {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let call = |dry_run| {
            common
                .connect()?
                .post("/prune", &json!({"days": self.days, "agent_id": common.agent, "dry_run": dry_run}))
        };
        let logs = |it: &Pruned| {
            format!("{} of {} older than {} days", counted(it.pruned, "log", "logs"), it.tenant, it.days)
        };
        let found: Pruned = call(true)?.read()?;
        if self.dry_run {
            return common.show_value(&found, |it| format!("Would erase {}.", logs(it)));
        }
        if !self.yes && found.pruned > 0 {
            confirm(&format!("Erase {}, here and on every peer?", logs(&found)), "nothing was erased")?;
        }
        common.show(&call(false)?, |it| format!("Erased {}.", logs(it))).map(drop)
    }
}

impl Refresh {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        ensure!(self.workspace.is_dir(), "{} is not a folder", self.workspace.display());
        let (path, mut common) = (self.workspace.join(&self.output), common.clone());
        if let Some(rule) = common.home()?.config.capture.rule_for(&std::path::absolute(&self.workspace)?) {
            common.tenant.extend(rule.tenant.filter(|_| common.tenant.is_empty()));
            common.agent = common.agent.or(rule.agent);
        }
        let common = &common;
        let is_written = self.write(common, &path)?;
        let said = if is_written { "Wrote" } else { "There is nothing new for" };
        common.show_value(&json!({"file": path.display().to_string(), "written": is_written}), |_| {
            format!("{said} {}.", path.display())
        })?;
        let mut complaint = Complaint::default();
        if !self.watch {
            return Ok(());
        }
        loop {
            std::thread::sleep(Duration::from_secs(self.interval));
            complaint.about(self.write(common, &path)).inspect(|cause| note(&format!("error: {cause}")));
        }
    }

    fn write(&self, common: &Common, path: &Path) -> Result<bool> {
        crate::context_file::refresh(
            &*common.connect()?,
            &self.workspace,
            path,
            self.recent,
            common.agent.as_ref(),
        )
    }
}

impl PadCommand {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let Self::Init { dir } = self;
        let dir =
            dir.or_else(|| Some(std::env::home_dir()?.join("mnemo-plan/brain"))).context("give a folder")?;
        let (added, dir) = (crate::pad::Pad::init(&dir)?, dir.canonicalize()?.display().to_string());
        let said = format!(
            "The pad is at {dir}, with {} new. To use it: BRAIN_DIR={dir:?} mnemo setup HOST",
            counted(added.len(), "file", "files")
        );
        common.show_value(&json!({"dir": dir, "added": added}), |_| said)
    }
}
