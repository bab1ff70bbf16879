//! One agent's use of the tools: who it is, what it may search, and its activity trail.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;
use serde_json::{Map, Value, json};

use super::Journal;
use super::args::Args;
use super::tools::Tool;
use crate::agent::AgentId;
use crate::client::Client;
use crate::pad::{Folder, Pad};
use crate::text::one_line;

const TRAIL_NOTES: usize = 8;
const MAX_TRAIL_NOTES: usize = 200;
const TRAIL_IDLE: Duration = Duration::from_secs(120);
const CALLS_BEFORE_REMINDER: usize = 20;
const NOTED: [&str; 6] =
    ["mnemo_recall", "mnemo_search", "read_brain_file", "write_brain_file", "wiki_search", "wiki_read"];

/// Reaches the node, starting it if need be.
pub type Connect = Arc<dyn Fn() -> Result<Client> + Send + Sync>;

#[derive(Clone, Copy, PartialEq, strum::EnumString)]
#[strum(ascii_case_insensitive)]
pub enum Sharing {
    /// Off until the agent turns it on.
    Separate,
    Always,
    Never,
}

pub struct Session {
    pub agent: AgentId,
    pub sharing: Sharing,
    pub project: Option<String>,
    pub pad: Option<Pad>,
    pub wiki: Option<Folder>,
    /// The names of the only tools to offer, parted by commas.
    pub enabled: Option<String>,
    pub journal: Option<Journal>,
    /// Whether a capture rule excludes the working directory.
    pub is_private: bool,
    pub(super) state: Mutex<State>,
}

pub(super) struct State {
    pub id: String,
    pub is_sharing: bool,
    trail: Vec<(jiff::Timestamp, String)>,
    last_noted: Instant,
    calls_since_save: usize,
}

/// One call of a tool.
pub struct Use<'a> {
    pub session: &'a Session,
    pub args: Args,
    pub connect: &'a Connect,
}

impl Use<'_> {
    pub fn client(&self) -> Result<Client> {
        self.session.client(self.connect)
    }

    pub fn is_sharing(&self) -> bool {
        self.session.state.lock().is_sharing
    }

    /// A `/writeback` body with the agent, session and project filled in.
    pub fn memory(&self, fields: Value) -> Value {
        self.session.memory(fields)
    }
}

impl Session {
    pub fn new(agent: AgentId, sharing: Sharing) -> Self {
        let (id, is_sharing) = (new_id(&agent), sharing == Sharing::Always);
        let state = Mutex::new(State {
            id,
            is_sharing,
            trail: Vec::new(),
            last_noted: Instant::now(),
            calls_since_save: 0,
        });
        Self {
            agent,
            sharing,
            project: None,
            pad: None,
            wiki: None,
            enabled: None,
            journal: None,
            is_private: false,
            state,
        }
    }

    /// With the agent named, even the owner's token stays in that agent's tenant.
    fn client(&self, connect: &Connect) -> Result<Client> {
        let mut client = connect()?;
        client.agent = Some(self.agent.clone());
        Ok(client)
    }

    fn memory(&self, mut fields: Value) -> Value {
        fields["agent_id"] = json!(self.agent);
        fields["projects_referenced"] = json!(Vec::from_iter(&self.project));
        if fields["session_id"].is_null() {
            fields["session_id"] = json!(self.state.lock().id);
        }
        fields
    }

    pub(super) fn run(
        self: &Arc<Self>,
        tool: &Tool,
        given: Map<String, Value>,
        connect: &Connect,
    ) -> Result<String> {
        let began = Instant::now();
        let logged = self.journal.as_ref().filter(|journal| journal.keeps_calls()).map(|_| given.clone());
        let result = Args::read(tool.params, given).and_then(|args| {
            let call = Use { session: self, args, connect };
            let text = (tool.run)(&call)?;
            Ok(text + self.note(tool, &call))
        });
        self.journal
            .iter()
            .for_each(|journal| journal.note(tool.name, logged.as_ref(), &result, began.elapsed()));
        if self
            .state
            .lock()
            .trail
            .len()
            .checked_sub(1)
            .is_some_and(|before| before % TRAIL_NOTES == TRAIL_NOTES - 1)
        {
            let (session, connect) = (self.clone(), connect.clone());
            tokio::task::spawn_blocking(move || session.flush_trail(&connect));
        }
        result
    }

    /// Returns a reminder to save, when one is due.
    fn note(&self, tool: &Tool, call: &Use<'_>) -> &'static str {
        let mut state = self.state.lock();
        if NOTED.contains(&tool.name) && !self.is_private {
            let mut subject = ["query", "filename", "path"].map(|name| call.args.text(name)).concat();
            crate::redact::redact(&mut subject);
            state.trail.push((jiff::Timestamp::now(), format!("{}: {}", tool.name, one_line(&subject, 120))));
            state.last_noted = Instant::now();
        }
        state.calls_since_save = if tool.name.contains("save") || tool.name == "session_end" {
            0
        } else {
            state.calls_since_save + 1
        };
        match state.calls_since_save > 0 && state.calls_since_save.is_multiple_of(CALLS_BEFORE_REMINDER) {
            true => {
                "\n\nReminder: nothing has been saved for a while. If you have decided or learnt something, call mnemo_save."
            }
            false => "",
        }
    }

    /// Notes that cannot be saved are kept for the next try.
    pub fn flush_trail(&self, connect: &Connect) {
        let notes = std::mem::take(&mut self.state.lock().trail);
        let Some(&(since, _)) = notes.first() else { return };
        let summary =
            format!("[AUTO-CAPTURE] {}", Vec::from_iter(notes.iter().map(|(_, note)| &**note)).join("\n"));
        let log = self
            .memory(json!({"summary": summary, "category": "session_log", "source": "tool", "force": true, "noted_since": since}));
        if self.client(connect).and_then(|client| client.post("/writeback", &log)).is_err() {
            let trail = &mut self.state.lock().trail;
            trail.splice(..0, notes);
            trail.drain(..trail.len().saturating_sub(MAX_TRAIL_NOTES));
        }
    }

    pub fn flush_trail_if_idle(&self, connect: &Connect) {
        if self.state.lock().last_noted.elapsed() >= TRAIL_IDLE {
            self.flush_trail(connect);
        }
    }
}

pub(super) fn new_id(agent: &AgentId) -> String {
    let now = jiff::Timestamp::now().to_zoned_datetime(jiff::tz::TimeZone::system());
    format!("{agent}-{}", now.strftime("%Y-%m-%d-%H-%M-%S"))
}
