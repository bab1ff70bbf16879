//! The threads of a serving node that do its elected work. Notices have their own, since a dream may take minutes.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use mnemo_sync::TenantName;

use super::{Node, Tenant};
use crate::duty::{self, Duty};
use crate::error::Result;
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
    keep(node, stop, step, || node.duty_bell.wait(TICK));
}

pub fn notices(node: &Node, stop: &AtomicBool) {
    let (mut notifier, config) = (Notifier::new(&node.home.config.notices), &node.home.config);
    let settling = NOTICE_SETTLING.min(Duration::from_secs(config.dream.settle_seconds.into()));
    let step = |tenant: &Tenant, awake: Duration| {
        // So that a model's failure is heard of while the other thread is still at work.
        duty::stand(tenant, &config.dream);
        let is_alone = tenant.replica.roster().peers().next().is_none();
        notifier.step(tenant, is_alone || awake >= settling)
    };
    keep(node, stop, step, || std::thread::park_timeout(TICK));
}

/// Gives `step` each tenant, and the time since the node started or woke.
fn keep(
    node: &Node,
    stop: &AtomicBool,
    mut step: impl FnMut(&Tenant, Duration) -> Result<()>,
    wait: impl Fn(),
) {
    let (mut woke, mut complaint) = (Instant::now(), String::new());
    while !stop.load(Ordering::Relaxed) {
        for tenant in node.tenants() {
            if let Err(error) = step(&tenant, woke.elapsed())
                && !tenant.minds.is_closing()
                && std::mem::replace(&mut complaint, error.to_string()) != complaint
            {
                tracing::warn!("{}: {complaint}", tenant.name());
            }
        }
        let before = SystemTime::now();
        wait();
        if before.elapsed().is_ok_and(|gap| gap > SLEEP) {
            woke = Instant::now();
        }
    }
}
