//! The passport.

use super::call::{Call, Payload};
use super::operation::Body;
use crate::error::Result;
use crate::passport::denylist::{self, Denial, Denylist};
use crate::passport::{
    self, Actor, Amended, Amendment, Book, Context, ContextRequest, Observed, Pending, PendingRequest,
    Profile, Promoted, Promotion, Proposal, Trail,
};

fn with_book<T>(call: &Call, operation: impl FnOnce(&Book<'_>, &Denylist, &Actor) -> Result<T>) -> Result<T> {
    let (tenant, denylist) = (call.tenant()?, call.node.denylist.read().clone());
    let actor = if call.scope.is_person() { Actor::Owner } else { Actor::Agent(call.scope.acting_agent()?) };
    operation(&Book::open(&call.node, &tenant)?, &denylist, &actor)
}

pub fn context(call: &Call, Body(request): Body<ContextRequest>) -> Result<Context> {
    with_book(call, |book, denylist, _| passport::context(book, denylist, &request))
}

pub fn observe(call: &Call, Body(proposal): Body<Proposal>) -> Result<Observed> {
    with_book(call, |book, denylist, actor| passport::observe(book, denylist, actor, proposal))
}

pub fn pending(call: &Call, (body, _): (Payload, Body<PendingRequest>)) -> Result<Pending> {
    with_book(call, |book, _, actor| {
        passport::pending(book, actor, &body.null_means("status", "all").parse()?)
    })
}

pub fn promote(call: &Call, Body(request): Body<Promotion>) -> Result<Promoted> {
    with_book(call, |book, denylist, actor| passport::promote(book, denylist, actor, request))
}

pub fn reject(call: &Call, Body(request): Body<Promotion>) -> Result<Amended> {
    with_book(call, |book, _, actor| passport::reject(book, actor, &request))
}

pub fn amend(call: &Call, Body(request): Body<Amendment>) -> Result<Amended> {
    with_book(call, |book, denylist, actor| passport::amend(book, denylist, actor, request))
}

pub fn profile(call: &Call, (): ()) -> Result<Profile> {
    with_book(call, |book, denylist, _| Ok(passport::profile(book, denylist)))
}

pub fn trail(call: &Call, (): ()) -> Result<Trail> {
    with_book(call, |book, _, _| Ok(passport::trail(book)))
}

pub fn denylist(call: &Call, (): ()) -> Result<Denylist> {
    Ok(call.node.denylist.read().clone())
}

pub fn deny(call: &Call, Body(denial): Body<Denial>) -> Result<Denylist> {
    denylist::change(&call.node, denial)
}
