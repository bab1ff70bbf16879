//! Errors as Mnemo Cortex's clients know them: `{"detail": …}`, with a list for a request of the wrong shape.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use mnemo_sync::StoreError;
use serde_json::json;

use crate::error::Error;
use crate::input::json::MISSING;

pub fn detail(status: StatusCode, detail: impl serde::Serialize) -> Response {
    (status, Json(json!({ "detail": detail }))).into_response()
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        describe(&self, "body")
    }
}

fn describe(error: &Error, part: &str) -> Response {
    let status = match error {
        Error::Shape { field, message } => {
            let kind = match field {
                None => "json_invalid",
                Some(_) if message == MISSING => "missing",
                Some(_) => "value_error",
            };
            let place: Vec<_> = [part].into_iter().chain(field.as_deref()).collect();
            let problem = json!({"type": kind, "loc": place, "msg": message, "input": null});
            return detail(StatusCode::UNPROCESSABLE_ENTITY, [problem]);
        }
        Error::InQuery(inner) => return describe(inner, "query"),
        Error::Invalid(_) => StatusCode::BAD_REQUEST,
        Error::NotFound(_) => StatusCode::NOT_FOUND,
        Error::Forbidden(_) => StatusCode::FORBIDDEN,
        Error::TooLarge(_) | Error::Store(StoreError::TooLarge) => StatusCode::PAYLOAD_TOO_LARGE,
        Error::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
        Error::Store(StoreError::Full) => StatusCode::INSUFFICIENT_STORAGE,
        Error::Store(_) => StatusCode::INTERNAL_SERVER_ERROR,
    };
    detail(status, error.to_string())
}
