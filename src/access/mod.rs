//! Who is calling, and which tenant and agent that lets them reach.

mod scope;
mod tokens;

pub use scope::{Caller, Scope};
pub use tokens::{Issued, Token, TokenList, Tokens, create, identify, list, revoke, revoke_where, token_id};
