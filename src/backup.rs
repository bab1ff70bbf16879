//! A whole home as one age-encrypted tar file, made beside a running node.

use std::fs::{self, File};
use std::io::{self, BufRead, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use mnemo_crypto::{Lock, Opener};
use mnemo_sync::{Snapshot, TenantName};

use crate::node::{Home, Tenure};

const FORMAT_FILE: &str = "mnemo-backup";
const FORMAT: u32 = 1;
/// Invitations are left out: one that was open then may have been used since.
const SMALL_FILES: [&str; 11] = [
    "revoked.json",
    "librarian.json",
    "denylist.json",
    "config.toml",
    "node.key",
    "token",
    "tokens.json",
    "agents.json",
    "peers.json",
    "pauses.json",
    "gate.token",
];

fn store_name(tenant: &TenantName) -> String {
    format!("tenants/{tenant}/replica.db")
}

fn passport_name(tenant: &TenantName) -> String {
    format!("tenants/{tenant}/{}", crate::passport::PRIVATE_FILE)
}

/// Returns the tenants that it holds.
pub fn write(home: &Home, lock: &Lock, output: impl Write) -> Result<Vec<TenantName>> {
    let tenants = home.tenant_names()?;
    // All are taken before any is copied, so that a memory on its way between two tenants is in one of them.
    let snapshots =
        tenants.iter().map(|name| Snapshot::take(&home.store_path(name))).collect::<Result<Vec<_>, _>>()?;
    // A mistyped home is a new and empty one, whose backup must not replace a good one.
    ensure!(
        snapshots.iter().any(|it| it.is_empty().is_ok_and(|empty| !empty)),
        "{} holds no records; is it the right --home?",
        home.dir.display()
    );
    let mut archive = tar::Builder::new(lock.seal(output)?);
    let mut add = |name: &str, size: u64, content: &mut dyn Read| {
        let mut header = tar::Header::new_gnu();
        header.set_size(size);
        header.set_mode(0o600);
        header.set_mtime(jiff::Timestamp::now().as_second().unsigned_abs());
        archive.append_data(&mut header, name, content)
    };
    let mut small = vec![(FORMAT_FILE.to_owned(), format!("{FORMAT}\n").into_bytes())];
    let names = SMALL_FILES.into_iter().map(str::to_owned).chain(tenants.iter().map(passport_name));
    for name in names.filter(|name| home.dir.join(name).exists()) {
        let bytes = fs::read(home.dir.join(&name)).with_context(|| format!("cannot read {name}"))?;
        small.push((name, bytes));
    }
    small.iter().try_for_each(|(name, bytes)| add(name, bytes.len() as u64, &mut &bytes[..]))?;
    for (tenant, snapshot) in tenants.iter().zip(snapshots) {
        let scratch = home.scratch()?;
        let copy = scratch.dir.path().join("replica.db");
        snapshot
            .verify()
            .and_then(|_| snapshot.copy_to(&copy))
            .with_context(|| format!("cannot copy tenant {tenant}"))?;
        drop(snapshot);
        add(&store_name(tenant), copy.metadata()?.len(), &mut File::open(&copy)?)?;
    }
    archive.into_inner()?.finish()?.flush()?;
    Ok(tenants)
}

/// Fills a home that holds no record. Nothing in it changes until all of the backup has been read.
pub fn restore(home: &Home, _: &Tenure, opener: &Opener, input: impl BufRead) -> Result<Vec<TenantName>> {
    for tenant in home.tenant_names()? {
        ensure!(
            Snapshot::take(&home.store_path(&tenant)).and_then(|it| it.is_empty()).unwrap_or(false),
            "{} already holds records; restore into a new folder with --home, or move this one away first",
            home.dir.display()
        );
    }
    let scratch = home.scratch()?;
    let staged = scratch.dir.path();
    let tenants = unpack(opener.open(input)?, staged)?;
    for tenant in &tenants {
        Snapshot::take(&staged.join(store_name(tenant)))
            .and_then(|it| it.verify())
            .with_context(|| format!("cannot use tenant {tenant}"))?;
    }
    for name in SMALL_FILES.into_iter().filter(|name| staged.join(name).exists()) {
        mnemo_sync::replace_file(&home.dir.join(name), &fs::read(staged.join(name))?)?;
    }
    // The records go last and at once, so that an interrupted restore can simply be run again.
    fs::remove_dir_all(home.dir.join("tenants"))?;
    fs::rename(staged.join("tenants"), home.dir.join("tenants"))?;
    Ok(tenants)
}

fn unpack(plain: impl Read, staged: &Path) -> Result<Vec<TenantName>> {
    let damaged = "it is damaged or cut short";
    let (mut archive, mut tenants) = (tar::Archive::new(plain), Vec::new());
    crate::node::create_private_dir(&staged.join("tenants"))?;
    for (number, entry) in archive.entries()?.enumerate() {
        let mut entry = entry.map_err(|_| {
            anyhow::anyhow!(if number == 0 { "it is damaged, or not a mnemo backup" } else { damaged })
        })?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        if number == 0 {
            ensure!(name == FORMAT_FILE, "it is not a mnemo backup");
            let format: u32 = io::read_to_string(entry.by_ref().take(16))?.trim().parse().context(damaged)?;
            ensure!(format <= FORMAT, "it was made by a newer mnemo; upgrade this machine");
            continue;
        }
        match name.split('/').nth(1).and_then(|it| it.parse().ok()) {
            Some(tenant) if store_name(&tenant) == name => tenants.push(tenant),
            Some(tenant) if passport_name(&tenant) == name => {}
            None if SMALL_FILES.contains(&&*name) => {}
            _ => bail!("it holds a file that no backup has"),
        }
        let path = staged.join(&name);
        crate::node::create_private_dir(path.parent().unwrap_or(staged))?;
        let mut file = File::create_new(path)?;
        io::copy(&mut entry, &mut file).context("it is damaged, or the disk is full")?;
        file.sync_all()?;
    }
    // Only the end of the encrypted stream shows that nothing was cut off.
    io::copy(&mut archive.into_inner(), &mut io::sink()).context(damaged)?;
    ensure!(staged.join("node.key").exists(), "it is not a mnemo backup");
    Ok(tenants)
}
