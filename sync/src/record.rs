//! What goes into a replica and what comes out of it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{BodyHash, RecordId};

/// The largest payload, and the largest attachment, that a replica takes.
pub const MAX_PAYLOAD_BYTES: usize = 8 << 20;

/// A field of this name says what may be done with other records, so a replica that is catching up gets it before them.
pub const POLICY_FIELD: &str = "policy";

/// A record to store.
#[derive(Clone, Debug)]
pub struct NewRecord {
    /// From [`Replica::new_id`](crate::Replica::new_id) or [`RecordId::derive`].
    pub id: RecordId,
    /// Chooses which subscribers hear of it. It can never be erased.
    pub kind: &'static str,
    /// All of the record's text and metadata. It never changes.
    pub payload: Vec<u8>,
    /// The records that this one was made from. It is erased with any of them.
    pub sources: Vec<RecordId>,
}

/// The value of a mutable field. Between two values the greater one wins, on every node.
///
/// Automerge keeps every value for ever, so a field must never hold free text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Field {
    /// Unix milliseconds, raised past the value that this one replaced in case that clock ran ahead.
    pub at: i64,
    /// A keyword or an id.
    pub value: String,
}

/// Data computed from a payload, such as its vectors. It travels with the body and is erased with it,
/// but is not part of the digest: a node that lacks it can compute it again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attachment {
    /// Says what computed the data. A body has one attachment for each label.
    pub label: String,
    /// The data.
    #[serde(with = "serde_bytes")]
    pub data: Vec<u8>,
}

/// A stored record. Where several nodes created the same id, this is the twin with the lowest hash.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// Its id.
    pub id: RecordId,
    /// Tells twins apart.
    pub hash: BodyHash,
    /// As given in [`NewRecord`].
    pub kind: String,
    /// As given in [`NewRecord`].
    pub payload: Vec<u8>,
    /// The fields that have been set.
    pub fields: BTreeMap<String, Field>,
    /// Everything attached to this twin.
    pub attachments: Vec<Attachment>,
}

/// One local write.
#[derive(Clone, Debug)]
pub enum Write {
    /// Stores a record, unless its id is already held or was erased.
    Put(NewRecord),
    /// Sets a field, replacing every value that this node has seen.
    Edit {
        /// The record.
        id: RecordId,
        /// The field.
        name: String,
        /// Its new value.
        value: String,
    },
    /// Repeats an edit made earlier, as when reading an export. It loses to any later edit.
    Replay {
        /// The record.
        id: RecordId,
        /// The field.
        name: String,
        /// The value, with its original time.
        field: Field,
    },
    /// Erases a record, its twins and all that was derived from it, on every node and for good.
    Forget(RecordId),
}

/// What a [`Write`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It changed the replica.
    Written,
    /// The replica already held this.
    Unchanged,
    /// The record, or one of its sources, had been erased, so nothing was stored.
    Erased,
}

/// One item of the change feed.
#[derive(Clone, Debug)]
pub enum Event {
    /// The record is new, or its fields, its attachments or the twin that is shown have changed.
    Put(Record),
    /// The record is gone. Subscribers may also hear this of ids that they never saw.
    Erased(RecordId),
}
