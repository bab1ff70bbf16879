//! Sorts a stick's files by their names and manifests, without reading the bundles through.

use mnemo_crypto::Opener;

use crate::bundle::{Manifest, Reader, Unreadable};
use crate::name::Name;
use crate::stick::{DRAFT, MARK};
use crate::{Courier, CourierError, Problem, ProblemKind, Report, Stick};

/// A bundle whose manifest this node can read.
pub(crate) struct Found {
    /// As the stick spells it.
    pub file: String,
    pub name: Name,
    pub manifest: Manifest,
    pub is_damaged: bool,
}

#[derive(Default)]
pub(crate) struct Survey {
    /// Each tenant's visit takes its own.
    pub found: Vec<Found>,
    /// Drafts of an interrupted sync, and files whose damage marks have outlived them.
    pub leftovers: Vec<String>,
    /// Too damaged to show whose they are.
    wrecks: Vec<(String, Name)>,
    newer: Vec<String>,
    /// Intact, and encrypted to other keys.
    sealed: Vec<(String, Name)>,
    /// Age files under other names.
    misnamed: Vec<String>,
}

pub(crate) fn survey(stick: &Stick, opener: &Opener) -> Result<Survey, CourierError> {
    let mut survey = Survey::default();
    for file in stick.names()? {
        let marked = file
            .strip_suffix(MARK)
            .filter(|bundle| Name::parse(bundle).is_some() && stick.size(bundle).is_none());
        survey.leftovers.extend(marked.or(Some(&*file).filter(|it| is_draft(it))).map(str::to_owned));
        if Name::parse(&file).is_none()
            && file.to_ascii_lowercase().ends_with(".age")
            && !file.starts_with('.')
        {
            survey.misnamed.push(file.clone());
        }
        let Some(name) = Name::parse(&file).filter(|_| stick.size(&file).is_some()) else { continue };
        let is_damaged = stick.sound_size(&file) != Some(name.bytes);
        let opened = stick.read(&file).map_err(Unreadable::from).and_then(|input| Reader::new(input, opener));
        let is_intact =
            || !is_damaged && stick.copy_out(&file, &mut std::io::sink()).is_ok_and(|it| name.matches(&it));
        match opened.map(|reader| reader.manifest) {
            Ok(manifest) if (manifest.batch, manifest.part) == (name.batch, name.part) => {
                survey.found.push(Found { file, name, manifest, is_damaged });
            }
            Err(Unreadable::Newer) => survey.newer.push(file),
            Err(Unreadable::NotForUs) if is_intact() => survey.sealed.push((file, name)),
            _ => survey.wrecks.push((file, name)),
        }
    }
    Ok(survey)
}

/// Drafts are named after their batch.
fn is_draft(file: &str) -> bool {
    let batch = file.split('-').next().unwrap_or_default();
    file.to_ascii_lowercase().ends_with(DRAFT) && batch.parse::<mnemo_sync::RecordId>().is_ok()
}

impl Found {
    pub fn refusal(&self, was_removed: bool) -> Problem {
        let Manifest { tenant, sender, sender_name, .. } = &self.manifest;
        let who = format!("{} ({})", mnemo_crypto::Card::name_from(sender_name), sender.short());
        if was_removed {
            let message = format!(
                "was refused: it is from {who}, which was removed from tenant {tenant}. Delete the file: it may hold text that has been erased since. That also gives up whatever that node wrote last"
            );
            return Problem::with_file(ProblemKind::Removed, &self.file, message);
        }
        let message = format!(
            "was refused: it is from {who}, which is not a peer in tenant {tenant}. If that is your machine, run \
            `mnemo id > its.card` there and `mnemo peer add its.card --tenant {tenant}` here; if not, delete the file"
        );
        Problem {
            tenant: Some(tenant.clone()),
            ..Problem::with_file(ProblemKind::Stranger, &self.file, message)
        }
    }
}

fn is_held(courier: &Courier<'_>, name: &Name) -> Result<bool, CourierError> {
    Ok(courier
        .replicas
        .iter()
        .map(|replica| replica.has_delivery(name.batch))
        .collect::<Result<Vec<_>, _>>()?
        .contains(&true))
}

impl Survey {
    /// Whether the stick is somebody else's, and this node has nobody to write to.
    pub fn shuts_out(&self, courier: &Courier<'_>) -> Result<bool, CourierError> {
        let is_own =
            self.sealed.iter().map(|(_, name)| is_held(courier, name)).collect::<Result<Vec<_>, _>>()?;
        Ok(!is_own.is_empty()
            && !is_own.contains(&true)
            && courier.replicas.iter().all(|it| it.roster().peers().next().is_none()))
    }

    /// Deals with the files that no tenant has taken. The tenants must have written what the stick lacked.
    pub fn finish(
        self,
        courier: &Courier<'_>,
        may_write: bool,
        report: &mut Report,
    ) -> Result<(), CourierError> {
        let is_replenished = may_write && report.problems.iter().all(|it| it.kind != ProblemKind::Unwritten);
        for (file, name) in self.wrecks {
            if is_held(courier, &name)? && is_replenished && courier.stick.shred(&file).is_ok() {
                report.mended.push(file);
            } else {
                report.problems.push(Problem::damaged(&file));
                _ = may_write.then(|| courier.stick.mark(&file));
            }
        }
        report.problems.extend(self.found.iter().map(|found| found.refusal(false)));
        let upgrade = |file| {
            Problem::with_file(ProblemKind::Newer, file, "was written by a newer mnemo; upgrade this machine")
        };
        report.problems.extend(self.newer.iter().map(String::as_str).map(upgrade));

        let ignored = "is not named as a bundle, so it is neither read nor cleared of erased text. Delete it, or give it its name back";
        report
            .problems
            .extend(self.misnamed.iter().map(|file| Problem::with_file(ProblemKind::Damaged, file, ignored)));

        // One that this node holds in full was encrypted to a key that it has given up.
        for (file, name) in &self.sealed {
            report.sealed_files += usize::from(
                !(is_replenished && is_held(courier, name)? && courier.stick.shred(file).is_ok()),
            );
        }
        if report.sealed_files > 0
            && !report.is_known
            && courier.replicas.iter().all(|replica| replica.receipts().is_empty())
        {
            let (name, print) = (courier.card.name(), courier.card.node().short());
            report.problems.push(Problem::new(
                ProblemKind::ShutOut,
                format!(
                    "the bundles on this stick are not encrypted to this node. To enrol it: here, run `mnemo id > \
                    {name}.card`. On a member, run `mnemo peer add {name}.card` (it must show {print}), `mnemo id > \
                    member.card` and `mnemo courier sync`. Back here, run `mnemo peer add member.card` and sync again"
                ),
            ));
        }
        Ok(())
    }
}
