//! Sets, demotes and erases facts.

use mnemo_sync::{Outcome, RecordId, Write};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::assertion::{Assertion, Credit, Effect, clean};
use super::ladder::{self, Claim};
use super::thread::Thread;
use super::{Confidence, Key};
use crate::error::{Error, Result};
use crate::input::loose;
use crate::memory::Forgotten;
use crate::node::Tenant;

/// The body of `POST /facts`.
#[derive(Deserialize, JsonSchema)]
pub struct FactDraft {
    entity: String,
    attribute: String,
    #[serde(deserialize_with = "loose::text")]
    value: String,
    #[serde(deserialize_with = "loose::text")]
    confidence: String,
    evidence_source: String,
    source_memory_id: Option<String>,
    pub source_agent: Option<String>,
}

/// The body of `POST /facts/demote`.
#[derive(Deserialize, JsonSchema)]
pub struct Demotion {
    entity: String,
    attribute: String,
    reason: String,
    pub changed_by: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Verdict {
    pub written: bool,
    pub was_contradiction: bool,
    pub previous_value: Option<String>,
    pub previous_confidence: Option<Confidence>,
    pub reason: String,
    pub redactions: usize,
}

impl FactDraft {
    /// One that this program has drawn from a memory, which is never taken as verified.
    pub fn inferred(
        key: Key,
        value: String,
        evidence: String,
        memory: RecordId,
        agent: &crate::agent::AgentId,
    ) -> Self {
        Self {
            entity: key.entity,
            attribute: key.attribute,
            value,
            confidence: Confidence::HighProbability.to_string(),
            evidence_source: evidence,
            source_memory_id: Some(memory.to_string()),
            source_agent: Some(agent.to_string()),
        }
    }
}

impl FactDraft {
    /// Checked and redacted, with the number of secrets.
    fn claim(self) -> Result<(Claim, usize)> {
        let (key, confidence) =
            (Key::new(&self.entity, &self.attribute)?, super::read::confidence(&self.confidence)?);
        let (mut value, mut evidence) = (self.value, not_blank("evidence_source", self.evidence_source)?);
        let mut by = Credit { memory: self.source_memory_id, agent: self.source_agent };
        let redactions = clean(&key.attribute, &mut value, &mut evidence, &mut by)?;
        Ok((Claim { key, value, confidence, evidence, by }, redactions))
    }
}

pub fn set(tenant: &Tenant, draft: FactDraft) -> Result<Verdict> {
    let (claim, redactions) = draft.claim()?;
    decide(tenant, &claim.key.clone(), tenant.replica.new_id(), redactions, |thread| {
        Some(ladder::assert(thread, claim, tenant.now()))
    })
}

/// As [`set`], but once: importing a file again does not bring back a value that has since been replaced.
pub fn seed(tenant: &Tenant, draft: FactDraft) -> Result<Outcome> {
    let (claim, _) = draft.claim()?;
    let (key, confidence) = (&claim.key, claim.confidence.to_string());
    let id = RecordId::derive(
        "mnemo imported fact 1",
        [&key.entity, &key.attribute, &claim.value, &confidence, &claim.evidence].map(String::as_bytes),
    );
    once(tenant, id, claim)
}

/// As [`set`] for a fact drawn from a memory. Once forgotten, it is not drawn from that memory again.
pub fn draw(tenant: &Tenant, draft: FactDraft) -> Result<Outcome> {
    let (claim, _) = draft.claim()?;
    let parts = [&claim.key.entity, &claim.key.attribute, claim.by.memory.as_deref().unwrap_or_default()];
    once(tenant, RecordId::derive("mnemo drawn fact 1", parts.map(str::as_bytes)), claim)
}

fn once(tenant: &Tenant, id: RecordId, claim: Claim) -> Result<Outcome> {
    let key = claim.key.clone();
    if tenant.replica.is_erased(id)? {
        return Ok(Outcome::Erased);
    }
    if tenant.replica.get(id)?.is_some() {
        return Ok(Outcome::Unchanged);
    }
    let verdict = decide(tenant, &key, id, 0, |thread| Some(ladder::assert(thread, claim, tenant.now())))?;
    verdict.written.then_some(Outcome::Written).ok_or_else(|| Error::invalid(verdict.reason))
}

/// Ends a conflict in favour of one of its values, which is known whatever has become of its line breaks.
pub fn settle(tenant: &Tenant, key: Key, value: &str) -> Result<Verdict> {
    let values = tenant
        .facts()?
        .read()
        .threads
        .get(&key)
        .map(|it| Vec::from_iter(it.standings().iter().map(|it| it.strongest.value.clone())));
    let kept = values.into_iter().flatten().find(|it| it.lines().eq(value.lines()));
    let value = kept.ok_or_else(|| Error::NotFound("that conflict has been settled meanwhile".into()))?;
    let claim = Claim {
        key: key.clone(),
        value,
        confidence: Confidence::Verified,
        evidence: "statement:owner".into(),
        by: Credit::default(),
    };
    decide(tenant, &key, tenant.replica.new_id(), 0, |thread| {
        Some(ladder::assert(thread, claim, tenant.now()))
    })
}

pub fn demote(tenant: &Tenant, demotion: Demotion) -> Result<Verdict> {
    let key = Key::new(&demotion.entity, &demotion.attribute)?;
    let mut reason = not_blank("reason", demotion.reason)?;
    let mut by = Credit { memory: None, agent: demotion.changed_by };
    let redactions = clean(&key.attribute, &mut String::new(), &mut reason, &mut by)?;
    decide(tenant, &key, tenant.replica.new_id(), redactions, |thread| {
        ladder::demote(thread, key.clone(), reason, by, tenant.now())
    })
}

/// Erases a fact with its whole history.
pub fn forget(tenant: &Tenant, key: &Key) -> Result<Forgotten> {
    let _turn = tenant.turns.wait_for(key);
    let erasures = |thread: &Thread| thread.history().map(|(id, _)| Write::Forget(id)).collect::<Vec<_>>();
    let writes = tenant.facts()?.read().threads.get(key).map(erasures);
    let writes = writes
        .ok_or_else(|| Error::NotFound("there is no such fact; `mnemo fact list` shows them".into()))?;
    Ok(Forgotten { forgotten: tenant.replica.append(writes)?.len(), facts_changed: [key.clone()].into() })
}

fn not_blank(field: &str, text: String) -> Result<String> {
    if text.trim().is_empty() { Err(Error::invalid(format!("{field} must not be blank"))) } else { Ok(text) }
}

/// Stores what `make` says of the fact as it stands, with no other local write in between.
fn decide(
    tenant: &Tenant,
    key: &Key,
    id: RecordId,
    redactions: usize,
    make: impl FnOnce(&Thread) -> Option<Assertion>,
) -> Result<Verdict> {
    let _turn = tenant.turns.wait_for(key);
    let (previous, assertion) = {
        let (facts, none) = (tenant.facts()?.read(), Thread::default());
        let thread = facts.threads.get(key).unwrap_or(&none);
        (thread.winner().map(|winner| (winner.strongest.value.clone(), winner.confidence)), make(thread))
    };
    if let Some(assertion) = &assertion
        && tenant.replica.append(vec![assertion.put(id)])? == [Outcome::Erased]
    {
        return Err(Error::invalid(
            "the memory in source_memory_id was forgotten, so nothing may be drawn from it",
        ));
    }
    let effect = assertion.map(|assertion| assertion.effect);
    let (previous_value, previous_confidence) = previous.unzip();
    let reason = match effect {
        None if previous_value.is_some() => "already false",
        None => "no such fact",
        Some(Effect::Initial) => "initial",
        Some(Effect::Overwrote) => "overwritten by equal-or-higher confidence",
        Some(Effect::Demoted) => "demoted",
        Some(other) => other.history_reason(),
    };
    Ok(Verdict {
        written: !matches!(effect, None | Some(Effect::Outranked | Effect::Barred)),
        was_contradiction: matches!(effect, Some(Effect::Overwrote | Effect::Outranked | Effect::Barred)),
        previous_value: previous_value.filter(|_| effect.is_some()),
        previous_confidence,
        reason: reason.to_owned(),
        redactions,
    })
}
