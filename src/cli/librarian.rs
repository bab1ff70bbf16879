//! `librarian`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::Subcommand;
use mnemo_sync::TenantName;
use serde_json::{Value, json};

use super::Common;
use super::output::{counted, local_time};
use crate::librarian::{Files, Refreshed, Status, documents};

#[derive(Subcommand)]
pub enum LibrarianCommand {
    /// Add folders to the index, and bring it up to date
    Index {
        roots: Vec<PathBuf>,
        /// Do not read the files in these folders
        #[arg(long, requires = "roots", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
        names_only: Option<bool>,
        /// Start anew, and let go of the files of drives that are not mounted
        #[arg(long)]
        full: bool,
    },
    /// Take folders out of the index
    Remove {
        #[arg(required = true)]
        roots: Vec<PathBuf>,
    },
    /// Find files by their names, folders and opening text
    Find {
        #[arg(required = true)]
        query: Vec<String>,
        #[arg(short = 'n', long, default_value_t = 10)]
        limit: usize,
    },
    /// Let a tenant's agents search
    Grant { name: TenantName },
    /// Stop a tenant's agents from searching
    Revoke { name: TenantName },
    /// Show the folders, and who may search them
    Status,
    #[command(hide = true)]
    Extract { path: PathBuf },
}

fn describe(status: &Status) -> String {
    let roots = status.roots.iter().map(|root| {
        let notes =
            [(root.names_only, " (names only)"), (status.absent.contains(&root.path), " (not there now)")];
        format!(
            "{}{}\n",
            root.path.display(),
            String::from_iter(notes.iter().filter(|(holds, _)| *holds).map(|(_, note)| *note))
        )
    });
    let granted =
        String::from_iter(status.granted.iter().map(|tenant| format!(", and by the agents of {tenant}")));
    let at = status.refreshed_at.map(|at| format!(" as of {}", local_time(at))).unwrap_or_default();
    format!(
        "{}{}{at}, searched by you{granted}.",
        String::from_iter(roots),
        counted(status.files, "file", "files")
    )
}

fn refresh(common: &Common, body: Value) -> Result<()> {
    let render = |it: &Refreshed| {
        format!(
            "{}: {} read and {} removed, in {:.1} s.",
            counted(it.files, "file", "files"),
            it.indexed,
            it.removed,
            it.seconds
        )
    };
    let report = common.show(&common.connect()?.post("/librarian/index", &body)?, render)?;
    report.absent.iter().for_each(|root| {
        common.remark(&format!("{} is missing or empty; what was indexed of it stays.", root.display()))
    });
    report.unreadable_paths.iter().for_each(|path| common.remark(&format!("Cannot read {}", path.display())));
    if let more @ 1.. = report.unreadable - report.unreadable_paths.len() {
        common.remark(&format!("Cannot read {more} more."));
    }
    Ok(())
}

impl LibrarianCommand {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let whole =
            |paths: &[PathBuf]| paths.iter().map(std::path::absolute).collect::<std::io::Result<Vec<_>>>();
        let grant = |tenant, revoke| {
            common
                .show(
                    &common
                        .connect()?
                        .post("/librarian/grant", &json!({"tenant": tenant, "revoke": revoke}))?,
                    describe,
                )
                .map(drop)
        };
        match self {
            Self::Index { roots, names_only, full } => {
                refresh(common, json!({"roots": whole(&roots)?, "names_only": names_only, "full": full}))
            }
            Self::Remove { roots } => refresh(common, json!({"remove": whole(&roots)?})),
            Self::Find { query, limit } => {
                let reply = common
                    .connect()?
                    .post("/librarian/find", &json!({"query": query.join(" "), "max_results": limit}))?;
                if common
                    .show(&reply, |it: &Files| {
                        Vec::from_iter(it.files.iter().map(|file| file.render())).join("\n")
                    })?
                    .files
                    .is_empty()
                {
                    common.remark("No files found.");
                }
                Ok(())
            }
            Self::Grant { name } => grant(name, false),
            Self::Revoke { name } => grant(name, true),
            Self::Status => common.show(&common.connect()?.get("/librarian/status")?, describe).map(drop),
            Self::Extract { path } => Ok(std::io::stdout().write_all(documents::extract(&path)?.as_bytes())?),
        }
    }
}
