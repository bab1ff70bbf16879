//! mnemo: memory for AI agents, held whole on every machine that uses it.
//!
//! | Layer | Modules |
//! |---|---|
//! | Doors, which parse, call one operation and render | `cli`, `http` |
//! | The running whole: home, settings, tenants, peers | `node` |
//! | Capabilities | `memory`, `recall`, `facts`, `transfer` |
//! | What they share | `index`, `embed`, `redact`, `text`, `input` |

mod agent;
pub mod cli;
mod clock;
mod embed;
mod error;
mod facts;
mod http;
mod index;
mod input;
mod memory;
mod node;
mod recall;
mod redact;
mod text;
mod transfer;
mod turns;
