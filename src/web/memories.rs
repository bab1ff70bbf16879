//! Searching, listing and reading memories.

use jiff::Timestamp;
use maud::{Markup, html};
use mnemo_sync::RecordId;
use serde_json::json;
use strum::VariantArray;

use super::frame::{action, badge, choices, empty, erasure, search, time};
use super::{Visit, request};
use crate::agent::AgentId;
use crate::error::Result;
use crate::memory::{self, Category, MemoryView};
use crate::recall::recall;
use crate::text::{counted, one_line};

const PAGE: usize = 25;
const EXCERPT_CHARS: usize = 280;

fn categories() -> impl Iterator<Item = String> {
    Category::VARIANTS.iter().map(ToString::to_string)
}

pub fn link(visit: &Visit<'_>, id: RecordId) -> String {
    visit.link("memory", &[("id", &id.to_string())])
}

fn row(
    visit: &Visit<'_>,
    id: RecordId,
    text: &str,
    agent: &AgentId,
    category: Category,
    at: Timestamp,
) -> Markup {
    html!(li { a.text href=(link(visit, id)) { (one_line(text, EXCERPT_CHARS)) } p.meta { (badge(category)) span { (agent) } (time(at)) } })
}

pub fn rows(visit: &Visit<'_>, memories: &[MemoryView]) -> Markup {
    html!(ul.list { @for it in memories { (row(visit, it.memory_id, &it.summary, &it.agent_id, it.category, it.timestamp)) } })
}

pub fn list(visit: &Visit<'_>) -> Result<Markup> {
    let (agent, category) = (visit.given("agent"), visit.given("category"));
    let agents = Vec::from_iter(visit.tenant.index()?.read().agents().map(ToString::to_string));
    let filters = html! {
        select name="agent" aria-label="Agent" { option value="" { "Any agent" } (choices(agent, agents)) }
        select name="category" aria-label="Category" { option value="" { "Any category" } (choices(category, categories())) }
    };
    let fields = json!({"prompt": visit.given("q"), "max_results": PAGE, "limit": PAGE, "agent_id": agent, "category": category, "cursor": visit.given("cursor")});
    let found = if visit.given("q").is_some() {
        let chunks = recall(&visit.tenant, request(fields)?)?.chunks;
        html! {
            @if chunks.is_empty() { (empty("Nothing bears on that. Choose the category “session log” to search conversations.")) }
            ul.list { @for it in &chunks { (row(visit, it.memory_id, &it.content, &it.agent_id, it.category, it.timestamp)) } }
        }
    } else {
        let page = memory::list(&visit.tenant, &request(fields.clone())?, &request(fields)?)?;
        html! {
            p.meta { (counted(page.total, "memory", "memories")) ", newest first" }
            (rows(visit, &page.memories))
            @if let Some(cursor) = &page.next_cursor {
                @let fields = [("cursor", &**cursor), ("agent", agent.unwrap_or_default()), ("category", category.unwrap_or_default())];
                p { a href=(visit.link("memories", &fields)) { "Older →" } }
            }
        }
    };
    Ok(html!((search(visit, "Ask anything", filters))(found)))
}

pub fn one(visit: &Visit<'_>) -> Result<Markup> {
    let it = memory::get(&visit.tenant, visit.given("id").unwrap_or_default())?;
    let (id, category) = (it.memory_id.to_string(), it.category.to_string());
    let (state, verb) =
        if it.state == "live" { ("retracted", "Hide from recall") } else { ("live", "Bring back") };
    let labels = [
        ("Projects", it.projects_referenced.join(", ")),
        ("Tags", it.additional_tags.join(", ")),
        ("Session", it.session_id.clone().unwrap_or_default()),
    ];
    Ok(html! {
        article.card {
            p.text { (it.summary) }
            ul { @for line in it.key_facts.iter().chain(&it.decisions_made) { li.text { (line) } } }
            @if let Some(warning) = &it.stale_warning { p.warning { (warning.message) } }
            dl {
                dt { "By" } dd { (it.agent_id) " (" (it.source) "), " (time(it.timestamp)) }
                dt { "State" } dd { (badge(&it.state)) @if let Some(by) = it.superseded_by { " by " a href=(link(visit, by)) { (by) } } }
                @for (name, text) in labels.iter().filter(|(_, text)| !text.is_empty()) { dt { (name) } dd { (text) } }
                @for source in &it.derived_from { dt { "Drawn from" } dd { a href=(link(visit, *source)) { (source) } } }
                dt { "Id" } dd { code { (id) } }
            }
        }
        (action(visit, "amend", &[("id", &id)], html!(select name="category" aria-label="Category" { (choices(Some(&category), categories())) } button { "Recategorise" })))
        (action(visit, "amend", &[("id", &id), ("state", state)], html!(button { (verb) })))
        (erasure(visit, "forget", &[("id", &id)], "the memory and all that was made from it"))
    })
}
