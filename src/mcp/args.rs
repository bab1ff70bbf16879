//! A tool's parameters: their plain JSON Schema, and the arguments that a model sent for them.

use anyhow::{Result, ensure};
use serde_json::{Map, Value, json};

#[derive(Clone, Copy)]
pub enum Kind {
    Text,
    Flag,
    Number,
    /// From the first to the second.
    Whole(u32, u32),
    Texts,
    /// Parted by spaces.
    OneOf(&'static str),
    Objects(&'static [Param]),
    Object,
}

/// A name, with `!` after it if it is required; a kind; and a description, if the name does not say it all.
pub struct Param(pub &'static str, pub Kind, pub &'static str);

/// Only those that the tool declares, so that a model cannot slip others into a request.
pub struct Args(pub Value);

impl Param {
    fn name(&self) -> &'static str {
        self.0.trim_end_matches('!')
    }
}

pub fn schema(params: &[Param]) -> Map<String, Value> {
    let property = |param: &Param| {
        let mut property = match param.1 {
            Kind::Text => json!({"type": "string"}),
            Kind::Number => json!({"type": "number"}),
            Kind::Flag => json!({"type": "boolean"}),
            Kind::Whole(least, u32::MAX) => json!({"type": "integer", "minimum": least}),
            Kind::Whole(least, most) => json!({"type": "integer", "minimum": least, "maximum": most}),
            Kind::Texts => json!({"type": "array", "items": {"type": "string"}}),
            Kind::OneOf(choices) => json!({"type": "string", "enum": Vec::from_iter(choices.split(' '))}),
            Kind::Objects(fields) => json!({"type": "array", "items": schema(fields)}),
            Kind::Object => json!({"type": "object"}),
        };
        if !param.2.is_empty() {
            property["description"] = json!(param.2);
        }
        (param.name().to_owned(), property)
    };
    let mut schema = Map::from_iter([
        ("type".into(), json!("object")),
        ("properties".into(), params.iter().map(property).collect()),
    ]);
    let required = Vec::from_iter(params.iter().filter(|param| param.0.ends_with('!')).map(Param::name));
    schema.extend((!required.is_empty()).then(|| ("required".into(), json!(required))));
    schema
}

impl Args {
    pub fn read(params: &[Param], mut given: Map<String, Value>) -> Result<Self> {
        let mut args = json!({});
        for param in params {
            let value = given.remove(param.name()).unwrap_or_default();
            ensure!(!value.is_null() || !param.0.ends_with('!'), "`{}` is required", param.name());
            args[param.name()] = match (param.1, &value) {
                // Some hosts send a list as a string of JSON.
                (Kind::Objects(_), Value::String(text)) => serde_json::from_str(text).unwrap_or(value),
                (Kind::Text, Value::Number(_) | Value::Bool(_)) => json!(value.to_string()),
                (Kind::Text, Value::Array(_) | Value::Object(_)) => {
                    anyhow::bail!("`{}` must be a string", param.name())
                }
                _ => value,
            };
        }
        Ok(Self(args))
    }

    pub fn text(&self, name: &str) -> &str {
        self.0[name].as_str().unwrap_or_default()
    }

    /// The arguments with `fields` added, but for those that are null.
    pub fn with(&self, fields: Value) -> Value {
        let mut all = self.0.clone();
        for (name, value) in fields.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
            all[name] = value.clone();
        }
        all
    }
}
