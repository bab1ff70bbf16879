//! The REST door. This file is the list of routes, and who may use each.

mod bus;
mod call;
mod capture;
mod dashboard;
mod dream;
mod facts;
mod fleet;
mod gate;
mod librarian;
mod mcp;
mod memories;
mod metrics;
mod node;
mod openapi;
mod operation;
mod passport;
mod reply;
mod server;
mod tenants;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::middleware::from_fn_with_state;

pub use self::call::TENANT_HEADER;
use self::gate::Audience::{Anyone, Browser, Owner, Readers, Writers};
use self::operation::{Route, in_place, other, route};
pub use self::server::{Addresses, serve, stop_signal};
use crate::node::Node;

fn routes() -> Vec<Route> {
    vec![
        route("GET /health", Anyone, node::health),
        route("POST /context", Readers, memories::recall),
        route("POST /writeback", Writers, memories::save),
        route("GET /memories", Readers, memories::list),
        route("GET /memories/{id}", Readers, memories::get),
        route("PATCH /memories/{id}", Writers, memories::amend),
        route("DELETE /memories/{id}", Owner, memories::forget_one),
        route("POST /memories/select", Owner, memories::select),
        route("POST /memories/forget", Owner, memories::forget),
        route("POST /memories/move", Owner, tenants::relocate),
        route("GET /facts", Readers, facts::list),
        route("POST /facts", Writers, facts::set),
        route("POST /facts/demote", Writers, facts::demote),
        route("GET /facts/contradictions", Readers, facts::contradictions),
        route("GET /facts/conflicts", Readers, facts::conflicts),
        route("GET /facts/history/{entity}/{*attribute}", Readers, facts::history),
        in_place("GET /facts/{entity}/{*attribute}", Readers, facts::get),
        route("DELETE /facts/{entity}/{*attribute}", Owner, facts::forget),
        route("POST /trajectory/save", Writers, capture::save_trajectory),
        route("POST /trajectory/recall", Readers, capture::recall_trajectory),
        route("GET /brief", Readers, capture::brief),
        route("POST /ingest", Writers, capture::ingest),
        route("GET /sessions", Readers, capture::sessions),
        route("GET /sessions/recent", Readers, capture::recent),
        route("GET /sessions/{id}/transcript", Readers, capture::transcript),
        route("POST /capture/pause", Writers, capture::pause),
        route("POST /capture/resume", Writers, capture::resume),
        route("GET /capture/status", Readers, capture::status),
        route("POST /capture/logs", Owner, capture::store),
        route("POST /prune", Owner, capture::prune),
        route("GET /dream/latest", Readers, dream::latest),
        route("POST /dream", Owner, dream::dream_now),
        route("GET /summaries", Readers, dream::outline),
        route("GET /summaries/{id}", Readers, dream::expand),
        route("POST /compact", Owner, dream::compact),
        route("POST /preflight", Readers, dream::preflight),
        route("GET /duplicates", Readers, dream::duplicates),
        route("POST /reclassify", Owner, dream::reclassify),
        route("GET /policy", Owner, dream::policy),
        route("POST /policy", Owner, dream::set_policy),
        route("POST /bus/send", Writers, bus::send),
        route("POST /bus/reply", Writers, bus::reply),
        in_place("GET /bus/inbox", Readers, bus::peek),
        in_place("POST /bus/inbox", Writers, bus::pick_up),
        route("GET /bus/messages/{id}", Readers, bus::get),
        other("GET /a2a/{agent}/.well-known/agent-card.json", Readers, bus::card),
        other("POST /a2a/{agent}", Writers, bus::rpc),
        route("POST /librarian/find", Readers, librarian::find),
        route("POST /librarian/index", Owner, librarian::index),
        route("POST /librarian/grant", Owner, librarian::grant),
        route("GET /librarian/status", Owner, librarian::status),
        route("POST /passport/context", Readers, passport::context),
        route("POST /passport/observe", Writers, passport::observe),
        route("POST /passport/pending", Readers, passport::pending),
        route("POST /passport/promote", Writers, passport::promote),
        route("POST /passport/override", Writers, passport::amend),
        route("POST /passport/reject", Owner, passport::reject),
        route("GET /passport/profile", Owner, passport::profile),
        route("GET /passport/audit", Owner, passport::trail),
        route("GET /passport/denylist", Owner, passport::denylist),
        route("POST /passport/denylist", Owner, passport::deny),
        other("POST /mcp", Readers, mcp::mcp),
        route("GET /vec/status", Owner, node::vector_status),
        route("POST /vec/backfill", Owner, node::backfill),
        route("POST /import", Owner, node::import),
        other("GET /export", Owner, node::export),
        route("GET /status", Owner, node::status),
        route("POST /shutdown", Owner, node::shut_down),
        other("GET /metrics", Readers, metrics::metrics),
        route("GET /openapi.json", Readers, openapi::document),
        route("POST /sign-in", Owner, dashboard::sign_in),
        other("GET /sign-in", Anyone, dashboard::enter),
        other("GET /ui.css", Anyone, dashboard::style),
        other("GET /", Browser, dashboard::page),
        other("GET /ui/{page}", Browser, dashboard::page),
        other("POST /ui/{page}", Browser, dashboard::act),
        route("GET /peers", Owner, fleet::peers),
        route("POST /peers", Owner, fleet::add_peer),
        route("DELETE /peers/{node}", Owner, fleet::remove_peer),
        route("POST /invitations", Owner, fleet::invite),
        route("POST /join", Owner, fleet::join),
        route("POST /identity", Owner, fleet::renew),
        route("POST /courier/sync", Owner, fleet::sync_stick),
        route("POST /courier/status", Owner, fleet::stick_status),
        route("GET /courier/progress", Owner, fleet::stick_progress),
        route("GET /tenants", Owner, tenants::list),
        route("POST /tenants", Owner, tenants::create),
        route("DELETE /tenants/{name}", Owner, tenants::drop_tenant),
        route("POST /agents", Owner, tenants::bind),
        route("POST /mode", Owner, tenants::set_mode),
        route("GET /tokens", Owner, tenants::tokens),
        route("POST /tokens", Owner, tenants::create_token),
        route("DELETE /tokens/{id}", Owner, tenants::revoke_token),
    ]
}

pub fn router(node: Arc<Node>) -> Router {
    let guarded = routes().into_iter().fold(Router::new(), |router, route| {
        let gate = from_fn_with_state((node.clone(), route.audience), gate::admit);
        router.route(route.path, route.handler.route_layer(gate))
    });
    let router = guarded
        .fallback(async || {
            reply::detail(StatusCode::NOT_FOUND, "there is no such route; docs/rest.md lists them")
        })
        .method_not_allowed_fallback(async || {
            reply::detail(StatusCode::METHOD_NOT_ALLOWED, "this route does not take that method")
        })
        .with_state(node);
    let inner = mcp::Inner { router: router.clone(), sessions: Default::default() };
    router.layer(axum::Extension(Arc::new(inner)))
}
