//! `/health`, in the shape that Mnemo Cortex's monitors read. Without a token it names no agent.

use std::collections::BTreeSet;

use axum::response::Response;
use serde_json::{Value, json};

use super::call::Call;
use crate::access::Caller;
use crate::embed::Readiness;

pub async fn health(call: Call) -> Response {
    call.answer(|call| {
        let embedder = call.node.embedder.status();
        let is_well = embedder.state != Readiness::Unavailable;
        let (mut agents, mut memories, mut sessions) = (BTreeSet::new(), 0, [0; 3]);
        for tenant in if call.scope.is_owner() { call.node.tenants() } else { vec![call.tenant()?] } {
            let counts = crate::capture::sessions::count(&tenant)?;
            sessions = std::array::from_fn(|tier| sessions[tier] + counts[tier]);
            let index = tenant.index()?.read();
            agents
                .extend(index.agents().filter(|_| !matches!(call.scope.caller(), Caller::Stranger)).cloned());
            memories += index.len();
        }
        let mut capture = super::capture::describe(call)?;
        if matches!(call.scope.caller(), Caller::Stranger) && capture["paused"] == true {
            capture["reason"] = Value::Null;
        }
        Ok(json!({
            "status": if is_well { "ok" } else { "degraded" },
            "version": env!("CARGO_PKG_VERSION"),
            "timestamp": jiff::Timestamp::now(),
            "reasoning": provider(true, "none"),
            "embedding": provider(is_well, &embedder.provider()),
            "agents_configured": agents,
            "memory_entries": memories,
            "default_persona": "default",
            "sessions": {"hot": sessions[0], "warm": sessions[1], "cold": sessions[2]},
            "capture": capture,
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
