//! Changes a memory's category or state, or erases it.

use std::collections::BTreeSet;

use mnemo_sync::{Outcome, RecordId, Write};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::record::set_category;
use super::{Category, MemoryView, State, get};
use crate::error::{Error, Result};
use crate::facts::Key;
use crate::input::loose;
use crate::node::Tenant;

/// Erasures in one commit. Between commits, other writers get their turn.
const FORGET_BATCH: usize = 2048;

#[derive(Deserialize, JsonSchema)]
pub struct Amendment {
    #[serde(default, deserialize_with = "loose::parsed")]
    category: Option<Category>,
    #[serde(default, deserialize_with = "loose::parsed")]
    #[schemars(with = "Option<String>")]
    state: Option<State>,
}

#[derive(Deserialize, JsonSchema)]
pub struct ForgetRequest {
    ids: Vec<RecordId>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Forgotten {
    pub forgotten: usize,
    /// Facts that lost assertions drawn from those memories, and so may be back at an earlier value.
    pub facts_changed: BTreeSet<Key>,
}

pub fn amend(tenant: &Tenant, id: &str, amendment: Amendment) -> Result<MemoryView> {
    let held = get(tenant, id)?.memory_id;
    let category = amendment.category.map(|category| set_category(held, category));
    let writes: Vec<_> = category.into_iter().chain(amendment.state.map(|state| state.set(held))).collect();
    if writes.is_empty() {
        return Err(Error::invalid("there is nothing to change; give `category` or `state`"));
    }
    tenant.replica.append(writes)?;
    get(tenant, id)
}

pub fn forget_one(tenant: &Tenant, id: &str) -> Result<Forgotten> {
    erase(tenant, &[get(tenant, id)?.memory_id])
}

/// Ids that name no memory are passed over.
pub fn forget(tenant: &Tenant, mut request: ForgetRequest) -> Result<Forgotten> {
    let index = tenant.index()?.read();
    request.ids.retain(|&id| index.holds(id));
    drop(index);
    erase(tenant, &request.ids)
}

pub fn erase(tenant: &Tenant, ids: &[RecordId]) -> Result<Forgotten> {
    let (mut forgotten, doomed) = (0, BTreeSet::from_iter(ids));
    let drawn = tenant.facts()?.read().drawn_from(|memory| doomed.contains(&memory));
    for batch in ids.chunks(FORGET_BATCH) {
        let outcomes = tenant.replica.append(batch.iter().copied().map(Write::Forget).collect())?;
        forgotten += outcomes.into_iter().filter(|&outcome| outcome == Outcome::Written).count();
    }
    Ok(Forgotten { forgotten, facts_changed: drawn.iter().map(|(_, assertion)| assertion.key()).collect() })
}
