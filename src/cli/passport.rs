//! `passport`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Subcommand;
use serde_json::{Value, json};

use super::Common;
use super::output::{indented, local_time, table, write_whole};
use crate::passport::denylist::Denylist;
use crate::passport::{Amended, Context, Observed, Pending, Profile, Promoted, Trail};

#[derive(Subcommand)]
pub enum PassportCommand {
    /// Propose a claim about how you work
    Observe {
        claim: String,
        /// Something that shows it; give two or more
        #[arg(long, short, required = true, value_name = "EXCERPT")]
        evidence: Vec<String>,
        /// preference, workflow_default, negative_constraint, style_default, decision_pattern or mode_trait
        #[arg(long = "type", value_name = "TYPE")]
        kind: Option<String>,
        /// Where it holds, such as coding [default: everywhere]
        #[arg(long, value_delimiter = ',')]
        scope: Vec<String>,
        #[arg(long)]
        confidence: Option<f64>,
        #[arg(long)]
        section: Option<String>,
        /// Where the evidence is from
        #[arg(long, default_value = "cli")]
        platform: String,
    },
    /// Show the observations that are waiting, with their evidence
    Pending,
    /// Take an observation into the profile, if nothing in it was flagged
    Promote { id: String },
    /// Take in one that needs review, or that must stay on this machine
    Approve { id: String },
    /// Erase an observation that is waiting
    Reject { id: String },
    /// Show every claim
    List,
    /// Print the claims as an agent gets them
    Context {
        #[arg(long, value_delimiter = ',')]
        scope: Vec<String>,
        /// Who they are for. One that is not local gets no local-only claim
        #[arg(long)]
        platform: Option<String>,
    },
    /// Replace a claim's wording
    Override {
        id: String,
        claim: String,
        #[arg(long)]
        reason: Option<String>,
    },
    /// Retire a claim, and keep it on record
    Deprecate {
        id: String,
        #[arg(long)]
        reason: Option<String>,
    },
    /// Erase a claim and its evidence, here and on every peer
    Forget { id: String },
    /// Write the portable claims as Markdown
    Export {
        /// [default: standard output]
        file: Option<PathBuf>,
    },
    /// Show who changed what
    Audit,
    /// Keep a term out of portable claims, or list such terms
    Deny {
        term: Option<String>,
        /// What an approved claim says in its place
        #[arg(long, requires = "term")]
        substitute: Option<String>,
        #[arg(long, requires = "term", conflicts_with = "substitute")]
        remove: bool,
    },
}

fn lines(lines: impl IntoIterator<Item = String>, nothing: &str) -> String {
    Some(Vec::from_iter(lines).join("\n")).filter(|text| !text.is_empty()).unwrap_or(nothing.into())
}

fn promote(common: &Common, id: &str, approve: bool) -> Result<()> {
    let reply =
        common.connect()?.post("/passport/promote", &json!({"observation_id": id, "approve": approve}))?;
    let render = |it: &Promoted| {
        let reach = if it.portable { "" } else { ", on this machine only" };
        it.claim_id.as_ref().map(|id| format!("Promoted as {id}{reach}.")).unwrap_or_default()
    };
    match common.show(&reply, render)? {
        Promoted { reason: Some(reason), needs_approval: true, .. } => {
            bail!("it needs review ({reason}); `mnemo passport approve {id}` takes it in")
        }
        Promoted { reason: Some(reason), .. } => bail!("not promoted: {reason}"),
        _ => Ok(()),
    }
}

fn amend(common: &Common, route: &str, body: Value) -> Result<()> {
    let render = |it: &Amended| match (&it.new_claim_id, &*it.action) {
        _ if !it.success => String::new(),
        (Some(id), _) => format!("Replaced by {id}."),
        (_, "deprecate") => "Retired.".to_owned(),
        _ => "Erased.".to_owned(),
    };
    common
        .show(&common.connect()?.post(route, &body)?, render)?
        .reason
        .map_or(Ok(()), |reason| bail!("not changed: {reason}"))
}

fn queue(pending: &Pending) -> String {
    let items = pending.items.iter().map(|item| {
        let evidence = item.observation.proposal.evidence.iter().map(|it| format!("“{}”", it.excerpt));
        let becomes =
            item.observation.redacted_claim.iter().map(|claim| format!("Once approved, it reads: {claim}"));
        format!("{}\n{}", item.line(), indented(&lines(evidence.chain(becomes), "")))
    });
    let more =
        (pending.total > pending.items.len()).then(|| format!("{} are waiting in all.", pending.total));
    lines(items.chain(more), "Nothing is waiting.")
}

impl PassportCommand {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let (get, post) =
            (|route| common.connect()?.get(route), |route, body: Value| common.connect()?.post(route, &body));
        let change = |action, id, claim: Option<String>, reason: Option<String>| {
            amend(
                common,
                "/passport/override",
                json!({"action": action, "target_claim_id": id, "replacement_claim": claim, "reason": reason}),
            )
        };
        match self {
            Self::Observe { claim, evidence, kind, scope, confidence, section, platform } => {
                let evidence = Vec::from_iter(
                    (1..)
                        .zip(evidence)
                        .map(|(n, excerpt): (u32, _)| json!({"turn_ref": n, "excerpt": excerpt})),
                );
                let body = json!({
                    "proposed_claim": claim, "evidence": evidence, "type": kind, "scope": scope, "confidence": confidence,
                    "proposed_target_section": section, "source_platform": platform, "source_session_id": "cli",
                });
                let render = |it: &Observed| match (&it.observation_id, it.verdict.reason_codes.join(", ")) {
                    (None, _) => String::new(),
                    (Some(id), codes) if codes.is_empty() => {
                        format!("Queued. `mnemo passport promote {id}` takes it in.")
                    }
                    (Some(id), codes) => format!(
                        "Queued as {} ({codes}). `mnemo passport approve {id}` takes it in.",
                        it.verdict.disposition
                    ),
                };
                common
                    .show(&post("/passport/observe", body)?, render)?
                    .rejection_reason
                    .map_or(Ok(()), |code| bail!("rejected: {code}"))
            }
            Self::Pending => common.show(&post("/passport/pending", json!({"limit": 200}))?, queue).map(drop),
            Self::Promote { id } => promote(common, &id, false),
            Self::Approve { id } => promote(common, &id, true),
            Self::Reject { id } => amend(common, "/passport/reject", json!({"observation_id": id})),
            Self::Override { id, claim, reason } => change("override", id, Some(claim), reason),
            Self::Deprecate { id, reason } => change("deprecate", id, None, reason),
            Self::Forget { id } => change("forget", id, None, None),
            Self::Context { scope, platform } => {
                let reply = post(
                    "/passport/context",
                    json!({"scopes": scope, "platform": platform, "max_claims": 100}),
                )?;
                common.show(&reply, |it: &Context| it.prompt_block.clone()).map(drop)
            }
            Self::List => {
                let render = |profile: &Profile| {
                    let marks = |active, portable| {
                        String::from_iter(
                            [(active, " retired"), (portable, " local-only")]
                                .map(|(is, mark): (bool, _)| if is { "" } else { mark }),
                        )
                    };
                    lines(
                        profile.claims.iter().map(|it| it.line() + &marks(it.active, it.portable)),
                        "There are no claims yet.",
                    )
                };
                common.show(&get("/passport/profile")?, render).map(drop)
            }
            Self::Export { file } => {
                let text = get("/passport/profile")?.read::<Profile>()?.text;
                match file {
                    Some(path) => write_whole(&path, |file| Ok(file.write_all(text.as_bytes())?)).map(drop),
                    None => common.show_value(&json!({"text": text}), |_| text.trim_end().to_owned()),
                }
            }
            Self::Audit => {
                let render = |trail: &Trail| {
                    table(trail.entries.iter().map(|it| {
                        let result = it.result.as_ref().map(|id| format!(" → {id}")).unwrap_or_default();
                        [
                            local_time(it.timestamp),
                            it.actor.clone(),
                            it.action.to_string(),
                            it.target.clone() + &result,
                            it.reason.clone().unwrap_or_default(),
                        ]
                    }))
                };
                common.show(&get("/passport/audit")?, render).map(drop)
            }
            Self::Deny { term, substitute, remove } => {
                let reply = match term {
                    Some(term) => post(
                        "/passport/denylist",
                        json!({"term": term, "substitute": substitute, "remove": remove}),
                    ),
                    None => get("/passport/denylist"),
                };
                let line = |(term, substitute): (&String, &Option<String>)| {
                    substitute.as_ref().map_or(term.clone(), |it| format!("{term} → {it}"))
                };
                common
                    .show(&reply?, |it: &Denylist| lines(it.terms.iter().map(line), "The list is empty."))
                    .map(drop)
            }
        }
    }
}
