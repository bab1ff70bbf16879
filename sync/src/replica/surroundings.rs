//! The clock and the randomness that a replica uses, replaceable so that a seeded test can replay a run.

use std::time::{SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

/// A clock and a source of randomness.
pub struct Surroundings {
    clock: Box<dyn Fn() -> i64 + Send + Sync>,
    rng: Mutex<StdRng>,
}

impl Surroundings {
    /// The system's own.
    pub fn system() -> Self {
        Self { clock: Box::new(system_micros), rng: Mutex::new(rand::make_rng()) }
    }

    /// Repeatable ones; `clock` gives Unix microseconds. No two opened replicas may share a seed.
    pub fn simulated(seed: u64, clock: impl Fn() -> i64 + Send + Sync + 'static) -> Self {
        Self { clock: Box::new(clock), rng: Mutex::new(StdRng::seed_from_u64(seed)) }
    }

    pub(super) fn now_micros(&self) -> i64 {
        (self.clock)()
    }

    pub(super) fn now_ms(&self) -> i64 {
        self.now_micros() / 1000
    }

    pub(super) fn random<const N: usize>(&self) -> [u8; N] {
        let mut bytes = [0; N];
        self.rng.lock().fill_bytes(&mut bytes);
        bytes
    }
}

pub(crate) fn system_micros() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as i64
}
