//! `dream`, `summary`, `compact`, `duplicates` and `migrate`.

use anyhow::Result;
use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::Common;
use super::client::{segment, with_query};
use super::output::{counted, local_time, one_line, table};
use crate::compact::{Compacted, Expanded, Outline, SummaryView};
use crate::dream::Latest;
use crate::duty::Dreamt;
use crate::memory::duplicates::{self, Pair};
use crate::memory::refine::Reclassified;

const CHANGES_SHOWN: usize = 40;

#[derive(Args)]
pub struct Dream {
    /// Have the elected node dream of what is new, and wait for it
    #[arg(long)]
    now: bool,
    /// Show the short form that agents get at start-up
    #[arg(long)]
    boot: bool,
}

#[derive(Args)]
pub struct Summary {
    /// The summary to expand [default: list the top ones]
    id: Option<String>,
    #[arg(long, short, conflicts_with = "id")]
    project: Option<String>,
    /// List the summaries of this conversation
    #[arg(long, conflicts_with = "id")]
    session: Option<String>,
    /// How many messages to skip
    #[arg(long, requires = "id")]
    offset: Option<usize>,
    /// How many messages to show [default: 200]
    #[arg(long, short = 'n', requires = "id")]
    limit: Option<usize>,
}

#[derive(Args)]
pub struct Duplicates {
    /// Look only at the notes of the last so many days [default: the newest 2,000]
    #[arg(long)]
    days: Option<u32>,
    /// How many pairs to show
    #[arg(long, short = 'n', default_value_t = 20)]
    limit: usize,
}

#[derive(Subcommand)]
pub enum MigrateCommand {
    /// Guess again the categories that nobody chose
    Reclassify(Reclassify),
    /// Embed the memories that have no vector, and wait for it
    #[command(alias = "vec-backfill")]
    Reindex {
        #[arg(long, hide = true)]
        all: bool,
    },
}

#[derive(Args)]
pub struct Reclassify {
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Only the memories whose category is unknown
    #[arg(long)]
    unknown_only: bool,
    /// Also move routine logs that were saved as notes to the second tier
    #[arg(long)]
    purge_noise: bool,
    /// Put back what the last run on this node changed
    #[arg(long, conflicts_with_all = ["unknown_only", "purge_noise"])]
    undo: bool,
    #[arg(long, alias = "no-backup", hide = true, overrides_with = "all")]
    all: bool,
}

impl Dream {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let text = |latest: &Latest| if self.boot { &latest.boot_content } else { &latest.content }.clone();
        if !self.now {
            return common.show(&common.connect()?.get("/dream/latest")?, text).map(drop);
        }
        let reply = common.connect()?.post("/dream", &json!({}))?;
        let Dreamt { dreamt, latest } =
            common.show(&reply, |it: &Dreamt| it.latest.as_ref().map(text).unwrap_or_default())?;
        match latest.and_then(|mut latest| latest.dreams.pop()?.notice) {
            _ if !dreamt => common.remark("There was nothing new to dream of."),
            Some(notice) => common.remark(&format!("Made by extraction: {notice}.")),
            None => {}
        }
        Ok(())
    }
}

impl Summary {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let client = common.connect()?;
        let Some(id) = &self.id else {
            let reply = client.get(&with_query(
                "/summaries",
                &json!({"project": self.project, "session_id": self.session}),
            ))?;
            let render =
                |it: &Outline| Vec::from_iter(it.summaries.iter().map(SummaryView::render)).join("\n\n");
            if common.show(&reply, render)?.summaries.is_empty() {
                common.remark(
                    "There are no summaries yet; `mnemo compact` makes them of the conversations held.",
                );
            }
            return Ok(());
        };
        let path = with_query(
            &format!("/summaries/{}", segment(id)),
            &json!({"offset": self.offset, "limit": self.limit}),
        );
        let render = |it: &Expanded| {
            let below = it.children.iter().map(|child| format!("  {}", child.heading()));
            let messages = it
                .messages
                .iter()
                .map(|message| format!("{}  {}", local_time(message.timestamp), message.text));
            Vec::from_iter(
                [it.summary.render()].into_iter().chain(below).chain([String::new()]).chain(messages),
            )
            .join("\n")
        };
        if let Some(next) = common.show(&client.get(&path)?, render)?.next_offset {
            common.remark(&format!("There are more, from --offset {next}."));
        }
        Ok(())
    }
}

pub(super) fn compact(common: &Common) -> Result<()> {
    let render = |it: &Compacted| format!("Made {}.", counted(it.summaries, "summary", "summaries"));
    let notice = common.show(&common.connect()?.post("/compact", &json!({}))?, render)?.notice;
    notice.iter().for_each(|notice| common.remark(notice));
    Ok(())
}

impl Duplicates {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let describe = |pair: &Pair| {
            let sides = [&pair.newer, &pair.older]
                .map(|it| format!("  {}  {}  {}", it.memory_id, local_time(it.timestamp), it.excerpt));
            format!(
                "{}, of {}\n{}",
                if pair.same { "The same" } else { "Alike" },
                pair.agent_id,
                sides.join("\n")
            )
        };
        let reply = common
            .connect()?
            .get(&with_query("/duplicates", &json!({"days": self.days, "limit": self.limit})))?;
        let found = common.show(&reply, |it: &duplicates::Duplicates| {
            Vec::from_iter(it.pairs.iter().map(describe)).join("\n\n")
        })?;
        let advice = if found.total > 0 { " `mnemo retract ID` hides one." } else { "" };
        common.remark(&format!(
            "{} among {}.{advice}",
            counted(found.total, "pair", "pairs"),
            counted(found.examined, "note", "notes")
        ));
        Ok(())
    }
}

impl MigrateCommand {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let client = common.connect()?;
        let Self::Reclassify(Reclassify { dry_run, unknown_only, purge_noise, undo, .. }) = self else {
            let render = |it: &Value| {
                format!("Embedded {} of {} memories; {} failed.", it["embedded"], it["total"], it["failed"])
            };
            return common.show(&client.post("/vec/backfill", &json!({}))?, render).map(drop);
        };
        let body = json!({"agent_id": common.agent, "dry_run": dry_run, "unknown_only": unknown_only, "purge_noise": purge_noise, "undo": undo});
        let render = |report: &Reclassified| {
            let changes = report.changes.iter().take(CHANGES_SHOWN);
            let rows = table(changes.map(|it| {
                [it.memory_id.to_string(), format!("{} → {}", it.from, it.to), one_line(&it.summary, 70)]
            }));
            let (verb, examined) = (
                if dry_run { "Would change" } else { "Changed" },
                counted(report.examined, "memory", "memories"),
            );
            format!("{rows}\n{verb} {} of {examined}.", report.changes.len()).trim().to_owned()
        };
        let report = common.show(&client.post("/reclassify", &body)?, render)?;
        report.notice.iter().for_each(|notice| common.remark(notice));
        if !dry_run && !undo && !report.changes.is_empty() {
            common.remark("`mnemo migrate reclassify --undo` puts them back.");
        }
        Ok(())
    }
}
