//! The bytes on a connection: a greeting each way, then frames.
//!
//! A frame is a big-endian `u32` length, then that many bytes: a flag (1 if zstd follows), then postcard.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use mnemo_crypto::NodeId;
use serde::{Deserialize, Serialize};

use crate::delta::BodyRef;
use crate::election::Ballot;
use crate::{Delta, Digest, Receipt, SegmentId, SegmentState};

const VERSION: u16 = 1;
const MAGIC: &[u8; 6] = b"mnemo\0";
pub(crate) const GREETING_BYTES: usize = 24;
/// The most that a frame may hold, packed or unpacked.
const MAX_FRAME_BYTES: usize = 32 << 20;
/// Below this size, compression costs more time than it saves.
const COMPRESS_FROM_BYTES: usize = 2048;

/// Why bytes from a peer were not understood.
#[derive(Debug, thiserror::Error)]
pub enum WireError {
    /// The peer speaks another version.
    #[error("the nodes speak sync protocols {VERSION} and {0}; upgrade mnemo on the older one")]
    Version(u16),
    /// The frame is past the limit.
    #[error("a frame is larger than {} MiB", MAX_FRAME_BYTES >> 20)]
    TooLarge,
    /// The bytes are not a frame.
    #[error("a frame is malformed")]
    Malformed,
}

/// Stands for a tenant on one link. Only a node that already knows the name can compute it.
pub(crate) type Tag = [u8; 16];

/// One message about one tenant.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Frame {
    pub(crate) tag: Tag,
    pub(crate) message: Message,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Message {
    /// "You are on my roster for this tenant, and this is my digest."
    Open(Digest),
    /// "This is what I hold of these segments." The first one lists them all.
    Heads(Vec<(SegmentId, SegmentState)>),
    Delta(Delta),
    /// "Send me these bodies, now or when you get them."
    Want(Vec<BodyRef>),
    /// "I have stored your delta, and now hold this many items of its segments."
    Holds(Vec<(SegmentId, u64)>),
    Outlook(Outlook),
    /// "Sticks have brought these, and I have sent you all that their nodes held."
    Receipts(BTreeMap<NodeId, Receipt>),
    /// "This is how these nodes vote, and I have sent you all that I hold."
    Ballots(Vec<Ballot>),
}

/// What one node sees of the network. It grants nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outlook {
    /// Where it last reached other members.
    pub addresses: BTreeMap<NodeId, SocketAddr>,
    /// Whether two running nodes have the key of the one that is told this.
    pub sees_twin: bool,
}

/// The first bytes that each side sends. `instance` tells apart two runs of one node.
pub(crate) fn greeting(instance: u64, now_ms: i64) -> Vec<u8> {
    [&MAGIC[..], &VERSION.to_be_bytes(), &instance.to_be_bytes(), &now_ms.to_be_bytes()].concat()
}

/// The instance and the time in a peer's greeting.
pub(crate) fn read_greeting(bytes: &[u8; GREETING_BYTES]) -> Result<(u64, i64), WireError> {
    let (version, rest) =
        bytes.strip_prefix(MAGIC).and_then(|rest| rest.split_first_chunk()).ok_or(WireError::Malformed)?;
    match (u16::from_be_bytes(*version), rest.as_chunks().0) {
        (VERSION, [instance, now_ms]) => Ok((u64::from_be_bytes(*instance), i64::from_be_bytes(*now_ms))),
        (other, _) => Err(WireError::Version(other)),
    }
}

impl Frame {
    /// The frame's content before it is compressed.
    pub fn to_plain(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("plain data serialises")
    }

    /// The frame as it is sent, length first.
    pub fn encode(&self) -> Vec<u8> {
        let plain = self.to_plain();
        let packed =
            (plain.len() >= COMPRESS_FROM_BYTES).then(|| zstd::bulk::compress(&plain, 1).ok()).flatten();
        let content = packed.as_ref().unwrap_or(&plain);
        [&(content.len() as u32 + 1).to_be_bytes()[..], &[u8::from(packed.is_some())], content].concat()
    }

    /// How many bytes follow these first four of a frame.
    pub fn length(header: [u8; 4]) -> Result<usize, WireError> {
        let length = u32::from_be_bytes(header) as usize;
        if length > MAX_FRAME_BYTES { Err(WireError::TooLarge) } else { Ok(length) }
    }

    /// Reads the bytes that followed the length.
    pub fn decode(bytes: &[u8]) -> Result<Self, WireError> {
        let parse = |plain: &[u8]| postcard::from_bytes(plain).map_err(|_| WireError::Malformed);
        match bytes.split_first() {
            Some((0, plain)) => parse(plain),
            Some((1, packed)) => {
                let size = zstd::zstd_safe::get_frame_content_size(packed)
                    .ok()
                    .flatten()
                    .ok_or(WireError::Malformed)?;
                if size > MAX_FRAME_BYTES as u64 {
                    return Err(WireError::TooLarge);
                }
                parse(&zstd::bulk::decompress(packed, size as usize).map_err(|_| WireError::Malformed)?)
            }
            _ => Err(WireError::Malformed),
        }
    }
}
