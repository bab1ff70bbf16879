//! `/facts`.

use axum::Json;
use axum::extract::{FromRequestParts, MatchedPath};
use axum::http::request::Parts;
use axum::response::Response;
use percent_encoding::percent_decode_str;

use super::call::{Call, Params, Payload};
use crate::error::{Error, Result};
use crate::facts::{self, Demotion, FactDraft, FactQuery, Key, Lookup};

/// The last segment of the path is the attribute, so the slash of an entity such as `acme/api` may be
/// encoded or not.
impl<S: Sync> FromRequestParts<S> for Key {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let start =
            parts.extensions.get::<MatchedPath>().and_then(|route| route.as_str().find('{')).unwrap_or(0);
        let (entity, attribute) = parts.uri.path()[start..].rsplit_once('/').unwrap_or_default();
        let decoded = |segment| percent_decode_str(segment).decode_utf8_lossy();
        Self::new(&decoded(entity), &decoded(attribute))
    }
}

/// Answered in place: the lookup takes less time than handing it to another thread would.
pub async fn get(call: Call, key: Key, Params(query): Params<FactQuery>) -> Result<Json<Lookup>> {
    facts::get(&*call.tenant()?, &key, &query).map(Json)
}

pub async fn list(call: Call, Params(query): Params<FactQuery>) -> Response {
    call.answer(move |call| facts::list(&*call.tenant()?, &query)).await
}

pub async fn history(call: Call, key: Key, Params(query): Params<FactQuery>) -> Response {
    call.answer(move |call| facts::history(&*call.tenant()?, &key, &query)).await
}

pub async fn contradictions(call: Call, Params(query): Params<FactQuery>) -> Response {
    call.answer(move |call| facts::contradictions(&*call.tenant()?, &query)).await
}

pub async fn conflicts(call: Call) -> Response {
    call.answer(|call| facts::conflicts(&*call.tenant()?)).await
}

pub async fn set(call: Call, body: Payload) -> Response {
    call.answer(|call| {
        let mut draft: FactDraft = body.parse()?;
        facts::set(&*call.scope.asserting(&call.node, &mut draft.source_agent)?, draft)
    })
    .await
}

pub async fn demote(call: Call, body: Payload) -> Response {
    call.answer(|call| {
        let mut demotion: Demotion = body.parse()?;
        facts::demote(&*call.scope.asserting(&call.node, &mut demotion.changed_by)?, demotion)
    })
    .await
}

pub async fn forget(call: Call, key: Key) -> Response {
    call.answer(move |call| facts::forget(&*call.tenant()?, &key)).await
}
