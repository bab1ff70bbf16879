//! `id` and `peer`.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};
use clap::Subcommand;
use serde_json::json;

use super::Common;
use super::client::segment;
use super::output::{local_time, table};
use crate::input::read_text;
use crate::node::peers::{Peer, PeerList};

/// Many times the length of a card.
const MAX_CARD_FILE_BYTES: u64 = 64 << 10;

#[derive(Subcommand)]
pub enum PeerCommand {
    /// Let another node hold this one's memories. Do the same there with this node's card
    Add {
        /// What `mnemo id` printed there, a file that holds it, or - for standard input
        card: String,
        /// Where to reach it. One of the two nodes needs the other's address
        #[arg(long, value_name = "HOST:PORT")]
        addr: Option<String>,
    },
    /// Shut a node out for good. It keeps what it already holds
    Remove {
        /// Its name, or the start of its id
        node: String,
    },
    /// Show each peer, and why it is not connected
    List,
}

pub(super) fn id(common: &Common) -> Result<()> {
    let (_, card) = common.home()?.identity()?;
    common.show_value(&json!({"card": card, "node": card.node(), "name": card.name()}), |_| card.to_string())
}

impl PeerCommand {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        match self {
            Self::Add { card, addr } => {
                let body = json!({"card": card_text(card)?, "address": addr});
                let client = common.connect()?;
                let added = |peer: &Peer| format!("Added {} ({}).", peer.name, peer.node.short());
                let peer = common.show(&client.post("/peers", &body)?, added)?;
                if !peer.connected {
                    let start = if client.is_remote() { "" } else { ", and both run `mnemo serve`" };
                    common.remark(&format!("They sync once it has added this node's card too{start}."));
                }
            }
            Self::Remove { node } => {
                let reply = common.connect()?.delete(&format!("/peers/{}", segment(&node)))?;
                common
                    .show(&reply, |peer: &Peer| format!("Removed {} ({}).", peer.name, peer.node.short()))?;
            }
            Self::List => {
                if common
                    .show(&common.connect()?.get("/peers")?, |list: &PeerList| rows(&list.peers))?
                    .peers
                    .is_empty()
                {
                    common.remark(
                        "No peers. Run `mnemo id` on another machine, then `mnemo peer add CARD` here.",
                    );
                }
            }
        }
        Ok(())
    }
}

fn card_text(argument: String) -> Result<String> {
    let source: Box<dyn Read> = match argument.as_str() {
        "-" => Box::new(std::io::stdin()),
        text if text.trim_start().starts_with("mnemo") && !Path::new(text).exists() && text.contains(':') => {
            return Ok(argument);
        }
        path => Box::new(File::open(path).with_context(|| {
            format!(
                "`{}` is neither a card from `mnemo id` nor a readable file",
                crate::text::shortened(path, 60)
            )
        })?),
    };
    read_text(source.take(MAX_CARD_FILE_BYTES)).context("cannot read the card")
}

pub fn rows(peers: &[Peer]) -> String {
    table(peers.iter().map(|peer| {
        let seen =
            peer.last_seen.map_or("never seen".to_owned(), |time| format!("last seen {}", local_time(time)));
        let state = match &peer.trouble {
            _ if peer.connected => "connected".to_owned(),
            Some(trouble) => format!("{seen}; {trouble}"),
            None => seen,
        };
        [peer.name.clone(), peer.node.short(), peer.address.clone().unwrap_or("-".into()), state]
    }))
}
