//! The gate's two operations. One schema for each both checks a request and goes in the OpenAPI file.

use serde_json::{Value, json};

use crate::agent::AgentId;

const CATEGORIES: [&str; 5] = ["session_log", "idea", "decision", "identity", "relationship"];

#[derive(Clone, Copy)]
pub enum Operation {
    Recall,
    Save,
}

impl Operation {
    pub fn name(self) -> &'static str {
        match self {
            Self::Recall => "recall",
            Self::Save => "save",
        }
    }

    pub fn route(self) -> &'static str {
        match self {
            Self::Recall => "/context",
            Self::Save => "/writeback",
        }
    }

    fn schema(self) -> Value {
        let text = |most: usize| json!({"type": "string", "minLength": 1, "maxLength": most});
        let list = |most: usize| json!({"type": "array", "items": {"type": "string"}, "maxItems": most});
        let category = json!({"type": "string", "enum": CATEGORIES});
        let (required, properties) = match self {
            Self::Recall => (
                json!(["prompt"]),
                json!({
                    "prompt": text(4000), "max_results": {"type": "integer", "minimum": 1, "maximum": 10}, "category": category,
                    "mode": {"type": "string", "enum": ["focus", "explore"]},
                }),
            ),
            Self::Save => (
                json!(["session_id", "summary", "category"]),
                json!({"session_id": text(128), "summary": text(6000), "category": category, "key_facts": list(30), "additional_tags": list(20)}),
            ),
        };
        json!({"type": "object", "required": required, "properties": properties, "additionalProperties": false})
    }

    /// The body to send to the node, or what is wrong with this one.
    pub fn check(self, mut body: Vec<u8>, agent: &AgentId) -> Result<Value, String> {
        crate::input::json::mend_surrogates(&mut body);
        let mut fields: serde_json::Map<_, _> =
            serde_json::from_slice(&body).map_err(|_| "the body is not a JSON object")?;
        fields.retain(|name, value| name != "agent_id" && !value.is_null());
        let schema = self.schema();
        if let Some(missing) = schema["required"]
            .as_array()
            .into_iter()
            .flatten()
            .find(|name| !fields.keys().any(|key| *name == key))
        {
            return Err(format!("{missing} is required"));
        }
        if let Some((name, _)) = fields.iter().find(|(name, value)| !fits(value, &schema["properties"][name]))
        {
            return Err(format!("`{name}` is not allowed, or not as {}", schema["properties"][name]));
        }
        let mut fields = Value::Object(fields);
        if !fields["session_id"]
            .as_str()
            .unwrap_or_default()
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
        {
            return Err("`session_id` holds only ASCII letters, digits, `_` and `-`".into());
        }
        fields["agent_id"] = json!(agent);
        if matches!(self, Self::Save) {
            let tags = fields["additional_tags"]
                .as_array()
                .into_iter()
                .flatten()
                .cloned()
                .chain([json!("chatgpt-gate")]);
            (fields["additional_tags"], fields["source"]) = (tags.collect(), json!("user"));
        }
        Ok(fields)
    }
}

fn fits(value: &Value, schema: &Value) -> bool {
    let within = |count: u64, least: &str, most: &str| {
        (schema[least].as_u64().unwrap_or(0)..=schema[most].as_u64().unwrap_or(u64::MAX)).contains(&count)
    };
    schema["enum"].as_array().is_none_or(|choices| choices.contains(value))
        && match (schema["type"].as_str(), value) {
            (Some("string"), Value::String(text)) => {
                within(text.chars().count() as u64, "minLength", "maxLength")
            }
            (Some("integer"), Value::Number(number)) => {
                number.as_u64().is_some_and(|it| within(it, "minimum", "maximum"))
            }
            (Some("array"), Value::Array(items)) => {
                within(items.len() as u64, "minItems", "maxItems") && items.iter().all(Value::is_string)
            }
            _ => false,
        }
}

/// For a custom GPT's action. `url` is where the gate is reached from outside.
pub fn openapi(url: &str) -> Value {
    let path = |operation: Operation, summary: &str| {
        json!({"post": {
            "operationId": format!("{}Memory", operation.name()), "summary": summary,
            "requestBody": {"required": true, "content": {"application/json": {"schema": operation.schema()}}},
            "responses": {"200": {"description": "Done"}, "429": {"description": "Too many calls this hour"}},
        }})
    };
    json!({
        "openapi": "3.1.0",
        "info": {"title": "mnemo", "version": env!("CARGO_PKG_VERSION")},
        "servers": [{"url": url.trim_end_matches('/')}],
        "paths": {
            "/recall": path(Operation::Recall, "Search what was saved in earlier conversations"),
            "/save": path(Operation::Save, "Remember a decision, an idea or a fact about a person"),
        },
        "components": {"schemas": {}, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
        "security": [{"token": []}],
    })
}
