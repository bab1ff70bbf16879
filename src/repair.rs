//! Replaces a damaged store by all that can still be read of it. Peers and sticks then bring the rest.

use std::fs;

use anyhow::{Context, Result, ensure};
use mnemo_sync::{Replica, Snapshot, StoreError, Surroundings, TenantName};
use serde::{Deserialize, Serialize};

use crate::node::{Home, Tenure, create_private_dir};

/// In the tenant's folder.
pub const ASIDE: &str = "damaged";
const FILES: [&str; 3] = ["replica.db", "replica.db-wal", "replica.db-shm"];

#[derive(Serialize, Deserialize)]
pub struct Repaired {
    pub tenant: TenantName,
    pub records: usize,
    /// Records that are known, and whose text a peer or a stick must bring.
    pub missing: usize,
    pub peers: usize,
    pub damaged_copy: std::path::PathBuf,
}

/// None if the store is sound. The damaged files are kept.
pub fn repair(home: &Home, _: &Tenure, tenant: &TenantName) -> Result<Option<Repaired>> {
    let (dir, path) = (home.tenant_dir(tenant), home.store_path(tenant));
    ensure!(path.exists(), "this node has no tenant `{tenant}`");
    match Snapshot::take(&path).and_then(|it| it.verify()) {
        Ok(_) => return Ok(None),
        Err(StoreError::Damaged(_)) => {}
        Err(error) => return Err(error.into()),
    }
    let (scratch, aside) =
        (home.scratch()?, dir.join(ASIDE).join(jiff::Timestamp::now().as_millisecond().to_string()));
    let fresh = scratch.dir.path().join(FILES[0]);
    let replica = Replica::open(&fresh, tenant.clone(), home.identity()?.0.id(), Surroundings::system())?;
    replica.salvage(&path)?;
    let (missing, peers) = (replica.missing_bodies()?, replica.roster().peers().count());
    drop(replica);
    let whole = scratch.dir.path().join("whole.db");
    Snapshot::take(&fresh)?.copy_to(&whole)?;
    let records = Snapshot::take(&whole)?.verify()?;

    create_private_dir(&aside)?;
    let held = || FILES.iter().filter(|name| dir.join(name).exists());
    held()
        .try_for_each(|name| {
            fs::copy(dir.join(name), aside.join(name))
                .and_then(|_| fs::File::options().write(true).open(aside.join(name))?.sync_all())
        })
        .context("cannot keep the damaged files")?;
    held().skip(1).try_for_each(|name| fs::remove_file(dir.join(name)))?;
    fs::rename(whole, path)?;
    Ok(Some(Repaired { tenant: tenant.clone(), records, missing, peers, damaged_copy: aside }))
}
