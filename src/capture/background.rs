//! What a serving node does by itself: capture, if it is turned on, and pruning, if logs have a retention.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::prune::{PruneRequest, prune};
use super::watcher::{POLL, Watcher};
use crate::error::Complaint;
use crate::node::Node;

const PRUNE_EVERY: Duration = Duration::from_secs(3600);

/// Returns once `stop` is set and the thread is unparked.
pub fn run(node: &Node, stop: &AtomicBool) {
    let settings = &node.home.config.capture;
    let watcher = settings.is_automatic().then(|| start(node, stop)).transpose();
    let mut watcher = watcher.unwrap_or_else(|error| {
        tracing::warn!("capture is off: {error:#}");
        None
    });
    let (mut pruned, mut complaint) = (None::<Instant>, Complaint::default());
    while !stop.load(Ordering::Relaxed) && (watcher.is_some() || settings.keep_days.is_some()) {
        let mut round = || {
            if settings.keep_days.is_some() && pruned.is_none_or(|pruned| pruned.elapsed() >= PRUNE_EVERY) {
                pruned = Some(Instant::now());
                node.tenants()
                    .iter()
                    .try_for_each(|tenant| prune(node, tenant, PruneRequest::default()).map(drop))?;
            }
            watcher.as_mut().map_or(Ok(()), Watcher::pass)
        };
        complaint.about(round()).inspect(|cause| tracing::warn!("capture: {cause}"));
        std::thread::park_timeout(POLL);
    }
}

fn start<'a>(node: &'a Node, stop: &'a AtomicBool) -> Result<Watcher<'a>> {
    let mut watcher = Watcher::new(&node.home, |logs| Ok(super::store::store(node, logs)?))?;
    watcher.goes_on = Box::new(|| !stop.load(Ordering::Relaxed));
    tracing::info!("{}", super::announcement(&watcher.roots, &crate::tenants::list(node)?));
    Ok(watcher)
}
