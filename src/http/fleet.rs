//! Peers, pairing, identity and sticks.

use super::call::Call;
use super::operation::{Body, Part};
use crate::courier::{self, Carried, CourierRequest, Progress};
use crate::error::Result;
use crate::fleet::identity::{self, Identity, Renewal};
use crate::fleet::pairing::{self, Added, Introduction, InviteRequest, Invited, JoinRequest, Joined};
use crate::fleet::peers::{self, Peer, PeerList};

pub fn peers(call: &Call, (): ()) -> Result<PeerList> {
    Ok(peers::list(&call.node))
}

pub fn add_peer(call: &Call, Body(introduction): Body<Introduction>) -> Result<Added> {
    pairing::add(&call.node, introduction, call.scope.named_tenant())
}

pub fn remove_peer(call: &Call, Part(peer): Part) -> Result<Peer> {
    peers::remove(&call.node, &peer, call.scope.named_tenant())
}

pub fn invite(call: &Call, Body(request): Body<InviteRequest>) -> Result<Invited> {
    pairing::invite(&call.node, request, call.scope.named_tenant())
}

pub fn join(call: &Call, Body(request): Body<JoinRequest>) -> Result<Joined> {
    pairing::join(&call.node, request, call.scope.named_tenant())
}

pub fn renew(call: &Call, Body(renewal): Body<Renewal>) -> Result<Identity> {
    identity::renew(&call.node, renewal)
}

pub fn sync_stick(call: &Call, Body(request): Body<CourierRequest>) -> Result<Carried> {
    courier::sync(&call.node, request, call.scope.named_tenant())
}

pub fn stick_status(call: &Call, Body(request): Body<CourierRequest>) -> Result<Carried> {
    courier::status(&call.node, request)
}

pub fn stick_progress(call: &Call, (): ()) -> Result<Progress> {
    Ok(courier::progress(&call.node))
}
