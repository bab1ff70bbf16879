//! `/health`, in the shape that Mnemo Cortex's monitors read. Without a token it names no agent.

use axum::response::Response;
use serde_json::{Value, json};

use super::call::Call;
use super::gate::Caller;
use crate::embed::Readiness;

pub async fn health(call: Call) -> Response {
    call.answer(|call| {
        let embedder = call.node.embedder.status();
        let is_well = embedder.state != Readiness::Unavailable;
        let index = call.tenant.index()?.read();
        let agents: Vec<_> = index.agents().filter(|_| call.caller != Caller::Stranger).collect();
        Ok(json!({
            "status": if is_well { "ok" } else { "degraded" },
            "version": env!("CARGO_PKG_VERSION"),
            "timestamp": jiff::Timestamp::now(),
            "reasoning": provider(true, "none"),
            "embedding": provider(is_well, &embedder.provider()),
            "agents_configured": agents,
            "memory_entries": index.len(),
            "default_persona": "default",
            "sessions": {"hot": 0, "warm": 0, "cold": 0},
            "capture": {"paused": false},
        }))
    })
    .await
}

fn provider(healthy: bool, name: &str) -> Value {
    json!({
        "healthy": healthy,
        "primary": name,
        "active": name,
        "failed_over": false,
        "circuit_open": false,
        "primary_retry_in": null,
        "fallback_count": 0,
    })
}
