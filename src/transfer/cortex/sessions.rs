//! Conversations, as logs.

use std::path::Path;

use anyhow::{Context, Result};
use rusqlite::types::Value as Cell;
use serde_json::{Value, json};

use super::{children, json_file, json_lines, name_of, open_copy, time_in};
use crate::capture::sessions::Exchange;
use crate::capture::{ASSISTANT, TOOL, USER};
use crate::transfer::source::Sink;

fn log(agent: &str, session: &str, time: &Value, mut fields: Value) -> Value {
    (fields["agent_id"], fields["session_id"], fields["timestamp"]) =
        (json!(agent), json!(session), json!(time_in(time)));
    (fields["category"], fields["source"]) = (json!("session_log"), json!("tool"));
    fields
}

pub fn read(agent: &str, dir: &Path, sink: &mut impl Sink) -> Result<()> {
    for file in ["hot", "warm", "cold"].into_iter().flat_map(|tier| children(&dir.join(tier), "")) {
        let name = name_of(&file);
        if let Some(session) = name.trim_end_matches(".gz").strip_suffix(".jsonl") {
            for (line, fields) in
                json_lines(&file, sink)?.into_iter().filter(|(_, it)| it["_type"] != "session_start")
            {
                let text = |name: &str| fields[name].as_str().unwrap_or_default();
                let (draft, _) =
                    Exchange::texts(text("prompt"), text("response"), Some(fields["metadata"].clone()));
                let texts = json!({"summary": draft.summary, "key_facts": draft.key_facts, "additional_tags": draft.additional_tags});
                sink.add("exchanges", &file, line, &log(agent, session, &fields["timestamp"], texts))?;
            }
        } else if let Some(session) = name.strip_suffix(".json") {
            let fields = sink.or_refuse(&file, json_file(&file))?.unwrap_or_default();
            // One in brackets says only that summarising failed.
            let summary = fields["summary"]
                .as_str()
                .map(str::trim)
                .filter(|it| !(it.starts_with('[') && it.ends_with(']')))
                .unwrap_or_default();
            if !summary.is_empty() || !fields["key_facts"][0].is_null() {
                let texts = json!({"summary": summary, "key_facts": fields["key_facts"], "additional_tags": ["session_summary"]});
                sink.add(
                    "session summaries",
                    &file,
                    1,
                    &log(agent, session, &fields["last_exchange"], texts),
                )?;
            }
        }
    }
    Ok(())
}

/// The messages in the database of Mnemo Cortex 2. Its summaries are made anew from them.
pub fn old_messages(path: &Path, scratch: &Path, sink: &mut impl Sink) -> Result<()> {
    let select = "SELECT coalesce(agent_id, 'default'), coalesce(session_id, ''), role, content, m.created_at FROM messages m \
        JOIN conversations USING (conversation_id) ORDER BY conversation_id, seq";
    let db = open_copy(path, scratch)?;
    let mut select = db
        .prepare(select)
        .with_context(|| format!("{} is not a database of Mnemo Cortex 2", path.display()))?;
    let (mut rows, mut number) = (select.query([])?, 0);
    while let Some(row) = rows.next()? {
        let [agent, session, role, content]: [String; 4] =
            [row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?];
        let speaker = [("user", USER), ("assistant", ASSISTANT)]
            .into_iter()
            .find(|(name, _)| *name == role)
            .map_or(TOOL, |it| it.1);
        let time = match row.get(4)? {
            Cell::Text(text) => json!(text),
            Cell::Real(seconds) => json!(seconds),
            Cell::Integer(seconds) => json!(seconds),
            _ => Value::Null,
        };
        number += 1;
        sink.add(
            "messages",
            path,
            number,
            &log(&agent, &session, &time, json!({"summary": format!("{speaker}{content}")})),
        )?;
    }
    Ok(())
}
