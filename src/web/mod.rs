//! The pages at `/`. They are made on the server, have no script, and escape all text as they are built.

mod act;
mod facts;
mod fleet;
mod frame;
mod memories;
mod overview;
mod shared;

use std::collections::BTreeMap;
use std::sync::Arc;

use maud::Markup;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::act::act;
pub use self::frame::{STYLE, signed_out};
use crate::error::{Error, Result};
use crate::node::{Node, Tenant};

/// The fields of a query or a form.
pub type Fields = BTreeMap<String, String>;

/// One request for a page.
pub struct Visit<'a> {
    pub node: &'a Node,
    pub tenant: Arc<Tenant>,
    pub page: &'a str,
    pub query: Fields,
}

/// An operation's request, as a route would have parsed it.
fn request<T: DeserializeOwned>(fields: Value) -> Result<T> {
    crate::input::json::parse(fields.to_string().into())
}

impl Visit<'_> {
    fn given(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(|text| text.trim()).filter(|text| !text.is_empty())
    }

    /// What every link carries: the session's key, and the tenant.
    fn carried(&self) -> impl Iterator<Item = (&str, &str)> {
        [("k", self.given("k").unwrap_or_default()), ("tenant", self.tenant.name().as_str())].into_iter()
    }

    fn link(&self, page: &str, fields: &[(&str, &str)]) -> String {
        let carried = self.carried().filter(|(name, _)| fields.iter().all(|(given, _)| given != name));
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(carried)
            .extend_pairs(fields)
            .finish();
        if page.is_empty() { format!("/?{query}") } else { format!("/ui/{page}?{query}") }
    }

    pub fn render(&self) -> Result<Markup> {
        let (title, body) = match self.page {
            "" => ("Overview", overview::page(self)),
            "memories" => ("Memories", memories::list(self)),
            "memory" => ("Memory", memories::one(self)),
            "facts" => ("Facts", facts::list(self)),
            "fact" => ("Fact", facts::one(self)),
            "fleet" => ("Fleet", fleet::page(self)),
            "dream" => ("Dream", shared::dream(self)),
            "bus" => ("Bus", shared::bus(self)),
            "passport" => ("Passport", shared::passport(self)),
            _ => return Err(Error::NotFound("there is no such page".into())),
        };
        Ok(frame::page(self, title, body?))
    }

    pub fn failure(&self, error: &Error) -> Markup {
        frame::page(self, "That did not work", maud::html!(p.card role="alert" { (error) }))
    }
}
