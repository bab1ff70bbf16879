//! `courier sync` and `courier status`.

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Subcommand;
use mnemo_courier::TenantReport;
use serde_json::json;

use super::Common;
use super::client::{Client, Reply};
use super::output::{counted, note, progress_in_bytes};
use super::sticks::Watch;
use crate::courier::{Carried, ModelMove, Progress};

const PROGRESS_EVERY: Duration = Duration::from_millis(250);
/// Fewer arrivals than this are embedded, if they need it, by the next recall.
const WORTH_EMBEDDING: u64 = 100;

#[derive(Subcommand)]
pub enum CourierCommand {
    /// Take what this node lacks from a stick, then write what the stick lacks
    #[command(alias = "init", alias = "repair")]
    Sync {
        /// Where the stick is mounted. Only its folder `mnemo` is used
        dir: PathBuf,
        /// As `courier status`
        #[arg(long)]
        dry_run: bool,
        /// Also carry the commits of the pad in this folder, for the members of --tenant
        #[arg(long, value_name = "DIR", alias = "brain")]
        pad: Option<PathBuf>,
    },
    /// Show what a sync would move each way, and change nothing
    Status { dir: PathBuf },
    /// Sync each known stick as it is mounted, and raise a desktop notice
    Watch(Watch),
}

impl CourierCommand {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        ensure!(
            common.tenant.is_empty() || matches!(self, Self::Sync { pad: Some(_), .. }),
            super::Usage("a stick carries every tenant, each readable only by its own members")
        );
        match self {
            Self::Watch(watch) => watch.run(common),
            Self::Status { dir } | Self::Sync { dir, dry_run: true, .. } => {
                let reply = call(&common.connect()?, "/courier/status", &dir, json!({}))?;
                conclude(common, &common.show(&reply, |carried| describe(carried, false))?)
            }
            Self::Sync { dir, pad, .. } => {
                let client = common.connect()?;
                let options = json!({"pad": pad.map(std::path::absolute).transpose()?.map(|pad| pad.display().to_string())});
                let carried =
                    common.show(&call(&client, "/courier/sync", &dir, options)?, |it| describe(it, true))?;
                let outcome = conclude(common, &carried);
                embed_arrivals(&client, &carried);
                outcome
            }
        }
    }
}

/// Shows progress while it waits.
pub(super) fn call(client: &Client, route: &str, dir: &Path, mut body: serde_json::Value) -> Result<Reply> {
    body["dir"] = json!(std::path::absolute(dir)?.to_string_lossy());
    let (done, is_done) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut bar = None;
            while is_done.recv_timeout(PROGRESS_EVERY) == Err(mpsc::RecvTimeoutError::Timeout) {
                if let Ok(Progress { bytes }) = client.get("/courier/progress").and_then(|reply| reply.read())
                {
                    bar.get_or_insert_with(|| progress_in_bytes("Keep the stick in. Moved"))
                        .set_position(bytes);
                }
            }
        });
        let _done = done;
        client.post(route, &body)
    })
}

pub(super) fn embed_arrivals(client: &Client, carried: &Carried) {
    let received: u64 = carried.report.tenants.iter().map(|tenant| tenant.received).sum();
    if received >= WORTH_EMBEDDING || carried.model == Some(ModelMove::FromStick) {
        client.embed_backlog(Duration::MAX);
    }
}

fn conclude(common: &Common, carried: &Carried) -> Result<()> {
    carried.notes.iter().for_each(|it| common.remark(it));
    let mut problems = carried.report.problems.iter().map(|problem| &problem.message);
    let last = problems.next_back();
    problems.for_each(|message| note(&format!("error: {message}")));
    last.map_or(Ok(()), |message| Err(anyhow::anyhow!("{message}")))
}

pub(super) fn describe(carried: &Carried, is_done: bool) -> String {
    let (took, gave) = if is_done { ("Received", "wrote") } else { ("Would receive", "write") };
    let changes = |count: u64| counted(count as usize, "change", "changes");
    let line = |it: &TenantReport| {
        let mut line =
            format!("{}: {took} {} and {gave} {}.", it.tenant, changes(it.received), changes(it.sent));
        if it.erased > 0 {
            line += &format!(" Erased {} here.", counted(it.erased as usize, "record", "records"));
        }
        if it.rewritten {
            line += if is_done {
                " Its files were written afresh."
            } else {
                " Its files would be written afresh."
            };
        }
        if it.sent > 0 && it.readers.is_empty() {
            line += " It has no peers, so only this node can read them.";
        }
        line
    };
    let mut lines = Vec::from_iter(carried.report.tenants.iter().map(line));
    let copied = if is_done { "Copied" } else { "Would copy" };
    lines.extend(carried.model.map(|way| match way {
        ModelMove::ToStick => format!("{copied} the embedding model to the stick."),
        ModelMove::FromStick => format!("{copied} the embedding model from the stick."),
    }));
    lines.extend(
        carried.report.mended.iter().map(|file| format!("Replaced mnemo/{file}, which was damaged.")),
    );
    if carried.report.sealed_files > 0 {
        lines.push(format!(
            "Left alone: {} for other nodes.",
            counted(carried.report.sealed_files, "bundle", "bundles")
        ));
    }
    lines.extend(is_done.then(|| "The stick is safe to remove.".to_owned()));
    lines.join("\n")
}
