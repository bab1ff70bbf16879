//! Starts a home's node in the background, for a door that needs one to be running.

use std::fs::File;
use std::net::SocketAddr;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use super::Home;
use super::locks::running_at;

const PATIENCE: Duration = Duration::from_secs(60);
/// Another process may have started a node a moment earlier, which then wins.
const RIVAL_PATIENCE: Duration = Duration::from_millis(300);

/// `flags` are those of `serve`.
pub fn ensure_running(home: &Home, flags: &[String]) -> Result<SocketAddr> {
    if let Some(address) = running_at(home)? {
        return Ok(address);
    }
    // Only what keeps it from starting, or a crash, is written here.
    let path = home.dir.join("run/stderr");
    _ = std::fs::remove_file(&path);
    let log = File::options().create(true).append(true).open(&path)?;
    let mut command = Command::new(std::env::current_exe()?);
    command
        .arg("--home")
        .arg(std::path::absolute(&home.dir)?)
        .args(["serve", "--no-console"])
        .args(flags)
        .env_remove("MNEMO_AUTH_TOKEN");
    // In a group of its own, it outlives the host that caused it to start.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    #[cfg(windows)]
    std::os::windows::process::CommandExt::creation_flags(&mut command, 0x0800_0200);
    let mut child = command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(log)
        .spawn()
        .context("cannot start the node")?;
    let (waiter, mut deadline) = (std::thread::spawn(move || child.wait()), Instant::now() + PATIENCE);
    while Instant::now() < deadline {
        if let Some(address) = running_at(home)? {
            return Ok(address);
        }
        if waiter.is_finished() {
            deadline = deadline.min(Instant::now() + RIVAL_PATIENCE);
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    bail!(
        "the node did not start: {}",
        std::fs::read_to_string(&path)?.lines().next_back().unwrap_or("it gave no reason")
    )
}
