//! `import` and `export`.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use axum::http::Method;
use serde_json::{Value, json};

use super::Common;
use super::client::Client;
use super::output::{counted, note, progress, write_whole};
use crate::input::decoded;
use crate::transfer::{ImportRequest, Imported, Item, Refusal, items};

/// One commit. Small enough that other writers wait only tens of milliseconds for it.
const BATCH_RECORDS: usize = 512;
const BATCH_BYTES: usize = 2 << 20;
const SHOWN_REFUSALS: usize = 20;
/// A file that starts with this many bad records is of some other kind.
const HOPELESS_REFUSALS: usize = 1000;

pub(super) fn import(common: &Common, path: &Path) -> Result<()> {
    ensure!(!path.is_dir(), "{} is a directory; give a JSON Lines file", path.display());
    let unreadable = || format!("cannot read {}", path.display());
    let source: Box<dyn Read> = match path == Path::new("-") {
        true => Box::new(io::stdin()),
        false => Box::new(File::open(path).with_context(unreadable)?),
    };
    let mut items = items(BufReader::new(decoded(source))).peekable();
    // The home is taken only once there is input, which another mnemo command may be producing.
    items.peek();
    let (mut client, mut report) = (common.connect()?, Imported::default());
    let bar = progress("imported", None);
    while items.peek().is_some() {
        let (mut lines, mut records, mut bytes) = (Vec::new(), Vec::new(), 0);
        for item in items.by_ref().take(BATCH_RECORDS) {
            match item.with_context(unreadable)? {
                Item { line, object: Err(error) } => report.refused.push(Refusal { line, error }),
                Item { line, object: Ok(record) } => {
                    bytes += record.get().len();
                    lines.push(line);
                    records.push(record);
                }
            }
            if bytes > BATCH_BYTES {
                break;
            }
        }
        let request = ImportRequest { records, agent_id: common.agent.as_ref().map(ToString::to_string) };
        let stopped =
            || format!("stopped after {} records; importing again goes on from there", report.imported);
        report.add(client.post("/import", &request).with_context(stopped)?.read()?, &lines);
        client.tenant = report.tenant.clone();
        bar.set_position(report.imported as u64);
        if report.refused.len() >= HOPELESS_REFUSALS
            && report.imported + report.already_held + report.forgotten == 0
        {
            note("Gave up: this is not a file of memories, one JSON object a line, each with a `summary`.");
            break;
        }
    }
    drop(bar);
    report.refused.sort_by_key(|refusal| refusal.line);
    common.show_value(&report, summary)?;
    for Refusal { line, error } in report.refused.iter().take(SHOWN_REFUSALS) {
        note(&format!("line {line}: {error}"));
    }
    client.embed_backlog(Duration::MAX);
    let refused = counted(report.refused.len(), "record was", "records were");
    ensure!(
        report.refused.is_empty(),
        "{refused} refused; mend the file and import it again, which repeats nothing"
    );
    Ok(())
}

fn summary(report: &Imported) -> String {
    let others = [
        (report.already_held, "already held"),
        (report.forgotten, "left out as forgotten"),
        (report.refused.len(), "refused"),
        (report.redactions, if report.redactions == 1 { "secret redacted" } else { "secrets redacted" }),
    ];
    let others =
        others.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("; {count} {what}"));
    let names = Vec::from_iter(report.tenants.iter().map(|tenant| tenant.as_str()));
    let into = if names.is_empty() || names == ["shared"] {
        String::new()
    } else {
        format!(" into {}", names.join(", "))
    };
    format!("Imported {}{into}{}.", counted(report.imported, "record", "records"), others.collect::<String>())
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
