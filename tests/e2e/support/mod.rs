//! Homes, running nodes and a toy model. The benchmark uses them too.

mod background;
mod home;
mod mcp;
mod node;
mod scripted;
pub mod toy_model;

use std::time::{Duration, Instant};

pub use background::{await_text, in_background};
pub use home::{Home, files_under};
pub use mcp::Mcp;
pub use node::{Node, Rest, invite, pair};
pub use scripted::{Answer, Scripted, parrot};

/// Long enough for the slowest machine: a wait that ends is a failure, never a measurement.
const PATIENCE: Duration = Duration::from_secs(90);

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// One field of each object in a JSON array, as text.
#[track_caller]
pub fn each(objects: &serde_json::Value, field: &str) -> Vec<String> {
    objects.as_array().unwrap().iter().map(|object| object[field].as_str().unwrap().to_owned()).collect()
}
