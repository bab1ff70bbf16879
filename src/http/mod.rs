//! The REST door. This file is the list of routes, and who may use each.

mod call;
mod facts;
mod gate;
mod health;
mod memories;
mod node;
mod reply;
mod server;

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::middleware::from_fn_with_state;
use axum::routing::{MethodRouter, delete, get, patch, post};

pub use self::call::TENANT_HEADER;
use self::gate::Audience::{self, Agents, Anyone, Owner};
pub use self::server::serve;
use crate::node::Node;

fn routes() -> Vec<(&'static str, Audience, MethodRouter<Arc<Node>>)> {
    vec![
        ("/health", Anyone, get(health::health)),
        ("/context", Agents, post(memories::recall)),
        ("/writeback", Agents, post(memories::save)),
        ("/memories", Agents, get(memories::list)),
        ("/memories/{id}", Agents, get(memories::get)),
        ("/memories/{id}", Agents, patch(memories::amend)),
        ("/memories/{id}", Owner, delete(memories::forget_one)),
        ("/memories/select", Owner, post(memories::select)),
        ("/memories/forget", Owner, post(memories::forget)),
        ("/facts", Agents, get(facts::list).post(facts::set)),
        ("/facts/demote", Agents, post(facts::demote)),
        ("/facts/contradictions", Agents, get(facts::contradictions)),
        ("/facts/conflicts", Agents, get(facts::conflicts)),
        ("/facts/history/{entity}/{*attribute}", Agents, get(facts::history)),
        ("/facts/{entity}/{*attribute}", Agents, get(facts::get)),
        ("/facts/{entity}/{*attribute}", Owner, delete(facts::forget)),
        ("/vec/status", Owner, get(node::vector_status)),
        ("/vec/backfill", Owner, post(node::backfill)),
        ("/import", Owner, post(node::import)),
        ("/export", Owner, get(node::export)),
        ("/status", Owner, get(node::status)),
        ("/peers", Owner, get(node::peers).post(node::add_peer)),
        ("/peers/{node}", Owner, delete(node::remove_peer)),
    ]
}

pub fn router(node: Arc<Node>) -> Router {
    let guarded = routes().into_iter().fold(Router::new(), |router, (path, audience, handlers)| {
        router.route(path, handlers.route_layer(from_fn_with_state((node.clone(), audience), gate::admit)))
    });
    guarded
        .fallback(async || {
            reply::detail(StatusCode::NOT_FOUND, "there is no such route; docs/rest.md lists them")
        })
        .method_not_allowed_fallback(async || {
            reply::detail(StatusCode::METHOD_NOT_ALLOWED, "this route does not take that method")
        })
        .with_state(node)
}
