//! Finds "the file about X" on this machine. Nothing here is replicated.
//!
//! ```text
//! walk (which files) → refresh (which have changed) → read (their opening text) → store ← find
//! ```

pub mod documents;
mod find;
mod read;
mod refresh;
mod store;
mod walk;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use mnemo_sync::{StateFile, TenantName};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::find::{Files, FindRequest, find};
pub use self::refresh::{Refreshed, keep_fresh, refresh};
use self::store::Store;
use crate::error::{Error, Result};
use crate::input::loose;
use crate::node::Node;

pub struct Librarian {
    shelves: StateFile<Shelves>,
    path: PathBuf,
    /// Held by the refresh under way.
    refreshing: Mutex<()>,
    last: Mutex<Option<(Timestamp, Refreshed)>>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Shelves {
    roots: Vec<Root>,
    granted: BTreeSet<TenantName>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Root {
    pub path: PathBuf,
    pub names_only: bool,
}

/// The body of `POST /librarian/index`.
#[derive(Deserialize, JsonSchema)]
pub struct IndexRequest {
    #[serde(default)]
    roots: Vec<PathBuf>,
    /// For those roots. If it is absent, one that is already listed stays as it is.
    names_only: Option<bool>,
    #[serde(default)]
    remove: Vec<PathBuf>,
    #[serde(default, deserialize_with = "loose::flag")]
    full: bool,
}

/// The body of `POST /librarian/grant`.
#[derive(Deserialize, JsonSchema)]
pub struct Grant {
    tenant: TenantName,
    #[serde(default, deserialize_with = "loose::flag")]
    revoke: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Status {
    pub roots: Vec<Root>,
    pub granted: BTreeSet<TenantName>,
    pub files: usize,
    /// The last refresh since the node started.
    #[schemars(with = "Option<String>")]
    pub refreshed_at: Option<Timestamp>,
    pub absent: Vec<PathBuf>,
}

impl Root {
    /// The deepest that holds `path`.
    fn of<'a>(path: &Path, roots: &'a [Self]) -> Option<&'a Self> {
        roots
            .iter()
            .filter(|root| path.starts_with(&root.path))
            .max_by_key(|root| root.path.as_os_str().len())
    }
}

impl Librarian {
    pub fn open(home: &Path) -> Result<Self> {
        let shelves = StateFile::open(home.join("librarian.json"))?;
        Ok(Self {
            shelves,
            path: home.join("librarian.db"),
            refreshing: Mutex::default(),
            last: Mutex::default(),
        })
    }

    pub fn is_granted(&self, tenant: &TenantName) -> bool {
        self.shelves.read().granted.contains(tenant)
    }

    pub fn revoke(&self, tenant: &TenantName) -> Result<()> {
        self.shelves.update(|shelves| Ok::<_, Error>(shelves.granted.remove(tenant))).map(drop)
    }

    fn roots(&self) -> Result<Vec<Root>> {
        let none =
            || Error::NotFound("no folder is indexed yet; `mnemo librarian index FOLDER` adds one".into());
        Some(self.shelves.read().roots.clone()).filter(|roots| !roots.is_empty()).ok_or_else(none)
    }

    pub fn status(&self) -> Result<Status> {
        let (Shelves { roots, granted }, last) = (self.shelves.read().clone(), self.last.lock().clone());
        let files = if roots.is_empty() { 0 } else { Store::open(&self.path)?.count()? };
        let (refreshed_at, absent) = last.map(|(at, refreshed)| (at, refreshed.absent)).unzip();
        Ok(Status { roots, granted, files, refreshed_at, absent: absent.unwrap_or_default() })
    }
}

pub fn grant(node: &Node, Grant { tenant, revoke }: Grant) -> Result<Status> {
    if revoke {
        node.librarian.revoke(&tenant)?;
    } else {
        node.tenant(&tenant)?;
        node.librarian.shelves.update(|shelves| Ok::<_, Error>(shelves.granted.insert(tenant)))?;
    }
    node.librarian.status()
}

/// Changes the list of roots, and refreshes them all.
pub fn index(node: &Node, request: IndexRequest) -> Result<Refreshed> {
    let real = |path: &PathBuf| {
        let usable = path
            .canonicalize()
            .ok()
            .filter(|real| path.is_absolute() && real.is_dir() && real.to_str().is_some());
        let real = usable.ok_or_else(|| {
            Error::invalid(format!("{} is not a folder, or not its whole path", path.display()))
        })?;
        match walk::is_private(&real, &node.home.dir) {
            true => Err(Error::invalid(format!("{} holds keys, and is never indexed", path.display()))),
            false => Ok(real),
        }
    };
    let added = request.roots.iter().map(real).collect::<Result<Vec<_>>>()?;
    node.librarian.shelves.update(|shelves| {
        for path in &request.remove {
            let real = path.canonicalize().unwrap_or(path.clone());
            let removed = shelves.roots.extract_if(.., |root| root.path == real).count();
            if removed == 0 {
                return Err(Error::NotFound(format!(
                    "{} is not a root; `mnemo librarian status` lists them",
                    path.display()
                )));
            }
        }
        for path in added {
            let held = shelves.roots.extract_if(.., |root| root.path == path).last();
            shelves.roots.push(Root {
                path,
                names_only: request.names_only.or(held.map(|it| it.names_only)).unwrap_or(false),
            });
        }
        Ok(())
    })?;
    if request.remove.is_empty() {
        node.librarian.roots()?;
    }
    refresh(node, request.full)
}
