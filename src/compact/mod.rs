//! Rolling summaries of conversations. A leaf sums up messages, and each level above sums up four of the one below.
//!
//! A summary's sources are its children, so forgetting a message erases the one path from it to the top. What is
//! left without a parent is summed up again.

mod digest;
mod read;

use std::collections::BTreeMap;

use foldhash::HashSet;
use jiff::Timestamp;
use mnemo_sync::{RecordId, Write};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::read::{Expanded, Outline, OutlineQuery, Page, SummaryView, expand, outline};
use crate::agent::AgentId;
use crate::derived::statements::{Statement, statements, statements_in};
use crate::derived::{Derived, id_from, pass};
use crate::error::Result;
use crate::index::Place;
use crate::llm::Run;
use crate::memory::Memory;
use crate::node::Tenant;
use crate::text::shortened;

const LEAF_MESSAGES: usize = 24;
/// The latest messages of a conversation that is under way stay as they are.
const FRESH_MESSAGES: usize = 6;
const LEAST_MESSAGES: usize = 4;
const IDLE_MICROS: i64 = 3_600_000_000;
const FAN: usize = 4;
const MAX_DEPTH: usize = 16;
const LEAF_SHARE: f32 = 0.17;
const PARENT_SHARE: f32 = 0.8;
const LEAST_CHARS: usize = 160;
const MAX_LEAF_CHARS: usize = 1200;
const MAX_CHARS: usize = 4000;
const MESSAGE_CHARS: usize = 4000;
const LEAVES_PER_RUN: usize = 5000;
const WRITES_PER_COMMIT: usize = 64;

#[derive(Clone, Serialize, Deserialize)]
pub struct Summary {
    agent_id: AgentId,
    project: Option<String>,
    /// A leaf's.
    session_id: Option<String>,
    depth: u32,
    from: Timestamp,
    to: Timestamp,
    at: Timestamp,
    /// None if it was extracted.
    model: Option<String>,
    /// Whether a model was asked, and gave only what could not be used.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    was_refused: bool,
    messages: usize,
    /// The length of those messages.
    chars: usize,
    text: String,
    also: Vec<String>,
    children: Vec<RecordId>,
}

impl Derived for Summary {
    const KIND: &'static str = "summary";

    fn sources(&self) -> &[RecordId] {
        &self.children
    }
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Compacted {
    pub summaries: usize,
    /// The LLM, if one wrote any.
    pub model: Option<String>,
    /// Says so if any were made without one.
    pub notice: Option<String>,
}

struct Compaction<'a, 'b> {
    tenant: &'a Tenant,
    run: &'a mut Run<'b>,
    writes: Vec<Write>,
    report: Compacted,
}

pub fn compact(tenant: &Tenant, run: &mut Run<'_>) -> Result<Compacted> {
    let _turn = tenant.compaction.lock();
    tenant.commit(outdated(tenant)?.into_iter().map(Write::Forget).collect())?;
    let mut work = Compaction { tenant, run, writes: Vec::new(), report: Compacted::default() };
    work.add_leaves()?;
    work.redo_leaves()?;
    for _ in 0..MAX_DEPTH {
        if !work.add_parents()? {
            break;
        }
    }
    Ok(Compacted { model: work.run.model.clone(), ..work.report })
}

/// Summaries of a message that has been hidden, or of what a better summary also covers, as when two partitions have
/// both been at work. Every node has the same order of preference, so they do not erase each other's choice.
fn outdated(tenant: &Tenant) -> Result<Vec<RecordId>> {
    let mut taken = HashSet::from_iter(tenant.index()?.read().hidden());
    let summaries = tenant.summaries()?.read();
    let mut all = Vec::from_iter(summaries.iter());
    all.sort_by_key(|(id, it)| (it.depth, it.model.is_none(), std::cmp::Reverse(it.messages), **id));
    let mut outdated = Vec::new();
    for (id, summary) in all {
        match summary.children.iter().any(|child| taken.contains(child)) {
            true => outdated.push(*id),
            false => taken.extend(&summary.children),
        }
    }
    Ok(outdated)
}

impl Compaction<'_, '_> {
    fn add_leaves(&mut self) -> Result<()> {
        let covered =
            HashSet::from_iter(self.tenant.summaries()?.read().values().flat_map(|it| it.children.clone()));
        let (now, mut leaves) = (self.tenant.now().as_microsecond(), Vec::<Vec<Place>>::new());
        for mut messages in self.tenant.index()?.read().conversations() {
            let is_over = messages.last().is_some_and(|last| (now - last.time).abs() >= IDLE_MICROS);
            messages.truncate(messages.len().saturating_sub(if is_over { 0 } else { FRESH_MESSAGES }));
            messages.retain(|message| !covered.contains(&message.id));
            let (least, size) = match is_over {
                true => {
                    (LEAST_MESSAGES, messages.len().div_ceil(messages.len().div_ceil(LEAF_MESSAGES).max(1)))
                }
                false => (LEAF_MESSAGES, LEAF_MESSAGES),
            };
            leaves.extend(
                messages.chunks(size.max(1)).filter(|leaf| leaf.len() >= least).map(<[Place]>::to_vec),
            );
        }
        // The newest get what budget there is.
        leaves.sort_unstable_by_key(|leaf| std::cmp::Reverse(leaf[0]));
        for leaf in leaves.into_iter().take(LEAVES_PER_RUN) {
            let summary = self.leaf(leaf.iter().map(|place| place.id).collect())?;
            summary.into_iter().try_for_each(|summary| self.add(summary))?;
        }
        self.flush()
    }

    fn redo_leaves(&mut self) -> Result<()> {
        let now = self.tenant.now();
        let is_due = |it: &Summary| {
            it.depth == 0
                && it.model.is_none()
                && !it.was_refused
                && !it.text.is_empty()
                && pass::is_recent(it.at, now)
        };
        let mut due = Vec::from_iter(
            self.tenant
                .summaries()?
                .read()
                .iter()
                .filter(|(_, it)| is_due(it))
                .map(|(id, it)| (it.to, *id, it.children.clone())),
        );
        due.sort_unstable();
        while let Some((_, id, children)) = due.pop().filter(|_| self.run.has_model()) {
            if let Some(summary) =
                self.leaf(children)?.filter(|summary| summary.model.is_some() || summary.was_refused)
            {
                self.writes.push(Write::Forget(id));
                self.add(summary)?;
            }
        }
        self.flush()
    }

    fn leaf(&mut self, ids: Vec<RecordId>) -> Result<Option<Summary>> {
        let records = self.tenant.replica.get_many(ids)?;
        let messages = Vec::from_iter(records.iter().filter_map(Memory::read));
        let Some((first, last)) = messages.first().zip(messages.last()) else { return Ok(None) };
        let texts =
            Vec::from_iter(messages.iter().map(|message| shortened(&message.content(), MESSAGE_CHARS)));
        let chars = messages.iter().map(|message| message.content().len()).sum();
        let budget = ((chars as f32 * LEAF_SHARE) as usize).clamp(LEAST_CHARS, MAX_LEAF_CHARS);
        let refusals = self.run.refusals;
        let (digest, model) =
            self.digest(&texts, &Vec::from_iter(messages.iter().flat_map(statements)), &[], budget);
        Ok(Some(Summary {
            agent_id: first.agent_id.clone(),
            project: first.projects_referenced.first().cloned(),
            session_id: first.session_id.clone(),
            depth: 0,
            from: first.timestamp,
            to: last.timestamp,
            at: self.tenant.now(),
            model,
            was_refused: self.run.refusals > refusals,
            messages: messages.len(),
            chars,
            text: digest.text,
            also: digest.also,
            children: records.iter().map(|record| record.id).collect(),
        }))
    }

    /// Returns whether it added any.
    fn add_parents(&mut self) -> Result<bool> {
        let mut levels = BTreeMap::<_, Vec<(RecordId, Summary)>>::new();
        for (id, root) in read::roots(&self.tenant.summaries()?.read()) {
            levels
                .entry((root.agent_id.clone(), root.project.clone(), root.depth))
                .or_default()
                .push((id, root.clone()));
        }
        let before = self.report.summaries;
        // The newest summary of the lowest level stays apart, since it is the one most likely to be wanted in detail.
        for group in levels
            .values()
            .flat_map(|level| level[..level.len() - usize::from(level[0].1.depth == 0)].chunks_exact(FAN))
        {
            if !group
                .iter()
                .all(|(id, _)| self.tenant.summaries().is_ok_and(|held| held.read().contains_key(id)))
            {
                continue;
            }
            let children = || group.iter().map(|(_, child)| child);
            let texts = Vec::from_iter(children().map(|child| child.text.clone()));
            let inherited = Vec::from_iter(children().flat_map(|child| child.also.clone()));
            let size = texts.iter().chain(&inherited).map(|text| text.len() + 2).sum::<usize>();
            let budget = ((size as f32 * PARENT_SHARE) as usize).clamp(LEAST_CHARS, MAX_CHARS);
            let said = Vec::from_iter(texts.iter().flat_map(|text| text.lines()).flat_map(statements_in));
            let (digest, model) = self.digest(&texts, &said, &inherited, budget);
            let first = group[0].1.clone();
            self.add(Summary {
                session_id: None,
                depth: first.depth + 1,
                to: children().map(|child| child.to).fold(first.to, Ord::max),
                at: self.tenant.now(),
                model,
                messages: children().map(|child| child.messages).sum(),
                chars: children().map(|child| child.chars).sum(),
                text: digest.text,
                also: digest.also,
                children: group.iter().map(|(id, _)| *id).collect(),
                ..first
            })?;
        }
        self.flush()?;
        Ok(self.report.summaries > before)
    }

    fn digest(
        &mut self,
        texts: &[String],
        said: &[Statement],
        inherited: &[String],
        budget: usize,
    ) -> (digest::Digest, Option<String>) {
        match (!said.is_empty()).then(|| digest::ask(self.run, texts, said, inherited, budget)).flatten() {
            Some(digest) => (digest, self.run.model.clone()),
            None => {
                self.report.notice = Some(format!("summarised by extraction: {}", self.run.lack()));
                (digest::extract(said, inherited, budget), None)
            }
        }
    }

    fn add(&mut self, summary: Summary) -> Result<()> {
        let maker = if summary.was_refused { "refused".into() } else { summary.model.is_some().to_string() };
        let mut id = id_from(&format!("summary {maker}"), &summary.children);
        while self.tenant.replica.is_erased(id)? {
            id = id_from("again", &[id]);
        }
        self.writes.push(summary.put(id));
        self.report.summaries += 1;
        if summary.model.is_some() || self.writes.len() >= WRITES_PER_COMMIT { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        self.tenant.commit(std::mem::take(&mut self.writes))
    }
}
