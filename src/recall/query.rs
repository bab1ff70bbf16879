//! A prompt, read for all that can rank a memory. No character in it has a special meaning.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::dates::{self, Period};
use super::{Mode, RecallRequest};
use crate::embed::QueryVector;
use crate::error::{Result, check_size};
use crate::index::{Index, project_term};
use crate::memory::MAX_TEXT_BYTES;
use crate::node::Tenant;
use crate::text::{Term, shortened, sought_in, subject_of, terms};

/// The model and the search for dates read this much of a prompt; keywords come from all of it.
const OPENING_CHARS: usize = 1000;

pub struct Query {
    /// Sorted, each once.
    pub terms: Vec<Term>,
    pub vector: Option<QueryVector>,
    pub period: Option<Period>,
    pub asks_when: bool,
    pub preferred_project: Option<Term>,
    pub mode: Mode,
    pub is_exact: bool,
    pub now: Timestamp,
}

/// A speaker's name is in half the turns, and would drown the rest of the question in its vector. It still counts as a keyword.
fn without_speakers(text: &str, index: &Index) -> String {
    let is_name =
        |word: &&str| matches!(terms(word)[..], [term] if !term.is_stop_word() && index.is_speaker(term));
    let rest = Vec::from_iter(text.split(' ').filter(|word| !is_name(word))).join(" ");
    if subject_of(&rest).is_empty() { text.to_owned() } else { rest }
}

impl Query {
    pub fn new(prompt: &str, request: &RecallRequest, tenant: &Tenant) -> Result<Self> {
        let (model, now) = (tenant.model(), Timestamp::now());
        check_size("the prompt", prompt.len(), MAX_TEXT_BYTES)?;
        let mut opening = prompt.trim().to_owned();
        // Before it is cut, since half a secret would not be recognised.
        if model.as_ref().is_some_and(|model| model.endpoint().is_some()) {
            crate::redact::redact(&mut opening);
        }
        let opening = shortened(&opening, OPENING_CHARS);
        let asks_when = terms(&opening).first() == Some(&Term::of_word("when"));
        let terms = Vec::from_iter(sought_in(prompt));
        let matter = without_speakers(&opening, &tenant.index()?.read());
        let embedded = model.filter(|_| !terms.is_empty()).map(|model| model.embed_query(&matter));
        Ok(Self {
            vector: embedded
                .and_then(|it| it.inspect_err(|error| tracing::warn!("cannot embed a query: {error}")).ok()),
            terms,
            period: dates::named_in(&opening, &now.to_zoned_datetime(TimeZone::system())),
            asks_when,
            preferred_project: request.prefer_project.as_deref().map(project_term),
            mode: request.mode.unwrap_or_default(),
            is_exact: request.exact,
            now,
        })
    }
}
