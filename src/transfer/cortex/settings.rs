//! `agentb.yaml`: the settings and tokens that still apply.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use toml_edit::{ArrayOfTables, Item, Table};

use crate::input::expanded;
use crate::input::from_yaml;
use crate::llm::Provider;
use crate::node::{Home, create_private_dir};
use crate::transfer::source::text_of;

const USUAL_PLACES: [&str; 4] =
    ["agentb.yaml", "agentb.yml", "~/.config/agentb/agentb.yaml", "/etc/agentb/agentb.yaml"];
const WITHOUT_LIKE: [&str; 6] = ["embedding", "ranking", "dedup", "expansion", "classification", "personas"];

#[derive(Default)]
pub struct Settings {
    pub file: Option<PathBuf>,
    yaml: Value,
}

/// What became of each setting, in words.
#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Taken {
    pub taken: Vec<String>,
    pub left: Vec<String>,
}

fn variable(value: &Value) -> Option<&str> {
    value.as_str()?.strip_prefix("${")?.strip_suffix('}')
}

/// None if it is blank, or names a variable that is not set.
fn resolved(value: &Value) -> Option<String> {
    let text = value.as_str().map(str::to_owned).or(value.as_number().map(ToString::to_string));
    variable(value).map_or(text, |name| std::env::var(name).ok()).filter(|text| !text.trim().is_empty())
}

impl Settings {
    pub(super) fn find(dir: &Path, given: Option<PathBuf>) -> Result<Self> {
        let read = |file: PathBuf| {
            let yaml = text_of(&file)
                .and_then(|text| from_yaml(&text))
                .with_context(|| format!("cannot read {}", file.display()))?;
            Ok(Self { file: Some(file), yaml })
        };
        if let Some(file) =
            given.or([dir.join("agentb.yaml"), dir.join("agentb.yml")].into_iter().find(|it| it.exists()))
        {
            return read(file);
        }
        let mut places = std::env::var_os("AGENTB_CONFIG")
            .map(PathBuf::from)
            .into_iter()
            .chain(USUAL_PLACES.map(expanded));
        Ok(places
            .find(|it| it.exists())
            .map(read)
            .transpose()?
            .filter(|it| it.is_of(dir))
            .unwrap_or_default())
    }

    pub(super) fn is_of(&self, dir: &Path) -> bool {
        let own = expanded(resolved(&self.yaml["data_dir"]).unwrap_or("~/.agentb".into())).canonicalize();
        own.is_ok_and(|own| dir.canonicalize().is_ok_and(|dir| dir == own))
    }

    fn agents(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.yaml["agents"].as_object().into_iter().flatten()
    }

    pub(super) fn moved_stores(&self) -> impl Iterator<Item = (String, PathBuf)> {
        self.agents().filter_map(|(agent, it)| Some((agent.clone(), expanded(resolved(&it["data_dir"])?))))
    }

    /// Gives `issue` each token as a body for `POST /tokens`. A key that `config.toml` already sets is left as it is.
    pub fn apply(&self, home: &Home, issue: impl Fn(&Value) -> Result<()>) -> Result<Taken> {
        let (server, mut report) = (&self.yaml["server"], Taken::default());
        let scoped = server["scoped_tokens"].as_array().into_iter().flatten().map(|it| {
            let (agent, routes) = (it["agent_id"].as_str().unwrap_or_default(), it["endpoints"].as_array().cloned().unwrap_or_default());
            let body = json!({"agent_id": agent, "routes": routes, "read_only": self.yaml["agents"][agent]["read_only"] == true});
            (format!("the token of {agent}"), &it["token"], body)
        });
        let master = Some(&server["auth_token"]).filter(|it| !it.is_null() && *it != "");
        let master = master.map(|it| {
            (
                "the master token, for the agent routes of the shared tenant".to_owned(),
                it,
                json!({"agent_id": "default", "any_agent": true}),
            )
        });
        if master.is_none() && self.file.is_some() {
            report
                .left
                .push("access without a token: set http.trust_loopback, or give clients tokens".into());
        }
        for (what, secret, mut body) in master.into_iter().chain(scoped) {
            body["token"] = json!(resolved(secret));
            match resolved(secret)
                .context("it is blank, or its variable is not set")
                .and_then(|_| issue(&body))
            {
                Ok(()) => report.taken.push(what),
                Err(error) => report.left.push(format!("{what}: {error:#}")),
            }
        }

        let port =
            resolved(&server["port"]).and_then(|port| port.parse::<u16>().ok()).filter(|port| *port != 50001);
        let simple = [
            ("http", "address", port.map(|port| toml_edit::value(format!("127.0.0.1:{port}")))),
            ("dream", "analyst", self.yaml["analysis"]["enabled"].as_bool().map(toml_edit::value)),
            ("dream", "muse", self.yaml["muse"]["enabled"].as_bool().map(toml_edit::value)),
            (
                "llm",
                "providers",
                home.config
                    .llm
                    .providers
                    .is_empty()
                    .then(|| self.providers(home, &mut report))
                    .transpose()?
                    .flatten(),
            ),
        ];
        home.edit_config(|config| {
            for (table, key, value) in
                simple.into_iter().filter_map(|(table, key, value)| Some((table, key, value?)))
            {
                if config.entry(table).or_insert(toml_edit::table()).get(key).is_none() {
                    config[table][key] = value;
                    report.taken.push(format!("{table}.{key}"));
                }
            }
        })?;

        let is_open =
            resolved(&server["host"]).is_none_or(|host| !["127.0.0.1", "localhost", "::1"].contains(&&*host));
        report.left.extend((is_open && self.file.is_some()).then(|| {
            "listening beyond this machine: set http.address if clients call from elsewhere".into()
        }));
        let read_only = self.agents().filter(|(_, it)| it["read_only"] == true);
        report.left.extend(read_only.map(|(agent, _)| format!("read_only of {agent}, which holds only for its own token: `mnemo token create --read-only` makes one")));
        report.left.extend(
            WITHOUT_LIKE
                .into_iter()
                .filter(|key| !self.yaml[key].is_null())
                .map(|key| format!("the settings under `{key}`")),
        );
        Ok(report)
    }

    fn providers(&self, home: &Home, report: &mut Taken) -> Result<Option<Item>> {
        let (reasoning, mut all) = (&self.yaml["reasoning"], ArrayOfTables::new());
        let old = [reasoning.get("primary").unwrap_or(reasoning)]
            .into_iter()
            .chain(reasoning["fallbacks"].as_array().into_iter().flatten());
        for (old, model) in old.filter_map(|old| Some((old, resolved(&old["model"])?))) {
            let mut table = Table::from_iter([
                ("provider", resolved(&old["provider"]).unwrap_or("ollama".into())),
                ("model", model.clone()),
            ]);
            table.extend(resolved(&old["api_base"]).map(|url| ("url", url)));
            table.extend(variable(&old["api_key"]).map(|name| ("key_env", name)));
            let Some(provider) = toml::from_str::<Provider>(&table.to_string())
                .ok()
                .filter(|it| crate::llm::Endpoint::new(it, &home.dir).is_ok())
            else {
                report.left.push(format!("the provider of {model}, whose name or address is not known"));
                continue;
            };
            if let Some(key) = resolved(&old["api_key"]).filter(|_| provider.key_env.is_none()) {
                create_private_dir(&home.dir.join("keys"))?;
                mnemo_sync::replace_file(&provider.key_path(&home.dir), key.as_bytes())?;
            }
            all.push(table);
        }
        Ok((!all.is_empty()).then(|| all.into()))
    }
}
