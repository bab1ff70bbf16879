//! `serve`, `status` and `model`.

use std::net::{SocketAddr, ToSocketAddrs};

use anyhow::{Context, Result, bail};
use clap::{Args, Subcommand};
use mnemo_sync::Listen;

use super::Common;
use super::output::{counted, table};
use crate::embed::{Embedder, EmbedderStatus};
use crate::error::Complaint;
use crate::http::{Addresses, serve};
use crate::node::status::{Status, TenantStatus};
use crate::node::{Access, Home, Node, access, running_at};

#[derive(Args)]
pub struct Serve {
    /// Where to answer REST [default: 127.0.0.1:50001]
    #[arg(long, env = "MNEMO_HTTP", value_name = "ADDR", value_parser = listening_address)]
    http: Option<SocketAddr>,
    /// The UDP address for peers, opened once there is one [default: 0.0.0.0:50003]
    #[arg(long, env = "MNEMO_SYNC", value_name = "ADDR", value_parser = listening_address)]
    sync: Option<SocketAddr>,
    /// Neither announce this node nor look for peers by mDNS [env: MNEMO_DISCOVERY=off]
    #[arg(long)]
    no_discovery: bool,
    /// The port of --http
    #[arg(long, short, env = "MNEMO_PORT")]
    port: Option<u16>,
    /// Log only to the files that `mnemo logs` reads
    #[arg(long)]
    pub no_console: bool,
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

/// Where the node will listen for peers, unless `serve` is given `--sync`.
pub(super) fn sync_address(home: &Home) -> Result<SocketAddr> {
    match std::env::var("MNEMO_SYNC") {
        Ok(address) => listening_address(&address).context("cannot use MNEMO_SYNC"),
        Err(_) => listening_address(&home.config.sync.address).context("cannot use config.toml"),
    }
}

impl Serve {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let mut next = Some(self.addresses(&common.home()?)?);
        start_companions(common)?;
        while let Some(addresses) = next {
            let home = common.home()?;
            next = match access(&home)? {
                Access::Running(address) => bail!("this home's node is already running, at http://{address}"),
                Access::Own(tenure) => serve(Node::open(home, tenure)?, addresses)?,
            };
        }
        Ok(())
    }

    /// The same, for another process.
    pub(super) fn flags(&self) -> Vec<String> {
        let addresses = [("http", self.http), ("sync", self.sync)]
            .map(|(name, address)| address.map(|it| format!("--{name}={it}")));
        let others = [
            self.port.map(|port| format!("--port={port}")),
            self.no_discovery.then(|| "--no-discovery".into()),
        ];
        addresses.into_iter().chain(others).flatten().collect()
    }

    fn addresses(&self, home: &Home) -> Result<Addresses> {
        let mut http = listening_address(&home.config.http.address).context("cannot use config.toml")?;
        http.set_port(self.port.unwrap_or(http.port()));
        let discovery = match std::env::var("MNEMO_DISCOVERY").unwrap_or_default().to_lowercase().as_str() {
            "" => home.config.sync.discovery,
            "off" | "0" | "false" | "no" => false,
            "on" | "1" | "true" | "yes" => true,
            other => bail!("MNEMO_DISCOVERY is `{other}`; set it to `off` or `on`"),
        };
        let address = self.sync.map_or_else(|| sync_address(home), Ok)?;
        Ok(Addresses {
            http: self.http.unwrap_or(http),
            sync: Listen { address, discovery: discovery && !self.no_discovery },
        })
    }
}

/// Runs the commands that the settings turn on, each as a client of the node, for as long as this process lives.
fn start_companions(common: &Common) -> Result<()> {
    let config = common.home()?.config;
    let refreshes = config
        .refresh
        .workspaces
        .iter()
        .map(|dir| vec!["refresh".into(), "--watch".into(), "-w".into(), crate::input::expanded(dir)]);
    for words in refreshes.chain(config.courier.watch.then(|| vec!["courier".into(), "watch".into()])) {
        let common = Common { agent: None, tenant: Vec::new(), ..common.clone() };
        std::thread::spawn(move || {
            let mut complaint = Complaint::default();
            loop {
                let is_up = common.home().and_then(|home| running_at(&home)).is_ok_and(|it| it.is_some());
                if is_up {
                    complaint
                        .about(super::run_words(&words, &common))
                        .inspect(|cause| tracing::warn!("{}: {cause}", words[0].display()));
                }
                std::thread::sleep(std::time::Duration::from_secs(1));
            }
        });
    }
    Ok(())
}

impl ModelCommand {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let home = common.home()?;
        let embedder = Embedder::new(&home.config.embedding, &home.dir)?;
        embedder.fetch()?;
        common.show_value(&embedder.status(), |status| format!("{} is ready.", model(status)))
    }
}

pub(super) fn status(common: &Common) -> Result<()> {
    super::peers::warn(common, &common.show(&common.connect()?.get("/status")?, describe)?.warnings);
    Ok(())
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
        ("LLM", llm(&status.llm)),
    ];
    let tenants = status
        .tenants
        .iter()
        .map(|(name, tenant)| [name.to_string(), holdings(tenant), dreamer(status, tenant)]);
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

fn llm(providers: &[crate::llm::ProviderStatus]) -> String {
    let described = providers
        .iter()
        .map(|it| it.trouble.as_ref().map_or(it.name.clone(), |cause| format!("{} ({cause})", it.name)));
    described
        .reduce(|all, next| format!("{all}, then {next}"))
        .unwrap_or("none, which is fine; `mnemo init` adds one".into())
}

fn dreamer(status: &Status, tenant: &TenantStatus) -> String {
    let peer = status.peers.iter().find(|peer| Some(peer.node) == tenant.dreamer).map(|peer| &peer.name);
    tenant.dreamer.map_or("no node dreams".into(), |_| format!("{} dreams", peer.unwrap_or(&status.name)))
}

fn holdings(tenant: &TenantStatus) -> String {
    let mut parts =
        vec![counted(tenant.memories, "memory", "memories"), counted(tenant.facts, "fact", "facts")];
    parts.extend(
        (tenant.trajectories > 0).then(|| counted(tenant.trajectories, "trajectory", "trajectories")),
    );
    parts.extend((tenant.unembedded > 0).then(|| format!("{} without vectors", tenant.unembedded)));
    parts.extend((tenant.missing_bodies > 0).then(|| format!("{} still to arrive", tenant.missing_bodies)));
    format!("{}; digest {:.12}", parts.join(", "), tenant.digest)
}
