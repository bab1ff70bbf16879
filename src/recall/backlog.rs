//! Gives vectors to the memories that have none: new saves, and records that arrived without this model's.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use mnemo_sync::{Attachment, Record, RecordId};

use crate::embed::{Model, Pace, pack};
use crate::error::Result;
use crate::memory::Memory;
use crate::node::Tenant;
use crate::text::passages;

/// The memories, or the passages of a long one, that one step takes on.
const STEP: usize = 32;
const FIRST_RETRY: Duration = Duration::from_secs(2);
const LONGEST_RETRY: Duration = Duration::from_secs(3600);

/// One tenant's work in progress.
#[derive(Default)]
pub struct Backlog {
    /// Memories that the model failed on: when to try each again, and the pause before that.
    failed: HashMap<RecordId, (Instant, Duration)>,
    /// The long memory under way. Short ones overtake it between steps.
    long: Option<Job>,
}

struct Job {
    record: Record,
    /// The passages that have no vector yet, the last first.
    passages: Vec<String>,
    vectors: anyhow::Result<Vec<Vec<f32>>>,
}

impl Backlog {
    /// Does a few tens of milliseconds of work. Returns false if there was none.
    pub fn step(&mut self, tenant: &Tenant, model: &Model, pace: Pace) -> Result<bool> {
        let due = |id: &RecordId| self.failed.get(id).is_none_or(|(retry, _)| *retry <= Instant::now());
        let (short, long): (Vec<_>, _) = {
            let index = tenant.index()?.read();
            (index.unembedded(true).filter(due).take(STEP).collect(), index.unembedded(false).find(due))
        };
        if !short.is_empty() {
            let mut jobs = start(tenant, model, &short)?;
            advance(&mut jobs, model, pace);
            self.finish(tenant, model, jobs)?;
        } else if let Some(job) = self.long.take().filter(|_| long.is_some()) {
            let mut jobs = vec![job];
            advance(&mut jobs, model, pace);
            self.long = jobs.pop_if(|job| !job.passages.is_empty() && job.vectors.is_ok());
            self.finish(tenant, model, jobs)?;
        } else if let Some(id) = long {
            self.long = start(tenant, model, &[id])?.pop();
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn finish(&mut self, tenant: &Tenant, model: &Model, jobs: Vec<Job>) -> Result<()> {
        let mut attachments = Vec::new();
        for Job { record, vectors, .. } in jobs {
            // The index is told directly, so that recall has the vectors even if the disk is full.
            let index = tenant.index()?;
            match vectors.map(|vectors| pack(&vectors)) {
                Ok(data) if index.write().set_vectors(record.id, record.hash, &data) => {
                    self.failed.remove(&record.id);
                    attachments.push((
                        record.id,
                        record.hash,
                        Attachment { label: model.label.clone(), data },
                    ));
                }
                failure => {
                    if let (Err(error), true) = (failure, self.failed.is_empty()) {
                        tracing::warn!("cannot embed memory {}, and will try again: {error:#}", record.id);
                    }
                    let pause =
                        self.failed.get(&record.id).map_or(FIRST_RETRY, |(_, it)| LONGEST_RETRY.min(*it * 2));
                    self.failed.insert(record.id, (Instant::now() + pause, pause));
                }
            }
        }
        if !attachments.is_empty() {
            tenant.replica.attach(&attachments)?;
        }
        Ok(())
    }
}

/// A job for each of `ids` that does not turn out to have its vectors in the store.
fn start(tenant: &Tenant, model: &Model, ids: &[RecordId]) -> Result<Vec<Job>> {
    let mut records = tenant.replica.get_many(ids.iter().copied())?;
    {
        let mut index = tenant.index()?.write();
        index.expect_vectors(&model.label);
        records.retain(|record| !index.take_vectors_of(record));
    }
    let job = |record: Record| {
        let text = Memory::read_body(&record).map(|memory| memory.text()).unwrap_or_default();
        let passages = passages(&text).into_iter().rev().map(|range| text[range].to_owned()).collect();
        Job { record, passages, vectors: Ok(Vec::new()) }
    };
    Ok(records.into_iter().map(job).collect())
}

/// Embeds the next passages of each job, all in one go so that they share the cores.
fn advance(jobs: &mut [Job], model: &Model, pace: Pace) {
    let mut next = Vec::new();
    for (number, job) in jobs.iter_mut().enumerate() {
        next.extend(std::iter::from_fn(|| job.passages.pop()).take(STEP).map(|passage| (number, passage)));
    }
    let texts: Vec<_> = next.iter().map(|(_, passage)| passage.as_str()).collect();
    for ((number, _), vector) in next.iter().zip(model.embed_passages(&texts, pace)) {
        match (&mut jobs[*number].vectors, vector) {
            (Ok(vectors), Ok(vector)) => vectors.push(vector),
            (vectors, Err(error)) => *vectors = Err(error),
            (Err(_), Ok(_)) => {}
        }
    }
}
