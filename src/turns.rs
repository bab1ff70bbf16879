//! Makes writers of the same thing take turns, while writers of different things share a commit.

use std::hash::{BuildHasher, Hash};

use parking_lot::{Mutex, MutexGuard};

const LANES: usize = 256;

pub struct Turns([Mutex<()>; LANES]);

impl Default for Turns {
    fn default() -> Self {
        Self([const { Mutex::new(()) }; LANES])
    }
}

impl Turns {
    pub fn is_any_taken(&self) -> bool {
        self.0.iter().any(Mutex::is_locked)
    }

    pub fn wait_for(&self, thing: impl Hash) -> MutexGuard<'_, ()> {
        self.0[foldhash::quality::FixedState::default().hash_one(thing) as usize % LANES].lock()
    }
}
