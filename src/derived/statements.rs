//! The sentences of a memory, each with what kind of news it is and how well it would stand alone. No model is used.

use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::memory::{Category, Memory};
use crate::text::{
    Cues, Term, one_line, particulars, sentences, shortened, speaker_and_speech, strongest, subject_of,
};

/// Of each part of a long message, only the start is read.
const READ_CHARS: usize = 4000;
pub const STATEMENT_CHARS: usize = 240;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::VariantArray,
    JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum News {
    Done,
    Decision,
    Open,
    Link,
    Lesson,
}

impl News {
    pub fn title(self) -> &'static str {
        ["Done", "Decisions", "Open", "Between agents", "Lessons"][self as usize]
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Manner {
    Chatter,
    /// It leans on what was said before, or on times long past.
    Refers,
    Addresses,
    Dates,
    Reports,
}

static NEWS: LazyLock<Cues<News>> = LazyLock::new(|| {
    Cues::new(&[
        (
            News::Decision,
            "decided!!, decision!, chose!, agreed!, settled on!!, opted!!, ^going with!, we're going with!, i'm going with!, let's go with!, went with!, switched to!, switching to!, \
            instead of, we'll use!, we will use!, let's use!, ruled out!, in favor of!, in favour of!",
        ),
        (
            News::Done,
            "finished!, completed!, shipped!, released!, deployed!, merged!, fixed!, resolved!, launched!, implemented!, migrated!, \
            published!, upgraded!, built, added, removed, wrote, written, created, rewrote, replaced, refactored, installed, set up, \
            opened!, started, joined!, signed!, won!, adopted!, bought, moved, hired!, passed, graduated!, accepted, submitted!, \
            applied, attended, visited, went to, hosted, organized, organised, lost, quit!, got a, got my, got promoted!, sent, met",
        ),
        (
            News::Open,
            "todo!!, next step*!!, ^next!, blocked!!, waiting for!, waiting on!, pending!, still need*!!, need to, needs to, not yet!, \
            in progress!, working on!, plan to!, planning!, going to, gonna, next week!, next month!, tomorrow!, upcoming!, due, \
            remaining, left to!, follow up!, unresolved!, deadline!",
        ),
        (
            News::Lesson,
            "root cause!!, caused by!!, the cause was!, the cause is!, turned out!, turns out!, lesson!, learned that!, learnt that!, taught me, realized, \
            realised, the fix!, failed because!!, broke because!!, workaround!, gotcha!, from now on!!, ^never!, ^always!, must not!",
        ),
    ])
});

static MANNER: LazyLock<Cues<Manner>> = LazyLock::new(|| {
    Cues::new(&[
        (
            Manner::Chatter,
            "thank*, wow, awesome, amazing, cool, great, glad, congrat*, hey, hi, hello, sorry, sounds, love, nice, wonderful, \
            can't wait, good luck, bye, feel*, super, totally, definitely, let me, let's see, i'll now, ^now i",
        ),
        (
            Manner::Refers,
            "^it*!, ^that*!, ^this!, ^they*!, ^these!, ^those!, ^he!, ^she!, ^here*!, ^and, ^but, ^so, ^yes, ^yeah, ^yep, it, them, \
            this, that one, there, something, stuff, things, used to!, when i was!, when i turned!, years ago!, as a kid!",
        ),
        (Manner::Addresses, "you, your, you're, you've, you'll, ya"),
        (
            Manner::Dates,
            "yesterday, today, last week*, last month, last night, last friday, ago, recently, just, finally, this week",
        ),
        (Manner::Reports, "i've, i'm, my, we, we've, our"),
    ])
});

/// "Has not been deployed" is open, and "no longer blocked" is done.
static DENIED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)(\bnot|n['’]t|\bno longer)( (yet|been|be|fully|being))* (\w+ed|built|written|sent|waiting|pending)\b")
        .expect("a valid pattern")
});

fn news_in(sentence: &str) -> Option<(News, f32)> {
    let (news, weight) = strongest(&NEWS.found_in(sentence))?;
    Some(match (news, DENIED.captures(sentence)) {
        (News::Done, Some(denial)) if !denial[1].contains(' ') => (News::Open, weight),
        (News::Open, Some(denial)) if denial[1].contains(' ') => (News::Done, weight),
        _ => (news, weight),
    })
}

pub struct Statement {
    pub speaker: Option<String>,
    pub sentence: String,
    /// Its subject words, each once.
    pub subject: Vec<Term>,
    pub particulars: Vec<String>,
    /// With the weight of the cues for it.
    pub news: Option<(News, f32)>,
    /// About 1 for a plain whole sentence, and near 0 for small talk.
    pub form: f32,
}

/// Whether it repeats what this program has said.
pub fn is_echo(memory: &Memory) -> bool {
    let text = memory.text();
    memory.agent_id.to_string() == "dreamer"
        || [crate::brief::MARK, crate::dream::TITLE, crate::notice::TITLE]
            .iter()
            .any(|mark| text.contains(mark))
}

/// The statements of the summary and the key facts. The marks and lists of activity that capture makes have none.
pub fn statements(memory: &Memory) -> Vec<Statement> {
    let is_mark = |part: &str| {
        part.starts_with("Metadata: ") || (memory.category == Category::SessionLog && part.starts_with('['))
    };
    let parts = [&memory.summary].into_iter().chain(&memory.key_facts).filter(|part| !is_mark(part));
    parts
        .flat_map(|part| {
            statements_in(&shortened(part.trim_start_matches(crate::brief::HAND_OFF_MARK), READ_CHARS))
        })
        .collect()
}

pub fn statements_in(message: &str) -> Vec<Statement> {
    let (speaker, speech) = speaker_and_speech(message);
    match speaker {
        Some("Tool") => vec![Statement {
            form: if speech.contains("→ failed") { 0.5 } else { 0.2 },
            news: None,
            ..Statement::of(speaker, speech)
        }],
        _ => sentences(speech).map(|sentence| Statement::of(speaker, sentence)).collect(),
    }
}

impl Statement {
    pub fn of(speaker: Option<&str>, sentence: &str) -> Self {
        let subject = Vec::from_iter(subject_of(sentence));
        let (particulars, manner) = (particulars(sentence), MANNER.found_in(sentence));
        let weight =
            |of: Manner| manner.iter().filter(|cue| cue.meaning == of).map(|cue| cue.weight).sum::<f32>();
        let is_aside = sentence.ends_with(['?', '？', ':']) || sentence.starts_with(['[', '|', '<', '{']);
        // In small talk, a name is that of the one who is spoken to.
        let named = if weight(Manner::Chatter) > 0.0 { 0.0 } else { particulars.len().min(3) as f32 };
        let form = (subject.len() as f32 / 7.0).min(1.0).powi(2)
            * 0.7f32.powf(weight(Manner::Chatter) + weight(Manner::Refers) + 2.0 * weight(Manner::Addresses))
            * (1.0
                + 0.25 * named
                + 0.2 * (weight(Manner::Dates).min(1.0) + weight(Manner::Reports).min(1.0)))
            * if is_aside { 0.15 } else { 1.0 };
        Self {
            speaker: speaker.map(str::to_owned),
            news: news_in(sentence).filter(|_| !is_aside),
            particulars: particulars.into_iter().map(str::to_owned).collect(),
            sentence: one_line(sentence, STATEMENT_CHARS),
            subject,
            form,
        }
    }

    /// With its speaker.
    pub fn line(&self) -> String {
        self.speaker.as_ref().map_or(self.sentence.clone(), |speaker| format!("{speaker}: {}", self.sentence))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_denial_turns_done_and_open_round() {
        for (sentence, news) in [
            ("The patch has been deployed", News::Done),
            ("The patch has not been deployed", News::Open),
            ("The release is blocked on review", News::Open),
            ("The release is no longer blocked on review", News::Done),
        ] {
            assert_eq!(news_in(sentence).unwrap().0, news, "{sentence}");
        }
    }
}
