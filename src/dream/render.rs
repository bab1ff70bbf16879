//! The present brief as text. It is put together on each reading, so a line is gone as soon as its source is.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use mnemo_crypto::NodeId;
use mnemo_sync::RecordId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Line;
use super::record::Present;
use crate::agent::AgentId;
use crate::derived::statements::News;
use crate::error::Result;
use crate::node::Tenant;

pub const TITLE: &str = "# Dream of ";
pub const BOOT_CHARS: usize = 3500;
const WHOLE_CHARS: usize = 16_000;
/// For the headings, and the count of lines that were left out.
const FRAME_CHARS: usize = 140;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Latest {
    pub date: String,
    pub age_hours: f64,
    pub content: String,
    pub boot_content: String,
    pub memories: usize,
    /// One, unless partitions have merged or a dream was asked for.
    pub dreams: Vec<DreamView>,
    pub lines: Vec<LineView>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct DreamView {
    pub id: RecordId,
    pub node: NodeId,
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub model: Option<String>,
    pub notice: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct LineView {
    pub section: News,
    pub text: String,
    pub agents: Vec<AgentId>,
    pub cites: Vec<RecordId>,
}

struct Brief {
    at: Timestamp,
    memories: BTreeMap<AgentId, usize>,
    dreams: Vec<DreamView>,
    /// The first to be given room first.
    lines: Vec<Line>,
}

pub fn latest(tenant: &Tenant) -> Result<Option<Latest>> {
    let view = |line: &Line| LineView {
        section: line.section,
        text: line.text.clone(),
        agents: line.agents.clone(),
        cites: line.cites.clone(),
    };
    Ok(Brief::of(tenant)?.map(|brief| Latest {
        date: brief.date(),
        age_hours: (tenant.now().duration_since(brief.at).as_secs().max(0) / 360) as f64 / 10.0,
        content: brief.text(WHOLE_CHARS),
        boot_content: brief.text(BOOT_CHARS),
        memories: brief.memories.values().sum(),
        lines: brief.lines.iter().map(view).collect(),
        dreams: brief.dreams,
    }))
}

/// For an agent that is starting. None if there is no recent dream.
pub fn boot(tenant: &Tenant, chars: usize) -> Result<Option<String>> {
    let is_worth_telling =
        |brief: &Brief| crate::derived::pass::is_recent(brief.at, tenant.now()) && !brief.lines.is_empty();
    Ok(Brief::of(tenant)?
        .filter(is_worth_telling)
        .map(|brief| brief.text(chars))
        .filter(|text| text.chars().count() <= chars))
}

impl Brief {
    fn of(tenant: &Tenant) -> Result<Option<Self>> {
        let (mut brief, mut ids, mut replaced) = (
            Self { at: Timestamp::MIN, memories: BTreeMap::new(), dreams: Vec::new(), lines: Vec::new() },
            Vec::new(),
            HashSet::default(),
        );
        let dreams = tenant.dreams()?.read();
        for (id, dream) in Present::of(&dreams).all.into_iter().map(|id| (id, &dreams[&id])) {
            brief.at = brief.at.max(dream.at);
            dream
                .memories
                .iter()
                .for_each(|(agent, count)| *brief.memories.entry(agent.clone()).or_default() += count);
            brief.dreams.push(DreamView {
                id,
                node: dream.node,
                at: dream.at,
                model: dream.model.clone(),
                notice: dream.notice.clone(),
            });
            ids.extend(dream.lines.iter().map(|line| (id, *line)));
            replaced.extend(dream.replaces.iter().copied());
        }
        drop(dreams);
        let held = tenant.dream_lines()?.read();
        let mut lines = Vec::from_iter(
            ids.iter()
                .filter(|(_, id)| !replaced.contains(id))
                .filter_map(|(dream, id)| Some((*dream, held.get(id)?.clone()))),
        );
        drop(held);
        let index = tenant.index()?.read();
        lines.retain(|(_, line)| line.sources.iter().all(|id| index.is_live(*id)));

        // Agents, and dreams, take turns. Two partitions may both have dreamt of one memory.
        lines.sort_by(|(_, a), (_, b)| b.by_llm.cmp(&a.by_llm).then(b.worth.total_cmp(&a.worth)));
        let (mut tellers, mut turns) = (BTreeMap::new(), BTreeMap::<_, usize>::new());
        lines.retain(|(dream, line)| {
            tellers.entry((line.section, line.cites.clone())).or_insert(*dream) == dream
        });
        let mut turn_of = |dream: RecordId, line: &Line| {
            let is_link = line.section == News::Link;
            let turn =
                turns.entry((dream, (!is_link).then(|| line.agents.clone()))).or_insert(usize::from(is_link));
            std::mem::replace(turn, *turn + if is_link { 3 } else { 1 })
        };
        let mut ordered =
            Vec::from_iter(lines.into_iter().map(|(dream, line)| (turn_of(dream, &line), line)));
        ordered.sort_by_key(|(turn, _)| *turn);
        brief.lines = ordered.into_iter().map(|(_, line)| line).collect();
        brief.dreams.sort_by_key(|dream| (dream.at, dream.id));
        Ok((!brief.dreams.is_empty()).then_some(brief))
    }

    fn date(&self) -> String {
        self.at.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d").to_string()
    }

    fn heading(&self) -> String {
        let models = Vec::from_iter(BTreeSet::from_iter(
            self.dreams.iter().filter_map(|dream| dream.model.as_deref()),
        ))
        .join(" and ");
        let how =
            match (self.lines.iter().any(|line| line.by_llm), self.lines.iter().any(|line| !line.by_llm)) {
                (true, false) => format!("written by {models}"),
                (true, true) => format!("written by {models}, and in part quoted without an LLM"),
                (false, _) => "quoted without an LLM".to_owned(),
            };
        let (count, agents) = (self.memories.values().sum(), self.memories.len());
        let [count, agents] = [(count, "memory", "memories"), (agents, "agent", "agents")]
            .map(|(n, one, many)| crate::text::counted(n, one, many));
        format!("{TITLE}{}\nFrom {count} of {agents}; {how}.\n", self.date())
    }

    /// Whole lines only.
    fn text(&self, chars: usize) -> String {
        let mut text = self.heading();
        let mut room = chars.saturating_sub(text.chars().count() + FRAME_CHARS);
        let rendered = self.lines.iter().map(|line| (line, render(line)));
        let mut kept =
            Vec::from_iter(rendered.filter(|(_, it)| {
                room.checked_sub(it.chars().count()).inspect(|left| room = *left).is_some()
            }));
        kept.sort_by_key(|(line, _)| (line.section, &line.agents, line.when));
        for section in kept.chunk_by(|a, b| a.0.section == b.0.section) {
            text += &format!("\n## {}\n", section[0].0.section.title());
            text.extend(section.iter().map(|(_, line)| &**line));
        }
        if kept.len() < self.lines.len() {
            text += &format!("\nLines left out: {}.\n", self.lines.len() - kept.len());
        }
        text.trim_end().to_owned()
    }
}

fn render(line: &Line) -> String {
    let agents = Vec::from_iter(line.agents.iter().map(ToString::to_string)).join(" and ");
    let cites = Vec::from_iter(line.cites.iter().map(ToString::to_string)).join(", ");
    format!("- {} ({agents}, {}, {cites})\n", line.text, line.when.strftime("%Y-%m-%d"))
}
