//! Cuts a long text into pieces that an embedding model can read whole.

use std::ops::Range;

use super::words::is_unspaced;

/// Part of the label of stored vectors, of which there is one for each passage. Raise it whenever the
/// cuts change.
pub const SPLITTER_VERSION: u32 = 1;
/// About 150 tokens. A character of an unspaced script counts as three.
const PASSAGE_UNITS: usize = 600;

/// Byte ranges that together cover `text`. There is always at least one.
pub fn passages(text: &str) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let mut start = 0;
    while start < text.len() || ranges.is_empty() {
        let end = start + first_cut(&text[start..]);
        ranges.push(start..end);
        start = end;
    }
    ranges
}

/// The most natural break in the last two thirds of a full passage.
fn first_cut(text: &str) -> usize {
    let (mut units, mut best, mut previous) = (0, (0, 0), ' ');
    for (at, c) in text.char_indices() {
        let quality = match previous {
            '\n' | '。' | '！' | '？' => 3,
            '.' | '!' | '?' if c == ' ' => 3,
            _ if previous.is_whitespace() => 2,
            _ => u8::from(!previous.is_alphanumeric()),
        };
        if units > PASSAGE_UNITS / 3 {
            best = best.max((quality, at));
        }
        units += if is_unspaced(c) { 3 } else { 1 };
        if units > PASSAGE_UNITS {
            return best.1;
        }
        previous = c;
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passages_cover_the_text_and_end_with_sentences() {
        let prose = "The cache is flushed at night. ".repeat(100);
        for text in ["", "short", &prose, &"数据库".repeat(500), &"x".repeat(5000)] {
            let pieces: Vec<_> = passages(text).into_iter().map(|range| &text[range]).collect();
            assert_eq!(pieces.concat(), text);
            assert!(!pieces.is_empty() && pieces.iter().all(|piece| piece.len() <= PASSAGE_UNITS));
        }
        assert!(passages(&prose).into_iter().all(|range| prose[range].trim_end().ends_with('.')));
    }
}
