//! What one replica has and another lacks, in the form in which it travels.

use std::marker::PhantomData;

use serde::de::{self, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_with::serde_as;

use crate::ids::BinaryId;
use crate::{Attachment, BodyHash, RecordId, SegmentId};

/// Empty ones take many times more room in memory than on the wire, so their number is limited too.
const MAX_BODIES: usize = 1 << 15;
const MAX_ATTACHMENTS: usize = 16;

/// The hash of an Automerge change.
pub(crate) type Head = [u8; 32];

/// How much of one segment a replica holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SegmentState {
    /// The latest changes, sorted.
    pub(crate) heads: Vec<Head>,
    /// The number of changes. When two replicas cannot place each other's heads, it decides who sends.
    pub(crate) changes: u64,
    /// The number of records, edits and erasures in them.
    pub(crate) items: u64,
}

/// Changes to one segment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SegmentChanges {
    /// The segment.
    pub id: SegmentId,
    /// The sender's state, which the receiver must reach by applying `bytes`.
    pub state: SegmentState,
    /// A saved Automerge document, or a run of changes.
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
}

/// The erasable part of a record.
#[serde_as]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Body {
    /// The record.
    #[serde_as(as = "BinaryId")]
    pub id: RecordId,
    /// The salt, then the payload.
    #[serde(with = "serde_bytes")]
    pub data: Vec<u8>,
    /// What has been computed from the payload.
    #[serde(deserialize_with = "at_most::<_, _, MAX_ATTACHMENTS>")]
    pub attachments: Vec<Attachment>,
}

/// Names the body of one twin of a record.
#[serde_as]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct BodyRef {
    #[serde_as(as = "BinaryId")]
    pub id: RecordId,
    pub hash: BodyHash,
}

/// Segment changes and bodies. A replica applies a delta in one transaction.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Delta {
    /// Changes, by segment.
    pub segments: Vec<SegmentChanges>,
    /// Bodies of records in these changes, or in changes sent earlier.
    #[serde(deserialize_with = "at_most::<_, _, MAX_BODIES>")]
    pub bodies: Vec<Body>,
}

impl Delta {
    /// The delta in postcard, as it also is inside a frame.
    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("plain data serialises")
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok()
    }
}

/// A delta under construction, which stops growing at about [`Self::BUDGET`] bytes.
#[derive(Default)]
pub(crate) struct DeltaBuilder {
    delta: Delta,
    bytes: usize,
}

impl DeltaBuilder {
    /// Small enough that applying one delta holds up local writes for only tens of milliseconds.
    const BUDGET: usize = 1 << 20;

    /// Whether there is room to start on another segment.
    pub fn has_room(&self) -> bool {
        self.bytes < Self::BUDGET
    }

    /// Whether there is room for another body. The margin lets a segment of ordinary records finish.
    pub fn has_room_for_body(&self) -> bool {
        self.bytes < 3 * Self::BUDGET && self.delta.bodies.len() < MAX_BODIES
    }

    pub fn add_changes(&mut self, changes: SegmentChanges) {
        self.bytes += changes.bytes.len();
        self.delta.segments.push(changes);
    }

    pub fn add_body(&mut self, mut body: Body) {
        let mut attached = 0;
        body.attachments.truncate(MAX_ATTACHMENTS);
        body.attachments.retain(|attachment| {
            attached += attachment.data.len();
            attached <= crate::MAX_PAYLOAD_BYTES
        });
        self.bytes += body.data.len() + attached;
        self.delta.bodies.push(body);
    }

    pub fn finish(self) -> Option<Delta> {
        (self.bytes > 0).then_some(self.delta)
    }
}

/// Reads a list, and gives up as soon as it is too long.
fn at_most<'de, D: Deserializer<'de>, T: Deserialize<'de>, const N: usize>(
    from: D,
) -> Result<Vec<T>, D::Error> {
    struct Short<T>(usize, PhantomData<T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for Short<T> {
        type Value = Vec<T>;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            write!(f, "at most {} items", self.0)
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Vec<T>, A::Error> {
            let read = std::iter::from_fn(|| items.next_element().transpose());
            let list = read.take(self.0 + 1).collect::<Result<Vec<T>, _>>()?;
            if list.len() > self.0 { Err(de::Error::invalid_length(list.len(), &self)) } else { Ok(list) }
        }
    }

    from.deserialize_seq(Short(N, PhantomData))
}
