//! Syncs this node with a stick: every tenant, and the embedding model.

mod model;

use std::path::PathBuf;
use std::sync::atomic::Ordering;

use mnemo_courier::{Courier, CourierError, Errand, Problem, ProblemKind, Report, Stick};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::model::ModelMove;
use crate::error::{Error, Result};
use crate::input::loose;
use crate::node::Node;

/// The body of `POST /courier/sync` and `POST /courier/status`.
#[derive(Deserialize, JsonSchema)]
pub struct CourierRequest {
    /// Where the stick is mounted, on the node's machine.
    dir: PathBuf,
    /// Write only to a stick that this node or a peer has used.
    #[serde(default, deserialize_with = "loose::flag")]
    if_known: bool,
    /// A pad's git repository, to be carried in the tenant that the caller names, or the only one.
    pad: Option<PathBuf>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Carried {
    #[serde(flatten)]
    pub report: Report,
    pub model: Option<ModelMove>,
    /// Worth knowing, but no fault.
    pub notes: Vec<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Progress {
    /// Read and written by the sync under way, or by the last.
    pub bytes: u64,
}

pub fn sync(node: &Node, request: CourierRequest, named: Option<&mnemo_sync::TenantName>) -> Result<Carried> {
    let errand = if request.if_known { Errand::SyncIfKnown } else { Errand::Sync };
    let tenant = request
        .pad
        .as_ref()
        .map(|_| node.tenant(&crate::fleet::pairing::tenant_to_share(node, named)?))
        .transpose()?;
    let pad = || {
        request
            .pad
            .as_ref()
            .zip(tenant.as_ref())
            .map(|(dir, it)| crate::pad::carry::exchange(&it.replica, dir))
    };
    let before = pad();
    let mut carried = run(node, request.dir.clone(), errand)?;
    match (before, pad()) {
        (_, Some(Err(error))) => carried
            .report
            .problems
            .push(Problem::new(ProblemKind::Unwritten, format!("the pad is not in step: {error:#}"))),
        (Some(Ok(true)), _) | (_, Some(Ok(true))) => carried.notes.push("The pad has new commits.".into()),
        _ => {}
    }
    if request.pad.as_deref().is_some_and(crate::pad::carry::has_uncommitted_edits) {
        carried.notes.push("The pad has uncommitted edits, which stay here.".into());
    }
    Ok(carried)
}

pub fn status(node: &Node, request: CourierRequest) -> Result<Carried> {
    run(node, request.dir, Errand::Look)
}

pub fn progress(node: &Node) -> Progress {
    Progress { bytes: node.stick_bytes.load(Ordering::Relaxed) }
}

fn run(node: &Node, dir: PathBuf, errand: Errand) -> Result<Carried> {
    if dir.is_relative() {
        return Err(Error::in_field("dir", "give an absolute path"));
    }
    if dir.file_name().is_some_and(|name| name == "mnemo")
        && dir.parent().is_some_and(|above| !Stick::bundles_at(above).is_empty())
    {
        return Err(Error::invalid("that is the courier's own folder; give the one above it"));
    }
    if dir.join("mnemo").is_file() {
        return Err(Error::invalid(
            "the stick has a file called `mnemo`, where the courier's folder goes; rename it",
        ));
    }
    let unusable = |error| {
        Error::invalid(format!(
            "cannot use {}: {error}; give the folder where the stick is mounted",
            dir.display()
        ))
    };
    let (mut stick, moved) = (Stick::at(&dir).map_err(unusable)?, node.stick_bytes.clone());
    moved.store(0, Ordering::Relaxed);
    stick.monitor = Box::new(move |bytes| {
        moved.fetch_add(bytes.unwrap_or(0) as u64, Ordering::Relaxed);
        Ok(())
    });

    let replicas = Vec::from_iter(node.tenants().iter().map(|tenant| tenant.replica.clone()));
    let courier = Courier { key: &node.key, card: &node.card, replicas: &replicas, stick: &stick };
    let report = courier.run(errand).map_err(|error| match error {
        CourierError::Store(error) => error.into(),
        CourierError::Stick(error) => Error::Unavailable(error.to_string()),
    })?;
    let mut carried = Carried { report, model: None, notes: Vec::new() };
    let is_dropped = |name: &_| node.bindings.read().dropped.contains(name) && node.tenant(name).is_err();
    carried.report.sealed_files +=
        carried.report.problems.extract_if(.., |it| it.tenant.as_ref().is_some_and(is_dropped)).count();
    let Report { sealed_files, has_mail, is_known, problems, .. } = &carried.report;
    if *sealed_files > 0 && !has_mail && problems.is_empty() {
        let declined = if errand == Errand::SyncIfKnown && !is_known { " Nothing was written." } else { "" };
        carried.notes.push(format!(
            "No bundle from another node opens here. If one should, that node has not added this one, or has removed it.{declined}"
        ));
    }
    if errand != Errand::SyncIfKnown || carried.report.is_known {
        model::carry(&node.minds.embedder, &stick, errand != Errand::Look, &mut carried);
    }
    Ok(carried)
}
