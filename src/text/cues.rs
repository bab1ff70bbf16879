//! Finds the phrases of a fixed table in a text.

use foldhash::HashMap;

/// Phrases are parted by commas. `^` ties one to the start of a sentence, `*` lets its last word have any ending,
/// and each `!` adds one to its weight.
pub struct Cues<T>(HashMap<[u8; 2], Vec<Cue<T>>>);

pub struct Cue<T> {
    pub meaning: T,
    pub phrase: &'static str,
    pub weight: f32,
    opens: bool,
    is_stem: bool,
}

fn opening(text: &str) -> [u8; 2] {
    text.as_bytes().first_chunk().copied().unwrap_or_default()
}

impl<T: Copy> Cues<T> {
    pub fn new(table: &[(T, &'static str)]) -> Self {
        let mut cues = HashMap::<_, Vec<_>>::default();
        for (meaning, written) in
            table.iter().flat_map(|(meaning, all)| all.split(", ").map(move |it| (*meaning, it)))
        {
            let (phrase, weight) =
                (written.trim_matches(['^', '*', '!']), 1.0 + written.matches('!').count() as f32);
            let cue =
                Cue { meaning, phrase, weight, opens: written.contains('^'), is_stem: written.contains('*') };
            cues.entry(opening(phrase)).or_default().push(cue);
        }
        Self(cues)
    }

    /// Each once, in the order of the text.
    pub fn found_in(&self, text: &str) -> Vec<&Cue<T>> {
        let (mut spaced, mut starts, mut opens) = (String::new(), Vec::new(), true);
        for token in text.split_whitespace() {
            for word in token
                .split(|c: char| !c.is_alphanumeric() && !"'’".contains(c))
                .filter(|word| !word.is_empty())
            {
                starts.push((spaced.len(), std::mem::take(&mut opens)));
                spaced.extend(
                    word.chars().map(|c| if c == '’' { '\'' } else { c.to_ascii_lowercase() }).chain([' ']),
                );
            }
            opens |= token.ends_with(['.', ':', ';', '!']);
        }
        let mut found: Vec<&Cue<T>> = Vec::new();
        for (start, opens) in starts {
            for cue in self.0.get(&opening(&spaced[start..])).into_iter().flatten() {
                let is_here = spaced[start..]
                    .strip_prefix(cue.phrase)
                    .is_some_and(|rest| cue.is_stem || rest.starts_with(' '));
                if is_here && (opens || !cue.opens) && !found.iter().any(|held| std::ptr::eq(*held, cue)) {
                    found.push(cue);
                }
            }
        }
        found
    }
}

/// The meaning with the most weight in `cues`, and that weight. Of equals, the first.
pub fn strongest<T: Copy + PartialEq>(cues: &[&Cue<T>]) -> Option<(T, f32)> {
    let total =
        |meaning: T| cues.iter().filter(|cue| cue.meaning == meaning).map(|cue| cue.weight).sum::<f32>();
    cues.iter().rev().map(|cue| (cue.meaning, total(cue.meaning))).max_by(|a, b| a.1.total_cmp(&b.1))
}
