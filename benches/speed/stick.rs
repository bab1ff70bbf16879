//! The courier, on a folder of the same disk as the homes.

use std::path::Path;

use crate::corpus::Corpus;
use crate::fleet::without_model_files;
use crate::report::{Times, figure, millis};
use crate::support::{Home, Node, files_under};
use crate::synthetic::with_synthetic_vectors;

const CHANGES: usize = 24;

pub fn carry(corpus: &Corpus, size: usize) {
    let mut home = with_synthetic_vectors(corpus, size);
    // So that the model is not part of the figures.
    home.env.insert("MNEMO_MODEL_DIR", home.path("no models"));
    home.env.insert("MNEMO_OFFLINE", "1".into());
    let (mut desk, vault) = (Node::on(home), Node::on(without_model_files()));
    for (here, there) in [(&desk, &vault), (&vault, &desk)] {
        here.home.run(&["peer", "add", &there.home.run(&["id"])]);
    }
    let stick = desk.home.path("stick");
    std::fs::create_dir(&stick).unwrap();
    let sync = |home: &Home| millis(|| _ = home.run(&["courier", "sync", &stick]));

    figure(&format!("Stick, {size} memories: write"), format!("{:.2} s", sync(&desk.home) / 1e3));
    let bytes: u64 = files_under(Path::new(&stick)).iter().map(|file| file.metadata().unwrap().len()).sum();
    figure("Size, with vectors", format!("{:.1} MB", bytes as f64 / 1e6));
    figure("Read, until searchable", format!("{:.2} s", sync(&vault.home) / 1e3));
    assert_eq!((vault.count("memories"), vault.count("unembedded")), (desk.count("memories"), 0));

    let change = |home: &Home, number| {
        home.run(&["fact", "set", "bench", "round", &format!("{number}")]);
        (sync(home), sync(&vault.home))
    };
    let (writes, reads) = (0..CHANGES).map(|number| change(&desk.home, number)).unzip();
    Times::new(writes).print("Write one change");
    Times::new(reads).print("Read one change");
    desk.kill();
    Times::new((CHANGES..2 * CHANGES).map(|number| change(&desk.home, number).0).collect())
        .print("Write one change, no node");
}
