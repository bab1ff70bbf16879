//! Contradictions that someone should hear of, whether a write, a dream or a merge brought them.

use mnemo_sync::RecordId;

use super::assertion::Effect;
use super::{Confidence, Key};
use crate::derived::id_from;
use crate::error::Result;
use crate::node::Tenant;

pub struct Clash {
    /// The same on every node.
    pub id: RecordId,
    pub key: Key,
    pub stands: String,
    pub other: String,
    /// What became of the other value.
    pub how: &'static str,
    /// The assertions that hold the two values.
    pub sources: [RecordId; 2],
}

/// Those whose ids are `wanted`, the latest first.
pub fn clashes(tenant: &Tenant, wanted: impl Fn(RecordId) -> bool) -> Result<Vec<Clash>> {
    let (facts, mut found) = (tenant.facts()?.read(), Vec::new());
    for (key, thread) in facts.threads.iter().filter(|(_, thread)| thread.history().nth(1).is_some()) {
        let mut add = |at, id, stands: &str, other: &str, how, sources| {
            found.extend(wanted(id).then(|| {
                (at, Clash { id, key: key.clone(), stands: stands.into(), other: other.into(), how, sources })
            }));
        };
        for (id, assertion) in thread.history() {
            let Some((earlier, before)) = assertion.previous.and_then(|(id, _)| Some((id, thread.get(id)?)))
            else {
                continue;
            };
            let refused = if assertion.evidence.starts_with("dream:") {
                "was found by a dream, and refused"
            } else {
                "was refused"
            };
            match assertion.effect {
                Effect::Overwrote => {
                    add(assertion.at, id, &assertion.value, &before.value, "was replaced", [id, earlier])
                }
                Effect::Outranked => {
                    add(assertion.at, id, &before.value, &assertion.value, refused, [id, earlier])
                }
                _ => {}
            }
        }
        if let [winner, losers @ ..] = &thread.standings()[..] {
            for loser in losers.iter().filter(|loser| loser.confidence > Confidence::False) {
                let (id, how) = (
                    id_from("conflict", &[winner.id.min(loser.id), winner.id.max(loser.id)]),
                    "was set on another machine",
                );
                add(
                    winner.latest.at,
                    id,
                    &winner.strongest.value,
                    &loser.strongest.value,
                    how,
                    [winner.id, loser.id],
                );
            }
        }
    }
    found.sort_by_key(|(at, _)| std::cmp::Reverse(*at));
    Ok(found.into_iter().map(|(_, clash)| clash).collect())
}
