//! Reads the transcripts of agent hosts, a record at a time. This file holds what their formats have in common.

mod claude;
mod codex;
mod openclaw;
#[cfg(test)]
mod tests;

use jiff::Timestamp;
use mnemo_sync::RecordId;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ASSISTANT, TOOL, USER};
use crate::redact::redact;
use crate::text::{one_line, shortened};

const MAX_MESSAGE_CHARS: usize = 200_000;
const TOOL_CHARS: usize = 200;
const MAX_OPEN_CALLS: usize = 32;
/// Hosts put text of their own inside these, before or after what a person wrote.
const WRAPPERS: [&str; 5] =
    ["system-reminder", "ide_opened_file", "ide_selection", "relevant-memories", crate::brief::MARK];
/// Tools of this program whose names do not say so.
const OWN_TOOLS: &str =
    "agent_startup opie_startup session_end _brain_file _brain_files wiki_search wiki_read wiki_index";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Host {
    ClaudeCode,
    Codex,
    Openclaw,
}

pub struct Turn {
    /// The same in every copy of the transcript.
    pub id: RecordId,
    pub text: String,
    pub at: Option<Timestamp>,
    /// When a tool was called; `at` is when it answered.
    pub began: Option<Timestamp>,
}

/// Where the reading of one transcript stands. It is saved only while it [is settled](Self::is_settled), and so without text.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conversation {
    pub host: Option<Host>,
    pub session: Option<String>,
    /// Where it began.
    pub dir: Option<String>,
    pub latest_dir: Option<String>,
    /// A subagent's, or a scheduled job's.
    pub is_skipped: bool,
    has_begun: bool,
    /// Of the latest record that had a time.
    at: Option<Timestamp>,
    #[serde(skip)]
    calls: Vec<Call>,
    codex: codex::Place,
}

#[derive(Clone, PartialEq)]
struct Call {
    key: Option<String>,
    id: RecordId,
    at: Option<Timestamp>,
    /// Empty for a call that is not to be captured.
    line: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Speaker {
    Person,
    Assistant,
}

/// One record, being read.
struct Reading<'a> {
    talk: &'a mut Conversation,
    turns: &'a mut Vec<Turn>,
}

impl Conversation {
    /// Whether no tool call is waiting for its outcome.
    pub fn is_settled(&self) -> bool {
        self.calls.is_empty()
    }

    /// Adds the record's turns to `turns`. Returns whether it was of a known kind.
    pub fn read(&mut self, record: &Value, turns: &mut Vec<Turn>) -> bool {
        self.host = self.host.or_else(|| recognise(record));
        let time = ["timestamp", "created_at"].iter().find_map(|key| record[key].as_str()?.parse().ok());
        self.at = time.or(self.at);
        let (host, before) = (self.host, turns.len());
        let reading = &mut Reading { talk: self, turns };
        let is_known = match host {
            Some(Host::ClaudeCode) => claude::read(reading, record),
            Some(Host::Codex) => codex::read(reading, record),
            Some(Host::Openclaw) => openclaw::read(reading, record),
            None => claude::is_bookkeeping(record),
        };
        if self.host != Some(Host::ClaudeCode) {
            self.latest_dir.clone_from(&self.dir);
        }
        if self.is_skipped {
            turns.truncate(before);
        }
        is_known
    }
}

fn recognise(record: &Value) -> Option<Host> {
    let has = |key: &str| !record[key].is_null();
    match record["type"].as_str() {
        _ if has("sessionId") => Some(Host::ClaudeCode),
        _ if ["payload", "record_type", "role", "instructions"].into_iter().any(has) => Some(Host::Codex),
        Some("session" | "message") => Some(Host::Openclaw),
        _ => None,
    }
}

fn str_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn blocks(content: &Value) -> &[Value] {
    content.as_array().map_or(std::slice::from_ref(content), Vec::as_slice)
}

/// A string, or the text blocks of a list.
fn texts(content: &Value) -> impl Iterator<Item = &str> {
    let is_text =
        |block: &Value| matches!(str_of(&block["type"]), "text" | "Text" | "input_text" | "output_text");
    blocks(content)
        .iter()
        .filter_map(move |block| block.as_str().or_else(|| block["text"].as_str().filter(|_| is_text(block))))
}

fn joined<'a>(texts: impl Iterator<Item = &'a str>) -> String {
    Vec::from_iter(texts).join("\n")
}

fn without_wrappers(mut text: String) -> String {
    for tag in WRAPPERS {
        let (open, close, mut kept) = (format!("<{tag}"), format!("</{tag}>"), String::new());
        let mut rest = &*text;
        while let Some((before, after)) =
            rest.split_once(&open).and_then(|(before, it)| Some((before, it.split_once(&close)?.1)))
        {
            kept += before;
            rest = after;
        }
        if rest.len() < text.len() {
            text = kept + rest;
        }
    }
    text.trim().to_owned()
}

/// Redacted before it is cut, since half a secret would not be recognised.
fn glimpse(text: &str) -> String {
    let mut start = shortened(text, 20 * TOOL_CHARS);
    redact(&mut start);
    one_line(&start, TOOL_CHARS)
}

impl Reading<'_> {
    fn derive(&self, parts: &[&str]) -> RecordId {
        let host = self.talk.host.map(|host| host.to_string()).unwrap_or_default();
        RecordId::derive("mnemo captured turn 1", [&*host].iter().chain(parts).map(|part| part.as_bytes()))
    }

    fn push(&mut self, id: RecordId, text: String) {
        if !std::mem::replace(&mut self.talk.has_begun, true) {
            let session = self.talk.session.clone().unwrap_or_else(|| id.to_string());
            self.talk.session = Some(session.clone());
            self.push(self.derive(&["start", &session]), super::STARTED.into());
        }
        self.turns.push(Turn { id, text, at: self.talk.at, began: None });
    }

    /// `key` tells the message from any other with the same text.
    fn say(&mut self, speaker: Speaker, key: &str, text: String) {
        let text = without_wrappers(text);
        if text.is_empty() {
            return;
        }
        if speaker == Speaker::Person {
            self.abandon_calls(0);
        }
        let label = if speaker == Speaker::Person { USER } else { ASSISTANT };
        self.push(
            self.derive(&[key, label, &text]),
            format!("{label}{}", shortened(&text, MAX_MESSAGE_CHARS)),
        );
    }

    /// Its line is written once the outcome is known.
    fn call(&mut self, key: Option<&str>, place: &str, name: &str, arguments: &Value) {
        let parsed = arguments.as_str().and_then(|text| serde_json::from_str(text).ok());
        let arguments = parsed.as_ref().unwrap_or(arguments);
        let telling = ["command", "cmd", "file_path", "path", "pattern", "query", "url", "description"];
        let subject = telling.iter().map(|key| &arguments[key]).find(|it| !it.is_null()).unwrap_or(arguments);
        let subject = Vec::from_iter(blocks(subject).iter().filter_map(Value::as_str)).join(" ");
        let is_own = name.contains("mnemo") || OWN_TOOLS.split(' ').any(|own| name.ends_with(own));
        let line = format!("{TOOL}{} {}", one_line(name, 80), glimpse(&subject)).trim_end().to_owned();
        let id = self.derive(&[key.unwrap_or_default(), place, &line]);
        self.talk.calls.push(Call {
            key: key.map(str::to_owned),
            at: self.talk.at,
            id,
            line: if is_own { String::new() } else { line },
        });
        self.abandon_calls(MAX_OPEN_CALLS);
    }

    /// Only a failure's output is kept: the rest is bulky, and may be text that was recalled.
    fn outcome(&mut self, key: Option<&str>, failure: Option<String>) {
        let is_it = |call: &Call| key.is_none() || call.key.is_none() || call.key.as_deref() == key;
        if let Some(call) = self.talk.calls.iter().position(is_it).map(|at| self.talk.calls.remove(at)) {
            let shown = |output: String| {
                if call.line.contains("mnemo ") { String::new() } else { glimpse(&without_wrappers(output)) }
            };
            let outcome = failure.map_or("ok".to_owned(), |output| format!("failed: {}", shown(output)));
            self.end(call, outcome.trim_end_matches([':', ' ']));
        }
    }

    fn abandon_calls(&mut self, keep: usize) {
        while self.talk.calls.len() > keep {
            let call = self.talk.calls.remove(0);
            self.end(call, "no result");
        }
    }

    fn end(&mut self, call: Call, outcome: &str) {
        if !call.line.is_empty() {
            self.push(call.id, format!("{} → {outcome}", call.line));
            self.turns.last_mut().into_iter().for_each(|turn| turn.began = call.at);
        }
    }
}
