//! mnemo: memory for AI agents, held whole on every machine that uses it.
//!
//! | Layer | Modules |
//! |---|---|
//! | Doors, which parse, call one operation and render | `http`; and through its `client`: `cli`, `mcp`, `chatgpt` |
//! | The running whole: home, settings, open stores | `node` |
//! | Capabilities | `memory`, `recall`, `facts`, `trajectory`, `brief`, `capture`, `pad`, `setup`, `transfer`, `fleet`, `courier`, `backup`, `tenants`, `access` |
//! | What they share | `index`, `embed`, `redact`, `text`, `input` |

mod access;
mod agent;
mod backup;
mod brief;
mod capture;
mod chatgpt;
pub mod cli;
mod client;
mod clock;
mod courier;
mod embed;
mod error;
mod facts;
mod fleet;
mod http;
mod index;
mod input;
mod mcp;
mod memory;
mod node;
mod pad;
mod project;
mod recall;
mod redact;
mod setup;
#[cfg(test)]
mod simulation;
mod tenants;
mod text;
mod trajectory;
mod transfer;
mod turns;
