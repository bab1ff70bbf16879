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
    /// The number of memories in the store
    #[arg(long, default_value_t = 10_000)]
    size: usize,
    /// Install mem0ai and mcp-memory-service from PyPI, and time them on the same work
    #[arg(long)]
    others: bool,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let options = Options::parse();
    let corpus = Corpus::read(&options.corpus);
    report::header();
    let mut node = single::fill(&corpus, options.size);
    let ours = single::rest(&node, &corpus, options.size);
    single::commands(&mut node, &corpus);
    fleet::first_sync_and_push(&node);
    drop(node);
    if options.others {
        others::compare(&corpus, options.size, &ours);
    }
}
