//! `config.toml`. A key that is not known is an error, so that a misspelt setting cannot pass unnoticed.

use serde::Deserialize;

use crate::embed;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub name: String,
    pub http: Http,
    pub sync: Sync,
    pub embedding: embed::Settings,
    pub capture: crate::capture::Settings,
    pub llm: crate::llm::Settings,
    pub dream: crate::dream::Settings,
    pub bus: crate::bus::Settings,
    pub refresh: Refresh,
    pub courier: Courier,
    pub notices: crate::notice::Settings,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Http {
    pub address: String,
    pub trust_loopback: bool,
    pub allowed_hosts: Vec<String>,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sync {
    pub address: String,
    pub discovery: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Refresh {
    /// Folders whose MNEMO-CONTEXT.md a serving node keeps current.
    pub workspaces: Vec<std::path::PathBuf>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Courier {
    /// Whether a serving node syncs known sticks as they are mounted.
    pub watch: bool,
}

impl Default for Http {
    fn default() -> Self {
        Self { address: "127.0.0.1:50001".to_owned(), trust_loopback: false, allowed_hosts: Vec::new() }
    }
}

impl Default for Sync {
    fn default() -> Self {
        Self { address: format!("0.0.0.0:{}", mnemo_sync::DEFAULT_PORT), discovery: true }
    }
}

impl Config {
    pub fn parse(text: &str, default_name: String) -> Result<Self, toml::de::Error> {
        let config: Self = toml::from_str(text)?;
        Ok(if config.name.is_empty() { Self { name: default_name, ..config } } else { config })
    }
}

/// The file that a new home gets. Its tables are commented out too, so that a script can append its own.
pub fn template(name: &str) -> String {
    let (http, sync) = (Http::default().address, Sync::default().address);
    format!(
        r#"# Settings of this mnemo node, read when it starts. The defaults are shown. A table may appear only once.

# What other nodes call this one.
name = "{name}"

# [http]
# address = "{http}"
# Let programs on this machine use the agent routes of the shared tenant without a token.
# trust_loopback = false
# Names by which clients may address this node, besides IP addresses, localhost and its host name.
# allowed_hosts = []

# [sync]
# address = "{sync}"
# Find peers on the local network by mDNS.
# discovery = true

# [capture]
# Keep the conversations of Claude Code, Codex and OpenClaw as logs; docs/capture.md has the rules.
# enabled = false

# [dream]
# enabled = true
# at = "03:00"
# An LLM is optional: `mnemo init` adds one. docs/dreaming.md and docs/llm.md list the other keys.

# [embedding]
# enabled = true
# To use another ONNX sentence model, give its file as `model`; docs/recall.md lists the other keys.
"#
    )
}
