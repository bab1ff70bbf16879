//! `/ingest` and `/sessions`, as Mnemo Cortex's clients know them. A session's tier follows from its age alone.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::store::log_of;
use super::{ASSISTANT, USER, pause, prune};
use crate::agent::AgentId;
use crate::error::{Error, Result};
use crate::index::{Filter, Place};
use crate::input::loose;
use crate::memory::record::days_between;
use crate::memory::{self, Category, Draft, Memory};
use crate::node::{Node, Tenant};
use crate::text::{one_line, shortened};

const HOT_DAYS: u32 = 3;
const WARM_DAYS: u32 = 33;
const INGEST_TAG: &str = "ingest";
const METADATA: &str = "Metadata: ";
const IDLE_DAYS: f64 = 1.0 / 24.0;
const REPEAT_DAYS: f64 = 0.25 / 24.0;
const MAX_EXCHANGES: usize = 500;
const MAX_LISTED: usize = 200;
const MAX_TRANSCRIPT: usize = 10_000;

/// The body of `POST /ingest`.
#[derive(Deserialize, JsonSchema)]
pub struct Exchange {
    prompt: String,
    response: String,
    pub agent_id: Option<String>,
    metadata: Option<Value>,
}

/// The query of the `/sessions` routes.
#[derive(Deserialize, JsonSchema)]
pub struct SessionQuery {
    agent_id: Option<AgentId>,
    #[serde(default, deserialize_with = "loose::parsed")]
    n: Option<usize>,
    project: Option<String>,
}

impl Exchange {
    /// How one is worded as a log, and the number of secrets in its metadata.
    pub fn texts(prompt: &str, response: &str, metadata: Option<Value>) -> (Draft, usize) {
        let mut metadata = metadata.filter(|it| *it != json!({}) && !it.is_null());
        let hidden = metadata.as_mut().map_or(0, crate::redact::redact_json);
        let key_facts = [format!("{ASSISTANT}{response}")]
            .into_iter()
            .chain(metadata.map(|it| format!("{METADATA}{it}")))
            .collect();
        (
            Draft {
                summary: format!("{USER}{prompt}"),
                key_facts,
                additional_tags: vec![INGEST_TAG.into()],
                ..Draft::default()
            },
            hidden,
        )
    }
}

impl SessionQuery {
    /// With no agent named, by the query or by a token, it covers every agent of the tenant.
    pub fn or_agent(self, agent: Option<AgentId>) -> Self {
        Self { agent_id: self.agent_id.or(agent), ..self }
    }
}

fn logs_of(agent: Option<&AgentId>) -> Filter {
    Filter { agent: agent.cloned(), category: Some(Category::SessionLog), ..Filter::default() }
}

pub fn ingest(node: &Node, tenant: &Tenant, exchange: Exchange) -> Result<Value> {
    let (agent, now) = (AgentId::named(exchange.agent_id.as_deref())?.unwrap_or_default(), Timestamp::now());
    let answer = |status: &str, session: &str, entry: usize, redactions: usize| {
        Ok(
            json!({"status": status, "session_id": session, "entry_number": entry, "agent_id": exchange.agent_id, "redactions": redactions}),
        )
    };
    if pause::was_paused(node, tenant.name(), &[], now..=now) {
        return answer("paused", "", 0, 0);
    }
    let (texts, hidden) = Exchange::texts(&exchange.prompt, &exchange.response, exchange.metadata.clone());
    let draft = Draft {
        key_facts: texts.key_facts,
        additional_tags: texts.additional_tags,
        ..log_of(&agent, texts.summary)
    };
    let mut prepared = draft.prepare()?;

    let _turn = tenant.turns.wait_for(&agent);
    let ingested = Filter { tag: Some(INGEST_TAG.into()), ..logs_of(Some(&agent)) };
    let length = |session: &str| {
        Ok::<_, Error>(
            tenant
                .index()?
                .read()
                .places(&Filter { session: Some(session.into()), ..logs_of(Some(&agent)) })
                .len(),
        )
    };
    let age = |memory: &Memory| days_between(memory.timestamp.as_microsecond(), now);
    let since = now.checked_sub(jiff::SignedDuration::from_secs_f64(REPEAT_DAYS * 86_400.0)).ok();
    let said = |memory: &Memory| (memory.summary.clone(), memory.key_facts.first().cloned());
    let lately = memory::latest(tenant, &Filter { since, ..ingested.clone() }, MAX_EXCHANGES)?;
    if let Some((_, same)) = lately.iter().find(|(_, memory)| said(memory) == said(&prepared.memory)) {
        let session = same.session_id.as_deref().unwrap_or_default();
        return answer("duplicate", session, length(session)?, 0);
    }
    let last = memory::latest(tenant, &ingested, 1)?.pop().filter(|(_, last)| age(last) < IDLE_DAYS);
    let open = last
        .and_then(|(_, last)| last.session_id)
        .filter(|session| length(session).is_ok_and(|it| it < MAX_EXCHANGES));
    let id = tenant.replica.new_id();
    let session =
        open.unwrap_or_else(|| format!("{}_{:.6}", now.strftime("%Y-%m-%d_%H%M%S"), id.to_string()));
    prepared.memory.session_id = Some(session.clone());
    tenant.replica.append(vec![prepared.memory.put(id)])?;
    answer("captured", &session, length(&session)?, prepared.redactions + hidden)
}

/// Each session's first and last log and its length, in three tiers, the latest first.
fn tiers(tenant: &Tenant, filter: &Filter) -> Result<[Vec<(Place, Place, usize)>; 3]> {
    let mut sessions = tenant.index()?.read().spans(filter);
    sessions.sort_unstable_by_key(|(_, last, _)| std::cmp::Reverse(*last));
    let mut tiers: [Vec<_>; 3] = Default::default();
    for session in sessions {
        let idle = days_between(session.1.time, Timestamp::now());
        tiers[usize::from(idle >= HOT_DAYS.into()) + usize::from(idle >= WARM_DAYS.into())].push(session);
    }
    Ok(tiers)
}

/// How many sessions of any agent are hot, warm and cold.
pub fn count(tenant: &Tenant) -> Result<[usize; 3]> {
    Ok(tiers(tenant, &logs_of(None))?.map(|tier| tier.len()))
}

pub fn list(tenant: &Tenant, query: &SessionQuery) -> Result<Value> {
    let tiers = tiers(tenant, &logs_of(query.agent_id.as_ref()))?;
    let mut lists: [Vec<Value>; 3] = Default::default();
    for ((name, sessions), list) in ["hot", "warm", "cold"].into_iter().zip(&tiers).zip(&mut lists) {
        for (first, last, entries) in sessions.iter().take(MAX_LISTED) {
            let ends = tenant.replica.get_many([first.id, last.id])?;
            let Some(memory) =
                ends.iter().filter_map(Memory::read).min_by_key(|log| log.summary == super::STARTED)
            else {
                continue;
            };
            list.push(json!({
                "session_id": memory.session_id, "tier": name, "entries": entries, "summary": one_line(&memory.summary, 100),
                "modified": Timestamp::from_microsecond(last.time).ok(), "project": memory.projects_referenced.first(),
                "key_facts": 0, "file": null, "size_kb": null,
            }));
        }
    }
    let [hot, warm, cold] = lists;
    let current = hot.first().cloned().unwrap_or_default();
    let stats = json!({
        "hot_sessions": tiers[0].len(), "warm_sessions": tiers[1].len(), "cold_sessions": tiers[2].len(),
        "current_session": current["session_id"], "current_entries": current["entries"].as_u64().unwrap_or(0),
        "hot_size_mb": null, "warm_size_mb": null, "cold_size_mb": null,
    });
    Ok(
        json!({"agent_id": query.agent_id.clone().unwrap_or_default(), "hot": hot, "warm": warm, "cold": cold, "stats": stats}),
    )
}

/// Each prompt with its time and the last thing said in reply, from `logs` that are newest first.
fn exchanges(logs: &[(mnemo_sync::RecordId, Memory)]) -> Vec<(Timestamp, &str, &str)> {
    let (mut replies, mut exchanges) = (std::collections::BTreeMap::new(), Vec::new());
    for (_, log) in logs {
        if let Some(reply) =
            [&log.summary].into_iter().chain(log.key_facts.first()).find_map(|it| it.strip_prefix(ASSISTANT))
        {
            replies.entry(&log.session_id).or_insert(reply);
        }
        if let Some(prompt) = log.summary.strip_prefix(USER) {
            exchanges.push((log.timestamp, prompt, replies.remove(&log.session_id).unwrap_or_default()));
        }
    }
    exchanges
}

pub fn recent(tenant: &Tenant, query: &SessionQuery) -> Result<Value> {
    let wanted = query.n.unwrap_or(20).min(MAX_LISTED);
    let hot = Filter {
        since: Some(prune::days_ago(HOT_DAYS)),
        project: query.project.clone(),
        ..logs_of(query.agent_id.as_ref())
    };
    let logs = memory::latest(tenant, &hot, 50 * wanted)?;
    let render = |(at, prompt, reply): &(Timestamp, &str, &str)| {
        let at = at.strftime("%Y-%m-%dT%H:%M");
        format!("[{at}] User: {}\n[{at}] Agent: {}", shortened(prompt, 300), shortened(reply, 300))
    };
    let context = Vec::from_iter(exchanges(&logs).iter().take(wanted).rev().map(render)).join("\n\n");
    Ok(json!({"agent_id": query.agent_id.clone().unwrap_or_default(), "context": context}))
}

pub fn transcript(tenant: &Tenant, session: &str, query: &SessionQuery) -> Result<Value> {
    if !(1..=128).contains(&session.len()) || session.contains(['/', '\\']) || session.contains("..") {
        return Err(Error::invalid("that is not a session id"));
    }
    let logs = memory::latest(
        tenant,
        &Filter { session: Some(session.into()), ..logs_of(query.agent_id.as_ref()) },
        MAX_TRANSCRIPT,
    )?;
    if logs.is_empty() {
        return Err(Error::NotFound("there is no such session; GET /sessions lists them".into()));
    }
    let line = |(id, log): &(_, Memory)| {
        let part =
            |prefix| [&log.summary].into_iter().chain(&log.key_facts).find_map(|it| it.strip_prefix(prefix));
        let metadata = part(METADATA).and_then(|it| serde_json::from_str::<Value>(it).ok());
        json!({
            "memory_id": id, "timestamp": log.timestamp, "text": log.summary, "prompt": part(USER), "response": part(ASSISTANT),
            "metadata": metadata,
        })
    };
    let (count, lines) = (exchanges(&logs).len(), Vec::from_iter(logs.iter().rev().map(line)));
    Ok(
        json!({"session_id": session, "agent_id": query.agent_id.clone().unwrap_or_default(), "exchanges": count, "transcript": lines}),
    )
}
