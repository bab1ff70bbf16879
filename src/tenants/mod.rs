//! Tenants: which agent belongs to which, making and dropping them, and moving memories between them.

mod bindings;
mod manage;
mod relocate;

pub use bindings::{Bindings, Mode, tenant_for_reading, tenant_for_writing};
pub use manage::{
    Binding, Changed, ModeChange, NewTenant, Stray, TenantList, TenantView, bind, create, drop_tenant, list,
    set_mode,
};
pub use relocate::{MoveRequest, Moved, relocate};
