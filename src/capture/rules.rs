//! The `[capture]` table of `config.toml`, and whose a directory's conversations are.

use std::path::{Path, PathBuf};

use mnemo_sync::TenantName;
use serde::Deserialize;

use crate::agent::AgentId;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Whether a serving node captures by itself.
    pub enabled: bool,
    /// Logs older than this are erased.
    pub keep_days: Option<std::num::NonZeroU32>,
    pub rules: Vec<Rule>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    #[serde(deserialize_with = "absolute")]
    pub dir: PathBuf,
    pub agent: Option<AgentId>,
    pub tenant: Option<TenantName>,
    #[serde(default)]
    pub exclude: bool,
}

/// A rule that could never match would let through what it was meant to keep out.
fn absolute<'de, D: serde::Deserializer<'de>>(from: D) -> Result<PathBuf, D::Error> {
    let dir = crate::input::expanded(PathBuf::deserialize(from)?);
    let is_plain = dir.has_root() && !dir.to_string_lossy().contains('*');
    is_plain
        .then_some(dir)
        .ok_or_else(|| serde::de::Error::custom("give a whole path, from `/` or `~`, without `*`"))
}

impl Settings {
    /// The rule for the deepest directory that holds `dir`, by the name given or by where its links lead.
    /// An agent or a tenant that it does not name comes from the rules around it.
    pub fn rule_for(&self, dir: &Path) -> Option<Rule> {
        let real = dir.canonicalize().ok();
        let holds = |rule: &&Rule| {
            dir.starts_with(&rule.dir)
                || real
                    .as_ref()
                    .zip(rule.dir.canonicalize().ok())
                    .is_some_and(|(dir, top)| dir.starts_with(top))
        };
        let mut rules = Vec::from_iter(self.rules.iter().filter(holds).cloned());
        rules.sort_by_key(|rule| (rule.dir.components().count(), rule.exclude));
        rules.into_iter().reduce(|outer, inner| Rule {
            agent: inner.agent.or(outer.agent),
            tenant: inner.tenant.or(outer.tenant),
            ..inner
        })
    }

    pub fn is_automatic(&self) -> bool {
        crate::input::switch("MNEMO_AUTO_CAPTURE").unwrap_or(self.enabled)
    }
}
