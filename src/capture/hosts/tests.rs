use serde_json::{Value, json};

use super::{Conversation, Turn};

fn turns(records: &[Value]) -> Vec<Turn> {
    let (mut talk, mut turns) = (Conversation::default(), Vec::new());
    for record in records {
        // As across a restart.
        if talk.is_settled() {
            talk = serde_json::from_value(json!(talk)).unwrap();
        }
        assert!(talk.read(record, &mut turns), "{record}");
    }
    turns
}

fn texts(records: &[Value]) -> Vec<String> {
    turns(records).into_iter().skip(1).map(|turn| turn.text).collect()
}

#[test]
fn claude_code_gives_what_was_said_and_done_and_nothing_injected() {
    let line =
        |kind: &str, content: Value| json!({"type": kind, "sessionId": "s", "message": {"content": content}});
    let flagged = |flag: &str| json!({"type": "user", "sessionId": "s", flag: true, "message": {"content": "injected"}});
    let call = |id: &str, name: &str| json!({"type": "tool_use", "id": id, "name": name, "input": {"command": "make"}});
    let result = |id: &str, failed: bool| json!({"type": "tool_result", "tool_use_id": id, "is_error": failed, "content": "no rule"});
    let records = [
        json!({"type": "file-history-snapshot"}),
        line(
            "user",
            json!(format!(
                "<system-reminder>injected</system-reminder>{} Fix it",
                crate::brief::marked("injected")
            )),
        ),
        line("user", json!("<command-name>/clear</command-name>")),
        flagged("isMeta"),
        flagged("isSidechain"),
        flagged("isCompactSummary"),
        line(
            "assistant",
            json!([{"type": "thinking", "thinking": "injected"}, {"type": "text", "text": "On it"}, call("a", "Bash"), call("b", "Bash"), call("c", "mcp__mnemo__mnemo_recall")]),
        ),
        line("user", json!([result("c", true), result("b", true), result("a", false)])),
        json!({"type": "attachment", "sessionId": "s", "attachment": {"type": "queued_command", "prompt": "And test"}}),
        json!({"type": "assistant", "sessionId": "s", "message": {"model": "<synthetic>", "content": "injected"}}),
    ];
    assert_eq!(
        texts(&records),
        [
            "User: Fix it",
            "Assistant: On it",
            "Tool: Bash make → failed: no rule",
            "Tool: Bash make → ok",
            "User: And test"
        ]
    );
}

#[test]
fn codex_gives_each_message_once_in_either_encoding_and_a_fork_repeats_the_ids() {
    let event = |payload: Value| json!({"type": "event_msg", "payload": payload});
    let item = |role: &str, text: &str| json!({"type": "response_item", "payload": {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}});
    let paged = |kind: &str, block: &str, text: &str| {
        event(
            json!({"type": "item_completed", "turn_id": "t2", "item": {"type": kind, "content": [{"type": block, "text": text}]}}),
        )
    };
    let mut records = vec![
        json!({"type": "session_meta", "payload": {"id": "parent", "source": "cli"}}),
        item("developer", "injected"),
        item("user", "<environment_context>injected</environment_context>"),
        item("user", "yes"),
        event(
            json!({"type": "user_message", "message": "# Context: injected\n## My request for Codex:\nyes"}),
        ),
        json!({"type": "response_item", "payload": {"type": "function_call", "call_id": "c", "name": "shell", "arguments": "{\"command\": [\"ls\", \"x\"]}"}}),
        json!({"type": "response_item", "payload": {"type": "function_call_output", "call_id": "c", "output": "Exit code: 2"}}),
        json!({"type": "compacted", "payload": {"message": "injected"}}),
        paged("UserMessage", "text", "yes"),
        paged("AgentMessage", "Text", "Done"),
        item("assistant", "Done"),
    ];
    assert_eq!(
        texts(&records),
        ["User: yes", "Tool: shell ls x → failed: Exit code: 2", "User: yes", "Assistant: Done"]
    );
    let ids = |records: &[Value]| Vec::from_iter(turns(records).into_iter().skip(1).map(|turn| turn.id));
    let parents = ids(&records);
    records[0]["payload"] = json!({"id": "fork", "forked_from_id": "parent"});
    assert!(ids(&records) == parents && parents[0] != parents[2]);
    records[0]["payload"]["source"] = json!({"subagent": "review"});
    assert!(turns(&records).is_empty());
}

#[test]
fn openclaw_gives_no_heartbeats_echoes_or_metadata() {
    let line = |message: Value| json!({"type": "message", "message": message});
    let records = [
        json!({"type": "session", "id": "s"}),
        line(
            json!({"role": "user", "content": "Conversation info (untrusted metadata):\n```json\n{}\n```\n<relevant-memories>injected</relevant-memories>\nHello"}),
        ),
        line(json!({"role": "user", "content": "Read HEARTBEAT.md. If all is well, reply HEARTBEAT_OK."})),
        line(json!({"role": "assistant", "content": "HEARTBEAT_OK"})),
        line(
            json!({"role": "assistant", "provider": "openclaw", "model": "delivery-mirror", "content": "injected"}),
        ),
        line(json!({"role": "user", "provenance": {"kind": "inter_session"}, "content": "injected"})),
        line(
            json!({"role": "assistant", "content": [{"type": "toolCall", "id": "a", "name": "read", "arguments": {"path": "/x"}}]}),
        ),
        line(json!({"role": "user", "content": "Stop"})),
    ];
    assert_eq!(texts(&records), ["User: Hello", "Tool: read /x → no result", "User: Stop"]);
}
