//! Reads a passport: the claims for a prompt, the queue, the whole profile as text, and the audit trail.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::book::Book;
use super::change::Actor;
use super::denylist::Denylist;
use super::entry::{Action, Claim, Observation};
use super::trust::Bucket;
use super::verdict::Disposition;
use crate::error::{Result, within};
use crate::input::loose;

/// The body of `POST /passport/context`.
#[derive(Deserialize, JsonSchema)]
pub struct ContextRequest {
    #[serde(default, deserialize_with = "loose::list")]
    scopes: Vec<String>,
    platform: Option<String>,
    #[serde(default, deserialize_with = "loose::parsed")]
    max_claims: Option<usize>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Context {
    owner_id: String,
    passport_version: String,
    pub claims: Vec<ClaimView>,
    overlays: [(); 0],
    pub prompt_block: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ClaimView {
    pub claim_id: String,
    pub active: bool,
    pub portable: bool,
    #[serde(flatten)]
    pub claim: Claim,
}

/// The body of `POST /passport/pending`.
#[derive(Deserialize, JsonSchema)]
pub struct PendingRequest {
    status: Option<Status>,
    #[serde(default, deserialize_with = "loose::parsed")]
    limit: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Pending,
    Promoted,
    All,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Pending {
    pub items: Vec<ObservationView>,
    pub total: usize,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ObservationView {
    pub observation_id: String,
    pub status: Status,
    #[serde(flatten)]
    pub observation: Observation,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Profile {
    /// Retired and local ones too.
    pub claims: Vec<ClaimView>,
    /// Markdown of those that are active and may travel. The same claims give the same bytes.
    pub text: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Trail {
    pub entries: Vec<AuditView>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct AuditView {
    pub audit_id: String,
    #[schemars(with = "String")]
    pub timestamp: Timestamp,
    pub action: Action,
    pub actor: String,
    pub target: String,
    pub result: Option<String>,
    pub reason: Option<String>,
}

/// A term that was put on the deny list after a claim had travelled still keeps it out of an export.
fn views(book: &Book<'_>, denylist: &Denylist) -> Vec<ClaimView> {
    let view = |(id, claim): (_, &Claim)| ClaimView {
        claim_id: claim.kind.label(id),
        active: !book.is_settled(id),
        portable: book.is_portable(id)
            && denylist.found_in(&format!("{}\n{}", claim.claim, claim.labels())).is_empty(),
        claim: claim.clone(),
    };
    book.claims().map(view).collect()
}

/// A claim with no scope holds everywhere.
pub fn context(book: &Book<'_>, denylist: &Denylist, request: &ContextRequest) -> Result<Context> {
    let is_local =
        request.platform.as_ref().is_none_or(|it| Bucket::of_platform(it) == Some(Bucket::TrustedLocal));
    let is_asked =
        |scope: &String| request.scopes.iter().any(|asked| asked.trim().eq_ignore_ascii_case(scope));
    let mut claims = views(book, denylist);
    claims.retain(|it| it.active && (it.portable || is_local));
    claims.retain(|it| {
        request.scopes.is_empty() || it.claim.scope.is_empty() || it.claim.scope.iter().any(is_asked)
    });
    claims.sort_by(|a, b| {
        b.claim.confidence.total_cmp(&a.claim.confidence).then(b.claim.created_at.cmp(&a.claim.created_at))
    });
    claims.truncate(within("max_claims", request.max_claims.unwrap_or(20), 1..=100)?);
    let heading = claims.first().map(|_| "How this user works:".to_owned());
    let prompt_block =
        heading.into_iter().chain(claims.iter().map(|it| format!("\n- {}", it.claim.claim))).collect();
    Ok(Context {
        owner_id: "owner".into(),
        passport_version: "0.1".into(),
        claims,
        overlays: [],
        prompt_block,
    })
}

/// An agent is not shown evidence that was flagged.
pub fn pending(book: &Book<'_>, actor: &Actor, request: &PendingRequest) -> Result<Pending> {
    let (wanted, limit) =
        (request.status.unwrap_or(Status::Pending), within("limit", request.limit.unwrap_or(25), 1..=200)?);
    let all = book
        .observations()
        .map(|(id, it)| (id, if book.is_settled(id) { Status::Promoted } else { Status::Pending }, it));
    let mut all = Vec::from_iter(all.filter(|(_, status, _)| [Status::All, *status].contains(&wanted)));
    all.sort_by_key(|(_, _, it)| it.created_at);
    let view = |(id, status, observation): &(_, _, &Observation)| {
        let mut observation = (*observation).clone();
        observation
            .proposal
            .evidence
            .retain(|_| matches!(actor, Actor::Owner) || observation.disposition == Disposition::Allow);
        ObservationView { observation_id: format!("obs_{id}"), status: *status, observation }
    };
    Ok(Pending { items: all.iter().take(limit).map(view).collect(), total: all.len() })
}

pub fn profile(book: &Book<'_>, denylist: &Denylist) -> Profile {
    let mut claims = views(book, denylist);
    claims
        .sort_by(|a, b| (&a.claim.section, a.claim.created_at).cmp(&(&b.claim.section, b.claim.created_at)));
    let (shown, mut text) =
        (Vec::from_iter(claims.iter().filter(|it| it.active && it.portable)), "# Passport\n".to_owned());
    for section in shown.chunk_by(|a, b| a.claim.section == b.claim.section) {
        text += &format!("\n## {}\n\n", section[0].claim.section);
        text.extend(section.iter().map(|it| it.line() + "\n"));
    }
    Profile { claims, text }
}

pub fn trail(book: &Book<'_>) -> Trail {
    let reasons = book.reasons();
    let mut entries = Vec::from_iter(book.audits().map(|(id, audit)| AuditView {
        audit_id: format!("aud_{id}"),
        timestamp: audit.at,
        action: audit.action,
        actor: audit.actor.clone(),
        target: audit.target.to_string(),
        result: audit.result.map(|id| id.to_string()),
        reason: reasons.get(&id).map(ToString::to_string),
    }));
    entries.sort_by_key(|it| it.timestamp);
    Trail { entries }
}

impl ClaimView {
    pub fn line(&self) -> String {
        let Claim { claim, scope, confidence, .. } = &self.claim;
        let scope = if scope.is_empty() { String::new() } else { format!("; for {}", scope.join(", ")) };
        format!("- {claim} ({}; confidence {confidence}{scope})", self.claim_id)
    }
}

impl ObservationView {
    pub fn line(&self) -> String {
        let Observation { proposal, disposition, reason_codes, .. } = &self.observation;
        let why =
            if reason_codes.is_empty() { String::new() } else { format!(": {}", reason_codes.join(", ")) };
        format!(
            "[{}] {} ({}, {}; {disposition}{why})",
            self.observation_id, proposal.proposed_claim, proposal.kind, proposal.confidence
        )
    }
}
