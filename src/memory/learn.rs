//! Tells a note's category from its vector and its cue words, by a softmax regression on a few examples of each.
//!
//! It is fitted when first needed, since the vectors are those of whichever model is in use.

use super::Category;
use super::classify::{cue_odds, examples};
use crate::embed::{Model, Pace};

const ROUNDS: usize = 150;
const STEP: f32 = 40.0;
const DECAY: f32 = 0.001;
/// Below this probability the guess that a note already has stays.
const LEAST_BELIEF: f32 = 0.3;

pub struct Classifier {
    centre: Vec<f32>,
    rows: Vec<(Category, Vec<f32>)>,
}

fn softmax(logits: impl Iterator<Item = f32>) -> Vec<f32> {
    let odds = Vec::from_iter(logits.map(f32::exp));
    let total: f32 = odds.iter().sum();
    odds.into_iter().map(|odds| odds / total).collect()
}

impl Classifier {
    pub fn fit(model: &Model) -> anyhow::Result<Self> {
        let (labels, texts): (Vec<_>, Vec<_>) = examples().into_iter().unzip();
        let vectors: Vec<Vec<f32>> =
            model.embed_passages(&texts, Pace::Foreground).into_iter().collect::<anyhow::Result<_>>()?;
        let (width, count) = (vectors[0].len(), vectors.len() as f32);
        let centre = (0..width)
            .map(|at| vectors.iter().filter_map(|vector| vector.get(at)).sum::<f32>() / count)
            .collect();
        let mut fitted = Self {
            centre,
            rows: Category::of_notes().map(|category| (category, vec![0.0; width])).collect(),
        };
        let vectors = Vec::from_iter(vectors.iter().map(|vector| fitted.centred(vector)));
        for _ in 0..ROUNDS {
            let beliefs = Vec::from_iter(vectors.iter().map(|vector| softmax(fitted.logits(vector))));
            for (at, (category, row)) in fitted.rows.iter_mut().enumerate() {
                row.iter_mut().for_each(|weight| *weight *= 1.0 - STEP * DECAY);
                for ((vector, label), belief) in vectors.iter().zip(&labels).zip(&beliefs) {
                    let error = STEP / count * (f32::from(label == category) - belief[at]);
                    row.iter_mut().zip(vector).for_each(|(weight, value)| *weight += error * value);
                }
            }
        }
        Ok(fitted)
    }

    /// Of unit length, so that models whose vectors all lie close together fit as well as others.
    fn centred(&self, vector: &[f32]) -> Vec<f32> {
        let moved = Vec::from_iter(vector.iter().zip(&self.centre).map(|(value, centre)| value - centre));
        let length = moved.iter().map(|value| value * value).sum::<f32>().sqrt().max(f32::EPSILON);
        moved.into_iter().map(|value| value / length).collect()
    }

    fn logits(&self, centred: &[f32]) -> impl Iterator<Item = f32> {
        self.rows
            .iter()
            .map(move |(_, row)| row.iter().zip(centred).map(|(weight, value)| weight * value).sum())
    }

    pub fn guess(&self, vector: &[f32], text: &str) -> Option<Category> {
        let (centred, cues) = (self.centred(vector), cue_odds(text));
        let beliefs = softmax(
            self.logits(&centred).zip(&self.rows).map(|(logit, (category, _))| logit + cues(*category)),
        );
        let best = self.rows.iter().zip(beliefs).max_by(|a, b| a.1.total_cmp(&b.1));
        best.filter(|(_, belief)| *belief >= LEAST_BELIEF).map(|((category, _), _)| *category)
    }
}
