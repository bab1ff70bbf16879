//! Vectors at one byte a dimension: as they are stored with a record, and as they are searched.
//!
//! The stored form is, for each passage, a little-endian `f32` scale and then one signed byte a dimension.

use std::hint::black_box;
use std::io::{self, Read, Write};

use pulp::{Arch, Simd, WithSimd};

use super::QueryVector;
use crate::columns::{put, put_numbers, take, take_numbers};

const SCALE_BYTES: usize = 4;
const CACHE_LINE: usize = 64;
/// A query keeps more precision than a stored vector, and a sum of products still fits 32 bits.
const QUERY_RANGE: f32 = 1023.0;
/// The centre is worked out at this many vectors, and again each time that there are four times as many.
const FIRST_CENTRING: usize = 256;
const LAST_CENTRING: usize = 1 << 16;

/// The stored form of one text's vectors.
pub fn pack(vectors: &[Vec<f32>]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for vector in vectors {
        let scale = scale_of(vector, 127.0);
        bytes.extend(scale.to_le_bytes());
        bytes.extend(vector.iter().map(|value| ((value / scale).round() as i8).cast_unsigned()));
    }
    bytes
}

fn scale_of(vector: &[f32], range: f32) -> f32 {
    vector.iter().fold(f32::MIN_POSITIVE, |most, value| most.max(value.abs())) / range
}

/// One model's vectors, by passage number.
#[derive(Default)]
pub struct VectorTable {
    width: usize,
    /// Zero for a passage without a vector.
    scales: Vec<f32>,
    values: Vec<i8>,
    /// For each dimension of each passage, whether it is above that of `centre`. Vectors of one store all lean one way.
    signs: Vec<u64>,
    centre: Vec<f32>,
    /// How many vectors have been taken.
    taken: usize,
}

/// A query, made ready for one table.
pub struct Probe<'a> {
    table: &'a VectorTable,
    values: Vec<i16>,
    signs: Vec<u64>,
    scale: f32,
    baseline: f32,
    arch: Arch,
}

fn write_signs(signs: &mut [u64], centre: &[f32], value: impl Fn(usize) -> f32) {
    for (word, (at, centre)) in signs.iter_mut().zip(centre.chunks(64).enumerate()) {
        *word = centre
            .iter()
            .enumerate()
            .fold(0, |word, (bit, centre)| word | u64::from(value(64 * at + bit) > *centre) << bit);
    }
}

impl VectorTable {
    /// Takes the stored vectors of `count` passages that start at `first`. Returns whether they fit.
    pub fn set(&mut self, first: usize, count: usize, packed: &[u8]) -> bool {
        let width = (packed.len() / count).saturating_sub(SCALE_BYTES);
        if width == 0 || packed.len() != count * (width + SCALE_BYTES) || ![0, width].contains(&self.width) {
            return false;
        }
        self.width = width;
        let rows = self.scales.len().max(first + count);
        self.scales.resize(rows, 0.0);
        self.values.resize(rows * width, 0);
        self.signs.resize(rows * self.words(), 0);
        self.centre.resize(width, 0.0);
        for (row, stored) in (first..).zip(packed.chunks_exact(width + SCALE_BYTES)) {
            let (scale, values) = stored.split_first_chunk().expect("a row starts with its scale");
            self.scales[row] =
                Some(f32::from_le_bytes(*scale)).filter(|scale| scale.is_normal()).unwrap_or(0.0);
            self.values[row * width..][..width].copy_from_slice(bytemuck::cast_slice(values));
            self.sign(row);
            self.taken += 1;
            if (FIRST_CENTRING..=LAST_CENTRING).contains(&self.taken)
                && self.taken == 4usize.pow(self.taken.ilog(4))
            {
                self.recentre();
            }
        }
        true
    }

    pub fn save(&self, output: &mut impl Write) -> io::Result<()> {
        put(&(self.width, self.taken), output)?;
        put_numbers(&self.scales, output)?;
        put_numbers(&self.values, output)?;
        put_numbers(&self.signs, output)?;
        put_numbers(&self.centre, output)
    }

    pub fn load(input: &mut impl Read) -> io::Result<Self> {
        let ((width, taken), scales) = (take(input)?, take_numbers(input)?);
        let (values, signs, centre) = (take_numbers(input)?, take_numbers(input)?, take_numbers(input)?);
        Ok(Self { width, scales, values, signs, centre, taken })
    }

    fn words(&self) -> usize {
        self.width.div_ceil(64)
    }

    fn sign(&mut self, row: usize) {
        let (words, values, scale) =
            (self.words(), &self.values[row * self.width..][..self.width], self.scales[row]);
        write_signs(&mut self.signs[row * words..][..words], &self.centre, |at| {
            f32::from(values[at]) * scale
        });
    }

    fn recentre(&mut self) {
        let rows = Vec::from_iter((0..self.scales.len()).filter(|row| self.scales[*row] > 0.0));
        let sample = Vec::from_iter(
            rows.iter().step_by(rows.len() / FIRST_CENTRING + 1).filter_map(|row| self.get(*row)),
        );
        self.centre = (0..self.width)
            .map(|at| sample.iter().map(|vector| vector[at] / sample.len() as f32).sum())
            .collect();
        rows.into_iter().for_each(|row| self.sign(row));
    }

    pub fn get(&self, row: usize) -> Option<Vec<f32>> {
        let scale = self.scales.get(row).filter(|scale| **scale > 0.0)?;
        Some(
            self.values[row * self.width..][..self.width]
                .iter()
                .map(|value| f32::from(*value) * scale)
                .collect(),
        )
    }

    /// Drops the rows that `keep` refuses, and closes the gaps.
    pub fn retain(&mut self, keep: impl Fn(usize) -> bool) {
        let (mut kept, words) = (0, self.words());
        for row in (0..self.scales.len()).filter(|&row| keep(row)) {
            self.scales[kept] = self.scales[row];
            self.values.copy_within(row * self.width..(row + 1) * self.width, kept * self.width);
            self.signs.copy_within(row * words..(row + 1) * words, kept * words);
            kept += 1;
        }
        self.scales.truncate(kept);
        self.signs.truncate(kept * words);
        self.values.truncate(kept * self.width);
    }

    /// None if it is of another size than these.
    pub fn probe(&self, QueryVector { values, baseline, .. }: &QueryVector) -> Option<Probe<'_>> {
        let (scale, mut signs) =
            (scale_of(Some(values).filter(|it| it.len() == self.width)?, QUERY_RANGE), vec![0; self.words()]);
        write_signs(&mut signs, &self.centre, |at| values[at]);
        let values = values.iter().map(|value| (value / scale).round() as i16).collect();
        Some(Probe { table: self, values, signs, scale, baseline: *baseline, arch: Arch::new() })
    }
}

impl Probe<'_> {
    /// Brings these passages' vectors into the processor's cache. Asked for together, they arrive in a fraction of the time.
    pub fn fetch(&self, rows: impl Iterator<Item = usize>) {
        let VectorTable { width, values, .. } = self.table;
        let vectors = rows.filter_map(|row| values.get(row * width..(row + 1) * width));
        black_box(vectors.fold(0, |all, vector| {
            vector.iter().step_by(CACHE_LINE).fold(all ^ vector[width - 1], |all, value| all ^ value)
        }));
    }

    /// On a scale where unrelated texts score 0. None for a passage without a vector.
    pub fn cosine(&self, row: usize) -> Option<f32> {
        let scale = self.table.scales.get(row).filter(|scale| **scale > 0.0)?;
        let stored = &self.table.values[row * self.table.width..][..self.table.width];
        let sum = self.arch.dispatch(Dot(stored, &self.values));
        Some((sum as f32 * scale * self.scale - self.baseline) / (1.0 - self.baseline))
    }

    /// Roughly how far the cosines of the passages from `first` on are above the mean, by the signs that they share with the query.
    pub fn estimate(&self, first: usize, cosines: &mut [f32]) {
        let signs = self.table.signs.get(first * self.signs.len()..).unwrap_or_default();
        self.arch.dispatch(Estimate { signs, own: &self.signs, width: self.table.width as f32, cosines });
    }
}

// These loops are compiled once for each set of vector instructions, and chosen at run time. They are not closures,
// since a large one is called through a shim that is compiled for the oldest processor.
struct Dot<'a>(&'a [i8], &'a [i16]);

struct Estimate<'a> {
    signs: &'a [u64],
    own: &'a [u64],
    width: f32,
    cosines: &'a mut [f32],
}

impl WithSimd for Dot<'_> {
    type Output = i32;

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) -> i32 {
        let mut sum = 0i32;
        for (&a, &b) in self.0.iter().zip(self.1) {
            sum = sum.wrapping_add(i32::from(a) * i32::from(b));
        }
        sum
    }
}

impl WithSimd for Estimate<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        match <[u64; 6]>::try_from(self.own) {
            // With the usual size known to the compiler, the inner loop is unrolled.
            Ok(own) => estimate(self.signs, &own, self.width, self.cosines),
            Err(_) => estimate(self.signs, self.own, self.width, self.cosines),
        }
    }
}

#[inline(always)]
fn estimate(signs: &[u64], own: &[u64], width: f32, cosines: &mut [f32]) {
    for (theirs, cosine) in signs.chunks_exact(own.len()).zip(cosines) {
        let mut differing = 0;
        for (a, b) in theirs.iter().zip(own) {
            differing += (a ^ b).count_ones();
        }
        *cosine = (width / 2.0 - differing as f32) * (std::f32::consts::PI / width);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn query(values: &[f32]) -> QueryVector {
        QueryVector { values: values.into(), baseline: 0.0, is_gibberish: false }
    }

    #[test]
    fn cosines_survive_packing_and_other_sizes_are_refused() {
        let mut table = VectorTable::default();
        assert!(table.set(1, 2, &pack(&[vec![0.6, 0.8], vec![-1.0, 0.0]])));
        assert!(
            !table.set(0, 1, &pack(&[vec![1.0, 0.0, 0.0]]))
                && !table.set(0, 1, &[])
                && table.probe(&query(&[1.0])).is_none()
        );
        let (probe, mut rough) = (table.probe(&query(&[0.8, 0.6])).unwrap(), [0.0; 4]);
        assert_eq!(
            [0, 1, 2, 3].map(|row| Some((100.0 * probe.cosine(row)?).round())),
            [None, Some(96.0), Some(-80.0), None]
        );
        probe.estimate(0, &mut rough);
        assert!(rough[1] > 0.0 && rough[2] < 0.0);
        table.retain(|row| row == 2);
        assert!(table.probe(&query(&[-1.0, 0.0])).unwrap().cosine(0) > Some(0.99));
    }
}
