//! What agents share: the dream, the bus and the passport.

use maud::{Markup, html};
use serde_json::json;
use strum::VariantArray;

use super::frame::{action, badge, empty, erasure, time};
use super::{Visit, memories, request};
use crate::bus::Message;
use crate::derived::statements::News;
use crate::error::Result;
use crate::passport::{self, Actor, Book};
use crate::text::{counted, shortened};

const MESSAGES: usize = 100;

pub fn dream(visit: &Visit<'_>) -> Result<Markup> {
    let again = action(visit, "dream-now", &[], html!(button { "Dream now" }));
    let Some(dream) = crate::dream::latest(&visit.tenant)? else {
        return Ok(html!((empty("There is no dream yet. One is made each night."))(again)));
    };
    let sections = News::VARIANTS
        .iter()
        .map(|section| (section, Vec::from_iter(dream.lines.iter().filter(|line| line.section == *section))));
    Ok(html! {
        p.meta { (dream.date) ", from " (counted(dream.memories, "memory", "memories")) }
        @for (section, lines) in sections.filter(|(_, lines)| !lines.is_empty()) {
            h2 { (section.title()) }
            ul.list {
                @for line in lines {
                    li {
                        span.text { (line.text) }
                        p.meta {
                            @for agent in &line.agents { span { (agent) } }
                            @for (number, id) in (1..).zip(&line.cites) { a href=(memories::link(visit, *id)) { "source " (number) } }
                        }
                    }
                }
            }
        }
        (again)
    })
}

pub fn bus(visit: &Visit<'_>) -> Result<Markup> {
    let mail = visit.tenant.index()?.read().mail(None);
    let records =
        visit.tenant.replica.get_many(mail.iter().rev().take(MESSAGES).map(|(place, _)| place.id))?;
    Ok(html! {
        @if mail.is_empty() { (empty("No agent has sent a message yet.")) }
        @if mail.len() > MESSAGES { p.meta { "The latest " (MESSAGES) " of " (mail.len()) } }
        ul.list {
            @for it in records.iter().filter_map(Message::of) {
                li {
                    a href=(memories::link(visit, it.id)) { strong { (it.subject) } }
                    @if it.body != it.subject { p.text { (shortened(&it.body, 600)) } }
                    p.meta { (badge(it.state)) span { (it.from) " → " (it.to) } (time(it.sent_at)) @if let Some(id) = it.reply_id { a href=(memories::link(visit, id)) { "reply" } } }
                }
            }
        }
    })
}

pub fn passport(visit: &Visit<'_>) -> Result<Markup> {
    let book = Book::open(visit.node, &visit.tenant)?;
    let (queue, profile) = (
        passport::pending(&book, &Actor::Owner, &request(json!({"limit": 200}))?)?,
        passport::profile(&book, &visit.node.denylist.read()),
    );
    Ok(html! {
        h2 { "To review" }
        @if queue.items.is_empty() { (empty("Nothing is waiting.")) }
        @for item in &queue.items {
            @let (it, id) = (&item.observation, [("observation_id", &*item.observation_id)]);
            article.card {
                strong.text { (it.proposal.proposed_claim) }
                p.meta { (badge(it.disposition)) span { (it.proposal.source_platform) } @for code in &it.reason_codes { code { (code) } } }
                @for evidence in &it.proposal.evidence { blockquote.text { (evidence.excerpt) } }
                @if let Some(claim) = &it.redacted_claim { p { "Once approved, it reads: " (claim) } }
                div.row { (action(visit, "approve", &id, html!(button.primary { "Approve" }))) (action(visit, "reject", &id, html!(button { "Reject" }))) }
            }
        }
        h2 { "Profile" }
        @if !profile.claims.iter().any(|it| it.active) { (empty("No claim has been promoted yet.")) }
        ul.list {
            @for it in profile.claims.iter().filter(|it| it.active) {
                li {
                    span.text { (it.claim.claim) }
                    p.meta { (badge(if it.portable { "portable" } else { "local_only" })) span { (it.claim.kind.to_string().replace('_', " ")) } @for scope in &it.claim.scope { span { (scope) } } }
                    (erasure(visit, "forget-claim", &[("target_claim_id", &it.claim_id)], "the claim and its evidence"))
                }
            }
        }
    })
}
