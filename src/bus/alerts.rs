//! Tells a sender that a message has failed or lies unread. An alert's id follows from the message's, so there is only ever one.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use mnemo_sync::{RecordId, TenantName};

use super::{Envelope, Message, SYSTEM, Stage, notify};
use crate::derived::id_from;
use crate::error::Result;
use crate::node::Tenant;
use crate::text::one_line;

/// When this node first saw each unread message, since its sender's clock may be wrong and a stick may have taken days.
/// None once there is no more to do about it.
#[derive(Default)]
pub struct Alerts(BTreeMap<TenantName, BTreeMap<RecordId, Option<Instant>>>);

impl Alerts {
    pub fn step(&mut self, tenant: &Tenant, stale_after: Duration) -> Result<()> {
        let before = self.0.remove(tenant.name()).unwrap_or_default();
        let (mail, mut seen, mut writes) = (tenant.index()?.read().mail(None), BTreeMap::new(), Vec::new());
        for (place, stage) in mail.into_iter().filter(|(_, stage)| stage.is_unread()) {
            let since = before.get(&place.id).copied().unwrap_or(Some(Instant::now()));
            let is_due = since.is_some_and(|since| stage == Stage::Failed || since.elapsed() >= stale_after);
            seen.insert(place.id, since.filter(|_| !is_due));
            let message =
                if is_due { tenant.replica.get(place.id)?.as_ref().and_then(Message::of) } else { None };
            // An alert about an alert could go on for ever.
            let Some(message) = message.filter(|message| message.from.to_string() != SYSTEM) else {
                continue;
            };
            let what = if stage == Stage::Failed { "could not be woken for" } else { "has not picked up" };
            let subject = format!("{} {what} “{}”", message.to, one_line(&message.subject, 80));
            let body =
                format!("Message {} stays in their inbox. This is the only alert about it.", message.id);
            let envelope = Envelope { to: message.from, reply_to: Some(message.id), is_alert: true };
            writes.push(notify(id_from("alert", &[message.id]), envelope, subject, body, vec![message.id])?);
        }
        tenant.commit(writes)?;
        self.0.insert(tenant.name().clone(), seen);
        Ok(())
    }
}
