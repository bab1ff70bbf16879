//! Whether a tenant's text may go to models that are not the owner's own. It replicates, since any member may be elected.

use mnemo_sync::{NewRecord, RecordId, Replica, Write};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Result;

pub const KIND: &str = "policy";
pub const FIELD: &str = mnemo_sync::POLICY_FIELD;

#[derive(
    Clone,
    Copy,
    PartialEq,
    Serialize,
    Deserialize,
    clap::ValueEnum,
    strum::Display,
    strum::EnumString,
    JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Models {
    Any,
    Local,
}

/// The body of `POST /policy`, and the answer.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Policy {
    pub models: Models,
}

pub fn id() -> RecordId {
    RecordId::derive("mnemo tenant policy 1", [&b""[..]])
}

pub fn put() -> Write {
    Write::Put(NewRecord { id: id(), kind: KIND, payload: b"{}".into(), sources: Vec::new() })
}

/// In doubt, nothing leaves.
pub fn get(replica: &Replica) -> Policy {
    let is_open =
        |field: Option<mnemo_sync::Field>| field.is_none_or(|it| it.value.parse() == Ok(Models::Any));
    Policy { models: if replica.field(id(), FIELD).is_ok_and(is_open) { Models::Any } else { Models::Local } }
}

pub fn set(replica: &Replica, policy: Policy) -> Result<Policy> {
    replica.append(vec![
        put(),
        Write::Edit { id: id(), name: FIELD.into(), value: policy.models.to_string() },
    ])?;
    Ok(policy)
}

pub fn allows_remote(replica: &Replica) -> bool {
    get(replica).models == Models::Any
}
