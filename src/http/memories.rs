//! `/context`, `/writeback` and `/memories`.

use axum::extract::Path;
use axum::response::Response;

use super::call::{Call, Params, Payload};
use crate::memory::{self, ListRequest, Selection};
use crate::recall;

pub async fn recall(call: Call, body: Payload) -> Response {
    call.answer(|call| recall::recall(&call.tenant, body.parse()?)).await
}

pub async fn save(call: Call, body: Payload) -> Response {
    call.answer(|call| memory::save(&call.tenant, body.parse()?)).await
}

pub async fn list(
    call: Call,
    Params(selection): Params<Selection>,
    Params(page): Params<ListRequest>,
) -> Response {
    call.answer(move |call| memory::list(&call.tenant, &selection, &page)).await
}

pub async fn get(call: Call, Path(id): Path<String>) -> Response {
    call.answer(move |call| memory::get(&call.tenant, &id)).await
}

pub async fn amend(call: Call, Path(id): Path<String>, body: Payload) -> Response {
    call.answer(move |call| memory::amend(&call.tenant, &id, body.parse()?)).await
}

pub async fn forget_one(call: Call, Path(id): Path<String>) -> Response {
    call.answer(move |call| memory::forget_one(&call.tenant, &id)).await
}

pub async fn select(call: Call, body: Payload) -> Response {
    call.answer(|call| memory::select(&call.tenant, body.parse()?)).await
}

pub async fn forget(call: Call, body: Payload) -> Response {
    call.answer(|call| memory::forget(&call.tenant, body.parse()?)).await
}
