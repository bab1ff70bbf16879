//! A bundle's file name: `<batch>-<part>of<parts>-<bytes>-<start of its SHA-256>.age`.
//!
//! It shows damage and missing parts without a key, and says nothing else.

use std::fmt;

use mnemo_sync::RecordId;

use crate::Written;

const SUM_DIGITS: usize = 32;

#[derive(Clone, PartialEq)]
pub(crate) struct Name {
    /// Random, and common to the files of one write.
    pub batch: RecordId,
    /// Counted from 1.
    pub part: usize,
    pub parts: usize,
    pub bytes: u64,
    sum: String,
}

impl Name {
    pub fn new(batch: RecordId, part: usize, parts: usize, written: &Written) -> Self {
        Self { batch, part, parts, bytes: written.bytes, sum: written.sha256[..SUM_DIGITS].to_owned() }
    }

    /// In any case, since some systems change it.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.to_ascii_lowercase();
        let [batch, place, bytes, sum] = Vec::from_iter(text.strip_suffix(".age")?.split('-'))[..] else {
            return None;
        };
        let (part, parts) = place.split_once("of")?;
        let (batch, part, parts) = (batch.parse().ok()?, part.parse().ok()?, parts.parse().ok()?);
        Some(Self {
            batch,
            part,
            parts,
            bytes: bytes.parse().ok()?,
            sum: (sum.len() == SUM_DIGITS).then(|| sum.into())?,
        })
    }

    pub fn matches(&self, content: &Written) -> bool {
        content.bytes == self.bytes && content.sha256.starts_with(&self.sum)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}of{}-{}-{}.age", self.batch, self.part, self.parts, self.bytes, self.sum)
    }
}
