//! `serve`, `status`, `token` and `model`.

use std::net::{SocketAddr, ToSocketAddrs};

use anyhow::{Context, Result, bail};
use clap::{Args, Subcommand};
use serde_json::json;

use super::Common;
use super::output::{counted, table};
use crate::embed::{Embedder, EmbedderStatus};
use crate::node::status::{Status, TenantStatus};
use crate::node::{Access, Node, access};

#[derive(Args)]
pub struct Serve {
    /// Where to answer REST [default: 127.0.0.1:50001]
    #[arg(long, env = "MNEMO_HTTP", value_name = "ADDR", value_parser = listening_address)]
    http: Option<SocketAddr>,
    /// The UDP address for peers, opened once there is one [default: 0.0.0.0:50003]
    #[arg(long, env = "MNEMO_SYNC", value_name = "ADDR", value_parser = listening_address)]
    sync: Option<SocketAddr>,
    /// Reach peers only at the addresses that were given for them
    #[arg(long)]
    no_discovery: bool,
}

#[derive(Subcommand)]
pub enum TokenCommand {
    /// Print the owner's token, which may do everything
    Show,
}

#[derive(Subcommand)]
pub enum ModelCommand {
    /// Download the model now, if it is not here, and check that it works
    Fetch,
}

fn listening_address(text: &str) -> Result<SocketAddr> {
    let found = text.trim().to_socket_addrs().ok().and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
    found.with_context(|| format!("`{text}` is not an address; write HOST:PORT, such as 127.0.0.1:50001"))
}

impl Serve {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let home = common.home()?;
        let configured = |address: &str| listening_address(address).context("cannot use config.toml");
        let mut usual_http = configured(&home.config.http.address)?;
        if let Ok(port) = std::env::var("MNEMO_PORT") {
            usual_http.set_port(port.parse().context("MNEMO_PORT is not a port number")?);
        }
        let sync = self.sync.map_or_else(|| configured(&home.config.sync.address), Ok)?;
        match access(&home)? {
            Access::Running(address) => bail!("this home's node is already running, at http://{address}"),
            Access::Own(tenure) => {
                crate::http::serve(Node::open(home, tenure)?, self.http.unwrap_or(usual_http), sync)
            }
        }
    }
}

impl TokenCommand {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let token = common.home()?.token;
        common.show_value(&json!({ "token": token }), |_| token.clone())
    }
}

impl ModelCommand {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let embedder = Embedder::new(&common.home()?.config.embedding)?;
        embedder.fetch()?;
        common.show_value(&embedder.status(), |status| format!("{} is ready.", model(status)))
    }
}

pub(super) fn status(common: &Common) -> Result<()> {
    common.show(&common.connect()?.get("/status")?, describe).map(drop)
}

fn describe(status: &Status) -> String {
    let sync = match (&status.sync_trouble, status.sync) {
        (Some(trouble), _) => trouble.clone(),
        (None, Some(address)) => format!("UDP {address}"),
        (None, None) if status.peers.is_empty() => "no peers".to_owned(),
        (None, None) => "off until `mnemo serve` runs".to_owned(),
    };
    let fields = [
        ("Node", format!("{} ({})", status.name, status.node.short())),
        ("Home", status.home.clone()),
        (
            "REST",
            status
                .http
                .map_or("not running; `mnemo serve` starts it".to_owned(), |it| format!("http://{it}")),
        ),
        ("Sync", sync),
        ("Recall", model(&status.embedder)),
    ];
    let tenants = status.tenants.iter().map(|(name, tenant)| [name.to_string(), holdings(tenant)]);
    let sections = [
        table(fields.map(|(name, value)| [name.to_owned(), value])),
        table(tenants),
        super::peers::rows(&status.peers),
    ];
    sections.join("\n\n").trim_end().to_owned()
}

fn model(embedder: &EmbedderStatus) -> String {
    match &embedder.reason {
        Some(reason) => format!("keywords only: {reason}"),
        None => embedder.model.clone().unwrap_or_default(),
    }
}

fn holdings(tenant: &TenantStatus) -> String {
    let mut parts =
        vec![counted(tenant.memories, "memory", "memories"), counted(tenant.facts, "fact", "facts")];
    parts.extend((tenant.unembedded > 0).then(|| format!("{} without vectors", tenant.unembedded)));
    parts.extend((tenant.missing_bodies > 0).then(|| format!("{} still to arrive", tenant.missing_bodies)));
    format!("{}; digest {:.12}", parts.join(", "), tenant.digest)
}
