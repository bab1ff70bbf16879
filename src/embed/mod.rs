//! Turns text into vectors with a sentence model that runs inside this process.
//!
//! This file knows whether there is a model to use. Without one, recall runs on keywords.

mod download;
mod files;
mod model;
mod vectors;

use std::sync::{Arc, OnceLock};

use anyhow::bail;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use self::files::Files;
pub use self::files::{Pinned, Settings};
pub use self::model::{Model, Pace, QueryVector};
pub use self::vectors::{VectorTable, pack};

pub struct Embedder {
    /// None if the owner has turned embedding off.
    files: Option<Files>,
    label: OnceLock<String>,
    model: OnceLock<Arc<Model>>,
    /// Held while loading. It notes how the files looked at the last attempt.
    loading: Mutex<Option<files::Stamp>>,
    /// Why there is no model yet.
    trouble: Mutex<Option<String>>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Readiness {
    Ready,
    Off,
    Unavailable,
}

#[derive(Serialize, Deserialize)]
pub struct EmbedderStatus {
    pub state: Readiness,
    pub model: Option<String>,
    /// Why recall is on keywords only.
    pub reason: Option<String>,
}

impl Embedder {
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        let files = Files::new(settings)?;
        Ok(Self {
            files,
            label: OnceLock::new(),
            model: OnceLock::new(),
            loading: Mutex::default(),
            trouble: Mutex::default(),
        })
    }

    /// Names the vectors that the model makes, once that is known. It may be known before the model is here.
    pub fn label(&self) -> Option<&str> {
        if self.label.get().is_none() {
            _ = self.label.set(self.files.as_ref()?.label().ok()?);
        }
        self.label.get().map(String::as_str)
    }

    pub fn is_on(&self) -> bool {
        self.files.is_some()
    }

    /// The model, loaded on first use. After a failure only [`load_if_changed`](Self::load_if_changed) tries again.
    pub fn model(&self) -> Option<Arc<Model>> {
        let failed = self.model.get().is_none() && self.trouble.lock().is_some();
        if failed { None } else { self.load_if_changed() }
    }

    /// Loads the model, unless its files are as they were when that last failed.
    pub fn load_if_changed(&self) -> Option<Arc<Model>> {
        if self.model.get().is_none() {
            let (files, mut tried) = (self.files.as_ref()?, self.loading.lock());
            if self.model.get().is_none() && tried.replace(files.stamp()) != *tried {
                match Model::load(files) {
                    Ok(model) => _ = self.model.set(Arc::new(model)),
                    Err(error) => *self.trouble.lock() = Some(format!("{error:#}")),
                }
            }
        }
        self.model.get().cloned()
    }

    /// The files of the built-in model, if that is the one in use.
    pub fn pinned_files(&self) -> Vec<Pinned> {
        let in_doubt = self.model.get().is_none() && self.trouble.lock().is_some();
        let files = self.files.iter().flat_map(|files| [&files.tokenizer, &files.model]);
        files.filter_map(|file| file.pinned(in_doubt)).collect()
    }

    /// Whether [`fetch`](Self::fetch) could supply the model.
    pub fn can_fetch(&self) -> bool {
        self.files.as_ref().is_some_and(Files::is_built_in) && !download::is_forbidden()
    }

    /// Downloads what is missing or damaged of the built-in model, and loads it.
    pub fn fetch(&self) -> anyhow::Result<()> {
        let Some(files) = &self.files else {
            bail!("embedding is turned off, by MNEMO_EMBEDDER or config.toml")
        };
        if files.is_built_in() {
            *self.trouble.lock() = Some("the embedding model is being downloaded".into());
            download::fetch(files).inspect_err(|error| *self.trouble.lock() = Some(format!("{error:#}")))?;
        }
        self.load_if_changed()
            .map(drop)
            .ok_or_else(|| anyhow::anyhow!(self.status().reason.unwrap_or_default()))
    }

    pub fn status(&self) -> EmbedderStatus {
        let model = self.files.as_ref().map(Files::name);
        let (state, reason) = match (&self.files, self.model()) {
            (None, _) => (Readiness::Off, Some("embedding is turned off".to_owned())),
            (_, None) => (Readiness::Unavailable, self.trouble.lock().clone()),
            (_, Some(_)) => (Readiness::Ready, None),
        };
        EmbedderStatus { state, model, reason }
    }
}

impl EmbedderStatus {
    /// What answers queries: the model, or `keywords`.
    pub fn provider(&self) -> String {
        match (&self.model, self.state) {
            (Some(model), Readiness::Ready) => format!("local/{model}"),
            _ => "keywords".to_owned(),
        }
    }
}
