//! `health`, `doctor`, `test` and `repair`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Common;
use super::output::{counted, table};
use crate::client::Client;
use crate::doctor::{self, Check, Grade};
use crate::node::status::Status;
use crate::node::{Access, access, running_at};
use crate::repair::{self, Repaired};

#[derive(Args)]
pub struct Target {
    /// Another node, called with MNEMO_AUTH_TOKEN [default: this home's]
    url: Option<String>,
    #[arg(long, short, value_name = "SECONDS", default_value_t = 10)]
    timeout: u64,
    /// Print nothing; the exit status tells
    #[arg(long, short)]
    quiet: bool,
}

#[derive(Args)]
pub struct Health {
    #[command(flatten)]
    target: Target,
    /// Also check that each agent's memories can be read
    #[arg(long)]
    agents: bool,
    /// Also check that the service is installed and active
    #[arg(long)]
    services: bool,
    /// Also check the entry for mnemo in a host's file
    #[arg(long, value_name = "FILE")]
    check_mcp: Option<PathBuf>,
}

#[derive(Args)]
pub struct Doctor {
    #[command(flatten)]
    target: Target,
    /// Nothing is ever written
    #[arg(long, hide = true)]
    skip_ingest: bool,
}

#[derive(Serialize, Deserialize)]
struct Report {
    ok: bool,
    checks: Vec<Check>,
}

impl Target {
    /// The check of the server, and a client and its `/health` if it answers.
    fn reach(&self, common: &Common) -> Result<(Check, Option<(Client, Value)>)> {
        let (url, token) = match &self.url {
            Some(url) => (url.clone(), std::env::var("MNEMO_AUTH_TOKEN").unwrap_or_default()),
            None => match running_at(&common.home()?)? {
                Some(address) => (format!("http://{address}"), common.home()?.token),
                None => {
                    return Ok((
                        Check::ok("server", "not running").but(Grade::Fail, "run `mnemo start`"),
                        None,
                    ));
                }
            },
        };
        let client = Client::remote_within(&url, token, Some(Duration::from_secs(self.timeout)));
        let health = client.get("/health").and_then(|reply| reply.read::<Value>());
        let detail = health
            .as_ref()
            .map(|it| format!("{url}, version {}", it["version"].as_str().unwrap_or("unknown")));
        let check = Check::of(
            "server",
            detail.map_err(|error| anyhow::anyhow!("{error:#}")),
            "read `mnemo logs` on that machine, and restart it",
        );
        Ok((check, health.ok().map(|health| (client, health))))
    }

    fn conclude(&self, common: &Common, checks: Vec<Check>) -> Result<()> {
        let failed = checks.iter().filter(|check| check.status == Grade::Fail).count();
        let rows = |check: &Check| {
            let fix = check.fix.iter().map(|fix| [String::new(), String::new(), format!("→ {fix}")]);
            Vec::from_iter(
                [[check.status.to_string(), check.name.clone(), check.detail.clone()]].into_iter().chain(fix),
            )
        };
        if self.quiet {
            std::process::exit(i32::from(failed > 0));
        }
        common.show_value(&Report { ok: failed == 0, checks }, |report| {
            table(report.checks.iter().flat_map(rows))
        })?;
        ensure!(failed == 0, "{} failed", counted(failed, "check", "checks"));
        Ok(())
    }
}

/// As much as the token may see.
fn of_node(client: &Client, health: &Value) -> Vec<Check> {
    let part = |name: &str| {
        Check::ok(name, health[name]["active"].as_str().unwrap_or("unknown")).but_if(
            health[name]["healthy"] != true,
            Grade::Fail,
            "run `mnemo doctor` on that machine",
        )
    };
    match client.get("/status").and_then(|reply| reply.read::<Status>()) {
        Ok(status) => doctor::models(&status).into_iter().chain(doctor::peers(&status)).collect(),
        Err(_) => ["embedding", "reasoning"].map(part).into(),
    }
}

impl Health {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let (server, reached) = self.target.reach(common)?;
        let mut checks = vec![server];
        if let Some((client, health)) = &reached {
            checks.extend(of_node(client, health));
            for agent in health["agents_configured"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str)
                .filter(|_| self.agents)
            {
                let page = client
                    .get(&format!("/memories?limit=1&agent_id={agent}"))
                    .and_then(|reply| reply.read::<crate::memory::MemoryPage>());
                checks.push(Check::of(
                    format!("agent {agent}"),
                    page.map(|page| counted(page.total, "memory", "memories")),
                    "run `mnemo doctor`",
                ));
            }
        }
        if self.services {
            let active = crate::service::run(&super::daemon::service(common, None)?.query);
            checks.push(Check::of(
                "service",
                active.map(|()| "active".into()),
                "run `mnemo service install`",
            ));
        }
        if let Some(file) = &self.check_mcp {
            checks.push(doctor::registration(
                "file",
                file,
                &common.home()?,
                reached.as_ref().map(|it| &it.0).filter(|_| self.target.url.is_none()),
            ));
        }
        self.target.conclude(common, checks)
    }
}

impl Doctor {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let target = self.target;
        if target.url.is_some() {
            return Health { target, agents: true, services: false, check_mcp: None }.run(common);
        }
        let home = match common.home() {
            Ok(home) => home,
            Err(error) => {
                return target.conclude(common, vec![Check::of("home", Err(error), "mend what it names")]);
            }
        };
        let ((mut server, _), is_running) = (target.reach(common)?, running_at(&home)?.is_some());
        let is_stuck = is_running && server.status == Grade::Fail;
        // Commands work without a node.
        server.status = if is_running { server.status } else { Grade::Warn };
        let mut checks =
            Vec::from_iter([server].into_iter().chain(doctor::stores(&home)?).chain([doctor::disk(&home)]));
        // Opening a store that is damaged might change it.
        if !is_stuck && (is_running || checks.iter().all(|it| it.status != Grade::Fail)) {
            let rest = common.connect().and_then(|client| {
                let status: Status = client.get("/status")?.read()?;
                let lists = [
                    doctor::models(&status),
                    doctor::peers(&status),
                    vec![doctor::capture(&home, &client)?],
                    doctor::hosts(&home, Some(&client)),
                    doctor::dreams(&client, &status),
                ];
                Ok(Vec::from_iter(lists.into_iter().flatten()))
            });
            checks.extend(rest.unwrap_or_else(|error| {
                vec![Check::of("node", Err(error), "mend that, and run `mnemo doctor` again")]
            }));
        }
        target.conclude(common, checks)
    }
}

/// Saves a note, recalls it and erases it.
pub(super) fn test(common: &Common) -> Result<()> {
    let (client, word) = (common.connect()?, format!("probe{}", hex::encode(rand::random::<[u8; 8]>())));
    let id = client
        .post(
            "/writeback",
            &json!({"summary": format!("A test of mnemo: {word}"), "category": "current_state"}),
        )?
        .read::<crate::memory::Saved>()?
        .memory_id;
    let recalled = client
        .post("/context", &json!({"prompt": word}))
        .and_then(|reply| reply.read::<crate::recall::Recalled>());
    client.delete(&format!("/memories/{id}")).context("cannot erase the test's note")?;
    ensure!(
        recalled?.chunks.iter().any(|chunk| chunk.memory_id == id),
        "a note was saved, but not recalled; run `mnemo doctor`"
    );
    common.show_value(&json!({"saved": true, "recalled": true}), |_| {
        "Saved a note, recalled it and erased it.".into()
    })
}

pub(super) fn repair(common: &Common) -> Result<()> {
    let home = common.home()?;
    let Access::Own(tenure) = access(&home)? else { bail!("the node is running; run `mnemo stop` first") };
    let tenants = if common.tenant.is_empty() { home.tenant_names()? } else { common.tenant.clone() };
    let repaired = tenants
        .iter()
        .filter_map(|tenant| repair::repair(&home, &tenure, tenant).transpose())
        .collect::<Result<Vec<_>>>()?;
    let describe = |it: &Repaired| {
        let next = match it.peers {
            0 => {
                "It knows no peer: if it had any, run `mnemo peer add` with the card of one, then start the node or sync a stick."
            }
            _ => "Start the node or sync a stick, and its peers bring back what they hold.",
        };
        format!(
            "{}: {} saved, and {} known without their text. {next}\nThe damaged files are in {}.",
            it.tenant,
            counted(it.records, "record", "records"),
            it.missing,
            it.damaged_copy.display()
        )
    };
    let text = if repaired.is_empty() {
        "Nothing is damaged.".to_owned()
    } else {
        Vec::from_iter(repaired.iter().map(describe)).join("\n")
    };
    common.show_value(&json!({"repaired": repaired}), |_| text)
}
