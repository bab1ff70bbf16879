//! Tells a Discord-style webhook of contradictions: once among connected nodes, since only an elected one sends.

use std::time::{Duration, Instant};

use anyhow::Context;
use mnemo_sync::{Digest, Rank, TenantName};
use serde::Deserialize;
use serde_json::json;

use crate::derived::pass::{self, Progress, Work};
use crate::error::Result;
use crate::facts::{self, Clash};
use crate::node::Tenant;
use crate::text::one_line;

pub const TITLE: &str = "mnemo notice";
const ROLE: &str = "notice";
/// Discord takes 2,000 characters, which it counts in UTF-16.
const MESSAGE_UNITS: usize = 1900;
const VALUE_CHARS: usize = 80;
/// Discord allows a channel's webhooks 30 messages a minute.
const PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
const PATIENCE: Duration = Duration::from_secs(5);
const SUPPRESS_EMBEDS: u32 = 1 << 2;

/// The `[notices]` table of `config.toml`.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    #[serde(deserialize_with = "web_address")]
    pub webhook: Option<String>,
    /// Those whose facts may be sent there.
    pub tenants: Vec<TenantName>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { webhook: None, tenants: vec![TenantName::shared()] }
    }
}

fn web_address<'de, D: serde::Deserializer<'de>>(from: D) -> std::result::Result<Option<String>, D::Error> {
    let url = reqwest::Url::parse(String::deserialize(from)?.trim())
        .ok()
        .filter(|url| url.scheme().starts_with("http"));
    url.map(|url| Some(url.into()))
        .ok_or_else(|| serde::de::Error::custom("give an address that starts with https://"))
}

/// A node's webhook, and how it has fared.
pub struct Notifier<'a> {
    settings: &'a Settings,
    next_try: Instant,
    failures: u32,
    /// What each tenant held when it last had nothing to tell.
    told: std::collections::BTreeMap<TenantName, Digest>,
}

impl<'a> Notifier<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        Self { settings, next_try: Instant::now(), failures: 0, told: Default::default() }
    }

    /// A notice is marked as sent only after it has been, so a crash between the two repeats it.
    pub fn step(&mut self, tenant: &Tenant, is_settled: bool) -> Result<()> {
        let Some(url) =
            self.settings.webhook.as_ref().filter(|_| self.settings.tenants.contains(tenant.name()))
        else {
            return Ok(());
        };
        let (election, digest) = (tenant.replica.election(), tenant.replica.digest());
        election.stand(ROLE, Some(Rank { is_equipped: self.failures == 0, priority: 0 }));
        if !is_settled || Instant::now() < self.next_try || self.told.get(tenant.name()) == Some(&digest) {
            return Ok(());
        }
        if unsent(tenant)?.is_empty() {
            self.told
                .extend((tenant.replica.missing_bodies()? == 0).then(|| (tenant.name().clone(), digest)));
            return Ok(());
        }
        let Some(_lease) = election.lease(ROLE) else { return Ok(()) };
        let clashes = Some(unsent(tenant)?).filter(|clashes| !clashes.is_empty());
        let Some(clashes) = clashes else { return Ok(()) };
        let (sent, wait) = post(url, &message(tenant.name(), &clashes));
        match sent {
            Ok(()) => self.failures = 0,
            Err(ref error) if self.failures == 0 => {
                tracing::warn!("cannot send a notice, and will try less and less often: {error:#}")
            }
            Err(_) => {}
        }
        self.failures += u32::from(sent.is_err());
        self.next_try = Instant::now()
            + (PAUSE * 2u32.pow(self.failures.saturating_sub(1).min(11))).max(wait).min(LONGEST_PAUSE);
        let ids = Vec::from_iter(clashes.iter().filter(|_| sent.is_ok()).map(|clash| clash.id));
        tenant.commit(pass::mark(tenant, Work::Notice, true, &ids, &[]))
    }
}

fn unsent(tenant: &Tenant) -> Result<Vec<Clash>> {
    let progress = Progress::of(tenant, Work::Notice)?;
    facts::clashes(tenant, |id| progress.is_new(id))
}

/// As inline code, in which Discord sees no markup, link or mention.
fn quoted(text: &str) -> String {
    format!("`{:1}`", one_line(text, VALUE_CHARS).replace('`', "'"))
}

fn message(tenant: &TenantName, clashes: &[Clash]) -> String {
    let mut text = format!("{TITLE}: facts contradict each other in {}", quoted(tenant.as_str()));
    for (told, Clash { key, stands, other, how, .. }) in clashes.iter().enumerate() {
        let line = format!(
            "\n- {} {} is {}; {} {how}",
            quoted(&key.entity),
            quoted(&key.attribute),
            quoted(stands),
            quoted(other)
        );
        if text.encode_utf16().chain(line.encode_utf16()).count() > MESSAGE_UNITS {
            return text + &format!("\n…and {} more; see GET /facts/contradictions", clashes.len() - told);
        }
        text += &line;
    }
    text
}

/// Also returns how long the server has asked to be left alone.
fn post(url: &str, text: &str) -> (anyhow::Result<()>, Duration) {
    let config = ureq::Agent::config_builder()
        .http_status_as_error(false)
        .max_redirects(0)
        .timeout_global(Some(PATIENCE));
    let config =
        if url.starts_with("https:") { config.tls_config(crate::client::tls()) } else { config.proxy(None) };
    let body = json!({"content": text, "allowed_mentions": {"parse": []}, "flags": SUPPRESS_EMBEDS});
    // The address is the webhook's secret, and the library's errors may quote it.
    let response =
        config.build().new_agent().post(url).content_type("application/json").send(body.to_string()).ok();
    let seconds =
        response.as_ref().and_then(|it| it.headers().get("retry-after")?.to_str().ok()?.parse().ok());
    let sent = response.context("the webhook cannot be reached").and_then(|response| {
        anyhow::ensure!(response.status().is_success(), "the webhook answers {}", response.status());
        Ok(())
    });
    (sent, seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).unwrap_or_default())
}
