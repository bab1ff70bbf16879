//! The binary, used as people and agents use it. Every node has a temporary home and listens on loopback
//! or in a network namespace.
//!
//! Tests marked `ignore` need root or the real model; `.ci/run` runs them.

mod access;
mod commands;
mod durability;
mod embedding;
mod facts;
mod lan;
mod memories;
mod network;
mod pairing;
mod real_model;
mod recall;
mod support;
mod sync;
mod tenants;
mod transfer;
