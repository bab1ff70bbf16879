//! Tells a Discord-style webhook, or an agent, of contradictions and of messages' progress: once among connected nodes, since only an elected one sends.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use mnemo_sync::{Digest, Rank, RecordId, TenantName};
use serde::Deserialize;
use serde_json::json;

use crate::agent::AgentId;
use crate::bus::{self, Envelope};
use crate::derived::id_from;
use crate::derived::pass::{self, Progress, Work};
use crate::error::Result;
use crate::facts;
use crate::node::Tenant;
use crate::text::one_line;
use crate::webhook;

pub const TITLE: &str = "mnemo notice";
/// Discord takes 2,000 characters, which it counts in UTF-16.
const MESSAGE_UNITS: usize = 1900;
const VALUE_CHARS: usize = 80;
/// Discord allows a channel's webhooks 30 messages a minute.
const PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
const PATIENCE: Duration = Duration::from_secs(5);
const SUPPRESS_EMBEDS: u32 = 1 << 2;

/// The `[notices]` table of `config.toml`.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    #[serde(deserialize_with = "webhook::address")]
    pub webhook: Option<String>,
    /// Whether the webhook hears of each step of each message, and not only of failures.
    pub receipts: bool,
    /// Is sent contradictions on the bus.
    pub agent: Option<AgentId>,
    /// Those that are told of.
    pub tenants: Vec<TenantName>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { webhook: None, receipts: true, agent: None, tenants: vec![TenantName::shared()] }
    }
}

enum Outlet<'a> {
    Webhook(&'a str),
    Agent(&'a AgentId),
}

/// One outlet, and how it has fared.
pub struct Notifier<'a> {
    settings: &'a Settings,
    outlet: Outlet<'a>,
    next_try: Instant,
    failures: u32,
    /// What each tenant held when it last had nothing to tell.
    told: std::collections::BTreeMap<TenantName, Digest>,
}

struct Item {
    /// The same on every node.
    id: RecordId,
    line: String,
    /// The records that it quotes.
    sources: Vec<RecordId>,
}

impl<'a> Notifier<'a> {
    pub fn all(settings: &'a Settings) -> Vec<Self> {
        let outlets =
            [settings.webhook.as_deref().map(Outlet::Webhook), settings.agent.as_ref().map(Outlet::Agent)];
        let new = |outlet| Self {
            settings,
            outlet,
            next_try: Instant::now(),
            failures: 0,
            told: Default::default(),
        };
        outlets.into_iter().flatten().map(new).collect()
    }

    fn work(&self) -> Work {
        if matches!(self.outlet, Outlet::Webhook(_)) { Work::Notice } else { Work::BusNotice }
    }

    /// A notice is marked as sent only after it has been, so a crash between the two repeats it.
    pub fn step(&mut self, tenant: &Tenant, is_settled: bool) -> Result<()> {
        if !self.settings.tenants.contains(tenant.name()) {
            return Ok(());
        }
        let (election, digest, role) =
            (tenant.replica.election(), tenant.replica.digest(), self.work().to_string());
        election.stand(&role, Some(Rank { is_equipped: self.failures == 0, priority: 0 }));
        if !is_settled || Instant::now() < self.next_try || self.told.get(tenant.name()) == Some(&digest) {
            return Ok(());
        }
        if self.unsent(tenant)?.is_empty() {
            self.told
                .extend((tenant.replica.missing_bodies()? == 0).then(|| (tenant.name().clone(), digest)));
            return Ok(());
        }
        let Some(_lease) = election.lease(&role) else { return Ok(()) };
        let Some(items) = Some(self.unsent(tenant)?).filter(|items| !items.is_empty()) else { return Ok(()) };
        let (text, sources) = message(tenant.name(), &items);
        let mut writes =
            pass::mark(tenant, self.work(), true, &Vec::from_iter(items.iter().map(|it| it.id)), &[]);
        let (sent, wait) = match self.outlet {
            Outlet::Webhook(url) => webhook::post(
                url,
                &json!({"content": text, "allowed_mentions": {"parse": []}, "flags": SUPPRESS_EMBEDS}),
                PATIENCE,
            ),
            Outlet::Agent(agent) => {
                let envelope = Envelope { to: agent.clone(), reply_to: None, is_alert: false };
                writes.push(bus::notify(
                    tenant.replica.new_id(),
                    envelope,
                    "Facts contradict each other".into(),
                    text,
                    sources,
                )?);
                (Ok(()), Duration::ZERO)
            }
        };
        if let (Err(error), 0) = (&sent, self.failures) {
            tracing::warn!("cannot send a notice, and will try less and less often: {error:#}");
        }
        self.failures = if sent.is_ok() { 0 } else { self.failures + 1 };
        self.next_try = Instant::now()
            + (PAUSE * 2u32.pow(self.failures.saturating_sub(1).min(11))).max(wait).min(LONGEST_PAUSE);
        sent.map_or(Ok(()), |()| tenant.commit(writes))
    }

    /// The most pressing first.
    fn unsent(&self, tenant: &Tenant) -> Result<Vec<Item>> {
        let progress = Progress::of(tenant, self.work())?;
        let clashes = facts::clashes(tenant, |id| progress.is_new(id))?.into_iter().map(|it| {
            let [entity, attribute, stands, other] =
                [&it.key.entity, &it.key.attribute, &it.stands, &it.other].map(|text| quoted(text));
            Item {
                id: it.id,
                line: format!("Contradiction: {entity} {attribute} is {stands}; {other} {}", it.how),
                sources: it.sources.into(),
            }
        });
        let (mut alerts, mut receipts) = (Vec::new(), Vec::new());
        let mail = if self.work() == Work::Notice { tenant.index()?.read().mail(None) } else { Vec::new() };
        let is_recent =
            |time| Timestamp::from_microsecond(time).is_ok_and(|sent| pass::is_recent(sent, tenant.now()));
        for (place, stage) in mail.into_iter().filter(|(place, _)| is_recent(place.time)) {
            let (as_alert, as_receipt) =
                (id_from("alert told", &[place.id]), id_from(&format!("receipt {stage}"), &[place.id]));
            let record = (progress.is_new(as_alert) && progress.is_new(as_receipt))
                .then(|| tenant.replica.get(place.id));
            let Some(message) = record.transpose()?.flatten().as_ref().and_then(bus::Message::of) else {
                continue;
            };
            let (from, to) = (quoted(&message.from.to_string()), quoted(&message.to.to_string()));
            if let Some(id) = message.reply_to.filter(|_| message.is_alert) {
                let line = format!("Alert: message {id} from {to} has failed, or lies unread");
                alerts.push(Item { id: as_alert, line, sources: Vec::new() });
            } else if self.settings.receipts && message.from.to_string() != bus::SYSTEM {
                let line = format!(
                    "Message {} from {from} to {to}: {}",
                    message.id,
                    stage.to_string().replace('_', " ")
                );
                receipts.push(Item { id: as_receipt, line, sources: Vec::new() });
            }
        }
        Ok(alerts.into_iter().chain(clashes).chain(receipts).collect())
    }
}

/// As inline code, in which Discord sees no markup, link or mention.
fn quoted(text: &str) -> String {
    format!("`{:1}`", one_line(text, VALUE_CHARS).replace('`', "'"))
}

/// Also returns the records that it quotes.
fn message(tenant: &TenantName, items: &[Item]) -> (String, Vec<RecordId>) {
    let (mut text, mut sources) = (format!("{TITLE} for {}", quoted(tenant.as_str())), Vec::new());
    for (told, item) in items.iter().enumerate() {
        if text.encode_utf16().chain(item.line.encode_utf16()).count() > MESSAGE_UNITS {
            text +=
                &format!("\n…and {} more; see GET /facts/contradictions and /bus/inbox", items.len() - told);
            break;
        }
        text += &format!("\n- {}", item.line);
        sources.extend(&item.sources);
    }
    (text, sources)
}
