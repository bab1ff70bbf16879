//! `/mcp`: the MCP door over streamable HTTP. Its tools call the other routes as whoever called this one.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Router};
use mnemo_sync::TenantName;
use parking_lot::Mutex;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};

use super::call::Call;
use crate::agent::AgentId;
use crate::client::Client;
use crate::error::Result;
use crate::mcp::{Journal, Server, Session, Sharing};

const MAX_SESSIONS: usize = 10_000;

/// The routes that tools call, and each agent's session. The transport itself keeps no state.
pub struct Inner {
    pub router: Router,
    pub sessions: Mutex<BTreeMap<(TenantName, AgentId), Arc<Session>>>,
}

pub async fn mcp(call: Call, Extension(inner): Extension<Arc<Inner>>, request: Request) -> Result<Response> {
    let agent = call.scope.acting_agent()?;
    let session = {
        let mut sessions = inner.sessions.lock();
        if sessions.len() >= MAX_SESSIONS {
            sessions.pop_first();
        }
        let new = || {
            let mut session = Session::new(agent.clone(), Sharing::Always);
            session.journal = Some(Journal::from_env(&call.node.home.dir, agent.clone()));
            Arc::new(session)
        };
        sessions.entry((call.tenant()?.name().clone(), agent.clone())).or_insert_with(new).clone()
    };
    let mut client =
        Client::inside(tokio::runtime::Handle::current(), inner.router.clone(), call.scope.caller().clone());
    client.tenant = call.scope.named_tenant().cloned();
    let server = Server { session, connect: Arc::new(move || Ok(client.clone())) };
    // The gate has checked Host and Origin.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_legacy_session_mode(false)
        .with_json_response(true);
    let service = StreamableHttpService::new(
        move || Ok(server.clone()),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    Ok(service.handle(request).await.into_response())
}
