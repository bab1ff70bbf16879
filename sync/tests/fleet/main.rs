//! Replicas and the sync protocol, driven without sockets.

mod checkpoints;
mod election;
mod erasure;
mod exchange;
mod fleet;
mod fuzz;
mod membership;
mod store;
