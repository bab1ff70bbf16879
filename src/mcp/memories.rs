//! The tools for memories.

use anyhow::{Result, bail, ensure};
use axum::http::Method;
use serde_json::{Value, json};

use super::session::{Sharing, Use};
use crate::brief::marked;
use crate::client::{segment, with_query};
use crate::compact::{Expanded, Outline, SummaryView};
use crate::memory::{MemoryView, Saved};
use crate::recall::{Chunk, Recalled};
use crate::text::{one_line, shortened};

/// About 4,000 tokens.
pub(super) const RESULT_CHARS: usize = 15_000;

/// Gives each item an equal share of the budget, and what short ones leave to the others.
pub(super) fn within_budget(items: &[String]) -> String {
    let mut lengths = Vec::from_iter(items.iter().map(|item| item.chars().count()));
    lengths.sort_unstable();
    let (mut room, mut share) = (RESULT_CHARS, RESULT_CHARS);
    for (given, length) in lengths.iter().enumerate() {
        share = room / (lengths.len() - given);
        if *length > share {
            break;
        }
        room -= length;
    }
    marked(&Vec::from_iter(items.iter().map(|item| shortened(item, share))).join("\n\n"))
}

fn describe(chunk: &Chunk) -> String {
    let Chunk { memory_id, agent_id, category, provenance_source, relevance, age_days, content, .. } = chunk;
    let project =
        chunk.projects_referenced.first().map(|project| format!(", project {project}")).unwrap_or_default();
    let warning =
        chunk.stale_warning.as_ref().map(|it| format!("\nWarning: {}", it.message)).unwrap_or_default();
    let decided: String =
        chunk.decisions_made.iter().map(|decision| format!("\nDecided: {decision}")).collect();
    format!(
        "[{memory_id}] {category}, by {agent_id} ({provenance_source}), {age_days:.0} days old{project}, relevance {relevance:.2}\
        {warning}\n{content}{decided}"
    )
}

fn find(call: &Use<'_>, agent: Value) -> Result<String> {
    let count = call.args.0["max_results"].is_null().then_some(3);
    let mut body = call.args.with(
        json!({"prompt": call.args.0["query"], "prefer_project": call.session.project, "max_results": count}),
    );
    let hint = if call.is_sharing() && !agent.is_null() {
        " mnemo_search without agent_id covers every agent."
    } else {
        ""
    };
    body["agent_id"] = agent;
    let recalled: Recalled = call.client()?.post("/context", &body)?.read()?;
    Ok(match &recalled.chunks[..] {
        [] => format!("No memories found.{hint}"),
        chunks => within_budget(&Vec::from_iter(chunks.iter().map(describe))),
    })
}

pub fn recall(call: &Use<'_>) -> Result<String> {
    find(call, json!(call.session.agent))
}

pub fn search(call: &Use<'_>) -> Result<String> {
    match call.is_sharing() {
        true => find(call, json!(Some(call.args.text("agent_id")).filter(|agent| !agent.is_empty()))),
        false => Ok(format!("Sharing is off, so only your own memories were searched.\n{}", recall(call)?)),
    }
}

pub fn save(call: &Use<'_>) -> Result<String> {
    ensure!(!call.args.text("summary").trim().is_empty(), "`summary` is blank");
    store(call, call.args.0.clone())
}

pub(super) fn store(call: &Use<'_>, fields: Value) -> Result<String> {
    let reply = call.client()?.post("/writeback", &call.memory(fields))?;
    if reply.read::<Value>()?["status"] == "paused" {
        return Ok("Not saved: capture is paused, and this is a log or has the source `tool`.".into());
    }
    let saved: Saved = reply.read()?;
    let mut said = format!(
        "{} {} ({}).",
        if saved.repeat { "Already held as" } else { "Saved" },
        saved.memory_id,
        saved.category_used
    );
    said.extend(saved.superseded.iter().map(|old| format!(" It replaces {old}.")));
    said.extend((saved.redactions > 0).then_some(" Secrets in it were redacted."));
    if !saved.near_duplicates.is_empty() {
        let similar = Vec::from_iter(
            saved.near_duplicates.iter().map(|it| format!("[{}] {}", it.id, one_line(&it.excerpt, 160))),
        );
        said +=
            &format!("\nThese are similar; retract any that it corrects:\n{}", marked(&similar.join("\n")));
    }
    Ok(said)
}

fn fetch(call: &Use<'_>) -> Result<(String, MemoryView)> {
    let path = format!(
        "/memories/{}",
        segment(call.args.text("memory_id").trim_start_matches("memory:").trim_matches(['[', ']']))
    );
    let memory: MemoryView = call.client()?.get(&path)?.read()?;
    ensure!(
        call.is_sharing() || memory.agent_id == call.session.agent,
        "that is another agent's memory, and sharing is off"
    );
    Ok((path, memory))
}

pub fn get(call: &Use<'_>) -> Result<String> {
    let (_, memory) = fetch(call)?;
    let whole =
        Vec::from_iter([memory.summary].into_iter().chain(memory.key_facts).chain(memory.decisions_made))
            .join("\n");
    let offset = call.args.0["offset"].to_string().trim_matches('"').parse().unwrap_or(0);
    let part: String = whole.chars().skip(offset).take(RESULT_CHARS).collect();
    let next = offset.saturating_add(RESULT_CHARS);
    let more = if whole.chars().count() > next {
        format!("\nThere is more, from offset {next}.")
    } else {
        String::new()
    };
    let head = format!(
        "[{}] {}, by {}, {}, {}",
        memory.memory_id, memory.category, memory.agent_id, memory.timestamp, memory.state
    );
    Ok(marked(&format!("{head}\n{part}")) + &more)
}

pub fn history(call: &Use<'_>) -> Result<String> {
    let (id, client) = (call.args.text("summary_id").trim_matches(['[', ']']), call.client()?);
    if id.is_empty() {
        let query = with_query("/summaries", &json!({"share": call.is_sharing()}));
        let outline: Outline = client.get(&query)?.read()?;
        return Ok(Some(outline.within(RESULT_CHARS))
            .filter(|it| !it.is_empty())
            .map_or("There are no summaries yet.".into(), |it| marked(&it)));
    }
    let offset: usize = call.args.0["offset"].to_string().trim_matches('"').parse().unwrap_or(0);
    let expanded: Expanded = client
        .get(&with_query(&format!("/summaries/{}", segment(id)), &json!({ "offset": offset })))?
        .read()?;
    ensure!(
        call.is_sharing() || expanded.summary.agent_id == call.session.agent,
        "that is another agent's, and sharing is off"
    );
    let mut text =
        Vec::from_iter([&expanded.summary].into_iter().chain(&expanded.children).map(SummaryView::heading))
            .join("\n")
            + "\n";
    for (shown, message) in expanded.messages.iter().enumerate() {
        let line = format!("\n[{}] {}", message.memory_id, shortened(&message.text, RESULT_CHARS / 2));
        if text.chars().count() + line.chars().count() > RESULT_CHARS {
            return Ok(format!("{}\nThere is more, from offset {}.", marked(&text), offset + shown));
        }
        text += &line;
    }
    Ok(marked(&text)
        + &expanded
            .next_offset
            .map(|next| format!("\nThere is more, from offset {next}."))
            .unwrap_or_default())
}

pub fn retract(call: &Use<'_>) -> Result<String> {
    let ((path, _), is_undone) = (fetch(call)?, call.args.0["undo"] == true || call.args.0["undo"] == "true");
    let state = json!({"state": if is_undone { "live" } else { "retracted" }});
    let memory: MemoryView = call.client()?.call(Method::PATCH, &path, &state)?.read()?;
    Ok(format!("{} is now {}.", memory.memory_id, memory.state))
}

pub fn share(call: &Use<'_>) -> Result<String> {
    let mut state = call.session.state.lock();
    match call.session.sharing {
        Sharing::Never => bail!("the owner has turned sharing off for this agent"),
        Sharing::Always => return Ok("Sharing is always on for this agent.".into()),
        Sharing::Separate => state.is_sharing ^= true,
    }
    Ok(format!("Sharing is now {}.", if state.is_sharing { "on" } else { "off" }))
}
