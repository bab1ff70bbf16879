//! Distils logs into notes that cite them: the analyst what was stated, and the muse what was wondered.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use mnemo_sync::RecordId;
use serde::Deserialize;
use serde_json::json;

use crate::derived::exhibits::{Exhibits, batches};
use crate::derived::id_from;
use crate::derived::pass::{self, Progress, Work};
use crate::derived::statements::{is_echo, statements};
use crate::error::Result;
use crate::index::Filter;
use crate::llm::{Run, Task, schema};
use crate::memory::{Category, Memory};
use crate::node::Tenant;
use crate::text::{Cues, Gist, one_line, shortened, strongest, subject_of};

const LOGS_PER_RUN: usize = 20_000;
const LOGS_IN_HAND: usize = 512;
const LOGS_PER_PROMPT: usize = 30;
const LOG_CHARS: usize = 1200;
const NOTE_CHARS: usize = 1000;
/// A sentence becomes a note by itself only if it reads this well.
const GOOD_FORM: f32 = 0.45;

/// Only wordings that can hardly mean anything else: a wrong note costs more than a missed one, whose log is still there.
static PLAIN: LazyLock<Cues<Category>> = LazyLock::new(|| {
    Cues::new(&[
        (
            Category::Doctrine,
            "^always, ^never, ^please always, ^please never, from now on, going forward, we always, we never, i prefer, ^remember that",
        ),
        (
            Category::Decision,
            "we decided, i decided, we've decided, i've decided, we chose, we agreed, we settled on, we're going with, let's go with",
        ),
        (
            Category::Incident,
            "root cause was, root cause is, was caused by, the cause was, failed because, crashed because, broke because",
        ),
        (
            Category::Topology,
            "listens on port, runs on port, is hosted on, is hosted at, is deployed to, is deployed on",
        ),
        (Category::Identity, "my name is, i work as, i work at, i live in"),
        (Category::Idea, "^idea, ^maybe we could, ^someday, i have an idea, it would be nice, ^we could try"),
    ])
});

/// With one of these, a sentence may be a supposition, or be taken back.
static DOUBTS: LazyLock<Cues<()>> = LazyLock::new(|| {
    Cues::new(&[(
        (),
        "never mind, ^if, ^unless, ^suppose, ^say, ^imagine, ^what if, whether, i thought, we thought, i think, i guess, \
        i assumed, not sure, probably, might, wrong, used to, but that, but it, just kidding",
    )])
});

struct Note {
    summary: String,
    category: Category,
    /// Positions among the logs, the cited ones first.
    sources: Vec<usize>,
}

#[derive(Deserialize)]
struct Answer {
    notes: Vec<Answered>,
}

#[derive(Deserialize)]
struct Answered {
    summary: String,
    category: String,
    sources: Vec<i64>,
}

fn categories(work: Work) -> impl Iterator<Item = Category> {
    Category::of_notes().filter(move |category| (*category == Category::Idea) == (work == Work::Muse))
}

/// `work` is [`Work::Analyst`] or [`Work::Muse`]. Returns the number of new notes.
pub fn distil(tenant: &Tenant, work: Work, run: &mut Run<'_>) -> Result<usize> {
    let (progress, mut made) = (Progress::of(tenant, work)?, 0);
    let logs =
        tenant.index()?.read().places(&Filter { category: Some(Category::SessionLog), ..Filter::default() });
    for places in progress.due(logs, run.has_model(), LOGS_PER_RUN).rchunks(LOGS_IN_HAND) {
        let (mut groups, mut wordless) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for record in tenant.replica.get_many(places.iter().map(|place| place.id))? {
            match Memory::read(&record).filter(|log| {
                !is_echo(log) && statements(log).iter().any(|it| it.speaker.as_deref() != Some("Tool"))
            }) {
                Some(log) => groups
                    .entry((log.agent_id.clone(), log.projects_referenced.clone()))
                    .or_default()
                    .push((record.id, log)),
                None => wordless.push(record.id),
            }
        }
        // No model would find anything in these.
        let (mut writes, mut plainly_read) = (pass::mark(tenant, work, true, &wordless, &[]), Vec::new());
        for logs in groups.values() {
            let texts = Vec::from_iter(logs.iter().map(|(_, log)| shortened(&log.content(), LOG_CHARS)));
            for batch in batches(texts.iter().map(String::as_str), run.prompt_chars(), LOGS_PER_PROMPT) {
                // If one has been forgotten meanwhile, the others wait for the next round.
                let logs = &logs[batch.clone()];
                if !tenant.are_live(logs.iter().map(|(id, _)| *id))? {
                    continue;
                }
                let asked = ask(work, run, &texts[batch]).map(|mut notes| {
                    notes.retain(|note| {
                        !is_a_persons(note.category) || note.sources.iter().any(|at| is_by_user(&logs[*at].1))
                    });
                    notes
                });
                let by_llm = asked.is_some();
                let notes = asked.unwrap_or_else(|| extract(work, logs, |id| progress.is_new(id)));
                let mut rest = BTreeSet::from_iter(logs.iter().map(|(id, _)| *id));
                made += store(tenant, work, by_llm, logs, notes, &mut rest)?;
                match by_llm {
                    true => drop(tenant.replica.append(pass::mark(
                        tenant,
                        work,
                        true,
                        &Vec::from_iter(rest),
                        &[],
                    ))?),
                    false => plainly_read.extend(rest.into_iter().filter(|id| progress.is_new(*id))),
                }
            }
        }
        writes.extend(pass::mark(tenant, work, false, &plainly_read, &[]));
        tenant.commit(writes)?;
    }
    Ok(made)
}

fn ask(work: Work, run: &mut Run<'_>, texts: &[String]) -> Option<Vec<Note>> {
    let instructions = match work {
        Work::Muse => {
            "These are numbered messages of a conversation. List the ideas that were voiced and not pursued, if any. \
            Write each so that it makes sense alone, with the numbers of its messages as `sources`."
        }
        _ => {
            "These are numbered messages of a conversation. List what is worth knowing months from now: rules and preferences \
            that the user stated, decisions with their reasons, causes of failures, what runs where, who is who. Leave out \
            guesses and routine steps; often there is nothing. Write each note so that it makes sense alone, with the numbers \
            of its messages as `sources`."
        }
    };
    let note = json!({"summary": schema::text(300), "category": schema::one_of(categories(work)), "sources": schema::list(schema::number(), 5)});
    let task = Task {
        name: "notes",
        instructions,
        schema: schema::object(json!({"notes": schema::list(schema::object(note), 10)})),
    };
    let exhibits = run.has_model().then(|| Exhibits::new(texts.to_vec()))?;
    let check = |note: Answered| {
        let grounds = exhibits.ground(&note.summary, &note.sources)?;
        let others = grounds.drawn_on.iter().filter(|at| !grounds.cited.contains(at));
        Some(Note {
            category: categories(work).find(|category| note.category.parse() == Ok(*category))?,
            sources: grounds.cited.iter().chain(others).copied().collect(),
            summary: one_line(&note.summary, NOTE_CHARS),
        })
    };
    run.ask(&task, exhibits.shown(), |answer: Answer| {
        Some(answer.notes.into_iter().take(10).filter_map(check).collect())
    })
}

/// An assistant's words may repeat a web page or a file, so only a person's become a rule.
fn is_a_persons(category: Category) -> bool {
    matches!(category, Category::Doctrine | Category::Identity)
}

fn is_by_user(log: &Memory) -> bool {
    statements(log).iter().any(|it| it.speaker.as_deref() == Some("User"))
}

fn extract(work: Work, logs: &[(RecordId, Memory)], is_new: impl Fn(RecordId) -> bool) -> Vec<Note> {
    let mut notes = Vec::new();
    for (at, (_, log)) in logs.iter().enumerate().filter(|(_, (id, _))| is_new(*id)) {
        for statement in
            statements(log).into_iter().filter(|it| it.form >= GOOD_FORM && !it.sentence.ends_with('…'))
        {
            let Some((category, _)) = strongest(&PLAIN.found_in(&statement.sentence)) else { continue };
            let is_trusted = match statement.speaker.as_deref() {
                Some("User") => true,
                Some("Tool") => false,
                _ => !is_a_persons(category),
            };
            let is_meant = category == Category::Idea || DOUBTS.found_in(&statement.sentence).is_empty();
            if is_trusted && is_meant && categories(work).any(|it| it == category) {
                notes.push(Note { summary: statement.sentence, category, sources: vec![at] });
            }
        }
    }
    notes
}

/// Stores the notes that are not yet held, and returns how many those were. The logs behind each note are marked
/// with it, and taken out of `unmarked`.
fn store(
    tenant: &Tenant,
    work: Work,
    by_llm: bool,
    logs: &[(RecordId, Memory)],
    notes: Vec<Note>,
    unmarked: &mut BTreeSet<RecordId>,
) -> Result<usize> {
    let (mut stored, mut marks) = (Vec::<Vec<RecordId>>::new(), Vec::new());
    for Note { summary, category, sources } in notes {
        let (log, read) = (&logs[sources[0]].1, Vec::from_iter(sources.iter().map(|at| logs[*at].0)));
        let (id, rests_on) = match holder(tenant, log, &summary)? {
            Some((id, held)) => (id, [read.clone(), held.derived_from].concat()),
            None => {
                let number = stored.iter().filter(|earlier| **earlier == read).count();
                let id = id_from(&format!("{work} {by_llm} {number}"), &read);
                let tags = [work.to_string()].into_iter().chain((!by_llm).then(|| "extracted".into()));
                let note = Memory {
                    additional_tags: tags.collect(),
                    derived_from: read.clone(),
                    ..log.drawn(summary, category)
                };
                tenant.commit(vec![note.put(id)])?;
                stored.push(read.clone());
                (id, read.clone())
            }
        };
        read.iter().for_each(|log| _ = unmarked.remove(log));
        marks.push(pass::write(tenant, work, by_llm, &read, &rests_on, Some(id)));
    }
    tenant.commit(marks)?;
    Ok(stored.len())
}

/// A note of the log's agent that already says this.
fn holder(tenant: &Tenant, log: &Memory, summary: &str) -> Result<Option<(RecordId, Memory)>> {
    let (gist, subject) = (Gist::of(summary), subject_of(summary));
    let relatives = tenant
        .index()?
        .read()
        .relatives_among(&log.agent_id, &subject, |it| it.category != Category::SessionLog);
    let held = tenant.replica.get_many(relatives.iter().map(|it| it.id))?;
    let mut notes = held.iter().filter_map(|record| Some((record.id, Memory::read(record)?)));
    Ok(notes.find(|(_, held)| gist.is_said_in(&Gist::of(&held.text()))))
}
