//! `tenant` and `token`.

use anyhow::{Context, Result};
use clap::Subcommand;
use mnemo_sync::TenantName;
use serde_json::json;

use super::Common;
use super::client::{Reply, segment};
use super::output::{confirm, counted, local_time, table};
use crate::access::{Issued, Token, TokenList, token_id};
use crate::agent::AgentId;
use crate::llm::policy::{Models, Policy};
use crate::tenants::{Changed, Mode, Stray, TenantList, TenantView};

#[derive(Subcommand)]
pub enum TenantCommand {
    /// Make a tenant, with its own store and roster. --agent puts an agent in it
    Create { name: TenantName },
    /// Show each tenant, with its agents and peers
    List,
    /// Choose where new agents go. No memory moves
    Mode {
        /// shared (all in one tenant), isolated (each in its own) or hybrid (in shared unless bound elsewhere)
        mode: Option<Mode>,
    },
    /// Put an agent in a tenant. Its memories stay where they are
    Bind {
        #[arg(value_name = "AGENT")]
        agent_id: AgentId,
        #[arg(value_name = "TENANT")]
        name: TenantName,
    },
    /// Show or set which models may read a tenant's text, on every node that holds it
    Models {
        name: TenantName,
        /// any, or local to forbid hosted ones
        models: Option<Models>,
    },
    /// Write out all that a tenant holds, as `export --tenant` does
    Export { name: TenantName, file: Option<std::path::PathBuf> },
    /// Delete this node's copy of a tenant. Peers keep theirs
    Drop {
        name: TenantName,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
}

#[derive(Subcommand)]
pub enum TokenCommand {
    /// Print the owner's token, which may do everything
    Show,
    /// Print a new token that reaches only one tenant, and writes only as --agent
    Create {
        /// Let it read but not write
        #[arg(long)]
        read_only: bool,
    },
    /// Show the agents' tokens
    List,
    /// Stop a token from working
    Revoke {
        /// Its id from `token list`, or the token itself
        token: String,
    },
}

impl TenantCommand {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let change = |path: &str, body| show_change(common, &common.connect()?.post(path, &body)?);
        match self {
            Self::Create { name } => {
                change("/tenants", json!({"name": name, "agents": Vec::from_iter(&common.agent)}))
            }
            Self::Bind { agent_id, name } => change("/agents", json!({"agent_id": agent_id, "tenant": name})),
            Self::Mode { mode: Some(mode) } => change("/mode", json!({ "mode": mode })),
            Self::Mode { mode: None } | Self::List => {
                common
                    .show(&common.connect()?.get("/tenants")?, rows)?
                    .strays
                    .iter()
                    .for_each(|it| tell_of(common, it));
                Ok(())
            }
            Self::Models { name, models } => {
                let client = Common { tenant: vec![name.clone()], ..common.clone() }.connect()?;
                let reply = models.map_or_else(
                    || client.get("/policy"),
                    |models| client.post("/policy", &Policy { models }),
                )?;
                let which = |it: &Policy| {
                    if it.models == Models::Local { "Only local models" } else { "Any configured model" }
                };
                common.show(&reply, |it| format!("{} may read {name}.", which(it))).map(drop)
            }
            Self::Export { name, file } => {
                super::transfer::export(&Common { tenant: vec![name], ..common.clone() }, file.as_deref())
            }
            Self::Drop { name, yes } => {
                let list: TenantList = common.connect()?.get("/tenants")?.read()?;
                let doomed = list.tenants.iter().find(|it| it.name == name && name != TenantName::shared());
                if let Some(tenant) = doomed.filter(|tenant| !yes && tenant.memories + tenant.facts > 0) {
                    let copies = match tenant.peers.is_empty() {
                        true => {
                            format!("No other node holds it; `mnemo tenant export {name} FILE` makes a copy.")
                        }
                        false => format!("What has been synced stays on {}.", tenant.peers.join(", ")),
                    };
                    confirm(
                        &format!("{copies}\nDelete {name} here, with {}?", holdings(tenant)),
                        "nothing was dropped",
                    )?;
                }
                let reply = common.connect()?.delete(&format!("/tenants/{name}"))?;
                for agent in common
                    .show(&reply, |it: &TenantView| format!("Dropped {name}, with {}.", holdings(it)))?
                    .agents
                {
                    common.remark(&format!(
                        "{agent} is refused until you run `mnemo tenant bind {agent} TENANT`."
                    ));
                }
                Ok(())
            }
        }
    }
}

fn show_change(common: &Common, reply: &Reply) -> Result<()> {
    let changed = common.show(reply, |changed: &Changed| rows(&changed.now))?;
    changed.notes.iter().for_each(|note| common.remark(note));
    Ok(())
}

pub(super) fn holdings(tenant: &TenantView) -> String {
    format!("{}, {}", counted(tenant.memories, "memory", "memories"), counted(tenant.facts, "fact", "facts"))
}

fn rows(list: &TenantList) -> String {
    let named = |what, names: Vec<String>| {
        format!("{what}: {}", if names.is_empty() { "none".into() } else { names.join(", ") })
    };
    let row = |tenant: &TenantView| {
        let agents = named("agents", tenant.agents.iter().map(AgentId::to_string).collect());
        [tenant.name.to_string(), holdings(tenant), agents, named("peers", tenant.peers.clone())]
    };
    format!("Mode: {}\n{}", list.mode, table(list.tenants.iter().map(row)))
}

fn tell_of(common: &Common, Stray { agent_id, tenant, memories }: &Stray) {
    let count = counted(*memories, "memory", "memories");
    common.remark(&format!(
        "{agent_id} has {count} in tenant {tenant}, which it does not read here. Use --tenant {tenant}, or `mnemo tenant bind {agent_id} {tenant}`."
    ));
}

/// After a search by `--agent` has found nothing, says where else that agent has memories.
pub(super) fn hint_at_strays(common: &Common) -> Result<()> {
    if common.agent.is_some() && common.tenant.is_empty() && !common.json {
        let list: TenantList = common.connect()?.get("/tenants")?.read()?;
        list.strays
            .iter()
            .filter(|it| Some(&it.agent_id) == common.agent.as_ref())
            .for_each(|it| tell_of(common, it));
    }
    Ok(())
}

impl TokenCommand {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        match self {
            Self::Show => {
                let token = common.home()?.token;
                common.show_value(&json!({ "token": token }), |_| token.clone())?;
            }
            Self::Create { read_only } => {
                let agent = common
                    .agent
                    .as_ref()
                    .context(super::Usage("say whose token it is, with --agent NAME"))?;
                let reply =
                    common.connect()?.post("/tokens", &json!({"agent_id": agent, "read_only": read_only}))?;
                let Token { id, tenant, .. } =
                    common.show(&reply, |issued: &Issued| issued.token.clone())?.scope;
                common.remark(&format!(
                    "Token {id} is for {agent} in tenant {tenant}. It cannot be shown again."
                ));
            }
            Self::List => {
                let row = |token: &Token| {
                    let may = if token.read_only { "read-only" } else { "read-write" };
                    [
                        token.id.clone(),
                        if token.any_agent { "any agent".into() } else { token.agent.to_string() },
                        token.tenant.to_string(),
                        token
                            .routes
                            .as_ref()
                            .map_or(may.into(), |routes| format!("{may}: {}", routes.join(" "))),
                        local_time(token.created),
                    ]
                };
                let render = |list: &TokenList| table(list.tokens.iter().map(row));
                if common.show(&common.connect()?.get("/tokens")?, render)?.tokens.is_empty() {
                    common.remark("No tokens but the owner's. `mnemo token create --agent NAME` makes one.");
                }
            }
            Self::Revoke { token } => {
                let id = if token.starts_with("mnemo_") { token_id(token.trim()) } else { token };
                let reply = common.connect()?.delete(&format!("/tokens/{}", segment(&id)))?;
                common.show(&reply, |token: &Token| format!("Revoked {} of {}.", token.id, token.agent))?;
            }
        }
        Ok(())
    }
}
