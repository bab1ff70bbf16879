//! What all pages have around them, and the small parts that they share.

use jiff::Timestamp;
use maud::{DOCTYPE, Markup, html};

use super::Visit;

pub const STYLE: &str = include_str!("style.css");
/// Each page's name and title, and the page under it.
const PAGES: [(&str, &str, &str); 7] = [
    ("", "Overview", ""),
    ("memories", "Memories", "memory"),
    ("facts", "Facts", "fact"),
    ("dream", "Dream", "dream"),
    ("bus", "Bus", "bus"),
    ("passport", "Passport", "passport"),
    ("fleet", "Fleet", "fleet"),
];

fn document(title: &str, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · mnemo" }
                link rel="icon" href="data:,";
                link rel="stylesheet" href="/ui.css";
            }
            body { (body) }
        }
    }
}

pub fn signed_out() -> Markup {
    document(
        "Sign in",
        html!(main { h1 { "mnemo" } p.card { "Run " code { "mnemo ui" } " on this machine to sign in." } }),
    )
}

pub fn page(visit: &Visit<'_>, title: &str, body: Markup) -> Markup {
    let tenants = visit.node.tenants();
    let top = html! {
        a.skip href="#main" { "Skip to content" }
        header {
            p.brand { strong { "mnemo" } " on " (visit.node.card.name()) }
            nav aria-label="Pages" {
                @for (name, title, under) in PAGES {
                    a href=(visit.link(name, &[])) aria-current=[[name, under].contains(&visit.page).then_some("page")] { (title) }
                }
            }
        }
        main #main {
            @if tenants.len() > 1 {
                nav.tenants aria-label="Tenants" {
                    "Tenant:"
                    @for name in tenants.iter().map(|it| it.name()) {
                        a href=(visit.link("", &[("tenant", name.as_str())])) aria-current=[(name == visit.tenant.name()).then_some("true")] { (name) }
                    }
                }
            }
            h1 { (title) }
            @if let Some(done) = visit.given("done").and_then(super::act::said) { p.done role="status" { (done) } }
            (body)
        }
    };
    document(title, top)
}

/// A form that changes something. `fields` are sent with it unseen.
pub fn action(visit: &Visit<'_>, name: &str, fields: &[(&str, &str)], inside: Markup) -> Markup {
    html! {
        form.row method="post" action=(visit.link(name, &[])) {
            @for (name, value) in fields { input type="hidden" name=(name) value=(value); }
            (inside)
        }
    }
}

/// One that cannot be undone takes a second press.
pub fn erasure(visit: &Visit<'_>, name: &str, fields: &[(&str, &str)], what: &str) -> Markup {
    let form = action(
        visit,
        name,
        fields,
        html!(span { "This erases " (what) ", on every machine." } button.danger { "Erase for good" }),
    );
    html!(details { summary { "Forget…" } (form) })
}

pub fn search(visit: &Visit<'_>, label: &str, more: Markup) -> Markup {
    html! {
        form.row role="search" action={ "/ui/" (visit.page) } {
            @for (name, value) in visit.carried() { input type="hidden" name=(name) value=(value); }
            input type="search" name="q" value=[visit.given("q")] placeholder=(label) aria-label=(label);
            (more)
            button.primary { "Search" }
        }
    }
}

pub fn choices(chosen: Option<&str>, all: impl IntoIterator<Item = String>) -> Markup {
    html!(@for name in all { option value=(name) selected[chosen == Some(&name)] { (name.replace('_', " ")) } })
}

pub fn badge(word: impl ToString) -> Markup {
    let word = word.to_string();
    html!(span class={ "badge " (word) } { (word.replace('_', " ")) })
}

pub fn time(at: Timestamp) -> Markup {
    html!(time datetime=(at) { (at.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M")) })
}

pub fn empty(text: &str) -> Markup {
    html!(p.empty { (text) })
}
