//! Times the release binary through REST and the command line. docs/performance.md gives the method.

mod active;
mod agents;
mod corpus;
mod fleet;
mod messages;
mod others;
mod report;
mod single;
mod stick;
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../tests/e2e/support/mod.rs"]
mod support;

use std::path::PathBuf;

use clap::Parser;

use self::corpus::Corpus;

#[derive(Parser)]
struct Options {
    /// A folder with memories.jsonl and questions.jsonl
    corpus: PathBuf,
    /// The number of memories in the store. A first sync and a stick are timed on ten times as many too
    #[arg(long, default_value_t = 10_000)]
    size: usize,
    /// Install mem0ai and mcp-memory-service from PyPI, and time them on the same work
    #[arg(long)]
    others: bool,
    /// A tree of real files for the librarian
    #[arg(long, default_value = "/usr")]
    files: PathBuf,
    /// Run one part
    #[arg(long)]
    only: Option<Part>,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, PartialEq, clap::ValueEnum)]
enum Part {
    Node,
    Fleet,
    Stick,
    Dream,
    Bus,
    Files,
}

fn main() {
    let options = Options::parse();
    let corpus = Corpus::read(&options.corpus);
    report::header();
    let runs = |part| options.only.as_ref().is_none_or(|only| *only == part);
    if runs(Part::Node) {
        let mut node = single::fill(&corpus, options.size);
        let ours = single::rest(&node, &corpus, options.size);
        agents::mcp(&node, &corpus);
        single::commands(&mut node, &corpus);
        fleet::push(&node);
        agents::backfill(&node, &corpus);
        drop(node);
        if options.others {
            others::compare(&corpus, options.size, &ours);
        }
    }
    if runs(Part::Fleet) {
        fleet::first_sync(&corpus, 10 * options.size);
        fleet::crowd();
    }
    if runs(Part::Dream) {
        active::compaction(&corpus);
        active::dream(&corpus, options.size);
        active::dream(&corpus, 10 * options.size);
    }
    if runs(Part::Bus) {
        messages::bus(&corpus);
        messages::passport(&corpus);
    }
    if runs(Part::Files) {
        messages::librarian(&options.files);
    }
    if runs(Part::Stick) {
        stick::carry(&corpus, options.size);
        stick::carry(&corpus, 10 * options.size);
    }
}
