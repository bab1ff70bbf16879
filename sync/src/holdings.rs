//! How much of a tenant something holds that cannot be asked, such as a stick or a machine with no network.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_with::{Seq, serde_as};

use crate::{SegmentId, SegmentState};

/// A state for each of some segments.
#[serde_as]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Holdings(#[serde_as(as = "Seq<(_, _)>")] pub(crate) BTreeMap<SegmentId, SegmentState>);

/// What a node held when it last wrote to a stick. Of two receipts the greater is the later.
///
/// A replica keeps one only while it holds all that the node did, so plain counts say what the node lacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Receipt {
    /// Unix milliseconds, by that node's clock. It comes first, since a restored node holds less than it did.
    pub at: i64,
    /// Records, edits and erasures.
    pub items: u64,
    /// Erased records.
    pub erased: u64,
}

impl Holdings {
    /// Whether there is no segment.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The number of records, edits and erasures.
    pub fn items(&self) -> u64 {
        self.items_beyond(&Self::default())
    }

    /// About how many items are here and not in `other`.
    pub fn items_beyond(&self, other: &Self) -> u64 {
        let more = |(id, state): (_, &SegmentState)| {
            state.items.saturating_sub(other.0.get(id).map_or(0, |it| it.items))
        };
        self.0.iter().map(more).fold(0, u64::saturating_add)
    }

    /// The segments with a head that `other` does not list.
    pub fn beyond(&self, other: &Self) -> Self {
        let is_listed = |id, state: &SegmentState| {
            other.0.get(id).is_some_and(|theirs| state.heads.iter().all(|head| theirs.heads.contains(head)))
        };
        Self(
            self.0
                .iter()
                .filter(|(id, state)| !is_listed(*id, state))
                .map(|(id, it)| (*id, it.clone()))
                .collect(),
        )
    }
}

/// The union. A head that another one follows stays listed, which does no harm.
impl<'a> FromIterator<&'a Holdings> for Holdings {
    fn from_iter<I: IntoIterator<Item = &'a Self>>(all: I) -> Self {
        let mut union = BTreeMap::<_, SegmentState>::new();
        for (id, state) in all.into_iter().flat_map(|holdings| &holdings.0) {
            let held = union.entry(*id).or_default();
            held.heads.extend(&state.heads);
            held.items = held.items.max(state.items);
        }
        Self(union)
    }
}
