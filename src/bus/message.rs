//! A message as it is stored, and as it is shown.

use jiff::Timestamp;
use mnemo_sync::{Record, RecordId, Write};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::agent::AgentId;
use crate::memory::Memory;

/// Each holds a time, but for the last, which holds the id of a reply.
pub(super) const WOKEN: &str = "woken";
pub(super) const FAILED: &str = "failed";
pub(super) const PICKED_UP: &str = "picked_up";
pub(super) const CLOSED: &str = "closed";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Envelope {
    pub to: AgentId,
    pub reply_to: Option<RecordId>,
    /// Whether it tells of another message's failure.
    #[serde(default)]
    pub is_alert: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, strum::Display, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Stage {
    Delivered,
    /// The call that was to wake its recipient did not succeed. It can still be picked up.
    Failed,
    PickedUp,
    Closed,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Message {
    pub id: RecordId,
    pub from: AgentId,
    pub to: AgentId,
    pub subject: String,
    pub body: String,
    pub state: Stage,
    /// Whether it had yet to be picked up when this call began.
    pub unread: bool,
    #[schemars(with = "String")]
    pub sent_at: Timestamp,
    pub thread: String,
    pub reply_to: Option<RecordId>,
    pub reply_id: Option<RecordId>,
    pub is_alert: bool,
}

pub(super) fn mark(id: RecordId, field: &str, value: impl ToString) -> Write {
    Write::Edit { id, name: field.to_owned(), value: value.to_string() }
}

pub fn is_mark(field: &str, value: &str) -> bool {
    match field {
        WOKEN | FAILED | PICKED_UP => value.parse::<Timestamp>().is_ok(),
        _ => field == CLOSED && value.parse::<RecordId>().is_ok(),
    }
}

impl Stage {
    pub fn of(record: &Record) -> Self {
        let reached = [(CLOSED, Self::Closed), (PICKED_UP, Self::PickedUp), (FAILED, Self::Failed)];
        reached
            .into_iter()
            .find(|(field, _)| record.fields.contains_key(*field))
            .map_or(Self::Delivered, |(_, stage)| stage)
    }

    pub fn is_unread(self) -> bool {
        matches!(self, Self::Delivered | Self::Failed)
    }
}

impl Message {
    pub fn of(record: &Record) -> Option<Self> {
        let (memory, state) = (Memory::read_body(record)?, Stage::of(record));
        let Envelope { to, reply_to, is_alert } = memory.message?;
        Some(Self {
            id: record.id,
            from: memory.agent_id,
            subject: memory.summary.split_once(": ").map_or("", |(_, subject)| subject).to_owned(),
            body: memory.key_facts.concat(),
            unread: state.is_unread(),
            sent_at: memory.timestamp,
            thread: memory.session_id.unwrap_or_default(),
            reply_id: record.fields.get(CLOSED).and_then(|field| field.value.parse().ok()),
            to,
            state,
            reply_to,
            is_alert,
        })
    }

    pub fn heading(&self) -> String {
        format!(
            "[{}] {} to {}, {}, {}: {}",
            self.id,
            self.from,
            self.to,
            self.sent_at.strftime("%Y-%m-%d %H:%M UTC"),
            self.state,
            self.subject
        )
    }
}
