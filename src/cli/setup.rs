//! `setup`.

use std::collections::BTreeMap;

use anyhow::Result;
use clap::Args;
use mnemo_sync::TenantName;
use serde_json::json;

use super::Common;
use crate::access::{Issued, token_id};
use crate::setup::{self, Change, Entry, Host};

/// A host starts the server with little of the user's environment, so those of these that are set go in its entry.
const PASSED_ON: &str = "MNEMO_MODEL_DIR MNEMO_EMBEDDER MNEMO_OFFLINE MNEMO_HTTP MNEMO_SYNC MNEMO_DISCOVERY \
    MNEMO_AUTO_CAPTURE BRAIN_DIR WIKI_DIR";
const TOKEN_TO_COME: &str = "<a new token>";

#[derive(Args)]
pub struct Setup {
    host: Host,
    /// Show what would be written, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Take mnemo out of the host's files, and revoke its token
    #[arg(long)]
    undo: bool,
}

pub(super) fn passed_on() -> impl Iterator<Item = (String, String)> {
    PASSED_ON.split(' ').filter_map(|name| Some((name.to_owned(), std::env::var(name).ok()?)))
}

impl Setup {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let (host, home) = (self.host, common.home()?);
        let agent = common
            .agent
            .clone()
            .or_else(|| setup::registered(host, "MNEMO_AGENT_ID")?.parse().ok())
            .map_or_else(|| host.to_string().parse(), Ok)?;
        let (program, dir) = (
            std::env::current_exe()?.display().to_string(),
            std::path::absolute(&home.dir)?.display().to_string(),
        );
        let plan = |token: &str, is_shared: bool| {
            let (mut env, sharing) = (BTreeMap::from_iter(passed_on()), setup::sharing(host, is_shared));
            let own = [
                ("HOME", &*dir),
                ("AGENT_ID", &agent.to_string()),
                ("AUTH_TOKEN", token),
                ("SHARE", &sharing),
            ];
            env.extend(own.map(|(name, value)| (format!("MNEMO_{name}"), value.to_owned())));
            let entry = Entry { command: program.clone(), args: vec!["mcp".into()], env };
            let share = if sharing == "always" { " --share" } else { "" };
            let hook = format!(
                "{} brief --home {} --agent {agent}{share}",
                shlex::try_quote(&program)?,
                shlex::try_quote(&dir)?
            );
            let snippet = match host.needs_http() {
                false => setup::snippet(host, &entry)?,
                true => {
                    let server = json!({"type": "streamable-http", "url": format!("http://{}/mcp", home.config.http.address), "headers": {"Authorization": format!("Bearer {token}")}});
                    format!("{:#}", json!({"mcpServers": {"mnemo": server}}))
                }
            };
            anyhow::Ok((
                setup::plan(host, Some(&entry).filter(|_| !self.undo), Some(&*hook).filter(|_| !self.undo))?,
                snippet,
            ))
        };

        // First without a token, so that none is made for a file that cannot be edited.
        let (mut changes, mut snippet) =
            plan(TOKEN_TO_COME, common.tenant.iter().all(|it| *it == TenantName::shared()))?;
        let mut tenant = None;
        if !self.dry_run && !self.undo {
            let Issued { token, scope } =
                common.connect()?.post("/tokens", &json!({ "agent_id": agent }))?.read()?;
            (changes, snippet) = plan(&token, scope.tenant == TenantName::shared())?;
            tenant = Some(scope.tenant);
        }
        let backups =
            changes.iter().filter(|_| !self.dry_run).map(Change::apply).collect::<Result<Vec<_>>>()?;
        for token in changes.iter().filter(|_| !self.dry_run).flat_map(Change::dropped_tokens) {
            let id = token_id(token);
            if let Err(error) = common.connect()?.delete(&format!("/tokens/{id}")) {
                common.remark(&format!("The host's earlier token, {id}, was not revoked: {error:#}"));
            }
        }

        let files = Vec::from_iter(changes.iter().map(|change| change.path.display().to_string()));
        let shown = (!self.undo && (self.dry_run || !host.has_file())).then_some(snippet.trim());
        let verb = if self.dry_run { "Would edit" } else { "Edited" };
        let mut lines = Vec::from_iter(files.iter().map(|file| format!("{verb} {file}")));
        let backups = Vec::from_iter(backups.iter().flatten().map(|backup| backup.display().to_string()));
        lines.extend(
            backups
                .iter()
                .map(|backup| format!("The earlier file is {backup}"))
                .chain(shown.map(str::to_owned)),
        );
        let report = json!({"host": host.to_string(), "agent_id": agent, "tenant": tenant, "files": files, "backups": backups, "snippet": shown});
        common.show_value(&report, |_| lines.join("\n"))?;
        common.remark(&match (tenant, host) {
            (None, _) if self.undo && !host.has_file() => "Delete its entry in the host, and run `mnemo token revoke`.".to_owned(),
            (None, _) if files.is_empty() && self.undo => "mnemo was not registered there.".to_owned(),
            (None, _) => return Ok(()),
            (Some(tenant), _) if host.has_file() => {
                format!("Restart {host}. It is agent {agent}, in tenant {tenant}. `mnemo setup {host} --undo` reverses this.")
            }
            (_, Host::Ollama) => "Ollama does not call MCP servers itself. Give this to the MCP client that you use with it.".to_owned(),
            (_, Host::LlamaCpp) => "Add this in its MCP settings, through its proxy: a web page cannot call the node itself. Keep `mnemo serve` running.".to_owned(),
            _ if host.needs_http() => "Add this in its MCP settings, and keep `mnemo serve` running. For a container, see docs/tenants.md.".to_owned(),
            _ => "Add this in its MCP settings.".to_owned(),
        });
        Ok(())
    }
}
