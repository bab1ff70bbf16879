//! Capture, sessions, trajectories and the brief.

use axum::extract::Path;
use axum::response::Response;
use serde_json::json;

use super::call::{Call, Params, Payload};
use crate::brief::{self, BriefRequest};
use crate::capture::sessions::{self, Exchange, SessionQuery};
use crate::capture::{pause, prune, store, watcher};
use crate::error::Result;
use crate::trajectory::{self, TrajectoryQuery};

#[derive(serde::Deserialize)]
struct Author {
    agent_id: Option<String>,
}

pub async fn ingest(call: Call, body: Payload) -> Response {
    call.answer(|call| {
        let mut exchange: Exchange = body.parse()?;
        sessions::ingest(&call.node, &*call.scope.writing(&call.node, &mut exchange.agent_id)?, exchange)
    })
    .await
}

pub async fn sessions(call: Call, Params(query): Params<SessionQuery>) -> Response {
    call.answer(move |call| sessions::list(&*call.tenant()?, &query.or_agent(call.scope.own_agent()))).await
}

pub async fn recent(call: Call, Params(query): Params<SessionQuery>) -> Response {
    call.answer(move |call| sessions::recent(&*call.tenant()?, &query.or_agent(call.scope.own_agent()))).await
}

pub async fn transcript(call: Call, Path(id): Path<String>, Params(query): Params<SessionQuery>) -> Response {
    call.answer(move |call| {
        sessions::transcript(&*call.tenant()?, &id, &query.or_agent(call.scope.own_agent()))
    })
    .await
}

pub async fn pause(call: Call, body: Payload) -> Response {
    call.answer(|call| pause::pause(&call.node, call.scope.narrowed(&call.node)?.as_ref(), body.parse()?))
        .await
}

pub async fn resume(call: Call) -> Response {
    call.answer(|call| pause::resume(&call.node, call.scope.narrowed(&call.node)?.as_ref())).await
}

pub async fn status(call: Call) -> Response {
    call.answer(describe).await
}

pub(super) fn describe(call: &Call) -> Result<serde_json::Value> {
    let mut status = pause::status(&call.node, call.scope.narrowed(&call.node)?.as_ref());
    let tally = watcher::tally(&call.node.home);
    if !tally.is_empty() {
        status["not_understood"] = json!(tally.values().map(|counts| counts.not_understood).sum::<u64>());
        // Hosts' names are also agents' names.
        status["hosts"] = json!(call.scope.is_owner().then_some(tally));
    }
    Ok(status)
}

pub async fn store(call: Call, body: Payload) -> Response {
    call.answer(|call| store::store(&call.node, body.parse()?)).await
}

pub async fn prune(call: Call, body: Payload) -> Response {
    call.answer(|call| prune::prune(&call.node, &*call.tenant()?, body.parse()?)).await
}

pub async fn brief(call: Call, Params(request): Params<BriefRequest>) -> Response {
    call.answer(|call| brief::brief(&*call.tenant()?, request)).await
}

pub async fn save_trajectory(call: Call, body: Payload) -> Response {
    call.answer(|call| {
        let (Author { mut agent_id }, trajectory) = (body.clone().parse()?, body.parse()?);
        trajectory::save(&*call.scope.writing(&call.node, &mut agent_id)?, agent_id, trajectory)
    })
    .await
}

pub async fn recall_trajectory(call: Call, body: Payload) -> Response {
    call.answer(|call| {
        let query: TrajectoryQuery = body.parse()?;
        trajectory::recall(&*call.scope.reading(&call.node, query.agent_id.as_deref())?, query)
    })
    .await
}
