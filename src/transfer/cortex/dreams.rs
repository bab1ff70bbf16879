//! Each dream becomes a memory of the agent `dreamer`, and the latest is the brief until the next night.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::agents::Memories;
use super::{Ids, children, id_of, name_of, time_in};
use crate::derived::statements::News;
use crate::transfer::source::{Sink, text_of};

const DREAMER: &str = "dreamer";
const MAX_LINES: usize = 200;
const IDS_PER_MARK: usize = 8192;

fn section_of(heading: &str) -> News {
    let cues = [
        ("decision", News::Decision),
        ("open", News::Open),
        ("block", News::Open),
        ("lesson", News::Lesson),
        ("cross", News::Link),
        ("connection", News::Link),
    ];
    cues.into_iter()
        .find(|(cue, _)| heading.to_lowercase().contains(cue))
        .map_or(News::Done, |(_, section)| section)
}

pub fn read(dir: &Path, memories: &mut Memories, ids: &Ids, sink: &mut impl Sink) -> Result<()> {
    // The original stores each dream twice. The copy with a category is kept.
    let said = |it: &super::agents::Stored| {
        it.fields["summary"].as_str().map(|text| text.trim().to_owned()).filter(|_| it.agent == DREAMER)
    };
    let mut held =
        BTreeSet::from_iter(memories.0.iter().filter(|it| !it.fields["category"].is_null()).filter_map(said));
    memories.0.retain(|it| !it.fields["category"].is_null() || said(it).is_none_or(|text| held.insert(text)));

    let mut latest = None;
    for file in children(dir, ".md") {
        let Some(day) = time_in(&json!(name_of(&file).trim_end_matches(".md"))) else { continue };
        let Some(text) = sink.or_refuse(&file, text_of(&file))? else { continue };
        let (id, changed) = (id_of(&["dream", &text]), Timestamp::try_from(file.metadata()?.modified()?)?);
        // A file that was copied has lost its time.
        let at = Some(changed).filter(|it| it.duration_since(day).abs().as_hours() < 36).unwrap_or(day);
        let stored = memories
            .0
            .iter()
            .find(|it| said(it).as_deref() == Some(text.trim()))
            .map(|it| ids[&(it.agent.clone(), it.id.clone())]);
        if stored.is_none() {
            let memory = json!({"memory_id": id, "agent_id": DREAMER, "summary": text.trim(), "timestamp": at, "source": "migrated", "category": "session_log", "additional_tags": ["dream"]});
            sink.add("dreams", &file, 1, &memory)?;
        }
        latest = Some((file, stored.unwrap_or(id), at, text));
    }
    let Some((file, source, at, text)) = latest else { return Ok(()) };
    let mut record = |kind: &str, name: &str, body: Value| {
        let id = id_of(&[kind, &source.to_string(), name]);
        sink.add("parts of the latest brief", &file, 1, &json!({"record_id": id, "kind": kind, "body": body}))
            .map(|()| id)
    };
    let (mut section, mut lines) = (News::Done, Vec::new());
    for line in
        text.lines().map(str::trim).filter(|line| line.contains(char::is_alphanumeric)).take(MAX_LINES)
    {
        if line.starts_with('#') {
            section = section_of(line);
            continue;
        }
        let (text, worth) =
            (line.trim_start_matches("- ").trim_start_matches("* "), 1.0 / (lines.len() + 1) as f32);
        let body = json!({"section": section, "text": text, "agents": [DREAMER], "when": at, "worth": worth, "by_llm": true, "cites": [source], "sources": [source]});
        lines.push(record("dream line", &lines.len().to_string(), body)?);
    }
    let (dreamt, node) = (
        Vec::from_iter(
            memories.0.iter().filter(|it| it.time <= at).map(|it| ids[&(it.agent.clone(), it.id.clone())]),
        ),
        "0".repeat(64),
    );
    let dream = json!({"at": at, "node": node, "model": "Mnemo Cortex", "memories": {DREAMER: 1}, "lines": lines, "follows": [], "keeps": [], "replaces": []});
    record("dream", "", dream)?;
    // Or the next dream would tell the whole past again.
    for (number, read) in dreamt.chunks(IDS_PER_MARK).enumerate() {
        record(
            "pass",
            &number.to_string(),
            json!({"work": "dream", "at": at, "by_llm": true, "read": read}),
        )?;
    }
    Ok(())
}
