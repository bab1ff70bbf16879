//! The sentences of a message, who said them, and the names and numbers in them.

use unicode_segmentation::UnicodeSegmentation;

const MAX_SPEAKER_BYTES: usize = 32;
const MAX_PARTICULAR_BYTES: usize = 60;

/// A leading `Name: `, and the rest.
pub fn speaker_and_speech(text: &str) -> (Option<&str>, &str) {
    let is_name = |name: &str| {
        name.len() <= MAX_SPEAKER_BYTES && name.split(' ').all(|word| word.starts_with(char::is_uppercase))
    };
    text.split_once(": ")
        .filter(|(name, _)| is_name(name))
        .map_or((None, text), |(name, speech)| (Some(name), speech))
}

/// Without fenced code, or the marks of Markdown's lists and headings.
pub fn sentences(text: &str) -> impl Iterator<Item = &str> {
    let prose = text
        .split("```")
        .step_by(2)
        .flat_map(str::lines)
        .flat_map(UnicodeSegmentation::unicode_sentences)
        .flat_map(apart_from_aside);
    prose.map(|sentence| {
        let sentence = sentence.trim();
        sentence
            .split_once(' ')
            .filter(|(mark, _)| mark.chars().all(|c| "-*#>•".contains(c)))
            .map_or(sentence, |(_, rest)| rest)
    })
}

/// Unicode's rules join a remark in square brackets to the sentence before it.
fn apart_from_aside(sentence: &str) -> impl Iterator<Item = &str> {
    let start = sentence.find(" [").filter(|at| sentence[..*at].ends_with(['.', '!', '?']));
    <[&str; 2]>::from(sentence.split_at(start.unwrap_or(0))).into_iter().filter(|part| !part.is_empty())
}

/// Names, numbers and identifiers. A capital at the start of the sentence does not make a name.
pub fn particulars(sentence: &str) -> Vec<&str> {
    let tokens = sentence.split(|c: char| c.is_whitespace() || "—–()[]\"“”".contains(c));
    let words = tokens
        .map(|token| token.trim_matches(|c: char| !c.is_alphanumeric()))
        .filter(|word| !word.is_empty());
    let is_particular = |(at, word): &(usize, &str)| {
        let is_name =
            word.chars().skip(usize::from(*at == 0)).any(char::is_uppercase) && word.chars().nth(1).is_some();
        word.len() <= MAX_PARTICULAR_BYTES
            && (is_name || word.contains(|c: char| c.is_numeric() || "/_.".contains(c)))
    };
    let bare = words.map(|word| {
        word.split_once(['\'', '’']).filter(|(_, ending)| ending.len() <= 2).map_or(word, |(bare, _)| bare)
    });
    bare.enumerate().filter(is_particular).map(|(_, word)| word).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_taken_apart() {
        let (speaker, speech) = speaker_and_speech(
            "User: Hi! I'm on Ana's v1.2 of src/app.rs.\n```\nlet x = 1;\n```\n- Ship it in May",
        );
        let all = Vec::from_iter(sentences(speech));
        assert_eq!(
            (speaker, &all[..]),
            (Some("User"), &["Hi!", "I'm on Ana's v1.2 of src/app.rs.", "Ship it in May"][..])
        );
        assert_eq!(
            Vec::from_iter(all.into_iter().flat_map(particulars)),
            ["Ana", "v1.2", "src/app.rs", "May"]
        );
    }
}
