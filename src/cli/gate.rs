//! `gate`.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::Common;
use crate::agent::AgentId;
use crate::chatgpt::{self, Audit, Gate, Upstream};
use crate::client::Client;
use crate::node::{Home, read_or_create};

const MIN_TOKEN_CHARS: usize = 32;

#[derive(Subcommand)]
pub enum GateCommand {
    /// Run the gate in the foreground
    Serve(Box<Serve>),
    /// Print the gate's own token
    Token(TokenFile),
    /// Print the OpenAPI file to paste into a custom GPT's action
    Openapi {
        /// The gate's public HTTPS address
        url: String,
    },
}

#[derive(Args)]
pub struct TokenFile {
    /// [default: gate.token in the home, made on first use]
    #[arg(long, env = "MNEMO_GATE_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,
}

#[derive(Args)]
pub struct Serve {
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:50002")]
    http: SocketAddr,
    #[arg(long, env = "MNEMO_GATE_AGENT_ID", default_value = "chatgpt", hide = true)]
    agent_id: AgentId,
    /// Calls an hour
    #[arg(long, env = "MNEMO_GATE_RATE_LIMIT", default_value_t = 10)]
    rate_limit: usize,
    #[command(flatten)]
    token: TokenFile,
    /// [default: gate-audit.jsonl in the home]
    #[arg(long, env = "MNEMO_GATE_AUDIT_FILE", value_name = "FILE")]
    audit_file: Option<PathBuf>,
    #[arg(long, env = "MNEMO_GATE_AUDIT_ROTATE_BYTES", default_value_t = 5 << 20, value_name = "BYTES")]
    audit_rotate_bytes: u64,
    /// Another node to use, in place of this home's
    #[arg(long, env = "MNEMO_GATE_UPSTREAM_URL", value_name = "URL", requires = "upstream_token_file")]
    upstream_url: Option<String>,
    #[arg(long, env = "MNEMO_GATE_UPSTREAM_TOKEN_FILE", value_name = "FILE")]
    upstream_token_file: Option<PathBuf>,
}

fn token_in(path: &Path, text: std::io::Result<String>) -> Result<String> {
    let token = text.with_context(|| format!("cannot read {}", path.display()))?.trim().to_owned();
    ensure!(
        token.len() >= MIN_TOKEN_CHARS,
        "the token in {} must have {MIN_TOKEN_CHARS} or more characters",
        path.display()
    );
    Ok(token)
}

impl TokenFile {
    fn read(&self, home: &Home) -> Result<String> {
        let path = self.token_file.clone().unwrap_or(home.dir.join("gate.token"));
        token_in(&path, Ok(read_or_create(&path, || Home::new_token() + "\n")?))
    }
}

impl GateCommand {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        match self {
            Self::Openapi { url } => common.show_value(&chatgpt::openapi(&url), |file| format!("{file:#}")),
            Self::Token(file) => {
                let token = file.read(&common.home()?)?;
                common.show_value(&json!({ "token": token }), |_| token.clone())
            }
            Self::Serve(serve) => serve.run(common),
        }
    }
}

impl Serve {
    fn run(self, common: &Common) -> Result<()> {
        let (home, agent) = (common.home()?, common.agent.clone().unwrap_or(self.agent_id));
        let upstream: Upstream = match self.upstream_url.zip(self.upstream_token_file) {
            Some((url, path)) => {
                let client = Client::remote(&url, token_in(&path, std::fs::read_to_string(&path))?);
                Box::new(move |route, body| client.post(route, body)?.read::<Value>())
            }
            None => {
                let common = Common { agent: Some(agent.clone()), ..common.clone() };
                // On a thread of its own, since a node that is opened here has a runtime of its own.
                Box::new(move |route, body| {
                    let call = || common.connect()?.post(route, body)?.read::<Value>();
                    std::thread::scope(|scope| scope.spawn(call).join())
                        .map_err(|_| anyhow::anyhow!("the call crashed"))?
                })
            }
        };
        let audit = Audit {
            path: self.audit_file.unwrap_or(home.dir.join("gate-audit.jsonl")),
            rotate_bytes: self.audit_rotate_bytes,
        };
        let gate = Gate {
            token: self.token.read(&home)?,
            agent,
            calls_per_hour: self.rate_limit,
            audit,
            upstream,
            calls: Default::default(),
        };
        chatgpt::serve(gate, self.http)
    }
}
