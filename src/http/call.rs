//! The parts of a request that handlers take: its tenant, its body and its query.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::{Body, HttpBody};
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use http_body_util::BodyExt;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::gate::Caller;
use super::reply::in_query;
use crate::error::{Error, Result};
use crate::input::json;
use crate::node::{Node, Tenant};

pub const TENANT_HEADER: &str = "x-mnemo-tenant";
const MAX_BODY_BYTES: usize = 16 << 20;
const DRAIN_FOR: Duration = Duration::from_secs(5);

/// A request that has been admitted, and the tenant that it is for.
pub struct Call {
    pub node: Arc<Node>,
    pub tenant: Arc<Tenant>,
    pub caller: Caller,
}

impl FromRequestParts<Arc<Node>> for Call {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, node: &Arc<Node>) -> Result<Self> {
        let caller = parts.extensions.get().copied().unwrap_or(Caller::Stranger);
        let named = parts.headers.get(TENANT_HEADER).map(|name| name.to_str().unwrap_or_default());
        if caller != Caller::Owner && named.is_some_and(|name| name != "shared") {
            return Err(Error::Forbidden("only the owner's token can choose a tenant".into()));
        }
        Ok(Self { node: node.clone(), tenant: node.tenant(named)?, caller })
    }
}

impl Call {
    /// Runs `operation` off the threads that carry requests, and answers with its result.
    pub async fn answer<T: Serialize>(
        self,
        operation: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Response {
        let answered = tokio::task::spawn_blocking(move || operation(&self).map(Json).into_response()).await;
        let crashed = |_| Error::Unavailable("the operation crashed; the node's log has the cause".into());
        answered.map_err(crashed).into_response()
    }
}

/// A body within the limit, not yet parsed.
pub struct Payload(Vec<u8>);

impl Payload {
    pub fn parse<T: DeserializeOwned>(self) -> Result<T> {
        json::parse(self.0)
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

/// The query string, as a `T`.
pub struct Params<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Params<T> {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> std::result::Result<Self, Response> {
        let pairs = form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        json::typed(serde_urlencoded::Deserializer::new(pairs)).map(Self).map_err(in_query)
    }
}
