//! The list of tools. Every word here is in each of an agent's prompts, so it says when to use a tool and no more.

use anyhow::Result;
use rmcp::model::ToolAnnotations;

use super::args::Kind::{Flag, Number, Object, Objects, OneOf, Text, Texts, Whole};
use super::args::{Param, schema};
use super::session::{Session, Use};
use super::{knowledge, memories, messages, passport, work};

#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    Reads,
    Adds,
    Replaces,
}

pub struct Tool {
    pub name: &'static str,
    pub effect: Effect,
    pub run: fn(&Use<'_>) -> Result<String>,
    description: &'static str,
    pub params: &'static [Param],
}

use Effect::{Adds, Reads, Replaces};

const fn tool(
    name: &'static str,
    effect: Effect,
    run: fn(&Use<'_>) -> Result<String>,
    description: &'static str,
    params: &'static [Param],
) -> Tool {
    Tool { name, effect, run, description, params }
}

const ANY: u32 = u32::MAX;
const QUERY: Param = Param("query!", Text, "");
const RESULTS: Param = Param("max_results", Whole(1, 20), "");
const SOURCE: Param = Param("source", OneOf("user tool inferred brain migrated"), "");
const CATEGORY: Param = Param(
    "category",
    OneOf("doctrine incident decision identity idea relationship topology current_state unknown session_log"),
    "",
);
const EXCLUDED: Param = Param("exclude_categories", Texts, "[] also searches raw conversation logs");
const FRESH: Param = Param("exclude_stale", Flag, "");
const AGE: Param = Param("max_age_days", Whole(1, ANY), "");
const ID: Param = Param("memory_id!", Text, "");
const ENTITY: Param = Param("entity!", Text, "");
const ATTRIBUTE: Param = Param("attribute!", Text, "");
const CONFIDENCES: super::args::Kind = OneOf("verified high_probability false");
const KEY_FACTS: Param = Param("key_facts", Texts, "");
const FILENAME: Param = Param("filename!", Text, "");

#[rustfmt::skip]
static ALWAYS: &[Tool] = &[
    tool("agent_startup", Adds, work::startup,
        "Call first in every session. Gives where work stopped, standing rules and recent notes.", &[]),
    tool("session_end", Replaces, work::end,
        "Call when work stops. Say what was done, what is open and the next step; the next session starts from it.",
        &[Param("summary!", Text, ""), KEY_FACTS]),
    tool("mnemo_recall", Reads, memories::recall,
        "Search your own memories by meaning and keyword. Use before guessing, asking the user again, or redoing work.",
        &[QUERY, RESULTS, SOURCE, CATEGORY, EXCLUDED, FRESH, AGE, Param("mode", OneOf("focus explore"), "explore finds nearby ideas")]),
    tool("mnemo_search", Reads, memories::search,
        "Search every agent's memories, or those of agent_id. Use when another agent may have done or learnt it.",
        &[QUERY, Param("agent_id", Text, ""), RESULTS, SOURCE, CATEGORY, EXCLUDED, FRESH, AGE]),
    tool("mnemo_save", Adds, memories::save,
        "Remember a decision, fix, preference or lesson when it happens. Write it to make sense alone, with the reason.",
        &[Param("summary!", Text, ""), KEY_FACTS, Param("session_id", Text, ""), SOURCE, CATEGORY, Param("additional_tags", Texts, ""),
          Param("supersedes", Texts, "Ids of memories that this corrects"), Param("force", Flag, "Store an exact repeat too")]),
    tool("mnemo_get", Reads, memories::get, "Read one memory in full, when a result was cut short.",
        &[ID, Param("offset", Whole(0, ANY), "Characters to skip")]),
    tool("mnemo_history", Reads, memories::history, "List summaries of past conversations. With summary_id, read its exact messages.",
        &[Param("summary_id", Text, ""), Param("offset", Whole(0, ANY), "Messages to skip")]),
    tool("mnemo_retract", Replaces, memories::retract, "Hide a memory that is wrong and has no replacement. undo brings it back.",
        &[ID, Param("undo", Flag, "")]),
    tool("mnemo_share", Adds, memories::share, "Turn searching of other agents' memories on or off, if the user asks.", &[]),
    tool("mnemo_save_trajectory", Adds, knowledge::save_trajectory,
        "Record the steps of a finished task that will come up again, rated 1 (failed) to 5.",
        &[Param("task_type!", Text, ""), Param("task_description!", Text, ""),
          Param("steps!", Objects(&[Param("action!", Text, ""), Param("tool_used", Text, ""), Param("args", Object, ""), Param("result_summary", Text, "")]), ""),
          Param("outcome!", Text, ""), Param("rating!", Whole(1, 5), ""), Param("token_cost", Whole(0, ANY), ""), Param("model", Text, ""),
          Param("duration_seconds", Whole(0, ANY), "")]),
    tool("mnemo_recall_trajectory", Reads, knowledge::recall_trajectory, "Before a multi-step task, see how a like one was done.",
        &[QUERY, Param("task_type", Text, ""), Param("min_rating", Whole(1, 5), ""), RESULTS]),
    tool("mnemo_fact_get", Reads, knowledge::get, "Look up one exact value, such as a port, path or owner.",
        &[ENTITY, ATTRIBUTE, Param("include_false", Flag, "")]),
    tool("mnemo_fact_query", Reads, knowledge::query, "List facts when you do not know the exact names.",
        &[Param("entity", Text, ""), Param("attribute", Text, ""), Param("value_contains", Text, ""), Param("confidence", CONFIDENCES, ""),
          Param("limit", Whole(1, 100), "")]),
    tool("mnemo_fact_save", Adds, knowledge::set,
        "Record one current value. Use verified only if you checked it or the user said so; a weaker claim cannot replace it.",
        &[ENTITY, ATTRIBUTE, Param("value!", Text, ""), Param("confidence!", CONFIDENCES, ""),
          Param("evidence_source!", Text, "Such as file:PATH, commit:ID or statement:user"), Param("source_memory_id", Text, "")]),
    tool("mnemo_fact_demote", Replaces, knowledge::demote, "Mark a fact false when you do not know the right value.",
        &[ENTITY, ATTRIBUTE, Param("reason!", Text, "")]),
    tool("mnemo_fact_conflicts", Reads, knowledge::conflicts,
        "List facts given different values on different machines. Settle one with mnemo_fact_save.", &[]),
    tool("mnemo_capture_pause", Adds, work::pause, "Stop automatic capture before handling something private.",
        &[Param("minutes", Whole(1, 240), ""), Param("reason", Text, "")]),
    tool("mnemo_capture_resume", Adds, work::resume, "End a pause of capture early.", &[]),
    tool("mnemo_send", Adds, messages::send, "Message another agent, on any machine. reply_to answers and closes one.",
        &[Param("body!", Text, ""), Param("to", Text, ""), Param("subject", Text, ""), Param("reply_to", Text, "")]),
    tool("mnemo_inbox", Adds, messages::inbox, "Pick up your unread messages.", &[Param("wait", Whole(0, 50), "Seconds to wait for one")]),
    tool("file_find", Reads, messages::find_file, "Find the file about something on this machine.", &[QUERY, RESULTS]),
    tool("passport_get_user_context", Reads, passport::context, "How this user likes to work.",
        &[Param("scopes", Texts, ""), Param("platform", Text, ""), Param("max_claims", Whole(1, 100), "")]),
    tool("passport_observe_behavior", Adds, passport::observe, "Propose a habit of the user's, with 2 or more excerpts.",
        &[Param("proposed_claim!", Text, ""), Param("evidence!", Objects(&[Param("turn_ref!", Text, ""), Param("excerpt!", Text, "")]), ""),
          Param("type", OneOf("preference workflow_default negative_constraint style_default decision_pattern mode_trait"), ""),
          Param("scope", Texts, ""), Param("confidence", Number, ""), Param("proposed_target_section", Text, ""),
          Param("source_platform", Text, ""), Param("source_session_id", Text, "")]),
    tool("passport_list_pending_observations", Reads, passport::pending, "List proposed claims.",
        &[Param("status", OneOf("pending promoted all"), ""), Param("limit", Whole(1, 200), "")]),
    tool("passport_promote_observation", Adds, passport::promote, "Accept a proposed claim, if the user agrees.",
        &[Param("observation_id!", Text, ""), Param("target_section", Text, "")]),
    tool("passport_forget_or_override", Replaces, passport::amend, "Retire or reword a claim.",
        &[Param("action!", OneOf("deprecate forget override replace"), ""), Param("target_claim_id!", Text, ""),
          Param("replacement_claim", Text, ""), Param("reason", Text, "")]),
];

#[rustfmt::skip]
static WITH_PAD: &[Tool] = &[
    tool("opie_startup", Adds, work::startup_as_opie, "Deprecated; use agent_startup.", &[]),
    tool("list_brain_files", Reads, work::list_pad, "List the files of the project pad.", &[]),
    tool("read_brain_file", Reads, work::read_pad, "Read a file of the project pad in full.", &[FILENAME]),
    tool("write_brain_file", Replaces, work::write_pad, "Replace a file of the pad, such as your own lane, and commit it. Read it first.",
        &[FILENAME, Param("content!", Text, "")]),
];

#[rustfmt::skip]
static WITH_WIKI: &[Tool] = &[
    tool("wiki_search", Reads, work::search_wiki, "Find wiki pages that hold this exact text.",
        &[QUERY, Param("section", OneOf("all projects entities concepts sources"), ""), Param("max_results", Whole(1, 50), "")]),
    tool("wiki_read", Reads, work::read_wiki, "Read a wiki page.", &[Param("path!", Text, "")]),
    tool("wiki_index", Reads, work::wiki_index, "Read the wiki's table of contents.", &[]),
];

pub fn offered(session: &Session) -> impl Iterator<Item = &'static Tool> {
    let (pad, wiki) = (
        WITH_PAD.iter().filter(|_| session.pad.is_some()),
        WITH_WIKI.iter().filter(|_| session.wiki.is_some()),
    );
    let is_enabled = |tool: &&Tool| {
        session.enabled.as_ref().is_none_or(|names| names.split(',').any(|name| name.trim() == tool.name))
    };
    ALWAYS.iter().chain(pad).chain(wiki).filter(is_enabled)
}

impl Tool {
    pub fn describe(&self) -> rmcp::model::Tool {
        let hints = match self.effect {
            Reads => ToolAnnotations::new().read_only(true),
            effect => ToolAnnotations::new().destructive(effect == Replaces),
        };
        rmcp::model::Tool::new(self.name, self.description, schema(self.params)).with_annotations(hints)
    }
}
