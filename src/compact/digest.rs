//! Shortens messages, or summaries of them, to a budget, and keeps their names and numbers.

use foldhash::{HashMap, HashSet};
use serde::Deserialize;
use serde_json::json;

use crate::derived::exhibits::Exhibits;
use crate::derived::statements::Statement;
use crate::llm::{Run, Task, schema};
use crate::text::{Term, particulars, shortened, terms};

/// The share of the budget that the list of names and numbers may take.
const LIST_SHARE: f32 = 0.6;
const LEAST_FORM: f32 = 0.2;

pub struct Digest {
    pub text: String,
    /// Names and numbers that the text leaves out.
    pub also: Vec<String>,
}

#[derive(Deserialize)]
struct Answer {
    summary: String,
}

/// Those of the best sentences first, each once.
fn names_in(statements: &[Statement], inherited: &[String]) -> Vec<String> {
    let mut ordered = Vec::from_iter(statements);
    ordered.sort_by(|a, b| b.form.total_cmp(&a.form));
    let mut seen = HashSet::default();
    let all = ordered.into_iter().flat_map(|it| &it.particulars).chain(inherited);
    all.filter(|name| seen.insert(name.to_lowercase())).cloned().collect()
}

fn list_chars<'a>(names: impl IntoIterator<Item = &'a String>) -> usize {
    names.into_iter().map(|name| name.len() + 2).sum()
}

fn with_list(text: String, names: Vec<String>, budget: usize) -> Digest {
    let (said, mut room) = (HashSet::from_iter(terms(&text)), budget.saturating_sub(text.len()));
    let missing = names.into_iter().filter(|name| !terms(name).iter().all(|term| said.contains(term)));
    let also = missing
        .take_while(|name| room.checked_sub(name.len() + 2).inspect(|left| room = *left).is_some())
        .collect();
    Digest { text, also }
}

/// The sentences that add most for their length, in their own order. `inherited` are the lists of the summaries below.
pub fn extract(statements: &[Statement], inherited: &[String], budget: usize) -> Digest {
    let names = names_in(statements, inherited);
    let (mut unsaid, mut weights) = (HashSet::from_iter(&names), HashMap::<Term, f32>::default());
    statements.iter().flat_map(|it| &it.subject).for_each(|term| *weights.entry(*term).or_default() += 1.0);
    weights.values_mut().for_each(|weight| *weight = weight.ln_1p());
    let lines = Vec::from_iter(statements.iter().map(Statement::line));
    let (mut open, mut chosen, mut used) =
        (Vec::from_iter((0..lines.len()).filter(|at| statements[*at].form >= LEAST_FORM)), Vec::new(), 0);
    loop {
        let listed = list_chars(unsaid.iter().copied());
        let new_names = |at: usize| statements[at].particulars.iter().filter(|name| unsaid.contains(name));
        let still_listed = |at: usize| {
            listed.saturating_sub(list_chars(new_names(at))).min((LIST_SHARE * budget as f32) as usize)
        };
        open.retain(|&at| used + lines[at].len() + 1 + still_listed(at) <= budget);
        let gain = |at: usize| {
            let Statement { subject, news, form, .. } = &statements[at];
            let said =
                subject.iter().map(|term| weights[term]).sum::<f32>() + 3.0 * new_names(at).count() as f32;
            said * form * (1.0 + 0.3 * news.map_or(0.0, |(_, weight)| weight.min(3.0)))
                / (lines[at].len() as f32).powf(0.7)
        };
        let best =
            open.iter().enumerate().map(|(place, at)| (place, gain(*at))).max_by(|a, b| a.1.total_cmp(&b.1));
        let Some(at) = best.filter(|(_, gain)| *gain > 0.0).map(|(place, _)| open.remove(place)) else {
            break;
        };
        statements[at].subject.iter().for_each(|term| _ = weights.insert(*term, 0.0));
        statements[at].particulars.iter().for_each(|name| _ = unsaid.remove(name));
        used += lines[at].len() + 1;
        chosen.push(at);
    }
    chosen.sort_unstable();
    let text = Vec::from_iter(chosen.into_iter().map(|at| &*lines[at])).join("\n");
    with_list(text, names, budget)
}

/// A model's summary. It is refused if it has a number, or many words, that `texts` do not.
pub fn ask(
    run: &mut Run<'_>,
    texts: &[String],
    statements: &[Statement],
    inherited: &[String],
    budget: usize,
) -> Option<Digest> {
    let names = run.has_model().then(|| names_in(statements, inherited))?;
    let room = budget - list_chars(&names).min((LIST_SHARE * budget as f32) as usize) / 2;
    let instructions = "These are the messages of a conversation, or summaries of its parts, in order. Summarise them in \
        short plain sentences: what was asked, done, decided and left open, and by whom. Keep names, numbers and dates exact.";
    let task = Task {
        name: "summary",
        instructions,
        schema: schema::object(json!({"summary": schema::text(room)})),
    };
    let share = (run.prompt_chars() / texts.len().max(1))
        .max(run.prompt_chars().saturating_sub(texts.iter().map(String::len).sum()));
    let exhibits = Exhibits::new(texts.iter().map(|text| shortened(text, share)));
    let all = Vec::from_iter(1..=texts.len() as i64);
    let text = run.ask(&task, exhibits.shown(), |answer: Answer| {
        exhibits.ground(&answer.summary, &all).map(|_| answer.summary)
    })?;
    let text = shortened(text.trim(), room);
    let named = HashSet::from_iter(particulars(&text));
    let names = names.into_iter().filter(|name| !named.contains(&**name)).collect();
    Some(with_list(text.clone(), names, budget))
}
