//! What the analyst, compaction and dreaming share: records that are made from memories, and erased with them.

pub mod exhibits;
pub mod pass;
pub mod statements;

use std::collections::BTreeMap;

use mnemo_sync::{Event, NewRecord, RecordId, Write};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// All of a tenant's records of one kind.
pub type Held<T> = BTreeMap<RecordId, T>;

/// A kind of record whose body is this type as JSON.
pub trait Derived: Serialize + DeserializeOwned + Send + Sync + 'static {
    const KIND: &'static str;

    /// It is erased with any of these.
    fn sources(&self) -> &[RecordId];

    fn put(&self, id: RecordId) -> Write {
        let payload = serde_json::to_vec(self).expect("plain data serialises");
        Write::Put(NewRecord { id, kind: Self::KIND, payload, sources: self.sources().to_vec() })
    }
}

/// Takes one commit from the change feed.
pub fn observe<T: Derived>(held: &mut Held<T>, events: &[&Event]) {
    for event in events {
        match event {
            Event::Erased(id) => _ = held.remove(id),
            Event::Put(record) => {
                held.extend(serde_json::from_slice(&record.payload).ok().map(|it| (record.id, it)))
            }
        }
    }
}

/// The same on each node that makes this `kind` of thing from these sources, so that their two records are one.
pub fn id_from(kind: &str, sources: &[RecordId]) -> RecordId {
    let parts = Vec::from_iter([kind.to_owned()].into_iter().chain(sources.iter().map(ToString::to_string)));
    RecordId::derive("mnemo derived record 1", parts.iter().map(String::as_bytes))
}
