//! What a caller can ask of recall.

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::Deserialize;
use strum::{Display, EnumString, VariantArray};

use crate::agent::AgentId;
use crate::error::{Result, within};
use crate::index::{Filter, Mail};
use crate::input::time::When;
use crate::input::{loose, no_such};
use crate::memory::Category;

const DEFAULT_RESULTS: usize = 5;
const MAX_RESULTS: usize = 100;

#[derive(Clone, Copy, Default, PartialEq, Display, EnumString, VariantArray)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive, parse_err_ty = String, parse_err_fn = no_such::<Self>)]
#[derive(JsonSchema)]
#[schemars(rename_all = "snake_case")]
pub enum Mode {
    /// The best answers.
    #[default]
    Focus,
    /// What lies next to the best answers, matters, and has seldom been recalled.
    Explore,
}

/// The body of `POST /context`.
#[derive(Default, Deserialize, JsonSchema)]
pub struct RecallRequest {
    pub(super) prompt: String,
    pub agent_id: Option<String>,
    persona: Option<String>,
    #[serde(default, deserialize_with = "loose::parsed")]
    max_results: Option<usize>,
    #[serde(default, deserialize_with = "loose::parsed")]
    pub(super) mode: Option<Mode>,
    source: Option<String>,
    category: Option<String>,
    #[serde(default, deserialize_with = "loose::list")]
    exclude_categories: Option<Vec<String>>,
    #[serde(default, deserialize_with = "loose::flag")]
    exclude_stale: bool,
    #[serde(default, deserialize_with = "loose::parsed")]
    max_age_days: Option<f64>,
    #[serde(default, deserialize_with = "loose::parsed")]
    #[schemars(with = "Option<String>")]
    since: Option<When>,
    #[serde(default, deserialize_with = "loose::parsed")]
    #[schemars(with = "Option<String>")]
    until: Option<When>,
    project: Option<String>,
    pub(super) prefer_project: Option<String>,
    tag: Option<String>,
    session_id: Option<String>,
    /// Whether to say why each result ranks where it does.
    #[serde(default, deserialize_with = "loose::flag")]
    pub(super) explain: bool,
    /// Whether to score every memory in full, which is slower in a large store.
    #[serde(default, deserialize_with = "loose::flag")]
    pub(super) exact: bool,
    expand: Option<serde_json::Value>,
    #[serde(default, deserialize_with = "loose::flag")]
    batch: bool,
}

impl RecallRequest {
    pub(super) fn by(agent_id: Option<String>, persona: Option<String>) -> Self {
        Self { agent_id, persona, ..Self::default() }
    }

    pub(super) fn may_expand(&self) -> bool {
        !self.batch
            && self.mode != Some(Mode::Explore)
            && self.expand.clone().is_none_or(|given| loose::flag(given).unwrap_or(false))
    }

    pub(super) fn count(&self) -> Result<usize> {
        within("max_results", self.max_results.unwrap_or(DEFAULT_RESULTS), 1..=MAX_RESULTS)
    }

    /// None if no memory can pass: a category or source that does not exist matches nothing.
    pub(super) fn filter(&self, now: Timestamp) -> Result<Option<Filter>> {
        let agent = AgentId::named(self.agent_id.as_deref())?;
        let category = given(&self.category).map(|name| name.trim().parse()).transpose();
        let source = given(&self.source).map(|name| name.trim().parse()).transpose();
        let (Ok(category), Ok(source)) = (category, source) else { return Ok(None) };
        let excluded = self.exclude_categories.as_ref().map(|names| {
            let named = |category: &&Category| names.iter().any(|name| name.trim().parse() == Ok(**category));
            Category::VARIANTS.iter().filter(named).copied().collect()
        });
        let max_age =
            self.max_age_days.and_then(|days| SignedDuration::try_from_secs_f64(days * 86_400.0).ok());
        let oldest = max_age.and_then(|age| now.checked_sub(age).ok());
        Ok(Some(Filter {
            agent,
            category,
            excluded: excluded.unwrap_or_else(|| vec![Category::SessionLog]),
            source,
            project: given(&self.project),
            tag: given(&self.tag),
            session: given(&self.session_id),
            since: self.since.map(|when| when.start).max(oldest),
            until: self.until.map(When::end),
            exclude_stale: self.exclude_stale,
            include_hidden: false,
            without_turns: false,
            mail: Mail::BothSides,
            ratings: Some(0..=0),
        }))
    }

    /// Echoed for Mnemo Cortex's clients. It has no bearing on recall.
    pub(super) fn persona(&self) -> String {
        let known = self.persona.as_deref().filter(|persona| ["strict", "creative"].contains(persona));
        known.unwrap_or("default").to_owned()
    }
}

fn given(text: &Option<String>) -> Option<String> {
    text.clone().filter(|text| !text.trim().is_empty())
}
