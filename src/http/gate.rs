//! Decides who a request is from, and whether it may pass.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::extract::{ConnectInfo, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::call::drain;
use crate::node::{Node, host_name};

const NEEDS_TOKEN: &str = "Unauthorized: send the token that `mnemo token show` prints, as `X-API-KEY: <token>` \
    or `Authorization: Bearer <token>`\n";

/// Who a route is for. Each includes those after it.
#[derive(Clone, Copy)]
pub enum Audience {
    Anyone,
    Agents,
    Owner,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Caller {
    Stranger,
    /// On this machine, without a token, and trusted by `http.trust_loopback`.
    Loopback,
    Owner,
}

pub async fn admit(
    State((node, audience)): State<(Arc<Node>, Audience)>,
    mut request: Request,
    next: Next,
) -> Response {
    let caller = identify(&node, &request);
    let refusal = check_site(&node, request.headers()).err().or(match (audience, caller) {
        (Audience::Anyone, _) | (Audience::Agents, Caller::Loopback) | (_, Caller::Owner) => None,
        _ => Some((StatusCode::UNAUTHORIZED, NEEDS_TOKEN)),
    });
    if let Some((status, why)) = refusal {
        drain(request.into_body());
        return (status, [(header::WWW_AUTHENTICATE, "Bearer")], why).into_response();
    }
    request.extensions_mut().insert(caller);
    next.run(request).await
}

fn identify(node: &Node, request: &Request) -> Caller {
    let text =
        |name: &str| request.headers().get(name)?.to_str().ok().map(str::trim).filter(|it| !it.is_empty());
    let bearer =
        || text("authorization")?.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let peer = request.extensions().get::<ConnectInfo<SocketAddr>>();
    // What a proxy on this machine passes on comes from elsewhere.
    let is_local = peer.is_some_and(|peer| peer.ip().to_canonical().is_loopback())
        && ["forwarded", "x-forwarded-for"].iter().all(|name| text(name).is_none());
    match text("x-api-key").or_else(|| bearer().map(|(_, token)| token.trim())) {
        Some(token) if verify_slices_are_equal(token.as_bytes(), node.home.token.as_bytes()).is_ok() => {
            Caller::Owner
        }
        None if is_local && node.home.config.http.trust_loopback => Caller::Loopback,
        _ => Caller::Stranger,
    }
}

/// Keeps out web pages: one on another site, and one whose own name has been pointed at this machine.
fn check_site(node: &Node, headers: &HeaderMap) -> Result<(), (StatusCode, &'static str)> {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let host = text(header::HOST);
    if host.is_some_and(|host| !host.parse::<Authority>().is_ok_and(|host| is_own_name(node, host.host()))) {
        let why = "Forbidden: this node does not answer to that Host; add it to http.allowed_hosts in config.toml\n";
        return Err((StatusCode::FORBIDDEN, why));
    }
    let site_of = |origin| str::split_once(origin, "://").map(|(_, site)| site);
    if text(header::ORIGIN).is_some_and(|origin| site_of(origin).is_none_or(|site| Some(site) != host)) {
        return Err((StatusCode::FORBIDDEN, "Forbidden: a page on another site may not call this node\n"));
    }
    Ok(())
}

fn is_own_name(node: &Node, name: &str) -> bool {
    let is = |own: &str| name.trim_end_matches('.').eq_ignore_ascii_case(own);
    name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || is("localhost")
        || node.home.config.http.allowed_hosts.iter().any(|allowed| is(allowed))
        || node.http_address.get().is_some_and(|address| !address.ip().is_loopback())
            && (is(&host_name()) || is(&format!("{}.local", host_name())))
}
