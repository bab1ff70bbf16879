//! `forget` and `move`, which pick memories by id or by a selection, and show a selection before acting on it.

use anyhow::Result;
use clap::{ArgGroup, Args};
use mnemo_sync::{RecordId, TenantName};
use serde_json::json;

use super::Common;
use super::memories::{Conditions, path_of, rows};
use super::output::{confirm, counted, note};
use crate::memory::{Forgotten, MemoryView, Selected};
use crate::tenants::Moved;

/// Well within the limit on a request's body.
const IDS_PER_REQUEST: usize = 100_000;

#[derive(Args)]
#[command(group = ArgGroup::new("selection").multiple(true).conflicts_with("ids")
    .args(["text", "category", "source", "project", "tag", "session", "since", "until", "everything"]))]
struct Pick {
    /// The memories. Without ids, the options select them, and you are asked first
    #[arg(value_name = "ID", required_unless_present = "selection")]
    ids: Vec<String>,
    /// Only memories that contain this text
    #[arg(long)]
    text: Option<String>,
    #[command(flatten)]
    conditions: Conditions,
    /// Every memory of the tenant, or of --agent
    #[arg(long)]
    everything: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Show which memories are meant, and stop
    #[arg(long)]
    dry_run: bool,
}

#[derive(Args)]
pub struct Forget {
    #[command(flatten)]
    pick: Pick,
}

#[derive(Args)]
pub struct Move {
    #[command(flatten)]
    pick: Pick,
    /// The tenant to move them to. They are erased from --tenant, on every peer
    #[arg(long, value_name = "NAME")]
    to: TenantName,
}

fn memories(count: usize) -> String {
    counted(count, "memory", "memories")
}

impl Forget {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let question = |count| format!("Erase {count} for good, here and on every peer?");
        let selected = self.pick.select(common)?;
        for fact in &selected.facts_with_text {
            note(&format!(
                "A fact also holds that text; to erase it: mnemo fact forget {:?} {:?}",
                fact.entity, fact.attribute
            ));
        }
        let Some(ids) = self.pick.agree(common, selected, question, "nothing was erased")? else {
            return Ok(());
        };
        let (client, mut all) = (common.connect()?, Forgotten::default());
        for ids in ids.chunks(IDS_PER_REQUEST) {
            let erased: Forgotten = client.post("/memories/forget", &json!({ "ids": ids }))?.read()?;
            all.forgotten += erased.forgotten;
            all.facts_changed.extend(erased.facts_changed);
        }
        common.show_value(&all, |all| format!("Erased {}.", memories(all.forgotten)))?;
        for fact in &all.facts_changed {
            common.remark(&format!(
                "The fact {} {} lost what was drawn from that, and may be back at an earlier value.",
                fact.entity, fact.attribute
            ));
        }
        Ok(())
    }
}

impl Move {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let question =
            |count| format!("Move {count} to tenant {}, whose agents and peers will see them?", self.to);
        // An empty move shows a wrong tenant before anyone is asked.
        common.connect()?.post("/memories/move", &json!({"ids": [], "to": self.to}))?;
        let selected = self.pick.select(common)?;
        let Some(ids) = self.pick.agree(common, selected, question, "nothing was moved")? else {
            return Ok(());
        };
        let (client, mut all) = (common.connect()?, Moved::default());
        for ids in ids.chunks(IDS_PER_REQUEST) {
            let done: Moved = client.post("/memories/move", &json!({"ids": ids, "to": self.to}))?.read()?;
            all.moved.extend(done.moved);
            all.facts_changed.extend(done.facts_changed);
            all.left_superseded.extend(done.left_superseded);
        }
        common.show_value(&all, |all| {
            let renamed = all
                .moved
                .iter()
                .filter(|(old, new)| old != new)
                .map(|(old, new)| format!("\n{old} is now {new}"));
            format!("Moved {} to {}.{}", memories(all.moved.len()), self.to, renamed.collect::<String>())
        })?;
        for fact in &all.facts_changed {
            let (entity, attribute) = (&fact.entity, &fact.attribute);
            common.remark(&format!(
                "Part of the fact {entity} {attribute} went along; check its value in both tenants."
            ));
        }
        for id in &all.left_superseded {
            common.remark(&format!(
                "{id} stays hidden by a memory that has left; `mnemo retract {id} --undo` shows it again."
            ));
        }
        Ok(())
    }
}

impl Pick {
    /// Lets go of the home again, so that other commands can run while a person reads the preview.
    fn select(&self, common: &Common) -> Result<Selected> {
        let client = common.connect()?;
        if self.ids.is_empty() {
            let selection = self.conditions.with(json!({"text": self.text, "agent_id": common.agent}));
            return client.post("/memories/select", &selection)?.read();
        }
        let preview = self
            .ids
            .iter()
            .map(|id| client.get(&path_of(id))?.read())
            .collect::<Result<Vec<MemoryView>>>()?;
        Ok(Selected {
            ids: preview.iter().map(|memory| memory.memory_id).collect(),
            preview,
            facts_with_text: Vec::new(),
        })
    }

    /// The ids to act on: only those that were shown, not what has come to match since. None in a dry run.
    fn agree(
        &self,
        common: &Common,
        selected: Selected,
        question: impl FnOnce(String) -> String,
        spared: &str,
    ) -> Result<Option<Vec<RecordId>>> {
        let count = memories(selected.ids.len());
        let preview = |selected: &Selected| match selected.ids.len() - selected.preview.len() {
            0 => rows(&selected.preview),
            more => format!("{}\n… and {more} more", rows(&selected.preview)),
        };
        if self.dry_run {
            common.show_value(&selected, preview)?;
            common.remark(&format!("That is {count}; {spared}."));
            return Ok(None);
        }
        if self.ids.is_empty() && !self.yes && !selected.ids.is_empty() {
            confirm(&format!("{}\n{}", preview(&selected), question(count)), spared)?;
        }
        Ok(Some(selected.ids))
    }
}
