//! `init`: asks for the few settings that have no default, tries them, and writes them.

use std::io::IsTerminal;

use anyhow::{Context, Result, ensure};
use clap::Args;
use mnemo_crypto::Card;
use serde_json::json;
use toml_edit::{ArrayOfTables, DocumentMut, Table, value};

use super::output::note;
use super::{Common, Usage};
use crate::input::read_text;
use crate::llm::{Endpoint, Provider, Service};
use crate::node::{Home, create_private_dir};

#[derive(Args)]
pub struct Init {
    /// What other nodes call this one
    #[arg(long)]
    name: Option<String>,
    /// ollama, openai (also for servers that speak its format), openrouter, anthropic or google
    #[arg(long, requires = "model")]
    provider: Option<Service>,
    #[arg(long, requires = "provider")]
    model: Option<String>,
    /// The provider's address, if it is not the usual one
    #[arg(long, requires = "provider")]
    url: Option<String>,
    /// Read the provider's key from standard input, and keep it in the home
    #[arg(long, requires = "provider")]
    key_stdin: bool,
    /// Add the provider after those that are configured, not before
    #[arg(long, requires = "provider")]
    fallback: bool,
    /// Do not try the provider
    #[arg(long)]
    no_check: bool,
    /// Ask nothing, and print JSON
    #[arg(long, short, alias = "non-interactive")]
    yes: bool,
}

/// None for an empty answer.
fn ask(question: &str) -> Result<Option<String>> {
    note(question);
    let answer = std::io::stdin().lines().next().context("nothing was changed")??;
    Ok(Some(answer.trim().to_owned()).filter(|answer| !answer.is_empty()))
}

impl Init {
    /// Returns the key, if one was typed.
    fn interview(&mut self, home: &Home) -> Result<Option<String>> {
        self.name = ask(&format!("What is this machine called? [{}]", home.config.name))?;
        if let Some(name) = &self.name {
            Card::new(&home.identity()?.0, name)?;
        }
        note("An LLM is optional: it makes better notes and dreams. A hosted one is sent your memories.");
        while let Some(answer) =
            ask("Which provider: ollama, openai, openrouter, anthropic or google? [no change]")?
        {
            self.provider = answer.parse().inspect_err(|choices: &String| note(choices)).ok();
            if self.provider.is_some() || answer == "none" {
                break;
            }
        }
        let Some(provider) = self.provider else { return Ok(None) };
        self.model = Some(ask("Which model?")?.context("a provider needs a model; nothing was changed")?);
        self.url = ask("At which address? [the usual one]")?;
        let key = (provider != Service::Ollama).then(|| {
            rpassword::prompt_password("Its key, which stays on this machine [from the environment]: ")
        });
        Ok(key.transpose()?.filter(|key| !key.trim().is_empty()))
    }

    pub(super) fn run(mut self, common: &Common) -> Result<()> {
        let (home, is_told) = (common.home()?, self.name.is_some() || self.provider.is_some());
        let asks = !self.yes && !common.json && !is_told;
        ensure!(
            !asks || std::io::stdin().is_terminal(),
            Usage("there is no terminal to ask on; give --yes, and the settings as options")
        );
        let key = if asks {
            self.interview(&home)?
        } else {
            self.key_stdin.then(|| read_text(std::io::stdin())).transpose()?
        };

        let path = home.dir.join("config.toml");
        let mut config: DocumentMut = read_text(std::fs::File::open(&path)?)?.parse()?;
        if let Some(name) = &self.name {
            Card::new(&home.identity()?.0, name)?;
            config["name"] = value(name);
        }
        if let Some((service, model)) = self.provider.zip(self.model.as_ref()) {
            let mut table = Table::from_iter([("provider", service.to_string()), ("model", model.clone())]);
            table.extend(self.url.iter().map(|url| ("url", url)));
            self.try_out(&home, toml::from_str(&table.to_string())?, key)?;
            add_provider(&mut config, table, self.fallback)?;
        }
        mnemo_sync::replace_file(&path, config.to_string().as_bytes())?;

        let config = Home::config_in(&home.dir)?;
        let providers =
            Vec::from_iter(config.llm.providers.iter().map(|it| format!("{}/{}", it.provider, it.model)));
        let is_running = common.connect()?.is_remote();
        let report = json!({"home": home.dir, "config": path, "name": config.name, "providers": providers, "restart_needed": is_running});
        let llm = if providers.is_empty() { "no LLM".to_owned() } else { providers.join(", then ") };
        let next = if is_running {
            "Restart the node to use this."
        } else {
            "Next: `mnemo setup HOST` connects an agent."
        };
        Common { json: common.json || self.yes, ..common.clone() }
            .show_value(&report, |_| format!("This is {}, with {llm}. {next}", config.name))
    }

    /// A key is kept only once it has worked.
    fn try_out(&self, home: &Home, provider: Provider, key: Option<String>) -> Result<()> {
        let (path, mut trial) = (provider.key_path(&home.dir), provider);
        let draft = key.map(|key| {
            ensure!(!key.trim().is_empty(), "the key is empty");
            create_private_dir(&home.dir.join("keys"))?;
            let draft = tempfile::NamedTempFile::new_in(home.dir.join("keys"))?;
            std::fs::write(&draft, key.trim())?;
            Ok(draft)
        });
        let draft = draft.transpose()?;
        trial.key_file = draft.as_ref().map(|draft| draft.path().to_owned());
        let endpoint = Endpoint::new(&trial, &home.dir)?;
        if !self.no_check {
            endpoint.check().with_context(|| {
                format!("cannot use {}, so nothing was changed (--no-check adds it anyway)", endpoint.name)
            })?;
        }
        Ok(draft.map(|draft| draft.persist(path)).transpose().map(drop)?)
    }
}

fn add_provider(config: &mut DocumentMut, provider: Table, is_fallback: bool) -> Result<()> {
    let mut hidden = Table::new();
    hidden.set_implicit(true);
    let llm = config
        .entry("llm")
        .or_insert(hidden.into())
        .as_table_mut()
        .context("write `llm` in config.toml as a [llm] table")?;
    let held = llm.remove("providers").and_then(|held| held.into_array_of_tables().ok()).unwrap_or_default();
    let is_same = |held: &Table| {
        ["provider", "model", "url"].iter().all(|key| {
            held.get(key).and_then(|it| it.as_str()) == provider.get(key).and_then(|it| it.as_str())
        })
    };
    let (same, mut all): (Vec<_>, Vec<_>) = held.into_iter().partition(is_same);
    all.insert(if is_fallback { all.len() } else { 0 }, same.into_iter().next().unwrap_or(provider));
    all.iter_mut().for_each(|table| table.set_position(None));
    llm.insert("providers", ArrayOfTables::from_iter(all).into());
    Ok(())
}
