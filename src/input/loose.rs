//! Field readers, for `#[serde(deserialize_with)]`, that take a value in each form that clients send.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::de::{Deserialize, Deserializer, Error, SeqAccess, Visitor};

use crate::text::shortened;

/// The most items in a list of texts.
pub const MAX_LIST_ITEMS: usize = 10_000;

/// A string, number or boolean, as text.
struct Scalar(String);

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ScalarVisitor).map(Self)
    }
}

struct ScalarVisitor;

macro_rules! visit_as_text {
    ($($method:ident: $kind:ty),*) => {$(
        fn $method<E: Error>(self, value: $kind) -> Result<String, E> {
            Ok(value.to_string())
        }
    )*};
}

impl Visitor<'_> for ScalarVisitor {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a single value")
    }

    visit_as_text!(visit_str: &str, visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64);
}

/// Text, which may have been sent as a number.
pub fn text<'de, D: Deserializer<'de>, T: From<String>>(deserializer: D) -> Result<T, D::Error> {
    Scalar::deserialize(deserializer).map(|scalar| scalar.0.into())
}

/// A number, a time or a keyword, quoted or not. Blank text counts as absent.
pub fn parsed<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    let Scalar(text) = Scalar::deserialize(deserializer)?;
    (!text.trim().is_empty()).then(|| parse(&text)).transpose()
}

/// As [`parsed`], but blank text is an error.
pub fn exact<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    parse(&Scalar::deserialize(deserializer)?.0).map(Some)
}

fn parse<T: FromStr<Err: Display>, E: Error>(text: &str) -> Result<T, E> {
    text.trim().parse().map_err(|cause| E::custom(format!("cannot use `{}`: {cause}", shortened(text, 60))))
}

pub fn flag<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    match Scalar::deserialize(deserializer)?.0.to_lowercase().as_str() {
        "true" | "1" | "yes" | "on" => Ok(true),
        "false" | "0" | "no" | "off" | "" => Ok(false),
        _ => Err(D::Error::custom("expected true or false")),
    }
}

/// A list of texts, a list written as a JSON string, or one text.
pub fn list<'de, D: Deserializer<'de>, T: From<Vec<String>>>(deserializer: D) -> Result<T, D::Error> {
    deserializer.deserialize_any(ListVisitor).map(T::from)
}

struct ListVisitor;

impl<'de> Visitor<'de> for ListVisitor {
    type Value = Vec<String>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of strings")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Vec<String>, E> {
        let mut json = serde_json::Deserializer::from_str(text);
        let listed = json.deserialize_seq(Self).ok().filter(|_| json.end().is_ok());
        Ok(listed.unwrap_or_else(|| Vec::from_iter((!text.is_empty()).then(|| text.to_owned()))))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Vec<String>, A::Error> {
        let mut texts = Vec::new();
        while let Some(item) = items.next_element::<Option<Scalar>>()? {
            if texts.len() == MAX_LIST_ITEMS {
                return Err(A::Error::custom(format!("a list is limited to {MAX_LIST_ITEMS} items")));
            }
            texts.extend(item.map(|scalar| scalar.0));
        }
        Ok(texts)
    }
}
