//! Takes in the parts of another program's passport. They are judged as if the owner had approved them.

use jiff::Timestamp;
use mnemo_sync::{Outcome, RecordId};
use serde::Deserialize;

use super::book::{Book, Changes};
use super::denylist::{self, Denial};
use super::entry::{Action, Audit, Claim, Entry, Evidence, Observation, Proposal};
use super::verdict::{Disposition, Judge, Verdict};
use crate::derived::id_from;
use crate::error::{Error, Result};
use crate::node::{Node, Tenant};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Adoption {
    Denial(Denial),
    Claim { id: RecordId, claim: Claim, is_retired: bool, evidence: Vec<Evidence> },
    Observation { id: RecordId, at: Timestamp, proposal: Proposal },
}

fn admit(verdict: Verdict) -> Result<Verdict> {
    match verdict.disposition {
        Disposition::HardBlock => Err(Error::invalid(format!("it is blocked: {}", verdict.reason_codes[0]))),
        _ => Ok(verdict),
    }
}

fn observed(
    changes: &mut Changes,
    id: RecordId,
    created_at: Timestamp,
    proposal: Proposal,
    verdict: Verdict,
) {
    let Verdict { disposition, reason_codes, redacted_claim, .. } = verdict;
    changes.add(
        id,
        Entry::Observation(Observation { proposal, created_at, disposition, reason_codes, redacted_claim }),
        disposition == Disposition::Allow,
    );
}

pub fn adopt(node: &Node, tenant: &Tenant, adoption: Adoption) -> Result<Outcome> {
    let (book, list, mut changes) =
        (Book::open(node, tenant)?, node.denylist.read().clone(), Changes::default());
    let judge = Judge { denylist: &list, active: Vec::new() };
    let settle = |changes: &mut Changes, action, target, at| {
        changes.add(
            id_from("settled", &[target]),
            Entry::Audit(Audit { at, action, actor: "import".into(), target, result: None }),
            true,
        );
    };
    match adoption {
        Adoption::Denial(denial) if list.has(&denial) => return Ok(Outcome::Unchanged),
        Adoption::Denial(denial) => return denylist::change(node, denial).map(|_| Outcome::Written),
        Adoption::Claim { id, is_retired: true, claim, .. } if book.holds(id) && !book.is_settled(id) => {
            settle(&mut changes, Action::Deprecate, id, claim.created_at)
        }
        Adoption::Claim { id, .. } | Adoption::Observation { id, .. } if tenant.replica.is_erased(id)? => {
            return Ok(Outcome::Erased);
        }
        Adoption::Claim { id, .. } | Adoption::Observation { id, .. } if book.holds(id) => {
            return Ok(Outcome::Unchanged);
        }
        Adoption::Observation { id, at, proposal } => {
            let verdict = admit(judge.proposal(&proposal))?;
            observed(&mut changes, id, at, proposal, verdict);
        }
        Adoption::Claim { id, mut claim, is_retired, evidence } => {
            claim.claim = crate::text::one_line(&claim.claim, 1000);
            let verdict = admit(judge.claim(&claim.claim, &claim.labels()))?;
            let proposal = Proposal {
                proposed_claim: claim.claim.clone(),
                kind: claim.kind,
                scope: claim.scope.clone(),
                confidence: claim.confidence,
                proposed_target_section: claim.section.clone(),
                source_platform: "curated_ai_import".into(),
                source_session_id: "import".into(),
                evidence,
            };
            // Evidence that is blocked is left, and its claim stands.
            if let Some(verdict) =
                admit(judge.proposal(&proposal)).ok().filter(|_| !proposal.evidence.is_empty())
            {
                observed(&mut changes, claim.observation, claim.created_at, proposal, verdict);
                settle(&mut changes, Action::Promote, claim.observation, claim.created_at);
            }
            if is_retired {
                settle(&mut changes, Action::Deprecate, id, claim.created_at);
            }
            claim.claim = verdict.redacted_claim.unwrap_or(claim.claim);
            changes.add(id, Entry::Claim(claim), verdict.is_portable);
        }
    }
    book.store(changes).map(|()| Outcome::Written)
}
