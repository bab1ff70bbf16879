//! Stores too large to embed for a benchmark. A text is made of two real ones, and its vector is the sum of theirs, with noise.

use mnemo_sync::{Attachment, Cursor, Record, Replica, Surroundings, TenantName};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::corpus::Corpus;
use crate::support::Home;

/// For each dimension, beside a vector of length 1.
const NOISE: f32 = 0.04;

fn unpacked(record: &Record) -> Vec<f32> {
    let (scale, values) = record.attachments[0].data.split_first_chunk().unwrap();
    values.iter().take(384).map(|value| f32::from(value.cast_signed()) * f32::from_le_bytes(*scale)).collect()
}

fn packed(vector: &[f32]) -> Vec<u8> {
    let (most, length) = (
        vector.iter().fold(0.0, |most, it| it.abs().max(most)),
        vector.iter().map(|it| it * it).sum::<f32>().sqrt(),
    );
    let values = vector.iter().map(|it| ((127.0 * it / most).round() as i8).cast_unsigned());
    (most / length / 127.0).to_le_bytes().into_iter().chain(values).collect()
}

pub fn with_synthetic_vectors(corpus: &Corpus, size: usize) -> Home {
    let (mut home, real) = (Home::new().with_real_model(), corpus.memories.len());
    home.run(&["import", &home.file("memories.jsonl", corpus.lines(real))]);
    home.env.insert("MNEMO_EMBEDDER", "none".into());
    home.run(&["import", &home.file("memories.jsonl", corpus.lines(size))]);
    home.env.remove("MNEMO_EMBEDDER");

    let node = home.json(&["id"])["node"].as_str().unwrap().parse().unwrap();
    let replica = Replica::open(
        &home.dir.join("tenants/shared/replica.db"),
        TenantName::shared(),
        node,
        Surroundings::system(),
    )
    .unwrap();
    let (mut cursor, mut rng, mut vectors, mut label, mut number) =
        (Cursor::default(), StdRng::seed_from_u64(0), Vec::new(), String::new(), 0);
    while let page @ [_, ..] = &replica.page("memory", &mut cursor).unwrap()[..] {
        let mut synthetic = Vec::new();
        for record in page {
            let memory: serde_json::Value = serde_json::from_slice(&record.payload).unwrap();
            // A text that came twice is held once.
            while corpus.memory(number)["summary"] != memory["summary"] {
                number += 1;
            }
            if number < real {
                label.clone_from(&record.attachments[0].label);
                vectors.resize(number + 1, unpacked(record));
            } else {
                let [a, b] = corpus.halves(number).map(|at| &vectors[at.min(vectors.len() - 1)]);
                let sum =
                    Vec::from_iter(a.iter().zip(b).map(|(a, b)| a + b + rng.random_range(-NOISE..NOISE)));
                let passages = 1 + usize::from(memory["summary"].as_str().unwrap().chars().count() > 600);
                synthetic.push((
                    record.id,
                    record.hash,
                    Attachment { label: label.clone(), data: packed(&sum).repeat(passages) },
                ));
            }
            number += 1;
        }
        replica.attach(&synthetic).unwrap();
    }
    home
}
