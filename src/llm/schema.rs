//! The parts of a JSON schema for an answer, within what every provider's strict mode takes.

use serde_json::{Value, json};

/// Every field is required.
pub fn object(fields: Value) -> Value {
    let names = Vec::from_iter(fields.as_object().into_iter().flat_map(|fields| fields.keys()));
    json!({"type": "object", "properties": fields, "required": names, "additionalProperties": false})
}

pub fn list(items: Value, most: usize) -> Value {
    json!({"type": "array", "items": items, "maxItems": most})
}

pub fn text(most: usize) -> Value {
    json!({"type": "string", "maxLength": most})
}

pub fn one_of(choices: impl IntoIterator<Item = impl ToString>) -> Value {
    json!({"type": "string", "enum": Vec::from_iter(choices.into_iter().map(|choice| choice.to_string()))})
}

pub fn number() -> Value {
    json!({"type": "integer"})
}
