//! What the dashboard's forms do. Each calls one operation, and names the page to go on to.

use serde_json::json;

use super::{Fields, Visit, request};
use crate::error::{Error, Result};
use crate::facts::{self, Key};
use crate::memory;
use crate::passport::{self, Actor, Book};

pub fn said(action: &str) -> Option<&'static str> {
    Some(match action {
        "amend" | "settle" => "Saved.",
        "forget" | "forget-fact" | "forget-claim" | "reject" => "Erased.",
        "approve" => "Approved.",
        _ => return None,
    })
}

pub fn act(visit: &Visit<'_>, form: &Fields) -> Result<String> {
    let (tenant, field) = (&*visit.tenant, |name: &str| form.get(name).map_or("", String::as_str));
    let with = |more: serde_json::Value| {
        let mut fields = json!(form);
        more.as_object().into_iter().flatten().for_each(|(name, value)| fields[name] = value.clone());
        fields
    };
    let (book, denylist) = (|| Book::open(visit.node, tenant), visit.node.denylist.read().clone());
    let unless = |refusal: Option<String>| {
        refusal.map_or(Ok("passport"), |reason| Err(Error::invalid(format!("That was refused: {reason}"))))
    };
    let page = match visit.page {
        "amend" => {
            memory::amend(tenant, field("id"), request(json!(form))?)?;
            return Ok(visit.link("memory", &[("id", field("id")), ("done", visit.page)]));
        }
        "forget" => memory::forget_one(tenant, field("id")).map(|_| "memories"),
        "settle" => facts::settle(tenant, Key::new(field("entity"), field("attribute"))?, field("value"))
            .map(|_| "facts"),
        "forget-fact" => {
            facts::forget(tenant, &Key::new(field("entity"), field("attribute"))?).map(|_| "facts")
        }
        "dream-now" => crate::duty::request(visit.node, tenant).map(|_| "dream"),
        "approve" => unless(
            passport::promote(&book()?, &denylist, &Actor::Owner, request(with(json!({"approve": true})))?)?
                .reason,
        ),
        "reject" => unless(passport::reject(&book()?, &Actor::Owner, &request(json!(form))?)?.reason),
        "forget-claim" => unless(
            passport::amend(&book()?, &denylist, &Actor::Owner, request(with(json!({"action": "forget"})))?)?
                .reason,
        ),
        _ => Err(Error::NotFound("there is no such action".into())),
    };
    Ok(visit.link(page?, &[("done", visit.page)]))
}
