//! Replicas of erasable records, and their exchange between nodes.
//!
//! A [`Replica`] holds one tenant's records, of any kind; this crate never looks inside a payload.
//! A [`Link`] decides what two nodes tell each other, without sockets or clocks. A [`Network`] runs
//! links over QUIC. An [`Election`] chooses one of the linked nodes for a piece of work.
//!
//! ```text
//! Replica::append ─┐
//! Replica::apply ──┴→ SQLite → change feed → subscribers, links
//! ```

#![warn(missing_docs)]

mod delta;
mod election;
mod holdings;
mod ids;
mod net;
mod protocol;
mod record;
mod replica;
mod roster;
mod state_file;

pub use delta::{Body, Delta, SegmentChanges, SegmentState};
pub use election::{Election, Lease, Rank};
pub use holdings::{Holdings, Receipt};
pub use ids::{BodyHash, Digest, IdError, RecordId, SegmentId, TenantName};
pub use net::{
    Address, AddressError, Contact, DEFAULT_PORT, Lag, Listen, Network, PeerState, Ticket, TicketError,
};
pub use protocol::{Frame, Link, LinkError, Outlook, Progress, WireError};
pub use record::{
    Attachment, Event, Field, MAX_PAYLOAD_BYTES, NewRecord, Outcome, POLICY_FIELD, Record, Write,
};
pub use replica::{Applied, Cursor, Replica, Snapshot, StoreError, Surroundings};
pub use roster::{Roster, RosterError};
pub use state_file::{FileError, StateFile, replace_file};
