//! Turns a JSON object into a typed request. A `null` field counts as absent, and unknown fields are ignored.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::de::value::MapDeserializer;
use serde_json::value::RawValue;

use crate::error::{Error, Result};

pub fn parse<T: DeserializeOwned>(mut bytes: Vec<u8>) -> Result<T> {
    mend_surrogates(&mut bytes);
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let fields: BTreeMap<String, &RawValue> = serde_json::from_slice(bytes).map_err(|error| {
        let cause = if error.is_data() { String::new() } else { format!(": {error}") };
        Error::Shape { field: None, message: format!("not a JSON object{cause}") }
    })?;
    let given = fields.into_iter().filter(|(_, value)| value.get() != "null");
    typed(MapDeserializer::<_, serde_json::Error>::new(given))
}

/// Reads a request from any source of fields, and names the field that is at fault.
pub fn typed<'de, T: DeserializeOwned>(fields: impl serde::Deserializer<'de>) -> Result<T> {
    serde_path_to_error::deserialize(fields).map_err(|error| {
        let mut message = error.inner().to_string();
        // The position is within the field's own value, and a wrong value may be quoted whole.
        message.truncate(message.rfind(" at line ").unwrap_or(message.len()));
        match message.strip_prefix("missing field ") {
            Some(name) => Error::in_field(name.trim_matches('`'), MISSING),
            None => Error::in_field(&error.path().to_string(), crate::text::shortened(&message, 300)),
        }
    })
}

pub const MISSING: &str = "this field is required";

/// Turns each `\u` escape that is half a surrogate pair into U+FFFD. JavaScript clients send these when
/// they cut a text inside an emoji.
pub fn mend_surrogates(json: &mut [u8]) {
    let unit_at = |json: &[u8], at: usize| {
        let digits = json.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(std::str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut at = 0;
    while let Some(offset) = json.get(at..).and_then(|rest| rest.iter().position(|&byte| byte == b'\\')) {
        at += offset;
        match unit_at(json, at) {
            Some(0xd800..=0xdbff) if matches!(unit_at(json, at + 6), Some(0xdc00..=0xdfff)) => at += 6,
            Some(0xd800..=0xdfff) => json[at..at + 6].copy_from_slice(b"\\ufffd"),
            _ => {}
        }
        at += 2;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, serde::Deserialize)]
    struct Request {
        text: String,
        #[serde(default)]
        flag: bool,
    }

    #[test]
    fn half_a_surrogate_pair_becomes_the_replacement_character() {
        let json = br#"{"text": "\ud83d \ud83d\ude00 \ude00 \\ud83d \ud83d", "flag": null, "other": 1}"#;
        let request: Request = parse(json.to_vec()).unwrap();
        assert_eq!(request.text, "\u{fffd} 😀 \u{fffd} \\ud83d \u{fffd}");
        assert!(!request.flag);
    }

    #[test]
    fn an_error_names_its_field() {
        let error = |json: &str| parse::<Request>(json.into()).unwrap_err().to_string();
        assert_eq!(error(r#"{"text": null}"#), "text: this field is required");
        assert_eq!(error(r#"{"text": 5}"#), "text: invalid type: integer `5`, expected a string");
        assert_eq!(error("[]"), "not a JSON object");
    }
}
