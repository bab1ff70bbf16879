//! Nodes with real stores, joined by queues of encoded frames in place of sockets.

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, LazyLock};

use mnemo_crypto::{Card, NodeKey};
use mnemo_sync::{
    Cursor, Frame, Link, LinkError, NewRecord, Outcome, Record, RecordId, Replica, Surroundings, TenantName,
    Write,
};
use rand::RngExt;
use rand::rngs::StdRng;
use tempfile::TempDir;

pub const KIND: &str = "note";
pub const DAY_MICROS: i64 = 86_400_000_000;

/// The same in every fleet of one test run, so that a seed gives the same bytes twice.
static IDENTITIES: LazyLock<Vec<(NodeKey, Card)>> = LazyLock::new(|| {
    let with_card = |n| {
        let key = NodeKey::generate();
        let card = Card::new(&key, &format!("node{n}")).unwrap();
        (key, card)
    };
    (0..12).map(with_card).collect()
});

pub struct Node {
    pub key: &'static NodeKey,
    pub card: &'static Card,
    pub dir: PathBuf,
    /// Unix microseconds.
    pub clock: Arc<AtomicI64>,
    /// Those that it opens when it starts. The first is `shared`.
    pub tenants: Vec<TenantName>,
    /// None while it is stopped.
    pub replicas: Vec<Arc<Replica>>,
}

impl Node {
    pub fn replica(&self) -> &Arc<Replica> {
        &self.replicas[0]
    }

    pub fn put(&self, text: &str) -> RecordId {
        let id = self.replica().new_id();
        assert_eq!(self.write(put(id, text, &[])), Outcome::Written);
        id
    }

    pub fn write(&self, write: Write) -> Outcome {
        self.replica().append(vec![write]).unwrap()[0]
    }

    pub fn text(&self, id: RecordId) -> Option<String> {
        self.replica().get(id).unwrap().map(|record| String::from_utf8(record.payload).unwrap())
    }

    pub fn records(&self) -> BTreeMap<RecordId, Record> {
        records(self.replica(), KIND)
    }

    pub fn file(&self, tenant: &str) -> PathBuf {
        self.dir.join(format!("{tenant}.db"))
    }

    /// Every byte of every file that the node has.
    pub fn disk(&self) -> String {
        let read = |entry: std::io::Result<std::fs::DirEntry>| std::fs::read(entry.unwrap().path()).unwrap();
        String::from_utf8_lossy(&std::fs::read_dir(&self.dir).unwrap().flat_map(read).collect::<Vec<_>>())
            .into()
    }
}

pub fn records(replica: &Replica, kind: &str) -> BTreeMap<RecordId, Record> {
    let mut cursor = Cursor::default();
    std::iter::repeat_with(|| replica.page(kind, &mut cursor).unwrap())
        .take_while(|page| !page.is_empty())
        .flatten()
        .map(|record| (record.id, record))
        .collect()
}

pub fn put(id: RecordId, text: &str, sources: &[RecordId]) -> Write {
    Write::Put(NewRecord { id, kind: KIND, payload: text.into(), sources: sources.to_vec() })
}

pub fn edit(id: RecordId, value: &str) -> Write {
    Write::Edit { id, name: "colour".into(), value: value.into() }
}

pub fn mutate(bytes: &mut Vec<u8>, rng: &mut StdRng) {
    for _ in 0..rng.random_range(1..4) {
        let at = rng.random_range(0..bytes.len());
        let end = rng.random_range(at..bytes.len().min(at + 12)) + 1;
        match rng.random_range(0..12) {
            0 => bytes.truncate(at + 1),
            1 => drop(bytes.splice(at..at, bytes[at..end].to_vec())),
            2 if end - at < bytes.len() => drop(bytes.drain(at..end)),
            // The longest numbers that postcard and Automerge can write.
            3 | 4 => bytes[at..end].fill(0xff),
            5 => bytes[at..end].fill(0),
            6..9 => bytes[at] = rng.random(),
            _ => bytes[at] ^= 1 << rng.random_range(0..8),
        }
    }
}

/// One node's end of a connection, and the frames on their way to it.
struct End {
    link: Link,
    inbox: VecDeque<Vec<u8>>,
}

pub struct Fleet {
    pub nodes: Vec<Node>,
    ends: BTreeMap<(usize, usize), End>,
    next_seed: u64,
    /// Every frame sent, with its receiver.
    pub sent: Vec<(usize, Vec<u8>)>,
    _root: TempDir,
}

impl std::ops::Index<usize> for Fleet {
    type Output = Node;

    fn index(&self, node: usize) -> &Node {
        &self.nodes[node]
    }
}

impl Fleet {
    /// Nodes that have never been started.
    pub fn stopped(count: usize, seed: u64) -> Self {
        let root = TempDir::new().unwrap();
        let node = |n| {
            let ((key, card), dir) = (&IDENTITIES[n], root.path().join(format!("node{n}")));
            std::fs::create_dir(&dir).unwrap();
            let clock = Arc::new(AtomicI64::new(20_000 * DAY_MICROS));
            Node { key, card, dir, clock, tenants: vec![TenantName::shared()], replicas: Vec::new() }
        };
        let nodes = (0..count).map(node).collect();
        Self { nodes, ends: BTreeMap::new(), next_seed: seed << 16, sent: Vec::new(), _root: root }
    }

    /// Nodes that know nothing of each other.
    pub fn strangers(count: usize, seed: u64) -> Self {
        let mut fleet = Self::stopped(count, seed);
        (0..count).for_each(|n| fleet.restart(n));
        fleet
    }

    /// Nodes that are all on each other's rosters, and not yet connected.
    pub fn paired(count: usize, seed: u64) -> Self {
        let fleet = Self::strangers(count, seed);
        for (a, b) in (0..count).flat_map(|a| (0..count).map(move |b| (a, b))).filter(|(a, b)| a != b) {
            fleet.admit(a, b);
        }
        fleet
    }

    pub fn admit(&self, host: usize, guest: usize) {
        self[host].replica().admit(self[host].key, self[host].card, self[guest].card).unwrap();
    }

    pub fn stop(&mut self, n: usize) {
        self.ends.retain(|&(a, b), _| a != n && b != n);
        self.nodes[n].replicas.clear();
    }

    pub fn restart(&mut self, n: usize) {
        self.stop(n);
        let node = &mut self.nodes[n];
        for tenant in &node.tenants {
            self.next_seed += 1;
            let clock = node.clock.clone();
            let world =
                Surroundings::simulated(self.next_seed, move || clock.fetch_add(1000, Ordering::Relaxed));
            let replica = Replica::open(&node.file(tenant.as_str()), tenant.clone(), node.key.id(), world);
            node.replicas.push(Arc::new(replica.unwrap()));
        }
    }

    /// The end that `here` has of its connection to `there`.
    pub fn link(&mut self, here: usize, there: usize) -> &mut Link {
        &mut self.ends.get_mut(&(here, there)).unwrap().link
    }

    pub fn connect(&mut self, a: usize, b: usize) {
        for (here, there) in [(a, b), (b, a)] {
            let link = Link::new(self[here].key.id(), self[there].key.id());
            self.ends.insert((here, there), End { link, inbox: VecDeque::new() });
        }
    }

    /// Frames on their way are lost.
    pub fn disconnect(&mut self, a: usize, b: usize) {
        self.ends.retain(|&pair, _| pair != (a, b) && pair != (b, a));
    }

    /// Lets `here` send at most one frame to `there`. Returns whether it did.
    pub fn speak(&mut self, here: usize, there: usize) -> Result<bool, LinkError> {
        let Some(end) = self.ends.get_mut(&(here, there)) else { return Ok(false) };
        end.link.share(&self.nodes[here].replicas)?;
        let Some(frame) = end.link.poll()? else { return Ok(false) };
        let bytes = frame.encode();
        self.sent.push((there, bytes.clone()));
        self.ends.get_mut(&(there, here)).unwrap().inbox.push_back(bytes);
        Ok(true)
    }

    /// Lets `here` read at most one frame from `there`. Returns whether it did.
    pub fn listen(&mut self, here: usize, there: usize) -> Result<bool, LinkError> {
        let Some(end) = self.ends.get_mut(&(here, there)) else { return Ok(false) };
        let Some(bytes) = end.inbox.pop_front() else { return Ok(false) };
        let Ok(frame) = Frame::decode(&bytes[4..]) else { return Err(LinkError::Protocol("malformed")) };
        end.link.handle(frame).map(|_| true)
    }

    /// The next frame that `here` will read from `there`.
    pub fn in_flight(&mut self, here: usize, there: usize) -> &mut Vec<u8> {
        self.ends.get_mut(&(here, there)).unwrap().inbox.front_mut().unwrap()
    }

    /// Runs until nobody has anything to say, dropping links that fail. Returns their errors.
    pub fn run(&mut self) -> Vec<LinkError> {
        let mut errors = Vec::new();
        for _ in 0..2000 {
            let mut busy = false;
            for (here, there) in self.ends.keys().copied().collect::<Vec<_>>() {
                match self.speak(here, there).and_then(|spoke| Ok(self.listen(here, there)? || spoke)) {
                    Ok(moved) => busy |= moved,
                    Err(error) => {
                        errors.push(error);
                        self.disconnect(here, there);
                    }
                }
            }
            if !busy {
                return errors;
            }
        }
        panic!("the fleet never fell silent");
    }

    pub fn settle(&mut self) {
        let errors = self.run();
        assert!(errors.is_empty(), "{errors:?}");
    }

    pub fn assert_agreed(&self) {
        for node in &self.nodes {
            assert_eq!(node.replica().digest(), self[0].replica().digest());
            assert_eq!(node.replica().missing_bodies().unwrap(), 0);
            assert!(node.records() == self[0].records(), "equal digests, different records");
        }
    }
}
