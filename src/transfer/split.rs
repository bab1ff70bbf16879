//! Finds the JSON objects in a file: one a line, indented over several, or in an array.
//!
//! Only one object is in memory at a time, and a broken one costs no other.

use std::io::{self, BufRead};

use serde_json::value::RawValue;

/// Room for the largest memory with every character escaped.
const MAX_OBJECT_BYTES: usize = 8 << 20;

pub struct Item {
    /// Where it starts, counted from 1.
    pub line: usize,
    pub object: Result<Box<RawValue>, String>,
}

pub fn items(reader: impl BufRead) -> impl Iterator<Item = io::Result<Item>> {
    let mut splitter = Splitter { bytes: reader.bytes().peekable(), line: 1 };
    std::iter::from_fn(move || splitter.next_item().transpose())
}

struct Splitter<R: BufRead> {
    bytes: std::iter::Peekable<io::Bytes<R>>,
    line: usize,
}

impl<R: BufRead> Splitter<R> {
    fn take(&mut self) -> io::Result<Option<u8>> {
        let byte = self.bytes.next().transpose()?;
        let ends_line = byte == Some(b'\n') || (byte == Some(b'\r') && !self.is_at(b'\n'));
        self.line += usize::from(ends_line);
        Ok(if ends_line { Some(b'\n') } else { byte })
    }

    fn is_at(&mut self, byte: u8) -> bool {
        matches!(self.bytes.peek(), Some(Ok(next)) if *next == byte)
    }

    fn next_item(&mut self) -> io::Result<Option<Item>> {
        loop {
            let line = self.line;
            let object = match self.take()? {
                None => return Ok(None),
                Some(b'{') => self.rest_of_object()?,
                // Files that were joined keep their byte order marks, which are the last three.
                Some(b' ' | b'\t' | b'\r' | b'\n' | b'[' | b',' | b']' | 0xef | 0xbb | 0xbf) => continue,
                Some(first) => {
                    while !matches!(self.take()?, None | Some(b'\n')) {}
                    // A comment, or the fence of a Markdown code block.
                    if b"#/`".contains(&first) {
                        continue;
                    }
                    Err("not a JSON object".to_owned())
                }
            };
            return Ok(Some(Item { line, object }));
        }
    }

    fn rest_of_object(&mut self) -> io::Result<Result<Box<RawValue>, String>> {
        let (mut object, mut depth, mut in_string, mut escaped) = (vec![b'{'], 1, false, false);
        while depth > 0 {
            let byte = self.take()?;
            // A string holds no line break, and a brace that starts a line of JSON Lines starts a record.
            let starts_another = byte == Some(b'\n') && self.is_at(b'{');
            let Some(byte) = byte.filter(|&byte| !(starts_another || in_string && byte == b'\n')) else {
                return Ok(Err("the JSON object is cut short, or a quote in it is not escaped".to_owned()));
            };
            match byte {
                _ if escaped => escaped = false,
                b'\\' => escaped = in_string,
                b'"' => in_string = !in_string,
                b'{' if !in_string => depth += 1,
                b'}' if !in_string => depth -= 1,
                _ => {}
            }
            object.extend((object.len() <= MAX_OBJECT_BYTES).then_some(byte));
        }
        if object.len() > MAX_OBJECT_BYTES {
            return Ok(Err(format!("one JSON object is limited to {} MiB", MAX_OBJECT_BYTES >> 20)));
        }
        let text =
            String::from_utf8(object).map_err(|_| "it is not UTF-8; save the file as UTF-8".to_owned());
        Ok(text
            .and_then(|text| RawValue::from_string(text).map_err(|error| format!("not valid JSON: {error}"))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(text: &str) -> Vec<(usize, Option<u64>)> {
        let number = |object: Box<RawValue>| {
            serde_json::from_str::<serde_json::Value>(object.get()).unwrap()["n"].as_u64()
        };
        items(text.as_bytes())
            .map(Result::unwrap)
            .map(|item| (item.line, item.object.ok().and_then(number)))
            .collect()
    }

    #[test]
    fn lines_arrays_and_indented_objects_give_the_same_records() {
        for text in [
            "{\"n\":1,\"s\":\"}\\\"\u{2028}\"}\n{\"n\":2}",
            "\r\n{\"n\":1}\r\n\r\n# a note\r\n\u{feff}{\"n\":2}\r\n",
            "```json\n// two\n[{\"n\":1},{\"n\":2}]\n```",
            "[\n  {\n    \"n\": 1,\n    \"o\": {}\n  },\n  {\n    \"n\": 2\n  }\n]\n",
        ] {
            assert_eq!(
                split(text).into_iter().map(|(_, n)| n).collect::<Vec<_>>(),
                [Some(1), Some(2)],
                "{text}"
            );
        }
    }

    #[test]
    fn a_broken_line_costs_only_itself() {
        let text = "title\n{\"n\":1,\"s\":\"torn\n{\"n\":2}\n{\"n\":\n{\"n\":3}\n{n:4}\n{\"n\":5}\n{\"n\"";
        let expected = [None, None, Some(2), None, Some(3), None, Some(5), None];
        assert_eq!(split(text), (1..).zip(expected).collect::<Vec<_>>());
    }
}
