//! The binary, used as people and agents use it. Every node has a temporary home and listens on loopback
//! or in a network namespace.
//!
//! Tests marked `ignore` need root, outside programs or the real model; `.ci/run` runs them.

mod access;
mod backup;
mod bus;
mod capture;
mod commands;
mod cortex;
mod courier;
mod dashboard;
mod docs;
mod dream;
mod drive;
mod durability;
mod embedding;
mod facts;
mod gate;
mod lan;
mod librarian;
mod llm;
mod mcp;
mod mcp_clients;
mod memories;
mod network;
mod ollama;
mod operations;
mod pad;
mod pairing;
mod passport;
mod real_model;
mod recall;
mod setup;
mod support;
mod sync;
mod tenants;
mod transfer;
mod upkeep;
