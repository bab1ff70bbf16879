//! Peers, pairing, identity and sticks.

use axum::extract::Path;
use axum::response::Response;

use super::call::{Call, Payload};
use crate::courier;
use crate::fleet::{identity, pairing, peers};

pub async fn peers(call: Call) -> Response {
    call.answer(|call| Ok(peers::list(&call.node))).await
}

pub async fn add_peer(call: Call, body: Payload) -> Response {
    call.answer(|call| pairing::add(&call.node, body.parse()?, call.scope.named_tenant())).await
}

pub async fn remove_peer(call: Call, Path(peer): Path<String>) -> Response {
    call.answer(move |call| peers::remove(&call.node, &peer, call.scope.named_tenant())).await
}

pub async fn invite(call: Call, body: Payload) -> Response {
    call.answer(|call| pairing::invite(&call.node, body.parse()?, call.scope.named_tenant())).await
}

pub async fn join(call: Call, body: Payload) -> Response {
    call.answer(|call| pairing::join(&call.node, body.parse()?, call.scope.named_tenant())).await
}

pub async fn renew(call: Call, body: Payload) -> Response {
    call.answer(|call| identity::renew(&call.node, body.parse()?)).await
}

pub async fn sync_stick(call: Call, body: Payload) -> Response {
    call.answer(|call| courier::sync(&call.node, &*call.tenant()?, body.parse()?)).await
}

pub async fn stick_status(call: Call, body: Payload) -> Response {
    call.answer(|call| courier::status(&call.node, body.parse()?)).await
}

pub async fn stick_progress(call: Call) -> Response {
    call.answer(|call| Ok(courier::progress(&call.node))).await
}
