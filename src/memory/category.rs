//! What kind of thing a memory holds, where it came from, and when it should no longer be trusted.

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use strum::{Display, EnumString, VariantArray};

use crate::input::no_such;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Display,
    EnumString,
    VariantArray,
    SerializeDisplay,
    DeserializeFromStr,
    JsonSchema,
)]
#[schemars(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive, parse_err_ty = String, parse_err_fn = no_such::<Self>)]
pub enum Category {
    Doctrine,
    Incident,
    Decision,
    Identity,
    Idea,
    Relationship,
    Topology,
    CurrentState,
    Unknown,
    /// Raw activity: the second tier, which recall hides unless asked.
    SessionLog,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Display,
    EnumString,
    VariantArray,
    SerializeDisplay,
    DeserializeFromStr,
    JsonSchema,
)]
#[schemars(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive, parse_err_ty = String, parse_err_fn = no_such::<Self>)]
pub enum Source {
    User,
    Tool,
    Inferred,
    Brain,
    Migrated,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Warn,
    Stale,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct StaleWarning {
    pub category: Category,
    pub age_days: f64,
    pub threshold_days: f64,
    pub severity: Severity,
    pub message: String,
}

impl Category {
    /// Those that say what a note is.
    pub fn of_notes() -> impl Iterator<Item = Self> {
        Self::VARIANTS
            .iter()
            .copied()
            .filter(|category| ![Self::Unknown, Self::SessionLog].contains(category))
    }

    /// From 0 to 1.
    pub fn importance(self) -> f32 {
        match self {
            Self::Doctrine => 1.0,
            Self::Incident | Self::Decision => 0.95,
            Self::Identity => 0.9,
            Self::Idea => 0.85,
            Self::Relationship => 0.8,
            Self::Topology | Self::CurrentState => 0.75,
            Self::Unknown => 0.4,
            Self::SessionLog => 0.2,
        }
    }

    /// The ages in days from which a memory is doubted, and from which it is stale.
    fn decay(self) -> Option<(f64, f64)> {
        static DECAY: LazyLock<Vec<Option<(f64, f64)>>> =
            LazyLock::new(|| Category::VARIANTS.iter().map(|category| category.read_decay()).collect());
        DECAY[self as usize]
    }

    fn read_decay(self) -> Option<(f64, f64)> {
        let setting = |stage: &str| {
            std::env::var(format!("MNEMO_DECAY_{self}_{stage}_DAYS").to_uppercase()).ok()?.parse::<f64>().ok()
        };
        let warn = setting("warn").or(match self {
            Self::Topology => Some(30.0),
            Self::CurrentState | Self::Unknown | Self::SessionLog => Some(90.0),
            Self::Relationship => Some(180.0),
            _ => None,
        })?;
        let stale = if self == Self::Topology { warn.max(90.0) } else { warn * 1.5 };
        Some((warn, setting("stale").unwrap_or(stale)))
    }

    pub fn is_stale(self, age_days: f64) -> bool {
        self.decay().is_some_and(|(_, stale)| age_days >= stale)
    }

    pub fn stale_warning(self, age_days: f64) -> Option<StaleWarning> {
        let (threshold_days, _) = self.decay().filter(|&(warn, _)| age_days >= warn)?;
        let (severity, advice) = match self.is_stale(age_days) {
            true => (Severity::Stale, "probably out of date"),
            false => (Severity::Warn, "may have changed"),
        };
        let message = format!("{age_days:.0} days old and {advice}; check it before relying on it");
        Some(StaleWarning { category: self, age_days, threshold_days, severity, message })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_category_ages_at_its_own_pace() {
        let severity =
            |category: Category, days| category.stale_warning(days).map(|warning| warning.severity);
        assert!(
            severity(Category::Topology, 29.0).is_none() && severity(Category::Doctrine, 9999.0).is_none()
        );
        assert!(severity(Category::Topology, 30.0) == Some(Severity::Warn));
        assert!(severity(Category::Topology, 90.0) == Some(Severity::Stale));
        assert!(severity(Category::Relationship, 269.0) == Some(Severity::Warn));
        assert!(severity(Category::CurrentState, 135.0) == Some(Severity::Stale));
    }
}
