//! A picture of the tenant's machines, as this one sees them.

use std::f64::consts::TAU;

use maud::{Markup, html};

use super::Visit;
use super::frame::{badge, empty, time};
use crate::error::Result;
use crate::fleet::peers::{self, Peer};
use crate::text::{counted, shortened};

/// More are only listed.
const DRAWN: usize = 12;

fn members(visit: &Visit<'_>) -> Vec<Peer> {
    peers::list(visit.node)
        .peers
        .into_iter()
        .filter(|peer| peer.tenants.contains(visit.tenant.name()))
        .collect()
}

/// A class for its style, and words for a person.
fn standing(visit: &Visit<'_>, peer: &Peer) -> (&'static str, String) {
    let behind = peer.lag.get(visit.tenant.name()).map_or(0, |lag| lag.behind);
    let (class, words) = match (peer.connected, peer.last_by_stick) {
        (true, _) => ("connected", "connected"),
        (false, Some(_)) => ("stick", "by stick"),
        (false, None) => ("away", "away"),
    };
    (class, if behind > 0 { format!("{words}, {behind} behind") } else { words.into() })
}

pub fn picture(visit: &Visit<'_>) -> Markup {
    let (peers, dreamer) = (members(visit), visit.tenant.replica.election().chosen(crate::duty::ROLE));
    let count = peers.len().min(DRAWN);
    let place = |at: usize| {
        let angle = TAU * (0.25 + (at as f64 + 0.5) / count.max(2) as f64);
        ((220.0 + 150.0 * angle.cos()).round(), (125.0 + 100.0 * angle.sin()).round())
    };
    let machine = |(x, y): (f64, f64), class: &str, name: &str, words: &str, node| {
        html! {
            g class=(class) transform={ "translate(" (x) " " (y) ")" } {
                circle r="18" {}
                @if dreamer == Some(node) { path.moon d="M2 -10a10 10 0 1 0 8 13a8 8 0 0 1 -8 -13z" {} }
                text.name y="35" { (shortened(name, 16)) }
                text y="50" { (words) @if dreamer == Some(node) { ", dreams" } }
            }
        }
    };
    let (top, height) = if count > 2 { (0, if count == 3 { 235 } else { 285 }) } else { (75, 135) };
    html! {
        svg.fleet viewBox={ "0 " (top) " 440 " (height) } role="img" aria-label={ "This machine and " (counted(peers.len(), "peer", "peers")) } {
            @for (at, peer) in peers.iter().take(count).enumerate() { line class=(standing(visit, peer).0) x1="220" y1="125" x2=(place(at).0) y2=(place(at).1) {} }
            @for (at, peer) in peers.iter().take(count).enumerate() {
                @let (class, words) = standing(visit, peer);
                (machine(place(at), class, &peer.name, &words, peer.node))
            }
            (machine((220.0, 125.0), "own", visit.node.card.name(), "here", visit.node.key.id()))
        }
    }
}

pub fn page(visit: &Visit<'_>) -> Result<Markup> {
    let peers = members(visit);
    Ok(html! {
        @for warning in peers::list(visit.node).warnings { p.warning { (warning) } }
        section.card { (picture(visit)) }
        @if peers.is_empty() { (empty("No other machine holds this tenant. `mnemo invite` adds one.")) }
        ul.list {
            @for peer in &peers {
                @let (class, words) = standing(visit, peer);
                li {
                    strong { (peer.name) } " " (badge(class))
                    p.meta {
                        span { (words) }
                        @if let Some(seen) = peer.last_seen { span { "last heard " (time(seen)) } }
                        @if let Some(count @ 1..) = peer.unconfirmed_erasures { span { (count) " erasures not confirmed" } }
                        @for detail in peer.address.iter().chain(&peer.trouble) { span { (detail) } }
                    }
                }
            }
        }
    })
}
