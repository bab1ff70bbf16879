//! The command-line door. This file is the list of commands.
//!
//! A command is a call to a REST route, in the running node or, if there is none, inside this process.

mod backup;
mod bus;
mod capture;
mod client;
mod courier;
mod daemon;
mod dream;
mod facts;
mod gate;
mod health;
mod init;
mod install;
mod librarian;
mod mcp;
mod memories;
mod node;
mod output;
mod passport;
mod peers;
mod pick;
mod recall;
mod setup;
mod sticks;
mod tenants;
mod transfer;

use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, CommandFactory, Parser, Subcommand};
use mnemo_sync::TenantName;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::agent::AgentId;
use crate::node::Home;

/// Memory for AI agents, held whole on every machine you use.
#[derive(Parser)]
#[command(name = "mnemo", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: Common,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Options for every command")]
struct Common {
    /// The node's directory [default: the platform's data directory]
    #[arg(long, global = true, env = "MNEMO_HOME", value_name = "DIR")]
    home: Option<PathBuf>,
    /// Print one JSON value
    #[arg(long, global = true)]
    json: bool,
    /// The tenant to act on [default: the agent's, or shared]
    #[arg(long, global = true, value_name = "NAME", value_delimiter = ',')]
    tenant: Vec<TenantName>,
    /// The agent to write as [default: default], or to read from [default: all]
    #[arg(long, short, global = true, value_name = "NAME")]
    agent: Option<AgentId>,
}

#[derive(Subcommand)]
enum Command {
    /// Run the node in the foreground: REST for agents, and sync with peers
    Serve(node::Serve),
    /// Run the node in the background
    Start(daemon::Start),
    /// Stop the running node
    Stop,
    /// Show the end of the node's log
    Logs(daemon::Logs),
    /// Have the system run the node whenever you log in
    #[command(subcommand)]
    Service(daemon::ServiceCommand),
    /// Open the dashboard, signed in
    Ui(daemon::Ui),
    /// Check that the node answers, and has what it needs
    Health(health::Health),
    /// Check everything, and say what to do about each fault
    Doctor(health::Doctor),
    /// Save a note, recall it and erase it
    Test,
    /// Save what can be read of a damaged store
    Repair,
    /// Set this machine up from a manifest, and print one JSON result
    Install(install::Install),
    /// Name this node, and give it an LLM if you want one
    Init(init::Init),
    /// Register mnemo with an agent host, such as claude-code
    Setup(setup::Setup),
    /// Serve MCP on standard input and output, starting the node if need be
    Mcp,
    /// Capture the conversations of Claude Code, Codex and OpenClaw as logs
    Watch(capture::Watch),
    /// Pause or resume capture
    #[command(subcommand)]
    Capture(capture::CaptureCommand),
    /// Erase old logs
    Prune(capture::Prune),
    /// Print what an agent should know when it starts
    Brief(mcp::Brief),
    /// Write that, and the latest conversation, to MNEMO-CONTEXT.md
    Refresh(capture::Refresh),
    /// Show the latest brief of what all agents did
    Dream(dream::Dream),
    /// List the summaries of conversations, or expand one to its messages
    Summary(dream::Summary),
    /// Summarise conversations now, and not within the hour
    Compact,
    /// Report notes that say much the same
    Duplicates(dream::Duplicates),
    /// Guess categories again, or finish embedding
    #[command(subcommand)]
    Migrate(dream::MigrateCommand),
    /// The project pad
    #[command(subcommand)]
    Pad(capture::PadCommand),
    /// Let a custom GPT save and recall
    #[command(subcommand)]
    Gate(gate::GateCommand),
    /// Read the logs of MCP calls
    #[command(subcommand)]
    Dump(mcp::DumpCommand),
    /// Store a memory
    Save(memories::Save),
    /// Find the memories that bear on a query
    Recall(recall::Recall),
    /// Show one memory
    Get { id: String },
    /// List memories, newest first
    List(memories::List),
    /// Give a memory another category
    #[command(alias = "recategorise")]
    Recategorize(memories::Recategorize),
    /// Hide a memory from recall, or bring back a hidden one
    Retract(memories::Retract),
    /// Erase memories for good, here and on every peer
    Forget(pick::Forget),
    /// Move misfiled memories to another tenant
    Move(pick::Move),
    /// Set and read facts: one value for each entity and attribute
    #[command(subcommand)]
    Fact(facts::FactCommand),
    /// Messages between agents
    #[command(subcommand)]
    Bus(bus::BusCommand),
    /// Find the file about something, on this machine
    #[command(subcommand)]
    Librarian(librarian::LibrarianCommand),
    /// Reviewed claims about how you work
    #[command(subcommand)]
    Passport(passport::PassportCommand),
    /// Take in memories, facts, notes or the data of Mnemo Cortex
    Import(transfer::Import),
    /// Write out a tenant, or one --agent's memories, as JSON Lines
    Export {
        /// The file [default: standard output]
        file: Option<PathBuf>,
    },
    /// Show what this node holds, and how its peers are
    Status,
    /// Print this node's public card, for `peer add` on another machine
    Id(peers::Id),
    /// Print a ticket with which one other machine can join
    Invite(peers::Invite),
    /// Join the machine that printed a ticket, and all its peers
    Join(peers::Join),
    /// List peers, add one by its card, or remove one
    #[command(subcommand)]
    Peer(peers::PeerCommand),
    /// Sync by an encrypted USB stick, with machines that have no network
    #[command(subcommand, alias = "stick")]
    Courier(courier::CourierCommand),
    /// Write an encrypted copy of this whole node, running or not
    Backup(backup::Backup),
    /// Fill a new home from a backup
    Restore(backup::Restore),
    /// Keep agents or customers apart
    #[command(subcommand)]
    Tenant(tenants::TenantCommand),
    /// Tokens for REST
    #[command(subcommand)]
    Token(tenants::TokenCommand),
    /// The embedding model
    #[command(subcommand)]
    Model(node::ModelCommand),
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Write the manual pages to a folder
    Man { dir: PathBuf },
    /// Turn capture off in config.toml
    #[command(hide = true)]
    Unwatch,
    /// Turn refresh off in config.toml
    #[command(hide = true)]
    Unrefresh,
}

/// Wrong usage that the parser cannot see.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(&'static str);

impl Common {
    fn home(&self) -> Result<Home> {
        Home::open(self.home.clone())
    }
}

/// Runs another command in this process.
fn run_words(words: &[PathBuf], common: &Common) -> Result<()> {
    run(Cli::try_parse_from([PathBuf::from("mnemo")].iter().chain(words))?.command, common.clone())
}

fn turn_off(common: &Common, table: &str, key: &str) -> Result<()> {
    common
        .home()?
        .edit_config(|config| _ = config.get_mut(table).and_then(|it| it.as_table_like_mut()?.remove(key)))?;
    common.show_value(&serde_json::json!({"removed": format!("{table}.{key}")}), |_| {
        "It is off from the node's next start.".into()
    })
}

fn run(command: Command, common: Common) -> Result<()> {
    match command {
        Command::Start(start) => start.run(&common),
        Command::Stop => daemon::stop(&common),
        Command::Logs(logs) => logs.run(&common),
        Command::Service(command) => command.run(&common),
        Command::Ui(ui) => ui.run(&common),
        Command::Health(health) => health.run(&common),
        Command::Doctor(doctor) => doctor.run(&common),
        Command::Test => health::test(&common),
        Command::Repair => health::repair(&common),
        Command::Install(install) => install.run(&common),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "mnemo", &mut script);
            Ok(std::io::stdout().write_all(&script).map_err(output::Unwritten)?)
        }
        Command::Man { dir } => {
            Ok(std::fs::create_dir_all(&dir).and_then(|()| clap_mangen::generate_to(Cli::command(), dir))?)
        }
        Command::Unwatch => turn_off(&common, "capture", "enabled"),
        Command::Unrefresh => turn_off(&common, "refresh", "workspaces"),
        Command::Serve(serve) => serve.run(&common),
        Command::Setup(setup) => setup.run(&common),
        Command::Init(init) => init.run(&common),
        Command::Dream(dream) => dream.run(&common),
        Command::Summary(summary) => summary.run(&common),
        Command::Compact => dream::compact(&common),
        Command::Duplicates(duplicates) => duplicates.run(&common),
        Command::Migrate(command) => command.run(&common),
        Command::Mcp => mcp::serve(&common),
        Command::Watch(watch) => watch.run(&common),
        Command::Capture(command) => command.run(&common),
        Command::Prune(prune) => prune.run(&common),
        Command::Brief(brief) => brief.run(&common),
        Command::Refresh(refresh) => refresh.run(&common),
        Command::Pad(command) => command.run(&common),
        Command::Gate(command) => command.run(&common),
        Command::Dump(command) => command.run(&common),
        Command::Save(save) => save.run(&common),
        Command::Recall(recall) => recall.run(&common),
        Command::Get { id } => memories::get(&common, &id),
        Command::List(list) => list.run(&common),
        Command::Recategorize(recategorize) => recategorize.run(&common),
        Command::Retract(retract) => retract.run(&common),
        Command::Forget(forget) => forget.run(&common),
        Command::Move(relocation) => relocation.run(&common),
        Command::Fact(command) => command.run(&common),
        Command::Bus(command) => command.run(&common),
        Command::Librarian(command) => command.run(&common),
        Command::Passport(command) => command.run(&common),
        Command::Import(import) => import.run(&common),
        Command::Export { file } => transfer::export(&common, file.as_deref()),
        Command::Status => node::status(&common),
        Command::Id(id) => id.run(&common),
        Command::Invite(invite) => invite.run(&common),
        Command::Join(join) => join.run(&common),
        Command::Courier(command) => command.run(&common),
        Command::Backup(backup) => backup.run(&common),
        Command::Restore(restore) => restore.run(&common),
        Command::Tenant(command) => command.run(&common),
        Command::Peer(command) => command.run(&common),
        Command::Token(command) => command.run(&common),
        Command::Model(command) => command.run(&common),
    }
}

pub fn main() -> ExitCode {
    let Cli { command, common } = Cli::parse();
    start_log(&command, &common);
    match run(command, common) {
        Ok(()) => ExitCode::SUCCESS,
        // The reader has seen enough, as with `| head`.
        Err(error)
            if error
                .downcast_ref::<output::Unwritten>()
                .is_some_and(|it| it.0.kind() == ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            output::note(&format!("error: {error:#}"));
            if error.is::<Usage>() { ExitCode::from(2) } else { ExitCode::FAILURE }
        }
    }
}

fn start_log(command: &Command, common: &Common) {
    let serve = match command {
        Command::Serve(serve) | Command::Start(daemon::Start { foreground: true, serve }) => Some(serve),
        _ => None,
    };
    let is_serving = serve.is_some() || matches!(command, Command::Gate(_));
    let file = serve.and_then(|_| crate::node::log::writer(&common.home().ok()?.dir));
    let file = file.map(|file| {
        tracing_subscriber::fmt::layer().with_writer(file).with_target(false).log_internal_errors(false)
    });
    let usual = if is_serving { Level::INFO } else { Level::WARN };
    let level = std::env::var("MNEMO_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(usual);
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    let lines = if is_serving { lines.boxed() } else { lines.without_time().with_level(false).boxed() };
    tracing_subscriber::registry()
        .with(serve.is_none_or(|it| !it.no_console).then_some(lines))
        .with(file)
        .with(Targets::new().with_target("mnemo", level))
        .init();
}
