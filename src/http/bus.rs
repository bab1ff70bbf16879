//! The bus, and A2A. A caller that waits holds no thread, and takes no message if it hangs up.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::Path;
use axum::http::{HeaderMap, header};
use serde_json::Value;

use super::call::{Call, Payload, blocking};
use super::operation::{Body, Part, Query};
use crate::agent::AgentId;
use crate::bus::{self, Inbox, InboxRequest, Letter, Message, Reply, Stage, a2a};
use crate::error::Result;
use crate::node::Tenant;

const A2A_PATIENCE: Duration = Duration::from_secs(300);

/// Looks again at each change to a message, until what it sees is `enough` or the time is up.
async fn wait_for<T: Send + 'static>(
    tenant: &Arc<Tenant>,
    patience: Duration,
    look: impl Fn(&Tenant) -> Result<T> + Clone + Send + 'static,
    enough: impl Fn(&T) -> bool,
) -> Result<T> {
    let (mut changes, deadline) = (tenant.mail.subscribe(), tokio::time::Instant::now() + patience);
    loop {
        let (tenant, look) = (tenant.clone(), look.clone());
        let seen = blocking(move || look(&tenant)).await?;
        if enough(&seen) || tokio::time::timeout_at(deadline, changes.changed()).await.is_err() {
            return Ok(seen);
        }
    }
}

pub fn send(call: &Call, Body(mut letter): Body<Letter>) -> Result<Message> {
    let tenant = call.scope.writing(&call.node, &mut letter.from)?;
    call.scope.check_recipient(&call.node, &tenant, &letter.to.trim().parse()?)?;
    bus::send(&tenant, letter)
}

pub fn reply(call: &Call, Body(reply): Body<Reply>) -> Result<Message> {
    bus::reply(&*call.tenant()?, call.scope.agent()?, reply)
}

pub fn get(call: &Call, Part(id): Part) -> Result<Message> {
    bus::get(&*call.tenant()?, &id)
}

pub async fn peek(call: Call, Query(request): Query<InboxRequest>) -> Result<Inbox> {
    inbox(call, request, false).await
}

pub async fn pick_up(call: Call, Body(request): Body<InboxRequest>) -> Result<Inbox> {
    inbox(call, request, true).await
}

async fn inbox(call: Call, request: InboxRequest, picks_up: bool) -> Result<Inbox> {
    let agent = call.scope.recipient(request.agent_id.as_deref())?;
    let tenant = call.scope.reading(&call.node, Some(&agent.to_string()))?;
    let patience = request.patience()?;
    let look = move |tenant: &Tenant| bus::inbox(tenant, &agent, &request, picks_up);
    wait_for(&tenant, patience, look, |inbox| !inbox.messages.is_empty()).await
}

/// The address in it is the one by which the caller came.
pub async fn card(_: Call, Path(agent): Path<String>, headers: HeaderMap) -> Result<Json<Value>> {
    let (agent, text) =
        (agent.parse::<AgentId>()?, |name: &str| headers.get(name).and_then(|value| value.to_str().ok()));
    let scheme = if text("x-forwarded-proto") == Some("https") { "https" } else { "http" };
    Ok(Json(a2a::card(
        &agent,
        &format!("{scheme}://{}/a2a/{agent}", text(header::HOST.as_str()).unwrap_or("localhost")),
    )))
}

pub async fn rpc(call: Call, Path(agent): Path<String>, body: Payload) -> Result<Json<Value>> {
    let (to, request) = (agent.parse::<AgentId>()?, body.parse::<a2a::Request>()?);
    let (tenant, request, mut message) = blocking(move || {
        let mut from = call.scope.agent()?.map(|from| from.to_string());
        // The owner who names no sender writes in the recipient's tenant.
        let tenant = if call.scope.is_person() {
            call.scope.reading(&call.node, Some(&agent))
        } else {
            call.scope.writing(&call.node, &mut from)
        }?;
        call.scope.check_recipient(&call.node, &tenant, &to)?;
        let message = request.begin(&tenant, from, &to);
        Ok((tenant, request, message))
    })
    .await?;
    if let Some(id) = message.as_ref().ok().filter(|_| request.blocks()).map(|message| message.id.to_string())
    {
        let is_over = |message: &Message| matches!(message.state, Stage::Closed | Stage::Failed);
        message = wait_for(&tenant, A2A_PATIENCE, move |tenant| bus::get(tenant, &id), is_over)
            .await
            .map_err(Into::into);
    }
    blocking(move || Ok(Json(request.answer(&tenant, message)))).await
}
