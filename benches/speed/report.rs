//! Takes times, and prints them as a Markdown table.

use std::time::Instant;

/// Milliseconds, sorted.
pub struct Times(Vec<f64>);

impl Times {
    pub fn new(mut millis: Vec<f64>) -> Self {
        millis.sort_by(f64::total_cmp);
        Self(millis)
    }

    /// Times `work` on each of `inputs`, one after another.
    pub fn of<T>(inputs: impl IntoIterator<Item = T>, mut work: impl FnMut(T)) -> Self {
        Self::new(inputs.into_iter().map(|input| millis(|| work(input))).collect())
    }

    pub fn percentile(&self, percent: usize) -> f64 {
        self.0[self.0.len() * percent / 100]
    }

    pub fn print(self, what: &str) -> Self {
        println!("| {what} | {:.2} ms | {:.2} ms |", self.percentile(50), self.percentile(99));
        self
    }
}

pub fn millis(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64() * 1e3
}

pub fn header() {
    println!("| Measure | p50 | p99 |\n|---|---|---|");
}

pub fn figure(what: &str, value: String) {
    println!("| {what} | {value} | |");
}
