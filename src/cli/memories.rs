//! `save`, `get`, `list`, `recategorize` and `retract`.

use std::io::Read;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use axum::http::Method;
use clap::Args;
use mnemo_sync::RecordId;
use serde_json::{Value, json};

use super::Common;
use super::client::{segment, with_query};
use super::output::{counted, local_time, note, one_line, table};
use crate::input::read_text;
use crate::input::time::When;
use crate::memory::{Category, MAX_TEXT_BYTES, MemoryPage, MemoryView, Saved, Source};

pub const EMBEDDING_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Args)]
pub struct Save {
    /// The text, or - for standard input
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// doctrine, incident, decision, identity, idea, relationship, topology, current_state, unknown or
    /// session_log [default: guessed]
    #[arg(long, short)]
    category: Option<Category>,
    /// A memory that this one replaces (repeatable)
    #[arg(long, value_name = "ID")]
    supersedes: Vec<RecordId>,
    /// A key fact (repeatable)
    #[arg(long = "fact", value_name = "TEXT")]
    facts: Vec<String>,
    /// A project that it belongs to (repeatable)
    #[arg(long = "project", short, value_name = "PROJECT")]
    projects: Vec<String>,
    /// A tag (repeatable)
    #[arg(long = "tag", short, value_name = "TAG")]
    tags: Vec<String>,
    /// user, tool, inferred, brain or migrated [default: inferred]
    #[arg(long)]
    source: Option<Source>,
    /// The conversation that it is part of
    #[arg(long, alias = "conversation", value_name = "ID")]
    session: Option<String>,
    /// When it happened [default: now]
    #[arg(long, value_name = "TIME")]
    timestamp: Option<String>,
    /// Store it even if the same text is held
    #[arg(long)]
    force: bool,
}

/// The conditions that `recall`, `list`, `forget` and `move` share.
#[derive(Args)]
pub struct Conditions {
    /// Only memories of this category
    #[arg(long, short)]
    category: Option<Category>,
    /// Only memories from this source
    #[arg(long)]
    source: Option<Source>,
    /// Only memories of this project
    #[arg(long, short)]
    project: Option<String>,
    /// Only memories with this tag
    #[arg(long, short)]
    tag: Option<String>,
    /// Only memories of this conversation
    #[arg(long, alias = "conversation", value_name = "ID")]
    session: Option<String>,
    /// Only memories from this day or time on (UTC unless it names a zone)
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Only memories up to the end of this day, or up to this time
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
}

#[derive(Args)]
pub struct List {
    /// How many to show
    #[arg(short = 'n', long, default_value_t = 20, value_parser = clap::value_parser!(u16).range(1..=1000))]
    limit: u16,
    /// Only memories that contain this text
    #[arg(long)]
    text: Option<String>,
    #[command(flatten)]
    conditions: Conditions,
    /// Show superseded and retracted memories too
    #[arg(long)]
    all: bool,
    /// Go on from where an earlier list ended
    #[arg(long, allow_hyphen_values = true)]
    cursor: Option<String>,
}

#[derive(Args)]
pub struct Recategorize {
    id: String,
    category: Category,
}

#[derive(Args)]
pub struct Retract {
    id: String,
    /// Make a retracted or superseded memory live again
    #[arg(long)]
    undo: bool,
}

impl Conditions {
    /// `fields`, with these conditions added.
    pub fn with(&self, mut fields: Value) -> Value {
        let conditions = json!({
            "category": self.category, "source": self.source, "project": self.project,
            "tag": self.tag, "session_id": self.session, "since": self.since, "until": self.until,
        });
        if let (Some(fields), Value::Object(conditions)) = (fields.as_object_mut(), conditions) {
            fields.extend(conditions);
        }
        fields
    }
}

impl Save {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let text = match self.text.as_str() {
            // Enough to tell that a text is too long, in any encoding, without reading it all.
            "-" => read_text(std::io::stdin().take(4 * MAX_TEXT_BYTES as u64))
                .context("cannot read standard input as text of at most 1 MiB")?
                .trim_end_matches(['\r', '\n'])
                .to_owned(),
            word if word.starts_with('-') && !word.contains(char::is_whitespace) => {
                bail!(super::Usage(
                    "that is no option of `save`; to save it as text, pipe it to `mnemo save -`"
                ))
            }
            _ => self.text,
        };
        ensure!(!text.trim().is_empty(), "the text is empty; there is nothing to save");
        self.timestamp.as_deref().map(str::parse::<When>).transpose().context("cannot use --timestamp")?;
        let body = json!({
            "summary": text, "agent_id": common.agent, "category": self.category, "supersedes": self.supersedes,
            "key_facts": self.facts, "projects_referenced": self.projects, "additional_tags": self.tags,
            "source": self.source, "session_id": self.session, "timestamp": self.timestamp, "force": self.force,
        });
        let client = common.connect()?;
        let reply = client.post("/writeback", &body)?;
        ensure!(
            reply.read::<Value>()?["status"] != "paused",
            "capture is paused, so logs are not saved; `mnemo capture resume` ends that"
        );
        let saved = common.show(&reply, |saved: &Saved| {
            let verb = if saved.repeat { "Already held as" } else { "Saved" };
            format!("{verb} {} ({})", saved.memory_id, saved.category_used)
        })?;
        if saved.redactions > 0 {
            common.remark(&format!("Redacted {}.", counted(saved.redactions, "secret", "secrets")));
        }
        for id in self.supersedes.iter().filter(|id| !saved.superseded.contains(id)) {
            note(&format!("Superseded nothing for {id}: no other memory has that id."));
        }
        for relative in &saved.near_duplicates {
            common.remark(&format!("Similar to {}: {}", relative.id, one_line(&relative.excerpt, 80)));
        }
        client.embed_backlog(EMBEDDING_PATIENCE);
        Ok(())
    }
}

pub(super) fn path_of(id: &str) -> String {
    format!("/memories/{}", segment(id))
}

pub(super) fn get(common: &Common, id: &str) -> Result<()> {
    common.show(&common.connect()?.get(&path_of(id))?, describe).map(drop)
}

fn describe(memory: &MemoryView) -> String {
    let state = memory.superseded_by.map_or_else(|| memory.state.clone(), |by| format!("superseded by {by}"));
    let fields = [
        ("Id", memory.memory_id.to_string()),
        ("Agent", memory.agent_id.to_string()),
        ("Time", local_time(memory.timestamp)),
        ("Category", memory.category.to_string()),
        ("Source", memory.source.to_string()),
        ("State", state),
        ("Session", memory.session_id.clone().unwrap_or_default()),
        ("Projects", memory.projects_referenced.join(", ")),
        ("Tags", memory.additional_tags.join(", ")),
        ("Warning", memory.stale_warning.as_ref().map(|warning| warning.message.clone()).unwrap_or_default()),
    ];
    let head = table(
        fields.into_iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| [name.into(), value]),
    );
    let facts = memory.key_facts.iter().map(|fact| format!("\n- {fact}"));
    let decisions = memory.decisions_made.iter().map(|decision| format!("\n- Decided: {decision}"));
    format!("{head}\n\n{}{}", memory.summary, facts.chain(decisions).collect::<String>())
}

pub(super) fn rows(memories: &[MemoryView]) -> String {
    table(memories.iter().map(|memory| {
        let state = if memory.state == "live" { String::new() } else { format!("[{}] ", memory.state) };
        let text = format!("{state}{}", one_line(&memory.summary, 80));
        let (id, time) = (memory.memory_id.to_string(), local_time(memory.timestamp));
        [id, time, memory.agent_id.to_string(), memory.category.to_string(), text]
    }))
}

impl List {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let fields = json!({"limit": self.limit, "text": self.text, "include_hidden": self.all, "cursor": self.cursor});
        let reply = common.connect()?.get(&with_query("/memories", &self.conditions.with(fields)))?;
        let page = common.show(&reply, |page: &MemoryPage| rows(&page.memories))?;
        match page.next_cursor {
            Some(cursor) => common.remark(&format!("{} in all. For more, add --cursor {cursor}", page.total)),
            None if page.total == 0 => {
                common.remark("No memories.");
                super::tenants::hint_at_strays(common)?;
            }
            None => {}
        }
        Ok(())
    }
}

impl Recategorize {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let reply =
            common.connect()?.call(Method::PATCH, &path_of(&self.id), &json!({"category": self.category}))?;
        common.show(&reply, |it: &MemoryView| format!("{} is now {}", it.memory_id, it.category)).map(drop)
    }
}

impl Retract {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let state = json!({"state": if self.undo { "live" } else { "retracted" }});
        let reply = common.connect()?.call(Method::PATCH, &path_of(&self.id), &state)?;
        common.show(&reply, |it: &MemoryView| format!("{} is now {}", it.memory_id, it.state)).map(drop)
    }
}
