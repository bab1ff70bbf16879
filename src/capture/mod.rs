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

pub use rules::Settings;

/// How each kind of log starts. Recall takes the word for the speaker.
pub const USER: &str = "User: ";
pub const ASSISTANT: &str = "Assistant: ";
pub const TOOL: &str = "Tool: ";
const STARTED: &str = "[Conversation started]";

/// Says what is about to be captured, and where it will go.
pub fn announcement(roots: &[std::path::PathBuf], list: &crate::tenants::TenantList) -> String {
    let roots = Vec::from_iter(roots.iter().map(|root| root.display().to_string())).join(", ");
    let describe = |tenant: &crate::tenants::TenantView| match tenant.peers.is_empty() {
        true => format!("{}, which is on this machine only", tenant.name),
        false => format!("{}, which syncs to {}", tenant.name, tenant.peers.join(", ")),
    };
    let rule =
        if list.tenants.len() > 1 { " A project that no capture rule covers is not captured." } else { "" };
    let tenants = Vec::from_iter(list.tenants.iter().map(describe)).join("; or ");
    format!(
        "Capturing prompts, replies and tool calls, with secrets redacted, from {roots}. They go to tenant {tenants}.{rule}"
    )
}
