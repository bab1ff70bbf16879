//! The owner's routes: status, vectors, import and export.

use axum::body::{Body, Bytes};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use http_body_util::Channel;

use super::call::{Call, Params, Payload};
use crate::error::Error;
use crate::node::status;
use crate::recall::coverage::{self, CoverageRequest};
use crate::transfer::{self, Export, ExportRequest};

pub async fn status(call: Call) -> Response {
    call.answer(|call| status::status(&call.node)).await
}

pub async fn vector_status(call: Call, Params(request): Params<CoverageRequest>) -> Response {
    call.answer(move |call| coverage::status(&call.node, &*call.tenant()?, &request)).await
}

pub async fn backfill(call: Call, Params(request): Params<CoverageRequest>) -> Response {
    call.answer(move |call| coverage::backfill(&*call.tenant()?, &request)).await
}

pub async fn import(call: Call, body: Payload) -> Response {
    call.answer(|call| transfer::import(&call.node, call.scope.named_tenant(), body.parse()?)).await
}

/// A failure part way breaks the connection, so that a short export cannot pass for a whole one.
pub async fn export(call: Call, Params(request): Params<ExportRequest>) -> Result<Response, Error> {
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
