//! `fact`.

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use jiff::Timestamp;
use serde_json::json;

use super::Common;
use super::client::{Reply, segment, with_query};
use super::output::{counted, local_time, one_line, table};
use crate::facts::{Confidence, Conflict, Conflicts, Fact, FactList, History, Lookup, Verdict};
use crate::memory::Forgotten;

#[derive(Args)]
pub struct Name {
    /// What the fact is about, such as staging-db
    entity: String,
    /// Which of its properties, such as port
    attribute: String,
}

#[derive(Subcommand)]
pub enum FactCommand {
    /// Give a fact a value. A weaker value does not replace a stronger one
    Set {
        #[command(flatten)]
        name: Name,
        #[arg(allow_negative_numbers = true)]
        value: String,
        /// verified, high_probability or false
        #[arg(long, default_value_t = Confidence::Verified)]
        confidence: Confidence,
        /// How you know
        #[arg(long, default_value = "statement:cli")]
        evidence: String,
        /// The memory that it is drawn from. Forgetting that erases this too
        #[arg(long, value_name = "ID")]
        source_memory: Option<String>,
    },
    /// Show a fact's value
    Get {
        #[command(flatten)]
        name: Name,
        /// Show a demoted value too
        #[arg(long)]
        include_false: bool,
    },
    /// Show what has been said of a fact, newest first
    History {
        #[command(flatten)]
        name: Name,
        /// How many to show, up to 500
        #[arg(short = 'n', long, default_value_t = 50)]
        limit: u16,
    },
    /// Mark a fact's value as false
    Demote {
        #[command(flatten)]
        name: Name,
        #[arg(long)]
        reason: String,
    },
    /// Erase a fact and its history for good, here and on every peer
    Forget {
        #[command(flatten)]
        name: Name,
        /// Changes nothing: a named fact is erased without asking
        #[arg(long, short, hide = true)]
        yes: bool,
    },
    /// List facts, newest first
    List {
        #[arg(long)]
        entity: Option<String>,
        #[arg(long)]
        attribute: Option<String>,
        /// Only values that contain this text
        #[arg(long, value_name = "TEXT")]
        contains: Option<String>,
        #[arg(long)]
        confidence: Option<Confidence>,
        /// How many to show, up to 100
        #[arg(short = 'n', long, default_value_t = 100)]
        limit: u16,
        /// How many to pass over
        #[arg(long, default_value_t = 0)]
        offset: usize,
    },
    /// List facts that were given different values on different machines
    Conflicts,
}

impl Name {
    fn under(&self, route: &str) -> String {
        format!("{route}/{}/{}", segment(&self.entity), segment(&self.attribute))
    }
}

impl FactCommand {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let (client, agent) = (common.connect()?, common.agent.clone().unwrap_or_default());
        match self {
            Self::Set { name, value, confidence, evidence, source_memory } => {
                let body = json!({
                    "entity": name.entity, "attribute": name.attribute, "value": value, "confidence": confidence,
                    "evidence_source": evidence, "source_memory_id": source_memory, "source_agent": agent,
                });
                show_verdict(common, &client.post("/facts", &body)?, "Set")?;
            }
            Self::Demote { name, reason } => {
                let body = json!({"entity": name.entity, "attribute": name.attribute, "reason": reason, "changed_by": agent});
                show_verdict(common, &client.post("/facts/demote", &body)?, "Demoted")?;
            }
            Self::Get { name, include_false } => {
                let reply = client
                    .get(&with_query(&name.under("/facts"), &json!({"include_false": include_false})))?;
                if !common
                    .show(&reply, |it: &Lookup| it.fact.as_ref().map(describe).unwrap_or_default())?
                    .found
                {
                    common.remark("No such fact.");
                }
            }
            Self::History { name, limit } => {
                let reply =
                    client.get(&with_query(&name.under("/facts/history"), &json!({"limit": limit})))?;
                if common.show(&reply, history)?.history.is_empty() {
                    common.remark("No such fact.");
                }
            }
            Self::Forget { name, .. } => {
                let erased = |it: &Forgotten| {
                    format!("Erased, with {}.", counted(it.forgotten, "assertion", "assertions"))
                };
                common.show(&client.delete(&name.under("/facts"))?, erased)?;
            }
            Self::List { entity, attribute, contains, confidence, limit, offset } => {
                let fields = json!({
                    "entity": entity, "attribute": attribute, "value_contains": contains, "confidence": confidence,
                    "limit": limit, "offset": offset,
                });
                let list = common.show(&client.get(&with_query("/facts", &fields))?, rows)?;
                match offset + list.count {
                    0 => common.remark("No facts."),
                    next if next < list.total => {
                        common.remark(&format!("{} in all. For more, add --offset {next}", list.total))
                    }
                    _ => {}
                }
            }
            Self::Conflicts => {
                let render =
                    |it: &Conflicts| it.conflicts.iter().map(conflict).collect::<Vec<_>>().join("\n\n");
                let none = common.show(&client.get("/facts/conflicts")?, render)?.conflicts.is_empty();
                common.remark(if none {
                    "No conflicts."
                } else {
                    "Settle each with `mnemo fact set` or `fact demote`."
                });
            }
        }
        Ok(())
    }
}

fn show_verdict(common: &Common, reply: &Reply, done: &str) -> Result<()> {
    let before = |verdict: &Verdict| {
        let previous = verdict.previous_value.as_ref().zip(verdict.previous_confidence);
        previous.map(|(value, confidence)| format!("{} ({confidence})", one_line(value, 80)))
    };
    let verdict = common.show(reply, |verdict: &Verdict| match before(verdict) {
        _ if !verdict.written => String::new(),
        Some(before) => format!("{done}. It was {before}."),
        None => format!("{done}."),
    })?;
    if verdict.redactions > 0 {
        common.remark(&format!("Redacted {}.", counted(verdict.redactions, "secret", "secrets")));
    }
    let stays = before(&verdict).map(|before| format!("; it stays {before}")).unwrap_or_default();
    ensure!(verdict.written, "{}{stays}", verdict.reason);
    Ok(())
}

fn time(epoch: f64) -> String {
    Timestamp::from_second(epoch as i64).map(local_time).unwrap_or_default()
}

fn describe(fact: &Fact) -> String {
    format!("{}\n    {}, {}, {}", fact.value, fact.confidence, fact.evidence_source, time(fact.last_updated))
}

fn rows(list: &FactList) -> String {
    table(list.facts.iter().map(|fact| {
        let [entity, attribute, value] =
            [&fact.entity, &fact.attribute, &fact.value].map(|text| one_line(text, 60));
        [entity, attribute, value, fact.confidence.to_string(), time(fact.last_updated)]
    }))
}

fn history(history: &History) -> String {
    table(history.history.iter().map(|change| {
        let [value, by] =
            [&change.new_value, &change.changed_by].map(|it| one_line(it.as_deref().unwrap_or("-"), 60));
        [time(change.changed_at), value, change.new_confidence.to_string(), by, one_line(&change.reason, 120)]
    }))
}

fn conflict(conflict: &Conflict) -> String {
    let values =
        [("  stands", &conflict.winner)].into_iter().chain(conflict.losers.iter().map(|it| ("  lost", it)));
    let row = |(outcome, fact): (&str, &Fact)| {
        let (value, evidence) = (one_line(&fact.value, 60), one_line(&fact.evidence_source, 60));
        [outcome.to_owned(), value, fact.confidence.to_string(), time(fact.last_updated), evidence]
    };
    format!("{} {}\n{}", conflict.entity, conflict.attribute, table(values.map(row)))
}
