//! Claude Code: `projects/<slug>/<session>.jsonl`.

use serde_json::Value;

use super::{Reading, Speaker, blocks, joined, str_of, texts, without_wrappers};

const BOOKKEEPING: &str = "system summary ai-title custom-title progress queue-operation file-history-snapshot \
    last-prompt mode permission-mode agent-name pr-link worktree-state frame-link started result relocated bridge-session";
const NOT_SAID: [&str; 4] =
    ["isSidechain", "isCompactSummary", "isVisibleInTranscriptOnly", "isApiErrorMessage"];
const INJECTED: [&str; 8] = [
    "<bash-std",
    "<command-name>",
    "<command-message>",
    "<local-command-",
    "<task-notification>",
    "[Request interrupted",
    "Stop hook feedback:",
    "This session is being continued",
];

pub(super) fn is_bookkeeping(record: &Value) -> bool {
    BOOKKEEPING.split(' ').any(|kind| record["type"] == kind)
}

pub(super) fn read(reading: &mut Reading<'_>, record: &Value) -> bool {
    if NOT_SAID.iter().any(|flag| record[flag] == true) {
        return true;
    }
    let talk = &mut *reading.talk;
    talk.session = talk.session.take().or_else(|| record["sessionId"].as_str().map(str::to_owned));
    let dir = record["cwd"].as_str().or(record["project"].as_str());
    talk.latest_dir = dir.map(str::to_owned).or(talk.latest_dir.take());
    talk.dir = talk.dir.take().or_else(|| talk.latest_dir.clone());
    // A fork copies both, under another session id.
    let key = format!("{} {}", str_of(&record["uuid"]), str_of(&record["timestamp"]));
    let content = &record["message"]["content"];
    match str_of(&record["type"]) {
        "user" => {
            for result in blocks(content).iter().filter(|block| block["type"] == "tool_result") {
                let failure = (result["is_error"] == true).then(|| joined(texts(&result["content"])));
                reading.outcome(result["tool_use_id"].as_str(), failure);
            }
            prompt(reading, &key, record, content);
        }
        "attachment" if record["attachment"]["type"] == "queued_command" => {
            prompt(reading, &key, &record["attachment"], &record["attachment"]["prompt"]);
            return true;
        }
        "assistant" if record["isMeta"] == true || record["message"]["model"] == "<synthetic>" => {}
        "assistant" => {
            reading.say(Speaker::Assistant, &key, joined(texts(content)));
            for call in blocks(content).iter().filter(|block| block["type"] == "tool_use") {
                reading.call(call["id"].as_str(), &key, str_of(&call["name"]), &call["input"]);
            }
        }
        "tool_use" => {
            reading.call(None, &key, str_of(&record["name"]), &record["input"]);
            return true;
        }
        "tool_result" => {
            reading.outcome(None, None);
            return true;
        }
        kind => return kind == "attachment" || is_bookkeeping(record),
    }
    !content.is_null()
}

fn prompt(reading: &mut Reading<'_>, key: &str, record: &Value, content: &Value) {
    let notices = [&record["origin"]["kind"], &record["commandMode"]];
    if record["isMeta"] != true
        && record["promptSource"] != "system"
        && notices.iter().all(|it| *it != "task-notification")
    {
        let parts = texts(content).map(|text| without_wrappers(text.into()));
        let typed =
            Vec::from_iter(parts.filter(|text| !INJECTED.iter().any(|start| text.starts_with(start))));
        reading.say(Speaker::Person, key, typed.join("\n"));
    }
}
