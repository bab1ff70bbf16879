//! The librarian.

use super::call::Call;
use super::operation::Body;
use crate::error::Result;
use crate::librarian::{self, Files, FindRequest, Grant, IndexRequest, Refreshed, Status};

pub fn find(call: &Call, Body(request): Body<FindRequest>) -> Result<Files> {
    call.scope.check_files(&call.node)?;
    librarian::find(&call.node.librarian, &request)
}

pub fn index(call: &Call, Body(request): Body<IndexRequest>) -> Result<Refreshed> {
    librarian::index(&call.node, request)
}

pub fn grant(call: &Call, Body(grant): Body<Grant>) -> Result<Status> {
    librarian::grant(&call.node, grant)
}

pub fn status(call: &Call, (): ()) -> Result<Status> {
    call.node.librarian.status()
}
