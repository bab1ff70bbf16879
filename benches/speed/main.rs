//! Times the release binary through REST and the command line. docs/performance.md gives the method.

mod active;
mod agents;
mod corpus;
mod fleet;
mod messages;
mod others;
mod quality;
mod report;
mod scale;
mod single;
mod soak;
mod stick;
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../tests/e2e/support/mod.rs"]
mod support;
mod synthetic;
mod wide;

use std::path::PathBuf;

use clap::Parser;

use self::corpus::Corpus;

#[derive(Parser)]
struct Options {
    /// A folder with memories.jsonl and questions.jsonl
    corpus: PathBuf,
    /// The number of memories in the store. Some parts use ten and a hundred times as many too
    #[arg(long, default_value_t = 10_000)]
    size: usize,
    /// Install mem0ai and mcp-memory-service from PyPI, and time them on the same work
    #[arg(long)]
    others: bool,
    /// A tree of real files for the librarian
    #[arg(long, default_value = "/usr")]
    files: PathBuf,
    /// Run only these parts
    #[arg(long, value_delimiter = ',')]
    only: Vec<Part>,
    #[arg(long, default_value_t = 20)]
    soak_minutes: u64,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, PartialEq, clap::ValueEnum)]
enum Part {
    Node,
    Quality,
    Scale,
    Million,
    Tenants,
    Wide,
    Soak,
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
    let runs = |part| options.only.is_empty() || options.only.contains(&part);
    if runs(Part::Node) {
        let mut node = single::fill(&corpus, options.size);
        let ours = single::rest(&node, &corpus, options.size);
        agents::mcp(&node, &corpus);
        single::commands(&mut node, &corpus);
        fleet::push(&node);
        scale::writers(&node, &corpus);
        agents::backfill(&node, &corpus);
        drop(node);
        single::backlog(&corpus);
        if options.others {
            others::compare(&corpus, options.size, &ours);
        }
    }
    if runs(Part::Quality) {
        quality::conversations(&corpus);
        quality::identifiers();
    }
    for (_, times) in [(Part::Scale, 1), (Part::Scale, 10), (Part::Million, 100)]
        .into_iter()
        .filter(|(part, _)| runs(part.clone()))
    {
        scale::store(&corpus, times * options.size);
    }
    if runs(Part::Tenants) {
        scale::tenants(&corpus);
    }
    if runs(Part::Wide) {
        wide::survey(&corpus, options.size);
    }
    if runs(Part::Soak) {
        soak::run(&corpus, std::time::Duration::from_mins(options.soak_minutes));
    }
    if runs(Part::Fleet) {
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
