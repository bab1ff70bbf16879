//! The user's own `git`, run with no shell, no prompt and a time limit.

use std::io::{Read, Seek};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

const PATIENCE: Duration = Duration::from_secs(20);

/// Its standard output.
pub fn run(dir: &Path, args: &[&str]) -> Result<Vec<u8>> {
    // Files, because a pipe that nobody reads would fill.
    let (mut output, mut errors) = (tempfile::tempfile()?, tempfile::tempfile()?);
    let mut command = Command::new("git");
    command
        .current_dir(dir)
        .arg("--literal-pathspecs")
        .args(args)
        .env("GIT_TERMINAL_PROMPT", "0")
        .stdin(Stdio::null());
    let child =
        command.stdout(output.try_clone()?).stderr(errors.try_clone()?).spawn().context("cannot run git")?;
    let status = crate::process::finish(child, PATIENCE, || false).context("git is stuck")?;
    let (succeeded, mut bytes) = (status.success(), Vec::new());
    let file = if succeeded { &mut output } else { &mut errors };
    file.rewind().and_then(|()| file.read_to_end(&mut bytes))?;
    let mut complaint = if succeeded { String::new() } else { String::from_utf8_lossy(&bytes).into_owned() };
    crate::redact::redact(&mut complaint);
    ensure!(succeeded, "git says: {}", crate::text::one_line(&complaint, 300));
    Ok(bytes)
}

/// As [`run`], for a command that commits. It names mnemo as the author where git knows nobody.
pub fn run_as_author(dir: &Path, args: &[&str]) -> Result<Vec<u8>> {
    let stand_in = ["-c", "user.name=mnemo", "-c", "user.email=mnemo@localhost"];
    run(dir, &[if run(dir, &["config", "user.email"]).is_ok() { &[][..] } else { &stand_in }, args].concat())
}

pub fn is_repository(dir: &Path) -> bool {
    run(dir, &["rev-parse", "--git-dir"]).is_ok()
}

fn has_upstream(dir: &Path) -> bool {
    run(dir, &["rev-parse", "--verify", "@{upstream}"]).is_ok()
}

/// Commits these files only, whatever else is staged.
pub fn commit(dir: &Path, files: &[&str], message: &str) -> Result<()> {
    if !files.is_empty() && !run(dir, &[&["status", "--porcelain", "--"], files].concat())?.is_empty() {
        run(dir, &[&["add", "--"], files].concat())?;
        run_as_author(dir, &[&["commit", "--quiet", "--message", message, "--"], files].concat())?;
    }
    Ok(())
}

/// A merge that would need a person is undone.
pub fn pull(dir: &Path) -> Result<()> {
    if has_upstream(dir) {
        ensure!(run(dir, &["rev-parse", "--verify", "MERGE_HEAD"]).is_err(), "a merge is under way in it");
        run_as_author(dir, &["pull", "--quiet", "--no-rebase", "--no-edit"])
            .inspect_err(|_| _ = run(dir, &["merge", "--abort"]))?;
    }
    Ok(())
}

pub fn push(dir: &Path) -> Result<()> {
    let push = || run(dir, &["push", "--quiet"]).map(drop);
    if has_upstream(dir) { push().or_else(|_| pull(dir).and_then(|()| push())) } else { Ok(()) }
}
