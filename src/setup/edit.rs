//! Sets or removes one entry of a settings file, and keeps every other key, comment and space.

use anyhow::{Context, Result, ensure};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde_json::{Value, json};
use yaml_edit::path::YamlPath;

use super::Entry;

const NAME: &str = "mnemo";
/// Tells the hook from the user's own.
const HOOK_MARK: &str = " brief --home ";

#[derive(Clone, Copy)]
pub(super) enum Format {
    /// With comments and JSON5's looser forms.
    Json,
    Toml,
    Yaml,
}

impl Format {
    pub fn set(self, text: &str, keys: &[&str], entry: Option<&Entry>) -> Result<String> {
        let after = match self {
            Self::Json => set_in_json(text, keys, entry),
            Self::Toml => set_in_toml(text, keys[0], entry),
            Self::Yaml => set_in_yaml(text, keys[0], entry),
        }?;
        Ok(if text.contains("\r\n") { after.replace("\r\n", "\n").replace('\n', "\r\n") } else { after })
    }
}

fn input(value: Value) -> CstInputValue {
    match value {
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.into_iter().map(|(key, value)| (key, input(value))).collect())
        }
        Value::String(text) => text.into(),
        other => CstInputValue::Number(other.to_string()),
    }
}

/// None if it is missing and not to be made.
fn object_at(root: &CstRootNode, keys: &[&str], makes: bool) -> Result<Option<CstObject>> {
    let mut object = root.object_value_or_create().context("it is not a JSON object")?;
    for key in keys {
        if !makes && object.get(key).is_none() {
            return Ok(None);
        }
        object = object.object_value_or_create(key).with_context(|| format!("`{key}` is not an object"))?;
    }
    Ok(Some(object))
}

/// A JavaScript host may have cut a text in its own file inside an emoji.
fn parse_json(text: &str) -> Result<CstRootNode> {
    let mut bytes = text.as_bytes().to_vec();
    crate::input::json::mend_surrogates(&mut bytes);
    Ok(CstRootNode::parse(&String::from_utf8(bytes)?, &ParseOptions::default())?)
}

/// Sets the fields of `value`, and leaves those that the user has added.
fn merge(object: &CstObject, name: &str, value: Value) {
    match (object.object_value(name), object.get(name), value) {
        (Some(held), _, Value::Object(fields)) => {
            fields.into_iter().for_each(|(name, value)| merge(&held, &name, value))
        }
        (_, Some(held), value) => held.set_value(input(value)),
        (_, None, value) => _ = object.append(name, input(value)),
    }
}

fn set_in_json(text: &str, keys: &[&str], entry: Option<&Entry>) -> Result<String> {
    let root = parse_json(text)?;
    let Some(servers) = object_at(&root, keys, entry.is_some())? else { return Ok(text.to_owned()) };
    match entry {
        Some(entry) => merge(&servers, NAME, json!(entry)),
        None => servers.get(NAME).into_iter().for_each(|held| held.remove()),
    }
    Ok(root.to_string())
}

/// Claude Code adds what a `SessionStart` command prints to the agent's context.
pub(super) fn set_start_hook(text: &str, command: Option<&str>) -> Result<String> {
    let root = parse_json(text)?;
    let hooks = object_at(&root, &["hooks"], command.is_some())?
        .filter(|it| command.is_some() || it.get("SessionStart").is_some());
    let Some(hooks) = hooks else { return Ok(text.to_owned()) };
    let groups = hooks.array_value_or_create("SessionStart").context("`SessionStart` is not a list")?;
    for group in groups.elements() {
        let Some(list) = group.as_object().and_then(|group| group.array_value("hooks")) else { continue };
        let (own, others): (Vec<_>, Vec<_>) =
            list.elements().into_iter().partition(|hook| hook.to_string().contains(HOOK_MARK));
        if others.is_empty() && !own.is_empty() {
            group.remove()
        } else {
            own.into_iter().for_each(|hook| hook.remove())
        }
    }
    command.into_iter().for_each(|command| {
        _ = groups.append(input(json!({"hooks": [{"type": "command", "command": command}]})))
    });
    Ok(root.to_string())
}

fn set_in_toml(text: &str, key: &str, entry: Option<&Entry>) -> Result<String> {
    let mut document: toml_edit::DocumentMut = text.parse()?;
    let mut hidden = toml_edit::Table::new();
    hidden.set_implicit(true);
    let servers = document
        .entry(key)
        .or_insert(hidden.into())
        .as_table_like_mut()
        .with_context(|| format!("`{key}` is not a table"))?;
    if let Some(Entry { command, args, env }) = entry {
        let table = servers.entry(NAME).or_insert(toml_edit::table());
        ensure!(
            table.is_table_like() && table.get("env").is_none_or(toml_edit::Item::is_table_like),
            "its entry `{NAME}` is malformed"
        );
        table["command"] = toml_edit::value(command);
        table["args"] = toml_edit::value(toml_edit::Array::from_iter(args));
        env.iter().for_each(|(name, value)| table["env"][name] = toml_edit::value(value));
    } else {
        servers.remove(NAME);
    }
    Ok(document.to_string())
}

fn set_in_yaml(text: &str, key: &str, entry: Option<&Entry>) -> Result<String> {
    let file: yaml_edit::YamlFile = text.parse()?;
    let is_empty = file.document().is_none_or(|document| document.as_mapping().is_none());
    // JSON is YAML too, and on one line it needs no care over indentation.
    let (Some(document), false) = (file.document(), is_empty) else {
        ensure!(
            text.lines().all(|line| line.trim().is_empty()
                || line.trim().starts_with(['#', '-']) && !line.starts_with("- ")),
            "it is not a YAML mapping"
        );
        return Ok(entry.map_or(text.to_owned(), |entry| {
            format!("{text}\n{key}:\n  {NAME}: {}\n", json!(entry)).trim_start().to_owned()
        }));
    };
    match (entry, document.get_mapping(key)) {
        (Some(entry), Some(servers))
            if servers.get_mapping(NAME).is_some_and(|held| held.get_mapping("env").is_some()) =>
        {
            document.try_set_path(&format!("{key}.{NAME}.command"), entry.command.as_str())?;
            for (name, value) in &entry.env {
                document.try_set_path(&format!("{key}.{NAME}.env.{name}"), value.as_str())?;
            }
        }
        (Some(entry), held) => {
            let value: yaml_edit::Document = json!(entry).to_string().parse()?;
            if held.is_none() {
                ensure!(
                    document.get(key).is_none_or(|it| ["", "null", "~"].contains(&it.to_string().trim())),
                    "`{key}` is not a mapping"
                );
                document.remove(key);
            }
            document.try_set_path(
                &format!("{key}.{NAME}"),
                value.as_mapping().context("an entry is a mapping")?,
            )?;
        }
        (None, held) => _ = held.map(|servers| servers.remove(NAME)),
    }
    let after = file.to_string();
    after.parse::<yaml_edit::YamlFile>().context("the result would not be valid YAML")?;
    Ok(after)
}
