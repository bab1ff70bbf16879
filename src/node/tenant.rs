//! One tenant on this node: its replica, and the views that follow its change feed.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use mnemo_sync::{Event, RecordId, Replica, StoreError, TenantName, Write};
use parking_lot::{Mutex, RwLock};
use tokio::sync::watch;

use super::chores::Bells;
use crate::agent::AgentId;
use crate::compact::Summary;
use crate::derived::pass::Pass;
use crate::derived::{self, Derived, Held};
use crate::dream::{Dream, Line};
use crate::embed::{Embedder, EmbedderStatus, Model, Readiness};
use crate::error::{Error, Result};
use crate::facts::{self, Facts};
use crate::index::{self, Index};
use crate::llm::{self, Llm, policy};
use crate::memory::{self, Classifier};
use crate::passport;
use crate::recall::Expansions;
use crate::turns::Turns;

/// The index is saved once a start would have to read this many memories, and one in this many.
const LEAST_REPLAYED: usize = 5000;
const REPLAYED_SHARE: usize = 20;

/// Built on first use, so that a command pays only for what it reads.
type View<T> = OnceLock<std::result::Result<Arc<RwLock<T>>, StoreError>>;

/// What the tenants of a node have in common.
pub struct Minds {
    pub embedder: Arc<Embedder>,
    pub llm: Llm,
    classifier: OnceLock<Classifier>,
    is_closing: AtomicBool,
}

/// Get every view that is needed before locking any, and do not write to the replica while one is locked.
pub struct Tenant {
    pub replica: Arc<Replica>,
    pub minds: Arc<Minds>,
    pub turns: Turns,
    pub compaction: Mutex<()>,
    pub expansions: Expansions,
    /// What was held when the passport's private file was last swept.
    pub passport_swept: Mutex<Option<mnemo_sync::Digest>>,
    /// Tells of each change to a message.
    pub mail: watch::Sender<()>,
    bells: Arc<Bells>,
    index: View<Index>,
    facts: View<Facts>,
    passes: View<Held<Pass>>,
    summaries: View<Held<Summary>>,
    dreams: View<Held<Dream>>,
    dream_lines: View<Held<Line>>,
    passport: View<Held<passport::Entry>>,
}

impl Minds {
    pub fn new(embedder: Embedder, llm: Llm) -> Arc<Self> {
        Arc::new(Self {
            embedder: Arc::new(embedder),
            llm,
            classifier: OnceLock::new(),
            is_closing: AtomicBool::new(false),
        })
    }

    /// Ends calls to providers, and with them the work that they were for.
    pub fn close(&self) {
        self.is_closing.store(true, Ordering::Relaxed);
        self.llm.close();
        self.embedder.endpoint().into_iter().for_each(llm::Endpoint::close);
    }

    pub fn is_closing(&self) -> bool {
        self.is_closing.load(Ordering::Relaxed)
    }

    pub fn classifier(&self, model: &Model) -> Option<&Classifier> {
        self.classifier
            .get()
            .or_else(|| Classifier::fit(model).ok().map(|fitted| self.classifier.get_or_init(|| fitted)))
    }
}

impl Tenant {
    pub fn new(replica: Arc<Replica>, minds: Arc<Minds>, bells: Arc<Bells>) -> Self {
        Self {
            replica,
            minds,
            turns: Turns::default(),
            compaction: Mutex::default(),
            passport_swept: Mutex::default(),
            expansions: Expansions::default(),
            mail: watch::Sender::default(),
            bells,
            index: View::new(),
            facts: View::new(),
            passes: View::new(),
            summaries: View::new(),
            dreams: View::new(),
            dream_lines: View::new(),
            passport: View::new(),
        }
    }

    /// By the replica's clock, which a simulation sets.
    pub fn now(&self) -> Timestamp {
        Timestamp::from_microsecond(self.replica.now_micros()).unwrap_or_default()
    }

    pub fn llm_run(&self) -> llm::Run<'_> {
        llm::Run::new(&self.minds.llm, &self.replica)
    }

    fn forbids_embedder(&self) -> bool {
        self.minds.embedder.endpoint().is_some_and(|it| !it.is_local && !policy::allows_remote(&self.replica))
    }

    /// The embedding model, if there is one that may read this tenant's text.
    pub fn model(&self) -> Option<Arc<Model>> {
        self.minds.embedder.model().filter(|_| !self.forbids_embedder())
    }

    pub fn embedder_status(&self) -> EmbedderStatus {
        let forbidden = || EmbedderStatus {
            state: Readiness::Off,
            model: None,
            reason: Some("this tenant allows only local models".into()),
        };
        if self.forbids_embedder() { forbidden() } else { self.minds.embedder.status() }
    }

    /// Stores the result of background work, unless a stop may have cut that work short.
    pub fn commit(&self, writes: Vec<Write>) -> Result<()> {
        match self.minds.is_closing() {
            true => Err(Error::Unavailable("the node is stopping".into())),
            false if writes.is_empty() => Ok(()),
            false => Ok(self.replica.append(writes).map(drop)?),
        }
    }

    pub fn name(&self) -> &TenantName {
        self.replica.tenant()
    }

    pub fn memories_of(&self, agent: &AgentId) -> Result<usize> {
        Ok(self.index()?.read().memories_of(agent))
    }

    /// Whether none of these memories is forgotten or hidden. Long work asks before it shows them to a model.
    pub fn are_live(&self, ids: impl IntoIterator<Item = RecordId>) -> Result<bool> {
        let index = self.index()?.read();
        Ok(ids.into_iter().all(|id| index.is_live(id)))
    }

    fn follow<'a, T: Send + Sync + 'static>(
        &self,
        view: &'a View<T>,
        kind: &'static str,
        empty: impl FnOnce() -> T,
        observe: impl Fn(&RwLock<T>, &[&Event]) + Send + 'static,
    ) -> Result<&'a RwLock<T>> {
        let view = view.get_or_init(|| {
            let held = Arc::new(RwLock::new(empty()));
            let fed = held.clone();
            self.replica.subscribe(kind, move |events| observe(&fed, events)).map(|()| held)
        });
        Ok(view.as_ref().map_err(Clone::clone)?)
    }

    pub fn index(&self) -> Result<&RwLock<Index>> {
        let view = self.index.get_or_init(|| {
            let label = self.minds.embedder.label();
            let held = Arc::new(RwLock::new(Index::new(label)));
            let (index, bells, mail) = (held.clone(), self.bells.clone(), self.mail.clone());
            let start = |saved: Option<Index>| {
                saved.into_iter().for_each(|saved| *index.write() = saved);
                move |events: &[&Event]| {
                    index::observe(&index, events);
                    bells.work.ring();
                    let index = index.read();
                    if events
                        .iter()
                        .any(|event| matches!(event, Event::Put(record) if index.is_message(record.id)))
                    {
                        mail.send_replace(());
                        bells.duty.ring();
                    }
                }
            };
            self.replica.resume(memory::record::KIND, |input| Index::load(input, label), start).map(|()| held)
        });
        Ok(view.as_ref().map_err(Clone::clone)?)
    }

    /// Saves the index, if that would spare the next start much work.
    fn save_index(&self, index: &RwLock<Index>) -> Result<()> {
        let worthwhile = LEAST_REPLAYED.max(index.read().len() / REPLAYED_SHARE);
        if index.read().entries.len() >= worthwhile
            && self.replica.count_to_replay(memory::record::KIND)? >= worthwhile
        {
            self.replica.checkpoint(memory::record::KIND, |output| {
                index.write().sweep();
                index.read().save(output)
            })?;
        }
        Ok(())
    }

    pub fn facts(&self) -> Result<&RwLock<Facts>> {
        let observe = |facts: &RwLock<Facts>, events: &[&Event]| facts.write().observe(events);
        self.follow(&self.facts, facts::assertion::KIND, Facts::default, observe)
    }

    fn held<'a, T: Derived>(&self, view: &'a View<Held<T>>) -> Result<&'a RwLock<Held<T>>> {
        let observe = |held: &RwLock<Held<T>>, events: &[&Event]| derived::observe(&mut held.write(), events);
        self.follow(view, T::KIND, Held::new, observe)
    }

    pub fn passes(&self) -> Result<&RwLock<Held<Pass>>> {
        self.held(&self.passes)
    }

    pub fn summaries(&self) -> Result<&RwLock<Held<Summary>>> {
        self.held(&self.summaries)
    }

    pub fn dreams(&self) -> Result<&RwLock<Held<Dream>>> {
        self.held(&self.dreams)
    }

    pub fn dream_lines(&self) -> Result<&RwLock<Held<Line>>> {
        self.held(&self.dream_lines)
    }

    pub fn passport(&self) -> Result<&RwLock<Held<passport::Entry>>> {
        self.held(&self.passport)
    }

    /// Finishes erasures, in the store and in the index; and saves the index in a lull.
    pub fn tidy(&self) -> Result<()> {
        self.replica.maintain()?;
        let Some(Ok(index)) = self.index.get() else { return Ok(()) };
        if index.read().needs_sweep() {
            index.write().sweep();
        }
        if index.read().has_settled() {
            index.write().changed = None;
            self.save_index(index)?;
        }
        Ok(())
    }
}
