//! What the index keeps of one memory, and how it is worked out from the record.

use std::fmt;
use std::hash::BuildHasher;
use std::ops::Range;
use std::str::FromStr;
use std::sync::atomic::AtomicU32;

use mnemo_sync::{BodyHash, Record, RecordId};
use serde::{Deserialize, Serialize};

use crate::agent::AgentId;
use crate::bus::Stage;
use crate::memory::{Category, Memory, Source};
use crate::text::{Signature, Term, passages, terms};

const MAX_SPEAKER_BYTES: usize = 32;
/// Words that say when something happened.
const TIME_WORDS: &str = "yesterday today tonight tomorrow ago last next recently weekend week month year \
    monday tuesday wednesday thursday friday saturday sunday";

/// A memory's place in time, the same on every node. Times are Unix microseconds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    pub time: i64,
    pub saved: i64,
    pub id: RecordId,
}

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub place: Place,
    /// Its time, or when it was last said again. Age counts from this.
    pub last_said: i64,
    /// Tells twins apart.
    pub(super) twin: u64,
    pub passages: Range<usize>,
    pub(super) agent: u32,
    pub category: Category,
    pub(super) is_guessed: bool,
    pub(super) source: Source,
    /// A trajectory's, from 1 to 5; 0 for any other memory.
    pub(super) rating: u8,
    /// For a message: its recipient, and how far it has got.
    pub(super) mail: Option<(u32, Stage)>,
    pub(super) is_hidden: bool,
    pub(super) is_erased: bool,
    /// Stands for the agent and the session id together.
    pub session: Option<Term>,
    /// The name in a leading `Name:`.
    pub speaker: Option<Term>,
    pub asks: bool,
    pub tells_time: bool,
    /// Of the first passage.
    pub signature: Signature,
    /// The number of different terms that are not stop words.
    pub subject_terms: u32,
    /// How often it has been recalled since this node started.
    #[serde(skip)]
    pub uses: AtomicU32,
}

pub(super) struct Analysis {
    pub entry: Entry,
    pub agent: AgentId,
    pub recipient: Option<AgentId>,
    /// The terms of each passage, sorted.
    pub passages: Vec<Vec<Term>>,
    /// Terms that stand for the whole memory.
    pub labels: Vec<Term>,
}

impl Entry {
    pub(super) fn is_live(&self) -> bool {
        !self.is_hidden && !self.is_erased
    }
}

pub(super) fn twin(hash: BodyHash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(hash)
}

pub fn project_term(project: &str) -> Term {
    Term::of_label("project", project.trim().to_lowercase())
}

pub(super) fn tag_term(tag: &str) -> Term {
    Term::of_label("tag", tag.trim().to_lowercase())
}

pub(super) fn mail_term() -> Term {
    Term::of_label("mail", ())
}

pub(super) fn session_term(session: &str) -> Term {
    Term::of_label("session", session)
}

impl Analysis {
    pub fn of(record: &Record) -> Option<Self> {
        static TIME_TERMS: std::sync::LazyLock<Vec<Term>> = std::sync::LazyLock::new(|| terms(TIME_WORDS));
        let memory = Memory::read_body(record)?;
        let text = memory.text();
        let mut passages: Vec<_> = passages(&text).into_iter().map(|range| terms(&text[range])).collect();
        let mut subject: Vec<_> = passages.iter().flatten().filter(|term| !term.is_stop_word()).collect();
        subject.sort_unstable();
        subject.dedup();
        let name = text.split_once(": ").map(|(name, _)| name).filter(|name| name.len() <= MAX_SPEAKER_BYTES);

        let entry = Entry {
            place: Place {
                time: memory.timestamp.as_microsecond(),
                saved: memory.saved_at.as_microsecond(),
                id: record.id,
            },
            last_said: memory.timestamp.as_microsecond(),
            twin: twin(record.hash),
            passages: 0..0,
            agent: 0,
            category: memory.category,
            is_guessed: memory.category_guessed,
            source: memory.source,
            rating: memory.trajectory.as_ref().and_then(|it| it.rating).unwrap_or(0),
            mail: None,
            is_hidden: false,
            is_erased: false,
            session: memory
                .session_id
                .as_ref()
                .map(|session| Term::of_label("session", (&memory.agent_id, session))),
            speaker: name.and(passages[0].first().copied()),
            asks: text.trim_end().ends_with(['?', '？']),
            tells_time: TIME_TERMS.iter().any(|term| subject.binary_search(&term).is_ok()),
            signature: Signature::of(&passages[0]),
            subject_terms: subject.len() as u32,
            uses: AtomicU32::new(0),
        };
        passages[0].extend(memory.labels().flat_map(|label| terms(label)));
        passages.iter_mut().for_each(|terms| terms.sort_unstable());
        let mut labels = vec![memory.fingerprint()];
        labels.extend(memory.projects_referenced.iter().map(|project| project_term(project)));
        labels.extend(memory.additional_tags.iter().map(|tag| tag_term(tag)));
        labels.extend(memory.session_id.as_deref().map(session_term));
        labels.extend(memory.message.is_some().then(mail_term));
        Some(Self {
            entry,
            agent: memory.agent_id,
            recipient: memory.message.map(|it| it.to),
            passages,
            labels,
        })
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}_{}", self.time, self.saved, self.id)
    }
}

impl FromStr for Place {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.split_once('_').and_then(|(time, rest)| Some((time, rest.split_once('_')?)));
        let place = parts.and_then(|(time, (saved, id))| {
            Some(Self { time: time.parse().ok()?, saved: saved.parse().ok()?, id: id.parse().ok()? })
        });
        place.ok_or("give the `next_cursor` of the page before")
    }
}
