//! Tenants and tokens.

use super::call::Call;
use super::operation::{Body, Part};
use crate::access::{self, Issued, NewToken, Token, TokenList};
use crate::error::Result;
use crate::tenants::{
    self, Binding, Changed, ModeChange, MoveRequest, Moved, NewTenant, TenantList, TenantView,
};

pub fn list(call: &Call, (): ()) -> Result<TenantList> {
    tenants::list(&call.node)
}

pub fn create(call: &Call, Body(new): Body<NewTenant>) -> Result<Changed> {
    tenants::create(&call.node, new)
}

pub fn drop_tenant(call: &Call, Part(name): Part) -> Result<TenantView> {
    tenants::drop_tenant(&call.node, &name)
}

pub fn bind(call: &Call, Body(binding): Body<Binding>) -> Result<Changed> {
    tenants::bind(&call.node, binding)
}

pub fn set_mode(call: &Call, Body(change): Body<ModeChange>) -> Result<Changed> {
    tenants::set_mode(&call.node, change)
}

pub fn relocate(call: &Call, Body(request): Body<MoveRequest>) -> Result<Moved> {
    tenants::relocate(&call.node, &*call.tenant()?, request)
}

pub fn tokens(call: &Call, (): ()) -> Result<TokenList> {
    Ok(access::list(&call.node))
}

pub fn create_token(call: &Call, Body(new): Body<NewToken>) -> Result<Issued> {
    access::create(&call.node, new, call.scope.named_tenant())
}

pub fn revoke_token(call: &Call, Part(id): Part) -> Result<Token> {
    access::revoke(&call.node, &id)
}
