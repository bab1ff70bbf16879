//! `backup` and `restore`.

use std::fs::File;
use std::io::{BufReader, BufWriter, IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use mnemo_crypto::{Lock, Opener};
use mnemo_sync::TenantName;
use serde_json::{Value, json};

use super::Common;
use super::output::{progress_in_bytes, write_whole};
use crate::input::read_text;
use crate::node::{Access, access};

#[derive(Args)]
pub struct Backup {
    /// The file to write
    file: PathBuf,
    /// Encrypt to this age public key, in place of a passphrase (repeatable)
    #[arg(long, short, value_name = "age1…", conflicts_with = "passphrase_file")]
    recipient: Vec<String>,
    #[command(flatten)]
    passphrase: Passphrase,
}

#[derive(Args)]
pub struct Restore {
    /// The backup
    file: PathBuf,
    /// Open it with the age secret key in this file, in place of a passphrase
    #[arg(long, short, value_name = "FILE", conflicts_with = "passphrase_file")]
    identity: Option<PathBuf>,
    #[command(flatten)]
    passphrase: Passphrase,
}

#[derive(Args)]
struct Passphrase {
    /// Take the passphrase from this file's first line [default: MNEMO_PASSPHRASE, or ask]
    #[arg(long, value_name = "FILE")]
    passphrase_file: Option<PathBuf>,
}

fn text_of(path: &Path) -> Result<String> {
    File::open(path).and_then(read_text).with_context(|| format!("cannot read {}", path.display()))
}

impl Passphrase {
    fn get(&self, is_new: bool) -> Result<String> {
        let passphrase = match (&self.passphrase_file, std::env::var("MNEMO_PASSPHRASE")) {
            (Some(path), _) => text_of(path)?.lines().next().unwrap_or_default().to_owned(),
            (None, Ok(passphrase)) => passphrase,
            (None, Err(_)) if std::io::stdin().is_terminal() => {
                let typed = rpassword::prompt_password("Passphrase: ")?;
                ensure!(
                    !is_new || typed == rpassword::prompt_password("Again: ")?,
                    "the two passphrases differ"
                );
                typed
            }
            _ => bail!(
                "give --passphrase-file, MNEMO_PASSPHRASE, or {}",
                if is_new { "--recipient" } else { "--identity" }
            ),
        };
        ensure!(!passphrase.is_empty(), "the passphrase is empty");
        Ok(passphrase)
    }
}

fn listed(tenants: &[TenantName]) -> String {
    let names = Vec::from_iter(tenants.iter().map(TenantName::as_str));
    format!("the records of {}", names.join(", "))
}

impl Backup {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        ensure!(
            common.tenant.is_empty(),
            super::Usage("a backup holds every tenant; `mnemo tenant export` writes one")
        );
        let mut start = [0; 18];
        let is_other = File::open(&self.file)
            .ok()
            .filter(|_| self.file.is_file())
            .is_some_and(|mut file| file.read(&mut start).is_ok_and(|it| it > 0));
        ensure!(
            !is_other || &start == b"age-encryption.org",
            "{} exists and is no backup; choose another name",
            self.file.display()
        );
        ensure!(self.file != Path::new("-"), super::Usage("give a file's name"));
        let lock = match self.recipient.is_empty() {
            true => Lock::for_passphrase(self.passphrase.get(true)?),
            false => Lock::for_recipients(&self.recipient)?,
        };
        let (home, bar) = (common.home()?, progress_in_bytes("written"));
        let (tenants, bytes) = write_whole(&self.file, |file| {
            crate::backup::write(&home, &lock, BufWriter::new(bar.wrap_write(file)))
        })?;
        drop(bar);
        let (file, size) = (self.file.display().to_string(), indicatif::HumanBytes(bytes));
        let done = |_: &Value| {
            format!("Wrote {file} ({size}), with this node's key, its settings and {}.", listed(&tenants))
        };
        common.show_value(&json!({"file": file, "bytes": bytes, "tenants": tenants}), done)
    }
}

impl Restore {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        ensure!(common.tenant.is_empty(), super::Usage("a backup is restored whole, with every tenant"));
        let file = File::open(&self.file).with_context(|| format!("cannot read {}", self.file.display()))?;
        let opener = match &self.identity {
            Some(path) => Opener::of_identity_file(&text_of(path)?),
            None => Opener::of_passphrase(self.passphrase.get(false)?),
        };
        let home = common.home()?;
        let Access::Own(tenure) = access(&home)? else {
            bail!("this home's node is running; stop it, or give another --home")
        };
        let bar = progress_in_bytes("read");
        let restored = crate::backup::restore(&home, &tenure, &opener, BufReader::new(bar.wrap_read(file)));
        let tenants = restored.with_context(|| format!("cannot restore {}", self.file.display()))?;
        drop(bar);
        let (_, card) = common.home()?.identity()?;
        let done = |_: &Value| {
            format!("Restored {} ({}), with {}.", card.name(), card.node().short(), listed(&tenants))
        };
        common.show_value(&json!({"node": card.node(), "name": card.name(), "tenants": tenants}), done)?;
        common.remark(
            "If the node that was backed up still runs, give this one its own key with `mnemo id --renew`.",
        );
        Ok(())
    }
}
