//! The first page: what waits for the owner, activity over time, the fleet and the latest notes.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use maud::{Markup, html};
use serde_json::json;

use super::frame::empty;
use super::{Visit, fleet, memories, request};
use crate::clock::DAY_MICROS;
use crate::error::Result;
use crate::index::Filter;
use crate::memory::{self, Category};
use crate::passport::{self, Actor, Book};

const DAYS: usize = 30;
const HEIGHT: usize = 180;

/// Notes and logs for each day, today last.
fn activity(visit: &Visit<'_>) -> Result<Markup> {
    let today = Timestamp::now().to_zoned_datetime(TimeZone::system()).date();
    let first = TimeZone::system().to_timestamp(today.into()).unwrap_or_default()
        - SignedDuration::from_hours(24 * (DAYS as i64 - 1));
    let mut days = [[0usize; 2]; DAYS];
    for (kind, category) in [None, Some(Category::SessionLog)].into_iter().enumerate() {
        let filter = Filter {
            since: Some(first),
            category,
            excluded: vec![Category::SessionLog],
            ..Filter::default()
        };
        for place in visit.tenant.index()?.read().places(&filter) {
            let day = usize::try_from((place.time - first.as_microsecond()).div_euclid(DAY_MICROS))
                .ok()
                .and_then(|day| days.get_mut(day));
            day.into_iter().for_each(|day| day[kind] += 1);
        }
    }
    let (most, total) = (
        days.iter().map(|[notes, logs]| notes + logs).max().unwrap_or(0),
        days.iter().flatten().sum::<usize>(),
    );
    let tall = |count: usize| (count * HEIGHT).div_ceil(most.max(1));
    let date = |day: usize| {
        (first + SignedDuration::from_hours(24 * day as i64 + 12))
            .to_zoned_datetime(TimeZone::system())
            .strftime("%b %-d")
            .to_string()
    };
    Ok(html! {
        svg.activity viewBox="0 -16 420 216" role="img" aria-label={ (total) " memories in " (DAYS) " days, at most " (most) " a day" } {
            text y="-5" { (most) " a day" }
            line x2="420" {}
            line y1=(HEIGHT) x2="420" y2=(HEIGHT) {}
            @for (day, [notes, logs]) in days.into_iter().enumerate() {
                g {
                    title { (date(day)) ": " (notes) " notes, " (logs) " logs" }
                    rect.logs x=(14 * day + 2) y=(HEIGHT - tall(notes + logs)) width="10" height=(tall(notes + logs)) rx="2" {}
                    rect.notes x=(14 * day + 2) y=(HEIGHT - tall(notes)) width="10" height=(tall(notes)) rx="2" {}
                }
            }
            text y="196" { (date(0)) }
            text x="210" y="196" text-anchor="middle" { tspan.notes { "■" } " notes  " tspan.logs { "■" } " logs" }
            text x="420" y="196" text-anchor="end" { "today" }
        }
    })
}

pub fn page(visit: &Visit<'_>) -> Result<Markup> {
    let tenant = &*visit.tenant;
    let waiting =
        passport::pending(&Book::open(visit.node, tenant)?, &Actor::Owner, &request(json!({}))?)?.total;
    let (held, mail) = {
        let index = tenant.index()?.read();
        (index.len(), index.mail(None))
    };
    let facts = tenant.facts()?.read().count();
    let counts = [
        ("memories", ["memory", "memories"], held, false),
        ("facts", ["fact", "facts"], facts, false),
        ("facts", ["conflict", "conflicts"], crate::facts::conflicts(tenant)?.conflicts.len(), true),
        (
            "bus",
            ["unread message", "unread messages"],
            mail.iter().filter(|(_, stage)| stage.is_unread()).count(),
            false,
        ),
        ("passport", ["claim to review", "claims to review"], waiting, true),
    ];
    let notes = Filter {
        excluded: vec![Category::SessionLog],
        mail: crate::index::Mail::Nobodys,
        ..Filter::default()
    };
    let latest = Vec::from_iter(
        memory::latest(tenant, &notes, 5)?
            .into_iter()
            .filter_map(|(id, _)| memory::get(tenant, &id.to_string()).ok()),
    );
    Ok(html! {
        div.tiles { @for (page, what, count, is_task) in counts { a.card.task[is_task && count > 0] href=(visit.link(page, &[])) { strong { (count) } (what[usize::from(count != 1)]) } } }
        div.pair {
            section.card { h2 { "Activity" } (activity(visit)?) }
            section.card { h2 { "Fleet" } (fleet::picture(visit)) }
        }
        h2 { "Latest notes" }
        @if latest.is_empty() { (empty("Nothing is saved yet. `mnemo setup HOST` connects an agent.")) }
        (memories::rows(visit, &latest))
    })
}
