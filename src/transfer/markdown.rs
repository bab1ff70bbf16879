//! A Markdown note as memories: one for each section under a heading of the first two levels.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use mnemo_sync::RecordId;
use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag};
use serde_json::{Value, json};

use super::source::{Sink, text_of};
use crate::input::time::When;

const MAX_FILE_BYTES: u64 = 64 << 20;

#[derive(Default)]
struct Note {
    /// With its keys in lower case.
    front: BTreeMap<String, Value>,
    /// Each with the line that it starts on.
    sections: Vec<(usize, String)>,
}

fn parse(text: &str) -> Note {
    let (mut note, mut starts, mut depth) = (Note::default(), vec![0], 0);
    for (event, range) in Parser::new_ext(text, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS).into_offset_iter()
    {
        match &event {
            Event::Start(Tag::MetadataBlock(_)) if text[..range.start].trim().is_empty() => {
                // What only looks like front matter stays part of the text.
                let Ok(front) = crate::input::from_yaml::<Option<BTreeMap<String, Value>>>(
                    text[range.clone()].trim().trim_matches(['-', '.']),
                ) else {
                    depth += 1;
                    continue;
                };
                note.front =
                    front.into_iter().flatten().map(|(key, value)| (key.to_lowercase(), value)).collect();
                starts[0] = range.end;
            }
            Event::Start(Tag::Heading { level, .. }) if depth == 0 && *level <= HeadingLevel::H2 => {
                starts.push(range.start)
            }
            _ => {}
        }
        depth += i32::from(matches!(event, Event::Start(_))) - i32::from(matches!(event, Event::End(_)));
    }
    starts.push(text.len());
    // A heading with nothing under it goes with the next section.
    let (mut from, mut line) = (starts[0], 1 + text[..starts[0]].matches('\n').count());
    for (start, end) in starts.iter().zip(&starts[1..]) {
        let has_text = text[*start..*end]
            .lines()
            .any(|line| !line.starts_with('#') && line.contains(char::is_alphanumeric));
        if (has_text || *end == text.len()) && !text[from..*end].trim().is_empty() {
            note.sections.push((line, text[from..*end].trim().to_owned()));
            (from, line) = (*end, line + text[from..*end].matches('\n').count());
        }
    }
    note
}

pub fn read(path: &Path, sink: &mut impl Sink) -> Result<()> {
    let open = || {
        ensure!(path.metadata()?.len() <= MAX_FILE_BYTES, "it is larger than 64 MiB");
        Ok((parse(&text_of(path)?), jiff::Timestamp::try_from(path.metadata()?.modified()?)?))
    };
    let Some((Note { front, sections }, changed)) = sink.or_refuse(path, open())? else { return Ok(()) };
    let [stem, name] =
        [path.file_stem(), path.file_name()].map(|it| it.unwrap_or_default().to_string_lossy());
    let field =
        |names: &[&str]| names.iter().find_map(|name| front.get(*name).filter(|it| !it.is_null())).cloned();
    let named_day = stem.get(..10).and_then(|day| day.parse::<When>().ok()).map(|day| day.start);
    let time = field(&["date", "created"]).unwrap_or(json!(named_day.unwrap_or(changed)));
    let tags = match field(&["tags"]) {
        Some(Value::String(tags)) => tags.split(',').map(|tag| json!(tag.trim())).collect(),
        tags => tags.and_then(|tags| tags.as_array().cloned()).unwrap_or_default(),
    };
    let labels = Vec::from_iter(tags.into_iter().chain(field(&["title"])).chain([json!(name)]));
    for (line, summary) in sections {
        let identity = json!([summary, labels, field(&["project"])]).to_string();
        let memory = json!({
            "memory_id": RecordId::derive("mnemo imported note 1", [identity.as_bytes()]), "remap": true, "summary": summary, "timestamp": time,
            "additional_tags": labels, "projects_referenced": field(&["project"]), "category": field(&["category"]), "source": "migrated",
        });
        sink.add("notes", path, line, &memory)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sections_start_at_headings_outside_code() {
        let note = parse(
            "---\nTags: [a]\n---\n# Title\n\n## One\ntext\n```\n# code\n```\n### Deep\nmore\n## Two\nend",
        );
        assert_eq!(note.front["tags"], json!(["a"]));
        let sections = Vec::from_iter(note.sections.iter().map(|(_, text)| &**text));
        assert_eq!(sections, ["# Title\n\n## One\ntext\n```\n# code\n```\n### Deep\nmore", "## Two\nend"]);
    }
}
