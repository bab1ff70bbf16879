//! `/facts`.

use super::call::Call;
use super::operation::{Body, Query};
use crate::error::Result;
use crate::facts::{
    self, Conflicts, Contradictions, Demotion, FactDraft, FactList, FactQuery, History, Key, Lookup, Verdict,
};
use crate::memory::Forgotten;

pub async fn get(call: Call, (key, Query(query)): (Key, Query<FactQuery>)) -> Result<Lookup> {
    facts::get(&*call.tenant()?, &key, &query)
}

pub fn list(call: &Call, Query(query): Query<FactQuery>) -> Result<FactList> {
    facts::list(&*call.tenant()?, &query)
}

pub fn history(call: &Call, (key, Query(query)): (Key, Query<FactQuery>)) -> Result<History> {
    facts::history(&*call.tenant()?, &key, &query)
}

pub fn contradictions(call: &Call, Query(query): Query<FactQuery>) -> Result<Contradictions> {
    facts::contradictions(&*call.tenant()?, &query)
}

pub fn conflicts(call: &Call, (): ()) -> Result<Conflicts> {
    facts::conflicts(&*call.tenant()?)
}

pub fn set(call: &Call, Body(mut draft): Body<FactDraft>) -> Result<Verdict> {
    facts::set(&*call.scope.asserting(&call.node, &mut draft.source_agent)?, draft)
}

pub fn demote(call: &Call, Body(mut demotion): Body<Demotion>) -> Result<Verdict> {
    facts::demote(&*call.scope.asserting(&call.node, &mut demotion.changed_by)?, demotion)
}

pub fn forget(call: &Call, key: Key) -> Result<Forgotten> {
    facts::forget(&*call.tenant()?, &key)
}
