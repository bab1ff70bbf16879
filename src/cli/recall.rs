//! `recall`.

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::Common;
use super::memories::{Conditions, EMBEDDING_PATIENCE};
use super::output::{indented, local_time};
use crate::recall::{Chunk, Mode, Recalled, Why};

#[derive(Args)]
pub struct Recall {
    /// A question, or some words. No character has a special meaning
    #[arg(required = true)]
    query: Vec<String>,
    /// How many to show
    #[arg(short = 'n', long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..=100))]
    limit: u8,
    /// focus gives the best answers; explore gives what lies next to them
    #[arg(long, default_value_t)]
    mode: Mode,
    /// Search raw session logs too
    #[arg(long)]
    logs: bool,
    /// Leave out memories that are probably out of date
    #[arg(long)]
    exclude_stale: bool,
    /// Leave out memories older than this
    #[arg(long, value_name = "DAYS")]
    max_age_days: Option<u32>,
    /// Rank this project's memories higher
    #[arg(long, value_name = "PROJECT")]
    prefer_project: Option<String>,
    /// Show why each result ranks where it does
    #[arg(long)]
    explain: bool,
    /// Score every memory in full, which is slower in a large store
    #[arg(long)]
    exact: bool,
    #[command(flatten)]
    conditions: Conditions,
}

impl Recall {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let fields = json!({
            "agent_id": common.agent, "prompt": self.query.join(" "), "max_results": self.limit, "mode": self.mode.to_string(),
            "exclude_categories": self.logs.then_some([""; 0]), "exclude_stale": self.exclude_stale,
            "max_age_days": self.max_age_days, "prefer_project": self.prefer_project, "explain": self.explain, "exact": self.exact,
        });
        let client = common.connect()?;
        client.embed_backlog(EMBEDDING_PATIENCE);
        let reply = client.post("/context", &self.conditions.with(fields))?;
        drop(client);
        let render =
            |recalled: &Recalled| recalled.chunks.iter().map(describe).collect::<Vec<_>>().join("\n\n");
        let recalled = common.show(&reply, render)?;
        if recalled.chunks.is_empty() {
            common.remark("Nothing found.");
            super::tenants::hint_at_strays(common)?;
        }
        recalled.notice.iter().for_each(|notice| common.remark(&format!("Note: {notice}.")));
        Ok(())
    }
}

fn describe(chunk: &Chunk) -> String {
    let Chunk { memory_id, agent_id, category, relevance, .. } = chunk;
    let decisions = chunk.decisions_made.iter().map(|decision| format!("\nDecided: {decision}"));
    let warning = chunk.stale_warning.iter().map(|warning| format!("\n({})", warning.message));
    let text = format!(
        "{}{}",
        chunk.content,
        decisions.chain(warning).chain(chunk.why.as_ref().map(explanation)).collect::<String>()
    );
    format!(
        "{memory_id}  {}  {agent_id}  {category}  {relevance:.2}\n{}",
        local_time(chunk.timestamp),
        indented(&text)
    )
}

fn explanation(why: &Why) -> String {
    let Why { keywords, own, context, date, preference, .. } = why;
    let meaning = why.cosine.map_or("no vector".to_owned(), |cosine| format!("meaning {cosine:.2}"));
    let moved = if why.is_newer_version { "; moved up as the newer version" } else { "" };
    format!(
        "\nWhy: {:.2} = (own {own:.2} [keywords {keywords:.2}, {meaning}] + context {context:.2} + date {date:.2}) × {preference:.3}{moved}",
        why.score()
    )
}
