//! One tenant on this node: its replica, and the views that follow its change feed.

use std::sync::{Arc, OnceLock};

use mnemo_sync::{Replica, StoreError, TenantName};
use parking_lot::RwLock;

use super::chores::Bell;
use crate::agent::AgentId;
use crate::embed::Embedder;
use crate::error::Result;
use crate::facts::{self, Facts};
use crate::index::{self, Index};
use crate::memory;
use crate::turns::Turns;

/// Built on first use, so that a command pays only for what it reads.
type View<T> = OnceLock<std::result::Result<Arc<RwLock<T>>, StoreError>>;

pub struct Tenant {
    pub replica: Arc<Replica>,
    pub embedder: Arc<Embedder>,
    pub turns: Turns,
    bell: Arc<Bell>,
    index: View<Index>,
    facts: View<Facts>,
}

impl Tenant {
    pub fn new(replica: Arc<Replica>, embedder: Arc<Embedder>, bell: Arc<Bell>) -> Self {
        Self { replica, embedder, turns: Turns::default(), bell, index: View::new(), facts: View::new() }
    }

    pub fn name(&self) -> &TenantName {
        self.replica.tenant()
    }

    pub fn memories_of(&self, agent: &AgentId) -> Result<usize> {
        Ok(self.index()?.read().memories_of(agent))
    }

    /// Do not write to the replica while holding this lock.
    pub fn index(&self) -> Result<&RwLock<Index>> {
        let view = self.index.get_or_init(|| {
            let index = Arc::new(RwLock::new(Index::new(self.embedder.label())));
            let (fed, bell) = (index.clone(), self.bell.clone());
            self.replica.subscribe(memory::record::KIND, move |events| {
                index::observe(&fed, events);
                bell.ring();
            })?;
            Ok(index)
        });
        Ok(view.as_ref().map_err(Clone::clone)?)
    }

    /// Do not write to the replica while holding this lock.
    pub fn facts(&self) -> Result<&RwLock<Facts>> {
        let view = self.facts.get_or_init(|| {
            let facts = Arc::new(RwLock::new(Facts::default()));
            let fed = facts.clone();
            self.replica.subscribe(facts::assertion::KIND, move |events| fed.write().observe(events))?;
            Ok(facts)
        });
        Ok(view.as_ref().map_err(Clone::clone)?)
    }

    /// Finishes erasures, in the store and in the index.
    pub fn tidy(&self) -> Result<()> {
        if let Some(Ok(index)) = self.index.get()
            && index.read().needs_sweep()
        {
            index.write().sweep();
        }
        Ok(self.replica.maintain()?)
    }
}
