//! Messages between agents. One is stored as a memory with an envelope, so it is replicated, recalled, exported and
//! erased as any memory is. Each step of its life is a field that is only ever set, so it cannot move back.

pub mod a2a;
pub mod alerts;
mod message;
pub mod wake;

use mnemo_sync::RecordId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::message::{CLOSED, PICKED_UP, mark};
pub use self::message::{Envelope, Message, Stage, is_mark};
use crate::agent::AgentId;
use crate::derived::pass::is_recent;
use crate::error::{Error, Result, check_size, within};
use crate::input::loose;
use crate::memory::{Category, Draft, Memory};
use crate::node::Tenant;
use crate::redact::redact;
use crate::text::one_line;

/// The sender of alerts and notices.
pub const SYSTEM: &str = "mnemo";
pub const MAX_WAIT_SECONDS: f64 = 3600.0;
const MAX_SUBJECT_BYTES: usize = 1 << 10;
const MAX_BODY_BYTES: usize = 256 << 10;
const USUAL_LIMIT: usize = 20;
const MAX_LIMIT: usize = 200;

/// The `[bus]` table of `config.toml`.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub stale_seconds: u32,
    pub wake: Vec<wake::Rule>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { stale_seconds: 3600, wake: Vec::new() }
    }
}

/// The body of `POST /bus/send`.
#[derive(Default, Deserialize, JsonSchema)]
pub struct Letter {
    #[serde(alias = "agent_id")]
    pub from: Option<String>,
    pub to: String,
    #[serde(default)]
    pub subject: String,
    #[serde(deserialize_with = "loose::text")]
    pub body: String,
    /// Sending again with the same key adds nothing.
    pub key: Option<String>,
    pub thread: Option<String>,
}

/// The body of `POST /bus/reply`.
#[derive(Deserialize, JsonSchema)]
pub struct Reply {
    id: String,
    #[serde(deserialize_with = "loose::text")]
    body: String,
}

/// The body of `POST /bus/inbox`, and the query of its `GET`.
#[derive(Clone, Deserialize, JsonSchema)]
pub struct InboxRequest {
    pub agent_id: Option<String>,
    #[serde(default, deserialize_with = "loose::flag")]
    unread: bool,
    /// How many seconds to wait for an unread message. It implies `unread`.
    #[serde(default, deserialize_with = "loose::parsed")]
    pub wait: Option<f64>,
    #[serde(default, deserialize_with = "loose::parsed")]
    limit: Option<usize>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Inbox {
    /// Oldest first.
    pub messages: Vec<Message>,
    /// Unread ones that did not fit.
    pub more: usize,
}

/// Checked and redacted, but not stored.
fn compose(
    from: &AgentId,
    mut subject: String,
    mut body: String,
    thread: String,
    envelope: Envelope,
) -> Result<Memory> {
    check_size("the subject", subject.len(), MAX_SUBJECT_BYTES)?;
    check_size("the body", body.len(), MAX_BODY_BYTES)?;
    if body.trim().is_empty() && subject.trim().is_empty() {
        return Err(Error::in_field("body", "the message is blank"));
    }
    [&mut subject, &mut body].into_iter().for_each(|text| _ = redact(text));
    let subject =
        if subject.trim().is_empty() { one_line(&body, 60) } else { one_line(&subject, MAX_SUBJECT_BYTES) };
    let draft = Draft {
        summary: format!("From {from} to {}: {subject}", envelope.to),
        key_facts: vec![body],
        agent_id: Some(from.to_string()),
        session_id: Some(thread),
        category: Some(Category::CurrentState.to_string()),
        additional_tags: vec!["bus".into()],
        ..Draft::default()
    };
    Ok(Memory { message: Some(envelope), ..draft.prepare()?.memory })
}

pub fn send(tenant: &Tenant, letter: Letter) -> Result<Message> {
    let (from, to) = (AgentId::named(letter.from.as_deref())?.unwrap_or_default(), letter.to.trim().parse()?);
    if from.to_string() == SYSTEM {
        return Err(Error::Forbidden(format!("only the node itself sends as {SYSTEM}")));
    }
    let keyed = |key: &String| {
        RecordId::derive(
            "mnemo message 1",
            [from.to_string().as_bytes(), letter.to.trim().as_bytes(), key.as_bytes()],
        )
    };
    let id = letter.key.as_ref().map_or_else(|| tenant.replica.new_id(), keyed);
    let memory = compose(
        &from,
        letter.subject,
        letter.body,
        letter.thread.unwrap_or(format!("bus-{id}")),
        Envelope { to, reply_to: None, is_alert: false },
    )?;
    tenant.replica.append(vec![memory.put(id)])?;
    get(tenant, &id.to_string())
}

/// From the node itself. It is erased with any of `sources`, whose text it may hold.
pub fn notify(
    id: RecordId,
    envelope: Envelope,
    subject: String,
    body: String,
    sources: Vec<RecordId>,
) -> Result<mnemo_sync::Write> {
    Ok(Memory {
        derived_from: sources,
        ..compose(&SYSTEM.parse()?, subject, body, format!("bus-{id}"), envelope)?
    }
    .put(id))
}

/// Closes a message. Only its recipient may, and with no `agent` that is who replies.
pub fn reply(tenant: &Tenant, agent: Option<AgentId>, reply: Reply) -> Result<Message> {
    let asked = get(tenant, &reply.id)?;
    if agent.is_some_and(|agent| agent != asked.to) {
        return Err(Error::Forbidden(format!("that message is for {}, and only they can reply", asked.to)));
    }
    let (id, envelope) =
        (tenant.replica.new_id(), Envelope { to: asked.from, reply_to: Some(asked.id), is_alert: false });
    // By its id, since its subject would outlive its erasure here.
    let subject = format!("Re: {}", asked.id);
    let memory = compose(&asked.to, subject, reply.body, asked.thread, envelope)?;
    tenant.replica.append(vec![memory.put(id), mark(asked.id, CLOSED, id)])?;
    get(tenant, &id.to_string())
}

pub fn get(tenant: &Tenant, id: &str) -> Result<Message> {
    let record = id.trim().parse().ok().map(|id| tenant.replica.get(id)).transpose()?.flatten();
    record
        .as_ref()
        .and_then(Message::of)
        .ok_or_else(|| Error::NotFound("there is no such message; `mnemo bus inbox` lists them".into()))
}

/// The unread messages, then as room allows those of the last week. If it `picks_up`, none is unread to a later call.
pub fn inbox(tenant: &Tenant, agent: &AgentId, request: &InboxRequest, picks_up: bool) -> Result<Inbox> {
    let (_turn, limit) =
        (tenant.turns.wait_for(("inbox", agent)), request.limit.unwrap_or(USUAL_LIMIT).clamp(1, MAX_LIMIT));
    let (unread, mut read): (Vec<_>, Vec<_>) =
        tenant.index()?.read().mail(Some(agent)).into_iter().partition(|(_, stage)| stage.is_unread());
    let is_wanted = |time| {
        !request.unread
            && request.wait.is_none()
            && jiff::Timestamp::from_microsecond(time).is_ok_and(|it| is_recent(it, tenant.now()))
    };
    read.retain(|(place, _)| is_wanted(place.time));
    let mut chosen = Vec::from_iter(unread.iter().chain(read.iter().rev()).take(limit));
    chosen.sort_unstable_by_key(|(place, _)| *place);
    let mut messages = Vec::from_iter(
        tenant.replica.get_many(chosen.iter().map(|(place, _)| place.id))?.iter().filter_map(Message::of),
    );
    let mut writes = Vec::new();
    for message in messages.iter_mut().filter(|message| picks_up && message.unread) {
        writes.push(mark(message.id, PICKED_UP, tenant.now()));
        message.state = Stage::PickedUp;
    }
    tenant.commit(writes)?;
    Ok(Inbox { messages, more: unread.len().saturating_sub(limit) })
}

impl InboxRequest {
    pub fn patience(&self) -> Result<std::time::Duration> {
        within("wait", self.wait.unwrap_or(0.0), 0.0..=MAX_WAIT_SECONDS)
            .map(std::time::Duration::from_secs_f64)
    }

    pub fn unread(limit: usize) -> Self {
        Self { agent_id: None, unread: true, wait: None, limit: Some(limit) }
    }
}
