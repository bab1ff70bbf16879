//! Reviewed claims about how the user works.
//!
//! ```text
//! observe → verdict → queue → promote (verdict again) → profile → override, deprecate or forget
//! ```
//!
//! Entries never change: a claim's status follows from the audit trail. What may not travel is kept in a file of this node.

mod adopt;
mod book;
mod change;
pub mod denylist;
mod entry;
mod profile;
mod trust;
mod verdict;

pub use self::adopt::adopt;
pub use self::book::{Book, PRIVATE_FILE, sweep};
pub use self::change::{
    Actor, Amended, Amendment, Observed, Promoted, Promotion, amend, observe, promote, reject,
};
pub use self::entry::{Entry, Proposal};
pub use self::profile::{
    Context, ContextRequest, Pending, PendingRequest, Profile, Trail, context, pending, profile, trail,
};
