//! The dashboard's pages and forms, and signing a browser in.

use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use serde::Serialize;

use super::call::{Call, Payload, blocking};
use crate::error::{Error, Result};
use crate::node::Node;
use crate::web::{self, Fields, Visit};

const POLICY: &str = "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'; base-uri 'none'";

#[derive(Serialize, schemars::JsonSchema)]
pub struct SignIn {
    /// It signs in the first browser that opens it.
    path: String,
}

fn fields(encoded: &[u8]) -> Fields {
    form_urlencoded::parse(encoded).into_owned().collect()
}

fn query(uri: &Uri) -> Fields {
    fields(uri.query().unwrap_or_default().as_bytes())
}

fn guarded(response: impl IntoResponse) -> Response {
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (headers, response).into_response()
}

/// Each session's cookie has its own name, so that nodes on one host do not replace each other's.
fn cookie_name(key: &str) -> String {
    format!("mnemo_{}", &blake3::hash(key.as_bytes()).to_hex()[..8])
}

pub fn is_signed_in(node: &Node, uri: &Uri, headers: &HeaderMap) -> bool {
    let Some(key) = query(uri).remove("k") else { return false };
    let cookies = headers
        .get_all(header::COOKIE)
        .into_iter()
        .filter_map(|it| it.to_str().ok())
        .flat_map(|it| it.split(';'));
    cookies
        .filter_map(|it| it.trim().split_once('='))
        .any(|(name, cookie)| name == cookie_name(&key) && node.sign_ins.admits(cookie, &key))
}

pub fn signed_out() -> Response {
    guarded((StatusCode::UNAUTHORIZED, Html(web::signed_out().0)))
}

pub fn sign_in(call: &Call, (): ()) -> Result<SignIn> {
    let tenant = call.scope.named_tenant().map(|name| format!("&tenant={name}")).unwrap_or_default();
    Ok(SignIn { path: format!("/sign-in?ticket={}{tenant}", call.node.sign_ins.ticket()) })
}

pub async fn enter(call: Call, uri: Uri) -> Response {
    let query = query(&uri);
    let Some((cookie, key)) = query.get("ticket").and_then(|ticket| call.node.sign_ins.redeem(ticket)) else {
        return signed_out();
    };
    let tenant =
        query.get("tenant").and_then(|name| name.parse().ok()).unwrap_or_else(mnemo_sync::TenantName::shared);
    let cookie = format!("{}={cookie}; Path=/; HttpOnly; SameSite=Strict; Max-Age=43200", cookie_name(&key));
    guarded(([(header::SET_COOKIE, cookie)], Redirect::to(&format!("/?k={key}&tenant={tenant}"))))
}

pub async fn style() -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "text/css")], web::STYLE)
}

async fn visit(
    call: Call,
    uri: Uri,
    respond: impl FnOnce(&Visit<'_>) -> Result<Response> + Send + 'static,
) -> Result<Response> {
    blocking(move || {
        let query = query(&uri);
        let named = query.get("tenant").map(|name| call.node.tenant(&name.parse().map_err(Error::invalid)?));
        let visit = Visit {
            node: &call.node,
            tenant: named.unwrap_or_else(|| call.tenant())?,
            page: uri.path().strip_prefix("/ui/").unwrap_or(""),
            query,
        };
        let failed = |error: Error| (Html(visit.failure(&error).0), error.into_response().status());
        Ok(guarded(
            respond(&visit).map_err(failed).unwrap_or_else(|(page, status)| (status, page).into_response()),
        ))
    })
    .await
}

pub async fn page(call: Call, uri: Uri) -> Result<Response> {
    visit(call, uri, |visit| Ok(Html(visit.render()?.0).into_response())).await
}

pub async fn act(call: Call, uri: Uri, form: Payload) -> Result<Response> {
    visit(call, uri, move |visit| Ok(Redirect::to(&web::act(visit, &fields(&form.0))?).into_response())).await
}
