//! Facts. Their history is told again as assertions, which end in the value that the original holds.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::Row;
use serde_json::json;

use super::{Ids, id_of, open_copy};
use crate::facts::Confidence;
use crate::facts::assertion::Credit;
use crate::facts::retell::{Step, retell};
use crate::transfer::source::Sink;

const NO_EVIDENCE: &str = "the history of Mnemo Cortex";
/// Each gives an entity, an attribute, a value, a confidence, a time, an agent, a reason or evidence, and a memory.
const HISTORY: &str = "SELECT entity, attribute, new_value, new_confidence, changed_at, changed_by, reason, NULL FROM fact_history ORDER BY id";
const PRESENT: &str = "SELECT entity, attribute, value, confidence, last_updated, source_agent, evidence_source, source_memory_id FROM facts";

fn step(row: &Row<'_>, ids: &Ids) -> rusqlite::Result<((String, String), Step)> {
    let text = |at: usize| row.get::<_, Option<String>>(at);
    let (agent, memory) = (text(5)?, text(7)?);
    let own = agent.clone().zip(memory.clone()).and_then(|key| ids.get(&key));
    let step = Step {
        value: text(2)?.unwrap_or_default(),
        confidence: text(3)?.and_then(|it| it.parse().ok()).unwrap_or(Confidence::HighProbability),
        at: Timestamp::from_microsecond((row.get::<_, Option<f64>>(4)?.unwrap_or_default() * 1e6) as i64)
            .unwrap_or_default(),
        evidence: text(6)?.unwrap_or_default(),
        by: Credit { memory: own.map(ToString::to_string).or(memory), agent },
        was_refused: false,
    };
    Ok(((row.get(0)?, row.get(1)?), step))
}

pub fn read(path: &Path, scratch: &Path, ids: &Ids, sink: &mut impl Sink) -> Result<()> {
    let rows = || {
        let db = open_copy(path, scratch)?;
        let all = |select| {
            db.prepare(select)?.query_map([], |row| step(row, ids))?.collect::<rusqlite::Result<Vec<_>>>()
        };
        Ok((all(PRESENT)?, all(HISTORY).map_err(Into::into)))
    };
    let Some((present, history)) = (if path.exists() { sink.or_refuse(path, rows())? } else { None }) else {
        return Ok(());
    };
    let mut pasts = BTreeMap::<_, Vec<_>>::new();
    for (key, step) in sink.or_refuse(path, history)?.unwrap_or_default() {
        let evidence = step
            .evidence
            .strip_prefix("demote: ")
            .map_or(NO_EVIDENCE.into(), |reason| format!("demoted: {reason}"));
        pasts.entry(key).or_default().push(Step {
            was_refused: step.evidence.starts_with("rejected"),
            evidence,
            ..step
        });
    }
    for (number, (key, now)) in (1..).zip(present) {
        let name = |at: usize, step: &Step| {
            id_of(&["fact", &key.0, &key.1, &at.to_string(), &step.at.to_string(), &step.value])
        };
        match retell(&key.0, &key.1, pasts.remove(&key).unwrap_or_default(), now, name) {
            Err(error) => sink.take("facts", path, number, Err(error.to_string()))?,
            Ok(assertions) => {
                for (at, (id, assertion)) in assertions.into_iter().enumerate() {
                    let what = if at == 0 { "facts" } else { "changes to facts" };
                    sink.add(what, path, number, &json!({"assertion_id": id, "assertion": assertion}))?;
                }
            }
        }
    }
    Ok(())
}
