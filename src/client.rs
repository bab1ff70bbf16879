//! Calls REST routes, over HTTP or inside this process. Every other door goes through it, and so through the gate.

use std::io::{Read, Write};

use anyhow::{Context, Result, anyhow};
use axum::Router;
use axum::body::Body;
use axum::http::{Method, Request, StatusCode};
use http_body_util::BodyExt;
use mnemo_sync::TenantName;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::runtime::Handle;
use tower::ServiceExt;

use crate::access::Caller;
use crate::agent::AgentId;
use crate::http::TENANT_HEADER;

#[derive(Clone)]
pub struct Client {
    pub tenant: Option<TenantName>,
    /// The agent whose tenant is meant, if none is named.
    pub agent: Option<AgentId>,
    way: Way,
}

#[derive(Clone)]
enum Way {
    Remote { url: String, token: String, agent: ureq::Agent },
    Inside { runtime: Handle, router: Router, caller: Caller },
}

/// The JSON of a successful call.
pub struct Reply(pub Vec<u8>);

/// The place where an answer was to go has failed.
#[derive(Debug, thiserror::Error)]
#[error("cannot write the output: {0}")]
pub struct Unwritten(pub std::io::Error);

impl Reply {
    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.0).context("the running node is another version of mnemo; restart it")
    }
}

impl Client {
    pub fn remote(url: &str, token: String) -> Self {
        Self::remote_within(url, token, None)
    }

    pub fn remote_within(url: &str, token: String, patience: Option<std::time::Duration>) -> Self {
        let config = ureq::Agent::config_builder()
            .timeout_global(patience)
            .proxy(None)
            .http_status_as_error(false)
            .max_redirects(0);
        let config = if url.starts_with("https:") { config.tls_config(tls()) } else { config };
        let way = Way::Remote {
            url: url.trim_end_matches('/').to_owned(),
            token,
            agent: config.build().new_agent(),
        };
        Self { tenant: None, agent: None, way }
    }

    /// Its calls block, and need another thread to be driving `runtime`.
    pub fn inside(runtime: Handle, router: Router, caller: Caller) -> Self {
        Self { tenant: None, agent: None, way: Way::Inside { runtime, router, caller } }
    }

    pub fn is_remote(&self) -> bool {
        matches!(self.way, Way::Remote { .. })
    }

    pub fn get(&self, path: &str) -> Result<Reply> {
        self.call(Method::GET, path, &())
    }

    pub fn post(&self, path: &str, body: &impl Serialize) -> Result<Reply> {
        self.call(Method::POST, path, body)
    }

    pub fn delete(&self, path: &str) -> Result<Reply> {
        self.call(Method::DELETE, path, &())
    }

    pub fn call(&self, method: Method, path: &str, body: &impl Serialize) -> Result<Reply> {
        let has_body = ![Method::GET, Method::DELETE].contains(&method);
        let mut reply = Vec::new();
        self.stream(method, path, if has_body { serde_json::to_vec(body)? } else { Vec::new() }, &mut reply)?;
        Ok(Reply(reply))
    }

    /// Writes a successful answer to `sink` as it arrives.
    pub fn stream(&self, method: Method, path: &str, body: Vec<u8>, sink: &mut dyn Write) -> Result<()> {
        let mut request = Request::builder().method(method);
        if let Some(tenant) = &self.tenant {
            request = request.header(TENANT_HEADER, tenant.as_str());
        }
        let joint = if path.contains('?') { '&' } else { '?' };
        let path =
            self.agent.as_ref().map_or(path.to_owned(), |agent| format!("{path}{joint}agent_id={agent}"));
        let mut complaint = Vec::new();
        let mut take = |status: StatusCode, bytes: &[u8]| match status.is_success() {
            true => sink.write_all(bytes).map_err(Unwritten),
            false => complaint.write_all(bytes).map_err(Unwritten),
        };
        let status = match &self.way {
            Way::Remote { url, token, agent } => {
                let lost = || format!("lost the node at {url}; check that it still runs, and try again");
                let request = request.header("x-api-key", token).uri(format!("{url}{path}")).body(body)?;
                let response = agent.run(request).with_context(lost)?;
                let (status, mut reader, mut buffer) =
                    (response.status(), response.into_body().into_reader(), [0; 1 << 14]);
                while let count @ 1.. = reader.read(&mut buffer).with_context(lost)? {
                    take(status, &buffer[..count])?;
                }
                status
            }
            Way::Inside { runtime, router, caller } => {
                let request = request.extension(caller.clone()).uri(path).body(Body::from(body))?;
                let response = runtime.block_on(router.clone().oneshot(request))?;
                let (status, mut body) = (response.status(), response.into_body());
                while let Some(frame) = runtime.block_on(body.frame()) {
                    take(
                        status,
                        &frame.map_err(|error| anyhow!("{error}"))?.into_data().unwrap_or_default(),
                    )?;
                }
                status
            }
        };
        match status {
            _ if status.is_success() => Ok(()),
            StatusCode::UNAUTHORIZED => Err(anyhow!(
                "the node does not know this token: it was revoked, or has changed since the node started. Run \
                `mnemo setup` for this host again, or restart the node"
            )),
            _ => Err(anyhow!(explain(&complaint))),
        }
    }
}

/// With the platform's roots, which suit more networks than bundled ones.
pub fn tls() -> ureq::tls::TlsConfig {
    ureq::tls::TlsConfig::builder()
        .root_certs(ureq::tls::RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(
            std::sync::Arc::new(rustls::crypto::aws_lc_rs::default_provider()),
        )
        .build()
}

fn explain(body: &[u8]) -> String {
    let answer: Value = serde_json::from_slice(body).unwrap_or_default();
    let problem = &answer["detail"][0];
    match (answer["detail"].as_str(), problem["loc"][1].as_str(), problem["msg"].as_str()) {
        (Some(detail), ..) | (_, None, Some(detail)) => detail.to_owned(),
        (_, Some(field), Some(message)) => format!("{field}: {message}"),
        _ => String::from_utf8_lossy(body).trim().to_owned(),
    }
}

/// `text` as one segment of a path.
pub fn segment(text: &str) -> String {
    // An empty segment would name another route.
    utf8_percent_encode(if text.is_empty() { " " } else { text }, NON_ALPHANUMERIC).to_string()
}

/// `path` with the fields of a JSON object, but for its nulls, as the query.
pub fn with_query(path: &str, fields: &Value) -> String {
    let given = fields.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let pairs =
        given.map(|(name, value)| (name, value.as_str().map_or_else(|| value.to_string(), str::to_owned)));
    format!("{path}?{}", form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish())
}
