//! Dreams, summaries, preflight, and the upkeep of notes.

use axum::extract::Path;
use axum::response::Response;

use super::call::{Call, Params, Payload};
use crate::compact::{self, OutlineQuery, Page};
use crate::error::Error;
use crate::llm::policy;
use crate::memory::duplicates::{self, DuplicateQuery};
use crate::memory::refine;
use crate::recall::preflight::{self, PreflightRequest};
use crate::{dream, duty};

pub async fn latest(call: Call) -> Response {
    let none = || Error::NotFound("there is no dream yet; `mnemo dream --now` makes one".into());
    call.answer(move |call| dream::latest(&*call.tenant()?)?.ok_or_else(none)).await
}

pub async fn dream_now(call: Call) -> Response {
    call.answer(|call| duty::request(&call.node, &*call.tenant()?)).await
}

pub async fn outline(call: Call, Params(query): Params<OutlineQuery>) -> Response {
    call.answer(move |call| compact::outline(&*call.tenant()?, &query)).await
}

pub async fn expand(call: Call, Path(id): Path<String>, Params(page): Params<Page>) -> Response {
    call.answer(move |call| compact::expand(&*call.tenant()?, &id, &page)).await
}

pub async fn compact(call: Call) -> Response {
    call.answer(|call| call.tenant().and_then(|tenant| compact::compact(&tenant, &mut tenant.llm_run())))
        .await
}

pub async fn preflight(call: Call, body: Payload) -> Response {
    call.answer(|call| {
        let request: PreflightRequest = body.parse()?;
        preflight::preflight(&*call.scope.reading(&call.node, request.agent_id.as_deref())?, request)
    })
    .await
}

pub async fn duplicates(call: Call, Params(query): Params<DuplicateQuery>) -> Response {
    call.answer(move |call| duplicates::duplicates(&*call.tenant()?, &query)).await
}

pub async fn reclassify(call: Call, body: Payload) -> Response {
    call.answer(|call| refine::reclassify(&call.node, &*call.tenant()?, &body.parse()?)).await
}

pub async fn policy(call: Call) -> Response {
    call.answer(|call| Ok(policy::get(&call.tenant()?.replica))).await
}

pub async fn set_policy(call: Call, body: Payload) -> Response {
    call.answer(|call| policy::set(&call.tenant()?.replica, body.parse()?)).await
}
