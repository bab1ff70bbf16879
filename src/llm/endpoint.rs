//! One model at one provider: its address and key, a call to it, and the rest that it is given after a failure.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use genai::resolver::AuthData;
use genai::{ModelIden, ServiceTarget};
use parking_lot::Mutex;
use tokio::runtime::Runtime;

use super::failure::Failure;
use super::settings::Provider;

const FIRST_REST: Duration = Duration::from_secs(15);
const LONGEST_REST: Duration = Duration::from_secs(3600);
const STOP_CHECK: Duration = Duration::from_millis(100);

static RUNTIME: LazyLock<std::io::Result<Runtime>> =
    LazyLock::new(|| tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build());

pub struct Endpoint {
    /// `provider/model`.
    pub name: String,
    /// Whether what is sent to it stays with the owner.
    pub is_local: bool,
    pub provider: Provider,
    url: String,
    key_file: PathBuf,
    client: OnceLock<Result<genai::Client, Failure>>,
    health: Mutex<Health>,
    is_closing: AtomicBool,
}

#[derive(Default)]
struct Health {
    failures: u32,
    rests_until: Option<Instant>,
    cause: Option<String>,
}

impl Endpoint {
    pub fn new(provider: &Provider, home: &Path) -> Result<Self> {
        let url = provider.base_url()?;
        Ok(Self {
            name: format!("{}/{}", provider.provider, provider.model),
            is_local: provider.is_local(&url),
            url: url.to_string(),
            key_file: provider.key_path(home),
            provider: provider.clone(),
            client: OnceLock::new(),
            health: Mutex::default(),
            is_closing: AtomicBool::new(false),
        })
    }

    /// How long it is still left alone.
    pub fn resting(&self) -> Option<Duration> {
        self.health.lock().rests_until?.checked_duration_since(Instant::now())
    }

    /// Why its last call failed.
    pub fn trouble(&self) -> Option<String> {
        self.health.lock().cause.clone()
    }

    /// Ends the calls under way, and refuses more.
    pub fn close(&self) {
        self.is_closing.store(true, Ordering::Relaxed);
    }

    fn is_closing(&self) -> bool {
        self.is_closing.load(Ordering::Relaxed)
    }

    pub fn note_success(&self) {
        if std::mem::take(&mut *self.health.lock()).cause.is_some() {
            tracing::info!("{} answers again", self.name);
        }
    }

    /// Each rest is twice the last. A cause is logged once, however long it lasts.
    pub fn note_failure(&self, failure: &Failure) {
        let health = &mut *self.health.lock();
        let rest =
            (FIRST_REST * 2u32.pow(health.failures.min(10))).max(failure.retry_after.unwrap_or_default());
        (health.failures, health.rests_until) =
            (health.failures + 1, Some(Instant::now() + rest.min(LONGEST_REST)));
        if health.cause.replace(failure.cause.clone()).as_ref() != Some(&failure.cause) && !self.is_closing()
        {
            tracing::warn!("{} failed, and will be tried less and less often: {}", self.name, failure.cause);
        }
    }

    /// Blocks for at most `patience`.
    pub fn call<T>(
        &self,
        patience: Duration,
        call: impl AsyncFnOnce(&genai::Client, ServiceTarget) -> genai::Result<T>,
    ) -> Result<T, Failure> {
        let target = ServiceTarget {
            endpoint: genai::resolver::Endpoint::from_owned(&*self.url),
            auth: AuthData::from_single(self.key().map_err(|error| Failure::lasting(format!("{error:#}")))?),
            model: ModelIden::new(self.provider.provider.adapter(), &*self.provider.model),
        };
        let client = self
            .client
            .get_or_init(|| self.connect().map_err(Failure::lasting))
            .as_ref()
            .map_err(Clone::clone)?;
        let closed = async {
            while !self.is_closing() {
                tokio::time::sleep(STOP_CHECK).await;
            }
        };
        RUNTIME.as_ref().map_err(Failure::lasting)?.block_on(async {
            tokio::select! {
                biased;
                () = closed => Err(Failure::lasting("the node is stopping")),
                () = tokio::time::sleep(patience) => Err(Failure::lasting("it did not answer in time; `timeout_seconds` allows more")),
                answer = call(client, target) => answer.map_err(|error| Failure::of(&error)),
            }
        })
    }

    /// One small call.
    pub fn check(&self) -> Result<(), Failure> {
        let (request, options) = (
            genai::chat::ChatRequest::from_user("Say OK."),
            genai::chat::ChatOptions::default().with_max_tokens(256),
        );
        self.call(self.provider.timeout(), async |client, target| {
            client.exec_chat(target, request, Some(&options)).await
        })
        .map(drop)
    }

    /// Neither a proxy nor a redirect may carry a prompt somewhere that the owner did not name.
    fn connect(&self) -> Result<genai::Client> {
        let builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        let builder = if self.is_local { builder.no_proxy() } else { builder };
        Ok(genai::Client::builder().with_reqwest(builder.build()?).build()?)
    }

    /// Read for each call, so that a new key needs no restart.
    fn key(&self) -> Result<String> {
        let (variable, path) = (self.provider.key_variable(), self.key_file.display());
        if let Some(key) =
            variable.and_then(|name| std::env::var(name).ok()).filter(|key| !key.trim().is_empty())
        {
            return Ok(key.trim().to_owned());
        }
        if self.provider.key_file.is_none() && !self.key_file.exists() {
            let variable = variable.map(str::to_owned);
            return variable.map_or(Ok("none".into()), |name| {
                Err(anyhow::anyhow!("there is no key; set {name}, or put it in {path}"))
            });
        }
        let file = std::fs::File::open(&self.key_file).with_context(|| format!("cannot read {path}"))?;
        #[cfg(unix)]
        ensure!(
            std::os::unix::fs::MetadataExt::mode(&file.metadata()?) & 0o077 == 0,
            "other users can read {path}; run `chmod 600` on it"
        );
        let key = crate::input::read_text(file)?.trim().to_owned();
        ensure!(!key.is_empty(), "{path} is empty");
        Ok(key)
    }
}
