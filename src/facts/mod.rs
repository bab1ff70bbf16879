//! Facts: one current value for each entity and attribute, worked out from replicated assertions.

pub mod assertion;
mod clashes;
mod ladder;
mod read;
pub mod retell;
mod thread;
mod write;

use std::collections::BTreeMap;

use foldhash::HashMap;
use mnemo_sync::{Event, RecordId};

use self::assertion::Assertion;
pub use self::assertion::{Confidence, Key};
pub use self::clashes::clashes;
pub use self::read::*;
use self::thread::Thread;
pub use self::write::{Demotion, FactDraft, Verdict, demote, draw, forget, seed, set, settle};

/// Every fact of a tenant, kept in step with the change feed.
#[derive(Default)]
pub struct Facts {
    threads: BTreeMap<Key, Thread>,
    keys: HashMap<RecordId, Key>,
}

impl Facts {
    pub fn observe(&mut self, events: &[&Event]) {
        for event in events {
            match event {
                Event::Erased(id) => self.remove(*id),
                Event::Put(record) => {
                    self.remove(record.id);
                    if let Some(assertion) = Assertion::read(record) {
                        self.keys.insert(record.id, assertion.key());
                        self.threads.entry(assertion.key()).or_default().insert(record.id, assertion);
                    }
                }
            }
        }
    }

    fn remove(&mut self, id: RecordId) {
        let Some(key) = self.keys.remove(&id) else { return };
        let thread = self.threads.entry(key.clone()).or_default();
        thread.remove(id);
        if thread.is_empty() {
            self.threads.remove(&key);
        }
    }

    /// The assertions that would be erased with the memories that `is_source` picks.
    pub fn drawn_from(&self, is_source: impl Fn(RecordId) -> bool) -> Vec<(RecordId, Assertion)> {
        let all = self.threads.values().flat_map(Thread::history);
        let drawn = all.filter(|(_, assertion)| assertion.source_memory().is_some_and(&is_source));
        drawn.map(|(id, assertion)| (id, assertion.clone())).collect()
    }

    /// The facts with `text`, in any case, anywhere in their history.
    pub fn mentioning(&self, text: &str) -> Vec<Key> {
        let text = text.to_lowercase();
        let mentions = |it: &Assertion| {
            [&it.entity, &it.attribute, &it.value, &it.evidence]
                .iter()
                .any(|part| part.to_lowercase().contains(&text))
        };
        let found = self.threads.iter().filter(|(_, thread)| thread.history().any(|(_, it)| mentions(it)));
        found.map(|(key, _)| key.clone()).collect()
    }

    /// The number of facts whose present value `agent` gave.
    pub fn count_by(&self, agent: &str) -> usize {
        let winners = self.threads.values().filter_map(Thread::winner);
        winners.filter(|winner| winner.strongest.credit.agent.as_deref() == Some(agent)).count()
    }

    /// The number of facts that have a value, demoted or not.
    pub fn count(&self) -> usize {
        self.threads.values().filter(|thread| thread.heads().next().is_some()).count()
    }
}
