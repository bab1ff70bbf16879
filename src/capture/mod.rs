//! Turns what agents and people say into session logs, without being asked.
//!
//! ```text
//! watcher (files) → hosts (formats) → rules (whose) → store ← /ingest          sessions reads them back
//! ```

pub mod background;
mod hosts;
pub mod pause;
pub mod prune;
mod rules;
pub mod sessions;
mod sources;
pub mod store;
pub mod watcher;

use serde_json::{Value, json};

pub use self::rules::Settings;
use crate::access::Scope;
use crate::error::Result;
use crate::node::Node;

/// How each kind of log starts. Recall takes the word for the speaker.
pub const USER: &str = "User: ";
pub const ASSISTANT: &str = "Assistant: ";
pub const TOOL: &str = "Tool: ";
const STARTED: &str = "[Conversation started]";

/// Whether it is paused, and how much of the transcripts was not understood.
pub fn status(node: &Node, scope: &Scope) -> Result<Value> {
    let (mut status, tally) =
        (pause::status(node, scope.narrowed(node)?.as_ref()), watcher::tally(&node.home));
    if !tally.is_empty() {
        status["not_understood"] = json!(tally.values().map(|counts| counts.not_understood).sum::<u64>());
        // Hosts' names are also agents' names.
        status["hosts"] = json!(scope.is_owner().then_some(tally));
    }
    Ok(status)
}

/// Where a conversation could belong to more than one tenant, the owner must say which.
fn needs_rule(tenants: usize, is_isolated: bool) -> bool {
    tenants > 1 || is_isolated
}

/// Says what is about to be captured, and where it will go.
pub fn announcement(roots: &[std::path::PathBuf], list: &crate::tenants::TenantList) -> String {
    let roots = Vec::from_iter(roots.iter().map(|root| root.display().to_string())).join(", ");
    let describe = |tenant: &crate::tenants::TenantView| match tenant.peers.is_empty() {
        true => format!("{}, which is on this machine only", tenant.name),
        false => format!("{}, which syncs to {}", tenant.name, tenant.peers.join(", ")),
    };
    let rule = if needs_rule(list.tenants.len(), list.mode == crate::tenants::Mode::Isolated) {
        " A project that no capture rule covers is not captured."
    } else {
        ""
    };
    let tenants = Vec::from_iter(list.tenants.iter().map(describe)).join("; or ");
    format!(
        "Capturing prompts, replies and tool calls, with secrets redacted, from {roots}. They go to tenant {tenants}.{rule}"
    )
}
