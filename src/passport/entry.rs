//! What a passport is made of.

use jiff::Timestamp;
use mnemo_sync::RecordId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use strum::{Display, EnumString, VariantArray};

use super::trust::Bucket;
use super::verdict::Disposition;
use crate::derived::Derived;
use crate::input::{loose, no_such};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "entry", rename_all = "snake_case")]
pub enum Entry {
    Observation(Observation),
    Claim(Claim),
    Audit(Audit),
    /// Apart from its audit entry, so that it is erased with the claim that it may quote.
    Reason {
        audit: RecordId,
        claim: RecordId,
        text: String,
    },
}

impl Derived for Entry {
    const KIND: &'static str = "passport";

    fn sources(&self) -> &[RecordId] {
        match self {
            Self::Reason { claim, .. } => std::slice::from_ref(claim),
            _ => &[],
        }
    }
}

#[derive(
    Clone,
    Copy,
    Default,
    PartialEq,
    Display,
    EnumString,
    VariantArray,
    SerializeDisplay,
    DeserializeFromStr,
    JsonSchema,
)]
#[schemars(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive, parse_err_ty = String, parse_err_fn = no_such::<Self>)]
pub enum Kind {
    #[default]
    Preference,
    WorkflowDefault,
    NegativeConstraint,
    StyleDefault,
    DecisionPattern,
    ModeTrait,
}

/// The body of `POST /passport/observe`.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Proposal {
    pub proposed_claim: String,
    #[serde(default, rename = "type")]
    pub kind: Kind,
    #[serde(default, deserialize_with = "loose::list")]
    pub scope: Vec<String>,
    #[serde(default = "usual_confidence", deserialize_with = "confidence")]
    pub confidence: f64,
    #[serde(default = "usual_section")]
    pub proposed_target_section: String,
    pub source_platform: String,
    #[serde(deserialize_with = "loose::text")]
    pub source_session_id: String,
    pub evidence: Vec<Evidence>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Evidence {
    #[serde(deserialize_with = "loose::text")]
    pub turn_ref: String,
    pub excerpt: String,
    pub provenance_bucket: Option<Bucket>,
    /// Such as `origin_type`. They are kept, and have no bearing.
    #[serde(flatten)]
    pub details: serde_json::Map<String, serde_json::Value>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Observation {
    #[serde(flatten)]
    pub proposal: Proposal,
    #[schemars(with = "String")]
    pub created_at: Timestamp,
    pub disposition: Disposition,
    pub reason_codes: Vec<String>,
    pub redacted_claim: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Claim {
    pub claim: String,
    #[serde(rename = "type")]
    pub kind: Kind,
    pub scope: Vec<String>,
    pub confidence: f64,
    pub section: String,
    #[schemars(with = "String")]
    pub created_at: Timestamp,
    /// Holds its evidence.
    pub observation: RecordId,
    pub supersedes: Option<RecordId>,
}

#[derive(
    Clone,
    Copy,
    PartialEq,
    Display,
    EnumString,
    VariantArray,
    SerializeDisplay,
    DeserializeFromStr,
    JsonSchema,
)]
#[schemars(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive, parse_err_ty = String, parse_err_fn = no_such::<Self>)]
pub enum Action {
    Observe,
    Promote,
    Approve,
    Reject,
    Deprecate,
    #[strum(to_string = "override", serialize = "replace")]
    Override,
    Forget,
}

/// It holds no text, so it can travel and outlive what it is about.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Audit {
    pub at: Timestamp,
    pub action: Action,
    pub actor: String,
    pub target: RecordId,
    /// The claim that it brought about.
    pub result: Option<RecordId>,
}

fn confidence<'de, D: serde::Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    Ok(loose::parsed(from)?.unwrap_or_else(usual_confidence))
}

fn usual_confidence() -> f64 {
    0.7
}

fn usual_section() -> String {
    "stable_core.communication".into()
}

impl Claim {
    /// Its scope and section, which travel with it.
    pub fn labels(&self) -> String {
        format!("{}\n{}", self.scope.join("\n"), self.section)
    }
}

impl Kind {
    /// A claim's id as it is shown.
    pub fn label(self, id: RecordId) -> String {
        format!("{}_{id}", ["pref", "wf", "neg", "style", "dec", "mode"][self as usize])
    }
}

/// The id in `obs_…`, `pref_…` and the like.
pub fn id_in(label: &str) -> Option<RecordId> {
    label.trim().rsplit('_').next()?.parse().ok()
}
