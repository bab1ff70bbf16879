//! Language models, which are optional. All work that uses one has a way to do without.

mod endpoint;
mod failure;
pub mod policy;
mod run;
pub mod schema;
mod settings;

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::endpoint::Endpoint;
pub use self::failure::Failure;
pub use self::run::{Run, Task};
pub use self::settings::{Provider, Service, Settings};

#[derive(Default)]
pub struct Llm {
    pub settings: Settings,
    endpoints: Vec<Endpoint>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ProviderStatus {
    pub name: String,
    pub local: bool,
    /// Why its last call failed.
    pub trouble: Option<String>,
    pub retry_in_seconds: Option<u64>,
}

impl Llm {
    pub fn new(settings: &Settings, home: &Path) -> anyhow::Result<Self> {
        let endpoints = settings.providers.iter().map(|provider| Endpoint::new(provider, home));
        Ok(Self { settings: settings.clone(), endpoints: endpoints.collect::<anyhow::Result<_>>()? })
    }

    pub fn close(&self) {
        self.endpoints.iter().for_each(Endpoint::close);
    }

    pub fn status(&self) -> Vec<ProviderStatus> {
        let describe = |it: &Endpoint| ProviderStatus {
            name: it.name.clone(),
            local: it.is_local,
            trouble: it.trouble(),
            retry_in_seconds: it.resting().map(|rest| rest.as_secs()),
        };
        self.endpoints.iter().map(describe).collect()
    }
}
