//! `mcp`, `brief` and `dump`.

use std::io::{Read, Seek};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use parking_lot::Mutex;
use rmcp::ServiceExt;
use serde_json::{Value, json};

use super::Common;
use super::client::with_query;
use super::output::table;
use crate::agent::AgentId;
use crate::client::Client;
use crate::mcp::{Connect, Journal, Server, Session, Sharing, dump_dir};
use crate::node::{Home, ensure_running};
use crate::pad::{Folder, Pad};

const TRAIL_CHECK: Duration = Duration::from_secs(10);
/// How long the trail may hold up the exit.
const FAREWELL: Duration = Duration::from_secs(2);

#[derive(Args)]
pub struct Brief {
    /// Draw on other agents' memories too
    #[arg(long)]
    share: bool,
    /// [default: that of the current directory]
    #[arg(long, short)]
    project: Option<String>,
}

#[derive(Subcommand)]
pub enum DumpCommand {
    /// List the files that MNEMO_DUMP=on has written
    List,
    /// Show an agent's latest tool calls, and wait for more
    Tail {
        #[arg(value_name = "AGENT")]
        agent_id: AgentId,
        #[arg(short = 'n', long, default_value_t = 20)]
        lines: usize,
        #[arg(long)]
        no_follow: bool,
    },
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

pub(super) fn serve(common: &Common) -> Result<()> {
    let named = variable("MNEMO_AGENT_ID").unwrap_or("openclaw".into());
    let agent =
        common.agent.clone().map_or_else(|| named.parse().context("cannot use MNEMO_AGENT_ID"), Ok)?;
    let sharing = variable("MNEMO_SHARE")
        .map_or(Ok(Sharing::Separate), |it| it.parse())
        .context("MNEMO_SHARE is separate, always or never")?;
    let home = common.home()?;
    let mut session = Session::new(agent.clone(), sharing);
    session.project = crate::project::here();
    session.is_private = std::env::current_dir()
        .ok()
        .and_then(|dir| home.config.capture.rule_for(&dir))
        .is_some_and(|rule| rule.exclude);
    session.pad = Folder::from_env("BRAIN_DIR", "mnemo-plan/brain").map(Pad);
    session.wiki = Folder::from_env("WIKI_DIR", "wiki");
    session.enabled = variable("HARNESS_ENABLED_TOOLS");
    session.journal = Some(Journal::from_env(&home.dir, agent));
    let server =
        Server { session: Arc::new(session), connect: connector(home, common.tenant.first().cloned()) };

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let served = runtime.block_on(converse(server));
    // A read of standard input cannot be cancelled.
    runtime.shutdown_background();
    served
}

async fn converse(server: Server) -> Result<()> {
    let in_background = |work: fn(&Session, &Connect)| {
        let Server { session, connect } = server.clone();
        tokio::task::spawn_blocking(move || work(&session, &connect))
    };
    let starting = in_background(|_, connect| _ = connect());
    let talk = async {
        // A host that only probes closes its end before the handshake.
        if let Ok(service) = server.clone().serve(rmcp::transport::io::stdio_pipes()).await {
            _ = service.waiting().await;
        }
    };
    let tidy = async {
        loop {
            tokio::time::sleep(TRAIL_CHECK).await;
            _ = in_background(Session::flush_trail_if_idle).await;
        }
    };
    tokio::select! {
        () = talk => {}
        () = crate::http::stop_signal()? => {}
        () = tidy => {}
    }
    _ = tokio::time::timeout(FAREWELL, async { tokio::join!(starting, in_background(Session::flush_trail)) })
        .await;
    Ok(())
}

/// `MNEMO_URL` if it is set, and otherwise the home's node, which is started again whenever it is found stopped.
fn connector(home: Home, tenant: Option<mnemo_sync::TenantName>) -> Connect {
    let url = variable("MNEMO_URL");
    let old_file = || {
        Some(std::fs::read_to_string(std::env::home_dir()?.join(".mnemo-auth-token")).ok()?.trim().to_owned())
    };
    let token = variable("MNEMO_AUTH_TOKEN").or_else(|| url.as_ref().and_then(|_| old_file()));
    let last = Mutex::new(None::<(String, Client)>);
    Arc::new(move || {
        let mut last = last.lock();
        let own = home.config.http.address.replace("127.0.0.1", "localhost");
        let names_own = |url: &String| {
            url.trim_end_matches('/').replace("127.0.0.1", "localhost") == format!("http://{own}")
        };
        let (url, own_token) = match url.clone().filter(|url| !names_own(url)) {
            Some(url) => (url, None),
            None => (format!("http://{}", ensure_running(&home, &[])?), Some(home.token.clone())),
        };
        last.take_if(|(known, _)| *known != url);
        // The owner's token goes only to the owner's node.
        let token = token.clone().or(own_token).unwrap_or_default();
        let mut client = last.get_or_insert_with(|| (url.clone(), Client::remote(&url, token))).1.clone();
        client.tenant = tenant.clone();
        Ok(client)
    })
}

impl Brief {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let query = json!({"project": self.project.or_else(crate::project::here), "share": self.share});
        let render = |brief: &crate::brief::Brief| {
            if brief.text.is_empty() { String::new() } else { crate::brief::marked(&brief.text) }
        };
        common.show(&common.connect()?.get(&with_query("/brief", &query))?, render).map(drop)
    }
}

impl DumpCommand {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let root = dump_dir(&common.home()?.dir);
        let files = |dir: PathBuf| {
            let entries = walkdir::WalkDir::new(dir).sort_by_file_name().into_iter().flatten();
            entries
                .map(walkdir::DirEntry::into_path)
                .filter(|path| path.extension().is_some_and(|it| it == "jsonl"))
        };
        let Self::Tail { agent_id, lines, no_follow } = self else {
            let sizes = Vec::from_iter(
                files(root)
                    .map(|path| (path.metadata().map_or(0, |it| it.len()), path.display().to_string())),
            );
            let rows = table(
                sizes.iter().map(|(bytes, path)| [path.clone(), indicatif::HumanBytes(*bytes).to_string()]),
            );
            let dumps =
                Vec::from_iter(sizes.iter().map(|(bytes, path)| json!({"file": path, "bytes": bytes})));
            common.show_value(&json!({ "dumps": dumps }), |_| rows)?;
            dumps
                .is_empty()
                .then(|| common.remark("No dumps. Set MNEMO_DUMP=on where the host starts `mnemo mcp`."));
            return Ok(());
        };
        let latest = || files(root.join(agent_id.to_string())).last();
        let mut path = latest().with_context(|| {
            format!("there is no dump of {agent_id}; `mnemo dump list` shows those there are")
        })?;
        let (mut offset, mut wanted) = (0, lines);
        loop {
            let (mut file, mut bytes) = (std::fs::File::open(&path)?, Vec::new());
            file.seek(std::io::SeekFrom::Start(offset)).and_then(|_| file.read_to_end(&mut bytes))?;
            bytes.truncate(bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1));
            offset += bytes.len() as u64;
            let calls = bytes
                .split(|byte| *byte == b'\n')
                .filter_map(|line| serde_json::from_slice::<Value>(line).ok());
            let calls = Vec::from_iter(calls.filter(|line| line["kind"] == "tool_call"));
            let calls =
                json!(calls[calls.len().saturating_sub(std::mem::replace(&mut wanted, usize::MAX))..]);
            if no_follow || calls != json!([]) {
                common.show_value(&calls, |calls| {
                    Vec::from_iter(calls.as_array().into_iter().flatten().map(Value::to_string)).join("\n")
                })?;
            }
            if no_follow {
                return Ok(());
            }
            std::thread::sleep(Duration::from_millis(300));
            if let Some(next) = latest().filter(|next| *next != path) {
                (path, offset) = (next, 0);
            }
        }
    }
}
