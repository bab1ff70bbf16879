//! `import` and `export`.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use axum::http::Method;
use clap::Args;
use indicatif::ProgressBar;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::Common;
use super::client::Client;
use super::output::{counted, note, progress, write_whole};
use crate::transfer::cortex::Cortex;
use crate::transfer::cortex::settings::Taken;
use crate::transfer::source::{self, Sink};
use crate::transfer::{ImportRequest, Imported, Refusal};

/// One commit. Small enough that other writers wait only tens of milliseconds for it.
const BATCH_RECORDS: usize = 512;
const BATCH_BYTES: usize = 2 << 20;
const SHOWN_REFUSALS: usize = 20;
/// A file that starts with this many bad records is of some other kind.
const HOPELESS_REFUSALS: usize = 1000;

#[derive(Args)]
pub struct Import {
    /// JSON Lines or an export (- for standard input), facts as CSV or YAML, Markdown notes, or a Mnemo Cortex data directory
    path: PathBuf,
    /// Report what an empty node would take, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Mnemo Cortex's agentb.yaml [default: the one that names this directory]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Its passport [default: ~/.mnemo/passport, for the directory that is in use]
    #[arg(long, value_name = "DIR")]
    passport: Option<PathBuf>,
}

#[derive(Default, Serialize, Deserialize)]
struct Report {
    #[serde(flatten)]
    records: Imported,
    /// How many of each kind the source holds.
    read: BTreeMap<String, usize>,
    #[serde(flatten)]
    settings: Taken,
    dry_run: bool,
}

/// Sends records in batches. The home is taken only once there is one, which another mnemo command may be producing.
struct Feed<'a> {
    common: &'a Common,
    client: Option<Client>,
    batch: Vec<(PathBuf, usize, Box<RawValue>)>,
    bytes: usize,
    report: Report,
    bar: ProgressBar,
}

impl Sink for Feed<'_> {
    fn take(
        &mut self,
        what: &'static str,
        file: &Path,
        line: usize,
        record: Result<Box<RawValue>, String>,
    ) -> Result<()> {
        match record {
            Err(error) => self.report.records.refused.push(Refusal { file: Some(file.into()), line, error }),
            Ok(record) => {
                *self.report.read.entry(what.into()).or_default() += 1;
                self.bytes += record.get().len();
                self.batch.push((file.into(), line, record));
            }
        }
        if self.batch.len() >= BATCH_RECORDS || self.bytes > BATCH_BYTES {
            self.flush()?;
        }
        let Imported { imported, already_held, forgotten, refused, .. } = &self.report.records;
        let is_hopeless =
            refused.len() >= HOPELESS_REFUSALS && imported + already_held + forgotten + self.batch.len() == 0;
        ensure!(
            !is_hopeless,
            "Gave up: this is not a file of memories, one JSON object a line, each with a `summary` (line {}: {})",
            refused[0].line,
            refused[0].error
        );
        Ok(())
    }
}

impl Feed<'_> {
    fn flush(&mut self) -> Result<&Client> {
        let client = self.client.take().map_or_else(|| self.common.connect(), Ok)?;
        let (client, report) = (self.client.insert(client), &mut self.report.records);
        let (places, records): (Vec<_>, _) =
            self.batch.drain(..).map(|(file, line, record)| ((file, line), record)).unzip();
        let request = ImportRequest {
            records,
            continues: report.tenant.clone(),
            agent_id: self.common.agent.as_ref().map(ToString::to_string),
        };
        let stopped =
            format!("stopped after {} records; importing again goes on from there", report.imported);
        report.add(client.post("/import", &request).context(stopped)?.read()?, &places);
        self.bytes = 0;
        self.bar.set_position(report.imported as u64);
        Ok(client)
    }
}

impl Import {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let scratch = common.home()?.scratch()?;
        let rehearsal =
            Common { home: Some(scratch.dir.path().join("home")), tenant: Vec::new(), ..common.clone() };
        let common = if self.dry_run { &rehearsal } else { common };
        let report = Report { dry_run: self.dry_run, ..Report::default() };
        let mut feed = Feed {
            common,
            client: None,
            batch: Vec::new(),
            bytes: 0,
            report,
            bar: progress("imported", None),
        };
        if Cortex::is_at(&self.path) {
            let cortex = Cortex::open(&self.path, self.config, self.passport)?;
            let left = cortex.read(scratch.dir.path(), &mut feed)?;
            let client = feed.flush()?;
            let mut settings =
                cortex.settings.apply(&common.home()?, |token| client.post("/tokens", token).map(drop))?;
            let unfound = [
                (
                    cortex.settings.file.is_none(),
                    "settings and tokens: none were found; --config names agentb.yaml",
                ),
                (cortex.passport.is_none(), "the passport: none was found; --passport names its folder"),
            ];
            settings
                .left
                .extend(left.into_iter().chain(unfound.iter().filter(|it| it.0).map(|it| it.1.to_owned())));
            feed.report.settings = settings;
        } else if self.path == Path::new("-") {
            source::json_lines(io::stdin(), &self.path, &mut feed)?;
        } else {
            source::read(&self.path, scratch.dir.path(), &mut feed)?;
        }
        feed.flush()?;
        let Feed { client, mut report, bar, .. } = feed;
        drop(bar);
        report.records.refused.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
        common.show_value(&report, summary)?;
        for Refusal { file, line, error } in report.records.refused.iter().take(SHOWN_REFUSALS) {
            let file =
                file.as_ref().filter(|file| **file != self.path).map(|file| format!("{}, ", file.display()));
            note(&format!("{}line {line}: {error}", file.unwrap_or_default()));
        }
        client.iter().filter(|_| !self.dry_run).for_each(|client| client.embed_backlog(Duration::MAX));
        let refused = counted(report.records.refused.len(), "record was", "records were");
        ensure!(
            report.records.refused.is_empty(),
            "{refused} refused; mend the file and import it again, which repeats nothing"
        );
        Ok(())
    }
}

fn summary(Report { records: report, read, settings, dry_run }: &Report) -> String {
    let others = [
        (report.already_held, "already held"),
        (report.forgotten, "left out as forgotten"),
        (report.refused.len(), "refused"),
        (report.redactions, if report.redactions == 1 { "secret redacted" } else { "secrets redacted" }),
    ];
    let others = String::from_iter(
        others.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("; {count} {what}")),
    );
    let names = Vec::from_iter(report.tenants.iter().map(|tenant| tenant.as_str()));
    let into = if names.is_empty() || names == ["shared"] {
        String::new()
    } else {
        format!(" into {}", names.join(", "))
    };
    let kinds = read.iter().filter(|_| read.len() > 1).map(|(what, count)| format!("\n{count:>7}  {what}"));
    let listed =
        |title: &str, all: &[String]| String::from_iter(all.iter().map(|it| format!("\n{title}: {it}")));
    let verb = if *dry_run { "Would import" } else { "Imported" };
    let settings = listed("Taken", &settings.taken) + &listed("Not taken", &settings.left);
    format!(
        "{verb} {}{into}{others}.{}{settings}",
        counted(report.imported, "record", "records"),
        String::from_iter(kinds)
    )
}

pub(super) fn export(common: &Common, file: Option<&Path>) -> Result<()> {
    let client = common.connect()?;
    let Some(path) = file.filter(|path| *path != Path::new("-")) else {
        return if common.json {
            print_as_array(common, &client)
        } else {
            write(&client, &mut io::stdout().lock())
        };
    };
    let ((), bytes) = write_whole(path, |file| write(&client, file))?;
    if !path.is_file() {
        return Ok(());
    }
    let done = |_: &Value| format!("Wrote {} ({}).", path.display(), indicatif::HumanBytes(bytes));
    common.show_value(&json!({"file": path.display().to_string(), "bytes": bytes}), done)
}

fn write(client: &Client, sink: &mut dyn io::Write) -> Result<()> {
    client.stream(Method::GET, "/export", Vec::new(), sink)
}

/// One JSON value, which `import` reads too.
fn print_as_array(common: &Common, client: &Client) -> Result<()> {
    let lines = String::from_utf8(client.get("/export")?.0)?;
    let array = format!("[{}]", lines.trim_end().replace('\n', ",\n"));
    common.show(&super::client::Reply(array.into()), |_: &serde::de::IgnoredAny| String::new()).map(drop)
}
