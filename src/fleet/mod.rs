//! The other nodes: pairing with them, how things stand with each, and this node's identity among them.

pub mod identity;
pub mod pairing;
pub mod peers;

use mnemo_sync::RosterError;

use crate::error::Error;

impl From<RosterError> for Error {
    fn from(error: RosterError) -> Self {
        match error {
            RosterError::Store(error) => error.into(),
            refusal => Self::invalid(refusal),
        }
    }
}
