//! The passport.

use axum::response::Response;
use serde::Serialize;

use super::call::{Call, Payload};
use crate::error::Result;
use crate::passport::denylist::{self, Denylist};
use crate::passport::{self, Actor, Book};

async fn with_book<T: Serialize>(
    call: Call,
    operation: impl FnOnce(&Book<'_>, &Denylist, &Actor) -> Result<T> + Send + 'static,
) -> Response {
    call.answer(|call| {
        let (tenant, denylist) = (call.tenant()?, call.node.denylist.read().clone());
        let actor =
            if call.scope.is_person() { Actor::Owner } else { Actor::Agent(call.scope.acting_agent()?) };
        operation(&Book::open(&call.node, &tenant)?, &denylist, &actor)
    })
    .await
}

pub async fn context(call: Call, body: Payload) -> Response {
    with_book(call, |book, denylist, _| passport::context(book, denylist, &body.parse()?)).await
}

pub async fn observe(call: Call, body: Payload) -> Response {
    with_book(call, |book, denylist, actor| passport::observe(book, denylist, actor, body.parse()?)).await
}

pub async fn pending(call: Call, body: Payload) -> Response {
    with_book(call, |book, _, actor| {
        passport::pending(book, actor, &body.null_means("status", "all").parse()?)
    })
    .await
}

pub async fn promote(call: Call, body: Payload) -> Response {
    with_book(call, |book, denylist, actor| passport::promote(book, denylist, actor, body.parse()?)).await
}

pub async fn reject(call: Call, body: Payload) -> Response {
    with_book(call, |book, _, actor| passport::reject(book, actor, &body.parse()?)).await
}

pub async fn amend(call: Call, body: Payload) -> Response {
    with_book(call, |book, denylist, actor| passport::amend(book, denylist, actor, body.parse()?)).await
}

pub async fn profile(call: Call) -> Response {
    with_book(call, |book, denylist, _| Ok(passport::profile(book, denylist))).await
}

pub async fn trail(call: Call) -> Response {
    with_book(call, |book, _, _| Ok(passport::trail(book))).await
}

pub async fn denylist(call: Call) -> Response {
    call.answer(|call| Ok(call.node.denylist.read().clone())).await
}

pub async fn deny(call: Call, body: Payload) -> Response {
    call.answer(|call| denylist::change(&call.node, body.parse()?)).await
}
