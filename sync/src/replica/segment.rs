//! One segment as an Automerge document. No other file names an Automerge type.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use automerge::legacy::Key;
use automerge::transaction::Transactable;
use automerge::{ActorId, Automerge, Change, ChangeHash, ROOT, ReadDoc, ScalarValueRef, ValueRef};

use super::item::Item;
use crate::SegmentState;
use crate::delta::Head;

pub(super) struct Segment {
    doc: Automerge,
}

/// What a run of changes did to a segment.
#[derive(Default)]
pub(super) struct Growth {
    /// The changes, in a form that can follow the bytes stored so far.
    pub bytes: Vec<u8>,
    pub items: Vec<Item>,
    /// Keys that hold no item.
    pub unreadable: usize,
}

impl Segment {
    /// Loads stored bytes; none give an empty segment. `actor` must never have been used before: a
    /// restored or copied home that reused one would write two changes with one number, beyond repair.
    pub fn load(bytes: &[u8], actor: [u8; 16]) -> Result<Self, String> {
        let doc = guarded(|| Automerge::load(bytes).map_err(|error| error.to_string()))?;
        Ok(Self { doc: doc.with_actor(ActorId::from(actor)) })
    }

    pub fn save(&self) -> Vec<u8> {
        self.doc.save()
    }

    /// The whole document in its compact form, if that form loads again.
    pub fn save_verified(&self) -> Result<Vec<u8>, String> {
        guarded(|| self.doc.save_and_verify().map_err(|error| error.to_string()))
    }

    pub fn state(&self) -> SegmentState {
        let mut heads: Vec<Head> = self.doc.get_heads().into_iter().map(|hash| hash.0).collect();
        heads.sort_unstable();
        let stats = self.doc.stats();
        SegmentState { heads, changes: stats.num_changes, items: stats.num_ops }
    }

    /// The number of items ever written.
    pub fn len(&self) -> usize {
        self.doc.stats().num_ops as usize
    }

    pub fn knows(&self, head: &Head) -> bool {
        self.doc.get_change_meta_by_hash(&ChangeHash(*head)).is_some()
    }

    /// Writes `items` as one change, and returns it.
    pub fn write(&mut self, items: &[Item]) -> Vec<u8> {
        let before = self.doc.get_heads();
        let mut tx = self.doc.transaction();
        for item in items {
            let (key, value) = item.encode();
            tx.put(ROOT, key, value).expect("the root is a map");
        }
        tx.commit();
        self.doc.save_after(&before)
    }

    /// What a replica that holds `heads` lacks. Each of them must be known here.
    pub fn since(&self, heads: &[Head]) -> Growth {
        if heads.is_empty() {
            return self.whole(self.save());
        }
        let heads: Vec<_> = heads.iter().copied().map(ChangeHash).collect();
        self.growth_of(&self.doc.get_changes(&heads))
    }

    /// Merges another replica's changes. It consumes the segment, because one that has been fed damaged
    /// bytes must not be used again.
    pub fn merge(mut self, bytes: &[u8], expected: &[Head]) -> Result<(Self, Growth), String> {
        guarded(move || {
            let before = self.state().heads;
            let growth = if before.is_empty() {
                // Unlike `load_incremental`, this refuses trailing garbage, so the bytes can be kept as they are.
                let doc = Automerge::load(bytes).map_err(|error| error.to_string())?;
                self.doc = doc.with_actor(self.doc.get_actor().clone());
                self.whole(bytes.to_vec())
            } else {
                self.doc.load_incremental(bytes).map_err(|error| error.to_string())?;
                self.since(&before)
            };
            // Automerge accepts much damage in silence, and queues changes whose parents it lacks.
            let heads = self.state().heads;
            let reached = expected.iter().all(|head| self.knows(head))
                && heads.iter().all(|head| expected.contains(head) || before.contains(head))
                && self.doc.get_missing_deps(&[]).is_empty();
            if reached {
                Ok((self, growth))
            } else {
                Err("the changes do not lead to the stated heads".into())
            }
        })
    }

    fn whole(&self, bytes: Vec<u8>) -> Growth {
        let mut growth = Growth { bytes, ..Growth::default() };
        for pair in self.doc.map_range(ROOT, ..) {
            match &pair.value {
                ValueRef::Scalar(ScalarValueRef::Bytes(value)) if !pair.conflict => {
                    growth.add(Item::decode(&pair.key, value));
                }
                _ => self.read_key(&pair.key, &mut growth),
            }
        }
        growth
    }

    fn growth_of(&self, changes: &[Change]) -> Growth {
        let mut growth = Growth::default();
        let mut keys = BTreeSet::new();
        for change in changes {
            growth.bytes.extend_from_slice(change.raw_bytes());
            keys.extend(change.decode().operations.into_iter().filter_map(|op| match op.key {
                Key::Map(key) => Some(key),
                Key::Seq(_) => None,
            }));
        }
        for key in keys {
            self.read_key(&key, &mut growth);
        }
        growth
    }

    /// Reads every concurrent value, since Automerge's own choice among them ignores time.
    fn read_key(&self, key: &str, growth: &mut Growth) {
        for (value, _) in self.doc.get_all(ROOT, key).unwrap_or_default() {
            growth.add(value.as_bytes().and_then(|value| Item::decode(key, value)));
        }
    }
}

impl Growth {
    fn add(&mut self, item: Option<Item>) {
        self.unreadable += usize::from(item.is_none());
        self.items.extend(item);
    }
}

/// Automerge panics on some damaged input.
fn guarded<T>(work: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err("the bytes are not Automerge changes".into()))
}
