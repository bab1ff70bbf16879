//! Decides what a new claim does to a fact, and writes that decision into its assertion, so that every
//! other node can follow it without deciding again.

use jiff::Timestamp;
use mnemo_sync::RecordId;

use super::assertion::{Assertion, Confidence, Credit, Effect, Key};
use super::thread::Thread;

/// How many earlier assertions a new one names in case those between them are erased.
const REACH: usize = 32;

pub struct Claim {
    pub key: Key,
    pub value: String,
    pub confidence: Confidence,
    pub evidence: String,
    pub by: Credit,
}

pub fn assert(thread: &Thread, claim: Claim, at: Timestamp) -> Assertion {
    let winner = thread.winner();
    let same = winner.as_ref().filter(|winner| winner.strongest.value == claim.value);
    let stands = same.filter(|same| same.confidence > Confidence::False);
    let demotions: Vec<_> = thread.demotions_of(&claim.value).collect();
    let effect = match &winner {
        _ if stands.is_some() => Effect::Reasserted,
        Some(winner) if claim.confidence < winner.confidence => Effect::Outranked,
        _ if demotions.iter().any(|(_, demotion)| claim.confidence < demotion.confidence) => Effect::Barred,
        Some(_) if same.is_some() => Effect::Reasserted,
        Some(_) => Effect::Overwrote,
        None => Effect::Initial,
    };
    // A weaker reassertion leaves the stronger one in place, so that it lends nothing of its confidence.
    let stronger = stands.filter(|stands| stands.confidence > claim.confidence).map(|stands| stands.id);

    let mut assertion = following(thread, claim, effect, at);
    if assertion.is_accepted() {
        assertion.overrules = demotions.into_iter().map(|(id, _)| id).collect();
        assertion.replaces = replaced(thread).into_iter().filter(|&id| Some(id) != stronger).collect();
        if let Some(same) = same {
            assertion.credit = same.strongest.credit.clone();
        }
    }
    assertion
}

/// None if the fact has no value, or its value is already false.
pub fn demote(thread: &Thread, key: Key, reason: String, by: Credit, at: Timestamp) -> Option<Assertion> {
    let winner = thread.winner().filter(|winner| winner.confidence > Confidence::False)?;
    let value = &winner.strongest.value;
    let earlier: Vec<_> = thread.demotions_of(value).collect();
    let confidence =
        earlier.iter().map(|(_, demotion)| demotion.confidence).fold(winner.confidence, Ord::max);

    let same_value = || thread.history().filter(|(_, it)| it.is_accepted() && it.value == *value);
    let lasting = same_value().find(|(_, it)| it.source_memory().is_none()).map(|(id, _)| id);
    let strikes = lasting
        .map_or_else(|| same_value().map(|(id, _)| id).take(REACH).collect(), |id| vec![winner.id, id]);
    let claim = Claim { key, value: String::new(), confidence, evidence: reason, by };
    let replaces = earlier.into_iter().map(|(id, _)| id).collect();
    Some(Assertion { replaces, strikes, ..following(thread, claim, Effect::Demoted, at) })
}

fn following(thread: &Thread, claim: Claim, effect: Effect, at: Timestamp) -> Assertion {
    Assertion {
        entity: claim.key.entity,
        attribute: claim.key.attribute,
        effect,
        value: claim.value,
        confidence: claim.confidence,
        evidence: claim.evidence,
        credit: claim.by.clone(),
        by: claim.by,
        at,
        created_at: thread.heads().map(|(_, head)| head.created_at).min().unwrap_or(at),
        depth: thread.history().next().map_or(0, |(_, latest)| latest.depth.saturating_add(1)),
        previous: thread.winner().map(|winner| (winner.id, winner.confidence)),
        replaces: Vec::new(),
        strikes: Vec::new(),
        overrules: Vec::new(),
    }
}

/// The heads, and what those drawn from memories replaced: forgetting such a memory must not revive it.
fn replaced(thread: &Thread) -> Vec<RecordId> {
    let mut replaced: Vec<_> = thread.heads().map(|(id, _)| id).collect();
    let erasable = thread.heads().filter(|(_, head)| head.source_memory().is_some());
    let mut behind: Vec<_> = erasable.flat_map(|(_, head)| &head.replaces).copied().collect();
    if behind.len() > REACH {
        // Those that no forgetting of a memory can remove matter most.
        behind.sort_by_key(|&id| thread.get(id).is_none_or(|it| it.source_memory().is_some()));
        behind.truncate(REACH);
    }
    behind.retain(|id| !replaced.contains(id));
    replaced.append(&mut behind);
    replaced
}

#[cfg(test)]
mod tests;
