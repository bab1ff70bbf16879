//! Reads the top summaries, and expands any summary back to its messages.

use foldhash::HashSet;
use jiff::Timestamp;
use mnemo_sync::RecordId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Summary;
use crate::agent::AgentId;
use crate::derived::Held;
use crate::error::{Error, Result};
use crate::input::loose;
use crate::memory::Memory;
use crate::node::Tenant;

const MAX_LISTED: usize = 200;
const USUAL_PAGE: usize = 200;
const MAX_PAGE: usize = 10_000;
/// A page ends early once it holds this much text.
const PAGE_BYTES: usize = 4 << 20;

/// The query of `GET /summaries`.
#[derive(Deserialize, JsonSchema)]
pub struct OutlineQuery {
    agent_id: Option<AgentId>,
    project: Option<String>,
    /// Lists every agent's, whichever is named.
    #[serde(default, deserialize_with = "loose::flag")]
    share: bool,
    /// Gives the leaves of this conversation instead.
    session_id: Option<String>,
}

/// The query of `GET /summaries/{id}`.
#[derive(Deserialize, JsonSchema)]
pub struct Page {
    #[serde(default, deserialize_with = "loose::parsed")]
    offset: Option<usize>,
    #[serde(default, deserialize_with = "loose::parsed")]
    limit: Option<usize>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct SummaryView {
    pub id: RecordId,
    pub agent_id: AgentId,
    pub project: Option<String>,
    pub session_id: Option<String>,
    pub depth: u32,
    #[schemars(with = "String")]
    pub from: Timestamp,
    #[schemars(with = "String")]
    pub to: Timestamp,
    pub message_count: usize,
    pub message_chars: usize,
    /// None if it was extracted.
    pub model: Option<String>,
    pub text: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Outline {
    /// Oldest first.
    pub summaries: Vec<SummaryView>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Expanded {
    #[serde(flatten)]
    pub summary: SummaryView,
    pub children: Vec<SummaryView>,
    pub messages: Vec<Message>,
    pub next_offset: Option<usize>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Message {
    pub memory_id: RecordId,
    #[schemars(with = "String")]
    pub timestamp: Timestamp,
    pub text: String,
}

impl Outline {
    /// The latest that fit whole, oldest first.
    pub fn within(&self, mut chars: usize) -> String {
        let rendered = self.summaries.iter().rev().map(SummaryView::render);
        let mut kept = Vec::from_iter(rendered.take_while(|it| {
            chars.checked_sub(it.chars().count() + 2).inspect(|left| chars = *left).is_some()
        }));
        kept.reverse();
        kept.join("\n\n")
    }
}

impl SummaryView {
    fn of((id, summary): (RecordId, &Summary)) -> Self {
        let Summary {
            agent_id,
            project,
            session_id,
            depth,
            from,
            to,
            model,
            messages,
            chars,
            text,
            also,
            ..
        } = summary.clone();
        let text = if also.is_empty() {
            text
        } else {
            format!("{text}\nAlso: {}", also.join(", ")).trim().to_owned()
        };
        Self {
            id,
            agent_id,
            project,
            session_id,
            depth,
            from,
            to,
            message_count: messages,
            message_chars: chars,
            model,
            text,
        }
    }

    pub fn render(&self) -> String {
        format!("{}\n{}", self.heading(), self.text)
    }

    pub fn heading(&self) -> String {
        let [from, to] = [self.from, self.to].map(|time| time.strftime("%Y-%m-%d").to_string());
        let days = if from == to { from } else { format!("{from} to {to}") };
        let project = self.project.as_ref().map(|project| format!(" in {project}")).unwrap_or_default();
        let how = if self.model.is_some() { "" } else { ", extracted" };
        format!("[{}] {}{project}, {days}, {} messages{how}", self.id, self.agent_id, self.message_count)
    }
}

/// Those that nothing sums up further, oldest first.
pub(super) fn roots(summaries: &Held<Summary>) -> Vec<(RecordId, &Summary)> {
    let below = HashSet::from_iter(summaries.values().filter(|it| it.depth > 0).flat_map(|it| &it.children));
    let mut roots =
        Vec::from_iter(summaries.iter().filter(|(id, _)| !below.contains(id)).map(|(id, it)| (*id, it)));
    roots.sort_by_key(|(id, it)| (it.from, *id));
    roots
}

/// Until compaction replaces a summary of a message that has been hidden, the sound ones below it stand in.
fn sound<'a>(
    summaries: &'a Held<Summary>,
    id: RecordId,
    hidden: &HashSet<RecordId>,
    found: &mut Vec<(RecordId, &'a Summary)>,
) -> bool {
    let Some(summary) = summaries.get(&id) else { return !hidden.contains(&id) };
    let (before, mut is_sound) = (found.len(), true);
    for child in summary
        .children
        .iter()
        .filter(|child| !hidden.is_empty() && summaries.get(child).is_none_or(|it| it.depth < summary.depth))
    {
        is_sound &= sound(summaries, *child, hidden, found);
    }
    if is_sound {
        found.truncate(before);
        found.push((id, summary));
    }
    is_sound
}

pub fn outline(tenant: &Tenant, query: &OutlineQuery) -> Result<Outline> {
    let hidden = HashSet::from_iter(tenant.index()?.read().hidden());
    let (summaries, mut found) = (tenant.summaries()?.read(), Vec::new());
    let tops = match &query.session_id {
        Some(_) => summaries
            .iter()
            .filter(|(_, it)| it.session_id == query.session_id)
            .map(|(id, it)| (*id, it))
            .collect(),
        None => roots(&summaries),
    };
    let is_wanted = |it: &Summary| {
        query.agent_id.as_ref().is_none_or(|agent| query.share || *agent == it.agent_id)
            && query
                .project
                .as_ref()
                .is_none_or(|wanted| it.project.as_ref().is_some_and(|it| it.eq_ignore_ascii_case(wanted)))
    };
    tops.into_iter()
        .filter(|(_, it)| is_wanted(it))
        .for_each(|(id, _)| _ = sound(&summaries, id, &hidden, &mut found));
    found.retain(|(_, it)| !it.text.is_empty() || !it.also.is_empty());
    found.sort_by_key(|(id, it)| (it.to, *id));
    Ok(Outline {
        summaries: found.drain(found.len().saturating_sub(MAX_LISTED)..).map(SummaryView::of).collect(),
    })
}

pub fn expand(tenant: &Tenant, id: &str, page: &Page) -> Result<Expanded> {
    let hidden = HashSet::from_iter(tenant.index()?.read().hidden());
    let summaries = tenant.summaries()?.read();
    let held = id.trim().parse().ok().and_then(|id| Some((id, summaries.get(&id)?)));
    let (id, summary) = held
        .filter(|(id, _)| sound(&summaries, *id, &hidden, &mut Vec::new()))
        .ok_or_else(|| Error::NotFound("there is no such summary; `mnemo summary` lists them".into()))?;
    let below = |it: &Summary| {
        Vec::from_iter(
            it.children
                .iter()
                .filter_map(|id| Some((*id, summaries.get(id).filter(|child| child.depth < it.depth)?))),
        )
    };
    let (mut ids, mut open) = (Vec::<RecordId>::new(), vec![summary]);
    while let Some(next) = open.pop() {
        ids.extend(next.children.iter().filter(|_| next.depth == 0));
        open.extend(below(next).into_iter().rev().map(|(_, child)| child));
    }
    let children = below(summary).into_iter().map(SummaryView::of).collect();
    let mut expanded = Expanded {
        summary: SummaryView::of((id, summary)),
        children,
        messages: Vec::new(),
        next_offset: None,
    };
    drop(summaries);
    let (limit, mut bytes) = (page.limit.unwrap_or(USUAL_PAGE).clamp(1, MAX_PAGE), 0);
    for (at, memory_id) in ids.into_iter().enumerate().skip(page.offset.unwrap_or(0)) {
        if expanded.messages.len() >= limit || bytes > PAGE_BYTES {
            expanded.next_offset = Some(at);
            break;
        }
        if let Some(memory) = tenant.replica.get(memory_id)?.as_ref().and_then(Memory::read) {
            bytes += memory.summary.len();
            expanded.messages.push(Message {
                memory_id,
                timestamp: memory.timestamp,
                text: memory.content(),
            });
        }
    }
    Ok(expanded)
}
