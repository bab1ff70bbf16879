//! Decides who a request is from, and whether it may pass.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Instant;

use axum::extract::{ConnectInfo, MatchedPath, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::call::drain;
use crate::access::{self, Caller};
use crate::node::{Node, host_name};

const NEEDS_TOKEN: &str = "Unauthorized: send a token from `mnemo token show` or `mnemo token create`, as `X-API-KEY: <token>` \
    or `Authorization: Bearer <token>`\n";

/// The names by which a container reaches the machine that it runs on.
const CONTAINER_HOSTS: [&str; 2] = ["host.docker.internal", "host.containers.internal"];

/// Who a route is for. Each includes those after it.
#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    Anyone,
    /// Agents, with read-only tokens too.
    Readers,
    Writers,
    Owner,
    /// The owner, by token or by a browser that is signed in.
    Browser,
}

pub async fn admit(
    State((node, audience)): State<(Arc<Node>, Audience)>,
    mut request: Request,
    next: Next,
) -> Response {
    // Only a call from inside this process can bring its caller with it.
    let (mut caller, began) =
        (request.extensions_mut().remove().unwrap_or_else(|| identify(&node, &request)), Instant::now());
    let route = request.extensions().get::<MatchedPath>().map_or("", MatchedPath::as_str).to_owned();
    if audience == Audience::Browser && matches!(caller, Caller::Stranger | Caller::AnyAgent) {
        if !super::dashboard::is_signed_in(&node, request.uri(), request.headers()) {
            return super::dashboard::signed_out();
        }
        caller = Caller::Owner;
    }
    let refusal = check_site(&node, request.headers()).err().or(match (audience, &caller) {
        (Audience::Anyone, _) | (_, Caller::Owner) => None,
        (_, Caller::Stranger) | (Audience::Owner, Caller::AnyAgent) => {
            Some((StatusCode::UNAUTHORIZED, NEEDS_TOKEN))
        }
        (Audience::Owner | Audience::Browser, _) => {
            Some((StatusCode::FORBIDDEN, "Forbidden: only the owner's token may do this\n"))
        }
        (Audience::Writers, Caller::Agent(token)) if token.read_only => {
            Some((StatusCode::FORBIDDEN, "Forbidden: this token is read-only\n"))
        }
        (_, Caller::Agent(token)) if token.routes.as_ref().is_some_and(|routes| !routes.contains(&route)) => {
            Some((StatusCode::FORBIDDEN, "Forbidden: this token is not for this route\n"))
        }
        (Audience::Readers | Audience::Writers, _) => None,
    });
    if let Some((status, why)) = refusal {
        drain(request.into_body());
        return (status, [(header::WWW_AUTHENTICATE, "Bearer")], why).into_response();
    }
    request.extensions_mut().insert(caller);
    let route = format!("{} {route}", request.method());
    let response = next.run(request).await;
    super::metrics::note(route, response.status(), began.elapsed());
    response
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
        Some(token) => access::identify(node, token),
        None if is_local && node.home.config.http.trust_loopback => Caller::AnyAgent,
        None => Caller::Stranger,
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
            && (CONTAINER_HOSTS.into_iter().any(is)
                || is(&host_name())
                || is(&format!("{}.local", host_name())))
}
