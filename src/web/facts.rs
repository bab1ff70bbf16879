//! Facts, their history, and conflicts to settle.

use jiff::Timestamp;
use maud::{Markup, html};
use serde_json::json;

use super::frame::{action, badge, empty, erasure, search, time};
use super::{Visit, request};
use crate::error::Result;
use crate::facts::{self, Conflict, FactQuery, Key};

const PAGE: usize = 100;

fn at(seconds: f64) -> Markup {
    time(Timestamp::from_second(seconds as i64).unwrap_or_default())
}

fn conflict(visit: &Visit<'_>, it: &Conflict) -> Markup {
    html! {
        section.card {
            h2 { (badge("conflict")) " " (it.entity) " " (it.attribute) }
            @for (number, fact) in [&it.winner].into_iter().chain(&it.losers).enumerate() {
                @let fields = [("entity", &*it.entity), ("attribute", &it.attribute), ("value", &fact.value)];
                (action(visit, "settle", &fields, html! {
                    button aria-label={ "Keep " (fact.value) } { "Keep" }
                    strong.text { (fact.value) }
                    span.meta { (fact.evidence_source) " " (at(fact.last_updated)) @if number == 0 { " (in use)" } }
                }))
            }
        }
    }
}

pub fn list(visit: &Visit<'_>) -> Result<Markup> {
    let offset: usize = visit.given("offset").and_then(|it| it.parse().ok()).unwrap_or(0);
    let found = facts::list(
        &visit.tenant,
        &request(json!({"limit": PAGE, "offset": offset, "contains": visit.given("q")}))?,
    )?;
    Ok(html! {
        @for it in facts::conflicts(&visit.tenant)?.conflicts.iter().take(PAGE) { (conflict(visit, it)) }
        (search(visit, "Entity, attribute or value", html!()))
        @if found.facts.is_empty() { (empty("There are no such facts.")) }
        ul.list {
            @for it in &found.facts {
                li {
                    a.text href=(visit.link("fact", &[("entity", &it.entity), ("attribute", &it.attribute)])) {
                        (it.entity) " " (it.attribute) " = " strong { (crate::text::one_line(&it.value, 200)) }
                    }
                    p.meta { (badge(it.confidence)) span { (crate::text::one_line(&it.evidence_source, 100)) } (at(it.last_updated)) }
                }
            }
        }
        @if found.total.saturating_sub(offset) > PAGE {
            p { a href=(visit.link("facts", &[("offset", &(offset + PAGE).to_string()), ("q", visit.given("q").unwrap_or_default())])) { "Older →" } }
        }
    })
}

pub fn one(visit: &Visit<'_>) -> Result<Markup> {
    let key =
        Key::new(visit.given("entity").unwrap_or_default(), visit.given("attribute").unwrap_or_default())?;
    let (fact, past) = (
        facts::get(&visit.tenant, &key, &FactQuery::with_false())?.fact,
        facts::history(&visit.tenant, &key, &FactQuery::default())?,
    );
    let Some(fact) = fact else { return Ok(empty("There is no such fact.")) };
    let source = fact.source_memory_id.as_ref().and_then(|id| id.parse().ok());
    Ok(html! {
        article.card {
            h2 { (key.entity) " " (key.attribute) }
            p.text { (fact.value) }
            p.meta { (badge(fact.confidence)) span { (fact.evidence_source) } @if let Some(id) = source { a href=(super::memories::link(visit, id)) { "Its memory" } } }
        }
        h2 { "History" }
        ol.list {
            @for it in &past.history {
                li { span.text { (it.new_value.as_deref().unwrap_or("–")) } p.meta { (badge(it.new_confidence)) span { (it.reason) } span { (it.changed_by.as_deref().unwrap_or_default()) } (at(it.changed_at)) } }
            }
        }
        (erasure(visit, "forget-fact", &[("entity", &key.entity), ("attribute", &key.attribute)], "the fact and its history"))
    })
}
