//! The owner's routes: status, vectors, import and export.

use axum::body::{Body, Bytes};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use http_body_util::Channel;

use super::call::Call;
use super::operation::{Body as Sent, Given, Query};
use crate::error::{Error, Result};
use crate::node::Ending;
use crate::node::status::{self, Status};
use crate::recall::coverage::{self, Backfilled, Coverage, CoverageRequest};
use crate::transfer::{self, Export, ExportRequest, ImportRequest, Imported};

pub fn status(call: &Call, (): ()) -> Result<Status> {
    status::status(&call.node)
}

pub fn shut_down(call: &Call, (): ()) -> Result<serde_json::Value> {
    call.node.ending.send_replace(Some(Ending::Stop));
    Ok(serde_json::json!({"status": "stopping"}))
}

pub fn vector_status(call: &Call, Query(request): Query<CoverageRequest>) -> Result<Coverage> {
    coverage::status(&call.node, &*call.tenant()?, &request)
}

pub fn backfill(call: &Call, Query(request): Query<CoverageRequest>) -> Result<Backfilled> {
    coverage::backfill(&*call.tenant()?, &request)
}

pub fn import(call: &Call, Sent(request): Sent<ImportRequest>) -> Result<Imported> {
    transfer::import(&call.node, call.scope.named_tenant(), request)
}

/// A failure part way breaks the connection, so that a short export cannot pass for a whole one.
pub async fn export(call: Call, Given(Query(request)): Given<Query<ExportRequest>>) -> Result<Response> {
    let tenant = call.tenant()?;
    let (mut sender, body) = Channel::<Bytes, Error>::new(1);
    let runtime = tokio::runtime::Handle::current();
    tokio::task::spawn_blocking(move || {
        let mut export = Export::new(request);
        loop {
            match export.next_lines(&tenant) {
                Ok(None) => return,
                Ok(Some(lines)) => {
                    if runtime.block_on(sender.send_data(lines.into())).is_err() {
                        return;
                    }
                }
                Err(error) => {
                    tracing::warn!("an export failed: {error}");
                    return sender.abort(error);
                }
            }
        }
    });
    Ok(([(header::CONTENT_TYPE, "application/x-ndjson")], Body::new(body)).into_response())
}

pub fn health(call: &Call, (): ()) -> Result<serde_json::Value> {
    crate::node::health::health(&call.node, &call.scope)
}
