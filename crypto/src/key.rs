//! The node's one secret, and the public id and signatures that follow from it.

use std::fmt;
use std::str::FromStr;

use age::pq;
use age::secrecy::ExposeSecret;
use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};

/// RFC 8410 fixes the DER of Ed25519 keys: a constant header, then the 32 key bytes.
const PKCS8_HEADER: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";
const SPKI_HEADER: &[u8] = b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00";

/// Why text could not be read as a key or an id.
#[derive(Debug, thiserror::Error)]
pub enum KeyError {
    /// The key file holds no usable secret.
    #[error("it holds no valid AGE-SECRET-KEY line")]
    NoSecret,
    /// The text is not a node id.
    #[error("a node id is 64 hexadecimal digits")]
    BadId,
}

/// A node's secret: an age identity, from which its Ed25519 signing key is derived.
///
/// With a single secret the key file is a plain age identity file, which `age -i` can read.
pub struct NodeKey {
    identity: pq::Identity,
    signing: Ed25519KeyPair,
}

impl NodeKey {
    /// Makes a new key from the system's randomness.
    pub fn generate() -> Self {
        Self::from_identity(pq::Identity::generate())
    }

    /// Reads the text of a key file.
    pub fn from_file_text(text: &str) -> Result<Self, KeyError> {
        text.lines()
            .find_map(|line| line.trim().parse().ok())
            .map(Self::from_identity)
            .ok_or(KeyError::NoSecret)
    }

    fn from_identity(identity: pq::Identity) -> Self {
        let signing = Ed25519KeyPair::from_seed_unchecked(&signing_seed(&identity))
            .expect("any 32 bytes are an Ed25519 seed");
        Self { identity, signing }
    }

    /// The text of the key file. It is secret.
    pub fn to_file_text(&self) -> String {
        let secret = self.identity.to_string();
        format!("# Secret key of mnemo node {}\n{}\n", self.id(), secret.expose_secret())
    }

    /// The public id of the node that holds this key.
    pub fn id(&self) -> NodeId {
        let public = self.signing.public_key().as_ref();
        NodeId(public.try_into().expect("an Ed25519 public key is 32 bytes"))
    }

    /// Signs `message` for one `purpose`, so that the signature is worthless for any other.
    pub fn sign(&self, purpose: &str, message: &[u8]) -> Signature {
        Signature(self.signing.sign(&bind(purpose, message)).as_ref().to_vec())
    }

    /// The signing key as PKCS#8 DER, for TLS. It is secret.
    pub fn to_pkcs8(&self) -> Vec<u8> {
        [PKCS8_HEADER, &signing_seed(&self.identity)].concat()
    }

    pub(crate) fn identity(&self) -> &pq::Identity {
        &self.identity
    }

    pub(crate) fn recipient(&self) -> pq::Recipient {
        self.identity.to_public()
    }
}

fn signing_seed(identity: &pq::Identity) -> [u8; 32] {
    blake3::derive_key("mnemo node signing key 1", identity.to_string().expose_secret().as_bytes())
}

fn bind(purpose: &str, message: &[u8]) -> Vec<u8> {
    [b"mnemo ", purpose.as_bytes(), b"\0", message].concat()
}

/// An Ed25519 signature.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signature(#[serde(with = "hex")] pub(crate) Vec<u8>);

impl Signature {
    /// Its 64 bytes.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

impl From<[u8; 64]> for Signature {
    fn from(bytes: [u8; 64]) -> Self {
        Self(bytes.into())
    }
}

/// A node's public name: its Ed25519 public key.
#[derive(
    Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr, JsonSchema,
)]
#[schemars(with = "String")]
pub struct NodeId(pub(crate) [u8; 32]);

impl NodeId {
    /// The raw public key.
    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }

    /// The first 16 digits: enough for people to tell nodes apart and compare cards.
    pub fn short(&self) -> String {
        hex::encode(&self.0[..8])
    }

    /// Whether this node signed `message` for `purpose`.
    pub fn signed(&self, purpose: &str, message: &[u8], signature: &Signature) -> bool {
        UnparsedPublicKey::new(&ED25519, self.0).verify(&bind(purpose, message), &signature.0).is_ok()
    }

    /// The key as a DER `SubjectPublicKeyInfo`, which is how TLS presents a raw public key.
    pub fn to_spki(&self) -> Vec<u8> {
        [SPKI_HEADER, &self.0].concat()
    }

    /// The id in a `SubjectPublicKeyInfo`, if that holds an Ed25519 key.
    pub fn from_spki(der: &[u8]) -> Option<Self> {
        der.strip_prefix(SPKI_HEADER)?.try_into().ok().map(Self)
    }
}

impl From<[u8; 32]> for NodeId {
    fn from(public_key: [u8; 32]) -> Self {
        Self(public_key)
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl fmt::Debug for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.short())
    }
}

impl FromStr for NodeId {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        hex::FromHex::from_hex(text).map(Self).map_err(|_| KeyError::BadId)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_file_gives_back_the_same_node() {
        let key = NodeKey::generate();
        let with_crlf = key.to_file_text().replace('\n', "\r\n");
        assert_eq!(NodeKey::from_file_text(&with_crlf).unwrap().id(), key.id());
        assert!(NodeKey::from_file_text("# nothing here").is_err());
    }

    #[test]
    fn a_signature_holds_for_one_signer_purpose_and_message() {
        let key = NodeKey::generate();
        let signature = key.sign("card", b"hello");
        assert!(key.id().signed("card", b"hello", &signature));
        assert!(!key.id().signed("card", b"hullo", &signature));
        assert!(!key.id().signed("roster", b"hello", &signature));
        assert!(!NodeKey::generate().id().signed("card", b"hello", &signature));
    }

    #[test]
    fn the_der_forms_hold_the_same_key() {
        let key = NodeKey::generate();
        let pair = Ed25519KeyPair::from_pkcs8(&key.to_pkcs8()).unwrap();
        assert_eq!(pair.public_key().as_ref(), key.id().as_bytes());
        assert_eq!(NodeId::from_spki(&key.id().to_spki()), Some(key.id()));
    }
}
