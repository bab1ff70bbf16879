//! Pauses of capture. Past ones are kept, so that a later backfill leaves out what was said in them.

use jiff::{SignedDuration, Timestamp};
use mnemo_sync::TenantName;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::agent::AgentId;
use crate::clock::epoch;
use crate::error::{Error, Result};
use crate::input::loose;
use crate::node::Node;
use crate::redact::redact;
use crate::text::shortened;

const USUAL_MINUTES: u32 = 15;
const MAX_MINUTES: u32 = 240;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    /// None for every tenant.
    tenant: Option<TenantName>,
    /// Who asked. A capture rule may send its conversation to another tenant, where the pause must hold too.
    agent: Option<AgentId>,
    from: Timestamp,
    until: Timestamp,
    reason: Option<String>,
}

/// The body of `POST /capture/pause`.
#[derive(Deserialize, JsonSchema)]
pub struct PauseRequest {
    #[serde(default, deserialize_with = "loose::parsed")]
    minutes: Option<u32>,
    reason: Option<String>,
}

impl Pause {
    fn holds(&self, tenant: Option<&TenantName>, at: Timestamp) -> bool {
        (self.tenant.is_none() || tenant.is_none() || self.tenant.as_ref() == tenant)
            && (self.from..self.until).contains(&at)
    }
}

/// Whether the tenant, or one of `agents`, was at any time in `period`.
pub fn was_paused(
    node: &Node,
    tenant: &TenantName,
    agents: &[&str],
    period: std::ops::RangeInclusive<Timestamp>,
) -> bool {
    let nearest = |pause: &Pause| pause.from.max(*period.start()).min(*period.end());
    let is_theirs = |pause: &Pause| pause.agent.as_ref().is_some_and(|it| agents.contains(&&*it.to_string()));
    node.pauses
        .read()
        .iter()
        .any(|pause| pause.holds(Some(tenant).filter(|_| !is_theirs(pause)), nearest(pause)))
}

/// Whether a pause keeps this save out.
pub fn stops(node: &Node, tenant: &TenantName, draft: &crate::memory::Draft) -> bool {
    let now = Timestamp::now();
    was_paused(node, tenant, &[], draft.noted_since.unwrap_or(now)..=now) && draft.is_automatic()
}

pub fn status(node: &Node, tenant: Option<&TenantName>) -> Value {
    let (pauses, now) = (node.pauses.read(), Timestamp::now());
    match pauses.iter().filter(|pause| pause.holds(tenant, now)).max_by_key(|pause| pause.until) {
        None => json!({"paused": false}),
        Some(pause) => json!({
            "paused": true, "paused_at": epoch(pause.from), "resume_at": epoch(pause.until),
            "remaining_seconds": pause.until.duration_since(now).as_secs(),
            // The owner's reason for pausing every tenant is no business of any one of them.
            "reason": pause.reason.as_ref().filter(|_| tenant.is_none() || pause.tenant.is_some()),
        }),
    }
}

pub fn pause(
    node: &Node,
    tenant: Option<&TenantName>,
    agent: Option<AgentId>,
    request: PauseRequest,
) -> Result<Value> {
    let minutes =
        Some(request.minutes.unwrap_or(USUAL_MINUTES).min(MAX_MINUTES)).filter(|minutes| *minutes > 0);
    let minutes = minutes.ok_or_else(|| Error::in_field("minutes", "give 1 or more"))?;
    let reason = request.reason.map(|mut reason| {
        redact(&mut reason);
        shortened(&reason, 200)
    });
    let now = Timestamp::now();
    let until = now.checked_add(SignedDuration::from_mins(minutes.into())).map_err(Error::invalid)?;
    node.pauses.update(|pauses| {
        let running = pauses
            .extract_if(.., |it| it.tenant.as_ref() == tenant && it.agent == agent && it.holds(tenant, now))
            .last();
        pauses.push(Pause {
            tenant: tenant.cloned(),
            agent,
            from: running.map_or(now, |it| it.from),
            until,
            reason,
        });
        Ok::<_, Error>(())
    })?;
    Ok(status(node, tenant))
}

/// A tenant cannot end a pause of every tenant.
pub fn resume(node: &Node, tenant: Option<&TenantName>) -> Result<Value> {
    let now = Timestamp::now();
    node.pauses.update(|pauses| {
        let own = pauses
            .iter_mut()
            .filter(|it| (tenant.is_none() || it.tenant.as_ref() == tenant) && it.holds(None, now));
        own.for_each(|pause| (pause.until, pause.reason) = (now, None));
        Ok::<_, Error>(())
    })?;
    Ok(status(node, tenant))
}
