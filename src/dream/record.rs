//! Dreams and their lines as they are stored, and which of them make up the present brief.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;
use jiff::{SignedDuration, Timestamp};
use mnemo_crypto::NodeId;
use mnemo_sync::RecordId;
use serde::{Deserialize, Serialize};

use crate::agent::AgentId;
use crate::derived::statements::News;
use crate::derived::{Derived, Held};
use crate::error::Result;
use crate::node::Tenant;

/// A dream keeps those that are younger than this in its brief, so that an extra one adds to the night's.
const SAME_DAY: SignedDuration = SignedDuration::from_hours(20);
/// Of the dreams that one side made while apart, those of the last so many nights are merged.
const NIGHTS_APART: usize = 14;

#[derive(Clone, Serialize, Deserialize)]
pub struct Line {
    pub section: News,
    pub text: String,
    pub agents: Vec<AgentId>,
    /// Of the latest memory that it cites.
    pub when: Timestamp,
    /// How much it deserves its room, beside the same agent's other lines.
    pub worth: f32,
    pub by_llm: bool,
    pub cites: Vec<RecordId>,
    /// Those it cites, and others that it may have taken a word from.
    pub sources: Vec<RecordId>,
}

/// It holds no text of any memory.
#[derive(Serialize, Deserialize)]
pub struct Dream {
    pub at: Timestamp,
    pub node: NodeId,
    pub model: Option<String>,
    /// Why some of it was made without one.
    pub notice: Option<String>,
    /// How many memories of each agent it was the first to read.
    pub memories: BTreeMap<AgentId, usize>,
    pub lines: Vec<RecordId>,
    /// The latest dreams that its dreamer knew of.
    follows: Vec<RecordId>,
    /// Earlier dreams that stay in the brief with it.
    keeps: Vec<RecordId>,
    /// Lines that were extracted from what it has read again with a model.
    pub replaces: Vec<RecordId>,
}

impl Derived for Line {
    const KIND: &'static str = "dream line";

    fn sources(&self) -> &[RecordId] {
        &self.sources
    }
}

impl Derived for Dream {
    const KIND: &'static str = "dream";

    fn sources(&self) -> &[RecordId] {
        &[]
    }
}

/// The dreams of the present brief. Which they are depends on what each dreamer knew, not on whose clock is ahead.
pub struct Present {
    /// Those that no other follows: more than one after a partition.
    heads: Vec<RecordId>,
    /// Those that one side made and another has not dreamt after.
    apart: BTreeSet<RecordId>,
    pub all: BTreeSet<RecordId>,
}

impl Present {
    pub fn of(dreams: &Held<Dream>) -> Self {
        let followed = HashSet::from_iter(dreams.values().flat_map(|dream| &dream.follows));
        let heads = Vec::from_iter(dreams.keys().filter(|id| !followed.contains(id)).copied());
        let lineages =
            Vec::from_iter(heads.iter().filter(|_| heads.len() > 1).map(|head| lineage(dreams, *head)));
        let sets = Vec::from_iter(lineages.iter().map(HashSet::from_iter));
        let unshared = |id: &&RecordId| !sets.iter().all(|set| set.contains(id));
        let apart = BTreeSet::from_iter(
            lineages.iter().flat_map(|lineage| lineage.iter().filter(unshared).take(NIGHTS_APART)).copied(),
        );
        let kept = heads.iter().flat_map(|head| &dreams[head].keeps).filter(|id| dreams.contains_key(id));
        Self { all: heads.iter().chain(kept).chain(&apart).copied().collect(), heads, apart }
    }
}

/// `head` and all that it follows, the nearest first.
fn lineage(dreams: &Held<Dream>, head: RecordId) -> Vec<RecordId> {
    let (mut lineage, mut seen, mut next) = (vec![head], HashSet::from_iter([head]), 0);
    while let Some(dream) = lineage.get(next).map(|id| &dreams[id]) {
        lineage.extend(dream.follows.iter().filter(|id| dreams.contains_key(id) && seen.insert(**id)));
        next += 1;
    }
    lineage
}

impl Dream {
    /// The dream that follows all that the tenant holds. `reread` are the memories that a model has read for it.
    pub fn next(
        tenant: &Tenant,
        lines: Vec<RecordId>,
        memories: BTreeMap<AgentId, usize>,
        model: Option<String>,
        notice: Option<String>,
        reread: &HashSet<RecordId>,
    ) -> Result<Self> {
        let (at, node) = (tenant.now(), tenant.replica.election().node());
        let is_redone = |line: &Line| !line.by_llm && line.cites.iter().all(|id| reread.contains(id));
        let replaces = tenant
            .dream_lines()?
            .read()
            .iter()
            .filter(|(_, line)| is_redone(line))
            .map(|(id, _)| *id)
            .collect();
        let dreams = tenant.dreams()?.read();
        let present = Present::of(&dreams);
        // What another node dreamt while apart is news here, however old it is.
        let stays = |id: &RecordId| {
            let age = at.duration_since(dreams[id].at);
            age.abs() < SAME_DAY
                || (present.apart.contains(id) && dreams[id].node != node)
                || memories.values().all(|new| *new == 0)
        };
        let keeps = present.all.iter().copied().filter(stays).collect();
        Ok(Self { at, node, model, notice, lines, follows: present.heads, keeps, replaces, memories })
    }
}
