//! One immutable statement about a fact, as it is stored and replicated.

use jiff::Timestamp;
use mnemo_sync::{NewRecord, Record, RecordId, Write};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use strum::{Display, EnumString, VariantArray};

use crate::error::{Error, Result, check_size};
use crate::input::no_such;
use crate::redact::{redact, redact_value_of};

pub const KIND: &str = "fact";
const MAX_NAME_BYTES: usize = 1 << 10;
const MAX_TEXT_BYTES: usize = 64 << 10;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Display,
    EnumString,
    VariantArray,
    SerializeDisplay,
    DeserializeFromStr,
    JsonSchema,
)]
#[schemars(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive, parse_err_ty = String, parse_err_fn = no_such::<Self>)]
pub enum Confidence {
    False,
    HighProbability,
    Verified,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Key {
    pub entity: String,
    pub attribute: String,
}

/// What the assertion did on the node that made it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Initial,
    Reasserted,
    Overwrote,
    /// Refused, because a stronger value stood.
    Outranked,
    /// Refused, because the value had been demoted from a higher confidence.
    Barred,
    Demoted,
}

/// Who first gave a value. A reassertion carries it forward.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Credit {
    pub memory: Option<String>,
    pub agent: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assertion {
    pub entity: String,
    pub attribute: String,
    pub effect: Effect,
    /// Empty in a demotion, which names its value through `strikes`: it must not keep a text that is erased.
    pub value: String,
    /// In a demotion, the confidence that the value needs to return.
    pub confidence: Confidence,
    /// In a demotion, the reason.
    pub evidence: String,
    pub by: Credit,
    pub credit: Credit,
    pub at: Timestamp,
    /// When the fact first had a value.
    pub created_at: Timestamp,
    /// More than that of every assertion that its author had seen. It orders the history where clocks cannot.
    pub depth: u64,
    /// The assertion whose value stood before, and its confidence then.
    pub previous: Option<(RecordId, Confidence)>,
    /// Assertions, or for a demotion earlier demotions, that no longer count.
    pub replaces: Vec<RecordId>,
    /// Assertions of the value that a demotion strikes.
    pub strikes: Vec<RecordId>,
    /// Demotions of this value that the author had seen, and was confident enough to overrule.
    pub overrules: Vec<RecordId>,
}

impl Key {
    pub fn new(entity: &str, attribute: &str) -> Result<Self> {
        let key = Self { entity: entity_name(entity)?, attribute: attribute_name(attribute)? };
        if key.entity.is_empty() || key.attribute.is_empty() {
            return Err(Error::invalid("a fact needs an entity and an attribute; one of them is blank"));
        }
        Ok(key)
    }
}

pub fn entity_name(text: &str) -> Result<String> {
    check_size("a fact's entity or attribute", text.len(), MAX_NAME_BYTES)?;
    let mut name = text.trim().to_owned();
    if redact(&mut name) > 0 {
        // Enough to keep two such names apart, and too little to test a guess at the secret.
        name = format!("{name} {}", &blake3::hash(text.trim().as_bytes()).to_hex()[..6]);
    }
    Ok(name.to_lowercase())
}

pub fn attribute_name(text: &str) -> Result<String> {
    Ok(entity_name(text)?.replace([' ', '-'], "_"))
}

/// Holds a fact's texts to their limit and redacts them. Returns the number of secrets.
pub fn clean(
    attribute: &str,
    value: &mut String,
    evidence: &mut String,
    credit: &mut Credit,
) -> Result<usize> {
    let mut others: Vec<_> =
        [evidence].into_iter().chain(&mut credit.memory).chain(&mut credit.agent).collect();
    let bytes = value.len() + others.iter().map(|text| text.len()).sum::<usize>();
    check_size("the text of a fact's value and evidence", bytes, MAX_TEXT_BYTES)?;
    Ok(redact_value_of(attribute, value) + others.iter_mut().map(|text| redact(text)).sum::<usize>())
}

impl Assertion {
    pub fn read(record: &Record) -> Option<Self> {
        let body = serde_json::from_slice((record.kind == KIND).then_some(&record.payload)?);
        body.inspect_err(|_| tracing::warn!("fact {} is unreadable; a newer mnemo may be needed", record.id))
            .ok()
    }

    pub fn put(&self, id: RecordId) -> Write {
        let payload = serde_json::to_vec(self).expect("plain data serialises");
        Write::Put(NewRecord { id, kind: KIND, payload, sources: self.source_memory().into_iter().collect() })
    }

    /// The memory that this was drawn from, and with which it is erased.
    pub fn source_memory(&self) -> Option<RecordId> {
        self.by.memory.as_ref()?.trim().trim_start_matches("memory:").parse().ok()
    }

    pub fn key(&self) -> Key {
        Key { entity: self.entity.clone(), attribute: self.attribute.clone() }
    }

    /// Whether it gave the fact a value.
    pub fn is_accepted(&self) -> bool {
        matches!(self.effect, Effect::Initial | Effect::Reasserted | Effect::Overwrote)
    }

    /// Makes one from an export as fit to store as one made here.
    pub fn cleaned(mut self) -> Result<Self> {
        Key { entity: self.entity, attribute: self.attribute } = Key::new(&self.entity, &self.attribute)?;
        clean(&self.attribute, &mut self.value, &mut self.evidence, &mut self.by)?;
        clean("", &mut String::new(), &mut String::new(), &mut self.credit)?;
        Ok(self)
    }
}
