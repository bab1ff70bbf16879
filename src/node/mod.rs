//! One installation with its stores open: its identity, tenants, tokens, model and network.

pub mod chores;
mod config;
mod elected;
pub mod health;
mod home;
mod launch;
mod locks;
pub mod log;
pub mod status;
mod tenant;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::Context;
use mnemo_crypto::{Card, NodeKey};
use mnemo_sync::{Network, Replica, StateFile, Surroundings, TenantName};
use parking_lot::{Mutex, RwLock};
use tokio::sync::watch;

use self::chores::Bells;
pub use self::config::Config;
pub use self::home::{Home, create_private_dir, host_name, read_or_create};
pub use self::launch::ensure_running;
pub use self::locks::{Access, Tenure, access, running_at};
pub use self::tenant::{Minds, Tenant};
use crate::access::Tokens;
use crate::embed::Embedder;
use crate::error::{Error, Result};
use crate::librarian::Librarian;
use crate::tenants::Bindings;

/// Each holds some files open, of which a process gets only so many.
const MAX_TENANTS: usize = 1000;
/// How long a tenant that is being dropped may still be in use.
const CLOSING_PATIENCE: Duration = Duration::from_secs(10);

#[derive(PartialEq)]
pub enum Ending {
    Stop,
    Restart,
}

pub struct Node {
    pub home: Home,
    pub key: Arc<NodeKey>,
    pub card: Card,
    pub minds: Arc<Minds>,
    pub network: Network,
    pub bindings: StateFile<Bindings>,
    pub tokens: StateFile<Tokens>,
    /// The hashes of tokens that were revoked.
    pub revoked: StateFile<std::collections::BTreeSet<String>>,
    pub pauses: StateFile<Vec<crate::capture::pause::Pause>>,
    pub denylist: StateFile<crate::passport::denylist::Denylist>,
    pub librarian: Librarian,
    /// Where REST is served, if this process serves.
    pub http_address: OnceLock<SocketAddr>,
    /// Set to have a serving node close.
    pub ending: watch::Sender<Option<Ending>>,
    pub sign_ins: crate::access::SignIns,
    /// What the latest sync of a stick has read and written.
    pub stick_bytes: Arc<AtomicU64>,
    tenants: RwLock<BTreeMap<TenantName, Arc<Tenant>>>,
    /// Held while a tenant's files are made or removed.
    reshaping: Mutex<()>,
    bells: Arc<Bells>,
    /// Dropped last, after the stores have closed.
    pub tenure: Tenure,
}

impl Node {
    pub fn open(home: Home, tenure: Tenure) -> anyhow::Result<Self> {
        // The usual allowance of open files is enough for only a few dozen tenants.
        _ = rlimit::increase_nofile_limit(16 * MAX_TENANTS as u64);
        let (key, card) = home.identity()?;
        let key = Arc::new(key);
        let node = Self {
            minds: Minds::new(
                Embedder::new(&home.config.embedding, &home.dir)?,
                crate::llm::Llm::new(&home.config.llm, &home.dir).context("cannot use config.toml")?,
            ),
            network: Network::new(key.clone(), card.clone(), &home.dir)?,
            bindings: StateFile::open(home.dir.join("agents.json"))?,
            tokens: StateFile::open(home.dir.join("tokens.json"))?,
            revoked: StateFile::open(home.dir.join("revoked.json"))?,
            pauses: StateFile::open(home.dir.join("pauses.json"))?,
            denylist: StateFile::open(home.dir.join("denylist.json"))?,
            librarian: Librarian::open(&home.dir)?,
            http_address: OnceLock::new(),
            ending: watch::Sender::default(),
            sign_ins: Default::default(),
            stick_bytes: Arc::default(),
            tenants: RwLock::default(),
            reshaping: Mutex::default(),
            bells: Arc::default(),
            home,
            key,
            card,
            tenure,
        };
        node.home.remove_dropped()?;
        node.home.remove_old_scratch();
        for name in node.home.tenant_names()?.iter().chain([&TenantName::shared()]) {
            node.open_tenant(name)?;
        }
        Ok(node)
    }

    /// The tenant of that name, made if need be.
    pub fn open_tenant(&self, name: &TenantName) -> Result<Arc<Tenant>> {
        let _turn = self.reshaping.lock();
        if let Ok(tenant) = self.tenant(name) {
            return Ok(tenant);
        }
        if self.tenants.read().len() >= MAX_TENANTS && !self.home.tenant_dir(name).exists() {
            return Err(Error::TooLarge(format!("a node is limited to {MAX_TENANTS} tenants")));
        }
        create_private_dir(&self.home.tenant_dir(name))?;
        let path = self.home.store_path(name);
        let replica = Replica::open(&path, name.clone(), self.key.id(), Surroundings::system());
        let replica = Arc::new(
            replica
                .with_context(|| format!("cannot open {}, which `mnemo doctor` examines", path.display()))?,
        );
        if let Err(error) = replica.introduce_self(&self.key, &self.card) {
            tracing::warn!("cannot tell the peers of this node's new name: {error}");
        }
        self.network.add(replica.clone())?;
        let bells = self.bells.clone();
        replica.election().watch(move || bells.duty.ring());
        let tenant = Arc::new(Tenant::new(replica, self.minds.clone(), self.bells.clone()));
        crate::duty::stand(&tenant, &self.home.config.dream);
        self.tenants.write().insert(name.clone(), tenant.clone());
        Ok(tenant)
    }

    /// Closes a tenant and removes its files.
    pub fn delete_tenant(&self, name: &TenantName) -> Result<()> {
        let _turn = self.reshaping.lock();
        self.librarian.revoke(name)?;
        self.network.remove(name)?;
        let replica = self.tenants.write().remove(name).map(|tenant| Arc::downgrade(&tenant.replica));
        let began = Instant::now();
        while replica.as_ref().is_some_and(|it| it.strong_count() > 0) && began.elapsed() < CLOSING_PATIENCE {
            std::thread::sleep(Duration::from_millis(5));
        }
        Ok(self.home.drop_tenant(name)?)
    }

    pub fn tenant(&self, name: &TenantName) -> Result<Arc<Tenant>> {
        let missing = || format!("this node has no tenant `{name}`; `mnemo tenant create {name}` makes it");
        self.tenants.read().get(name).cloned().ok_or_else(|| Error::NotFound(missing()))
    }

    pub fn tenants(&self) -> Vec<Arc<Tenant>> {
        self.tenants.read().values().cloned().collect()
    }
}
