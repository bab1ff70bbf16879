//! Dreaming: a brief of what every agent of a tenant has done since the last one.
//!
//! ```text
//! harvest (undreamt memories) → each agent's lines, by a model or by extraction → links → one commit
//! ```
//!
//! A dream is stored whole or not at all. Each line is a record of its own, which is erased with its sources.

mod compose;
mod extract;
mod facts;
mod harvest;
mod record;
mod render;
mod strategies;

use foldhash::HashSet;
use jiff::civil::Time;
use mnemo_sync::RecordId;
use serde::Deserialize;

use self::harvest::Harvest;
pub use self::record::{Dream, Line};
pub use self::render::{BOOT_CHARS, Latest, TITLE, boot, latest};
use crate::derived::Derived;
use crate::derived::pass::{self, Progress, Work};
use crate::error::Result;
use crate::index::{Filter, Mail, Place};
use crate::llm::Run;
use crate::node::Tenant;

/// The rest wait for the next dream.
const MEMORIES_PER_DREAM: usize = 50_000;

/// The `[dream]` table of `config.toml`.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Whether this node stands for election.
    pub enabled: bool,
    pub priority: i32,
    /// In this machine's time zone.
    pub at: Time,
    pub facts: bool,
    pub strategies: bool,
    pub analyst: bool,
    pub muse: bool,
    /// How often logs are distilled, categories refined and conversations compacted.
    pub upkeep_seconds: u32,
    /// How long a node that has started or woken waits to meet its peers, before it works unasked.
    pub settle_seconds: u32,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            enabled: true,
            priority: 0,
            at: jiff::civil::time(3, 0, 0, 0),
            facts: true,
            strategies: false,
            analyst: true,
            muse: false,
            upkeep_seconds: 3600,
            settle_seconds: 120,
        }
    }
}

fn candidates(tenant: &Tenant) -> Result<Vec<Place>> {
    Ok(tenant.index()?.read().places(&Filter {
        ratings: Some(0..=0),
        mail: Mail::Nobodys,
        ..Filter::default()
    }))
}

/// The memories that the next dream will read.
pub fn undreamt(tenant: &Tenant, has_model: bool) -> Result<Vec<Place>> {
    Ok(Progress::of(tenant, Work::Dream)?.due(candidates(tenant)?, has_model, MEMORIES_PER_DREAM))
}

/// Whether a dream has read, without an LLM, what one should read again.
pub fn has_redo(tenant: &Tenant) -> Result<bool> {
    let progress = Progress::of(tenant, Work::Dream)?;
    Ok(progress.due(candidates(tenant)?, true, usize::MAX).iter().any(|place| !progress.is_new(place.id)))
}

/// Dreams over what is undreamt, and with a model also over what was lately dreamt without one. If `only_redo`, new
/// memories are left for the night. Returns whether there was anything to dream of.
pub fn dream(tenant: &Tenant, settings: &Settings, run: &mut Run<'_>, only_redo: bool) -> Result<bool> {
    let progress = Progress::of(tenant, Work::Dream)?;
    let mut places = candidates(tenant)?;
    places.retain(|place| !only_redo || !progress.is_new(place.id));
    let mut harvest = Harvest::gather(tenant, &progress.due(places, run.has_model(), MEMORIES_PER_DREAM))?;

    let (mut lines, mut reread, mut notice) = (Vec::new(), HashSet::default(), None);
    for day in &mut harvest.days {
        let refusals = run.refusals;
        let composed = compose::agent_lines(tenant, run, day, &harvest.rarity);
        day.by_llm = composed.is_some() || run.refusals > refusals;
        match composed {
            Some(_) => reread.extend(day.memories.iter().map(|memory| memory.id)),
            None => {
                let (new, old) = day.memories.drain(..).partition(|memory| progress.is_new(memory.id));
                day.memories = new;
                if day.by_llm {
                    let tried = Vec::from_iter(old.iter().map(|memory| memory.id));
                    tenant.commit(pass::mark(tenant, Work::Dream, true, &tried, &[]))?;
                }
                notice = Some(run.lack());
            }
        }
        lines.extend(composed.map_or_else(|| extract::agent_lines(tenant, day, &harvest.rarity), Ok)?);
    }
    harvest.days.retain(|day| !day.memories.is_empty());
    if harvest.days.is_empty() {
        return Ok(false);
    }
    if harvest.days.len() > 1 && !compose::merge(tenant, run, &mut lines) {
        lines.extend(extract::links(&harvest));
    }
    if settings.facts {
        facts::extract(tenant, run, &harvest)?;
    }

    let mut writes =
        if settings.strategies { strategies::extract(tenant, run, &harvest)? } else { Vec::new() };
    for day in &harvest.days {
        let ids = Vec::from_iter(day.memories.iter().map(|memory| memory.id));
        let own = lines.iter().filter(|line| line.agents.contains(&day.agent)).map(Line::sources);
        writes.extend(pass::mark(tenant, Work::Dream, day.by_llm, &ids, &Vec::from_iter(own)));
    }
    let ids: Vec<RecordId> = lines.iter().map(|_| tenant.replica.new_id()).collect();
    writes.extend(lines.iter().zip(&ids).map(|(line, id)| line.put(*id)));
    // Marks of capture alone make no dream, which would only push the last one aside.
    if !lines.is_empty() {
        let counts = harvest.days.iter().map(|day| {
            (day.agent.clone(), day.memories.iter().filter(|memory| progress.is_new(memory.id)).count())
        });
        let model = run.model.clone().filter(|_| lines.iter().any(|line| line.by_llm));
        writes.push(
            Dream::next(tenant, ids, counts.collect(), model, notice, &reread)?.put(tenant.replica.new_id()),
        );
    }
    tenant.commit(writes)?;
    Ok(!lines.is_empty())
}
