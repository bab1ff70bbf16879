//! Moves memories and facts in and out as JSON Lines.
//!
//! A memory's line is a `/writeback` body, to which an export adds the id and the edits. A fact's line is
//! one assertion. An export starts with a line that gives its format.

pub mod cortex;
mod derived;
mod export;
mod import;
mod markdown;
pub mod source;
mod split;
mod table;

pub use export::{Export, ExportRequest};
pub use import::{ImportRequest, Imported, Refusal, import};

const FORMAT: u32 = 1;
