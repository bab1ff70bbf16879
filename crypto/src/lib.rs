//! A node's identity: its secret key, its public card, signatures and encryption.
//!
//! Nothing here touches a file or a socket.

#![warn(missing_docs)]

mod card;
mod key;
mod seal;

pub use card::{Card, CardError};
pub use key::{KeyError, NodeId, NodeKey, Signature};
pub use seal::{Lock, Opener, SealError, Sealer};
