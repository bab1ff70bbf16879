//! Which model is used, where its files are, and the label that keeps its vectors apart from any other's.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use aws_lc_rs::digest::{SHA256, digest};
use serde::Deserialize;

use crate::text::SPLITTER_VERSION;

const BUILT_IN: &str = "all-MiniLM-L6-v2";
pub const REPOSITORY: &str = "Xenova/all-MiniLM-L6-v2/resolve/751bff37182d3f1213fa05d7196b954e230abad9";
const MODEL: Pin = Pin {
    remote: "onnx/model_quantized.onnx",
    sha256: "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
    bytes: 22_972_370,
};
const TOKENIZER: Pin = Pin {
    remote: "tokenizer.json",
    sha256: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
    bytes: 711_661,
};

/// The `[embedding]` table of `config.toml`.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub enabled: bool,
    pub model: Option<PathBuf>,
    pub tokenizer: Option<PathBuf>,
    pub pooling: Pooling,
    pub query_prefix: String,
    pub document_prefix: String,
    pub max_tokens: usize,
    /// A provider to use in place of a model file.
    pub remote: Option<crate::llm::Provider>,
}

#[derive(Clone, Copy, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Pooling {
    Mean,
    Cls,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            enabled: true,
            model: None,
            tokenizer: None,
            pooling: Pooling::Mean,
            query_prefix: String::new(),
            document_prefix: String::new(),
            max_tokens: 512,
            remote: None,
        }
    }
}

/// A file of the built-in model.
#[derive(Clone, Copy)]
pub struct Pin {
    pub remote: &'static str,
    pub sha256: &'static str,
    pub bytes: u64,
}

/// The same, as a stick carries it.
pub struct Pinned {
    /// Its path below the model directory.
    pub name: String,
    pub path: PathBuf,
    pub sha256: &'static str,
    pub bytes: u64,
    pub is_here: bool,
}

pub struct File {
    pub path: PathBuf,
    pub pin: Option<Pin>,
}

pub struct Files {
    pub model: File,
    pub tokenizer: File,
    pub settings: Settings,
}

/// The size and time of each file that exists.
pub type Stamp = [Option<(u64, Option<SystemTime>)>; 2];

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(digest(&SHA256, bytes))
}

impl Pinned {
    /// `bytes` must have been checked against the checksum.
    pub fn install(&self, bytes: &[u8]) -> Result<()> {
        store(&self.path, bytes)
    }
}

pub fn store(path: &Path, bytes: &[u8]) -> Result<()> {
    let dir = path.parent().context("a file has a directory")?;
    std::fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
    Ok(mnemo_sync::replace_file(path, bytes)?)
}

impl File {
    /// Its size is taken as proof that it is here, unless it is `in_doubt`.
    pub fn pinned(&self, in_doubt: bool) -> Option<Pinned> {
        let Pin { remote, sha256, bytes } = self.pin?;
        let is_here =
            self.path.metadata().is_ok_and(|it| it.len() == bytes) && (!in_doubt || self.read().is_ok());
        Some(Pinned { name: format!("{BUILT_IN}/{remote}"), path: self.path.clone(), sha256, bytes, is_here })
    }

    /// The bytes, and their SHA-256.
    pub fn read(&self) -> Result<(Vec<u8>, String)> {
        let path = self.path.display();
        if self.pin.is_some() && !self.path.exists() {
            bail!(
                "the embedding model is not here yet; `mnemo serve` or `mnemo model fetch` downloads it, and `mnemo courier sync` brings it"
            );
        }
        let bytes = std::fs::read(&self.path).with_context(|| format!("cannot read {path}"))?;
        let sum = sha256(&bytes);
        ensure!(
            self.pin.is_none_or(|pin| pin.sha256 == sum),
            "{path} is damaged; `mnemo model fetch` replaces it"
        );
        Ok((bytes, sum))
    }

    fn sum(&self) -> Result<String> {
        self.pin.map_or_else(|| Ok(self.read()?.1), |pin| Ok(pin.sha256.to_owned()))
    }
}

impl Settings {
    pub fn is_enabled(&self) -> Result<bool> {
        match std::env::var("MNEMO_EMBEDDER").unwrap_or_default().to_lowercase().as_str() {
            "" => Ok(self.enabled),
            "none" => Ok(false),
            other => bail!("MNEMO_EMBEDDER is `{other}`; set it to `none`, or choose a model in config.toml"),
        }
    }
}

impl Files {
    pub fn new(settings: &Settings) -> Result<Self> {
        let dir = model_dir()?;
        let (model, tokenizer) = match &settings.model {
            None => [MODEL, TOKENIZER]
                .map(|pin| File { path: dir.join(BUILT_IN).join(pin.remote), pin: Some(pin) }),
            Some(model) => {
                let model = dir.join(model);
                let tokenizer =
                    settings.tokenizer.as_ref().map_or_else(|| tokenizer_of(&model), |path| dir.join(path));
                [model, tokenizer].map(|path| File { path, pin: None })
            }
        }
        .into();
        Ok(Self { model, tokenizer, settings: settings.clone() })
    }

    pub fn is_built_in(&self) -> bool {
        self.model.pin.is_some()
    }

    pub fn stamp(&self) -> Stamp {
        [&self.model, &self.tokenizer]
            .map(|file| file.path.metadata().ok().map(|it| (it.len(), it.modified().ok())))
    }

    pub fn name(&self) -> String {
        let file_name = || self.model.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if self.is_built_in() { BUILT_IN.to_owned() } else { file_name() }
    }

    pub fn label(&self) -> Result<String> {
        Ok(self.label_of(&self.model.sum()?, &self.tokenizer.sum()?))
    }

    /// Covers everything that changes the vector of a stored text.
    pub fn label_of(&self, model_sum: &str, tokenizer_sum: &str) -> String {
        let Settings { pooling, document_prefix, max_tokens, .. } = &self.settings;
        let recipe = format!(
            "{model_sum} {tokenizer_sum} {SPLITTER_VERSION} {pooling} {max_tokens} {document_prefix}"
        );
        format!("vec:{}", &sha256(recipe.as_bytes())[..16])
    }
}

fn model_dir() -> Result<PathBuf> {
    let chosen = std::env::var_os("MNEMO_MODEL_DIR").filter(|dir| !dir.is_empty()).map(PathBuf::from);
    let default =
        || directories::ProjectDirs::from("", "", "mnemo").map(|dirs| dirs.cache_dir().join("models"));
    chosen.or_else(default).context("this system has no cache directory; set MNEMO_MODEL_DIR")
}

/// Model repositories keep the tokenizer at their top, and the model there or under `onnx/`.
fn tokenizer_of(model: &Path) -> PathBuf {
    let beside = model.with_file_name(TOKENIZER.remote);
    let above = model.parent().filter(|dir| dir.ends_with("onnx") && !beside.exists());
    above.map_or(beside, |dir| dir.with_file_name(TOKENIZER.remote))
}
