//! Turns text into vectors with a sentence model that runs inside this process, or at a provider.
//!
//! This file knows whether there is a model to use. Without one, recall runs on keywords.

mod download;
mod files;
mod model;
mod onnx;
mod vectors;

use std::sync::{Arc, OnceLock};

use anyhow::bail;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::files::Files;
pub use self::files::{Pinned, Settings};
pub use self::model::{Model, Pace, QueryVector, dot};
pub use self::vectors::{Probe, VectorTable, pack};

pub struct Embedder {
    /// None if the owner has turned embedding off, or has chosen a provider.
    files: Option<Files>,
    label: OnceLock<String>,
    model: OnceLock<Arc<Model>>,
    /// Held while loading. It notes how the files looked at the last attempt.
    loading: Mutex<Option<files::Stamp>>,
    /// Why there is no model yet.
    trouble: Mutex<Option<String>>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Readiness {
    Ready,
    Off,
    Unavailable,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct EmbedderStatus {
    pub state: Readiness,
    pub model: Option<String>,
    /// Why recall is on keywords only.
    pub reason: Option<String>,
}

impl Embedder {
    pub fn new(settings: &Settings, home: &std::path::Path) -> anyhow::Result<Self> {
        let (is_on, model) = (settings.is_enabled()?, OnceLock::new());
        if let Some(provider) = settings.remote.as_ref().filter(|_| is_on) {
            _ = model.set(Arc::new(Model::at(crate::llm::Endpoint::new(provider, home)?, settings)));
        }
        let files = (is_on && settings.remote.is_none()).then(|| Files::new(settings)).transpose()?;
        let label = model.get().map_or(OnceLock::new(), |model| model.label.clone().into());
        Ok(Self { files, label, model, loading: Mutex::default(), trouble: Mutex::default() })
    }

    /// The provider, if one is used.
    pub fn endpoint(&self) -> Option<&crate::llm::Endpoint> {
        self.model.get()?.endpoint()
    }

    /// Names the vectors that the model makes, once that is known. It may be known before the model is here.
    pub fn label(&self) -> Option<&str> {
        if self.label.get().is_none() {
            _ = self.label.set(self.files.as_ref()?.label().ok()?);
        }
        self.label.get().map(String::as_str)
    }

    pub fn is_on(&self) -> bool {
        self.files.is_some() || self.endpoint().is_some()
    }

    /// The model, loaded on first use. After a failure only [`load_if_changed`](Self::load_if_changed) tries again.
    pub fn model(&self) -> Option<Arc<Model>> {
        let failed = self.model.get().is_none() && self.trouble.lock().is_some();
        if failed || self.endpoint().is_some_and(|it| it.resting().is_some()) {
            None
        } else {
            self.load_if_changed()
        }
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
            let Some(model) = self.model.get() else {
                bail!("embedding is turned off, by MNEMO_EMBEDDER or config.toml")
            };
            return model.embed_query("test").map(drop);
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
        if let Some(endpoint) = self.endpoint() {
            let reason = endpoint.trouble().map(|cause| format!("{}: {cause}", endpoint.name));
            let state = if reason.is_some() { Readiness::Unavailable } else { Readiness::Ready };
            return EmbedderStatus { state, model: Some(endpoint.name.clone()), reason };
        }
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
            (Some(model), Readiness::Ready) if model.contains('/') => model.clone(),
            (Some(model), Readiness::Ready) => format!("local/{model}"),
            _ => "keywords".to_owned(),
        }
    }
}
