//! The names of things: tenants, records, segments and hashes.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};

/// Why text is not a valid name.
#[derive(Debug, thiserror::Error)]
pub enum IdError {
    /// Not a record id.
    #[error("an id is 16 hexadecimal digits")]
    Record,
    /// Not a tenant name.
    #[error("a tenant name is 1 to 64 letters, digits, `_` or `-`")]
    Tenant,
}

/// A tenant's name, which is its identity on every node.
///
/// It is lower-cased because it also names a directory, on file systems that may ignore case.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr, JsonSchema,
)]
#[schemars(with = "String")]
pub struct TenantName(String);

impl TenantName {
    /// The tenant that every node starts with.
    pub fn shared() -> Self {
        Self("shared".to_owned())
    }

    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for TenantName {
    type Err = IdError;

    fn from_str(text: &str) -> Result<Self, IdError> {
        let fits = |b: u8| b.is_ascii_alphanumeric() || b == b'_' || b == b'-';
        let valid = (1..=64).contains(&text.len()) && text.bytes().all(fits);
        valid.then(|| Self(text.to_ascii_lowercase())).ok_or(IdError::Tenant)
    }
}

impl fmt::Display for TenantName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A record's id, unique in its tenant. As text it is 16 hexadecimal digits.
#[derive(
    Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr, JsonSchema,
)]
#[schemars(with = "String")]
pub struct RecordId(pub(crate) u64);

impl RecordId {
    /// The id that every node gives to the record made from `parts`, so that repeating the work
    /// (an import, say) on any node adds nothing. `context` names the kind of work.
    pub fn derive<'a>(context: &str, parts: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut hasher = blake3::Hasher::new_derive_key(context);
        for part in parts {
            hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
        }
        let hash = hasher.finalize();
        Self(u64::from_be_bytes(*hash.as_bytes().first_chunk().expect("a hash is 32 bytes")))
    }
}

impl From<u64> for RecordId {
    fn from(number: u64) -> Self {
        Self(number)
    }
}

impl FromStr for RecordId {
    type Err = IdError;

    fn from_str(text: &str) -> Result<Self, IdError> {
        hex::FromHex::from_hex(text).map(|bytes| Self(u64::from_be_bytes(bytes))).map_err(|_| IdError::Record)
    }
}

impl fmt::Display for RecordId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl fmt::Debug for RecordId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Eight bytes in binary formats, where the text form would double the size.
pub(crate) struct BinaryId;

impl serde_with::SerializeAs<RecordId> for BinaryId {
    fn serialize_as<S: serde::Serializer>(id: &RecordId, serializer: S) -> Result<S::Ok, S::Error> {
        id.0.to_be_bytes().serialize(serializer)
    }
}

impl<'de> serde_with::DeserializeAs<'de, RecordId> for BinaryId {
    fn deserialize_as<D: serde::Deserializer<'de>>(deserializer: D) -> Result<RecordId, D::Error> {
        Deserialize::deserialize(deserializer).map(|bytes| RecordId(u64::from_be_bytes(bytes)))
    }
}

macro_rules! byte_name {
    ($(#[$doc:meta])* $name:ident, $len:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub(crate) [u8; $len]);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&hex::encode(self.0))
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    };
}

byte_name!(
    /// Names a segment. It starts with the time of creation, so newer segments sort later.
    SegmentId,
    16
);
byte_name!(
    /// The BLAKE3 hash of a record's salt and payload.
    BodyHash,
    32
);
byte_name!(
    /// A hash of every segment's heads: equal on two replicas exactly when they hold the same changes.
    Digest,
    32
);
