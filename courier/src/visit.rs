//! One tenant's dealings with a stick: whose bundles to believe, reading them, and acting on the plan.

use std::collections::{BTreeMap, BTreeSet};

use mnemo_crypto::Opener;
use mnemo_sync::{Holdings, Replica, Roster};

use crate::bundle::{Manifest, Reader, Unreadable};
use crate::plan::{self, Plan, Standing};
use crate::survey::{Found, Survey};
use crate::{Courier, CourierError, Problem, ProblemKind, Report, TenantReport, pack};

/// The files of one write.
pub(crate) struct Batch {
    /// In order, and never none.
    pub files: Vec<Found>,
    /// Whether its sender is a member.
    pub is_trusted: bool,
    /// Whether the replica holds all that is in it.
    pub is_applied: bool,
}

pub(crate) struct Visit<'a> {
    courier: &'a Courier<'a>,
    replica: &'a Replica,
    batches: Vec<Batch>,
    /// What the replica held before, how many records it had erased, and how many bodies it lacked.
    before: (Holdings, u64, usize),
    has_read: bool,
}

impl Batch {
    pub fn manifest(&self) -> &Manifest {
        &self.files[0].manifest
    }

    /// Whether every part is there, and none is known to be damaged.
    pub fn is_whole(&self) -> bool {
        let fits =
            |(part, found): (_, &Found)| (found.name.part, found.name.parts) == (part, self.files.len());
        (1..).zip(&self.files).all(fits) && self.files.iter().all(|found| !found.is_damaged)
    }
}

impl<'a> Visit<'a> {
    pub fn begin(
        courier: &'a Courier<'a>,
        replica: &'a Replica,
        survey: &mut Survey,
    ) -> Result<Self, CourierError> {
        let mut groups = BTreeMap::<_, Vec<Found>>::new();
        for found in survey.found.extract_if(.., |found| found.manifest.tenant == *replica.tenant()) {
            groups.entry((found.name.batch, found.manifest.sender)).or_default().push(found);
        }
        let before = (replica.holdings(), replica.erasures()?, replica.missing_bodies()?);
        let mut visit = Self { courier, replica, batches: Vec::new(), before, has_read: false };
        for mut files in groups.into_values() {
            files.sort_by_key(|found| found.name.part);
            visit.batches.push(Batch { files, is_trusted: false, is_applied: false });
        }
        let roster = visit.roster();
        for batch in &mut visit.batches {
            let sender = batch.manifest().sender;
            batch.is_trusted = sender == courier.card.node() || roster.contains(sender);
            batch.is_applied =
                (batch.is_trusted || roster.was_removed(sender)) && holds(replica, batch.manifest())?;
        }
        Ok(visit)
    }

    /// The roster with what the manifests add to it, so that a removal on the stick bars that node's bundles
    /// whichever is read first.
    fn roster(&self) -> Roster {
        self.replica.roster().with_evidence(self.batches.iter().flat_map(|batch| &batch.manifest().roster))
    }

    pub fn has_met_a_member(&self) -> bool {
        self.batches.iter().any(|batch| batch.is_trusted)
    }

    pub fn read(&mut self, opener: &Opener) -> Result<(), CourierError> {
        self.has_read = true;
        // The fullest first: the others may then turn out to add nothing.
        self.batches.sort_by_key(|batch| std::cmp::Reverse(batch.manifest().holds.items()));
        for batch in self.batches.iter_mut().filter(|batch| batch.is_trusted && !batch.is_applied) {
            batch.is_applied = holds(self.replica, batch.manifest())?;
            for found in batch.files.iter_mut().filter(|_| !batch.is_applied) {
                found.is_damaged |= !apply(self.courier, self.replica, found, opener)?;
            }
            batch.is_applied |= batch.is_whole() && self.replica.covers(&batch.manifest().holds)?;
        }
        for batch in self.batches.iter().filter(|batch| batch.is_applied) {
            if !self.replica.has_delivery(batch.manifest().batch)? {
                self.replica.note_delivery(batch.manifest().batch)?;
            }
        }
        let sound = plan::sound(&self.batches, true);
        Ok(sound
            .iter()
            .try_for_each(|batch| self.replica.note_receipts(batch.manifest().receipts.clone()))?)
    }

    pub fn finish(self, may_write: bool, report: &mut Report) -> Result<(), CourierError> {
        let mut standing = Standing::of(self.courier, self.replica, self.roster())?;
        // A receipt must be later than the last, even if the clock has been set back.
        let earlier = self
            .batches
            .iter()
            .filter(|it| it.is_trusted)
            .filter_map(|it| it.manifest().receipts.get(&standing.own));
        standing.receipt.at =
            earlier.map(|receipt| receipt.at.saturating_add(1)).fold(standing.receipt.at, i64::max);
        let plan = Plan::new(&self.batches, &standing, self.has_read);
        let on_stick = Holdings::from_iter(plan.sound.iter().map(|batch| &batch.manifest().holds));
        let offered =
            self.batches.iter().filter(|batch| batch.is_trusted).map(|batch| &batch.manifest().holds);
        let mut line = TenantReport {
            tenant: self.replica.tenant().clone(),
            received: Holdings::from_iter(offered).items_beyond(&self.before.0),
            erased: standing.receipt.erased.saturating_sub(self.before.1),
            sent: standing.holdings.items_beyond(&on_stick),
            rewritten: plan.keep.is_empty() && !plan.doomed.is_empty(),
            readers: standing.roster.peers().map(|card| card.name().to_owned()).collect(),
        };
        if self.has_read {
            let listed = line.received.min(standing.holdings.items_beyond(&self.before.0));
            line.received = (listed + self.before.2 as u64).saturating_sub(standing.missing_bodies as u64);
        }
        if standing.missing_bodies > self.before.2 && self.batches.iter().all(Batch::is_whole) {
            let (count, tenant) = (standing.missing_bodies, &line.tenant);
            let message = format!(
                "the stick lacks {count} records of {tenant} that it lists. Sync it on a node that has them, then here again"
            );
            report.problems.push(Problem::new(ProblemKind::Incomplete, message));
        }
        let mut removed = BTreeSet::new();
        match may_write.then(|| self.write(&standing, &plan, &mut removed)) {
            Some(Ok(())) => {}
            // A stick that is only meant to be read takes no receipt, which is no fault.
            Some(Err(CourierError::Stick(_))) if plan.is_only_a_receipt(&standing) => line.rewritten = false,
            Some(Err(CourierError::Stick(cause))) => {
                let message = format!(
                    "{} was not written in full, and what the stick held stays on it: {cause}",
                    line.tenant
                );
                report.problems.push(Problem::new(ProblemKind::Unwritten, message));
                (line.sent, line.rewritten) = (0, false);
            }
            Some(Err(other)) => return Err(other),
            None if self.has_read => (line.sent, line.rewritten) = (0, false),
            None => {}
        }
        report.tenants.push(line);
        self.tell_of_batches(&standing.roster, &removed, may_write, report);
        Ok(())
    }

    fn write(
        &self,
        standing: &Standing,
        plan: &Plan<'_>,
        removed: &mut BTreeSet<String>,
    ) -> Result<(), CourierError> {
        if plan.must_write(standing) {
            pack::write(self.courier, self.replica, standing, plan)?;
        }
        // Increments before their bases, so that an interruption leaves no increment without one.
        let mut doomed = plan.doomed.clone();
        doomed.sort_by_key(|batch| std::cmp::Reverse(batch.manifest().after.len()));
        for found in doomed.iter().flat_map(|batch| &batch.files) {
            self.courier.stick.shred(&found.file)?;
            removed.insert(found.file.clone());
        }
        Ok(())
    }

    fn tell_of_batches(
        &self,
        roster: &Roster,
        removed: &BTreeSet<String>,
        may_write: bool,
        report: &mut Report,
    ) {
        for batch in &self.batches {
            let (first, sender) = (&batch.files[0], batch.manifest().sender);
            report.has_mail |= sender != self.courier.card.node();
            let damaged =
                Vec::from_iter(batch.files.iter().filter(|found| found.is_damaged).map(|found| &found.file));
            if removed.contains(&first.file) {
                report.mended.extend(damaged.into_iter().cloned());
            } else if !batch.is_trusted && !batch.is_applied {
                report
                    .problems
                    .extend(batch.files.iter().map(|found| found.refusal(roster.was_removed(sender))));
            } else if !damaged.is_empty() {
                for file in damaged {
                    report.problems.push(Problem::damaged(file));
                    _ = may_write.then(|| self.courier.stick.mark(file));
                }
            } else if !batch.is_applied && (self.has_read || !batch.is_whole()) {
                let message =
                    "is part of a write that is incomplete. Sync the stick on the node that wrote it";
                report.problems.push(Problem::with_file(ProblemKind::Damaged, &first.file, message));
            }
        }
    }
}

fn holds(replica: &Replica, manifest: &Manifest) -> Result<bool, CourierError> {
    Ok(replica.has_delivery(manifest.batch)?
        || (replica.missing_bodies()? == 0 && replica.covers(&manifest.holds)?))
}

/// Applies a file as far as it is sound, and returns whether that is all of it.
fn apply(
    courier: &Courier<'_>,
    replica: &Replica,
    found: &Found,
    opener: &Opener,
) -> Result<bool, CourierError> {
    let Ok(mut input) = courier.stick.read(&found.file) else { return Ok(false) };
    let reader = Reader::new(&mut input, opener);
    // The file may have been swapped since its sender was checked.
    let is_same = |it: &Reader<'_>| {
        (it.manifest.sender, &it.manifest.tenant) == (found.manifest.sender, replica.tenant())
    };
    let Some(mut reader) = reader.ok().filter(is_same) else { return Ok(false) };
    loop {
        match reader.next_delta() {
            Ok(Some(delta)) => drop(replica.apply(&delta)?),
            Ok(None) => break,
            Err(Unreadable::Damaged | Unreadable::Newer | Unreadable::NotForUs) => return Ok(false),
        }
    }
    drop(reader);
    Ok(found.name.matches(&input.into_inner().total()))
}
