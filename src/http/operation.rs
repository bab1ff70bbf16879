//! Makes a route from a plain function. What it takes and gives is both parsed and described by its types.

use std::sync::Arc;

use axum::Json;
use axum::extract::{FromRequest, MatchedPath, Request};
use axum::handler::Handler;
use axum::http::{Method, Uri};
use axum::response::IntoResponse;
use axum::routing::{MethodRouter, on};
use percent_encoding::percent_decode_str;
use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::call::{Call, Payload, blocking};
use super::gate::Audience;
use crate::error::{Error, Result};
use crate::facts::Key;
use crate::input::json;
use crate::node::Node;

pub struct Route {
    pub method: Method,
    pub path: &'static str,
    pub audience: Audience,
    pub handler: MethodRouter<Arc<Node>>,
    /// Adds to its entry in the OpenAPI document. None for one that does not speak JSON.
    pub describe: Option<fn(&mut Value, &mut SchemaGenerator)>,
}

/// A request, not yet parsed.
pub struct Raw {
    uri: Uri,
    /// Where the route's first `{…}` starts in the path, and how much follows its last.
    holes: (usize, usize),
    body: Vec<u8>,
}

pub trait Input: Sized + Send + 'static {
    fn take(raw: &mut Raw) -> Result<Self>;
    fn describe(_: &mut Value, _: &mut SchemaGenerator) {}
}

pub struct Body<T>(pub T);
pub struct Query<T>(pub T);
/// The one `{…}` of the path.
pub struct Part(pub String);
/// An input, for a handler that is asynchronous.
pub struct Given<I>(pub I);

impl Raw {
    fn holes(&self) -> &str {
        let path = self.uri.path();
        path.get(self.holes.0..path.len() - self.holes.1).unwrap_or_default()
    }
}

fn decoded(segment: &str) -> String {
    percent_decode_str(segment).decode_utf8_lossy().into_owned()
}

impl Input for () {
    fn take(_: &mut Raw) -> Result<Self> {
        Ok(())
    }
}

impl<A: Input, B: Input> Input for (A, B) {
    fn take(raw: &mut Raw) -> Result<Self> {
        Ok((A::take(raw)?, B::take(raw)?))
    }

    fn describe(entry: &mut Value, schemas: &mut SchemaGenerator) {
        A::describe(entry, schemas);
        B::describe(entry, schemas);
    }
}

impl Input for Part {
    fn take(raw: &mut Raw) -> Result<Self> {
        Ok(Self(decoded(raw.holes())))
    }
}

/// The last segment is the attribute, so the slash of an entity such as `acme/api` may be encoded or not.
impl Input for Key {
    fn take(raw: &mut Raw) -> Result<Self> {
        let (entity, attribute) = raw.holes().rsplit_once('/').unwrap_or_default();
        Self::new(&decoded(entity), &decoded(attribute))
    }
}

/// The body as it came, beside a [`Body`] that describes it and must come after.
impl Input for Payload {
    fn take(raw: &mut Raw) -> Result<Self> {
        Ok(Self(raw.body.clone()))
    }
}

impl<T: DeserializeOwned + JsonSchema + Send + 'static> Input for Body<T> {
    fn take(raw: &mut Raw) -> Result<Self> {
        Payload(std::mem::take(&mut raw.body)).parse().map(Self)
    }

    fn describe(entry: &mut Value, schemas: &mut SchemaGenerator) {
        entry["requestBody"] =
            json!({"content": {"application/json": {"schema": schemas.subschema_for::<T>()}}});
    }
}

impl<T: DeserializeOwned + JsonSchema + Send + 'static> Input for Query<T> {
    fn take(raw: &mut Raw) -> Result<Self> {
        let pairs = form_urlencoded::parse(raw.uri.query().unwrap_or_default().as_bytes());
        json::typed(serde_urlencoded::Deserializer::new(pairs))
            .map(Self)
            .map_err(|error| Error::InQuery(error.into()))
    }

    fn describe(entry: &mut Value, schemas: &mut SchemaGenerator) {
        let fields = T::json_schema(schemas).to_value()["properties"].take();
        let fields = fields
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, schema)| json!({"name": name, "in": "query", "schema": schema}));
        entry["parameters"] =
            entry["parameters"].as_array().into_iter().flatten().cloned().chain(fields).collect();
    }
}

impl<S: Sync> FromRequest<S> for Raw {
    type Rejection = Error;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let route = request.extensions().get::<MatchedPath>().map_or("", MatchedPath::as_str);
        let holes = route
            .find('{')
            .zip(route.rfind('}'))
            .map_or((0, 0), |(start, end)| (start, route.len() - end - 1));
        Ok(Self { uri: request.uri().clone(), holes, body: Payload::from_request(request, state).await?.0 })
    }
}

impl<I: Input, S: Sync> FromRequest<S> for Given<I> {
    type Rejection = Error;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        I::take(&mut Raw::from_request(request, state).await?).map(Self)
    }
}

fn describe<I: Input, O: JsonSchema>(entry: &mut Value, schemas: &mut SchemaGenerator) {
    I::describe(entry, schemas);
    entry["responses"]["200"]["content"] =
        json!({"application/json": {"schema": schemas.subschema_for::<O>()}});
}

/// One that speaks something other than JSON.
pub fn other<T: 'static>(
    line: &'static str,
    audience: Audience,
    handler: impl Handler<T, Arc<Node>>,
) -> Route {
    let (method, path) = line.split_once(' ').expect("a method and a path");
    let method: Method = method.parse().expect("a method");
    Route {
        handler: on(method.clone().try_into().expect("a usual method"), handler),
        method,
        path,
        audience,
        describe: None,
    }
}

/// `operation` runs off the threads that carry requests.
pub fn route<I: Input, O: Serialize + JsonSchema + 'static>(
    line: &'static str,
    audience: Audience,
    operation: fn(&Call, I) -> Result<O>,
) -> Route {
    let handler = async move |call: Call, mut raw: Raw| {
        blocking(move || Ok(Json(operation(&call, I::take(&mut raw)?)?).into_response())).await
    };
    Route { describe: Some(describe::<I, O>), ..other(line, audience, handler) }
}

/// For one that waits, or that takes less time than handing it to another thread would.
pub fn in_place<
    I: Input,
    O: Serialize + JsonSchema + 'static,
    F: Future<Output = Result<O>> + Send + 'static,
>(
    line: &'static str,
    audience: Audience,
    operation: fn(Call, I) -> F,
) -> Route {
    let handler = async move |call: Call, Given(input): Given<I>| {
        operation(call, input).await.map(|answer| Json(answer).into_response())
    };
    Route { describe: Some(describe::<I, O>), ..other(line, audience, handler) }
}
