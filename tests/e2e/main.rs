//! The binary, used as people and agents use it. Every node has a temporary home and listens on loopback
//! or in a network namespace.
//!
//! Tests marked `ignore` need root, outside programs or the real model; `.ci/run` runs them.

mod access;
mod backup;
mod commands;
mod courier;
mod drive;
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
