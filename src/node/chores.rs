//! Work that no request waits for: getting the model, embedding, capture, elected work, the librarian, and finishing erasures.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use mnemo_sync::TenantName;
use parking_lot::{Condvar, Mutex};

use super::{Node, elected};
use crate::embed::{Embedder, Pace};
use crate::error::{Complaint, Result};
use crate::recall::backlog::Backlog;

const TICK: Duration = Duration::from_secs(1);
const LULL: Duration = Duration::from_millis(2);
const LONGEST_BURST: Duration = Duration::from_secs(4);
const FIRST_DOWNLOAD_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_DOWNLOAD_PAUSE: Duration = Duration::from_secs(900);

#[derive(Default)]
pub struct Bells {
    /// Rung when there may be something to embed.
    pub work: Bell,
    /// Rung by each tenant's election, and by each change to a message.
    pub duty: Bell,
}

/// Wakes any number of threads. Each keeps its own count of the rings that it has heard.
#[derive(Default)]
pub struct Bell {
    rings: Mutex<u64>,
    rung: Condvar,
}

impl Bell {
    pub fn ring(&self) {
        *self.rings.lock() += 1;
        self.rung.notify_all();
    }

    pub(super) fn wait(&self, heard: &mut u64, timeout: Duration) {
        let mut rings = self.rings.lock();
        self.rung.wait_while_for(&mut rings, |rings| rings == heard, timeout);
        *heard = *rings;
    }
}

/// The embedding that each tenant has under way.
#[derive(Default)]
pub struct Backlogs(BTreeMap<TenantName, Backlog>);

impl Backlogs {
    /// Gives each tenant one step. Returns false if there was nothing to do, or no model to do it with.
    pub fn step(&mut self, node: &Node, pace: Pace) -> Result<bool> {
        let mut worked = false;
        self.0.retain(|name, _| node.tenant(name).is_ok());
        for tenant in node.tenants() {
            let is_behind = tenant.index()?.read().count_unembedded() > 0;
            if let Some(model) = is_behind.then(|| tenant.model()).flatten() {
                worked |= self.0.entry(tenant.name().clone()).or_default().step(&tenant, &model, pace)?;
            }
        }
        Ok(worked)
    }
}

/// The chores of a serving node. They stop when this is dropped.
pub struct Chores {
    stop: Arc<AtomicBool>,
    node: Arc<Node>,
    workers: Vec<JoinHandle<()>>,
}

impl Chores {
    pub fn start(node: &Arc<Node>) -> Self {
        // A download cannot be interrupted, so its thread holds nothing that must be closed.
        let (embedder, bells) = (node.minds.embedder.clone(), node.bells.clone());
        std::thread::spawn(move || {
            obtain_model(&embedder);
            bells.work.ring();
        });
        let stop = Arc::new(AtomicBool::new(false));
        let spawn = |chore: fn(&Node, &AtomicBool)| {
            let (node, stop) = (node.clone(), stop.clone());
            std::thread::spawn(move || chore(&node, &stop))
        };
        let workers = vec![
            spawn(work),
            spawn(crate::capture::background::run),
            spawn(elected::duties),
            spawn(elected::notices),
            spawn(elected::wakes),
            spawn(crate::librarian::keep_fresh),
        ];
        Self { stop, node: node.clone(), workers }
    }
}

impl Drop for Chores {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        self.node.minds.close();
        self.node.bells.work.ring();
        self.node.bells.duty.ring();
        self.workers.iter().for_each(|worker| worker.thread().unpark());
        self.workers.drain(..).for_each(|worker| _ = worker.join());
    }
}

/// Lets a burst of saves go first. Returns the count of rings at its end.
fn await_lull(node: &Node) -> u64 {
    let (began, rings) = (Instant::now(), || *node.bells.work.rings.lock());
    loop {
        let before = rings();
        std::thread::sleep(LULL);
        let is_quiet = rings() == before && !node.tenants().iter().any(|tenant| tenant.turns.is_any_taken());
        if is_quiet || began.elapsed() > LONGEST_BURST {
            return before;
        }
    }
}

fn work(node: &Node, stop: &AtomicBool) {
    let (mut backlogs, mut tidied, mut complaint) =
        (Backlogs::default(), Instant::now(), Complaint::default());
    while !stop.load(Ordering::Relaxed) {
        let mut round = || {
            if tidied.elapsed() >= TICK {
                tidied = Instant::now();
                node.tenants().iter().try_for_each(|tenant| {
                    tenant.tidy().and_then(|()| crate::passport::sweep(node, tenant))
                })?;
            }
            backlogs.step(node, Pace::Background)
        };
        let mut heard = await_lull(node);
        let worked = round();
        if !matches!(worked, Ok(true)) {
            complaint.about(worked).inspect(|cause| tracing::warn!("{cause}"));
            node.bells.work.wait(&mut heard, TICK);
        }
    }
}

/// Returns once the model is loaded or the node has closed. It looks for files put in place by other means between downloads.
fn obtain_model(embedder: &Arc<Embedder>) {
    if !embedder.is_on() || embedder.model().is_some() {
        return;
    }
    let (mut next_download, mut pause, mut warned) = (Instant::now(), FIRST_DOWNLOAD_PAUSE, false);
    while Arc::strong_count(embedder) > 1 {
        if embedder.can_fetch() && Instant::now() >= next_download {
            if !warned {
                tracing::info!(
                    "downloading the embedding model (24 MB, once); recall uses keywords until then"
                );
            }
            _ = embedder.fetch();
            next_download = Instant::now() + pause;
            pause = LONGEST_DOWNLOAD_PAUSE.min(pause * 2);
        }
        if embedder.load_if_changed().is_some() {
            return tracing::info!("the embedding model is ready");
        }
        if !std::mem::replace(&mut warned, true) {
            tracing::warn!("recall uses keywords only: {}", embedder.status().reason.unwrap_or_default());
        }
        std::thread::sleep(TICK);
    }
}
