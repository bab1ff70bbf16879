//! Codex: `sessions/YYYY/MM/DD/rollout-….jsonl`.
//!
//! A message may be there twice, as an event and as a response item, and a fork's copies get new times. So a
//! message is known by its turn and its number in that turn.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Reading, Speaker, joined, str_of, texts};

const BOOKKEEPING: &str = "compacted world_state inter_agent_communication inter_agent_communication_metadata \
    token_usage_record reasoning";
const REQUEST_HEADING: &str = "## My request for Codex:";
const MAX_UNMATCHED: usize = 8;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Place {
    turn: String,
    messages: u64,
    /// The hashes of messages that have been seen in one form, with whether that was the event.
    unmatched: Vec<(mnemo_sync::RecordId, bool)>,
}

pub(super) fn read(reading: &mut Reading<'_>, record: &Value) -> bool {
    let (payload, talk) = (&record["payload"], &mut *reading.talk);
    if let Some(turn) = payload["turn_id"].as_str().filter(|turn| *turn != talk.codex.turn) {
        (talk.codex.turn, talk.codex.messages) = (turn.to_owned(), 0);
    }
    match str_of(&record["type"]) {
        "session_meta" => begin(reading, payload),
        "turn_context" => talk.dir = payload["cwd"].as_str().map(str::to_owned).or(talk.dir.take()),
        "event_msg" => match (str_of(&payload["type"]), str_of(&payload["item"]["type"])) {
            ("user_message", _) => message(reading, Speaker::Person, &payload["message"], true),
            ("agent_message", _) => message(reading, Speaker::Assistant, &payload["message"], true),
            ("item_completed", "UserMessage") => {
                message(reading, Speaker::Person, &payload["item"]["content"], true)
            }
            ("item_completed", "AgentMessage") => {
                message(reading, Speaker::Assistant, &payload["item"]["content"], true)
            }
            _ => {}
        },
        "response_item" => _ = item(reading, payload),
        // Early files have a bare header and bare items.
        "" if record["id"].is_string() && record["role"].is_null() => begin(reading, record),
        kind => {
            return item(reading, record)
                || record["record_type"].is_string()
                || BOOKKEEPING.split(' ').any(|it| it == kind);
        }
    }
    true
}

fn begin(reading: &mut Reading<'_>, meta: &Value) {
    let talk = &mut *reading.talk;
    if talk.session.is_none() {
        talk.session = meta["id"].as_str().map(str::to_owned);
        talk.dir = meta["cwd"].as_str().map(str::to_owned);
        talk.is_skipped = !meta["source"]["subagent"].is_null();
    }
    // Until a turn is named, the oldest ancestor stands for one.
    if !talk.has_begun {
        talk.codex.turn = meta["forked_from_id"].as_str().unwrap_or(str_of(&meta["id"])).to_owned();
    }
}

/// Returns whether it is a message, a tool call or an outcome.
fn item(reading: &mut Reading<'_>, item: &Value) -> bool {
    let either = |a: &'static str, b: &'static str| if item[a].is_null() { &item[b] } else { &item[a] };
    match (str_of(&item["type"]), str_of(&item["role"])) {
        ("message" | "", "user") => message(reading, Speaker::Person, either("content", "message"), false),
        ("message" | "", "assistant") => {
            message(reading, Speaker::Assistant, either("content", "message"), false)
        }
        ("message", _) => {}
        ("function_call" | "custom_tool_call" | "tool_call" | "local_shell_call", _) => {
            let name = item["name"].as_str().or(item["function"]["name"].as_str()).unwrap_or("shell");
            let name = format!("{}{name}", str_of(&item["namespace"]));
            let arguments =
                if item["action"].is_null() { either("arguments", "input") } else { &item["action"] };
            let place = format!("{} {}", reading.talk.codex.turn, reading.talk.codex.messages);
            reading.call(item["call_id"].as_str(), &place, &name, arguments);
        }
        ("function_call_output" | "custom_tool_call_output" | "function_result" | "tool_result", _) => {
            reading.outcome(item["call_id"].as_str(), failure(either("output", "result")));
        }
        _ => return false,
    }
    true
}

/// The exit code is a field, or a line near the start of the text.
fn failure(output: &Value) -> Option<String> {
    let text = joined(texts(output));
    let parsed = text.starts_with('{').then(|| serde_json::from_str(&text).ok()).flatten();
    let fields = parsed.as_ref().unwrap_or(output);
    let stated = text.lines().take(4).find_map(|line| {
        ["Exit code: ", "Process exited with code "]
            .iter()
            .find_map(|start| line.strip_prefix(start)?.trim().parse().ok())
    });
    let code = fields["metadata"]["exit_code"].as_i64().or(fields["exitCode"].as_i64()).or(stated);
    code.filter(|code| *code != 0)
        .map(|_| fields["output"].as_str().or(fields["stderr"].as_str()).unwrap_or(&text).to_owned())
}

fn message(reading: &mut Reading<'_>, speaker: Speaker, content: &Value, is_event: bool) {
    // All that Codex adds under the person's name is in response items, and starts with a tag or this heading.
    let is_injected = |text: &&str| {
        speaker == Speaker::Person
            && !is_event
            && ["<", "# AGENTS.md"].iter().any(|it| text.trim_start().starts_with(it))
    };
    let text = joined(texts(content).filter(|text| !is_injected(text)));
    let text = text
        .split_once(REQUEST_HEADING)
        .filter(|_| speaker == Speaker::Person)
        .map_or(&*text, |(_, request)| request)
        .trim();
    if text.is_empty() {
        return;
    }
    let (hash, place) = (reading.derive(&[text]), &mut reading.talk.codex);
    if let Some(at) = place.unmatched.iter().position(|seen| *seen == (hash, !is_event)) {
        place.unmatched.remove(at);
        return;
    }
    place.unmatched.insert(0, (hash, is_event));
    place.unmatched.truncate(MAX_UNMATCHED);
    place.messages += 1;
    let key = format!("{} {}", place.turn, place.messages);
    reading.say(speaker, &key, text.to_owned());
}
