//! `start`, `stop`, `logs`, `ui` and `service`.

use std::collections::BTreeMap;
use std::io::{Seek, SeekFrom, Write};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::Common;
use super::node::Serve;
use super::output::Unwritten;
use crate::client::Client;
use crate::node::{Home, access, ensure_running, log, running_at};
use crate::service::{Manager, Service};

const LOOK_AGAIN: Duration = Duration::from_millis(250);

#[derive(Args)]
pub struct Start {
    /// Stay in the foreground, as `serve` does
    #[arg(long, short)]
    pub foreground: bool,
    #[command(flatten)]
    pub serve: Serve,
}

#[derive(Args)]
pub struct Logs {
    #[arg(long, short = 'n', default_value_t = 50)]
    lines: usize,
    /// Go on printing what is added
    #[arg(long, short, conflicts_with = "json")]
    follow: bool,
}

#[derive(Args)]
pub struct Ui {
    /// Only print the address, which signs one browser in
    #[arg(long)]
    no_open: bool,
}

#[derive(Subcommand)]
pub enum ServiceCommand {
    /// Run the node now, and whenever you log in
    Install {
        /// Show the file and the commands, and change nothing
        #[arg(long)]
        dry_run: bool,
        /// [default: this system's]
        #[arg(long)]
        manager: Option<Manager>,
    },
    /// Stop it, and remove the service. No data is touched
    Uninstall,
}

impl Start {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        if self.foreground {
            return self.serve.run(common);
        }
        let home = common.home()?;
        let (was_running, address) =
            (running_at(&home)?.is_some(), ensure_running(&home, &self.serve.flags())?);
        let said = if was_running { "already running" } else { "running" };
        common.show_value(&json!({"http": address, "started": !was_running}), |_| {
            format!("The node is {said} at http://{address}.")
        })
    }
}

/// Returns once the node has closed its stores, and says whether one ran.
pub(super) fn stop_node(common: &Common) -> Result<bool> {
    let home = Home::without_settings(common.home.clone())?;
    let Some(address) = running_at(&home)? else { return Ok(false) };
    Client::remote(&format!("http://{address}"), home.token.clone()).post("/shutdown", &json!({}))?;
    while running_at(&home)? == Some(address) {
        std::thread::sleep(LOOK_AGAIN / 50);
    }
    access(&home).map(|_| true)
}

pub(super) fn stop(common: &Common) -> Result<()> {
    let stopped = stop_node(common)?;
    common.show_value(&json!({"stopped": stopped}), |_| {
        if stopped { "Stopped." } else { "No node was running." }.into()
    })
}

impl Logs {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let (home, mut lines, mut read) =
            (Home::without_settings(common.home.clone())?, Vec::new(), BTreeMap::new());
        for file in log::files(&home.dir) {
            let bytes = std::fs::read(&file)?;
            lines.extend(String::from_utf8_lossy(&bytes).lines().map(str::to_owned));
            lines.drain(..lines.len().saturating_sub(self.lines));
            read.insert(file, bytes.len() as u64);
        }
        common.show_value(&json!({"lines": lines}), |_| lines.join("\n"))?;
        while let Some(()) = self.follow.then(|| std::thread::sleep(LOOK_AGAIN)) {
            let Some(path) = log::files(&home.dir).pop() else { continue };
            let (mut file, at) = (std::fs::File::open(&path)?, read.entry(path).or_default());
            file.seek(SeekFrom::Start(*at))?;
            *at += std::io::copy(&mut file, &mut std::io::stdout()).map_err(Unwritten)?;
            std::io::stdout().flush().map_err(Unwritten)?;
        }
        Ok(())
    }
}

impl Ui {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let address = running_at(&common.home()?)?
            .context("the dashboard needs a running node; run `mnemo start` first")?;
        let answer: Value = common.connect()?.post("/sign-in", &json!({}))?.read()?;
        let url = format!("http://{address}{}", answer["path"].as_str().unwrap_or_default());
        common.show_value(&json!({"url": url}), |_| url.clone())?;
        if self.no_open || common.json || open::that_detached(&url).is_err() {
            common.remark("Open that address within two minutes. It works once.");
        }
        Ok(())
    }
}

pub(super) fn service(common: &Common, manager: Option<Manager>) -> Result<Service> {
    let (program, home) = (std::env::current_exe()?, std::path::absolute(common.home()?.dir)?);
    manager.unwrap_or_default().service(
        &program.to_string_lossy(),
        &home.to_string_lossy(),
        &Vec::from_iter(super::setup::passed_on()),
    )
}

impl ServiceCommand {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let Self::Install { dry_run, manager } = self else {
            let removed = service(common, None)?.uninstall();
            return common.show_value(&json!({"removed": removed}), |_| {
                if removed { "The service is removed." } else { "No service was installed." }.into()
            });
        };
        let service = service(common, manager)?;
        if dry_run {
            let commands =
                String::from_iter(service.start.iter().map(|words| format!("\n{}", words.join(" "))));
            return common.show_value(&service, |it| {
                format!("Would write {}:\n\n{}\nand run:{commands}", it.file.display(), it.content)
            });
        }
        let was_running = stop_node(common)?;
        service.uninstall();
        service.install().inspect_err(|_| _ = was_running.then(|| ensure_running(&common.home()?, &[])))?;
        common.show_value(&service, |it| {
            format!("Installed {}, and started the node. `mnemo health` checks it.", it.file.display())
        })
    }
}
