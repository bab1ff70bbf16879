//! Reads memories by id, or by what is known about them.

use jiff::Timestamp;
use mnemo_sync::{Record, RecordId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Category, Memory, Source, StaleWarning, State};
use crate::agent::AgentId;
use crate::error::{Error, Result};
use crate::facts::Key;
use crate::index::{Filter, Place};
use crate::input::loose;
use crate::input::time::When;
use crate::node::Tenant;
use crate::text::shortened;

const DEFAULT_PAGE: usize = 50;
const MAX_PAGE: usize = 1000;
/// A page ends early once it holds this much text.
const PAGE_BYTES: usize = 4 << 20;
const PREVIEW_MEMORIES: usize = 10;
const PREVIEW_CHARS: usize = 200;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct MemoryView {
    pub memory_id: RecordId,
    pub agent_id: AgentId,
    pub summary: String,
    pub key_facts: Vec<String>,
    pub decisions_made: Vec<String>,
    pub projects_referenced: Vec<String>,
    pub additional_tags: Vec<String>,
    pub session_id: Option<String>,
    #[schemars(with = "String")]
    pub timestamp: Timestamp,
    pub age_days: f64,
    pub source: Source,
    pub category: Category,
    pub category_guessed: bool,
    pub tier: u8,
    pub derived_from: Vec<RecordId>,
    /// `live`, `retracted` or `superseded`.
    pub state: String,
    pub superseded_by: Option<RecordId>,
    pub stale_warning: Option<StaleWarning>,
}

/// Conditions that a memory must all meet. A blank one is refused or matches nothing: it must not widen an erasure.
#[derive(Deserialize, JsonSchema)]
pub struct Selection {
    pub agent_id: Option<String>,
    #[serde(default, deserialize_with = "loose::exact")]
    category: Option<Category>,
    #[serde(default, deserialize_with = "loose::exact")]
    source: Option<Source>,
    project: Option<String>,
    tag: Option<String>,
    session_id: Option<String>,
    #[serde(default, deserialize_with = "loose::exact")]
    #[schemars(with = "Option<String>")]
    since: Option<When>,
    #[serde(default, deserialize_with = "loose::exact")]
    #[schemars(with = "Option<String>")]
    until: Option<When>,
    /// Found anywhere in the memory, in any case.
    text: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct ListRequest {
    #[serde(default, deserialize_with = "loose::flag")]
    include_hidden: bool,
    #[serde(default, deserialize_with = "loose::parsed")]
    limit: Option<usize>,
    #[serde(default, deserialize_with = "loose::parsed")]
    #[schemars(with = "Option<String>")]
    cursor: Option<Place>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct MemoryPage {
    pub memories: Vec<MemoryView>,
    pub total: usize,
    pub next_cursor: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Selected {
    pub ids: Vec<RecordId>,
    /// The newest few, shortened.
    pub preview: Vec<MemoryView>,
    /// Facts whose history holds the selection's text. They are not part of the selection.
    pub facts_with_text: Vec<Key>,
}

impl MemoryView {
    fn of(record: &Record) -> Option<Self> {
        let memory = Memory::read(record)?;
        let age_days = memory.age_days(Timestamp::now());
        let (state, superseded_by) = match State::of(record) {
            State::Superseded(by) => ("superseded".to_owned(), Some(by)),
            other => (other.to_string(), None),
        };
        Some(Self {
            memory_id: record.id,
            agent_id: memory.agent_id,
            summary: memory.summary,
            key_facts: memory.key_facts,
            decisions_made: memory.decisions_made,
            projects_referenced: memory.projects_referenced,
            additional_tags: memory.additional_tags,
            session_id: memory.session_id,
            timestamp: memory.timestamp,
            age_days,
            source: memory.source,
            category: memory.category,
            tier: if memory.category == Category::SessionLog { 2 } else { 1 },
            category_guessed: memory.category_guessed,
            derived_from: memory.derived_from,
            state,
            superseded_by,
            stale_warning: memory.category.stale_warning(age_days),
        })
    }
}

pub fn get(tenant: &Tenant, id: &str) -> Result<MemoryView> {
    let id =
        id.trim().parse().map_err(|cause| Error::NotFound(format!("there is no such memory: {cause}")))?;
    match tenant.replica.get(id)?.as_ref().and_then(MemoryView::of) {
        Some(view) => Ok(view),
        None if tenant.replica.is_erased(id)? => Err(Error::NotFound(format!("memory {id} was forgotten"))),
        None => Err(Error::NotFound(format!("there is no memory {id}; `mnemo list` shows the ids"))),
    }
}

/// A page of the matching memories, newest first.
pub fn list(tenant: &Tenant, selection: &Selection, request: &ListRequest) -> Result<MemoryPage> {
    let mut places = selection.find(tenant, request.include_hidden)?;
    let total = places.len();
    places.retain(|place| request.cursor.is_none_or(|cursor| *place < cursor));
    let (remaining, limit) = (places.len(), request.limit.unwrap_or(DEFAULT_PAGE).clamp(1, MAX_PAGE));

    let (mut memories, mut bytes, mut next_cursor) = (Vec::new(), 0, None);
    for (shown, place) in (1..).zip(newest(places, limit)) {
        let record = tenant.replica.get(place.id)?;
        bytes += record.as_ref().map_or(0, |record| record.payload.len());
        memories.extend(record.as_ref().and_then(MemoryView::of));
        next_cursor = (shown < remaining).then(|| place.to_string());
        if bytes > PAGE_BYTES {
            break;
        }
    }
    Ok(MemoryPage { memories, total, next_cursor })
}

/// Every matching memory, hidden ones too: what `forget` would erase.
pub fn select(tenant: &Tenant, selection: Selection) -> Result<Selected> {
    let places = selection.find(tenant, true)?;
    let ids = places.iter().map(|place| place.id).collect();
    let records = tenant.replica.get_many(newest(places, PREVIEW_MEMORIES).iter().map(|place| place.id))?;
    let shorten = |view: MemoryView| MemoryView { summary: shortened(&view.summary, PREVIEW_CHARS), ..view };
    let facts = tenant.facts()?.read();
    let facts_with_text = selection.text.map(|text| facts.mentioning(&text)).unwrap_or_default();
    Ok(Selected {
        ids,
        facts_with_text,
        preview: records.iter().filter_map(MemoryView::of).map(shorten).collect(),
    })
}

/// At most `count` of the memories that `filter` lets through, newest first.
pub fn latest(tenant: &Tenant, filter: &Filter, count: usize) -> Result<Vec<(RecordId, Memory)>> {
    let places = newest(tenant.index()?.read().places(filter), count);
    let records = tenant.replica.get_many(places.iter().map(|place| place.id))?;
    Ok(records.iter().filter_map(|record| Some((record.id, Memory::read(record)?))).collect())
}

fn newest(mut places: Vec<Place>, count: usize) -> Vec<Place> {
    if count < places.len() {
        places.select_nth_unstable_by(count, |a, b| b.cmp(a));
        places.truncate(count);
    }
    places.sort_unstable_by(|a, b| b.cmp(a));
    places
}

impl Selection {
    fn find(&self, tenant: &Tenant, include_hidden: bool) -> Result<Vec<Place>> {
        let filter = Filter {
            agent: AgentId::named(self.agent_id.as_deref())?,
            category: self.category,
            source: self.source,
            project: self.project.clone(),
            tag: self.tag.clone(),
            session: self.session_id.clone(),
            since: self.since.map(|when| when.start),
            until: self.until.map(When::end),
            include_hidden,
            ..Filter::default()
        };
        let places = tenant.index()?.read().places(&filter);
        let Some(text) = &self.text else { return Ok(places) };
        if text.trim().is_empty() {
            return Err(Error::in_field("text", "it is blank, and so would match every memory"));
        }
        let text = text.to_lowercase();
        let mentions = |memory: Memory| {
            let fields = memory.labels().chain(&memory.session_id).cloned();
            fields.chain([memory.text()]).any(|field| field.to_lowercase().contains(&text))
        };
        let mut found = Vec::new();
        for place in places {
            let record = tenant.replica.get(place.id)?;
            found.extend(record.as_ref().and_then(Memory::read).is_some_and(mentions).then_some(place));
        }
        Ok(found)
    }
}
