//! `bus`.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Subcommand;
use serde_json::json;

use super::client::{segment, with_query};
use super::output::indented;
use super::{Common, Usage};
use crate::agent::AgentId;
use crate::bus::{Inbox, MAX_WAIT_SECONDS, Message};
use crate::input::read_text;

/// With no node running, the home is let go of between looks, so that a sender can have it.
const LOOK_AGAIN: Duration = Duration::from_millis(250);

#[derive(Subcommand)]
pub enum BusCommand {
    /// Leave a message for an agent, on whichever machine it is
    Send {
        /// [default: --agent]
        #[arg(long, value_name = "AGENT")]
        from: Option<AgentId>,
        #[arg(long, value_name = "AGENT")]
        to: AgentId,
        /// [default: the start of the body]
        #[arg(long, short)]
        subject: Option<String>,
        /// The text, or - for standard input
        body: String,
    },
    /// Show --agent's unread messages, which picks them up, and those of the last week
    Inbox {
        /// Only the unread ones
        #[arg(long)]
        unread: bool,
        /// Do not pick them up
        #[arg(long)]
        peek: bool,
        #[arg(long, short = 'n', default_value_t = 20)]
        limit: usize,
    },
    /// Wait for --agent's next message, and pick it up
    Wait {
        /// Fail after this many seconds [default: wait for ever]
        #[arg(long, value_name = "SECONDS")]
        timeout: Option<u32>,
    },
    /// Answer a message, which closes it
    Reply {
        id: String,
        /// The text, or - for standard input
        body: String,
    },
    /// Show a message, and how far it has got
    Show { id: String },
}

fn text(body: String) -> Result<String> {
    Ok(if body == "-" { read_text(std::io::stdin())? } else { body })
}

fn whole(message: &Message) -> String {
    let reply = message.reply_id.map(|id| format!("\nThe reply is {id}.")).unwrap_or_default();
    format!("{}\n{}{reply}", message.heading(), indented(&message.body))
}

fn all(inbox: &Inbox) -> String {
    let marked = inbox
        .messages
        .iter()
        .map(|message| format!("{}{}", if message.unread { "NEW " } else { "" }, whole(message)));
    Vec::from_iter(marked.chain((inbox.more > 0).then(|| format!("There are {} more unread.", inbox.more))))
        .join("\n\n")
}

impl BusCommand {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        ensure!(
            common.agent.is_some() || !matches!(self, Self::Inbox { .. } | Self::Wait { .. }),
            Usage("say whose messages, with --agent NAME")
        );
        let sent = |message: &Message| format!("Sent {} to {}.", message.id, message.to);
        match self {
            Self::Send { from, to, subject, body } => {
                let letter = json!({"from": from, "to": to, "subject": subject, "body": text(body)?});
                common.show(&common.connect()?.post("/bus/send", &letter)?, sent).map(drop)
            }
            Self::Reply { id, body } => {
                let reply = json!({"id": id, "body": text(body)?});
                common.show(&common.connect()?.post("/bus/reply", &reply)?, sent).map(drop)
            }
            Self::Show { id } => common
                .show(&common.connect()?.get(&format!("/bus/messages/{}", segment(&id)))?, whole)
                .map(drop),
            Self::Inbox { unread, peek, limit } => {
                let (client, request) = (common.connect()?, json!({"unread": unread, "limit": limit}));
                let reply = if peek {
                    client.get(&with_query("/bus/inbox", &request))
                } else {
                    client.post("/bus/inbox", &request)
                };
                if common.show(&reply?, all)?.messages.is_empty() {
                    common.remark("There are no messages.");
                }
                Ok(())
            }
            Self::Wait { timeout } => wait(common, timeout.map_or(f64::INFINITY, f64::from)),
        }
    }
}

fn wait(common: &Common, timeout: f64) -> Result<()> {
    let began = Instant::now();
    loop {
        let (client, left) =
            (common.connect()?, (timeout - began.elapsed().as_secs_f64()).clamp(0.0, MAX_WAIT_SECONDS));
        let reply = client
            .post("/bus/inbox", &json!({"wait": if client.is_remote() { left } else { 0.0 }, "limit": 1}))?;
        drop(client);
        if !reply.read::<Inbox>()?.messages.is_empty() {
            return common.show(&reply, all).map(drop);
        }
        ensure!(began.elapsed().as_secs_f64() < timeout, "no message came in {timeout} seconds");
        std::thread::sleep(LOOK_AGAIN);
    }
}
