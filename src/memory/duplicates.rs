//! Reports pairs of one agent's notes that say much the same. It changes nothing.

use std::collections::BTreeSet;

use jiff::Timestamp;
use mnemo_sync::RecordId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Category, Memory, latest};
use crate::agent::AgentId;
use crate::error::Result;
use crate::index::{Filter, Mail};
use crate::input::loose;
use crate::node::Tenant;
use crate::recall::rounded;
use crate::text::{Gist, one_line, subject_of};

/// Each is compared with all of its agent's notes.
const MAX_EXAMINED: usize = 2000;
const LEAST_COSINE: f32 = 0.8;
const EXCERPT_CHARS: usize = 200;

/// The query of `GET /duplicates`.
#[derive(Deserialize, JsonSchema)]
pub struct DuplicateQuery {
    agent_id: Option<AgentId>,
    #[serde(default, deserialize_with = "loose::parsed")]
    days: Option<u32>,
    #[serde(default, deserialize_with = "loose::parsed")]
    limit: Option<usize>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Duplicates {
    pub examined: usize,
    pub total: usize,
    pub pairs: Vec<Pair>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Pair {
    pub agent_id: AgentId,
    /// Whether recall shows them as one. If not, one may correct the other.
    pub same: bool,
    pub overlap: f64,
    /// None without vectors.
    pub cosine: Option<f64>,
    pub newer: Side,
    pub older: Side,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Side {
    pub memory_id: RecordId,
    #[schemars(with = "String")]
    pub timestamp: Timestamp,
    pub excerpt: String,
}

pub fn duplicates(tenant: &Tenant, query: &DuplicateQuery) -> Result<Duplicates> {
    let since = query.days.map(crate::capture::prune::days_ago);
    let filter = Filter {
        agent: query.agent_id.clone(),
        since,
        excluded: vec![Category::SessionLog],
        ratings: Some(0..=0),
        mail: Mail::Nobodys,
        ..Filter::default()
    };
    let (notes, mut seen, mut pairs) = (latest(tenant, &filter, MAX_EXAMINED)?, BTreeSet::new(), Vec::new());
    let side = |memory_id, note: &Memory| Side {
        memory_id,
        timestamp: note.timestamp,
        excerpt: one_line(&note.content(), EXCERPT_CHARS),
    };
    for (id, note) in &notes {
        let subject = subject_of(&note.text());
        let relatives = tenant
            .index()?
            .read()
            .relatives_among(&note.agent_id, &subject, |it| it.category != Category::SessionLog);
        for relative in
            relatives.into_iter().filter(|it| it.id != *id && seen.insert((it.id.min(*id), it.id.max(*id))))
        {
            let cosine = tenant.index()?.read().cosine(*id, relative.id);
            let other = tenant.replica.get(relative.id)?.as_ref().and_then(Memory::read);
            let Some(other) = other.filter(|_| cosine.unwrap_or(relative.cosine + 0.1) >= LEAST_COSINE)
            else {
                continue;
            };
            let (ours, theirs) = (Gist::of(&note.text()), Gist::of(&other.text()));
            pairs.push(Pair {
                agent_id: note.agent_id.clone(),
                same: ours.is_within(&theirs) || theirs.is_within(&ours),
                overlap: rounded(relative.overlap),
                cosine: cosine.map(|cosine| rounded(cosine.min(1.0))),
                newer: side(*id, note),
                older: side(relative.id, &other),
            });
        }
    }
    let likeness = |pair: &Pair| pair.overlap + pair.cosine.unwrap_or(pair.overlap);
    pairs.sort_by(|a, b| b.same.cmp(&a.same).then(likeness(b).total_cmp(&likeness(a))));
    let total = pairs.len();
    pairs.truncate(query.limit.unwrap_or(20));
    Ok(Duplicates { examined: notes.len(), total, pairs })
}
