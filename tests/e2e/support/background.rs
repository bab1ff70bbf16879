//! A command that runs until its test ends.

use std::process::{Child, Command, Stdio};

use super::eventually;

pub struct Background(Child);

impl Drop for Background {
    fn drop(&mut self) {
        // With whatever it has started.
        #[cfg(unix)]
        let _ = Command::new("kill").args(["-KILL", "--", &format!("-{}", self.0.id())]).output();
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

pub fn in_background(command: &mut Command, log: &str) -> Background {
    let log = std::fs::File::create(log).unwrap();
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    Background(command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap())
}

#[track_caller]
pub fn await_text(log: &str, text: &str) {
    eventually(&format!("{log} has `{text}`"), || std::fs::read_to_string(log).unwrap().contains(text));
}
