//! A real ONNX file small enough to write by hand: each word's vector is the axis of its meaning.

use serde_json::json;

use super::Home;

/// Words on one line mean the same. Any other word has an empty vector. The last four lines let the model
/// pass the check that a node makes when it loads one.
const MEANINGS: &[&str] =
    &["car automobile", "dog puppy", "doctor physician", "invoice", "otters", "parser", "cello"];

/// Makes `home` use a model of this `width`, with the axes turned by `turn`, and returns the model's path.
pub fn install(home: &mut Home, width: usize, turn: usize) -> String {
    let words =
        MEANINGS.iter().enumerate().flat_map(|(axis, line)| line.split(' ').map(move |it| (it, axis)));
    let (mut vocabulary, mut table) = (json!({"[UNK]": 0}), vec![0f32; width]);
    for (id, (word, axis)) in (1..).zip(words) {
        vocabulary[word] = json!(id);
        table.extend((0..width).map(|at| f32::from(at == (axis + turn) % width)));
    }
    let tokenizer = json!({
        "version": "1.0", "truncation": null, "padding": null, "added_tokens": [], "post_processor": null,
        "decoder": null, "normalizer": {"type": "Lowercase"}, "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"},
    });
    home.file("tokenizer.json", tokenizer.to_string());
    let path = home.file("toy.onnx", onnx(&table, width));
    home.env.remove("MNEMO_EMBEDDER");
    home.configure(&format!("[embedding]\nmodel = '{path}'"));
    path
}

/// `out = Gather(table, input_ids)`. The numbers are those of the fields in `onnx.proto`.
fn onnx(table: &[f32], width: usize) -> Vec<u8> {
    let data: Vec<_> = table.iter().flat_map(|value| value.to_le_bytes()).collect();
    let tensor =
        [number(1, table.len() / width), number(1, width), number(2, 1), bytes(8, "table"), bytes(9, data)];
    let gather = [bytes(1, "table"), bytes(1, "input_ids"), bytes(2, "out"), bytes(4, "Gather")];
    let graph = [
        bytes(1, gather.concat()),
        bytes(5, tensor.concat()),
        bytes(11, bytes(1, "input_ids")),
        bytes(12, bytes(1, "out")),
    ];
    [number(1, 8), bytes(7, graph.concat()), bytes(8, number(2, 13))].concat()
}

fn number(field: usize, value: usize) -> Vec<u8> {
    [varint(field << 3), varint(value)].concat()
}

fn bytes(field: usize, value: impl AsRef<[u8]>) -> Vec<u8> {
    [&varint(field << 3 | 2), &varint(value.as_ref().len()), value.as_ref()].concat()
}

fn varint(value: usize) -> Vec<u8> {
    if value < 128 { vec![value as u8] } else { [vec![value as u8 | 128], varint(value >> 7)].concat() }
}
