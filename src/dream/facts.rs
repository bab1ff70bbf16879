//! Draws facts from a dream's notes. They are never more than `high_probability`, and their values stand in their notes.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::json;

use super::harvest::{Day, Harvest, Harvested};
use crate::clock::epoch;
use crate::derived::exhibits::{Exhibits, batches};
use crate::error::{Error, Result};
use crate::facts::{self, FactDraft, FactQuery, Key};
use crate::llm::{Run, Task, schema};
use crate::node::Tenant;
use crate::text::{sentences, terms};

const PROMPTS_PER_AGENT: usize = 3;
const NOTES_PER_PROMPT: usize = 30;
const FACTS_PER_ANSWER: usize = 10;
const PLAIN_ATTRIBUTES: &str = "port host version path owner address url name location region role";

/// A whole sentence of a few words that gives one value, with nothing that could make it a wish, a doubt or the past.
static PLAIN: LazyLock<Regex> = LazyLock::new(|| {
    let subject = r"^(?:the |our )?(?<entity>[\w./-]+(?: [\w./-]+){0,2}?) (?:now )?";
    let claims = r"(?:(?:listens|runs|is|is now) on port (?<port>\d{2,5})|(?:runs|is hosted) on (?<host>\w+[.-][\w.-]*\w)|is (?:on|at) version (?<version>\d[\w.]*\w|\d))";
    Regex::new(&format!(r"(?i){subject}{claims}(?: now)?[.!]?$")).expect("a valid pattern")
});
static QUOTES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\b(dream|notification|notice|contradiction)|\d{4}-\d\d-\d\d, [0-9a-f]{16}")
        .expect("a valid pattern")
});

#[derive(Deserialize)]
struct Answer {
    facts: Vec<Found>,
}

#[derive(Deserialize)]
struct Found {
    entity: String,
    attribute: String,
    value: String,
}

pub fn extract(tenant: &Tenant, run: &mut Run<'_>, harvest: &Harvest) -> Result<()> {
    let mut latest = BTreeMap::<Key, (&Day, &Harvested, String)>::new();
    for day in &harvest.days {
        let notes = Vec::from_iter(day.memories.iter().filter(|it| {
            !it.is_log && !it.is_derived && !it.glimpse.is_empty() && !QUOTES.is_match(&it.glimpse)
        }));
        let plain = notes.iter().flat_map(|note| stated_in(note).map(move |found| (*note, found)));
        for (note, found) in plain.chain(ask(tenant, run, &notes)) {
            let Ok(key) = Key::new(&found.entity, &found.attribute) else { continue };
            if latest.get(&key).is_none_or(|(_, held, _)| held.when <= note.when) {
                latest.insert(key, (day, note, found.value));
            }
        }
    }
    for (key, (day, note, value)) in latest {
        let standing = facts::get(tenant, &key, &FactQuery::with_false())?.fact;
        // A note cannot speak against what was settled after it was written.
        if standing.is_some_and(|fact| {
            fact.value.eq_ignore_ascii_case(&value) || fact.last_updated > epoch(note.when)
        }) {
            continue;
        }
        let draft = FactDraft::inferred(
            key,
            value,
            format!("dream:{}", tenant.now().strftime("%Y-%m-%d")),
            note.id,
            &day.agent,
        );
        // The note may have been forgotten meanwhile.
        if let Err(error @ Error::Store(_)) = facts::draw(tenant, draft) {
            return Err(error);
        }
    }
    Ok(())
}

fn stated_in(note: &Harvested) -> impl Iterator<Item = Found> {
    sentences(&note.glimpse).filter_map(|sentence| {
        let parts = PLAIN
            .captures(sentence)
            .filter(|parts| terms(&parts["entity"]).iter().all(|term| !term.is_stop_word()))?;
        let (attribute, value) =
            ["port", "host", "version"].into_iter().find_map(|name| Some((name, parts.name(name)?)))?;
        Some(Found {
            entity: parts["entity"].to_owned(),
            attribute: attribute.to_owned(),
            value: value.as_str().to_owned(),
        })
    })
}

/// Each fact with the latest note that holds both its entity and its value.
fn ask<'a>(tenant: &Tenant, run: &mut Run<'_>, notes: &[&'a Harvested]) -> Vec<(&'a Harvested, Found)> {
    let instructions = "These are numbered notes. List the lasting facts that they state as true now, such as a port, a path, \
        a version, an owner or an address. Copy `entity` and `value` exactly from the note; `attribute` is one or two plain \
        words. Leave out events, plans and opinions; often there is nothing.";
    let fact = json!({"entity": schema::text(60), "attribute": schema::text(40), "value": schema::text(120)});
    let task = Task {
        name: "facts",
        instructions,
        schema: schema::object(json!({"facts": schema::list(schema::object(fact), FACTS_PER_ANSWER)})),
    };
    let (batches, mut all) =
        (batches(notes.iter().map(|note| &*note.glimpse), run.prompt_chars(), NOTES_PER_PROMPT), Vec::new());
    for notes in batches
        .into_iter()
        .rev()
        .take(if run.has_model() { PROMPTS_PER_AGENT } else { 0 })
        .map(|batch| &notes[batch])
    {
        let notes =
            Vec::from_iter(notes.iter().copied().filter(|note| tenant.are_live([note.id]).unwrap_or(false)));
        let shown = Exhibits::new(notes.iter().map(|note| note.glimpse.clone())).shown();
        for found in run
            .ask(&task, shown, |answer: Answer| Some(answer.facts))
            .into_iter()
            .flatten()
            .take(FACTS_PER_ANSWER)
        {
            let wanted = [terms(&found.entity), terms(&found.value)];
            let holds = |note: &&&Harvested| {
                let said = terms(&note.glimpse);
                note.glimpse.contains(found.value.trim())
                    && wanted
                        .iter()
                        .all(|part| !part.is_empty() && part.iter().all(|term| said.contains(term)))
            };
            // A word taken from another note would outlive that note.
            let borrows = |note: &Harvested| {
                let is_in = |term, text: &str| terms(text).contains(term);
                terms(&found.attribute).iter().any(|term| {
                    !is_in(term, PLAIN_ATTRIBUTES)
                        && !is_in(term, &note.glimpse)
                        && notes.iter().any(|other| is_in(term, &other.glimpse))
                })
            };
            let note = notes.iter().rev().find(holds).filter(|note| wanted[0] != wanted[1] && !borrows(note));
            all.extend(note.map(|note| (*note, Found { value: found.value.trim().to_owned(), ..found })));
        }
    }
    all
}
