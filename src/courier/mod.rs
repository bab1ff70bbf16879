//! Syncs this node with a stick: every tenant, and the embedding model.

mod model;

use std::path::PathBuf;
use std::sync::atomic::Ordering;

use mnemo_courier::{Courier, CourierError, Errand, Report, Stick};
use serde::{Deserialize, Serialize};

pub use self::model::ModelMove;
use crate::error::{Error, Result};
use crate::input::loose;
use crate::node::Node;

/// The body of `POST /courier/sync` and `POST /courier/status`.
#[derive(Deserialize)]
pub struct CourierRequest {
    /// Where the stick is mounted, on the node's machine.
    dir: PathBuf,
    /// Write only to a stick that this node or a peer has used.
    #[serde(default, deserialize_with = "loose::flag")]
    if_known: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Carried {
    #[serde(flatten)]
    pub report: Report,
    pub model: Option<ModelMove>,
    /// Worth knowing, but no fault.
    pub notes: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Progress {
    /// Read and written by the sync under way, or by the last.
    pub bytes: u64,
}

pub fn sync(node: &Node, request: CourierRequest) -> Result<Carried> {
    let errand = if request.if_known { Errand::SyncIfKnown } else { Errand::Sync };
    run(node, request.dir, errand)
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
    if errand != Errand::SyncIfKnown || carried.report.is_known {
        model::carry(&node.embedder, &stick, errand != Errand::Look, &mut carried);
    }
    Ok(carried)
}
