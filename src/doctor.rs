//! Checks an installation, and says what to do about each fault. It works on a home whose node cannot start.

use std::path::Path;

use anyhow::Result;
use clap::ValueEnum;
use indicatif::HumanBytes;
use mnemo_sync::{Snapshot, StoreError};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::client::Client;
use crate::dream::Latest;
use crate::embed::Readiness;
use crate::fleet::peers::Peer;
use crate::node::Home;
use crate::node::status::Status;
use crate::setup::{self, Host};
use crate::text::counted;

/// A ticket lapses, and concurrent edits are ordered, by clocks.
const TOLERATED_SKEW_SECONDS: i64 = 60;
const LOW_SPACE: u64 = 1 << 30;
const NO_SPACE: u64 = 32 << 20;
const DREAM_OVERDUE_HOURS: f64 = 48.0;

#[derive(Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Grade {
    Ok,
    Warn,
    Fail,
}

#[derive(Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub status: Grade,
    pub detail: String,
    pub fix: Option<String>,
}

impl Check {
    pub fn ok(name: impl ToString, detail: impl ToString) -> Self {
        Self { name: name.to_string(), status: Grade::Ok, detail: detail.to_string(), fix: None }
    }

    pub fn but(self, status: Grade, fix: impl ToString) -> Self {
        Self { status, fix: Some(fix.to_string()), ..self }
    }

    pub fn but_if(self, holds: bool, status: Grade, fix: impl ToString) -> Self {
        if holds && status > self.status { self.but(status, fix) } else { self }
    }

    pub fn of(name: impl ToString, outcome: Result<String>, fix: impl ToString) -> Self {
        match outcome {
            Ok(detail) => Self::ok(name, detail),
            Err(error) => Self::ok(name, format!("{error:#}")).but(Grade::Fail, fix),
        }
    }
}

/// Reads every byte of each store.
pub fn stores(home: &Home) -> Result<Vec<Check>> {
    let check = |tenant| {
        let verified = Snapshot::take(&home.store_path(&tenant)).and_then(|it| it.verify());
        let (size, aside) = (
            home.store_path(&tenant).metadata().map_or(0, |it| it.len()),
            home.tenant_dir(&tenant).join(crate::repair::ASIDE),
        );
        let fix = match verified {
            Err(StoreError::Damaged(_)) => format!("run `mnemo stop`, then `mnemo repair --tenant {tenant}`"),
            _ => "do as that says, and run `mnemo doctor` again".into(),
        };
        let detail = verified
            .map(|records| format!("{} intact, {}", counted(records, "record", "records"), HumanBytes(size)));
        Check::of(format!("store {tenant}"), detail.map_err(Into::into), fix).but_if(
            aside.exists(),
            Grade::Warn,
            format!("delete {} once all is back: `forget` does not reach it", aside.display()),
        )
    };
    Ok(home.tenant_names()?.into_iter().map(check).collect())
}

pub fn disk(home: &Home) -> Check {
    let (dir, disks) =
        (home.dir.canonicalize().unwrap_or_default(), sysinfo::Disks::new_with_refreshed_list());
    let own = disks
        .iter()
        .flatten()
        .filter(|disk| dir.starts_with(disk.mount_point()))
        .max_by_key(|disk| disk.mount_point().as_os_str().len());
    let used: u64 = walkdir::WalkDir::new(&dir)
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.metadata().ok())
        .map(|it| it.len())
        .sum();
    let (free, fix) =
        (own.map(sysinfo::Disk::available_space), "free some space, or erase old logs with `mnemo prune`");
    Check::ok(
        "disk",
        format!(
            "{} used{}",
            HumanBytes(used),
            free.map(|free| format!(", {} free", HumanBytes(free))).unwrap_or_default()
        ),
    )
    .but_if(free.is_some_and(|free| free < NO_SPACE), Grade::Fail, fix)
    .but_if(free.is_some_and(|free| free < LOW_SPACE), Grade::Warn, fix)
}

pub fn models(status: &Status) -> Vec<Check> {
    let embedder = &status.embedder;
    let model = Check::ok("model", embedder.reason.clone().or(embedder.model.clone()).unwrap_or_default()).but_if(
        embedder.state == Readiness::Unavailable,
        Grade::Fail,
        "run `mnemo model fetch`, bring it by stick, or set embedding.enabled = false; recall uses keywords until then",
    );
    let grade = if status.llm.iter().all(|it| it.trouble.is_some()) { Grade::Fail } else { Grade::Warn };
    let providers =
        status.llm.iter().map(|it| {
            Check::ok(format!("llm {}", it.name), it.trouble.as_deref().unwrap_or("no call has failed"))
                .but_if(it.trouble.is_some(), grade, "mend that, or choose another with `mnemo init`")
        });
    [model]
        .into_iter()
        .chain(providers)
        .chain(status.llm.is_empty().then(|| Check::ok("llm", "none, which is fine")))
        .collect()
}

/// A peer may be off on purpose, so that is no failure.
pub fn peers(status: &Status) -> Vec<Check> {
    let peer = |peer: &Peer| {
        let state = if peer.connected {
            "connected"
        } else {
            peer.trouble.as_deref().unwrap_or(if peer.last_by_stick.is_some() {
                "reached by stick"
            } else {
                "not connected"
            })
        };
        let is_away = status.running && !peer.connected && peer.last_by_stick.is_none();
        Check::ok(format!("peer {}", peer.name), format!("{state}; {} behind", peer.behind)).but_if(
            is_away,
            Grade::Warn,
            "if it is on, check that UDP reaches it; docs/troubleshooting.md has the steps",
        )
    };
    let skews = status.peers.iter().filter_map(|peer| Some((peer.clock_ahead_seconds?, &peer.name)));
    let clock = skews.max_by_key(|(seconds, _)| seconds.abs()).map(|(seconds, name)| {
        Check::ok(
            "clock",
            format!("{name} is {} s {}", seconds.abs(), if seconds < 0 { "behind" } else { "ahead" }),
        )
        .but_if(
            seconds.abs() > TOLERATED_SKEW_SECONDS,
            Grade::Warn,
            "set the clock that is wrong; it dates memories",
        )
    });
    let faults = status
        .sync_trouble
        .iter()
        .map(|it| Check::ok("sync", it).but(Grade::Fail, "free that port, or set sync.address"));
    let warnings = status
        .warnings
        .iter()
        .map(|it| it.split_once("; ").unwrap_or((it, "")))
        .map(|(what, fix)| Check::ok("identity", what).but(Grade::Fail, fix));
    faults.chain(warnings).chain(status.peers.iter().map(peer)).chain(clock).collect()
}

pub fn capture(home: &Home, client: &Client) -> Result<Check> {
    let status: Value = client.get("/capture/status")?.read()?;
    let state = if status["paused"] == true {
        "paused"
    } else if home.config.capture.is_automatic() {
        "on"
    } else {
        "off"
    };
    let lost = status["not_understood"].as_u64().unwrap_or(0);
    Ok(Check::ok(
        "capture",
        if lost > 0 { format!("{state}; {lost} records were not understood") } else { state.into() },
    )
    .but_if(
        lost > 0,
        Grade::Warn,
        "a host may have changed its format: upgrade mnemo, then run `mnemo watch --backfill --once`",
    ))
}

pub fn dreams(client: &Client, status: &Status) -> Vec<Check> {
    let check = |(tenant, held): (&mnemo_sync::TenantName, &crate::node::status::TenantStatus)| {
        let mut client = client.clone();
        client.tenant = Some(tenant.clone());
        let latest = client.get("/dream/latest").and_then(|reply| reply.read::<Latest>()).ok();
        let newest = client
            .get("/memories?limit=1")
            .and_then(|reply| reply.read::<crate::memory::MemoryPage>())
            .ok()
            .and_then(|mut page| page.memories.pop());
        let is_overdue = latest
            .as_ref()
            .zip(newest)
            .is_some_and(|(dream, memory)| dream.age_hours - 24.0 * memory.age_days > DREAM_OVERDUE_HOURS);
        Check::ok(
            format!("dream {tenant}"),
            latest.map_or("none yet".into(), |it| format!("{:.0} hours old", it.age_hours)),
        )
        .but_if(held.dreamer.is_none(), Grade::Warn, "no node will dream; set dream.enabled = true on one")
        .but_if(
            is_overdue,
            Grade::Warn,
            "keep a node running with `mnemo service install`, or run `mnemo dream --now`",
        )
    };
    status.tenants.iter().map(check).collect()
}

/// Whether a host's file names a program that exists, and a token that this home knows.
pub fn registration(name: &str, file: &Path, home: &Home, client: Option<&Client>) -> Check {
    let check = || {
        let entry = setup::entry_in(file)?;
        let program = Path::new(&entry.command);
        anyhow::ensure!(!program.is_absolute() || program.exists(), "{} is not there", program.display());
        let is_ours = entry
            .env
            .get("MNEMO_HOME")
            .is_some_and(|dir| Path::new(dir).canonicalize().ok() == home.dir.canonicalize().ok());
        if let Some((token, client)) =
            entry.env.get("MNEMO_AUTH_TOKEN").filter(|token| is_ours && **token != home.token).zip(client)
        {
            let known = client.get("/tokens")?.read::<crate::access::TokenList>()?.tokens;
            anyhow::ensure!(
                known.iter().any(|it| it.id == crate::access::token_id(token)),
                "its token has been revoked"
            );
        }
        Ok(format!("registered in {}", file.display()))
    };
    Check::of(format!("host {name}"), check(), "run `mnemo setup` for it again")
}

pub fn hosts(home: &Home, client: Option<&Client>) -> Vec<Check> {
    let registered =
        Host::value_variants().iter().filter(|host| setup::registered(**host, "MNEMO_AGENT_ID").is_some());
    let checks = Vec::from_iter(
        registered.filter_map(|host| Some(registration(&host.to_string(), &host.file()?, home, client))),
    );
    if checks.is_empty() {
        vec![Check::ok("hosts", "none is registered; `mnemo setup HOST` connects one")]
    } else {
        checks
    }
}
