//! Capture, sessions, trajectories and the brief.

use serde_json::Value;

use super::call::{Call, Payload};
use super::operation::{Body, Part, Query};
use crate::brief::{self, Brief, BriefRequest};
use crate::capture::pause::{self, PauseRequest};
use crate::capture::prune::{self, PruneRequest, Pruned};
use crate::capture::sessions::{self, Exchange, SessionQuery};
use crate::capture::store::{self, Logs, Stored};
use crate::error::Result;
use crate::trajectory::{self, Trajectories, Trajectory, TrajectoryQuery};

#[derive(serde::Deserialize)]
struct Author {
    agent_id: Option<String>,
}

pub fn ingest(call: &Call, Body(mut exchange): Body<Exchange>) -> Result<Value> {
    sessions::ingest(&call.node, &*call.scope.writing(&call.node, &mut exchange.agent_id)?, exchange)
}

pub fn sessions(call: &Call, Query(query): Query<SessionQuery>) -> Result<Value> {
    sessions::list(&*call.tenant()?, &query.or_agent(call.scope.own_agent()))
}

pub fn recent(call: &Call, Query(query): Query<SessionQuery>) -> Result<Value> {
    sessions::recent(&*call.tenant()?, &query.or_agent(call.scope.own_agent()))
}

pub fn transcript(call: &Call, (Part(id), Query(query)): (Part, Query<SessionQuery>)) -> Result<Value> {
    sessions::transcript(&*call.tenant()?, &id, &query.or_agent(call.scope.own_agent()))
}

pub fn pause(call: &Call, Body(request): Body<PauseRequest>) -> Result<Value> {
    pause::pause(&call.node, call.scope.narrowed(&call.node)?.as_ref(), call.scope.own_agent(), request)
}

pub fn resume(call: &Call, (): ()) -> Result<Value> {
    pause::resume(&call.node, call.scope.narrowed(&call.node)?.as_ref())
}

pub fn status(call: &Call, (): ()) -> Result<Value> {
    crate::capture::status(&call.node, &call.scope)
}

pub fn store(call: &Call, Body(logs): Body<Logs>) -> Result<Stored> {
    store::store(&call.node, logs)
}

pub fn prune(call: &Call, Body(request): Body<PruneRequest>) -> Result<Pruned> {
    prune::prune(&call.node, &*call.tenant()?, request)
}

pub fn brief(call: &Call, Query(request): Query<BriefRequest>) -> Result<Brief> {
    brief::brief(&*call.tenant()?, request)
}

pub fn save_trajectory(call: &Call, (body, Body(trajectory)): (Payload, Body<Trajectory>)) -> Result<Value> {
    let Author { mut agent_id } = body.parse()?;
    trajectory::save(&*call.scope.writing(&call.node, &mut agent_id)?, agent_id, trajectory)
}

pub fn recall_trajectory(call: &Call, Body(query): Body<TrajectoryQuery>) -> Result<Trajectories> {
    trajectory::recall(&*call.scope.reading(&call.node, query.agent_id.as_deref())?, query)
}
