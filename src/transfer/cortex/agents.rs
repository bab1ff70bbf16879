//! An agent's memories and trajectories.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Ids, children, id_of, json_file, json_lines, time_in};
use crate::transfer::source::Sink;

const KEPT: [&str; 6] =
    ["session_id", "key_facts", "projects_referenced", "decisions_made", "additional_tags", "category"];
/// A caller's own time is kept as a tag if it is further than this from that of the save.
const SAME_TIME: jiff::SignedDuration = jiff::SignedDuration::from_hours(1);

#[derive(Default)]
pub struct Memories(pub Vec<Stored>);

pub struct Stored {
    pub agent: String,
    pub id: String,
    pub file: PathBuf,
    pub time: Timestamp,
    pub fields: Value,
}

impl Memories {
    pub fn gather(&mut self, agent: &str, dir: &Path, sink: &mut impl Sink) -> Result<()> {
        for file in children(dir, ".json") {
            let read = || {
                let fields = json_file(&file)?;
                let has = |name: &&str| ![json!(null), json!(""), json!([])].contains(&fields[*name]);
                ensure!(["summary", "key_facts", "decisions_made"].iter().any(has), "it has no text");
                let changed = Timestamp::try_from(file.metadata()?.modified()?)?;
                Ok((
                    time_in(&fields["created_at"]).or(time_in(&fields["timestamp"])).unwrap_or(changed),
                    fields,
                ))
            };
            let Some((time, fields)) = sink.or_refuse(&file, read())? else { continue };
            let stem = file.file_stem().unwrap_or_default().to_string_lossy();
            self.0.push(Stored {
                agent: agent.to_owned(),
                id: fields["id"].as_str().unwrap_or(&stem).to_owned(),
                time,
                fields,
                file,
            });
        }
        Ok(())
    }

    /// Of those that share an id, the oldest keeps it, so that later saves do not change a second import.
    pub fn ids(&mut self) -> Ids {
        self.0.sort_by(|a, b| (a.time, &a.agent).cmp(&(b.time, &b.agent)));
        let (mut ids, mut taken) = (Ids::new(), BTreeSet::new());
        for Stored { agent, id, .. } in &self.0 {
            ids.entry((agent.clone(), id.clone())).or_insert_with(|| {
                id.parse().ok().filter(|id| taken.insert(*id)).unwrap_or(id_of(&[agent, id]))
            });
        }
        ids
    }

    pub fn send(self, ids: &Ids, sink: &mut impl Sink) -> Result<()> {
        for Stored { agent, id, file, time, fields } in self.0 {
            let new = |old: &Value| ids.get(&(agent.clone(), old.as_str()?.to_owned())).copied();
            let mut memory = json!({
                "memory_id": new(&json!(id)), "remap": true, "agent_id": agent, "timestamp": time, "saved_at": time,
                "summary": fields["summary"].as_str().unwrap_or_default(), "source": fields["source"].as_str().unwrap_or("migrated"),
                "category_guessed": fields["classified_by"] == "regex" || fields["needs_reclassification"] == true,
                "derived_from": Vec::from_iter(fields["derived_from"].as_array().into_iter().flatten().filter_map(new)),
            });
            KEPT.into_iter().for_each(|name| memory[name] = fields[name].clone());
            let told =
                time_in(&fields["timestamp"]).filter(|told| told.duration_since(time).abs() > SAME_TIME);
            if let Some(told) = told {
                let tags = memory["additional_tags"].as_array().cloned().unwrap_or_default();
                memory["additional_tags"] =
                    tags.into_iter().chain([json!(format!("timestamp:{told}"))]).collect();
            }
            if fields["superseded_by"].as_str().is_some_and(|by| !by.is_empty()) {
                let state =
                    new(&fields["superseded_by"]).map_or("retracted".into(), |by| format!("superseded:{by}"));
                memory["edits"] = json!({"state": {"at": time_in(&fields["superseded_at"]).unwrap_or(time).as_millisecond(), "value": state}});
            }
            sink.add("memories", &file, 1, &memory)?;
        }
        Ok(())
    }
}

pub fn trajectories(agent: &str, store: &Path, sink: &mut impl Sink) -> Result<()> {
    for file in children(&store.join("trajectories"), ".jsonl") {
        for (line, fields) in json_lines(&file, sink)? {
            let time = time_in(&fields["created_at"]).or(time_in(&fields["timestamp"]));
            let id = id_of(&[agent, &fields["id"].as_str().map_or(fields.to_string(), str::to_owned)]);
            match serde_json::from_value::<crate::trajectory::Trajectory>(fields) {
                Err(error) => sink.take("trajectories", &file, line, Err(error.to_string()))?,
                Ok(it) => {
                    let memory = json!({
                        "memory_id": id, "agent_id": agent, "timestamp": time, "saved_at": time, "summary": it.task_description,
                        "key_facts": it.searched(), "additional_tags": [it.task_type], "category": "decision", "trajectory": it,
                    });
                    sink.add("trajectories", &file, line, &memory)?;
                }
            }
        }
    }
    Ok(())
}

/// Entries of the cache that have no memory behind them exist nowhere else.
pub fn cached(agent: &str, store: &Path, sink: &mut impl Sink) -> Result<()> {
    let file = store.join("cache/l2/index.json");
    let entries = if file.exists() {
        sink.or_refuse(&file, json_file(&file))?.unwrap_or_default()
    } else {
        Value::Null
    };
    for (number, entry) in (1..)
        .zip(entries.as_array().into_iter().flatten())
        .filter(|(_, it)| it["metadata"]["memory_id"].is_null())
    {
        let memory = json!({"agent_id": agent, "summary": entry["content"], "timestamp": time_in(&entry["created_at"]), "source": "migrated"});
        sink.add("memories", &file, number, &memory)?;
    }
    Ok(())
}
