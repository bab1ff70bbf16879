//! `MNEMO-CONTEXT.md`: the brief and the conversation so far, for an agent that only reads files.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use crate::agent::AgentId;
use crate::brief::{Brief, marked};
use crate::client::{Client, with_query};
use crate::compact::Outline;

const CONTEXT_TITLE: &str = "# Context from mnemo";
const CONTEXT_CHARS: usize = 20_000;
const SUMMARY_CHARS: usize = 6000;

/// Only if the content has changed, so that editors and git are not disturbed.
pub fn refresh(
    client: &Client,
    workspace: &Path,
    path: &Path,
    exchanges: usize,
    agent: Option<&AgentId>,
) -> Result<bool> {
    let project = crate::project::of_dir(&workspace.canonicalize()?);
    let Brief { text } = client.get(&with_query("/brief", &json!({ "project": project })))?.read()?;
    let outline =
        |project| client.get(&with_query("/summaries", &json!({ "project": project })))?.read::<Outline>();
    let own = Some(outline(project.clone())?).filter(|own| !own.summaries.is_empty());
    let earlier = own.map_or_else(|| outline(None), Ok)?.within(SUMMARY_CHARS);
    let text = if earlier.is_empty() {
        text
    } else {
        format!("{text}\n\n## Earlier conversation\n`mnemo summary ID` expands one.\n\n{earlier}")
    };
    let recent = |project| {
        client
            .get(&with_query("/sessions/recent", &json!({"n": exchanges, "project": project})))?
            .read::<Value>()
    };
    let own = Some(recent(project)?).filter(|own| own["context"] != "");
    let recent = own.map_or_else(|| recent(None), Ok)?;
    // The latest exchanges are last, and matter most.
    let recent = Vec::from_iter(recent["context"].as_str().unwrap_or_default().chars());
    let recent =
        String::from_iter(&recent[recent.len().saturating_sub(CONTEXT_CHARS - 300 - text.chars().count())..]);
    let recent = if recent.is_empty() { recent } else { format!("\n\n## Recent conversation\n{recent}") };

    let (body, old) = ((text + &recent).trim().to_owned(), std::fs::read_to_string(path).unwrap_or_default());
    // An earlier file is emptied, since what it held may have been forgotten.
    if old.ends_with(&format!("{}\n", marked(&body))) || (body.is_empty() && !old.starts_with(CONTEXT_TITLE))
    {
        return Ok(false);
    }
    let agent = agent.map_or("all agents".into(), ToString::to_string);
    let page = format!(
        "{CONTEXT_TITLE}\n\nFor {agent}, as of {:.0}. Edits are overwritten.\n\n{}\n",
        jiff::Timestamp::now(),
        marked(&body)
    );
    crate::input::replace_keeping_mode(path, page.as_bytes())?;
    Ok(true)
}
