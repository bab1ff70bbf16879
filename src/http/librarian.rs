//! The librarian.

use axum::response::Response;

use super::call::{Call, Payload};
use crate::librarian;

pub async fn find(call: Call, body: Payload) -> Response {
    call.answer(|call| {
        call.scope.check_files(&call.node)?;
        librarian::find(&call.node.librarian, &body.parse()?)
    })
    .await
}

pub async fn index(call: Call, body: Payload) -> Response {
    call.answer(|call| librarian::index(&call.node, body.parse()?)).await
}

pub async fn grant(call: Call, body: Payload) -> Response {
    call.answer(|call| librarian::grant(&call.node, body.parse()?)).await
}

pub async fn status(call: Call) -> Response {
    call.answer(|call| call.node.librarian.status()).await
}
