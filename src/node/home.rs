//! A node's directory, and the files that make it that node.
//!
//! | Path | Holds |
//! |---|---|
//! | `config.toml` | Settings |
//! | `node.key`, `token` | The node's secret key, and the owner's token |
//! | `peers.json`, `invitations.json` | Peers' addresses, and the hashes of tickets |
//! | `agents.json`, `tokens.json` | Each agent's tenant, and the hashes of its tokens |
//! | `tenants/<name>/replica.db` | All records of one tenant |
//! | `run/` | Locks, and the address of the running node |

use std::collections::BTreeSet;
use std::fs::{DirBuilder, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use mnemo_crypto::{Card, NodeKey};
use mnemo_sync::{TenantName, replace_file};
use rand::distr::{Alphanumeric, SampleString};

use super::config::{self, Config};
use crate::input::read_text;

const MIN_TOKEN_CHARS: usize = 16;
/// Where a tenant goes on its way out, so that a crash cannot leave half of one.
const DROPPED: &str = "dropped";
const SCRATCH: &str = "scratch-";

/// An open home. Opening takes no lock, and several processes may create one at once.
pub struct Home {
    pub dir: PathBuf,
    pub config: Config,
    pub token: String,
}

pub struct Scratch {
    pub dir: tempfile::TempDir,
    _lock: File,
}

impl Home {
    pub fn open(dir: Option<PathBuf>) -> Result<Self> {
        let home = Self::without_settings(dir)?;
        Ok(Self { config: Self::config_in(&home.dir)?, ..home })
    }

    /// For what must work while `config.toml` has a mistake.
    pub fn without_settings(dir: Option<PathBuf>) -> Result<Self> {
        // Not the roaming directory of Windows, which would copy one node's key to other machines.
        let default =
            || directories::ProjectDirs::from("", "", "mnemo").map(|dirs| dirs.data_local_dir().to_owned());
        let dir = dir.or_else(default).context("this system has no data directory; give one with --home")?;
        create_private_dir(&dir.join("run"))?;

        read_or_create(&dir.join("config.toml"), || config::template(&Card::name_from(&host_name())))?;
        let path = dir.join("token");
        let token = read_or_create(&path, || Self::new_token() + "\n")?;
        let token = token.trim().to_owned();
        ensure!(
            token.len() >= MIN_TOKEN_CHARS && token.bytes().all(|byte| byte.is_ascii_graphic()),
            "{} must hold {MIN_TOKEN_CHARS} or more ASCII characters without spaces; delete it to get a new token",
            path.display()
        );
        Ok(Self { dir, config: Config::default(), token })
    }

    /// The settings as the file has them now.
    pub fn config_in(dir: &Path) -> Result<Config> {
        let path = dir.join("config.toml");
        let read = || {
            Ok::<_, anyhow::Error>(Config::parse(
                &read_text(File::open(&path)?)?,
                Card::name_from(&host_name()),
            )?)
        };
        read().with_context(|| format!("cannot use {}", path.display()))
    }

    pub fn new_token() -> String {
        format!("mnemo_{}", Alphanumeric.sample_string(&mut rand::rng(), 40))
    }

    pub fn tenant_dir(&self, tenant: &TenantName) -> PathBuf {
        self.dir.join("tenants").join(tenant.as_str())
    }

    pub fn store_path(&self, tenant: &TenantName) -> PathBuf {
        self.tenant_dir(tenant).join("replica.db")
    }

    pub fn tenant_names(&self) -> Result<Vec<TenantName>> {
        let dir = self.dir.join("tenants");
        create_private_dir(&dir)?;
        let entries = std::fs::read_dir(&dir).with_context(|| format!("cannot read {}", dir.display()))?;
        let names = entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        Ok(BTreeSet::from_iter(names.filter(|name| self.store_path(name).exists())).into_iter().collect())
    }

    pub fn drop_tenant(&self, tenant: &TenantName) -> Result<()> {
        let dir = self.tenant_dir(tenant);
        self.remove_dropped()?;
        std::fs::rename(&dir, self.dir.join(DROPPED))
            .with_context(|| format!("cannot remove {}", dir.display()))?;
        self.remove_dropped()
    }

    pub fn remove_dropped(&self) -> Result<()> {
        let dir = self.dir.join(DROPPED);
        let removed = if dir.exists() { std::fs::remove_dir_all(&dir) } else { Ok(()) };
        removed.with_context(|| format!("cannot remove {}", dir.display()))
    }

    /// A private folder for plaintext, which goes when it is dropped or, after a crash, at the next start.
    pub fn scratch(&self) -> Result<Scratch> {
        let lock = self.scratch_lock()?;
        lock.lock_shared()?;
        let dir = tempfile::Builder::new().prefix(SCRATCH).tempdir_in(self.dir.join("run"))?;
        Ok(Scratch { dir, _lock: lock })
    }

    pub fn remove_old_scratch(&self) {
        let Some(_lock) = self.scratch_lock().ok().filter(|lock| lock.try_lock().is_ok()) else { return };
        let entries = std::fs::read_dir(self.dir.join("run")).into_iter().flatten().flatten();
        for entry in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(SCRATCH)) {
            _ = std::fs::remove_dir_all(entry.path());
        }
    }

    fn scratch_lock(&self) -> std::io::Result<File> {
        File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(self.dir.join("run/scratch.lock"))
    }

    /// Keeps its comments and layout.
    pub fn edit_config(&self, edit: impl FnOnce(&mut toml_edit::DocumentMut)) -> Result<()> {
        let path = self.dir.join("config.toml");
        let mut config = read_text(File::open(&path)?)?.parse()?;
        edit(&mut config);
        Ok(replace_file(&path, config.to_string().as_bytes())?)
    }

    pub fn set_identity(&self, key: &NodeKey, name: &str) -> Result<()> {
        replace_file(&self.dir.join("node.key"), key.to_file_text().as_bytes())?;
        self.edit_config(|config| config["name"] = toml_edit::value(name))
    }

    pub fn identity(&self) -> Result<(NodeKey, Card)> {
        let path = self.dir.join("node.key");
        let key = NodeKey::from_file_text(&read_or_create(&path, || NodeKey::generate().to_file_text())?);
        let key = key.with_context(|| {
            format!("cannot use {}; restore it, or delete it and pair this node again", path.display())
        })?;
        let card = Card::new(&key, &self.config.name).context("cannot use `name` in config.toml")?;
        Ok((key, card))
    }
}

pub fn host_name() -> String {
    gethostname::gethostname().to_string_lossy().into_owned()
}

/// Creates `path` and its missing parents for the owner alone.
pub fn create_private_dir(path: &Path) -> Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    let missing = path.ancestors().take_while(|dir| !dir.as_os_str().is_empty() && !dir.exists()).count();
    builder.recursive(true).create(path).with_context(|| format!("cannot create {}", path.display()))?;
    path.ancestors().skip(1).take(missing).for_each(flush_dir);
    Ok(())
}

/// Makes new names in `dir` survive a power cut, on the systems that can and need to be asked.
fn flush_dir(dir: &Path) {
    _ = File::open(dir).and_then(|dir| dir.sync_all());
}

/// The file's text. If there is no file, the first process to get there creates it, whole and private.
pub fn read_or_create(path: &Path, content: impl FnOnce() -> String) -> Result<String> {
    if !path.exists() {
        let dir = path.parent().context("a file has a directory")?;
        let create = || {
            let mut file = tempfile::NamedTempFile::new_in(dir)?;
            file.write_all(content().as_bytes())?;
            file.as_file().sync_all()?;
            match file.persist_noclobber(path) {
                Err(lost) if lost.error.kind() != ErrorKind::AlreadyExists => Err(lost.error),
                _ => Ok(()),
            }
        };
        create().with_context(|| format!("cannot create {}", path.display()))?;
        flush_dir(dir);
    }
    File::open(path).and_then(read_text).with_context(|| format!("cannot read {}", path.display()))
}
