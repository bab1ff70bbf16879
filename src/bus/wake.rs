//! Calls an agent's webhook or command for each new message: once, on one of the connected nodes that have a rule for it.

use std::io::{Seek, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, ensure};
use mnemo_sync::{Rank, TenantName};
use serde::Deserialize;

use super::message::{FAILED, PICKED_UP, WOKEN, mark};
use super::{Message, Stage};
use crate::agent::AgentId;
use crate::error::Result;
use crate::node::{Node, Tenant};
use crate::tenants::tenant_for_reading;

#[derive(Clone, Deserialize)]
#[serde(try_from = "Written")]
pub struct Rule {
    agent: AgentId,
    tenant: Option<TenantName>,
    way: Way,
    patience: Duration,
}

#[derive(Clone)]
enum Way {
    Command(String, Vec<String>),
    Webhook(String),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    agent: AgentId,
    tenant: Option<TenantName>,
    #[serde(default)]
    command: Vec<String>,
    #[serde(default, deserialize_with = "crate::webhook::address")]
    webhook: Option<String>,
    timeout_seconds: Option<u32>,
}

impl TryFrom<Written> for Rule {
    type Error = &'static str;

    fn try_from(
        Written { agent, tenant, command, webhook, timeout_seconds }: Written,
    ) -> std::result::Result<Self, Self::Error> {
        let (way, usual) = match (command.split_first(), webhook) {
            (Some((program, args)), None) => (Way::Command(program.clone(), args.to_vec()), 600),
            (None, Some(url)) => (Way::Webhook(url), 10),
            _ => return Err("give either `command`, as a list of words, or `webhook`"),
        };
        Ok(Self {
            agent,
            tenant,
            way,
            patience: Duration::from_secs(timeout_seconds.unwrap_or(usual).into()),
        })
    }
}

impl Rule {
    /// The call is noted before it is made, so a crash cannot repeat it. A message that is lost so goes stale, and is told of.
    pub fn step(&self, node: &Node, tenant: &Tenant, is_settled: bool) -> Result<()> {
        let own =
            self.tenant.clone().or_else(|| Some(tenant_for_reading(node, &self.agent).ok()?.name().clone()));
        if own.as_ref() != Some(tenant.name()) {
            return Ok(());
        }
        let (election, role) = (tenant.replica.election(), format!("wake {}", self.agent));
        election.stand(&role, Some(Rank::default()));
        while is_settled && self.next(tenant)?.is_some() {
            let Some(_lease) = election.lease(&role) else { break };
            let Some(message) = self.next(tenant)? else { break };
            tenant.commit(vec![mark(message.id, WOKEN, tenant.now())])?;
            let called = self
                .call(tenant, &message)
                .inspect_err(|error| tracing::warn!("cannot wake {}: {error:#}", self.agent));
            tenant.commit(vec![mark(
                message.id,
                if called.is_ok() { PICKED_UP } else { FAILED },
                tenant.now(),
            )])?;
        }
        Ok(())
    }

    fn next(&self, tenant: &Tenant) -> Result<Option<Message>> {
        let mail = tenant.index()?.read().mail(Some(&self.agent));
        for (place, _) in mail.into_iter().filter(|(_, stage)| *stage == Stage::Delivered) {
            if let Some(record) =
                tenant.replica.get(place.id)?.filter(|record| !record.fields.contains_key(WOKEN))
            {
                return Ok(Message::of(&record));
            }
        }
        Ok(None)
    }

    /// The message goes as JSON on standard input or in the body, and never into a command line or an address.
    fn call(&self, tenant: &Tenant, message: &Message) -> anyhow::Result<()> {
        let json = serde_json::json!(message);
        let (program, args) = match &self.way {
            Way::Webhook(url) => return crate::webhook::post(url, &json, self.patience).0,
            Way::Command(program, args) => (program, args),
        };
        let mut input = tempfile::tempfile()?;
        writeln!(input, "{json}").and_then(|()| input.rewind())?;
        let mut command = Command::new(crate::input::expanded(program));
        command
            .args(args)
            .env("MNEMO_MESSAGE_ID", message.id.to_string())
            .stdin(input)
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let child = command.spawn().with_context(|| format!("cannot run {program}"))?;
        let status = crate::process::finish(child, self.patience, || tenant.minds.is_closing())?;
        ensure!(status.success(), "{program} ended with {status}");
        Ok(())
    }
}
