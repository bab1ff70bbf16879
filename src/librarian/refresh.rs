//! Brings the index level with the disk, by each file's size and time.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::store::{BATCH_FILES, FileId, Known, Store, batch_of, invert};
use super::walk::{self, Listed};
use super::{Root, read};
use crate::error::{Complaint, Error, Result};
use crate::node::Node;

const MAX_FILES: usize = 2_000_000;
/// Past this many batches that are less than half full, their files are indexed again as one.
const SMALL_BATCHES: usize = 16;
const LEAST_PAUSE: Duration = Duration::from_secs(5);
/// A running node rests this many times as long as a look at unchanged files takes.
const REST: u32 = 200;
const UNREADABLE_NAMED: usize = 20;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Refreshed {
    pub files: usize,
    pub indexed: usize,
    pub removed: usize,
    /// How many could be indexed by name only, or were folders that could not be listed; and the first few.
    pub unreadable: usize,
    pub unreadable_paths: Vec<PathBuf>,
    /// Roots that are missing or empty, as when a drive is not mounted. Their files stay in the index.
    pub absent: Vec<PathBuf>,
    pub seconds: f64,
    #[serde(skip)]
    looking: Duration,
}

/// Returns once `stop` is set and the thread is unparked.
pub fn keep_fresh(node: &Node, stop: &AtomicBool) {
    let (mut pause, mut complaint) = (LEAST_PAUSE, Complaint::default());
    while !stop.load(Ordering::Relaxed) {
        // The end of a scoped thread unparks this one too.
        let due = Instant::now() + pause;
        while let Some(left) =
            due.checked_duration_since(Instant::now()).filter(|_| !stop.load(Ordering::Relaxed))
        {
            std::thread::park_timeout(left);
        }
        if node.librarian.roots().is_ok() && !stop.load(Ordering::Relaxed) {
            let refreshed = refresh(node, false)
                .map(|it| pause = (it.looking * REST).clamp(LEAST_PAUSE, LEAST_PAUSE * 180));
            complaint.about(refreshed).inspect(|cause| tracing::warn!("librarian: {cause}"));
        }
    }
}

/// If `is_full`, the index is made anew, without the files of absent roots. So is one that is damaged.
pub fn refresh(node: &Node, is_full: bool) -> Result<Refreshed> {
    let (librarian, began) = (&node.librarian, Instant::now());
    let _turn = librarian.refreshing.lock();
    let roots = librarian.shelves.read().roots.clone();
    let open = || Store::open(&librarian.path).and_then(|store| Ok((store.known()?, store)));
    let is_damage = |error: &anyhow::Error| {
        let code = error.downcast_ref::<rusqlite::Error>().and_then(rusqlite::Error::sqlite_error_code);
        matches!(code, Some(rusqlite::ErrorCode::DatabaseCorrupt | rusqlite::ErrorCode::NotADatabase))
    };
    let (mut known, mut store) =
        (!is_full).then(open).filter(|it| !it.as_ref().is_err_and(is_damage)).unwrap_or_else(|| {
            _ = std::fs::remove_file(&librarian.path);
            open()
        })?;
    let goes_on = || !node.minds.is_closing();
    let check = || goes_on().then_some(()).ok_or_else(|| Error::Unavailable("the node is stopping".into()));

    let (mut report, mut listed, mut barred) = (Refreshed::default(), Vec::new(), Vec::new());
    for root in &roots {
        if !std::fs::read_dir(&root.path).is_ok_and(|mut entries| entries.next().is_some()) {
            report.absent.push(root.path.clone());
            continue;
        }
        let (files, unreadable) = walk::list(root, &roots, &goes_on);
        listed.extend(files.into_iter().map(|file| (known.remove(&file.path), file)));
        barred.extend(unreadable);
    }
    check()?;
    if listed.len() > MAX_FILES {
        return Err(Error::TooLarge(format!(
            "the roots hold {} files, and the limit is {MAX_FILES}; remove one, or add a .mnemoignore",
            listed.len()
        )));
    }
    let (away, gone): (Vec<_>, Vec<_>) =
        known.iter().partition(|(path, known)| is_away(Path::new(path), known, &roots, &report.absent));
    (report.files, report.removed, report.looking) = (listed.len() + away.len(), gone.len(), began.elapsed());
    if !gone.is_empty() {
        store.replace(&Vec::from_iter(gone.iter().map(|(_, known)| known.id)), &[], &[], &[])?;
    }

    let is_same = |(known, file): &(Option<Known>, Listed)| {
        known.as_ref().is_some_and(|known| known.stamp == file.stamp)
    };
    report.indexed = listed.iter().filter(|it| !is_same(it)).count();
    let unchanged = listed.iter().filter(|it| is_same(it)).filter_map(|(known, _)| Some(known.as_ref()?.id));
    let worn = worn_batches(
        &store.batches()?,
        unchanged,
        &HashSet::from_iter(away.iter().map(|(_, known)| batch_of(known.id))),
    );
    listed.retain(|it| !is_same(it) || it.0.as_ref().is_some_and(|known| worn.contains(&batch_of(known.id))));
    listed.sort_unstable_by(|a, b| a.1.path.cmp(&b.1.path));
    let (old, files): (Vec<_>, Vec<_>) =
        listed.into_iter().map(|(known, file)| (known.map(|it| it.id), file)).unzip();

    // One batch is written while the next is read.
    let (sender, receiver) =
        std::sync::mpsc::sync_channel::<(&[Option<FileId>], &[Listed], Vec<read::Reading>)>(0);
    // A document may take seconds, which the pool that others use cannot spare.
    let pool = (!files.is_empty())
        .then(|| rayon::ThreadPoolBuilder::new().build())
        .transpose()
        .map_err(anyhow::Error::from)?;
    std::thread::scope(|scope| {
        let writing = scope.spawn(move || {
            receiver.iter().try_for_each(|(old, files, readings)| {
                store.replace(
                    &Vec::from_iter(old.iter().flatten().copied()),
                    files,
                    &readings,
                    &invert(&readings),
                )
            })
        });
        for ((old, files), pool) in
            old.chunks(BATCH_FILES).zip(files.chunks(BATCH_FILES)).zip(pool.iter().cycle())
        {
            let readings: Vec<_> =
                pool.install(|| files.par_iter().map(|file| read::read(file, &|| !goes_on())).collect());
            barred.extend(
                files
                    .iter()
                    .zip(&readings)
                    .filter(|(_, it)| it.is_unreadable)
                    .map(|(file, _)| PathBuf::from(&file.path)),
            );
            if !goes_on() || sender.send((old, files, readings)).is_err() {
                break;
            }
        }
        drop(sender);
        writing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })?;
    check()?;
    (report.unreadable, report.seconds) = (barred.len(), began.elapsed().as_millis() as f64 / 1e3);
    report.unreadable_paths = barred.into_iter().take(UNREADABLE_NAMED).collect();
    *librarian.last.lock() = Some((jiff::Timestamp::now(), report.clone()));
    Ok(report)
}

/// Whether a file that was not seen is on a drive that is not mounted, and has not been deleted or excluded.
fn is_away(path: &Path, known: &Known, roots: &[Root], absent: &[PathBuf]) -> bool {
    let root = Root::of(path, roots);
    let is_on_another_drive = || {
        let nearest = path.ancestors().find_map(|dir| Some((dir, dir.symlink_metadata().ok()?)));
        nearest.is_some_and(|(dir, metadata)| dir != path && walk::device(&metadata) != known.device)
    };
    root.is_some_and(|root| absent.contains(&root.path) || is_on_another_drive())
}

/// Those whose postings mostly lead nowhere, and the small ones once there are many. `kept` ones have files that cannot be read now.
fn worn_batches(
    batches: &[(i64, usize)],
    unchanged: impl Iterator<Item = FileId>,
    kept: &HashSet<i64>,
) -> HashSet<i64> {
    let mut live = HashMap::<i64, usize>::default();
    unchanged.for_each(|id| *live.entry(batch_of(id)).or_default() += 1);
    let free = || batches.iter().filter(|(batch, _)| !kept.contains(batch));
    let is_crowded = free().filter(|(_, size)| 2 * size < BATCH_FILES).count() > SMALL_BATCHES;
    let is_worn = |(batch, size): &&(i64, usize)| {
        2 * live.get(batch).unwrap_or(&0) < *size || (is_crowded && 2 * size < BATCH_FILES)
    };
    free().filter(is_worn).map(|(batch, _)| *batch).collect()
}
