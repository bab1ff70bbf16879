//! The tools for facts and trajectories.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::memories::within_budget;
use super::session::Use;
use crate::client::{segment, with_query};
use crate::facts::{Conflicts, Fact, FactList, Lookup, Verdict};
use crate::trajectory::{Found, Trajectories};

fn listed(items: impl Iterator<Item = String>, nothing: &str) -> Result<String> {
    let items = Vec::from_iter(items);
    Ok(if items.is_empty() { nothing.to_owned() } else { within_budget(&items) })
}

fn describe(fact: &Fact) -> String {
    let day = jiff::Timestamp::from_second(fact.last_updated as i64).unwrap_or_default().strftime("%Y-%m-%d");
    format!(
        "{} {} = {}\n({}; {}; {day})",
        fact.entity, fact.attribute, fact.value, fact.confidence, fact.evidence_source
    )
}

pub fn get(call: &Use<'_>) -> Result<String> {
    let path =
        format!("/facts/{}/{}", segment(call.args.text("entity")), segment(call.args.text("attribute")));
    let lookup: Lookup = call
        .client()?
        .get(&with_query(&path, &json!({"include_false": call.args.0["include_false"]})))?
        .read()?;
    listed(lookup.fact.iter().map(describe), "No such fact. mnemo_fact_query lists those there are.")
}

pub fn query(call: &Use<'_>) -> Result<String> {
    let list: FactList = call.client()?.get(&with_query("/facts", &call.args.0))?.read()?;
    let more =
        if list.total > list.count { format!("\n{} match in all.", list.total) } else { String::new() };
    Ok(listed(list.facts.iter().map(describe), "No facts found.")? + &more)
}

fn decide(call: &Use<'_>, route: &str, author: Value) -> Result<String> {
    let verdict: Verdict = call.client()?.post(route, &call.args.with(author))?.read()?;
    let before = verdict.previous_value.zip(verdict.previous_confidence);
    let before = before.map(|(value, confidence)| {
        format!(" Before this call it was {} ({confidence}).", crate::text::one_line(&value, 300))
    });
    ensure!(verdict.written, "Not written: {}.{}", verdict.reason, before.unwrap_or_default());
    Ok(format!("Written: {}.{}", verdict.reason, before.unwrap_or_default()))
}

pub fn set(call: &Use<'_>) -> Result<String> {
    decide(call, "/facts", json!({"source_agent": call.session.agent}))
}

pub fn demote(call: &Use<'_>) -> Result<String> {
    decide(call, "/facts/demote", json!({"changed_by": call.session.agent}))
}

pub fn conflicts(call: &Use<'_>) -> Result<String> {
    let Conflicts { conflicts } = call.client()?.get("/facts/conflicts")?.read()?;
    let lost = |fact: &Fact| {
        format!("\nAlso claimed: {} ({}; {})", fact.value, fact.confidence, fact.evidence_source)
    };
    listed(
        conflicts
            .iter()
            .take(50)
            .map(|it| describe(&it.winner) + &String::from_iter(it.losers.iter().map(lost))),
        "No conflicts.",
    )
}

pub fn save_trajectory(call: &Use<'_>) -> Result<String> {
    let saved: Value = call
        .client()?
        .post("/trajectory/save", &call.args.with(json!({"agent_id": call.session.agent})))?
        .read()?;
    Ok(format!("Saved trajectory {}.", saved["trajectory_id"].as_str().unwrap_or_default()))
}

pub fn recall_trajectory(call: &Use<'_>) -> Result<String> {
    let agent = Some(&call.session.agent).filter(|_| !call.is_sharing());
    let found: Trajectories =
        call.client()?.post("/trajectory/recall", &call.args.with(json!({ "agent_id": agent })))?.read()?;
    let describe = |Found { id, agent_id, trajectory: it, .. }: &Found| {
        let steps = (1..).zip(&it.steps).map(|(number, step)| {
            let details = [
                step.tool_used.clone(),
                step.args.as_ref().map(Value::to_string),
                step.result_summary.clone(),
            ];
            let details = details
                .into_iter()
                .flatten()
                .filter(|detail| !detail.is_empty())
                .map(|detail| format!(" | {detail}"));
            format!("\n{number}. {}{}", step.action, String::from_iter(details))
        });
        let (rating, steps) = (it.rating.unwrap_or(0), String::from_iter(steps));
        format!(
            "[{id}] {}, rated {rating}/5, by {agent_id}\n{}\nOutcome: {}{steps}",
            it.task_type, it.task_description, it.outcome
        )
    };
    listed(found.trajectories.iter().map(describe), "No trajectories found.")
}
