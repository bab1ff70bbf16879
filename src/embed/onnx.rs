//! Runs an ONNX sentence model.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use rayon::prelude::*;
use rten::{ModelOptions, NodeId, RunOptions, ThreadPool};
use rten_tensor::prelude::*;
use rten_tensor::{NdTensor, Tensor};
use tokenizers::{EncodeOptions, Tokenizer, TruncationParams};

use super::Pace;
use super::files::{Files, Pooling};

const LONGEST_VIGIL: Duration = Duration::from_millis(10);

pub struct Onnx {
    graph: rten::Model,
    inputs: Vec<(NodeId, Input)>,
    output: NodeId,
    tokenizer: Tokenizer,
    encoding: EncodeOptions,
    pooling: Pooling,
    foreground: Arc<ThreadPool>,
    background: Arc<ThreadPool>,
    /// How many runs are under way in the foreground.
    awaited: AtomicUsize,
}

#[derive(Clone, Copy)]
enum Input {
    Tokens,
    Constant(i32),
}

impl Onnx {
    /// With the label of its vectors.
    pub fn load(files: &Files) -> Result<(Self, String)> {
        let ((graph, graph_sum), (tokenizer, tokenizer_sum)) = (files.model.read()?, files.tokenizer.read()?);
        let unusable = || format!("cannot use {} as a sentence model", files.model.path.display());
        let tokenizer = tokenizers::from_bytes(tokenizer).map_err(|error| {
            anyhow!("cannot use {} as a tokenizer: {error}", files.tokenizer.path.display())
        })?;
        let graph = ModelOptions::with_all_ops().prepack_weights(true).load(graph).with_context(unusable)?;
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let model = Self {
            inputs: inputs_of(&graph).with_context(unusable)?,
            output: graph
                .find_node("sentence_embedding")
                .or(graph.output_ids().first().copied())
                .with_context(unusable)?,
            graph,
            tokenizer,
            encoding: EncodeOptions::default()
                .without_padding()
                .with_truncation(TruncationParams::new(files.settings.max_tokens)),
            pooling: files.settings.pooling,
            foreground: Arc::new(ThreadPool::with_num_threads(cores.min(8))),
            background: Arc::new(ThreadPool::with_num_threads((cores / 2).clamp(1, 4))),
            awaited: AtomicUsize::new(0),
        };
        Ok((model, files.label_of(&graph_sum, &tokenizer_sum)))
    }

    pub fn has_to_spell(&self, text: &str) -> Result<bool> {
        let pieces = self.tokens(text)?.len().saturating_sub(2) as f32;
        let words = text.split_whitespace().count() as f32;
        let letters = text.bytes().filter(u8::is_ascii_graphic).count() as f32;
        Ok(text.is_ascii() && pieces >= 2.0 * words && letters < 2.2 * pieces)
    }

    /// Texts are not batched: a quantised model scales a batch as a whole, so a text's vector would depend on its companions.
    pub fn embed(&self, texts: &[String], pace: Pace) -> Vec<Result<Vec<f32>>> {
        let all = |pool| texts.par_iter().map(|text| self.run(&self.tokens(text)?, pool)).collect();
        match pace {
            Pace::Foreground if texts.len() == 1 => {
                self.foreground.run(|| self.with_helper(|| all(&self.foreground)))
            }
            Pace::Foreground => self.foreground.run(|| all(&self.foreground)),
            Pace::Background => self.background.run(|| all(&self.background)),
        }
    }

    /// Keeps a second thread awake during a lone run. It would doze off between the model's steps, which are
    /// shorter than waking it takes.
    fn with_helper<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let (began, is_done) = (Instant::now(), AtomicBool::new(false));
        let is_lone = || self.awaited.load(Ordering::Relaxed) == 1 && !is_done.load(Ordering::Relaxed);
        let help = || {
            while is_lone() && began.elapsed() < LONGEST_VIGIL {
                if rayon::yield_now() == Some(rayon::Yield::Idle) {
                    std::thread::yield_now();
                }
            }
        };
        self.awaited.fetch_add(1, Ordering::Relaxed);
        let ((result, ()), ()) = rayon::join(|| (work(), is_done.store(true, Ordering::Relaxed)), help);
        self.awaited.fetch_sub(1, Ordering::Relaxed);
        result
    }

    fn tokens(&self, text: &str) -> Result<Vec<i32>> {
        let encodings = self.tokenizer.encode(text, &self.encoding).wait().map_err(|error| anyhow!(error))?;
        Ok(encodings.iter().flat_map(|encoding| encoding.ids()).map(|id| id.cast_signed()).collect())
    }

    fn run(&self, tokens: &[i32], pool: &Arc<ThreadPool>) -> Result<Vec<f32>> {
        let feed = |&(node, input): &(NodeId, Input)| {
            let values = match input {
                Input::Tokens => tokens.to_vec(),
                Input::Constant(value) => vec![value; tokens.len()],
            };
            (node, NdTensor::from_data([1, tokens.len()], values).into())
        };
        let options = RunOptions::default().with_thread_pool(Some(pool.clone()));
        let mut outputs =
            self.graph.run(self.inputs.iter().map(feed).collect(), &[self.output], Some(options))?;
        let output: Tensor<f32> = outputs.remove(0).try_into()?;

        // One row for each token, or a single row if the model pools them itself.
        let width =
            output.shape().last().copied().filter(|&width| width > 0).context("it gave an empty vector")?;
        let rows = if matches!(self.pooling, Pooling::Cls) { 1 } else { usize::MAX };
        let mut vector = vec![0.0; width];
        for row in output.into_data().chunks_exact(width).take(rows) {
            vector.iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
        }
        Ok(vector)
    }
}

fn inputs_of(graph: &rten::Model) -> Result<Vec<(NodeId, Input)>> {
    let role = |&node: &NodeId| match graph.node_info(node).and_then(|info| info.name()).unwrap_or_default() {
        "input_ids" => Ok((node, Input::Tokens)),
        "attention_mask" => Ok((node, Input::Constant(1))),
        "token_type_ids" => Ok((node, Input::Constant(0))),
        other => {
            bail!("it asks for `{other}`; only input_ids, attention_mask and token_type_ids are supplied")
        }
    };
    graph.input_ids().iter().map(role).collect()
}
