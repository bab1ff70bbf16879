//! The name of an AI client.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::error::{Error, Result};

#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr, JsonSchema,
)]
#[schemars(with = "String")]
pub struct AgentId(String);

impl AgentId {
    /// The agent that a request names, if it names one.
    pub fn named(text: Option<&str>) -> Result<Option<Self>> {
        text.map(str::parse).transpose()
    }
}

impl Default for AgentId {
    fn default() -> Self {
        Self("default".to_owned())
    }
}

impl FromStr for AgentId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let fits = |b: u8| b.is_ascii_alphanumeric() || b == b'_' || b == b'-';
        if (1..=64).contains(&text.len()) && text.bytes().all(fits) {
            return Ok(Self(text.to_owned()));
        }
        Err(Error::invalid("an agent id is 1 to 64 ASCII letters, digits, `_` or `-`"))
    }
}

impl fmt::Display for AgentId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
