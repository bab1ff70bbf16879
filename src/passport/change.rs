//! Every change to a passport. Each is judged, and leaves an entry in the audit trail.

use mnemo_sync::RecordId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::book::{Book, Changes};
use super::denylist::Denylist;
use super::entry::{Action, Audit, Claim, Entry, Observation, Proposal, id_in};
use super::verdict::{Disposition, Judge, Verdict};
use crate::agent::AgentId;
use crate::derived::id_from;
use crate::error::{Error, Result, check_size};
use crate::input::loose;
use crate::redact::redact;
use crate::text::one_line;

const CLAIM_CHARS: usize = 180;
const EXCERPT_CHARS: usize = 400;
const EVIDENCE: std::ops::RangeInclusive<usize> = 2..=64;
const MAX_PROPOSAL_BYTES: usize = 128 << 10;
const MAX_LABEL_BYTES: usize = 1 << 10;
const MAX_PENDING: usize = 1000;

pub enum Actor {
    Owner,
    Agent(AgentId),
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Observed {
    /// `pending` or `rejected`.
    pub status: String,
    pub observation_id: Option<String>,
    pub rejection_reason: Option<String>,
    /// Always none: Mnemo Cortex's clients expect the field.
    commit_sha: Option<String>,
    portability: String,
    salvageability: String,
    #[serde(flatten)]
    pub verdict: Verdict,
}

/// The body of `POST /passport/promote` and `/passport/reject`.
#[derive(Deserialize, JsonSchema)]
pub struct Promotion {
    observation_id: String,
    target_section: Option<String>,
    #[serde(default, deserialize_with = "loose::flag")]
    approve: bool,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Promoted {
    pub promoted: bool,
    pub claim_id: Option<String>,
    pub target_section: Option<String>,
    pub portable: bool,
    commit_sha: Option<String>,
    pub reason: Option<String>,
    /// Whether the owner's approval would get it through.
    pub needs_approval: bool,
}

/// The body of `POST /passport/override`.
#[derive(Deserialize, JsonSchema)]
pub struct Amendment {
    action: Action,
    target_claim_id: String,
    replacement_claim: Option<String>,
    reason: Option<String>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Amended {
    pub success: bool,
    /// What was done: an agent's `forget` only deprecates.
    pub action: String,
    pub override_id: Option<String>,
    pub new_claim_id: Option<String>,
    commit_sha: Option<String>,
    pub reason: Option<String>,
}

impl Book<'_> {
    fn judge<'a>(&'a self, denylist: &'a Denylist, but_for: Option<RecordId>) -> Judge<'a> {
        let others = self.active().filter(|(id, _)| Some(*id) != but_for);
        Judge { denylist, active: others.map(|(id, it)| (it.kind.label(id), &*it.claim)).collect() }
    }

    fn audit(
        &self,
        changes: &mut Changes,
        actor: &Actor,
        action: Action,
        target: RecordId,
        result: Option<RecordId>,
    ) -> RecordId {
        let actor = match actor {
            Actor::Owner => "owner".to_owned(),
            Actor::Agent(agent) => format!("agent:{agent}"),
        };
        let id = self.tenant.replica.new_id();
        changes.add(
            id,
            Entry::Audit(Audit { at: crate::clock::stamp(), action, actor, target, result }),
            true,
        );
        id
    }

    fn observation(&self, label: &str) -> Option<(RecordId, &Observation)> {
        self.observations().find(|(id, _)| Some(*id) == id_in(label))
    }
}

/// On one line, so that it cannot pass for more of the prompt that it is put in.
fn tidy(field: &str, text: &str, chars: usize) -> Result<String> {
    match text.trim().chars().count() {
        0 => Err(Error::in_field(field, "it is blank")),
        count if count > chars => {
            Err(Error::in_field(field, format!("it has {count} characters, and the limit is {chars}")))
        }
        _ => Ok(one_line(text, chars)),
    }
}

fn check(proposal: &mut Proposal) -> Result<()> {
    proposal.proposed_claim = tidy("proposed_claim", &proposal.proposed_claim, CLAIM_CHARS)?;
    proposal.proposed_target_section =
        tidy("proposed_target_section", &proposal.proposed_target_section, CLAIM_CHARS)?;
    proposal.scope =
        proposal.scope.iter().map(|scope| tidy("scope", scope, CLAIM_CHARS)).collect::<Result<_>>()?;
    if !(0.0..=1.0).contains(&proposal.confidence) {
        return Err(Error::in_field("confidence", "choose from 0 to 1"));
    }
    if !EVIDENCE.contains(&proposal.evidence.len()) {
        return Err(Error::in_field(
            "evidence",
            format!("give {} to {} excerpts", EVIDENCE.start(), EVIDENCE.end()),
        ));
    }
    proposal.evidence.iter().try_for_each(|it| tidy("evidence", &it.excerpt, EXCERPT_CHARS).map(drop))?;
    check_size("the scope", proposal.scope.concat().len(), MAX_LABEL_BYTES)?;
    check_size("the observation", serde_json::json!(proposal).to_string().len(), MAX_PROPOSAL_BYTES)
}

/// Nothing of one that is blocked is stored.
pub fn observe(
    book: &Book<'_>,
    denylist: &Denylist,
    actor: &Actor,
    mut proposal: Proposal,
) -> Result<Observed> {
    check(&mut proposal)?;
    let verdict = book.judge(denylist, None).proposal(&proposal);
    let pending = Vec::from_iter(book.observations().filter(|(id, _)| !book.is_settled(*id)));
    let id = match pending.iter().find(|(_, held)| held.proposal == proposal) {
        _ if verdict.disposition == Disposition::HardBlock => None,
        Some((id, _)) => Some(*id),
        None if pending.len() >= MAX_PENDING => {
            return Err(Error::TooLarge(format!(
                "{MAX_PENDING} observations are waiting; the owner must promote or reject some"
            )));
        }
        None => {
            let (id, mut changes) = (book.tenant.replica.new_id(), Changes::default());
            let observation = Observation {
                proposal,
                created_at: crate::clock::stamp(),
                disposition: verdict.disposition,
                reason_codes: verdict.reason_codes.clone(),
                redacted_claim: verdict.redacted_claim.clone(),
            };
            changes.add(id, Entry::Observation(observation), verdict.disposition == Disposition::Allow);
            book.audit(&mut changes, actor, Action::Observe, id, None);
            book.store(changes)?;
            Some(id)
        }
    };
    Ok(Observed {
        status: id.map_or("rejected", |_| "pending").into(),
        observation_id: id.map(|id| format!("obs_{id}")),
        rejection_reason: verdict.reason_codes.first().filter(|_| id.is_none()).cloned(),
        commit_sha: None,
        portability: id
            .map_or("blocked", |_| if verdict.is_portable { "portable" } else { "local_only" })
            .into(),
        salvageability: verdict.redacted_claim.as_ref().map_or("none", |_| "redactable").into(),
        verdict,
    })
}

pub fn promote(book: &Book<'_>, denylist: &Denylist, actor: &Actor, request: Promotion) -> Result<Promoted> {
    if request.approve && !matches!(actor, Actor::Owner) {
        return Err(Error::Forbidden("only the owner can approve, with `mnemo passport approve`".into()));
    }
    let refused = |reason: &str| Promoted { reason: Some(reason.to_owned()), ..Promoted::default() };
    let Some((observed, observation)) = book.observation(&request.observation_id) else {
        return Ok(refused("observation_not_found"));
    };
    if book.is_settled(observed) {
        return Ok(refused("already_promoted"));
    }
    let mut proposal = observation.proposal.clone();
    proposal.proposed_target_section = request.target_section.unwrap_or(proposal.proposed_target_section);
    check(&mut proposal)?;
    let verdict = book.judge(denylist, None).proposal(&proposal);
    if verdict.disposition > if request.approve { Disposition::LocalOnly } else { Disposition::Allow } {
        return Ok(Promoted {
            needs_approval: verdict.disposition < Disposition::HardBlock,
            ..refused(&verdict.reason_codes[0])
        });
    }
    let (id, mut changes) = (id_from("claim", &[observed]), Changes::default());
    let Proposal { proposed_claim, kind, scope, confidence, proposed_target_section: section, .. } = proposal;
    let promoted = Promoted {
        promoted: true,
        claim_id: Some(kind.label(id)),
        target_section: Some(section.clone()),
        portable: verdict.is_portable,
        ..Promoted::default()
    };
    let claim = verdict.redacted_claim.unwrap_or(proposed_claim);
    let claim = Claim {
        claim,
        kind,
        scope,
        confidence,
        section,
        created_at: crate::clock::stamp(),
        observation: observed,
        supersedes: None,
    };
    changes.add(id, Entry::Claim(claim), verdict.is_portable);
    let action = if verdict.disposition == Disposition::Allow { Action::Promote } else { Action::Approve };
    book.audit(&mut changes, actor, action, observed, Some(id));
    book.store(changes).map(|()| promoted)
}

/// Erases an observation that is waiting.
pub fn reject(book: &Book<'_>, actor: &Actor, request: &Promotion) -> Result<Amended> {
    let waiting = book.observation(&request.observation_id).filter(|(id, _)| !book.is_settled(*id));
    let (id, _) = waiting.ok_or_else(|| {
        Error::NotFound("no such observation is waiting; `mnemo passport pending` lists them".into())
    })?;
    let mut changes = Changes::default();
    changes.erase(id);
    let audit = book.audit(&mut changes, actor, Action::Reject, id, None);
    book.store(changes)?;
    Ok(Amended {
        success: true,
        action: Action::Reject.to_string(),
        override_id: Some(format!("aud_{audit}")),
        ..Amended::default()
    })
}

pub fn amend(book: &Book<'_>, denylist: &Denylist, actor: &Actor, request: Amendment) -> Result<Amended> {
    let is_owner = matches!(actor, Actor::Owner);
    let action = match request.action {
        Action::Forget if !is_owner => Action::Deprecate,
        action @ (Action::Deprecate | Action::Override | Action::Forget) => action,
        _ => return Err(Error::in_field("action", "choose from deprecate, override, forget")),
    };
    let replacement = (action == Action::Override)
        .then(|| tidy("replacement_claim", &request.replacement_claim.unwrap_or_default(), CLAIM_CHARS));
    let (replacement, mut reason) = (replacement.transpose()?, request.reason.unwrap_or_default());
    check_size("the reason", reason.len(), MAX_LABEL_BYTES)?;
    let refused = |reason: &str| Amended {
        action: action.to_string(),
        reason: Some(reason.to_owned()),
        ..Amended::default()
    };
    let is_target = |(id, _): &(RecordId, &Claim)| {
        Some(*id) == id_in(&request.target_claim_id) && (action == Action::Forget || !book.is_settled(*id))
    };
    let Some((target, old)) = book.claims().find(is_target) else { return Ok(refused("target_not_found")) };

    let (judge, mut changes, mut successor) = (book.judge(denylist, Some(target)), Changes::default(), None);
    if let Some(text) = replacement {
        let verdict = judge.claim(&text, &old.labels());
        if verdict.disposition > if is_owner { Disposition::LocalOnly } else { Disposition::Allow } {
            return Ok(refused(&verdict.reason_codes[0]));
        }
        let id = *successor.insert(book.tenant.replica.new_id());
        let claim = Claim {
            claim: verdict.redacted_claim.unwrap_or(text),
            created_at: crate::clock::stamp(),
            supersedes: Some(target),
            ..old.clone()
        };
        // Else an agent could free a claim that the owner has kept here, by wording it anew.
        changes.add(id, Entry::Claim(claim), verdict.is_portable && book.is_portable(target));
    }
    let audit = book.audit(&mut changes, actor, action, target, successor);
    if action == Action::Forget {
        changes.erase(target);
        // Its earlier wordings go too, and its evidence unless a later one still rests on that.
        let kin = || book.claims().filter(|(id, it)| it.observation == old.observation && *id != target);
        if kin().all(|(id, _)| book.is_settled(id)) {
            kin().map(|(id, _)| id).chain([old.observation]).for_each(|id| changes.erase(id));
        }
    } else if !reason.trim().is_empty() {
        redact(&mut reason);
        let is_portable = book.is_portable(target) && judge.is_harmless(&reason);
        changes.add(
            book.tenant.replica.new_id(),
            Entry::Reason { audit, claim: target, text: one_line(&reason, MAX_LABEL_BYTES) },
            is_portable,
        );
    }
    book.store(changes)?;
    Ok(Amended {
        success: true,
        action: action.to_string(),
        override_id: Some(format!("aud_{audit}")),
        new_claim_id: successor.map(|id| old.kind.label(id)),
        ..Amended::default()
    })
}
