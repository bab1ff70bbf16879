//! Dreams, summaries, preflight, and the upkeep of notes.

use super::call::Call;
use super::operation::{Body, Part, Query};
use crate::compact::{self, Compacted, Expanded, Outline, OutlineQuery, Page};
use crate::dream::{self, Latest};
use crate::duty::{self, Dreamt};
use crate::error::{Error, Result};
use crate::llm::policy::{self, Policy};
use crate::memory::duplicates::{self, DuplicateQuery, Duplicates};
use crate::memory::refine::{self, Reclassified, ReclassifyRequest};
use crate::recall::preflight::{self, Checked, PreflightRequest};

pub fn latest(call: &Call, (): ()) -> Result<Latest> {
    dream::latest(&*call.tenant()?)?
        .ok_or_else(|| Error::NotFound("there is no dream yet; `mnemo dream --now` makes one".into()))
}

pub fn dream_now(call: &Call, (): ()) -> Result<Dreamt> {
    duty::request(&call.node, &*call.tenant()?)
}

pub fn outline(call: &Call, Query(query): Query<OutlineQuery>) -> Result<Outline> {
    compact::outline(&*call.tenant()?, &query)
}

pub fn expand(call: &Call, (Part(id), Query(page)): (Part, Query<Page>)) -> Result<Expanded> {
    compact::expand(&*call.tenant()?, &id, &page)
}

pub fn compact(call: &Call, (): ()) -> Result<Compacted> {
    call.tenant().and_then(|tenant| compact::compact(&tenant, &mut tenant.llm_run()))
}

pub fn preflight(call: &Call, Body(request): Body<PreflightRequest>) -> Result<Checked> {
    preflight::preflight(&*call.scope.reading(&call.node, request.agent_id.as_deref())?, request)
}

pub fn duplicates(call: &Call, Query(query): Query<DuplicateQuery>) -> Result<Duplicates> {
    duplicates::duplicates(&*call.tenant()?, &query)
}

pub fn reclassify(call: &Call, Body(request): Body<ReclassifyRequest>) -> Result<Reclassified> {
    refine::reclassify(&call.node, &*call.tenant()?, &request)
}

pub fn policy(call: &Call, (): ()) -> Result<Policy> {
    Ok(policy::get(&call.tenant()?.replica))
}

pub fn set_policy(call: &Call, Body(policy): Body<Policy>) -> Result<Policy> {
    policy::set(&call.tenant()?.replica, policy)
}
