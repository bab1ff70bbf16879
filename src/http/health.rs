//! `/health`, in the shape that Mnemo Cortex's monitors read. Without a token it names no agent.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::call::Call;
use crate::access::Caller;
use crate::embed::Readiness;

pub fn health(call: &Call, (): ()) -> crate::error::Result<Value> {
    let is_stranger = matches!(call.scope.caller(), Caller::Stranger) || call.scope.is_confined();
    let embedder = call.node.minds.embedder.status();
    let is_well = embedder.state != Readiness::Unavailable;
    let (mut agents, mut memories, mut sessions) = (BTreeSet::new(), 0, [0; 3]);
    for tenant in if call.scope.is_owner() { call.node.tenants() } else { Vec::from_iter(call.tenant().ok()) }
    {
        let counts = crate::capture::sessions::count(&tenant)?;
        sessions = std::array::from_fn(|tier| sessions[tier] + counts[tier]);
        let index = tenant.index()?.read();
        agents.extend(index.agents().filter(|_| !is_stranger).cloned());
        memories += index.len();
    }
    let mut llm = call.node.minds.llm.status();
    // A model's name may be the name of a customer.
    llm.iter_mut().filter(|_| is_stranger).for_each(|it| it.name.truncate(it.name.find('/').unwrap_or(0)));
    let is_reasoning = llm.is_empty() || llm.iter().any(|it| it.trouble.is_none());
    let mut capture = super::capture::status(call, ()).unwrap_or_default();
    if is_stranger && capture["paused"] == true {
        capture["reason"] = Value::Null;
    }
    Ok(json!({
        "status": if is_well && is_reasoning { "ok" } else { "degraded" },
        "version": env!("CARGO_PKG_VERSION"),
        "timestamp": jiff::Timestamp::now(),
        "reasoning": reasoning(&llm, is_reasoning),
        "embedding": provider(is_well, &embedder.provider()),
        "agents_configured": agents,
        "memory_entries": memories,
        "default_persona": "default",
        "sessions": {"hot": sessions[0], "warm": sessions[1], "cold": sessions[2]},
        "capture": capture,
    }))
}

fn reasoning(llm: &[crate::llm::ProviderStatus], healthy: bool) -> Value {
    let Some(primary) = llm.first() else { return provider(true, "none") };
    let active = llm.iter().position(|it| it.trouble.is_none()).unwrap_or(0);
    json!({
        "healthy": healthy,
        "primary": primary.name,
        "active": llm[active].name,
        "failed_over": active > 0,
        "circuit_open": primary.retry_in_seconds.is_some(),
        "primary_retry_in": primary.retry_in_seconds.map(|seconds| format!("{seconds}s")),
        "fallback_count": llm.len() - 1,
    })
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
