//! One tenant's passport on this node: the entries that are replicated, and those that stay here.

use std::collections::{BTreeMap, BTreeSet};

use mnemo_sync::{RecordId, StateFile, Write};
use parking_lot::MutexGuard;

use super::entry::{Action, Audit, Claim, Entry, Observation};
use crate::derived::{Derived, Held};
use crate::error::{Error, Result};
use crate::node::{Node, Tenant};

/// In the tenant's folder.
pub const PRIVATE_FILE: &str = "passport.json";

/// One is open at a time. It shows the passport as it was when it was opened.
pub struct Book<'a> {
    pub tenant: &'a Tenant,
    _turn: MutexGuard<'a, ()>,
    entries: Held<Entry>,
    private: StateFile<Held<Entry>>,
    /// Observations that were promoted, and claims that were retired.
    settled: BTreeSet<RecordId>,
}

/// Changes that are made together.
#[derive(Default)]
pub struct Changes {
    shared: Vec<Write>,
    private: Held<Entry>,
    erased: Vec<RecordId>,
}

impl Changes {
    pub fn add(&mut self, id: RecordId, entry: Entry, is_portable: bool) {
        if is_portable { self.shared.push(entry.put(id)) } else { _ = self.private.insert(id, entry) }
    }

    pub fn erase(&mut self, id: RecordId) {
        self.shared.push(Write::Forget(id));
        self.erased.push(id);
    }
}

impl<'a> Book<'a> {
    pub fn open(node: &Node, tenant: &'a Tenant) -> Result<Self> {
        let _turn = tenant.turns.wait_for(Entry::KIND);
        let private = StateFile::<Held<Entry>>::open(node.home.tenant_dir(tenant.name()).join(PRIVATE_FILE))?;
        let mut entries = tenant.passport()?.read().clone();
        // Another node may have forgotten the claim whose evidence, or reason, is kept here.
        let mut gone = Vec::new();
        for (id, entry) in private.read().iter() {
            match tenant.replica.is_erased(*entry.sources().first().unwrap_or(id))? {
                true => gone.push(*id),
                false => _ = entries.insert(*id, entry.clone()),
            }
        }
        let mut book = Self { tenant, _turn, entries, private, settled: BTreeSet::new() };
        book.settled = book
            .audits()
            .filter(|(_, audit)| audit.action != Action::Observe)
            .map(|(_, audit)| audit.target)
            .collect();
        book.store(Changes { erased: gone, ..Changes::default() })?;
        Ok(book)
    }

    pub fn observations(&self) -> impl Iterator<Item = (RecordId, &Observation)> {
        self.entries
            .iter()
            .filter_map(|(id, entry)| if let Entry::Observation(it) = entry { Some((*id, it)) } else { None })
    }

    pub fn claims(&self) -> impl Iterator<Item = (RecordId, &Claim)> {
        self.entries
            .iter()
            .filter_map(|(id, entry)| if let Entry::Claim(it) = entry { Some((*id, it)) } else { None })
    }

    pub fn audits(&self) -> impl Iterator<Item = (RecordId, &Audit)> {
        self.entries
            .iter()
            .filter_map(|(id, entry)| if let Entry::Audit(it) = entry { Some((*id, it)) } else { None })
    }

    /// By the id of their audit entries.
    pub fn reasons(&self) -> BTreeMap<RecordId, &str> {
        let texts = self.entries.values().filter_map(|entry| match entry {
            Entry::Reason { audit, text, .. } => Some((*audit, &**text)),
            _ => None,
        });
        texts.collect()
    }

    pub fn active(&self) -> impl Iterator<Item = (RecordId, &Claim)> {
        self.claims().filter(|(id, _)| !self.is_settled(*id))
    }

    pub fn holds(&self, id: RecordId) -> bool {
        self.entries.contains_key(&id)
    }

    pub fn is_settled(&self, id: RecordId) -> bool {
        self.settled.contains(&id)
    }

    pub fn is_portable(&self, id: RecordId) -> bool {
        !self.private.read().contains_key(&id)
    }

    /// The file goes first: a crash between the two then costs an audit entry, and not a claim.
    pub fn store(&self, Changes { shared, mut private, erased }: Changes) -> Result<()> {
        if !private.is_empty() || !erased.is_empty() {
            self.private.update(|held| {
                held.append(&mut private);
                held.retain(|id, entry| {
                    !erased.contains(id) && !entry.sources().iter().any(|it| erased.contains(it))
                });
                Ok::<_, Error>(())
            })?;
        }
        self.tenant.commit(shared)
    }
}

/// Takes out of the private file what a peer has had erased.
pub fn sweep(node: &Node, tenant: &Tenant) -> Result<()> {
    if node.home.tenant_dir(tenant.name()).join(PRIVATE_FILE).exists() {
        let digest = Some(tenant.replica.digest());
        if std::mem::replace(&mut *tenant.passport_swept.lock(), digest) != digest {
            Book::open(node, tenant)?;
        }
    }
    Ok(())
}
