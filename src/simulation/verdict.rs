//! What must hold once a fleet has fallen silent.

use std::collections::BTreeSet;

use super::fleet::{KIND, records};
use super::world::{ATTRIBUTES, TENANTS, World};
use crate::facts::{self, Key, assertion};
use crate::input::json::parse;
use crate::node::Tenant;

impl World {
    /// Returns the digests.
    pub fn judge(&self) -> String {
        for (which, promises) in self.promises.iter().enumerate() {
            let holders: Vec<_> = self.tenants.iter().filter_map(|tenants| tenants.get(which)).collect();
            let all = |tenant: &Tenant| [KIND, assertion::KIND].map(|kind| records(&tenant.replica, kind));
            let (first, held) = (holders[0], all(holders[0]));
            for tenant in &holders {
                assert_eq!(tenant.replica.digest(), first.replica.digest(), "the digests differ");
                assert_eq!(tenant.replica.missing_bodies().unwrap(), 0, "bodies are missing");
                assert_eq!(tenant.replica.roster().peers().count() + 1, holders.len(), "the rosters differ");
                assert!(all(tenant) == held, "equal digests, but different records");
                assert_eq!(answers(tenant), answers(first), "the facts differ");
            }
            let ids = BTreeSet::from_iter(held.iter().flat_map(|records| records.keys().copied()));
            // A stick can bring back an erasure that a restore had undone.
            let is_kept = |id: &_| {
                ids.contains(id)
                    || (promises.ever_forgotten.contains(id) && first.replica.is_erased(*id).unwrap())
            };
            assert!(promises.stored.iter().all(is_kept), "an acknowledged record was lost");
            assert!(promises.forgotten.is_disjoint(&ids), "a forgotten record came back");
            for record in held.iter().flat_map(|records| records.values()) {
                let mark = format!("of-{}", TENANTS[which]);
                assert!(String::from_utf8_lossy(&record.payload).contains(&mark), "a record crossed tenants");
            }
        }
        for (receiver, frame) in self.fleet.sent.iter().filter(|(node, _)| self.tenants[*node].len() == 1) {
            let plain = mnemo_sync::Frame::decode(&frame[4..]).unwrap().to_plain();
            let is_named = |text: &[u8]| plain.windows(text.len()).any(|window| window == text);
            assert!(!is_named(b"of-acme"), "node {receiver} was sent another tenant's record");
        }
        self.tenants[0].iter().map(|tenant| tenant.replica.digest().to_string()).collect()
    }
}

fn answers(tenant: &Tenant) -> String {
    let query = parse(br#"{"include_false": true}"#.into()).unwrap();
    let values = ATTRIBUTES.map(|it| facts::get(tenant, &Key::new("db", it).unwrap(), &query).unwrap());
    serde_json::to_string(&(values, facts::conflicts(tenant).unwrap())).unwrap()
}
