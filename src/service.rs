//! Has the system run the node for this user: by systemd, launchd or the Windows task scheduler. None needs an administrator.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use quick_xml::escape::escape;
use serde::{Deserialize, Serialize};

const NAME: &str = "mnemo";

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Manager {
    Systemd,
    Launchd,
    Windows,
}

#[derive(Serialize, Deserialize)]
pub struct Service {
    pub file: PathBuf,
    pub content: String,
    pub start: Vec<Vec<String>>,
    pub stop: Vec<Vec<String>>,
    /// It succeeds if the manager knows the service.
    pub query: Vec<String>,
}

impl Default for Manager {
    fn default() -> Self {
        match std::env::consts::OS {
            "macos" => Self::Launchd,
            "windows" => Self::Windows,
            _ => Self::Systemd,
        }
    }
}

/// systemd expands `%` everywhere, and reads C escapes within quotes.
fn for_systemd(word: &str) -> String {
    format!("\"{}\"", word.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n").replace('%', "%%"))
}

impl Manager {
    /// `env` does not reach a Windows task, which has the user's own.
    pub fn service(self, program: &str, home: &str, env: &[(String, String)]) -> Result<Service> {
        let (dirs, words) = (
            directories::BaseDirs::new().context("this user has no home directory")?,
            [program, "serve", "--home", home, "--no-console"],
        );
        let (file, content, start, stop, query): (_, _, &[&str], &[&str], _) = match self {
            Self::Systemd => {
                let command = Vec::from_iter((0..).zip(words).map(|(at, word)| {
                    if at == 0 { for_systemd(word) } else { for_systemd(word).replace('$', "$$") }
                }))
                .join(" ");
                let env = String::from_iter(env.iter().map(|(name, value)| {
                    format!("Environment={}\n", for_systemd(&format!("{name}={value}")))
                }));
                let unit = format!(
                    "[Unit]\nDescription=mnemo, memory for AI agents\n\n[Service]\nExecStart={command}\n{env}Restart=on-failure\nRestartSec=5\n\n[Install]\nWantedBy=default.target\n"
                );
                let start = &[
                    "systemctl --user daemon-reload",
                    "systemctl --user enable NAME",
                    "systemctl --user restart NAME",
                ];
                (
                    dirs.config_dir().join("systemd/user/mnemo.service"),
                    unit,
                    start,
                    &["systemctl --user disable --now NAME"],
                    "systemctl --user is-active NAME",
                )
            }
            Self::Launchd => {
                let words = String::from_iter(words.map(|word| format!("<string>{}</string>", escape(word))));
                let env = String::from_iter(
                    env.iter()
                        .map(|(name, value)| format!("<key>{name}</key><string>{}</string>", escape(value))),
                );
                let list = format!(
                    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<plist version=\"1.0\"><dict>\n<key>Label</key><string>{NAME}</string>\n\
                    <key>ProgramArguments</key><array>{words}</array>\n<key>EnvironmentVariables</key><dict>{env}</dict>\n<key>RunAtLoad</key><true/>\n\
                    <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>\n</dict></plist>\n"
                );
                (
                    dirs.home_dir().join("Library/LaunchAgents/mnemo.plist"),
                    list,
                    &["launchctl load -w FILE"],
                    &["launchctl unload -w FILE"],
                    "launchctl list NAME",
                )
            }
            Self::Windows => {
                let (user, home) =
                    (std::env::var("USERNAME").unwrap_or_default(), home.trim_end_matches('\\'));
                let task = format!(
                    "<Task version=\"1.2\" xmlns=\"http://schemas.microsoft.com/windows/2004/02/mit/task\">\n\
                    <Triggers><LogonTrigger><UserId>{}</UserId></LogonTrigger></Triggers>\n\
                    <Settings><DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries><StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>\
                    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit></Settings>\n\
                    <Actions><Exec><Command>\"{}\"</Command><Arguments>start --home \"{}\"</Arguments></Exec></Actions>\n</Task>\n",
                    escape(user),
                    escape(program),
                    escape(home)
                );
                let start = &["schtasks /Create /F /TN NAME /XML FILE", "schtasks /Run /TN NAME"];
                (
                    dirs.config_local_dir().join("mnemo/task.xml"),
                    task,
                    start,
                    &["schtasks /Delete /F /TN NAME"],
                    "schtasks /Query /TN NAME",
                )
            }
        };
        let command = |line: &&str| {
            Vec::from_iter(line.split(' ').map(|word| {
                if word == "FILE" { file.display().to_string() } else { word.replace("NAME", NAME) }
            }))
        };
        Ok(Service {
            start: start.iter().map(command).collect(),
            stop: stop.iter().map(command).collect(),
            query: command(&query),
            file,
            content,
        })
    }
}

pub fn run(words: &[String]) -> Result<()> {
    let output = Command::new(&words[0])
        .args(&words[1..])
        .stdin(Stdio::null())
        .output()
        .with_context(|| format!("cannot run {}", words[0]))?;
    ensure!(
        output.status.success(),
        "`{}` failed: {}",
        words.join(" "),
        String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).trim()
    );
    Ok(())
}

impl Service {
    pub fn install(&self) -> Result<()> {
        std::fs::create_dir_all(self.file.parent().unwrap_or(&self.file))?;
        mnemo_sync::replace_file(&self.file, self.content.as_bytes())?;
        self.start.iter().try_for_each(|words| run(words)).with_context(|| {
            format!(
                "{} is written, but not started; `mnemo start` needs no service manager",
                self.file.display()
            )
        })
    }

    /// Returns whether there was one.
    pub fn uninstall(&self) -> bool {
        self.stop.iter().filter(|_| self.file.exists()).for_each(|words| _ = run(words));
        std::fs::remove_file(&self.file).is_ok()
    }
}
