//! Posts to an address that the owner has configured.

use std::time::Duration;

use anyhow::Context;
use serde::Deserialize;
use serde_json::Value;

pub fn address<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    let url = reqwest::Url::parse(String::deserialize(from)?.trim())
        .ok()
        .filter(|url| url.scheme().starts_with("http"));
    url.map(|url| Some(url.into()))
        .ok_or_else(|| serde::de::Error::custom("give an address that starts with https://"))
}

/// Also returns how long the server has asked to be left alone.
pub fn post(url: &str, body: &Value, patience: Duration) -> (anyhow::Result<()>, Duration) {
    let config = ureq::Agent::config_builder()
        .http_status_as_error(false)
        .max_redirects(0)
        .timeout_global(Some(patience));
    let config =
        if url.starts_with("https:") { config.tls_config(crate::client::tls()) } else { config.proxy(None) };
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
