//! `/health`, in the shape that Mnemo Cortex's monitors read. Without a token it names no agent.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Node;
use crate::access::{Caller, Scope};
use crate::embed::Readiness;

pub fn health(node: &Node, scope: &Scope) -> crate::error::Result<Value> {
    let is_stranger = matches!(scope.caller(), Caller::Stranger) || scope.is_confined();
    let embedder = node.minds.embedder.status();
    let is_well = embedder.state != Readiness::Unavailable;
    let (mut agents, mut memories, mut sessions) = (BTreeSet::new(), 0, [0; 3]);
    for tenant in
        if scope.is_owner() { node.tenants() } else { Vec::from_iter(scope.reading(node, None).ok()) }
    {
        let counts = crate::capture::sessions::count(&tenant)?;
        sessions = std::array::from_fn(|tier| sessions[tier] + counts[tier]);
        let index = tenant.index()?.read();
        agents.extend(index.agents().filter(|_| !is_stranger).cloned());
        memories += index.len();
    }
    let mut llm = node.minds.llm.status();
    // A model's name may be the name of a customer.
    llm.iter_mut().filter(|_| is_stranger).for_each(|it| it.name.truncate(it.name.find('/').unwrap_or(0)));
    let is_reasoning = llm.is_empty() || llm.iter().any(|it| it.trouble.is_none());
    let mut capture = crate::capture::status(node, scope).unwrap_or_default();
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
