//! Replicas and the sync protocol, driven without sockets.

mod erasure;
mod exchange;
mod fleet;
mod fuzz;
mod membership;
mod store;
