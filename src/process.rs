//! Waits for a program that this one has started.

use std::process::{Child, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

/// It is killed after `patience`, or once the caller `gives_up`.
pub fn finish(mut child: Child, patience: Duration, gives_up: impl Fn() -> bool) -> Result<ExitStatus> {
    let began = Instant::now();
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        if began.elapsed() > patience || gives_up() {
            child.kill().and_then(|()| child.wait())?;
            bail!("it had not ended after {} seconds", began.elapsed().as_secs());
        }
        std::thread::sleep((began.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(50)));
    }
}
