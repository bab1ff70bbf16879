//! Finds the words of a text, in any script, without case or accents.
//!
//! An identifier gives its parts, each pair of neighbouring parts and its whole, so `api-gw`, `api_gw` and
//! `apiGw` all match. A script written without spaces gives each pair of characters.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

const JOINERS: [u8; 7] = *b"-_.:/@'";

/// Calls `found` with each word, in lower case.
pub fn words(text: &str, mut found: impl FnMut(&str)) {
    let text = without_accents(text);
    let (mut rest, mut word, mut parts) = (&*text, String::new(), Vec::new());
    while let Some((start, first)) = rest.char_indices().find(|(_, c)| c.is_alphanumeric()) {
        rest = &rest[start..];
        // Most words are plain, and end where they seem to.
        let plain = rest.bytes().take_while(u8::is_ascii_lowercase).count();
        let is_whole = rest
            .as_bytes()
            .get(plain)
            .is_none_or(|next| next.is_ascii() && !next.is_ascii_alphanumeric() && !JOINERS.contains(next));
        let length = if is_whole {
            found(&rest[..plain]);
            plain
        } else if is_unspaced(first) {
            unspaced_run(rest, &mut found)
        } else {
            parts.clear();
            let length = compound(rest, &mut parts);
            let pairs = parts.windows(2).chain((parts.len() > 2).then_some(&parts[..]));
            for group in parts.chunks(1).chain(pairs) {
                join(group, &mut word);
                found(&word);
            }
            length
        };
        rest = &rest[length..];
    }
}

pub(super) fn is_unspaced(c: char) -> bool {
    // Thai, Lao, Myanmar, Khmer, kana and Hangul, which has spaces but glues particles to its words.
    is_ideograph(c)
        || matches!(c, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}')
        || matches!(c, '\u{3040}'..='\u{30ff}' | '\u{ac00}'..='\u{d7af}')
}

fn is_ideograph(c: char) -> bool {
    matches!(c, '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{323af}')
}

fn in_word(c: char) -> bool {
    c.is_ascii_alphanumeric()
        || (!c.is_ascii() && !is_unspaced(c) && (c.is_alphanumeric() || is_combining_mark(c)))
}

fn without_accents(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return Cow::Borrowed(text);
    }
    let mut plain = String::with_capacity(text.len());
    for c in text.nfkd().filter(|c| !matches!(c, '\u{300}'..='\u{36f}' | '\u{ad}')).nfc() {
        // Unicode does not take these apart.
        match c {
            'ß' | 'ẞ' => plain.push_str("ss"),
            'æ' | 'Æ' => plain.push_str("ae"),
            'œ' | 'Œ' => plain.push_str("oe"),
            'ø' | 'Ø' => plain.push('o'),
            'ł' | 'Ł' => plain.push('l'),
            'đ' | 'Đ' => plain.push('d'),
            'ı' => plain.push('i'),
            'ς' => plain.push('σ'),
            '’' => plain.push('\''),
            _ => plain.push(c),
        }
    }
    Cow::Owned(plain)
}

/// Reports the run of unspaced script at the start of `text`, and returns its length.
fn unspaced_run(text: &str, found: &mut impl FnMut(&str)) -> usize {
    let in_run = |c: char| is_unspaced(c) && (c.is_alphanumeric() || is_combining_mark(c));
    let run = &text[..text.find(|c| !in_run(c)).unwrap_or(text.len())];
    let mut previous = None;
    for (at, c) in run.char_indices() {
        let end = at + c.len_utf8();
        if is_ideograph(c) || c.len_utf8() == run.len() {
            found(&run[at..end]);
        }
        if let Some(start) = previous.replace(at) {
            found(&run[start..end]);
        }
    }
    run.len()
}

/// Collects the parts of the word or identifier at the start of `text`, and returns its length.
fn compound<'a>(text: &'a str, parts: &mut Vec<&'a str>) -> usize {
    let piece_at = |at: usize| &text[at..at + text[at..].find(|c| !in_word(c)).unwrap_or(text.len() - at)];
    let mut at = 0;
    loop {
        let piece = piece_at(at);
        at += piece.len();
        let joiner = text.as_bytes().get(at).filter(|byte| JOINERS.contains(byte));
        let next = joiner.map_or("", |_| piece_at(at + 1));
        if joiner == Some(&b'\'') {
            let is = |ending: &&str| next.eq_ignore_ascii_case(ending);
            split_piece(if is(&"t") { "not" } else { piece }, parts);
            return if ["t", "s", "d", "m", "re", "ve", "ll"].iter().any(is) {
                at + 1 + next.len()
            } else {
                at
            };
        }
        split_piece(piece, parts);
        if next.is_empty() {
            return at;
        }
        at += 1;
    }
}

/// Splits `camelCase`, and `E4021` between letters and digits. A mix such as a hash stays whole.
fn split_piece<'a>(piece: &'a str, parts: &mut Vec<&'a str>) {
    let bytes = piece.as_bytes();
    let mut switches =
        (1..bytes.len()).filter(|&at| bytes[at - 1].is_ascii_digit() != bytes[at].is_ascii_digit());
    let switch = switches.next();
    if switches.next().is_some() {
        return parts.push(piece);
    }
    let mut start = 0;
    for at in 1..bytes.len() {
        if switch == Some(at) || (bytes[at - 1].is_ascii_lowercase() && bytes[at].is_ascii_uppercase()) {
            parts.push(&piece[std::mem::replace(&mut start, at)..at]);
        }
    }
    parts.push(&piece[start..]);
}

/// Runs parts together, but for a dot between digits: `1.23` is not `12.3`.
fn join(parts: &[&str], word: &mut String) {
    word.clear();
    for part in parts {
        if word.ends_with(|c: char| c.is_ascii_digit()) && part.starts_with(|c: char| c.is_ascii_digit()) {
            word.push('.');
        }
        if part.is_ascii() {
            word.push_str(part);
        } else {
            word.extend(part.chars().flat_map(char::to_lowercase));
        }
    }
    word.make_ascii_lowercase();
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn listed(text: &str) -> String {
        let mut all = Vec::new();
        words(text, |word| all.push(word.to_owned()));
        all.join(" ")
    }

    #[test]
    fn words_are_found_in_any_script_and_identifier_style() {
        for (text, expected) in [
            ("Café Zürich, Straße.", "cafe zurich strasse"),
            ("Mel’s dog doesn't (l'été)", "mel dog not l ete"),
            ("api-gw api_gw apiGw", "api gw apigw api gw apigw api gw apigw"),
            ("E4021 v1.23 9fceb02d", "e 4021 e4021 v 1 23 v1 1.23 v1.23 9fceb02d"),
            ("重启api-gw后", "重 启 重启 api gw apigw 后"),
            ("ПРИВЕТ हिन्दी ＡＢＣ", "привет हिन्दी abc"),
            ("* \" (", ""),
        ] {
            assert_eq!(listed(text), expected);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_text_gives_words_that_are_not_empty(text in "(\\PC|[a-zA-Z0-9'._ -]){0,60}") {
            words(&text, |word| assert!(!word.is_empty()));
        }
    }
}
