//! How far evidence is believed, by where it came from.

use schemars::JsonSchema;
use serde_with::{DeserializeFromStr, SerializeDisplay};
use strum::{Display, EnumString, VariantArray};

use super::entry::Proposal;
use crate::input::no_such;

const MAX_SESSION_BYTES: usize = 128;

/// The strongest first.
#[derive(
    Clone,
    Copy,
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
pub enum Bucket {
    TrustedLocal,
    TrustedCuratedImport,
    SemiTrustedRemote,
    UntrustedWeb,
}

const PLATFORMS: [(Bucket, &str); 4] = [
    (Bucket::TrustedLocal, "cli cc opie rocky claude_code claude_desktop cursor lm_studio openclaw hermes"),
    (Bucket::TrustedCuratedImport, "manual_paste curated_ai_import al_chatgpt"),
    (Bucket::SemiTrustedRemote, "gemini codex copilot"),
    (Bucket::UntrustedWeb, "chrome_extension web_page_dom unknown_remote"),
];

impl Bucket {
    /// None for one that is not listed.
    pub fn of_platform(platform: &str) -> Option<Self> {
        let platform = platform.trim().to_lowercase().replace(['-', ' '], "_");
        PLATFORMS
            .iter()
            .find(|(_, names)| names.split(' ').any(|name| name == platform))
            .map(|(bucket, _)| *bucket)
    }
}

/// The strongest and the weakest bucket of the evidence. None if the platform or the session is not to be believed,
/// and so neither is what the evidence says of itself.
pub fn range(proposal: &Proposal) -> Option<(Bucket, Bucket)> {
    let session = &proposal.source_session_id;
    let is_sound = (1..=MAX_SESSION_BYTES).contains(&session.len())
        && session.bytes().all(|byte| (b' '..=b'~').contains(&byte));
    let usual = Bucket::of_platform(&proposal.source_platform).filter(|_| is_sound)?;
    let buckets = || proposal.evidence.iter().map(|it| it.provenance_bucket.unwrap_or(usual));
    buckets().min().zip(buckets().max())
}
