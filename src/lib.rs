//! mnemo: memory for AI agents, held whole on every machine that uses it.
//!
//! | Layer | Modules |
//! |---|---|
//! | Doors, which parse, call one operation and render | `http`, `web`; and through its `client`: `cli`, `mcp`, `chatgpt` |
//! | The running whole: home, settings, open stores | `node` |
//! | Capabilities | `memory`, `recall`, `facts`, `trajectory`, `brief`, `context_file`, `capture`, `bus`, `librarian`, `passport`, `pad`, `setup`, `transfer`, `fleet`, `courier`, `backup`, `tenants`, `access`, `doctor`, `repair`, `service` |
//! | Those of the elected node, run by `duty` | `analyst`, `compact`, `dream`, `notice` |
//! | What they share | `derived`, `llm`, `index`, `embed`, `redact`, `text`, `input`, `columns`, `webhook` |

mod access;
mod agent;
mod analyst;
mod backup;
mod brief;
mod bus;
mod capture;
mod chatgpt;
pub mod cli;
mod client;
mod clock;
mod columns;
mod compact;
mod context_file;
mod courier;
mod derived;
mod doctor;
mod dream;
mod duty;
mod embed;
mod error;
mod facts;
mod fleet;
mod http;
mod index;
mod input;
mod librarian;
mod llm;
mod mcp;
mod memory;
mod node;
mod notice;
mod pad;
mod passport;
mod process;
mod project;
mod recall;
mod redact;
mod repair;
mod service;
mod setup;
#[cfg(test)]
mod simulation;
mod tenants;
mod text;
mod trajectory;
mod transfer;
mod turns;
mod web;
mod webhook;
