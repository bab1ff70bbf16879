//! Times the release binary through REST and the command line. docs/performance.md gives the method.

mod corpus;
mod fleet;
mod others;
mod report;
mod single;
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
    /// The number of memories in the store. A first sync is timed on ten times as many
    #[arg(long, default_value_t = 10_000)]
    size: usize,
    /// Install mem0ai and mcp-memory-service from PyPI, and time them on the same work
    #[arg(long)]
    others: bool,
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
}

fn main() {
    let options = Options::parse();
    let corpus = Corpus::read(&options.corpus);
    report::header();
    if options.only != Some(Part::Fleet) {
        let mut node = single::fill(&corpus, options.size);
        let ours = single::rest(&node, &corpus, options.size);
        single::commands(&mut node, &corpus);
        fleet::push(&node);
        drop(node);
        if options.others {
            others::compare(&corpus, options.size, &ours);
        }
    }
    if options.only != Some(Part::Node) {
        fleet::first_sync(&corpus, 10 * options.size);
        fleet::crowd();
    }
}
