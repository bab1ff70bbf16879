//! Turns the history that another program kept of a fact into assertions.

use jiff::Timestamp;
use mnemo_sync::RecordId;

use super::assertion::{Assertion, Credit};
use super::ladder::{self, Claim};
use super::thread::Thread;
use super::{Confidence, Key};
use crate::error::Result;

#[derive(Clone)]
pub struct Step {
    pub value: String,
    pub confidence: Confidence,
    /// For a demotion, `demoted: ` and the reason.
    pub evidence: String,
    pub by: Credit,
    pub at: Timestamp,
    pub was_refused: bool,
}

/// Whatever the `past` says, the fact ends as it is `now`. What that program accepted is accepted here too.
pub fn retell(
    entity: &str,
    attribute: &str,
    mut past: Vec<Step>,
    now: Step,
    name: impl Fn(usize, &Step) -> RecordId,
) -> Result<Vec<(RecordId, Assertion)>> {
    let key = Key::new(entity, attribute)?;
    match past
        .iter_mut()
        .rfind(|step| !step.was_refused)
        .filter(|last| (&last.value, last.confidence) == (&now.value, now.confidence))
    {
        Some(last) => (last.evidence, last.by.memory) = (now.evidence, now.by.memory),
        None => past.push(now),
    }
    let (mut thread, mut told) = (Thread::default(), Vec::new());
    for step in past {
        let claim = |confidence| Claim {
            key: key.clone(),
            value: step.value.clone(),
            confidence,
            evidence: step.evidence.clone(),
            by: step.by.clone(),
        };
        let mut add = |thread: &mut Thread, assertion: Option<Assertion>| {
            let id = name(told.len(), &step);
            assertion.into_iter().for_each(|assertion| {
                thread.insert(id, assertion.clone());
                told.push((id, assertion));
            });
        };
        let forced = |thread: &Thread, confidence| Assertion {
            confidence,
            ..ladder::assert(thread, claim(Confidence::Verified), step.at)
        };
        let assertion =
            match step.evidence.strip_prefix("demoted: ").filter(|_| step.confidence == Confidence::False) {
                _ if step.was_refused => Some(ladder::assert(&thread, claim(step.confidence), step.at))
                    .filter(|it| !it.is_accepted()),
                None => Some(forced(&thread, step.confidence)),
                Some(reason) => {
                    let stands = thread.winner().is_some_and(|it| it.strongest.value == step.value);
                    let first = (!stands).then(|| forced(&thread, Confidence::HighProbability));
                    add(&mut thread, first);
                    ladder::demote(
                        &thread,
                        key.clone(),
                        reason.to_owned(),
                        Credit { memory: None, ..step.by.clone() },
                        step.at,
                    )
                }
            };
        add(&mut thread, assertion);
    }
    Ok(told)
}
