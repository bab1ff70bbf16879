//! Lets the owner's browser into the dashboard, and nowhere else.
//!
//! A browser sends a host's cookies to all of its ports, and keeps addresses in its history. So a session has two
//! secrets, a cookie and a key in the address, and needs both. Another site knows neither.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::node::Home;

const TICKET_LIFE: Duration = Duration::from_secs(120);
const SESSION_LIFE: Duration = Duration::from_secs(12 * 3600);

/// When each lapses, by the hash of its secrets.
#[derive(Default)]
pub struct SignIns(Mutex<BTreeMap<[u8; 32], Instant>>);

fn name(parts: [&str; 3]) -> [u8; 32] {
    blake3::hash(parts.join("\n").as_bytes()).into()
}

impl SignIns {
    fn keep(&self, parts: [&str; 3], life: Duration) {
        let mut all = self.0.lock();
        all.retain(|_, lapses| *lapses > Instant::now());
        all.insert(name(parts), Instant::now() + life);
    }

    pub fn ticket(&self) -> String {
        let ticket = Home::new_token();
        self.keep(["ticket", &ticket, ""], TICKET_LIFE);
        ticket
    }

    /// Spends a ticket on a cookie and a key.
    pub fn redeem(&self, ticket: &str) -> Option<(String, String)> {
        self.0.lock().remove(&name(["ticket", ticket, ""])).filter(|lapses| *lapses > Instant::now())?;
        let (cookie, key) = (Home::new_token(), hex::encode(rand::random::<[u8; 12]>()));
        self.keep(["session", &cookie, &key], SESSION_LIFE);
        Some((cookie, key))
    }

    pub fn admits(&self, cookie: &str, key: &str) -> bool {
        self.0.lock().get(&name(["session", cookie, key])).is_some_and(|lapses| *lapses > Instant::now())
    }
}
