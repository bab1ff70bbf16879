//! `/metrics`, for Prometheus. An agent's token gets only the figures of its tenant.

use std::sync::LazyLock;
use std::time::Duration;

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::call::{Call, blocking};
use crate::error::Result;
use crate::node::status::{TenantStatus, status};

static REQUESTS: LazyLock<Family<[(&str, String); 2], Histogram>> =
    LazyLock::new(|| Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.00025, 4.0, 8))));

pub fn note(route: String, status: StatusCode, took: Duration) {
    REQUESTS
        .get_or_create(&[("route", route), ("status", status.as_str().to_owned())])
        .observe(took.as_secs_f64());
}

pub async fn metrics(call: Call) -> Result<Response> {
    blocking(move || {
        let (mut registry, mut status) = (Registry::with_prefix("mnemo"), status(&call.node)?);
        status.tenants.retain(|name, _| call.scope.named_tenant().is_none_or(|own| own == name));
        if call.scope.is_owner() {
            registry.register("request_seconds", "Time taken by requests", REQUESTS.clone());
        }
        let mut gauge = |name, help, label: &'static str, values: Vec<(String, usize)>| {
            let family = Family::<[(&str, String); 1], Gauge>::default();
            values
                .into_iter()
                .for_each(|(of, value)| _ = family.get_or_create(&[(label, of)]).set(value as i64));
            registry.register(name, help, family);
        };
        let tenants = |figure: fn(&TenantStatus) -> usize| {
            status.tenants.iter().map(|(name, it)| (name.to_string(), figure(it))).collect()
        };
        gauge("memories", "Memories that are not forgotten", "tenant", tenants(|it| it.memories));
        gauge("facts", "Facts that have a value", "tenant", tenants(|it| it.facts));
        gauge("messages", "Messages on the bus", "tenant", tenants(|it| it.messages));
        gauge("unembedded", "Memories without vectors", "tenant", tenants(|it| it.unembedded));
        gauge(
            "missing_bodies",
            "Records whose text has yet to arrive",
            "tenant",
            tenants(|it| it.missing_bodies),
        );
        if call.scope.is_owner() {
            let peers = |figure: fn(&crate::fleet::peers::Peer) -> usize| {
                status.peers.iter().map(|it| (it.node.short(), figure(it))).collect()
            };
            gauge("peer_connected", "Whether a peer is connected", "peer", peers(|it| it.connected.into()));
            gauge(
                "peer_behind",
                "Changes that a peer has not confirmed",
                "peer",
                peers(|it| it.behind as usize),
            );
        }
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry).map_err(anyhow::Error::from)?;
        Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
            .into_response())
    })
    .await
}
