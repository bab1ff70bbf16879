//! Gives a copied or removed node a new key. Its records stay as they are.

use mnemo_crypto::{Card, NodeId, NodeKey};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::node::Node;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Identity {
    pub card: Card,
    pub node: NodeId,
    pub name: String,
    /// The start of the id, for people to compare.
    pub fingerprint: String,
}

/// The body of `POST /identity`.
#[derive(Deserialize, JsonSchema)]
pub struct Renewal {
    name: Option<String>,
}

impl From<Card> for Identity {
    fn from(card: Card) -> Self {
        Self { node: card.node(), name: card.name().to_owned(), fingerprint: card.node().short(), card }
    }
}

/// The old key admits the new one, so the peers accept it, and the original goes on as a peer.
pub fn renew(node: &Node, renewal: Renewal) -> Result<Identity> {
    let (key, peers) = (NodeKey::generate(), super::peers::list(node).peers);
    let is_free = |name: &String| name != node.card.name() && peers.iter().all(|peer| peer.name != *name);
    let name = match renewal.name {
        Some(name) => Some(name).filter(is_free),
        None => (2..).map(|number| format!("{:.56}-{number}", node.card.name())).find(is_free),
    };
    let name = name.ok_or_else(|| Error::invalid("that name is this node's or a peer's; choose another"))?;
    let card = Card::new(&key, &name).map_err(Error::invalid)?;
    for tenant in node.tenants() {
        tenant.replica.hand_over((&node.key, &node.card), (&key, &card))?;
    }
    node.home.set_identity(&key, card.name())?;
    node.tenure.withdraw();
    node.ending.send_replace(Some(crate::node::Ending::Restart));
    Ok(card.into())
}
