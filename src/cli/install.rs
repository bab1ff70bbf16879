//! `install`: sets a machine up from a manifest, asking nothing. Each step is a command that could be typed.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Common;
use crate::node::Config;
use crate::setup::Host;

const SECOND_NAME: &str = "mnemo-cortex";

#[derive(Args)]
pub struct Install {
    /// A TOML file; deploy/manifest.toml shows its keys
    manifest: PathBuf,
    /// Check the manifest and list the steps, and change nothing
    #[arg(long)]
    dry_run: bool,
}

/// Its paths may start with `~`, or be relative to it.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Manifest {
    bin_dir: Option<PathBuf>,
    fetch_model: bool,
    import: Vec<PathBuf>,
    hosts: Vec<String>,
    service: bool,
    /// Its keys are put in `config.toml`.
    config: toml::Table,
}

#[derive(Serialize)]
struct Step {
    step: String,
    status: &'static str,
    error: Option<String>,
}

type Work<'a> = (String, Box<dyn Fn() -> Result<()> + 'a>);

impl Install {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let mut steps = Vec::new();
        let outcome = self.plan(common).and_then(|plan| {
            let mut outcome = Ok(());
            for (step, work) in plan {
                let done = (!self.dry_run && outcome.is_ok()).then(work);
                let status = done.as_ref().map_or(if self.dry_run { "planned" } else { "skipped" }, |done| {
                    if done.is_ok() { "done" } else { "failed" }
                });
                steps.push(Step {
                    step,
                    status,
                    error: done.as_ref().and_then(|done| Some(format!("{:#}", done.as_ref().err()?))),
                });
                outcome = done.unwrap_or(outcome);
            }
            outcome
        });
        let report = json!({"ok": outcome.is_ok(), "dry_run": self.dry_run, "steps": steps, "error": outcome.as_ref().err().map(|error| format!("{error:#}"))});
        Common { json: true, ..common.clone() }.show_value(&report, |_| String::new())?;
        outcome
    }

    fn plan<'a>(&self, common: &'a Common) -> Result<Vec<Work<'a>>> {
        let read = || {
            anyhow::Ok(toml::from_str::<Manifest>(&crate::input::read_text(std::fs::File::open(
                &self.manifest,
            )?)?)?)
        };
        let manifest = read().with_context(|| format!("cannot use {}", self.manifest.display()))?;
        manifest.config.clone().try_into::<Config>().context("cannot use the manifest's [config]")?;
        let place = |path: &PathBuf| {
            std::path::absolute(self.manifest.with_file_name("").join(crate::input::expanded(path)))
        };
        let (own, mut plan) = (std::env::current_exe()?, Vec::<Work<'_>>::new());
        let program = manifest
            .bin_dir
            .as_ref()
            .map(place)
            .transpose()?
            .map_or(own.clone(), |dir| dir.join(format!("mnemo{}", std::env::consts::EXE_SUFFIX)));
        if let Some(program) = manifest.bin_dir.is_some().then(|| program.clone()) {
            plan.push((
                format!("copy the program to {}", program.display()),
                Box::new(move || copy(&own, &program)),
            ));
        }
        if let Some(config) = Some(manifest.config).filter(|config| !config.is_empty()) {
            plan.push(("write config.toml".into(), Box::new(move || configure(common, &config))));
        }
        let mut commands =
            Vec::from_iter(manifest.fetch_model.then(|| vec!["model".to_owned(), "fetch".into()]));
        for path in &manifest.import {
            ensure!(place(path)?.exists(), "{} is not there to import", path.display());
            commands.push(vec!["import".into(), place(path)?.display().to_string()]);
        }
        for host in manifest.hosts {
            ensure!(
                Host::from_str(&host, false).is_ok_and(Host::has_file),
                "`{host}` is not a host whose file `mnemo setup` edits"
            );
            commands.push(vec!["setup".into(), host]);
        }
        commands.extend(
            manifest
                .service
                .then(|| vec!["service".to_owned(), "install".into()])
                .into_iter()
                .chain([vec!["test".into()]]),
        );
        for words in commands {
            let program = program.clone();
            plan.push((
                format!("mnemo {}", words.join(" ")),
                Box::new(move || call(common, &program, &words)),
            ));
        }
        Ok(plan)
    }
}

/// Each takes its place at once, so that a program that is running can be replaced.
fn copy(own: &Path, program: &Path) -> Result<()> {
    let dir = program.parent().context("a file has a directory")?;
    std::fs::create_dir_all(dir)?;
    for name in ["mnemo", SECOND_NAME] {
        let mut draft = tempfile::NamedTempFile::new_in(dir)?;
        draft.write_all(&std::fs::read(own)?)?;
        draft.as_file().set_permissions(own.metadata()?.permissions())?;
        draft.persist(dir.join(format!("{name}{}", std::env::consts::EXE_SUFFIX)))?;
    }
    Ok(())
}

fn configure(common: &Common, given: &toml::Table) -> Result<()> {
    let given: toml_edit::DocumentMut = toml::to_string(given)?.parse()?;
    common.home()?.edit_config(|config| {
        for (name, item) in given.iter() {
            match item.as_table().zip(config.get_mut(name).and_then(toml_edit::Item::as_table_like_mut)) {
                Some((keys, held)) => {
                    keys.iter().for_each(|(key, value)| _ = held.insert(key, value.clone()))
                }
                None => config[name] = item.clone(),
            }
        }
    })
}

fn call(common: &Common, program: &Path, words: &[String]) -> Result<()> {
    let output = Command::new(program)
        .args(words)
        .env("MNEMO_HOME", common.home()?.dir)
        .stdin(Stdio::null())
        .output()?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr).trim().trim_start_matches("error: ")
    );
    Ok(())
}
