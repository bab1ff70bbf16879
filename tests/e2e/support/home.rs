//! A temporary home, and the commands that run on it.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub struct Home {
    root: TempDir,
    pub dir: PathBuf,
    pub env: BTreeMap<&'static str, String>,
    /// A program and its arguments, through which every command runs.
    pub launcher: Vec<String>,
}

impl Home {
    /// Keywords only, and nothing beyond loopback.
    pub fn new() -> Self {
        let root = TempDir::new().unwrap();
        let env = [
            ("MNEMO_EMBEDDER", "none"),
            ("MNEMO_OFFLINE", "1"),
            ("MNEMO_DISCOVERY", "off"),
            ("MNEMO_HTTP", "127.0.0.1:0"),
            ("MNEMO_SYNC", "127.0.0.1:0"),
            ("MNEMO_MODEL_DIR", root.path().join("models").to_str().unwrap()),
            ("HOME", root.path().to_str().unwrap()),
            ("TZ", "UTC"),
            ("DBUS_SESSION_BUS_ADDRESS", "unix:path=/nonexistent"),
        ]
        .map(|(name, value)| (name, value.to_owned()));
        Self { dir: root.path().join("home"), root, env: env.into(), launcher: Vec::new() }
    }

    pub fn named(name: &str) -> Self {
        let home = Self::new();
        home.configure(&format!("name = \"{name}\""));
        home
    }

    /// Uses the real model, which is downloaded once into the build directory.
    pub fn with_real_model(mut self) -> Self {
        self.env.retain(|name, _| !["MNEMO_EMBEDDER", "MNEMO_OFFLINE"].contains(name));
        self.env.insert("MNEMO_MODEL_DIR", format!("{}/models", env!("CARGO_TARGET_TMPDIR")));
        self.run(&["model", "fetch"]);
        self
    }

    pub fn configure(&self, toml: &str) {
        std::fs::create_dir_all(&self.dir).unwrap();
        std::fs::write(self.dir.join("config.toml"), toml).unwrap();
    }

    /// A path beside the home.
    pub fn path(&self, name: &str) -> String {
        self.root.path().join(name).to_str().unwrap().to_owned()
    }

    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        std::fs::write(self.path(name), content).unwrap();
        self.path(name)
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut words = self.launcher.iter().map(String::as_str).chain([env!("CARGO_BIN_EXE_mnemo")]);
        let mut command = Command::new(words.next().unwrap());
        for (name, _) in std::env::vars().filter(|(name, _)| {
            ["MNEMO_", "XDG_", "CLAUDE_", "CODEX_", "OPENCLAW_", "BRAIN_", "WIKI_", "GIT_"]
                .iter()
                .any(|it| name.starts_with(it))
        }) {
            command.env_remove(name);
        }
        command
            .args(words)
            .args(args)
            .envs(&self.env)
            .env("MNEMO_HOME", &self.dir)
            .current_dir(self.root.path());
        command
    }

    pub fn pipe(&self, args: &[&str], input: &str) -> Output {
        let mut command = self.command(args);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        child.wait_with_output().unwrap()
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    pub fn run(&self, args: &[&str]) -> String {
        let output = self.pipe(args, "");
        assert!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
    }

    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.run(&[&["--json"], args].concat())).unwrap()
    }

    /// Runs a command that must fail, with `cause` in its error.
    #[track_caller]
    pub fn refuses(&self, args: &[&str], cause: &str) {
        let output = self.pipe(args, "");
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && error.contains(cause), "{args:?}: {error}");
    }

    /// Imports `note 0`, `note 1`…
    pub fn import_lines(&self, count: usize) {
        let lines: String = (0..count).map(|n| format!("{{\"summary\": \"note {n}\"}}\n")).collect();
        self.run(&["import", &self.file("lines", lines)]);
    }

    /// Whether any file of the home holds `text`.
    pub fn holds(&self, text: &str) -> bool {
        let holds = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).contains(text);
        files_under(&self.dir).into_iter().any(|path| std::fs::read(path).is_ok_and(holds))
    }

    /// Replaces all of this home with a copy of `other`.
    pub fn copy_from(&self, other: &Self) {
        _ = std::fs::remove_dir_all(&self.dir);
        for path in files_under(&other.dir) {
            let copy = self.dir.join(path.strip_prefix(&other.dir).unwrap());
            std::fs::create_dir_all(copy.parent().unwrap()).unwrap();
            std::fs::copy(path, copy).unwrap();
        }
    }
}

pub fn files_under(dir: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}
