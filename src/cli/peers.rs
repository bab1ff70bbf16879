//! `id`, `invite`, `join` and `peer`.

use std::fs::File;
use std::io::{IsTerminal, Read};
use std::path::Path;

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use jiff::{Span, SpanRelativeTo};
use mnemo_sync::{TenantName, Ticket};
use serde_json::json;

use super::Common;
use super::client::segment;
use super::output::{confirm, counted, local_time, note, table};
use crate::fleet::identity::Identity;
use crate::fleet::pairing::{Added, Invited, Joined};
use crate::fleet::peers::{Peer, PeerList};
use crate::input::read_text;
use crate::tenants::TenantList;

/// Many times the length of a card.
const MAX_FILE_BYTES: u64 = 64 << 10;

#[derive(Args)]
pub struct Id {
    /// Give this node a new key first: for a home that was copied, or a node that was removed. Nothing is lost
    #[arg(long)]
    renew: bool,
    /// The name to go with the new key
    #[arg(long, requires = "renew")]
    name: Option<String>,
}

#[derive(Args)]
pub struct Invite {
    /// How long the ticket is good for, such as 90s, 2h or 7d
    #[arg(long, value_name = "TIME", default_value = "15m")]
    expires: Span,
}

#[derive(Args)]
pub struct Join {
    /// What `mnemo invite` printed there, a file that holds it, or - for standard input
    ticket: String,
    /// Where to reach the inviter, if not at the addresses in the ticket
    #[arg(long, value_name = "HOST:PORT")]
    addr: Option<String>,
    /// Do not ask before sharing what this node already holds in that tenant
    #[arg(long, short)]
    yes: bool,
}

#[derive(Subcommand)]
pub enum PeerCommand {
    /// Let another node hold a tenant, or several. Do the same there with this node's card
    Add {
        /// What `mnemo id` printed there, a file that holds it, or - for standard input
        card: String,
        /// Where to reach it, if it is not on this local network
        #[arg(long, value_name = "HOST:PORT")]
        addr: Option<String>,
    },
    /// Shut a node out of every tenant, or of --tenant, for good. It keeps what it already holds
    Remove {
        /// Its name, or the start of its id
        node: String,
    },
    /// Show who is connected, who is behind, and why a connection fails
    List,
}

impl Id {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let card = |identity: &Identity| identity.card.to_string();
        if !self.renew {
            let identity = Identity::from(common.home()?.identity()?.1);
            common.show_value(&identity, card)?;
            if std::io::stderr().is_terminal() {
                common.remark(&format!(
                    "This is {}. Its fingerprint is {}.",
                    identity.name, identity.fingerprint
                ));
            }
            return Ok(());
        }
        let had_peers = !common.connect()?.get("/peers")?.read::<PeerList>()?.peers.is_empty();
        let old = common.home()?.identity()?.1;
        let reply = common.connect()?.post("/identity", &json!({"name": self.name}))?;
        let renewed = |it: &Identity| {
            format!("This node is now {} ({}), with all that it held.", it.name, it.node.short())
        };
        common.show(&reply, renewed)?;
        if !had_peers {
            return Ok(());
        }
        common.remark(&format!(
            "{} stays a peer. If no other machine runs it, wait until the peers are connected, then run `mnemo peer remove {}`.",
            old.name(),
            old.node().short()
        ));
        Ok(())
    }
}

impl Invite {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let lifetime = self.expires.to_duration(SpanRelativeTo::days_are_24_hours());
        let seconds = lifetime.map_or(0, |lifetime| lifetime.as_secs().max(0));
        let sync = super::node::sync_address(&common.home()?)?;
        let client = common.connect()?;
        let reply = client.post("/invitations", &json!({"expires_in": seconds, "sync": sync}))?;
        let Invited { tenant, expires, .. } =
            common.show(&reply, |invited: &Invited| invited.ticket.clone())?;
        let start = if client.is_remote() { "On" } else { "Start `mnemo serve` here. Then, on" };
        common.remark(&format!(
            "{start} the other machine, run `mnemo join TICKET` by {}. Whoever uses it first gets all of tenant {tenant}.",
            local_time(expires)
        ));
        Ok(())
    }
}

impl Join {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let ticket: Ticket = given_text(self.ticket, "a ticket from `mnemo invite`")?.parse()?;
        if !self.yes && std::io::stdin().is_terminal() {
            let list: TenantList = common.connect()?.get("/tenants")?.read()?;
            if let Some(own) =
                list.tenants.iter().find(|it| it.name == ticket.tenant && it.memories + it.facts > 0)
            {
                let held = super::tenants::holdings(own);
                confirm(
                    &format!(
                        "Tenant {} here has {held}. Share them with the inviter and its peers?",
                        own.name
                    ),
                    "nothing was joined",
                )?;
            }
        }
        let body = json!({"ticket": ticket.to_string(), "address": self.addr});
        let client = common.connect()?;
        let joined = common.show(&client.post("/join", &body)?, |joined: &Joined| {
            format!("Joined tenant {} through {}.", joined.tenant, named(&joined.inviter))
        })?;
        if joined.memories_brought > 0 {
            let count = counted(joined.memories_brought, "memory", "memories");
            common.remark(&format!("The other members get the {count} that this node had in it."));
        }
        if joined.tenant != TenantName::shared() {
            common.remark(&format!("Agents here use it after `mnemo tenant bind AGENT {}`.", joined.tenant));
        }
        if !client.is_remote() {
            common.remark("Run `mnemo serve` to sync.");
        }
        Ok(())
    }
}

impl PeerCommand {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let tenants = |peer: &Peer| peer.tenants.iter().map(|it| it.as_str()).collect::<Vec<_>>().join(", ");
        match self {
            Self::Add { card, addr } => {
                let card = given_text(card, "a card from `mnemo id`")?;
                let body = json!({"card": card, "address": addr, "tenants": common.tenant});
                let client = Common { tenant: Vec::new(), ..common.clone() }.connect()?;
                let added = |it: &Added| {
                    let (name, print) = (&it.peer.name, it.peer.node.short());
                    format!(
                        "{name} now shares {}. Check that `mnemo id` there gives the fingerprint {print}.",
                        tenants(&it.peer)
                    )
                };
                let Added { peer, created } = common.show(&client.post("/peers", &body)?, added)?;
                created.iter().for_each(|name| common.remark(&format!("Tenant {name} is new on this node.")));
                if !peer.connected {
                    common.remark("Once it has added this node's card too, they sync by `mnemo serve` or `mnemo courier sync`.");
                }
            }
            Self::Remove { node } => {
                let reply = common.connect()?.delete(&format!("/peers/{}", segment(&node)))?;
                common
                    .show(&reply, |peer: &Peer| format!("Removed {} from {}.", named(peer), tenants(peer)))?;
                common.remark(
                    "Other members shut it out when they next sync; `mnemo peer list` shows who is behind.",
                );
            }
            Self::List => {
                let list =
                    common.show(&common.connect()?.get("/peers")?, |list: &PeerList| rows(&list.peers))?;
                warn(common, &list.warnings);
                if list.peers.is_empty() {
                    common.remark(
                        "No peers. Run `mnemo invite` here, then `mnemo join TICKET` on another machine.",
                    );
                }
            }
        }
        Ok(())
    }
}

pub(super) fn warn(common: &Common, warnings: &[String]) {
    warnings.iter().filter(|_| !common.json).for_each(|warning| note(&format!("warning: {warning}")));
}

fn named(peer: &Peer) -> String {
    format!("{} ({})", peer.name, peer.node.short())
}

/// A card or ticket: the argument itself, or what is in the file that it names.
fn given_text(argument: String, what: &str) -> Result<String> {
    let source: Box<dyn Read> = match argument.as_str() {
        "-" => Box::new(std::io::stdin()),
        text if text.trim_start().starts_with("mnemo") && !Path::new(text).exists() && text.contains(':') => {
            return Ok(argument);
        }
        path => Box::new(File::open(path).with_context(|| {
            format!("`{}` is neither {what} nor a readable file", crate::text::shortened(path, 60))
        })?),
    };
    read_text(source.take(MAX_FILE_BYTES)).with_context(|| format!("cannot read {what}"))
}

pub fn rows(peers: &[Peer]) -> String {
    table(peers.iter().map(|peer| {
        let tenants = peer.tenants.iter().map(|it| it.as_str()).collect::<Vec<_>>().join(",");
        [
            peer.name.clone(),
            peer.node.short(),
            peer.address.clone().unwrap_or("-".into()),
            tenants,
            state(peer),
        ]
    }))
}

fn state(peer: &Peer) -> String {
    let changes = |count: u64| counted(count as usize, "change", "changes");
    let mut parts = vec![match peer.last_seen {
        _ if peer.connected => "connected".to_owned(),
        Some(time) if peer.last_by_stick == Some(time) => {
            format!("by stick, last heard from {}", local_time(time))
        }
        Some(time) => format!("last seen {}", local_time(time)),
        None => "not heard from yet".to_owned(),
    }];
    parts.extend((peer.behind > 0).then(|| format!("{} behind", changes(peer.behind))));
    parts.extend((peer.ahead > 0).then(|| format!("{} to come from it", changes(peer.ahead))));
    if peer.behind == 0 && peer.ahead == 0 {
        let is_live = peer.lag.values().all(|lag| lag.syncing);
        parts.push(if is_live { "up to date" } else { "has confirmed all that is here" }.to_owned());
    }
    parts.extend(peer.unconfirmed_erasures.filter(|_| !peer.connected).map(|count| match count {
        0 => "every erasure confirmed".to_owned(),
        _ => format!("{} not confirmed", counted(count as usize, "erasure", "erasures")),
    }));
    let unopened = peer.lag.iter().filter(|(_, lag)| peer.connected && !lag.syncing);
    parts.extend(unopened.map(|(tenant, _)| format!("it does not share {tenant} with this node")));
    parts.extend(peer.trouble.clone());
    parts.join("; ")
}
