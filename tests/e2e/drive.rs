//! Mounted drives. They need root.

use std::path::{Path, PathBuf};
use std::process::Command;

pub struct Drive {
    mount: PathBuf,
    device: Option<String>,
}

/// The standard output of a shell command that must succeed. `args` are its `$1`, `$2`…
#[track_caller]
pub fn shell(script: &str, args: &[&str]) -> String {
    let output =
        Command::new("bash").args(["-euo", "pipefail", "-c", script, "bash"]).args(args).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
}

impl Drive {
    pub fn in_memory(mount: &Path, megabytes: u32) -> Self {
        shell(
            &format!(r#"mkdir -p "$1"; mount -t tmpfs -o size={megabytes}m tmpfs "$1""#),
            &[mount.to_str().unwrap()],
        );
        Self { mount: mount.into(), device: None }
    }

    /// Plugs in the exFAT volume in the file `image`, which is made if need be.
    pub fn exfat(image: &str, mount: &str) -> Self {
        shell(r#"[[ -e $1 ]] || { truncate -s 64M "$1"; mkfs.exfat "$1"; }"#, &[image]);
        let device = shell(r#"losetup --find --show "$1""#, &[image]);
        let drive = Self { mount: mount.into(), device: Some(device.clone()) };
        shell(r#"mkdir -p "$2"; mount.exfat-fuse "$1" "$2" </dev/null &>/dev/null"#, &[&device, mount]);
        drive
    }
}

impl Drop for Drive {
    fn drop(&mut self) {
        _ = Command::new("umount").arg("--lazy").arg(&self.mount).status();
        _ = self.device.as_ref().map(|device| Command::new("losetup").args(["--detach", device]).status());
    }
}
