//! The three things that a segment can say, and their form as flat Automerge keys.
//!
//! | Key | Value |
//! |---|---|
//! | `<id>` | [`Entry`] |
//! | `<id>.<field>` | [`Field`] |
//! | `<id>!` | empty: the tombstone |
//!
//! Keys are flat because two nodes that create the same nested map hide each other's data, and the
//! tombstone is a key of its own because a concurrent put would beat a delete.

use serde::{Deserialize, Serialize};
use serde_with::serde_as;

use crate::delta::BodyRef;
use crate::ids::BinaryId;
use crate::{BodyHash, Field, RecordId};

/// Says that a record exists, and nothing of what it holds.
#[serde_as]
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Entry {
    pub kind: String,
    pub hash: BodyHash,
    #[serde_as(as = "Vec<BinaryId>")]
    pub sources: Vec<RecordId>,
}

#[derive(Debug)]
pub(super) enum Item {
    Entry(RecordId, Entry),
    Field(RecordId, String, Field),
    Tombstone(RecordId),
}

impl Item {
    pub fn body(&self) -> Option<BodyRef> {
        match self {
            Self::Entry(id, entry) => Some(BodyRef { id: *id, hash: entry.hash }),
            _ => None,
        }
    }

    pub fn encode(&self) -> (String, Vec<u8>) {
        let (key, value) = match self {
            Self::Entry(id, entry) => (id.to_string(), postcard::to_stdvec(entry)),
            Self::Field(id, name, field) => (format!("{id}.{name}"), postcard::to_stdvec(field)),
            Self::Tombstone(id) => (format!("{id}!"), Ok(Vec::new())),
        };
        (key, value.expect("plain data serialises"))
    }

    pub fn decode(key: &str, value: &[u8]) -> Option<Self> {
        let (id, rest) = key.split_at_checked(16)?;
        let id = id.parse().ok()?;
        Some(match rest {
            "" => Self::Entry(id, postcard::from_bytes(value).ok()?),
            "!" => Self::Tombstone(id),
            _ => Self::Field(id, rest.strip_prefix('.')?.to_owned(), postcard::from_bytes(value).ok()?),
        })
    }
}
