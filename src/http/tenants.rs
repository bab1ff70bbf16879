//! Tenants and tokens.

use axum::extract::Path;
use axum::response::Response;

use super::call::{Call, Payload};
use crate::{access, tenants};

pub async fn list(call: Call) -> Response {
    call.answer(|call| tenants::list(&call.node)).await
}

pub async fn create(call: Call, body: Payload) -> Response {
    call.answer(|call| tenants::create(&call.node, body.parse()?)).await
}

pub async fn drop_tenant(call: Call, Path(name): Path<String>) -> Response {
    call.answer(move |call| tenants::drop_tenant(&call.node, &name)).await
}

pub async fn bind(call: Call, body: Payload) -> Response {
    call.answer(|call| tenants::bind(&call.node, body.parse()?)).await
}

pub async fn set_mode(call: Call, body: Payload) -> Response {
    call.answer(|call| tenants::set_mode(&call.node, body.parse()?)).await
}

pub async fn relocate(call: Call, body: Payload) -> Response {
    call.answer(|call| tenants::relocate(&call.node, &*call.tenant()?, body.parse()?)).await
}

pub async fn tokens(call: Call) -> Response {
    call.answer(|call| Ok(access::list(&call.node))).await
}

pub async fn create_token(call: Call, body: Payload) -> Response {
    call.answer(|call| access::create(&call.node, body.parse()?, call.scope.named_tenant())).await
}

pub async fn revoke_token(call: Call, Path(id): Path<String>) -> Response {
    call.answer(move |call| access::revoke(&call.node, &id)).await
}
