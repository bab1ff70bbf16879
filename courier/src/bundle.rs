//! The content of a bundle. docs/bundle.md describes it for people.
//!
//! Inside the age file is one zstd stream: a line with the version, then sections. The first section is the
//! manifest, the last is empty, and those between are deltas. Each is signed together with all before it,
//! so a delta is known to be the sender's before it is parsed, and nothing need be held back until the end.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufRead, BufReader, Read, Write};

use mnemo_crypto::{Lock, NodeId, NodeKey, Opener, SealError, Sealer, Signature};
use mnemo_sync::{Delta, Holdings, Receipt, RecordId, TenantName};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

const MAGIC: &str = "mnemo-bundle ";
const VERSION: u32 = 1;
const PURPOSE: &str = "bundle";
const MAX_SECTION_BYTES: u32 = 32 << 20;
const MAX_WINDOW_LOG: u32 = 23;

/// What a batch is and holds. Each of its files starts with one.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub tenant: TenantName,
    pub sender: NodeId,
    pub sender_name: String,
    pub batch: RecordId,
    pub part: usize,
    /// The nodes that it is encrypted to.
    pub readers: BTreeSet<NodeId>,
    /// The batches that hold the bodies which this one leaves out. None in a base.
    pub after: BTreeSet<RecordId>,
    /// What it adds to those.
    pub holds: Holdings,
    /// How many bodies the sender itself was waiting for.
    pub missing_bodies: usize,
    /// The sender's own, and those that it had of other nodes.
    pub receipts: BTreeMap<NodeId, Receipt>,
    /// The signed admissions and removals that the sender knew.
    pub roster: Vec<Box<RawValue>>,
}

/// Why a bundle could not be read.
#[derive(Debug, PartialEq)]
pub(crate) enum Unreadable {
    NotForUs,
    Newer,
    Damaged,
}

impl From<io::Error> for Unreadable {
    fn from(_: io::Error) -> Self {
        Self::Damaged
    }
}

impl Manifest {
    pub fn receipt(&self) -> Receipt {
        self.receipts.get(&self.sender).copied().unwrap_or_default()
    }
}

pub(crate) struct Writer<'a, W: Write> {
    output: zstd::Encoder<'static, Sealer<W>>,
    key: &'a NodeKey,
    chain: blake3::Hasher,
    /// Before compression.
    pub bytes: u64,
}

impl<'a, W: Write> Writer<'a, W> {
    pub fn new(output: W, lock: &Lock, key: &'a NodeKey, manifest: &Manifest) -> io::Result<Self> {
        let sealed = lock.seal(output).map_err(|error| match error {
            SealError::Io(error) => error,
            other => io::Error::other(other),
        });
        let mut writer =
            Self { output: zstd::Encoder::new(sealed?, 1)?, key, chain: blake3::Hasher::new(), bytes: 0 };
        writeln!(writer.output, "{MAGIC}{VERSION}")?;
        writer.section(&serde_json::to_vec(manifest)?)?;
        // Ends the block, so that reading the manifest needs no more of the file.
        writer.output.flush()?;
        Ok(writer)
    }

    pub fn delta(&mut self, delta: &Delta) -> io::Result<()> {
        self.section(&delta.to_bytes())
    }

    fn section(&mut self, content: &[u8]) -> io::Result<()> {
        let length = (content.len() as u32).to_be_bytes();
        let signature =
            self.key.sign(PURPOSE, self.chain.update(&length).update(content).finalize().as_bytes());
        self.bytes += content.len() as u64;
        [&length, content, signature.as_bytes()]
            .into_iter()
            .try_for_each(|bytes| self.output.write_all(bytes))
    }

    pub fn finish(mut self) -> io::Result<W> {
        self.section(&[])?;
        self.output.finish()?.finish()
    }
}

pub(crate) struct Reader<'a> {
    /// Its signature has been checked; whether its sender is a member has not.
    pub manifest: Manifest,
    sections: Sections<'a>,
}

struct Sections<'a> {
    input: Box<dyn BufRead + 'a>,
    chain: blake3::Hasher,
}

impl<'a> Reader<'a> {
    pub fn new(input: impl BufRead + 'a, opener: &Opener) -> Result<Self, Unreadable> {
        let plain = opener.open(input).map_err(|error| match error {
            SealError::NotForUs => Unreadable::NotForUs,
            _ => Unreadable::Damaged,
        })?;
        let mut unpacked = zstd::Decoder::new(plain)?;
        unpacked.window_log_max(MAX_WINDOW_LOG)?;
        let (mut input, mut line) = (BufReader::new(unpacked), String::new());
        input.by_ref().take(32).read_line(&mut line)?;
        match line.strip_prefix(MAGIC).and_then(|version| version.trim_end().parse().ok()) {
            Some(VERSION) => {}
            Some(VERSION..) => return Err(Unreadable::Newer),
            _ => return Err(Unreadable::Damaged),
        }
        let mut sections = Sections { input: Box::new(input), chain: blake3::Hasher::new() };
        let (content, signature) = sections.next()?;
        let manifest: Manifest = serde_json::from_slice(&content).map_err(|_| Unreadable::Damaged)?;
        sections.check(manifest.sender, &signature)?;
        Ok(Self { manifest, sections })
    }

    /// None at the signed end.
    pub fn next_delta(&mut self) -> Result<Option<Delta>, Unreadable> {
        let (content, signature) = self.sections.next()?;
        self.sections.check(self.manifest.sender, &signature)?;
        match content.is_empty() {
            true => self.sections.input.fill_buf()?.is_empty().then_some(None).ok_or(Unreadable::Damaged),
            false => Delta::from_bytes(&content).map(Some).ok_or(Unreadable::Damaged),
        }
    }
}

impl Sections<'_> {
    fn next(&mut self) -> Result<(Vec<u8>, Signature), Unreadable> {
        let (mut length, mut content, mut signature) = ([0; 4], Vec::new(), [0; 64]);
        self.input.read_exact(&mut length)?;
        if u32::from_be_bytes(length) > MAX_SECTION_BYTES {
            return Err(Unreadable::Damaged);
        }
        self.input.by_ref().take(u32::from_be_bytes(length).into()).read_to_end(&mut content)?;
        self.input.read_exact(&mut signature)?;
        self.chain.update(&length).update(&content);
        Ok((content, signature.into()))
    }

    fn check(&self, sender: NodeId, signature: &Signature) -> Result<(), Unreadable> {
        sender
            .signed(PURPOSE, self.chain.finalize().as_bytes(), signature)
            .then_some(())
            .ok_or(Unreadable::Damaged)
    }
}
