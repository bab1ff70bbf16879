//! Writes one batch: what the stick lacks of a tenant, in as many files as it takes.

use std::io;

use mnemo_crypto::Lock;
use mnemo_sync::Replica;

use crate::bundle::{Manifest, Writer};
use crate::name::Name;
use crate::plan::{Plan, Standing};
use crate::{Courier, CourierError, StickError};

pub(crate) fn write(
    courier: &Courier<'_>,
    replica: &Replica,
    standing: &Standing,
    plan: &Plan<'_>,
) -> Result<(), CourierError> {
    let mut manifest = Manifest {
        tenant: replica.tenant().clone(),
        sender: standing.own,
        sender_name: courier.card.name().to_owned(),
        batch: replica.new_id(),
        part: 0,
        readers: standing.readers(),
        after: plan.keep.iter().map(|batch| batch.manifest().batch).collect(),
        holds: standing.holdings.beyond(&plan.kept),
        missing_bodies: standing.missing_bodies,
        receipts: replica.receipts(),
        roster: standing.roster.evidence(),
    };
    manifest.receipts.insert(standing.own, standing.receipt);
    let (lock, holds) =
        (Lock::for_nodes(standing.roster.peers().chain([courier.card])), manifest.holds.clone());

    let (mut deltas, mut parts) = (replica.deltas(&holds, &plan.kept).peekable(), Vec::new());
    while parts.is_empty() || deltas.peek().is_some() {
        manifest.part += 1;
        let draft = courier.stick.draft(&format!("{}-{}", manifest.batch, manifest.part))?;
        let mut writer = Writer::new(draft, &lock, courier.key, &manifest).map_err(StickError::from)?;
        for delta in deltas.by_ref() {
            writer.delta(&delta?).map_err(StickError::from)?;
            if writer.bytes >= courier.stick.part_bytes {
                break;
            }
        }
        let mut draft = writer.finish().map_err(StickError::from)?;
        parts.push((draft.verify()?, draft));
    }

    if manifest.readers.iter().any(|&node| node != standing.own && replica.roster().was_removed(node)) {
        return Err(
            StickError::from(io::Error::other("a peer was removed while it was being written")).into()
        );
    }
    // Noted first, so that this node can clear away the parts if it is interrupted between them.
    replica.note_delivery(manifest.batch)?;
    for (part, (written, draft)) in (1..).zip(parts) {
        draft.publish(&Name::new(manifest.batch, part, manifest.part, &written).to_string())?;
    }
    Ok(())
}
