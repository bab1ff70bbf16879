//! A sentence model, inside this process or at a provider.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};

use parking_lot::Mutex;

use super::files::{Files, Settings, sha256};
use super::onnx::Onnx;
use crate::llm::{Endpoint, Failure};
use crate::text::SPLITTER_VERSION;

/// Texts with nothing in common. Their likeness is what "unrelated" scores with a model: about 0 for some
/// and 0.7 for others.
const UNRELATED: [&str; 4] = [
    "The invoice is due on Friday.",
    "Otters sleep on their backs.",
    "Fix the parser bug.",
    "She plays the cello.",
];
/// Past this, a recall goes on with keywords.
const QUERY_PATIENCE: Duration = Duration::from_secs(3);
/// Background work of this many texts may take every core, once no query has come for this long.
const FULL_STEP: usize = 16;
const QUIET: Duration = Duration::from_secs(2);
const TEXTS_PER_CALL: usize = 64;

pub struct Model {
    pub label: String,
    engine: Engine,
    settings: Settings,
    baseline: OnceLock<f32>,
    last_query: Mutex<Option<Instant>>,
}

enum Engine {
    Inside(Box<Onnx>),
    Provider(Box<Endpoint>),
}

/// How much of the machine a run may take.
#[derive(Clone, Copy)]
pub enum Pace {
    /// All of it, as someone is waiting.
    Foreground,
    /// Half while queries come, so that they stay quick.
    Background,
}

pub struct QueryVector {
    pub values: Vec<f32>,
    /// The cosine of unrelated texts.
    pub baseline: f32,
    /// Whether the model knows none of the words, and has had to spell them out. Such a vector means little.
    pub is_gibberish: bool,
}

impl Model {
    pub(super) fn load(files: &Files) -> Result<Self> {
        let (onnx, label) = Onnx::load(files)?;
        let model = Self {
            label,
            engine: Engine::Inside(Box::new(onnx)),
            settings: files.settings.clone(),
            baseline: OnceLock::new(),
            last_query: Mutex::default(),
        };
        model
            .baseline()
            .with_context(|| format!("cannot use {} as a sentence model", files.model.path.display()))?;
        Ok(model)
    }

    pub(super) fn at(endpoint: Endpoint, settings: &Settings) -> Self {
        let recipe = format!("{} {SPLITTER_VERSION} {}", endpoint.name, settings.document_prefix);
        let label = format!("vec:{}", &sha256(recipe.as_bytes())[..16]);
        Self {
            label,
            engine: Engine::Provider(Box::new(endpoint)),
            settings: settings.clone(),
            baseline: OnceLock::new(),
            last_query: Mutex::default(),
        }
    }

    pub fn endpoint(&self) -> Option<&Endpoint> {
        match &self.engine {
            Engine::Inside(_) => None,
            Engine::Provider(endpoint) => Some(endpoint),
        }
    }

    fn baseline(&self) -> Result<f32> {
        if let Some(baseline) = self.baseline.get() {
            return Ok(*baseline);
        }
        let probes: Vec<_> = self
            .embed(&UNRELATED, &self.settings.document_prefix, Pace::Foreground, true)
            .into_iter()
            .collect::<Result<_>>()?;
        let pairs = (0..probes.len()).flat_map(|a| (0..a).map(move |b| (a, b)));
        let cosines: Vec<_> = pairs.map(|(a, b)| dot(&probes[a], &probes[b])).collect();
        Ok(*self
            .baseline
            .get_or_init(|| (cosines.iter().sum::<f32>() / cosines.len() as f32).clamp(0.0, 0.95)))
    }

    pub fn embed_query(&self, text: &str) -> Result<QueryVector> {
        *self.last_query.lock() = Some(Instant::now());
        let baseline = self.baseline()?;
        let is_gibberish = matches!(&self.engine, Engine::Inside(onnx) if onnx.has_to_spell(text)?);
        let values = self.embed(&[text], &self.settings.query_prefix, Pace::Foreground, true).remove(0)?;
        Ok(QueryVector { values, baseline, is_gibberish })
    }

    /// One unit vector for each text.
    pub fn embed_passages(&self, texts: &[&str], pace: Pace) -> Vec<Result<Vec<f32>>> {
        let is_quiet =
            texts.len() >= FULL_STEP && self.last_query.lock().is_none_or(|last| last.elapsed() > QUIET);
        self.embed(
            texts,
            &self.settings.document_prefix,
            if is_quiet { Pace::Foreground } else { pace },
            false,
        )
    }

    fn embed(&self, texts: &[&str], prefix: &str, pace: Pace, is_awaited: bool) -> Vec<Result<Vec<f32>>> {
        let texts = Vec::from_iter(texts.iter().map(|text| format!("{prefix}{text}")));
        let vectors = match &self.engine {
            Engine::Inside(onnx) => onnx.embed(&texts, pace),
            Engine::Provider(endpoint) => {
                texts.chunks(TEXTS_PER_CALL).flat_map(|texts| fetch(endpoint, texts, is_awaited)).collect()
            }
        };
        vectors.into_iter().map(|vector| unit(vector?)).collect()
    }
}

fn fetch(endpoint: &Endpoint, texts: &[String], is_awaited: bool) -> Vec<Result<Vec<f32>>> {
    let call = || {
        ensure!(endpoint.resting().is_none(), "{}", endpoint.trouble().unwrap_or_default());
        // Providers refuse a whole batch for one empty text.
        let inputs = texts
            .iter()
            .map(|text| if text.trim().is_empty() { "-".to_owned() } else { text.clone() })
            .collect();
        let patience =
            endpoint.provider.timeout().min(if is_awaited { QUERY_PATIENCE } else { Duration::MAX });
        let answer =
            endpoint.call(patience, async |client, target| client.embed_batch(target, inputs, None).await);
        let vectors = answer.and_then(|mut answer| {
            answer.embeddings.sort_by_key(|embedding| embedding.index);
            let is_whole = answer.embeddings.len() == texts.len()
                && answer.embeddings.iter().all(|it| !it.vector.is_empty());
            is_whole.then(|| answer.into_vectors()).ok_or(Failure::passing("it gave no vector for a text"))
        });
        Ok(vectors
            .inspect(|_| endpoint.note_success())
            .inspect_err(|failure| endpoint.note_failure(failure))?)
    };
    match call() {
        Ok(vectors) => vectors.into_iter().map(Ok).collect(),
        Err(error) => texts.iter().map(|_| Err(anyhow!("{}: {error}", endpoint.name))).collect(),
    }
}

fn unit(vector: Vec<f32>) -> Result<Vec<f32>> {
    let length = dot(&vector, &vector).sqrt();
    ensure!(length.is_normal(), "it gave an empty vector");
    Ok(vector.into_iter().map(|value| value / length).collect())
}

pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
