//! Vectors at one byte a dimension: as they are stored with a record, and as they are searched.
//!
//! The stored form is, for each passage, a little-endian `f32` scale and then one signed byte a dimension.

use pulp::{Arch, Simd, WithSimd};

const SCALE_BYTES: usize = 4;
/// A query keeps more precision than a stored vector, and a sum of products still fits 32 bits.
const QUERY_RANGE: f32 = 1023.0;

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
        for (row, stored) in (first..).zip(packed.chunks_exact(width + SCALE_BYTES)) {
            let (scale, values) = stored.split_first_chunk().expect("a row starts with its scale");
            self.scales[row] =
                Some(f32::from_le_bytes(*scale)).filter(|scale| scale.is_normal()).unwrap_or(0.0);
            self.values[row * width..][..width].copy_from_slice(bytemuck::cast_slice(values));
        }
        true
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
        let mut kept = 0;
        for row in (0..self.scales.len()).filter(|&row| keep(row)) {
            self.scales[kept] = self.scales[row];
            self.values.copy_within(row * self.width..(row + 1) * self.width, kept * self.width);
            kept += 1;
        }
        self.scales.truncate(kept);
        self.values.truncate(kept * self.width);
    }

    /// The cosine of `query` with each `wanted` passage; NaN for the others, and for those without a vector.
    pub fn cosines(&self, query: &[f32], wanted: &[bool]) -> Vec<f32> {
        let mut cosines = vec![f32::NAN; wanted.len()];
        if query.len() == self.width {
            let scale = scale_of(query, QUERY_RANGE);
            let query: Vec<_> = query.iter().map(|value| (value / scale).round() as i16).collect();
            Arch::new().dispatch(Scan { table: self, query: &query, scale, wanted, cosines: &mut cosines });
        }
        cosines
    }
}

/// A plain loop, compiled once for each set of vector instructions and chosen at run time.
struct Scan<'a> {
    table: &'a VectorTable,
    query: &'a [i16],
    scale: f32,
    wanted: &'a [bool],
    cosines: &'a mut [f32],
}

impl WithSimd for Scan<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let rows = self.table.values.chunks_exact(self.table.width).zip(&self.table.scales);
        for (((row, &scale), &wanted), cosine) in rows.zip(self.wanted).zip(self.cosines) {
            if wanted && scale > 0.0 {
                let mut sum = 0i32;
                for (&a, &b) in row.iter().zip(self.query) {
                    sum = sum.wrapping_add(i32::from(a) * i32::from(b));
                }
                *cosine = sum as f32 * scale * self.scale;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cosines_survive_packing_and_other_sizes_are_refused() {
        let mut table = VectorTable::default();
        assert!(table.set(1, 2, &pack(&[vec![0.6, 0.8], vec![-1.0, 0.0]])));
        assert!(!table.set(0, 1, &pack(&[vec![1.0, 0.0, 0.0]])) && !table.set(0, 1, &[]));
        let cosines = table.cosines(&[0.8, 0.6], &[true; 4]);
        assert!(cosines[0].is_nan() && cosines[3].is_nan());
        assert!((cosines[1] - 0.96).abs() < 0.01 && (cosines[2] + 0.8).abs() < 0.01, "{cosines:?}");
        table.retain(|row| row == 2);
        assert!(table.cosines(&[-1.0, 0.0], &[true])[0] > 0.99);
    }
}
