//! What two nodes say to each other. There are no sockets and no clocks here: input comes through
//! [`Link::handle`], output through [`Link::poll`].

mod link;
mod session;
pub(crate) mod wire;

pub use link::{Link, LinkError};
pub use session::Progress;
pub use wire::{Frame, Outlook, WireError};
