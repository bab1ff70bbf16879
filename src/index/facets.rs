//! What filters ask of each memory, laid out so that a million can be scanned in a millisecond.

use foldhash::HashMap;

use super::{Entry, Slot};
use crate::memory::{Category, Source};

/// Memories have few of these between them, so a filter judges each once.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Class {
    pub agent: u32,
    pub recipient: Option<u32>,
    pub category: Category,
    pub source: Source,
    pub rating: u8,
    pub is_hidden: bool,
    pub is_erased: bool,
}

#[derive(Default)]
pub(super) struct Facets {
    pub classes: Vec<Class>,
    numbers: HashMap<Class, u32>,
    /// By slot.
    pub class_of: Vec<u32>,
    /// By slot: its time, and when it was last said.
    pub times: Vec<[i64; 2]>,
}

impl Facets {
    /// `slot` is at most one past the last.
    pub fn set(&mut self, slot: Slot, entry: &Entry) {
        let Entry { agent, category, source, rating, is_hidden, is_erased, .. } = *entry;
        let class = Class {
            agent,
            recipient: entry.mail.map(|(to, _)| to),
            category,
            source,
            rating,
            is_hidden,
            is_erased,
        };
        let number = *self.numbers.entry(class).or_insert_with(|| {
            self.classes.push(class);
            self.classes.len() as u32 - 1
        });
        if slot == self.class_of.len() {
            self.class_of.push(number);
            self.times.push([0; 2]);
        }
        (self.class_of[slot], self.times[slot]) = (number, [entry.place.time, entry.last_said]);
    }
}
