//! mnemo: memory for AI agents, held whole on every machine that uses it.
//!
//! | Layer | Modules |
//! |---|---|
//! | Doors, which parse, call one operation and render | `cli`, `http` |
//! | The running whole: home, settings, open stores | `node` |
//! | Capabilities | `memory`, `recall`, `facts`, `transfer`, `fleet`, `courier`, `backup`, `tenants`, `access` |
//! | What they share | `index`, `embed`, `redact`, `text`, `input` |

mod access;
mod agent;
mod backup;
pub mod cli;
mod clock;
mod courier;
mod embed;
mod error;
mod facts;
mod fleet;
mod http;
mod index;
mod input;
mod memory;
mod node;
mod recall;
mod redact;
#[cfg(test)]
mod simulation;
mod tenants;
mod text;
mod transfer;
mod turns;
