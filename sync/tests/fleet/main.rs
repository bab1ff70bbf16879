//! Replicas and the sync protocol, driven without sockets.

mod erasure;
mod exchange;
mod fleet;
mod membership;
mod simulation;
mod store;
