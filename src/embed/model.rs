//! Runs an ONNX sentence model.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rayon::prelude::*;
use rten::{ModelOptions, NodeId, RunOptions, ThreadPool};
use rten_tensor::prelude::*;
use rten_tensor::{NdTensor, Tensor};
use tokenizers::{EncodeOptions, Tokenizer, TruncationParams};

use super::files::{Files, Pooling, Settings};

/// Texts with nothing in common. Their likeness is what "unrelated" scores with a model: about 0 for some
/// and 0.7 for others.
const UNRELATED: [&str; 4] = [
    "The invoice is due on Friday.",
    "Otters sleep on their backs.",
    "Fix the parser bug.",
    "She plays the cello.",
];

pub struct Model {
    pub label: String,
    graph: rten::Model,
    inputs: Vec<(NodeId, Input)>,
    output: NodeId,
    tokenizer: Tokenizer,
    encoding: EncodeOptions,
    settings: Settings,
    baseline: f32,
    foreground: Arc<ThreadPool>,
    background: Arc<ThreadPool>,
}

#[derive(Clone, Copy)]
enum Input {
    Tokens,
    Constant(i32),
}

/// How much of the machine a run may take.
#[derive(Clone, Copy)]
pub enum Pace {
    /// All of it, as someone is waiting.
    Foreground,
    /// Half, so that queries stay quick.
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
        let ((graph, graph_sum), (tokenizer, tokenizer_sum)) = (files.model.read()?, files.tokenizer.read()?);
        let unusable = || format!("cannot use {} as a sentence model", files.model.path.display());
        let tokenizer = tokenizers::from_bytes(tokenizer).map_err(|error| {
            anyhow!("cannot use {} as a tokenizer: {error}", files.tokenizer.path.display())
        })?;
        let graph = ModelOptions::with_all_ops().prepack_weights(true).load(graph).with_context(unusable)?;
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let mut model = Self {
            label: files.label_of(&graph_sum, &tokenizer_sum),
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
            settings: files.settings.clone(),
            baseline: 0.0,
            foreground: Arc::new(ThreadPool::with_num_threads(cores.min(8))),
            background: Arc::new(ThreadPool::with_num_threads((cores / 2).clamp(1, 4))),
        };
        let probes: Result<Vec<_>> = model.embed_passages(&UNRELATED, Pace::Foreground).into_iter().collect();
        let probes = probes.with_context(unusable)?;
        let pairs = (0..probes.len()).flat_map(|a| (0..a).map(move |b| (a, b)));
        let cosines: Vec<_> = pairs.map(|(a, b)| dot(&probes[a], &probes[b])).collect();
        model.baseline = (cosines.iter().sum::<f32>() / cosines.len() as f32).clamp(0.0, 0.95);
        Ok(model)
    }

    pub fn embed_query(&self, text: &str) -> Result<QueryVector> {
        let values =
            self.run(&self.tokens(&format!("{}{text}", self.settings.query_prefix))?, &self.foreground)?;
        let pieces = self.tokens(text)?.len().saturating_sub(2) as f32;
        let words = text.split_whitespace().count() as f32;
        let letters = text.bytes().filter(u8::is_ascii_graphic).count() as f32;
        let is_gibberish = text.is_ascii() && pieces >= 2.0 * words && letters < 2.2 * pieces;
        Ok(QueryVector { values, baseline: self.baseline, is_gibberish })
    }

    /// One unit vector for each text. Texts are not batched: a quantised model scales a batch as a whole,
    /// so a text's vector would depend on its companions.
    pub fn embed_passages(&self, texts: &[&str], pace: Pace) -> Vec<Result<Vec<f32>>> {
        let pool = match pace {
            Pace::Foreground => &self.foreground,
            Pace::Background => &self.background,
        };
        let embed =
            |text: &&str| self.run(&self.tokens(&format!("{}{text}", self.settings.document_prefix))?, pool);
        pool.run(|| texts.par_iter().map(embed).collect())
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
        let rows = if matches!(self.settings.pooling, Pooling::Cls) { 1 } else { usize::MAX };
        let mut vector = vec![0.0; width];
        for row in output.into_data().chunks_exact(width).take(rows) {
            vector.iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
        }
        let length = dot(&vector, &vector).sqrt();
        ensure!(length.is_normal(), "it gave an empty vector");
        Ok(vector.into_iter().map(|value| value / length).collect())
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

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
