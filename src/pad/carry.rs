//! Carries a pad's git history as records, so that it travels as signed and encrypted as any other.
//!
//! A record is a commit's id, a line feed, and a git bundle of what earlier records lack.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use mnemo_sync::{Cursor, MAX_PAYLOAD_BYTES, NewRecord, RecordId, Replica, Write};

use super::git;

const KIND: &str = "pad";

/// Brings the repository at `dir`, which is made if need be, and the replica level. Returns whether files changed.
pub fn exchange(replica: &Replica, dir: &Path) -> Result<bool> {
    std::fs::create_dir_all(dir)?;
    if !dir.join(".git").exists() {
        ensure!(
            !git::is_repository(dir),
            "it is inside a larger repository; give that repository's top folder"
        );
        git::run(dir, &["init", "--quiet"])?;
    }
    let head = || {
        git::run(dir, &["rev-parse", "--verify", "HEAD"])
            .ok()
            .map(|id| String::from_utf8_lossy(&id).trim().to_owned())
    };
    let (before, tips) = (head(), fetch(replica, dir)?);
    // Own commits are recorded even if the merge fails, so that the other side can settle it.
    let merged = tips.iter().try_for_each(|tip| merge(dir, tip));
    if let Some(head) = head().filter(|head| {
        !tips.iter().any(|tip| git::run(dir, &["merge-base", "--is-ancestor", head, tip]).is_ok())
    }) {
        let known = Vec::from_iter(tips.iter().map(|tip| format!("^{tip}")));
        let args =
            ["bundle", "create", "--quiet", "-", "HEAD"].into_iter().chain(known.iter().map(String::as_str));
        let payload = [format!("{head}\n").into_bytes(), git::run(dir, &Vec::from_iter(args))?].concat();
        ensure!(payload.len() <= MAX_PAYLOAD_BYTES, "its new history is larger than 8 MiB");
        let id = RecordId::derive("mnemo pad history 1", [head.as_bytes()]);
        replica.append(vec![Write::Put(NewRecord { id, kind: KIND, payload, sources: Vec::new() })])?;
    }
    merged.map(|()| head() != before)
}

pub fn has_uncommitted_edits(dir: &Path) -> bool {
    git::run(dir, &["status", "--porcelain"]).is_ok_and(|listed| !listed.is_empty())
}

/// Unpacks every record that the repository lacks, and returns the recorded commits that no other follows.
fn fetch(replica: &Replica, dir: &Path) -> Result<Vec<String>> {
    let (mut cursor, mut waiting, mut tips) = (Cursor::default(), Vec::new(), Vec::new());
    while let page @ [_, ..] = &replica.page(KIND, &mut cursor)?[..] {
        for record in page {
            let (tip, bundle) = record.payload.split_at(
                record.payload.iter().position(|byte| *byte == b'\n').context("a record is damaged")?,
            );
            ensure!(!tip.is_empty() && tip.iter().all(u8::is_ascii_hexdigit), "a record is damaged");
            waiting.push((String::from_utf8_lossy(tip).into_owned(), bundle[1..].to_vec()));
        }
    }
    let file = tempfile::NamedTempFile::new_in(dir.join(".git"))?;
    // Records arrive in any order, and one may still be on its way.
    loop {
        let unpacks = |(tip, bundle): &mut (String, Vec<u8>)| {
            git::run(dir, &["cat-file", "-e", tip]).is_ok()
                || std::fs::write(&file, bundle).is_ok()
                    && git::run(dir, &["bundle", "unbundle", &file.path().to_string_lossy()]).is_ok()
        };
        let count = tips.len();
        tips.extend(waiting.extract_if(.., unpacks).map(|(tip, _)| tip));
        if tips.len() == count {
            break;
        }
    }
    if tips.len() > 1 {
        let args = Vec::from_iter(
            ["merge-base", "--independent"].into_iter().chain(tips.iter().map(String::as_str)),
        );
        return Ok(String::from_utf8_lossy(&git::run(dir, &args)?).lines().map(str::to_owned).collect());
    }
    Ok(tips)
}

fn merge(dir: &Path, tip: &str) -> Result<()> {
    ensure!(!dir.join(".git/MERGE_HEAD").exists(), "a merge is under way in it; finish that first");
    if git::run_as_author(dir, &["merge", "--quiet", "--no-edit", "--allow-unrelated-histories", tip])
        .is_err()
    {
        _ = git::run(dir, &["merge", "--abort"]);
        bail!(
            "another machine's changes clash with those here; run `git merge {tip}` in it, and settle them"
        );
    }
    Ok(())
}
