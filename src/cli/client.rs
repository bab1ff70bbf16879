//! Calls the routes of a home's node, whether or not it is running.

use std::io::Write;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use axum::Router;
use axum::body::Body;
use axum::http::{Method, Request, StatusCode};
use http_body_util::BodyExt;
use mnemo_sync::TenantName;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::runtime::Runtime;
use tower::ServiceExt;

use super::output::{self, Unwritten};
use super::{Common, Usage};
use crate::agent::AgentId;
use crate::embed::Pace;
use crate::http::{TENANT_HEADER, router};
use crate::node::chores::Backlogs;
use crate::node::{Access, Node, access};

pub struct Client {
    token: String,
    pub tenant: Option<TenantName>,
    agent: Option<AgentId>,
    way: Way,
}

enum Way {
    Remote(SocketAddr, ureq::Agent),
    Local(Runtime, Router, Arc<Node>),
}

/// The JSON of a successful call.
pub struct Reply(pub Vec<u8>);

impl Reply {
    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.0).context("the running node is another version of mnemo; restart it")
    }
}

impl Common {
    pub(super) fn connect(&self) -> Result<Client> {
        ensure!(self.tenant.len() <= 1, Usage("only `peer add` takes several tenants"));
        let home = self.home()?;
        let token = home.token.clone();
        let way = match access(&home)? {
            Access::Running(address) => {
                let config =
                    ureq::Agent::config_builder().proxy(None).http_status_as_error(false).max_redirects(0);
                Way::Remote(address, config.build().new_agent())
            }
            Access::Own(tenure) => {
                let node = Arc::new(Node::open(home, tenure)?);
                let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
                Way::Local(runtime, router(node.clone()), node)
            }
        };
        Ok(Client { token, tenant: self.tenant.first().cloned(), agent: self.agent.clone(), way })
    }
}

impl Client {
    pub fn is_remote(&self) -> bool {
        matches!(self.way, Way::Remote(..))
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
        let mut request = Request::builder().method(method).header("x-api-key", &self.token);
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
            Way::Remote(address, agent) => {
                let lost = || format!("lost the node at {address}; check that it still runs, and try again");
                let response = agent
                    .run(request.uri(format!("http://{address}{path}")).body(body)?)
                    .with_context(lost)?;
                let (status, mut reader, mut buffer) =
                    (response.status(), response.into_body().into_reader(), [0; 1 << 16]);
                while let count @ 1.. = std::io::Read::read(&mut reader, &mut buffer).with_context(lost)? {
                    take(status, &buffer[..count])?;
                }
                status
            }
            Way::Local(runtime, router, _) => {
                let response =
                    runtime.block_on(router.clone().oneshot(request.uri(path).body(Body::from(body))?))?;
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
        if status == StatusCode::UNAUTHORIZED {
            bail!("the running node started with another token than its home now has; restart it");
        }
        if status.is_success() { Ok(()) } else { Err(anyhow!(explain(&complaint))) }
    }

    /// With no node running, does the embedding that one would: for at most `patience`, and only while no
    /// other command is waiting. What is left is done by the next command or node.
    pub fn embed_backlog(&self, patience: Duration) {
        let Way::Local(_, _, node) = &self.way else { return };
        let waiting =
            || node.tenants().iter().filter_map(|it| Some(it.index().ok()?.read().count_unembedded())).sum();
        if !node.embedder.is_on() {
            return;
        }
        let (began, total, mut backlogs): (_, usize, _) = (Instant::now(), waiting(), Backlogs::default());
        let bar = output::progress("embedding", Some(total as u64));
        while backlogs.step(node, Pace::Foreground).unwrap_or(false) {
            if began.elapsed() > patience || node.tenure.is_awaited() {
                break;
            }
            if began.elapsed() > Duration::from_millis(500) {
                bar.set_position((total - waiting()) as u64);
            }
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        if let Way::Local(_, _, node) = &self.way {
            node.tenants().iter().for_each(|tenant| _ = tenant.replica.maintain());
        }
    }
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
