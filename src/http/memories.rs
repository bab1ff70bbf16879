//! `/context`, `/writeback` and `/memories`.

use schemars::JsonSchema;
use serde::Serialize;

use super::call::Call;
use super::operation::{Body, Part, Query};
use crate::capture::pause;
use crate::error::Result;
use crate::memory::{
    self, Amendment, Draft, ForgetRequest, Forgotten, ListRequest, MemoryPage, MemoryView, Saved, Selected,
    Selection,
};
use crate::recall::{self, RecallRequest, Recalled};

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Written {
    Saved(Saved),
    Paused { status: &'static str, memory_id: &'static str, agent_id: Option<String>, message: &'static str },
}

pub fn recall(call: &Call, Body(request): Body<RecallRequest>) -> Result<Recalled> {
    recall::recall(&*call.scope.reading(&call.node, request.agent_id.as_deref())?, request)
}

pub fn save(call: &Call, Body(mut draft): Body<Draft>) -> Result<Written> {
    let tenant = call.scope.writing(&call.node, &mut draft.agent_id)?;
    call.scope.check_ids(&tenant, &draft.supersedes)?;
    if pause::stops(&call.node, tenant.name(), &draft) {
        return Ok(Written::Paused {
            status: "paused",
            memory_id: "",
            agent_id: draft.agent_id,
            message: "Capture is paused; not saved",
        });
    }
    memory::save(&tenant, draft).map(Written::Saved)
}

pub fn list(
    call: &Call,
    (Query(selection), Query(page)): (Query<Selection>, Query<ListRequest>),
) -> Result<MemoryPage> {
    memory::list(&*call.tenant()?, &selection, &page)
}

pub fn get(call: &Call, Part(id): Part) -> Result<MemoryView> {
    memory::get(&*call.scope.holding(&call.node, &id)?, &id)
}

pub fn amend(call: &Call, (Part(id), Body(amendment)): (Part, Body<Amendment>)) -> Result<MemoryView> {
    memory::amend(&*call.scope.holding(&call.node, &id)?, &id, amendment)
}

pub fn forget_one(call: &Call, Part(id): Part) -> Result<Forgotten> {
    memory::forget_one(&*call.scope.holding(&call.node, &id)?, &id)
}

pub fn select(call: &Call, Body(selection): Body<Selection>) -> Result<Selected> {
    memory::select(&*call.scope.reading(&call.node, selection.agent_id.as_deref())?, selection)
}

pub fn forget(call: &Call, Body(request): Body<ForgetRequest>) -> Result<Forgotten> {
    memory::forget(&*call.tenant()?, request)
}
