//! OpenClaw: the lines of `sessions/<id>.jsonl`, which its SQLite store holds as rows.

use serde_json::Value;

use super::{Reading, Speaker, blocks, joined, str_of, texts, without_wrappers};

const BOOKKEEPING: &str = "compaction branch_summary custom custom_message model_change thinking_level_change \
    session_info label reset leaf";

pub(super) fn read(reading: &mut Reading<'_>, record: &Value) -> bool {
    match str_of(&record["type"]) {
        "session" => {
            reading.talk.session = record["id"].as_str().map(str::to_owned);
            reading.talk.dir = record["cwd"].as_str().map(str::to_owned);
            true
        }
        // An upgrade gives old entries ids, so only the time tells messages apart in both versions.
        "message" => message(
            reading,
            record["timestamp"].as_str().unwrap_or(str_of(&record["id"])),
            &record["message"],
        ),
        kind => BOOKKEEPING.split(' ').any(|it| it == kind),
    }
}

fn message(reading: &mut Reading<'_>, key: &str, message: &Value) -> bool {
    let text = joined(texts(&message["content"]));
    let is_echo = message["provider"] == "openclaw"
        && matches!(str_of(&message["model"]), "delivery-mirror" | "gateway-injected");
    match str_of(&message["role"]) {
        "user" if matches!(str_of(&message["provenance"]["kind"]), "inter_session" | "internal_system") => {}
        "user" if text.contains("HEARTBEAT_OK") && text.contains("HEARTBEAT.md") => {}
        "user" => reading.say(Speaker::Person, key, without_metadata(&without_wrappers(text)).to_owned()),
        "assistant" if is_echo || ["HEARTBEAT_OK", "NO_REPLY"].contains(&text.trim()) => {}
        "assistant" => {
            reading.say(Speaker::Assistant, key, text);
            for call in blocks(&message["content"]).iter().filter(|block| block["type"] == "toolCall") {
                reading.call(call["id"].as_str(), key, str_of(&call["name"]), &call["arguments"]);
            }
        }
        "toolResult" => {
            let has_failed = message["isError"] == true
                || message["details"]["exitCode"].as_i64().is_some_and(|code| code != 0);
            reading.outcome(message["toolCallId"].as_str(), has_failed.then_some(text));
        }
        role => {
            return ["bashExecution", "custom", "system", "compactionSummary", "branchSummary"]
                .contains(&role);
        }
    }
    true
}

/// Drops the fenced blocks, each titled `… (untrusted metadata)`, that come before what a person wrote.
fn without_metadata(mut text: &str) -> &str {
    while text.lines().next().is_some_and(|title| title.contains("(untrusted metadata)"))
        && let Some(rest) = text.splitn(3, "```").nth(2)
    {
        text = rest.trim_start();
    }
    text
}
