//! A node's identity: its secret key, its public card, and signatures.
//!
//! Nothing here touches a file or a socket.

#![warn(missing_docs)]

mod card;
mod key;

pub use card::{Card, CardError};
pub use key::{KeyError, NodeId, NodeKey, Signature};
