//! The parts of a request that handlers take: its tenant and its body.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use http_body_util::BodyExt;
use serde::de::DeserializeOwned;

use crate::access::{Caller, Scope};
use crate::error::{Error, Result};
use crate::input::json;
use crate::node::{Node, Tenant};

pub const TENANT_HEADER: &str = "x-mnemo-tenant";
const MAX_BODY_BYTES: usize = 16 << 20;
const DRAIN_FOR: Duration = Duration::from_secs(5);

/// A request that has been admitted, and what it may reach.
pub struct Call {
    pub node: Arc<Node>,
    pub scope: Scope,
}

impl FromRequestParts<Arc<Node>> for Call {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, node: &Arc<Node>) -> Result<Self> {
        let caller = parts.extensions.remove().unwrap_or(Caller::Stranger);
        let tenant = parts.headers.get(TENANT_HEADER).map(|name| name.to_str().unwrap_or_default());
        let mut query = form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        let agent = query.find(|(name, _)| name == "agent_id").map(|(_, agent)| agent.into_owned());
        Ok(Self { node: node.clone(), scope: Scope::new(caller, tenant, agent)? })
    }
}

impl Call {
    /// The tenant of a request whose body names no agent.
    pub fn tenant(&self) -> Result<Arc<Tenant>> {
        self.scope.reading(&self.node, None)
    }
}

/// Runs `work` off the threads that carry requests.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let crashed = |_| Error::Unavailable("the operation crashed; the node's log has the cause".into());
    tokio::task::spawn_blocking(work).await.map_err(crashed)?
}

/// A body within the limit, not yet parsed.
#[derive(Clone)]
pub struct Payload(pub Vec<u8>);

impl Payload {
    /// For the one field whose `null` is not the same as its absence.
    pub fn null_means(self, field: &str, meaning: &str) -> Self {
        let body = serde_json::from_slice::<serde_json::Value>(&self.0).ok();
        let Some(mut body) = body.filter(|body| body.get(field).is_some_and(serde_json::Value::is_null))
        else {
            return self;
        };
        body[field] = meaning.into();
        Self(body.to_string().into())
    }

    pub fn parse<T: DeserializeOwned>(self) -> Result<T> {
        json::parse(if self.0.is_empty() { b"{}".into() } else { self.0 })
    }
}

impl<S: Sync> FromRequest<S> for Payload {
    type Rejection = Error;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        let (mut body, mut bytes) = (request.into_body(), Vec::new());
        while bytes.len() as u64 + body.size_hint().lower() <= MAX_BODY_BYTES as u64 {
            let Some(frame) = body.frame().await else { return Ok(Self(bytes)) };
            let frame = frame.map_err(|error| Error::invalid(format!("the body was cut short: {error}")))?;
            bytes.extend_from_slice(&frame.into_data().unwrap_or_default());
        }
        drain(body);
        Err(Error::TooLarge(format!("a request's body is limited to {} MiB", MAX_BODY_BYTES >> 20)))
    }
}

/// Discards the rest of a refused body. A client that is cut off while sending never reads the refusal.
pub fn drain(mut body: Body) {
    tokio::spawn(tokio::time::timeout(
        DRAIN_FOR,
        async move { while let Some(Ok(_)) = body.frame().await {} },
    ));
}
