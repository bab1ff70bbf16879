//! Writes out all that a tenant holds, hidden memories and refused assertions too.

use std::collections::BTreeMap;

use mnemo_sync::{Cursor, Field, Record, RecordId, TenantName};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::derived::{self, Carried};
use crate::agent::AgentId;
use crate::error::{Error, Result};
use crate::facts::assertion::{self, Assertion};
use crate::memory::{Memory, record};
use crate::node::Tenant;

#[derive(Serialize)]
#[serde(untagged)]
enum Line {
    Header {
        mnemo_export: u32,
        tenant: TenantName,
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
    Derived(Carried),
}

/// The query of `GET /export`.
#[derive(Deserialize, JsonSchema)]
pub struct ExportRequest {
    /// Only this agent's memories, and no facts, which belong to the whole tenant.
    agent_id: Option<AgentId>,
}

/// An export under way.
pub struct Export {
    agent: Option<AgentId>,
    started: bool,
    kinds: Vec<&'static str>,
    cursor: Cursor,
}

impl Export {
    pub fn new(ExportRequest { agent_id: agent }: ExportRequest) -> Self {
        let common = derived::KINDS.into_iter().chain([assertion::KIND]).filter(|_| agent.is_none());
        let kinds = common.chain([record::KIND]).collect();
        Self { agent, started: false, kinds, cursor: Cursor::default() }
    }

    /// The next few megabytes; none at the end.
    pub fn next_lines(&mut self, tenant: &Tenant) -> Result<Option<Vec<u8>>> {
        if !std::mem::replace(&mut self.started, true) {
            return Ok(Some(written([Line::Header {
                mnemo_export: super::FORMAT,
                tenant: tenant.name().clone(),
            }])));
        }
        while let Some(kind) = self.kinds.last() {
            let records = tenant.replica.page(kind, &mut self.cursor)?;
            if !records.is_empty() {
                let mut lines = records.into_iter().map(line).collect::<Result<Vec<_>>>()?;
                if let Some(agent) = &self.agent {
                    lines.retain(
                        |line| matches!(line, Line::Memory { memory, .. } if memory.agent_id == *agent),
                    );
                }
                return Ok(Some(written(lines)));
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
    if let Some(carried) = Carried::of(&record) {
        return Ok(Line::Derived(carried));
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
