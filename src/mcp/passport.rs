//! The tools for the passport.

use anyhow::{Result, bail};
use serde_json::json;

use super::memories::within_budget;
use super::session::Use;
use crate::passport::{Amended, Context, Observed, Pending, Promoted};

const ASK_OWNER: &str = "The user can approve it with `mnemo passport approve`.";

pub fn context(call: &Use<'_>) -> Result<String> {
    let context: Context = call.client()?.post("/passport/context", &call.args.0)?.read()?;
    Ok(match &context.claims[..] {
        [] => "No claims about this user yet.".to_owned(),
        claims => within_budget(&[Vec::from_iter(claims.iter().map(|it| it.line())).join("\n")]),
    })
}

/// A rejection is an answer, and no error.
pub fn observe(call: &Use<'_>) -> Result<String> {
    let (mut body, session) = (call.args.0.clone(), call.session.state.lock().id.clone());
    for (field, usual) in
        [("source_platform", call.session.agent.to_string()), ("source_session_id", session)]
    {
        body[field] = Some(body[field].take()).filter(|it| !it.is_null()).unwrap_or(json!(usual));
    }
    let observed: Observed = call.client()?.post("/passport/observe", &body)?.read()?;
    let codes = observed.verdict.reason_codes.join(", ");
    Ok(match observed.observation_id {
        None => format!("Rejected: {codes}."),
        Some(id) if codes.is_empty() => format!("Queued as {id}. It counts once it is promoted."),
        Some(id) => format!("Queued as {id}, and held for review: {codes}. {ASK_OWNER}"),
    })
}

pub fn pending(call: &Use<'_>) -> Result<String> {
    let status = Some(call.args.text("status")).filter(|it| !it.is_empty()).unwrap_or("pending");
    let pending: Pending =
        call.client()?.post("/passport/pending", &call.args.with(json!({"status": status})))?.read()?;
    Ok(match &pending.items[..] {
        [] => "No observations.".to_owned(),
        items => within_budget(&Vec::from_iter(items.iter().map(|it| it.line()))),
    })
}

pub fn promote(call: &Use<'_>) -> Result<String> {
    match call.client()?.post("/passport/promote", &call.args.0)?.read()? {
        Promoted { claim_id: Some(id), .. } => Ok(format!("Promoted as {id}.")),
        Promoted { reason, needs_approval, .. } => {
            bail!(
                "Not promoted: {}. {}",
                reason.unwrap_or_default(),
                if needs_approval { ASK_OWNER } else { "" }
            )
        }
    }
}

pub fn amend(call: &Use<'_>) -> Result<String> {
    match call.client()?.post("/passport/override", &call.args.0)?.read()? {
        Amended { reason: Some(reason), .. } => bail!("Not changed: {reason}."),
        Amended { new_claim_id: Some(id), .. } => Ok(format!("Replaced by {id}.")),
        _ => Ok("Retired. The user can erase it with `mnemo passport forget`.".to_owned()),
    }
}
