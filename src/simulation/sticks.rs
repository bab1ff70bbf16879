//! Sticks that get lost, and old copies of them that turn up again.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use rand::RngExt;
use rand::rngs::StdRng;
use tempfile::TempDir;

pub struct Sticks {
    root: TempDir,
    copy: BTreeMap<PathBuf, Vec<u8>>,
}

impl Sticks {
    pub const COUNT: usize = 2;

    pub fn new() -> Self {
        let sticks = Self { root: TempDir::new().unwrap(), copy: BTreeMap::new() };
        (0..Self::COUNT).for_each(|stick| fs::create_dir_all(sticks.mount(stick).join("mnemo")).unwrap());
        sticks
    }

    pub fn mount(&self, stick: usize) -> PathBuf {
        self.root.path().join(stick.to_string())
    }

    pub fn names(&self, stick: usize) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.mount(stick).join("mnemo")).unwrap();
        let mut names = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
        names.sort();
        names
    }

    pub fn mishap(&mut self, rng: &mut StdRng) {
        let names = self.names(rng.random_range(0..Self::COUNT));
        let (is_copied, is_lost, is_replayed) = (rng.random(), rng.random_bool(0.4), rng.random());
        let copy =
            names.iter().filter(|_| is_copied).map(|name| (name.clone(), fs::read(name).unwrap())).collect();
        names.iter().filter(|_| is_lost).for_each(|name| fs::remove_file(name).unwrap());
        // Onto an empty stick, or among its newer files.
        self.copy.iter().filter(|_| is_replayed).for_each(|(name, bytes)| fs::write(name, bytes).unwrap());
        if is_copied {
            self.copy = copy;
        }
    }
}
