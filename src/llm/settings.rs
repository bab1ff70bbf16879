//! The `[llm]` table of `config.toml`, and what is known of each provider.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use genai::adapter::AdapterKind;
use reqwest::Url;
use serde::Deserialize;

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// In the order in which they are tried.
    pub providers: Vec<Provider>,
    pub tokens_per_run: usize,
    /// The default fits the 4,096 tokens that Ollama gives a model, with room for the answer.
    pub prompt_chars: usize,
    /// How long a weak recall may wait for rewordings. Zero turns that off.
    pub expansion_ms: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { providers: Vec::new(), tokens_per_run: 100_000, prompt_chars: 8000, expansion_ms: 2500 }
    }
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Provider {
    pub provider: Service,
    pub model: String,
    pub url: Option<String>,
    pub key_env: Option<String>,
    pub key_file: Option<PathBuf>,
    pub timeout_seconds: Option<u32>,
    /// Says whether the server is the owner's own, where its address does not show it.
    pub local: Option<bool>,
}

#[derive(
    Clone,
    Copy,
    PartialEq,
    serde_with::DeserializeFromStr,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive, parse_err_ty = String, parse_err_fn = crate::input::no_such::<Self>)]
pub enum Service {
    Ollama,
    Openai,
    Openrouter,
    Anthropic,
    Google,
}

impl Service {
    /// Ollama is called in OpenAI's format, in which the library passes it a JSON schema.
    pub(super) fn adapter(self) -> AdapterKind {
        match self {
            Self::Ollama | Self::Openai | Self::Openrouter => AdapterKind::OpenAI,
            Self::Anthropic => AdapterKind::Anthropic,
            Self::Google => AdapterKind::Gemini,
        }
    }

    /// Its host, the path of its interface, and the variable that usually holds its key.
    fn usual(self) -> (&'static str, &'static str, Option<&'static str>) {
        match self {
            Self::Ollama => ("http://127.0.0.1:11434", "/v1/", None),
            Self::Openai => ("https://api.openai.com", "/v1/", Some("OPENAI_API_KEY")),
            Self::Openrouter => ("https://openrouter.ai", "/api/v1/", Some("OPENROUTER_API_KEY")),
            Self::Anthropic => ("https://api.anthropic.com", "/v1/", Some("ANTHROPIC_API_KEY")),
            Self::Google => ("https://generativelanguage.googleapis.com", "/v1beta/", Some("GEMINI_API_KEY")),
        }
    }
}

impl Provider {
    pub(super) fn base_url(&self) -> Result<Url> {
        let (host, path, _) = self.provider.usual();
        let url = Url::parse(self.url.as_deref().unwrap_or(host).trim())
            .ok()
            .filter(|it| ["http", "https"].contains(&it.scheme()));
        let mut url = url.context("a provider's `url` starts with http:// or https://")?;
        ensure!(!self.model.trim().is_empty(), "a provider's `model` is blank");
        let given = format!("{}/", url.path().trim_end_matches('/'));
        url.set_path(if given == "/" { path } else { &given });
        Ok(url)
    }

    /// Ollama passes the models whose tag ends in `cloud` on to its own servers.
    pub(super) fn is_local(&self, url: &Url) -> bool {
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let is_here = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        self.local.unwrap_or(is_here && !self.model.ends_with("cloud"))
    }

    /// A service's usual key is not sent to another server that speaks its format.
    pub fn key_variable(&self) -> Option<&str> {
        self.key_env.as_deref().or(self
            .provider
            .usual()
            .2
            .filter(|_| self.url.is_none() && self.key_file.is_none()))
    }

    pub fn key_path(&self, home: &Path) -> PathBuf {
        let host = self.url.as_ref().and_then(|_| self.base_url().ok());
        let name = host.map_or(self.provider.to_string(), |url| {
            url.authority().replace(|c: char| !c.is_alphanumeric(), "-")
        });
        let given = self.key_file.as_ref().map(crate::input::expanded);
        home.join(given.unwrap_or(Path::new("keys").join(name)))
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_seconds.unwrap_or(120).into())
    }
}
