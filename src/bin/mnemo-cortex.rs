//! The name by which scripts written for Mnemo Cortex call it. It runs the `mnemo` beside it.

use std::process::{Command, ExitCode};

fn main() -> std::io::Result<ExitCode> {
    let program = std::env::current_exe()?.with_file_name(format!("mnemo{}", std::env::consts::EXE_SUFFIX));
    let mut command = Command::new(program);
    command.args(std::env::args_os().skip(1));
    #[cfg(unix)]
    return Err(std::os::unix::process::CommandExt::exec(&mut command));
    #[cfg(not(unix))]
    Ok(ExitCode::from(command.status()?.code().unwrap_or(1) as u8))
}
