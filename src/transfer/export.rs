//! Writes out all that a tenant holds, hidden memories and refused assertions too.

use std::collections::BTreeMap;

use mnemo_sync::{Cursor, Field, Record, RecordId};
use serde::Serialize;

use crate::error::{Error, Result};
use crate::facts::assertion::{self, Assertion};
use crate::memory::{Memory, record};
use crate::node::Tenant;

#[derive(Serialize)]
#[serde(untagged)]
enum Line {
    Header {
        mnemo_export: u32,
    },
    Memory {
        memory_id: RecordId,
        #[serde(flatten)]
        memory: Memory,
        #[serde(skip_serializing_if = "BTreeMap::is_empty")]
        edits: BTreeMap<String, Field>,
    },
    Assertion {
        assertion_id: RecordId,
        assertion: Assertion,
    },
}

/// An export under way.
pub struct Export {
    started: bool,
    kinds: Vec<&'static str>,
    cursor: Cursor,
}

impl Default for Export {
    fn default() -> Self {
        Self { started: false, kinds: vec![assertion::KIND, record::KIND], cursor: Cursor::default() }
    }
}

impl Export {
    /// The next few megabytes; none at the end.
    pub fn next_lines(&mut self, tenant: &Tenant) -> Result<Option<Vec<u8>>> {
        if !std::mem::replace(&mut self.started, true) {
            return Ok(Some(written([Line::Header { mnemo_export: super::FORMAT }])));
        }
        while let Some(kind) = self.kinds.last() {
            let records = tenant.replica.page(kind, &mut self.cursor)?;
            if !records.is_empty() {
                return Ok(Some(written(records.into_iter().map(line).collect::<Result<Vec<_>>>()?)));
            }
            self.kinds.pop();
            self.cursor = Cursor::default();
        }
        Ok(None)
    }
}

fn line(record: Record) -> Result<Line> {
    if let Some(memory) = Memory::read_body(&record) {
        return Ok(Line::Memory { memory_id: record.id, memory, edits: record.fields });
    }
    let unreadable =
        || Error::Unavailable(format!("record {} needs a newer mnemo; upgrade, then export", record.id));
    Ok(Line::Assertion {
        assertion_id: record.id,
        assertion: Assertion::read(&record).ok_or_else(unreadable)?,
    })
}

fn written(lines: impl IntoIterator<Item = Line>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for line in lines {
        serde_json::to_writer(&mut bytes, &line).expect("plain data serialises");
        bytes.push(b'\n');
    }
    bytes
}
