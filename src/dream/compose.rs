//! Dreaming with an LLM: it sums up each agent, then merges across agents. A line that its sources do not bear out is dropped.

use std::collections::BTreeSet;

use foldhash::HashSet;
use serde::Deserialize;
use serde_json::json;

use super::Line;
use super::extract::{FADE, QUOTAS, candidates};
use super::harvest::{Day, Harvested, Rarity};
use crate::derived::exhibits::{Exhibits, batches};
use crate::derived::statements::{News, STATEMENT_CHARS};
use crate::llm::{Run, Task, schema};
use crate::node::Tenant;
use crate::text::one_line;

/// Of an agent with more to read than this many prompts hold, extraction chooses what the model sees.
const PROMPTS_PER_AGENT: usize = 3;
const MEMORIES_PER_PROMPT: usize = 60;
const LINES_PER_ANSWER: usize = 10;
const MAX_CITES: usize = 3;

#[derive(Deserialize)]
struct Answer {
    lines: Vec<Answered>,
}

#[derive(Deserialize)]
struct Answered {
    section: News,
    text: String,
    sources: Vec<i64>,
}

fn task(name: &'static str, instructions: &'static str, sections: impl IntoIterator<Item = News>) -> Task {
    let line = json!({"section": schema::one_of(sections), "text": schema::text(STATEMENT_CHARS), "sources": schema::list(schema::number(), MAX_CITES)});
    Task {
        name,
        instructions,
        schema: schema::object(json!({"lines": schema::list(schema::object(line), LINES_PER_ANSWER)})),
    }
}

/// The lines that `answer` gives and that `from` bear out, each with the positions of those it cites.
fn grounded(answer: Answer, exhibits: &Exhibits, from: &[Line]) -> Vec<(Line, Vec<usize>)> {
    let mut said = HashSet::default();
    let check = |(number, answered): (usize, Answered)| {
        let grounds = exhibits
            .ground(&answered.text, &answered.sources)
            .filter(|_| said.insert(answered.text.clone()))?;
        let cited = || grounds.cited.iter().map(|at| &from[*at]);
        let line = Line {
            section: answered.section,
            text: one_line(&answered.text, 2 * STATEMENT_CHARS),
            agents: Vec::from_iter(BTreeSet::from_iter(cited().flat_map(|it| it.agents.clone()))),
            when: cited().map(|it| it.when).max()?,
            worth: FADE.powi(number as i32),
            by_llm: true,
            cites: Vec::from_iter(BTreeSet::from_iter(cited().flat_map(|it| {
                it.cites.iter().take(MAX_CITES / grounds.cited.len().min(MAX_CITES)).copied()
            }))),
            sources: Vec::from_iter(BTreeSet::from_iter(
                grounds.drawn_on.iter().flat_map(|at| from[*at].sources.clone()),
            )),
        };
        Some((line, grounds.cited))
    };
    answer.lines.into_iter().take(LINES_PER_ANSWER).enumerate().filter_map(check).collect()
}

fn is_live(tenant: &Tenant, line: &Line) -> bool {
    tenant.are_live(line.sources.iter().copied()).unwrap_or(false)
}

fn shown(line: &Line) -> String {
    let agents = Vec::from_iter(line.agents.iter().map(ToString::to_string)).join(", ");
    format!("{}, {agents}: {}", line.when.strftime("%Y-%m-%d"), line.text)
}

/// What fits the prompts, the most telling first, then put back in order.
fn chosen<'a>(day: &'a Day, rarity: &Rarity, mut room: usize) -> Vec<&'a Harvested> {
    let (mut seen, telling) = (HashSet::default(), candidates(day, rarity));
    let all = telling.iter().map(|it| it.memory).chain(day.memories.iter().rev());
    let worded = all.filter(|memory| !memory.glimpse.is_empty() && seen.insert(memory.id));
    let fits = |memory: &&Harvested| {
        room.checked_sub(memory.glimpse.len() + 60).inspect(|left| room = *left).is_some()
    };
    let mut chosen = Vec::from_iter(worded.take_while(fits));
    chosen.sort_by_key(|memory| memory.when);
    chosen
}

/// None if there is no model, or it fails.
pub fn agent_lines(tenant: &Tenant, run: &mut Run<'_>, day: &Day, rarity: &Rarity) -> Option<Vec<Line>> {
    let memories =
        run.has_model().then(|| chosen(day, rarity, PROMPTS_PER_AGENT * run.prompt_chars() * 9 / 10))?;
    let as_line = |memory: &&Harvested| Line {
        section: News::Done,
        text: memory.glimpse.clone(),
        agents: vec![day.agent.clone()],
        when: memory.when,
        worth: 0.0,
        by_llm: false,
        cites: vec![memory.id],
        sources: vec![memory.id],
    };
    let from = Vec::from_iter(memories.iter().map(as_line));
    let instructions = "These are numbered memories of one AI agent, oldest first. Write the lines of a morning brief for its \
        fellow agents, the most important first: what was done, decisions, what is still open, and lessons. Each line is one \
        specific sentence that makes sense alone, with the numbers of its memories as `sources`. Leave out small talk.";
    let (task, texts, mut lines) = (
        task("brief", instructions, QUOTAS.map(|(section, _)| section)),
        Vec::from_iter(from.iter().map(shown)),
        Vec::new(),
    );
    for batch in batches(texts.iter().map(String::as_str), run.prompt_chars(), MEMORIES_PER_PROMPT) {
        let from = Vec::from_iter(from[batch].iter().filter(|line| is_live(tenant, line)).cloned());
        let exhibits = Exhibits::new(from.iter().map(shown));
        // An answer with lines, none of which is sound, is a failure. One with no lines may be right.
        let accept = |answer: Answer| {
            let is_empty = answer.lines.is_empty();
            Some(grounded(answer, &exhibits, &from)).filter(|sound| is_empty || !sound.is_empty())
        };
        lines.extend(run.ask(&task, exhibits.shown(), accept)?.into_iter().map(|(line, _)| line));
    }
    // A model that finds nothing in an agent's own notes is not to be believed.
    if lines.is_empty() && memories.iter().any(|memory| !memory.is_turn) {
        run.trouble = Some("the model wrote no lines".into());
        run.refusals += 1;
        return None;
    }
    Some(lines)
}

/// Adds links between agents, and makes one line of those that several agents have in common. Returns whether a model did.
pub fn merge(tenant: &Tenant, run: &mut Run<'_>, lines: &mut Vec<Line>) -> bool {
    lines.retain(|line| is_live(tenant, line));
    if !lines.iter().any(|line| line.by_llm) {
        return false;
    }
    lines.sort_by(|a, b| b.worth.total_cmp(&a.worth));
    let texts = Vec::from_iter(lines.iter().map(shown));
    let count = batches(texts.iter().map(String::as_str), run.prompt_chars(), usize::MAX)[0].end;
    let exhibits = Exhibits::new(texts[..count].to_vec());
    let instructions = "These are numbered lines about several AI agents. Where lines of different agents tell the same thing, \
        write one line for it. Where one agent's work bears on another's, as a dependency, an overlap or a clash, say so in \
        a line of section `link`. Give the numbers of the lines as `sources`. Write nothing else; often there is nothing.";
    let task = task("roll_up", instructions, <News as strum::VariantArray>::VARIANTS.iter().copied());
    let Some(mut merged) =
        run.ask(&task, exhibits.shown(), |answer| Some(grounded(answer, &exhibits, &lines[..count])))
    else {
        return false;
    };
    merged.retain(|(line, _)| line.agents.len() > 1);
    let replaced = BTreeSet::from_iter(
        merged
            .iter()
            .flat_map(|(line, cited)| cited.iter().copied().filter(|at| lines[*at].section == line.section)),
    );
    replaced.into_iter().rev().for_each(|at| drop(lines.remove(at)));
    lines.extend(merged.into_iter().map(|(line, _)| line));
    true
}
