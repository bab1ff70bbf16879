//! A prompt, read for all that can rank a memory. No character in it has a special meaning.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::dates::{self, Period};
use super::{Mode, RecallRequest};
use crate::embed::{Model, QueryVector};
use crate::error::{Result, check_size};
use crate::index::project_term;
use crate::memory::MAX_TEXT_BYTES;
use crate::text::{Term, shortened, terms};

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
    pub now: Timestamp,
}

impl Query {
    pub fn new(prompt: &str, request: &RecallRequest, model: Option<&Model>, now: Timestamp) -> Result<Self> {
        check_size("the prompt", prompt.len(), MAX_TEXT_BYTES)?;
        let mut opening = prompt.trim().to_owned();
        // Before it is cut, since half a secret would not be recognised.
        if model.is_some_and(|model| model.endpoint().is_some()) {
            crate::redact::redact(&mut opening);
        }
        let opening = shortened(&opening, OPENING_CHARS);
        let mut terms = terms(prompt);
        let asks_when = terms.first() == Some(&Term::of_word("when"));
        if !terms.iter().all(|term| term.is_stop_word()) {
            terms.retain(|term| !term.is_stop_word());
        }
        terms.sort_unstable();
        terms.dedup();
        let embedded = model.filter(|_| !terms.is_empty()).map(|model| model.embed_query(&opening));
        Ok(Self {
            vector: embedded
                .and_then(|it| it.inspect_err(|error| tracing::warn!("cannot embed a query: {error}")).ok()),
            terms,
            period: dates::named_in(&opening, &now.to_zoned_datetime(TimeZone::system())),
            asks_when,
            preferred_project: request.prefer_project.as_deref().map(project_term),
            mode: request.mode.unwrap_or_default(),
            now,
        })
    }
}
