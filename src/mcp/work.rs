//! The tools for starting and ending work, for capture, and for the pad and the wiki.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::memories::{store, within_budget};
use super::session::{Use, new_id};
use crate::agent::AgentId;
use crate::brief::{Brief, HAND_OFF_MARK, HAND_OFF_TAG, marked};
use crate::client::with_query;
use crate::pad::{Folder, Pad, wiki};
use crate::text::shortened;

const WIKI_PAGE_CHARS: usize = 12_000;
const WIKI_INDEX_CHARS: usize = 8000;

pub fn startup(call: &Use<'_>) -> Result<String> {
    begin(call, &call.session.agent)
}

pub fn startup_as_opie(call: &Use<'_>) -> Result<String> {
    begin(call, &"opie".parse()?)
}

fn begin(call: &Use<'_>, lane: &AgentId) -> Result<String> {
    let session = call.session;
    session.state.lock().id = new_id(&session.agent);
    let query = with_query("/brief", &json!({"project": session.project, "share": call.is_sharing()}));
    // The pad is worth having even if the node is not.
    let brief = match (call.client().and_then(|client| client.get(&query)?.read()), &session.pad) {
        (Ok(Brief { text }), _) if text.is_empty() => "There are no memories yet.".to_owned(),
        (Ok(Brief { text }), _) => text,
        (Err(error), Some(_)) => format!("Memory cannot be reached: {error:#}"),
        (Err(error), None) => return Err(error),
    };
    // A read-only token may start work too.
    let marker = format!("[SESSION START] {}", session.state.lock().id);
    let marker = json!({"summary": marker, "category": "session_log", "source": "tool", "additional_tags": ["session_start"]});
    _ = (!session.is_private).then(|| store(call, marker));
    let project =
        session.project.as_ref().map(|project| format!(", in project {project}")).unwrap_or_default();
    let pad = session.pad.as_ref().map(|pad| pad.opening(lane) + "\n\n").unwrap_or_default();
    Ok(format!("You are agent {}{project}.\n{}", session.agent, marked(&(pad + &brief))))
}

pub fn end(call: &Use<'_>) -> Result<String> {
    ensure!(!call.args.text("summary").trim().is_empty(), "`summary` is blank");
    call.session.flush_trail(call.connect);
    let summary = format!("{HAND_OFF_MARK}{}", call.args.text("summary"));
    let fields = json!({"summary": summary, "source": "user", "category": "current_state", "additional_tags": [HAND_OFF_TAG]});
    let pad = call.session.pad.as_ref().map(|pad| pad.close(&call.session.agent)).unwrap_or_default();
    Ok(store(call, call.args.with(fields))?.lines().next().unwrap_or_default().to_owned() + &pad)
}

fn capture(call: &Use<'_>, route: &str) -> Result<String> {
    let status: Value = call.client()?.post(route, &call.args.0)?.read()?;
    Ok(match status["remaining_seconds"].as_u64() {
        Some(seconds) => {
            format!("Capture is paused for {} minutes. mnemo_save still works.", seconds.div_ceil(60))
        }
        None => "Capture is not paused.".to_owned(),
    })
}

pub fn pause(call: &Use<'_>) -> Result<String> {
    call.session.flush_trail(call.connect);
    capture(call, "/capture/pause")
}

pub fn resume(call: &Use<'_>) -> Result<String> {
    // While the pause still holds, so that what was noted during it is dropped.
    call.session.flush_trail(call.connect);
    capture(call, "/capture/resume")
}

fn pad<'a>(call: &Use<'a>) -> Result<&'a Pad> {
    call.session.pad.as_ref().context("there is no pad")
}

pub fn list_pad(call: &Use<'_>) -> Result<String> {
    Ok(Some(pad(call)?.0.pages(1).join("\n"))
        .filter(|names| !names.is_empty())
        .unwrap_or("The pad is empty.".into()))
}

/// Whole and unmarked, since the agent may write it back.
pub fn read_pad(call: &Use<'_>) -> Result<String> {
    pad(call)?.0.read(call.args.text("filename"))
}

pub fn write_pad(call: &Use<'_>) -> Result<String> {
    // The pad works even if the node does not.
    let health = call.client().and_then(|client| client.get("/health")?.read::<Value>()).unwrap_or_default();
    let known: Vec<AgentId> = serde_json::from_value(health["agents_configured"].clone()).unwrap_or_default();
    pad(call)?.write(
        &call.session.agent,
        &known,
        call.args.text("filename"),
        call.args.text("content").to_owned(),
    )
}

fn wiki<'a>(call: &Use<'a>) -> Result<&'a Folder> {
    call.session.wiki.as_ref().context("there is no wiki")
}

pub fn search_wiki(call: &Use<'_>) -> Result<String> {
    let section = Some(call.args.text("section")).filter(|section| !["", "all"].contains(section));
    let limit = call.args.0["max_results"].as_u64().unwrap_or(10).clamp(1, 50) as usize;
    let pages = wiki::search(wiki(call)?, call.args.text("query"), section, limit);
    Ok(if pages.is_empty() { "No pages found.".to_owned() } else { within_budget(&pages) })
}

pub fn read_wiki(call: &Use<'_>) -> Result<String> {
    let (wiki, path) = (wiki(call)?, call.args.text("path"));
    let page = wiki.read(path).or_else(|error| wiki.read(&format!("{path}.md")).map_err(|_| error))?;
    Ok(marked(&shortened(&page, WIKI_PAGE_CHARS)))
}

pub fn wiki_index(call: &Use<'_>) -> Result<String> {
    let wiki = wiki(call)?;
    Ok(marked(&shortened(
        &wiki.read("index.md").unwrap_or_else(|_| wiki.pages(8).join("\n")),
        WIKI_INDEX_CHARS,
    )))
}
