//! The ChatGPT gate: a listener of its own that can face the internet, with two routes for one agent.
//!
//! It holds no store. What passes its checks goes to the node as any client's request would.

mod audit;
mod request;

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::{Value, json};

pub use self::audit::Audit;
use self::request::Operation;
pub use self::request::openapi;
use crate::agent::AgentId;

const MAX_BODY_BYTES: usize = 8 << 10;
const WINDOW: Duration = Duration::from_secs(3600);
const PATIENCE: Duration = Duration::from_secs(20);

/// Posts a body to a route of the node.
pub type Upstream = Box<dyn Fn(&str, &Value) -> Result<Value> + Send + Sync>;

pub struct Gate {
    pub token: String,
    pub agent: AgentId,
    pub calls_per_hour: usize,
    pub audit: Audit,
    pub upstream: Upstream,
    pub calls: Mutex<VecDeque<Instant>>,
}

type Refusal = (StatusCode, String);

pub fn serve(gate: Gate, address: SocketAddr) -> Result<()> {
    let route = |operation| post(move |State(gate), request| answer(gate, operation, request));
    let router =
        Router::new().route("/recall", route(Operation::Recall)).route("/save", route(Operation::Save));
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let listener = tokio::net::TcpListener::bind(address)
            .await
            .with_context(|| format!("cannot listen on {address}"))?;
        tracing::info!("the gate is open at http://{}, for agent {}", listener.local_addr()?, gate.agent);
        let app = router.with_state(Arc::new(gate));
        Ok(axum::serve(listener, app).with_graceful_shutdown(crate::http::stop_signal()?).await?)
    })
}

async fn answer(gate: Arc<Gate>, operation: Operation, request: Request) -> Response {
    let (mut size, mut snippet) = (0, String::new());
    let passed = async {
        gate.admit(&request)?;
        let body = axum::body::to_bytes(request.into_body(), MAX_BODY_BYTES).await;
        let body =
            body.map_err(|_| (StatusCode::PAYLOAD_TOO_LARGE, "a body is limited to 8 KiB".to_owned()))?;
        size = body.len();
        let fields = operation
            .check(body.into(), &gate.agent)
            .map_err(|why| (StatusCode::UNPROCESSABLE_ENTITY, why))?;
        let (gate, prompt) = (gate.clone(), fields["prompt"].as_str().map(str::to_owned));
        let answer = tokio::task::spawn_blocking(move || (gate.upstream)(operation.route(), &fields)).await;
        let answer = answer.map_err(anyhow::Error::from).flatten().map_err(|error| {
            tracing::warn!("{error:#}");
            (StatusCode::BAD_GATEWAY, "the memory server failed; the gate's log has the cause".to_owned())
        })?;
        // A save is logged by its id, so that the log keeps no text that may be forgotten.
        snippet = prompt.unwrap_or_else(|| answer["memory_id"].as_str().unwrap_or_default().to_owned());
        Ok(answer)
    };
    let outcome = tokio::time::timeout(PATIENCE, passed).await;
    let response =
        match outcome.unwrap_or_else(|_| Err((StatusCode::GATEWAY_TIMEOUT, "it took too long".into()))) {
            Ok(answer) => Json(answer).into_response(),
            Err((status, why)) => {
                let retry = (status == StatusCode::TOO_MANY_REQUESTS)
                    .then_some([(header::RETRY_AFTER, WINDOW.as_secs())]);
                (status, retry, Json(json!({ "detail": why }))).into_response()
            }
        };
    gate.audit.note(operation.name(), size, snippet, response.status().as_u16());
    response
}

impl Gate {
    /// Only calls with the token count towards the rate, so that strangers cannot use it up.
    fn admit(&self, request: &Request) -> Result<(), Refusal> {
        let given = request
            .headers()
            .get(header::AUTHORIZATION)
            .and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
        if given.is_none_or(|given| verify_slices_are_equal(given, self.token.as_bytes()).is_err()) {
            return Err((
                StatusCode::UNAUTHORIZED,
                "send the gate's token as `Authorization: Bearer <token>`".into(),
            ));
        }
        let mut calls = self.calls.lock();
        calls.retain(|call| call.elapsed() < WINDOW);
        if calls.len() >= self.calls_per_hour {
            return Err((
                StatusCode::TOO_MANY_REQUESTS,
                format!("the gate takes {} calls an hour", self.calls_per_hour),
            ));
        }
        calls.push_back(Instant::now());
        Ok(())
    }
}
