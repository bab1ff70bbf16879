//! `/context`, `/writeback` and `/memories`.

use axum::extract::Path;
use axum::response::Response;
use serde_json::json;

use super::call::{Call, Params, Payload};
use crate::capture::pause;
use crate::memory::{self, Draft, ListRequest, Selection};
use crate::recall::{self, RecallRequest};

pub async fn recall(call: Call, body: Payload) -> Response {
    call.answer(|call| {
        let request: RecallRequest = body.parse()?;
        recall::recall(&*call.scope.reading(&call.node, request.agent_id.as_deref())?, request)
    })
    .await
}

pub async fn save(call: Call, body: Payload) -> Response {
    call.answer(|call| {
        let mut draft: Draft = body.parse()?;
        let tenant = call.scope.writing(&call.node, &mut draft.agent_id)?;
        call.scope.check_ids(&tenant, &draft.supersedes)?;
        let now = jiff::Timestamp::now();
if pause::was_paused(&call.node, tenant.name(), draft.noted_since.unwrap_or(now)..=now) && draft.is_automatic() {
            return Ok(json!({"status": "paused", "memory_id": "", "agent_id": draft.agent_id, "message": "Capture is paused; not saved"}));
        }
        Ok(json!(memory::save(&tenant, draft)?))
    })
    .await
}

pub async fn list(
    call: Call,
    Params(selection): Params<Selection>,
    Params(page): Params<ListRequest>,
) -> Response {
    call.answer(move |call| memory::list(&*call.tenant()?, &selection, &page)).await
}

pub async fn get(call: Call, Path(id): Path<String>) -> Response {
    call.answer(move |call| memory::get(&*call.scope.holding(&call.node, &id)?, &id)).await
}

pub async fn amend(call: Call, Path(id): Path<String>, body: Payload) -> Response {
    call.answer(move |call| memory::amend(&*call.scope.holding(&call.node, &id)?, &id, body.parse()?)).await
}

pub async fn forget_one(call: Call, Path(id): Path<String>) -> Response {
    call.answer(move |call| memory::forget_one(&*call.scope.holding(&call.node, &id)?, &id)).await
}

pub async fn select(call: Call, body: Payload) -> Response {
    call.answer(|call| {
        let selection: Selection = body.parse()?;
        memory::select(&*call.scope.reading(&call.node, selection.agent_id.as_deref())?, selection)
    })
    .await
}

pub async fn forget(call: Call, body: Payload) -> Response {
    call.answer(|call| memory::forget(&*call.tenant()?, body.parse()?)).await
}
