//! The threads of a serving node that do its elected work. Notices have their own, since a dream may take minutes.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use mnemo_sync::TenantName;

use super::{Node, Tenant};
use crate::bus::alerts::Alerts;
use crate::duty::{self, Duty};
use crate::error::{Complaint, Result};
use crate::notice::Notifier;

const TICK: Duration = Duration::from_secs(1);
/// A tick that takes this long means that the machine was asleep.
const SLEEP: Duration = Duration::from_secs(30);
/// A notice waits for peers for no longer than this.
const NOTICE_SETTLING: Duration = Duration::from_secs(10);

pub fn duties(node: &Node, stop: &AtomicBool) {
    let (mut duties, settings) = (BTreeMap::<TenantName, Duty>::new(), &node.home.config.dream);
    let settling = Duration::from_secs(settings.settle_seconds.into());
    let step = |tenant: &Tenant, awake: Duration| {
        duties.entry(tenant.name().clone()).or_default().step(tenant, settings, awake >= settling)
    };
    let mut heard = 0;
    keep(node, stop, step, || node.bells.duty.wait(&mut heard, TICK));
}

/// Whether the node has had time to hear what its peers have already told.
fn is_settled(node: &Node, tenant: &Tenant, awake: Duration) -> bool {
    let settling = NOTICE_SETTLING.min(Duration::from_secs(node.home.config.dream.settle_seconds.into()));
    awake >= settling || tenant.replica.roster().peers().next().is_none()
}

pub fn notices(node: &Node, stop: &AtomicBool) {
    let (config, mut alerts) = (&node.home.config, Alerts::default());
    let mut notifiers = Notifier::all(&config.notices);
    let step = |tenant: &Tenant, awake: Duration| {
        // So that a model's failure is heard of while the other thread is still at work.
        duty::stand(tenant, &config.dream);
        let is_settled = is_settled(node, tenant, awake);
        if is_settled {
            alerts.step(tenant, Duration::from_secs(config.bus.stale_seconds.into()))?;
        }
        notifiers.iter_mut().try_for_each(|notifier| notifier.step(tenant, is_settled))
    };
    keep(node, stop, step, || std::thread::park_timeout(TICK));
}

/// Each rule has a thread, so that a slow agent holds up no other.
pub fn wakes(node: &Node, stop: &AtomicBool) {
    std::thread::scope(|scope| {
        for rule in &node.home.config.bus.wake {
            let step = |tenant: &Tenant, awake| rule.step(node, tenant, is_settled(node, tenant, awake));
            let mut heard = 0;
            scope.spawn(move || keep(node, stop, step, || node.bells.duty.wait(&mut heard, TICK)));
        }
    });
}

/// Gives `step` each tenant, and the time since the node started or woke.
fn keep(
    node: &Node,
    stop: &AtomicBool,
    mut step: impl FnMut(&Tenant, Duration) -> Result<()>,
    mut wait: impl FnMut(),
) {
    let (mut woke, mut complaint) = (Instant::now(), Complaint::default());
    while !stop.load(Ordering::Relaxed) {
        for tenant in node.tenants() {
            if let Some(cause) =
                complaint.about(step(&tenant, woke.elapsed())).filter(|_| !tenant.minds.is_closing())
            {
                tracing::warn!("{}: {cause}", tenant.name());
            }
        }
        let before = SystemTime::now();
        wait();
        if before.elapsed().is_ok_and(|gap| gap > SLEEP) {
            woke = Instant::now();
        }
    }
}
