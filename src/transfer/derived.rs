//! Dreams, summaries, the passport, the marks of work done and the tenant's policy, as lines of an export.

use std::collections::BTreeMap;

use mnemo_sync::{Field, Record, RecordId, Write};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::compact::Summary;
use crate::derived::Derived;
use crate::derived::pass::Pass;
use crate::dream::{Dream, Line};
use crate::error::{Error, Result};
use crate::llm::policy;
use crate::passport;

pub const KINDS: [&str; 6] =
    [passport::Entry::KIND, Pass::KIND, Summary::KIND, Dream::KIND, Line::KIND, policy::KIND];

#[derive(Serialize, Deserialize)]
pub struct Carried {
    record_id: RecordId,
    kind: String,
    body: Value,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    edits: BTreeMap<String, Field>,
}

impl Carried {
    pub fn of(record: &Record) -> Option<Self> {
        let body = KINDS.contains(&&*record.kind).then(|| serde_json::from_slice(&record.payload).ok())??;
        Some(Self { record_id: record.id, kind: record.kind.clone(), body, edits: record.fields.clone() })
    }

    pub fn writes(mut self) -> Result<Vec<Write>> {
        fn put<T: Derived>(carried: Carried) -> Result<Vec<Write>> {
            Ok(vec![
                serde_json::from_value::<T>(carried.body)
                    .map_err(|error| Error::in_field("body", error))?
                    .put(carried.record_id),
            ])
        }
        crate::redact::redact_json(&mut self.body);
        match &*self.kind {
            passport::Entry::KIND => put::<passport::Entry>(self),
            Pass::KIND => put::<Pass>(self),
            Summary::KIND => put::<Summary>(self),
            Dream::KIND => put::<Dream>(self),
            Line::KIND => put::<Line>(self),
            policy::KIND => {
                let field = self
                    .edits
                    .remove(policy::FIELD)
                    .filter(|field| field.value.parse::<policy::Models>().is_ok());
                let field = field.ok_or_else(|| Error::in_field("edits", "not a known policy"))?;
                Ok(vec![policy::put(), Write::Replay { id: policy::id(), name: policy::FIELD.into(), field }])
            }
            _ => Err(Error::in_field("kind", "not a known kind of record")),
        }
    }
}
