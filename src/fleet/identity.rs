//! Gives a copied or removed node a new key. Its records stay as they are.

use mnemo_crypto::{Card, NodeId, NodeKey};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::node::{Node, host_name};

#[derive(Serialize, Deserialize)]
pub struct Identity {
    pub card: Card,
    pub node: NodeId,
    pub name: String,
}

/// The body of `POST /identity`.
#[derive(Deserialize)]
pub struct Renewal {
    name: Option<String>,
}

impl From<Card> for Identity {
    fn from(card: Card) -> Self {
        Self { node: card.node(), name: card.name().to_owned(), card }
    }
}

/// The old key admits the new one, so the peers accept it, and the original goes on as a peer.
pub fn renew(node: &Node, renewal: Renewal) -> Result<Identity> {
    let (key, host) = (NodeKey::generate(), Card::name_from(&host_name()));
    let is_taken = |name: &str| {
        name == node.card.name() || super::peers::list(node).peers.iter().any(|it| it.name == name)
    };
    let numbered = (2..).map(|number| format!("{:.56}-{number}", node.card.name()));
    let name = renewal.name.or_else(|| [host].into_iter().chain(numbered).find(|name| !is_taken(name)));
    let card = Card::new(&key, &name.unwrap_or_default()).map_err(Error::invalid)?;
    for tenant in node.tenants() {
        tenant.replica.hand_over((&node.key, &node.card), (&key, &card))?;
    }
    node.home.set_identity(&key, card.name())?;
    node.tenure.withdraw();
    node.restart.notify_one();
    Ok(card.into())
}
