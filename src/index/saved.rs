//! The index as a checkpoint of the replica, so that a large store starts without reading every memory.

use std::io::{Error, Read, Result, Write};

use super::{Index, Keywords};
use crate::columns::{put, put_each, take, take_each};
use crate::embed::VectorTable;

/// Terms are hashes and the layout is that of one build, so only the program that wrote a checkpoint reads it.
fn maker(label: Option<&str>) -> Result<[u8; 32]> {
    let program = std::env::current_exe()?.metadata()?;
    let stamp =
        format!("{} {} {:?} {label:?}", env!("CARGO_PKG_VERSION"), program.len(), program.modified()?);
    Ok(*blake3::hash(stamp.as_bytes()).as_bytes())
}

impl Index {
    /// Nothing may be waiting for a [`sweep`](Self::sweep).
    pub fn save(&self, output: &mut impl Write) -> Result<()> {
        put(&maker(self.label.as_deref())?, output)?;
        put_each(self.entries.iter(), output)?;
        self.keywords.save(output)?;
        self.vectors.save(output)?;
        put(&self.sessions, output)?;
        put(&(self.trajectories, self.messages, self.enrolled), output)?;
        put_each(self.agents.iter(), output)?;
        put_each(self.unembedded.iter(), output)
    }

    /// Refuses what another program saved, or what has another model's vectors.
    pub fn load(input: &mut impl Read, label: Option<&str>) -> Result<Self> {
        if take::<[u8; 32]>(input)? != maker(label)? {
            return Err(Error::other("it was made by another program or model"));
        }
        let mut index = Self::new(label);
        index.entries = take_each(input, Vec::with_capacity, Vec::push)?;
        index.keywords = Keywords::load(input)?;
        index.vectors = VectorTable::load(input)?;
        index.sessions = take(input)?;
        (index.trajectories, index.messages, index.enrolled) = take(input)?;
        index.agents = take_each(input, Vec::with_capacity, Vec::push)?.into_iter().collect();
        index.unembedded = take_each(input, Vec::with_capacity, Vec::push)?.into_iter().collect();
        index.place_entries();
        Ok(index)
    }
}
