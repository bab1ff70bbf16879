//! What a sync moved, and what it could not.

use mnemo_sync::TenantName;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The outcome of one errand. After a look, it is what a sync would do.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    /// One for each tenant of the node.
    pub tenants: Vec<TenantReport>,
    /// What needs the owner's attention.
    pub problems: Vec<Problem>,
    /// Damaged files that were replaced.
    pub mended: Vec<String>,
    /// Intact bundles that are encrypted to other nodes. They are left alone.
    pub sealed_files: usize,
    /// Whether the stick had a bundle of this node or of one of its peers.
    pub is_known: bool,
    /// Whether it had a bundle of another node that this one can open.
    pub has_mail: bool,
}

/// What moved in one tenant, in items: records, edits and erasures.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct TenantReport {
    /// The tenant.
    pub tenant: TenantName,
    /// From the stick to the node.
    pub received: u64,
    /// Records that the stick had this node erase.
    pub erased: u64,
    /// From the node to the stick, not counting what it held already.
    pub sent: u64,
    /// Whether the stick's files for the tenant were replaced, so that none holds erased text.
    pub rewritten: bool,
    /// The names of the other nodes that can read them.
    pub readers: Vec<String>,
}

/// Something that was refused or could not be done.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    /// What sort of thing.
    pub kind: ProblemKind,
    /// The file, if it concerns one.
    pub file: Option<String>,
    /// The tenant, if that is known.
    pub tenant: Option<TenantName>,
    /// The cause, and what to do.
    pub message: String,
}

/// The sorts of [`Problem`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ProblemKind {
    /// A file does not match its checksum, or part of a set is missing.
    Damaged,
    /// Records are listed whose content is not on the stick.
    Incomplete,
    /// A bundle's sender is not on the roster.
    Stranger,
    /// A bundle's sender was removed.
    Removed,
    /// A bundle is of a later format.
    Newer,
    /// Nothing on the stick is for this node.
    ShutOut,
    /// The stick could not be written.
    Unwritten,
}

impl Problem {
    /// A problem with no particular file.
    pub fn new(kind: ProblemKind, message: impl ToString) -> Self {
        Self { kind, file: None, tenant: None, message: message.to_string() }
    }

    /// A problem with `file`, which the message then starts with.
    pub fn with_file(kind: ProblemKind, file: &str, message: impl std::fmt::Display) -> Self {
        Self { kind, file: Some(file.to_owned()), tenant: None, message: format!("mnemo/{file} {message}") }
    }

    /// A damaged `file` that this node cannot replace.
    pub fn damaged(file: &str) -> Self {
        Self::with_file(
            ProblemKind::Damaged,
            file,
            "is damaged. Sync the stick on the node that wrote it, which mends it; or delete the file, and any node that has its content writes that again",
        )
    }
}
