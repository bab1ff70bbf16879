//! Lets one process at a time hold a home's stores, and tells the others where to find it.
//!
//! The locks are the system's, so they go with the process that held them, however it ends.

use std::fs::{File, TryLockError};
use std::io::Write;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::Home;

const POLL: Duration = Duration::from_millis(5);
const SAY_SO_AFTER: Duration = Duration::from_secs(3);
const GIVE_UP_AFTER: Duration = Duration::from_secs(600);

pub enum Access {
    /// This process may open the stores.
    Own(Tenure),
    /// A running node has them, and answers here.
    Running(SocketAddr),
}

/// The right to a home's stores, for as long as it is kept.
pub struct Tenure {
    run: PathBuf,
    serving: File,
    waiting: File,
    _store: File,
}

/// Waits for any other command to finish.
pub fn access(home: &Home) -> Result<Access> {
    let run = home.dir.join("run");
    let open = |name: &str| {
        let file = File::options().read(true).write(true).create(true).truncate(false).open(run.join(name));
        file.with_context(|| format!("cannot open {}", run.join(name).display()))
    };
    let (store, serving, waiting) = (open("store.lock")?, open("serving.lock")?, open("waiting.lock")?);
    let (began, mut said_so) = (Instant::now(), false);
    loop {
        if let Some(address) = announced(&run, &serving)? {
            return Ok(Access::Running(address));
        }
        if taken(store.try_lock())? {
            _ = waiting.unlock();
            return Ok(Access::Own(Tenure { run, serving, waiting, _store: store }));
        }
        taken(waiting.try_lock_shared())?;
        ensure!(
            began.elapsed() < GIVE_UP_AFTER,
            "another mnemo command is still using this home; let it finish"
        );
        if began.elapsed() > SAY_SO_AFTER && !std::mem::replace(&mut said_so, true) {
            tracing::warn!("waiting for another mnemo command to finish");
        }
        std::thread::sleep(POLL);
    }
}

/// Where the home's node answers, if it runs. This takes no lock that could hold it up.
pub fn running_at(home: &Home) -> Result<Option<SocketAddr>> {
    let run = home.dir.join("run");
    File::open(run.join("serving.lock")).map_or(Ok(None), |serving| announced(&run, &serving))
}

/// An address is believed only while its node holds the lock: another program may have the port now.
fn announced(run: &std::path::Path, serving: &File) -> Result<Option<SocketAddr>> {
    let read = || {
        Ok(std::fs::read_to_string(run.join("address"))
            .context("cannot read the node's address")?
            .trim()
            .parse()?)
    };
    is_held(serving, File::try_lock_shared)?.then(read).transpose()
}

impl Tenure {
    /// Sends other commands to `address` until the tenure ends.
    pub fn announce(&self, address: SocketAddr) -> Result<()> {
        let path = self.run.join("address");
        // Written over the old one at a fixed width, which needs no free space on a full disk.
        let file = File::options().write(true).create(true).truncate(false).open(&path);
        file.and_then(|mut file| file.write_all(format!("{:<63}\n", address.to_string()).as_bytes()))
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(self.serving.lock()?)
    }

    /// Makes other commands wait for the tenure to end.
    pub fn withdraw(&self) {
        _ = self.serving.unlock();
    }

    pub fn is_awaited(&self) -> bool {
        is_held(&self.waiting, File::try_lock).unwrap_or(false)
    }
}

fn taken(attempt: Result<(), TryLockError>) -> Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => {
            Err(error).context("cannot lock the home; keep it on a local disk")
        }
    }
}

fn is_held(file: &File, probe: fn(&File) -> Result<(), TryLockError>) -> Result<bool> {
    let free = taken(probe(file))?;
    if free {
        file.unlock()?;
    }
    Ok(!free)
}
