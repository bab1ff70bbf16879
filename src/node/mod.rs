//! One installation with its stores open: its identity, tenants, model and peers.

pub mod chores;
mod config;
mod home;
mod locks;
pub mod peers;
pub mod status;
mod tenant;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};

use anyhow::Context;
use mnemo_crypto::{Card, NodeKey};
use mnemo_sync::{AddressBook, Network, Replica, Surroundings, TenantName};

use self::chores::Bell;
pub use self::home::{Home, host_name};
pub use self::locks::{Access, Tenure, access};
pub use self::tenant::Tenant;
use crate::embed::Embedder;
use crate::error::{Error, Result};

pub struct Node {
    pub home: Home,
    pub embedder: Arc<Embedder>,
    pub network: Network,
    /// Where REST is served, if this process serves.
    pub http_address: OnceLock<SocketAddr>,
    key: NodeKey,
    card: Card,
    tenants: BTreeMap<TenantName, Arc<Tenant>>,
    bell: Arc<Bell>,
    /// Dropped last, after the stores have closed.
    pub tenure: Tenure,
}

impl Node {
    pub fn open(home: Home, tenure: Tenure) -> anyhow::Result<Self> {
        let (key, card) = home.identity()?;
        let embedder = Arc::new(Embedder::new(&home.config.embedding)?);
        let network = Network::new(&key, AddressBook::open(home.dir.join("peers.json"))?);
        let bell = Arc::new(Bell::default());

        let name = TenantName::shared();
        let path = home.store_path(&name);
        home::create_private_dir(path.parent().context("a store has a directory")?)?;
        let replica = Replica::open(&path, name.clone(), Surroundings::system());
        let replica = Arc::new(replica.with_context(|| format!("cannot open {}", path.display()))?);
        network.add(replica.clone())?;
        let tenants =
            BTreeMap::from([(name, Arc::new(Tenant::new(replica, embedder.clone(), bell.clone())))]);
        Ok(Self { home, embedder, network, http_address: OnceLock::new(), key, card, tenants, bell, tenure })
    }

    /// The tenant of that name, or the shared one.
    pub fn tenant(&self, name: Option<&str>) -> Result<Arc<Tenant>> {
        let name = name.map_or(Ok(TenantName::shared()), str::parse).map_err(Error::invalid)?;
        let missing =
            || Error::NotFound(format!("this node has no tenant `{name}`; `mnemo status` lists its tenants"));
        self.tenants.get(&name).cloned().ok_or_else(missing)
    }

    pub fn tenants(&self) -> Vec<Arc<Tenant>> {
        self.tenants.values().cloned().collect()
    }
}
