//! A folder that stands for a stick.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::PathBuf;

use mnemo_courier::{Courier, Errand, ProblemKind, Report, Stick};
use mnemo_crypto::Opener;
use tempfile::TempDir;

use crate::fleet::Node;

pub type Files = BTreeMap<String, Vec<u8>>;

pub struct Usb(TempDir);

impl Usb {
    pub fn new() -> Self {
        Self::with(&Files::new())
    }

    pub fn with(files: &Files) -> Self {
        let usb = Self(TempDir::new().unwrap());
        fs::create_dir(usb.path("")).unwrap();
        files.iter().for_each(|(name, bytes)| fs::write(usb.path(name), bytes).unwrap());
        usb
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("mnemo").join(name)
    }

    pub fn files(&self) -> Files {
        let names = fs::read_dir(self.path(""))
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap());
        names.filter_map(|name| Some((name.clone(), fs::read(self.path(&name)).ok()?))).collect()
    }

    pub fn run(&self, node: &Node, errand: Errand, prepare: impl FnOnce(&mut Stick)) -> Report {
        let mut stick = Stick::at(self.0.path()).unwrap();
        prepare(&mut stick);
        Courier { key: node.key, card: node.card, replicas: &node.replicas, stick: &stick }
            .run(errand)
            .unwrap()
    }

    pub fn try_sync(&self, node: &Node) -> Report {
        self.run(node, Errand::Sync, |_| {})
    }

    #[track_caller]
    pub fn sync(&self, node: &Node) -> Report {
        let report = self.try_sync(node);
        assert!(report.problems.is_empty(), "{:?}", report.problems);
        report
    }

    /// All that `node`'s key gets out of the stick, sound or not.
    pub fn plaintext(&self, node: &Node) -> String {
        let mut plain = Vec::new();
        for bytes in self.files().values() {
            if let Ok(opened) = Opener::of_node(node.key).open(&bytes[..]) {
                _ = zstd::Decoder::new(opened).unwrap().read_to_end(&mut plain);
            }
        }
        String::from_utf8_lossy(&plain).into()
    }
}

pub fn kinds(report: &Report) -> Vec<ProblemKind> {
    report.problems.iter().map(|problem| problem.kind).collect()
}
