//! Who is calling, and which tenant and agent that lets them reach.

mod scope;
mod sign_in;
mod tokens;

pub use scope::{Caller, Scope};
pub use sign_in::SignIns;
pub use tokens::{
    Issued, NewToken, Token, TokenList, Tokens, create, identify, list, revoke, revoke_where, token_id,
};
