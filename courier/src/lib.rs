//! A removable drive as one more replica, which cannot run code.
//!
//! A [`Courier`] applies what its node lacks, then writes what the [`Stick`] lacks. So a new stick gets
//! everything, a lost one loses nothing, and one-way carriage works.
//!
//! ```text
//! survey (names, manifests) → visit (read, for each tenant) → plan → pack (write, verify) → remove the old
//! ```

#![warn(missing_docs)]

mod bundle;
mod name;
mod pack;
mod plan;
mod report;
mod stick;
mod survey;
mod visit;

use std::sync::Arc;

use mnemo_crypto::{Card, NodeKey, Opener};
use mnemo_sync::{Replica, StoreError};

pub use self::report::{Problem, ProblemKind, Report, TenantReport};
pub use self::stick::{Draft, Stick, StickError, Written};
use self::visit::Visit;

/// Why a sync could not go on. Neither the replicas nor the stick are the worse for it.
#[derive(Debug, thiserror::Error)]
pub enum CourierError {
    /// The stick failed.
    #[error(transparent)]
    Stick(#[from] StickError),
    /// A replica failed.
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// What a [`Courier`] is to do.
#[derive(Clone, Copy, PartialEq)]
pub enum Errand {
    /// Say what would move each way, and change nothing.
    Look,
    /// Read, then write.
    Sync,
    /// The same, but write only if the stick has a bundle of this node or of one of its peers.
    SyncIfKnown,
}

/// One node, with a stick at hand.
pub struct Courier<'a> {
    /// The node's key.
    pub key: &'a NodeKey,
    /// The node's card.
    pub card: &'a Card,
    /// Every tenant that it holds.
    pub replicas: &'a [Arc<Replica>],
    /// The stick.
    pub stick: &'a Stick,
}

impl Courier<'_> {
    /// Runs `errand`. What goes wrong with one file or one tenant is in the report, and stops nothing else.
    pub fn run(&self, errand: Errand) -> Result<Report, CourierError> {
        let (opener, may_change) = (Opener::of_node(self.key), errand != Errand::Look);
        let mut survey = survey::survey(self.stick, &opener)?;
        let mut report = Report::default();

        // All reading comes first, so that a stick that cannot be written still delivers.
        let mut visits = Vec::new();
        for replica in self.replicas {
            let mut visit = Visit::begin(self, replica, &mut survey)?;
            if may_change {
                visit.read(&opener)?;
            }
            visits.push(visit);
        }
        report.is_known = visits.iter().any(Visit::has_met_a_member);
        let may_write =
            may_change && (report.is_known || (errand == Errand::Sync && !survey.shuts_out(self)?));
        if may_write {
            survey.leftovers.iter().for_each(|name| _ = self.stick.shred(name));
        }
        for visit in visits {
            visit.finish(may_write, &mut report)?;
        }
        survey.finish(self, may_write, &mut report)?;
        // Damage is the cause of what is lacking, and has its own advice.
        if report.problems.iter().any(|it| it.kind == ProblemKind::Damaged) {
            report.problems.retain(|it| it.kind != ProblemKind::Incomplete);
        }
        Ok(report)
    }
}
