//! The hosts that are known, and where each keeps its MCP servers.

use std::path::PathBuf;

use super::edit::Format::{self, Json, Toml, Yaml};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Host {
    #[value(alias = "claude")]
    ClaudeCode,
    ClaudeDesktop,
    Codex,
    Cursor,
    #[value(alias = "lmstudio")]
    LmStudio,
    Openclaw,
    Hermes,
    Anythingllm,
    AgentZero,
    #[value(alias = "openwebui")]
    OpenWebui,
    #[value(aliases = ["llama.cpp", "llamacpp"])]
    LlamaCpp,
    Lobechat,
    Jan,
    Ollama,
}

fn dir(variable: &str, usual: &str) -> Option<PathBuf> {
    std::env::var_os(variable).map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(usual)))
}

impl Host {
    /// The file, its format, and the keys that lead to the servers in it.
    pub(super) fn registry(self) -> Option<(PathBuf, Format, &'static [&'static str])> {
        let home = std::env::home_dir()?;
        Some(match self {
            Self::ClaudeCode => (dir("CLAUDE_CONFIG_DIR", "")?.join(".claude.json"), Json, &["mcpServers"]),
            Self::ClaudeDesktop => {
                (claude_desktop_dir()?.join("claude_desktop_config.json"), Json, &["mcpServers"])
            }
            Self::Codex => (dir("CODEX_HOME", ".codex")?.join("config.toml"), Toml, &["mcp_servers"]),
            Self::Cursor => (home.join(".cursor/mcp.json"), Json, &["mcpServers"]),
            Self::LmStudio => {
                let places = [".lmstudio", ".cache/lm-studio"].map(|dir| home.join(dir).join("mcp.json"));
                (
                    places.iter().find(|file| file.exists()).unwrap_or(&places[0]).clone(),
                    Json,
                    &["mcpServers"],
                )
            }
            Self::Openclaw => {
                (dir("OPENCLAW_STATE_DIR", ".openclaw")?.join("openclaw.json"), Json, &["mcp", "servers"])
            }
            Self::Hermes => (home.join(".hermes/config.yaml"), Yaml, &["mcp_servers"]),
            _ => return None,
        })
    }

    pub(super) fn hooks(self) -> Option<PathBuf> {
        Some(dir("CLAUDE_CONFIG_DIR", ".claude").filter(|_| self == Self::ClaudeCode)?.join("settings.json"))
    }

    pub fn file(self) -> Option<PathBuf> {
        Some(self.registry()?.0)
    }

    pub fn has_file(self) -> bool {
        self.registry().is_some()
    }

    /// Whether it runs in a browser or a container, and so cannot start a program on this machine.
    pub fn needs_http(self) -> bool {
        matches!(self, Self::AgentZero | Self::OpenWebui | Self::LlamaCpp)
    }
}

/// An install from the Microsoft Store reads a folder of its own.
fn claude_desktop_dir() -> Option<PathBuf> {
    let dirs = directories::BaseDirs::new()?;
    let packages = std::fs::read_dir(dirs.data_local_dir().join("Packages")).into_iter().flatten().flatten();
    let mut stored = packages.filter(|package| package.file_name().to_string_lossy().starts_with("Claude_"));
    Some(
        stored.next().map_or(dirs.config_dir().join("Claude"), |package| {
            package.path().join("LocalCache/Roaming/Claude")
        }),
    )
}
