//! The card: one line of public text that introduces a node to another.
//!
//! `mnemo1:<name>:<age recipient>:<base64url of node id and signature>`
//!
//! It is about 2,100 characters long, nearly all of them the post-quantum recipient. A stick that is lost
//! today may be attacked for decades.

use std::fmt;
use std::str::FromStr;

use age::pq;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use schemars::JsonSchema;
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::{NodeId, NodeKey, Signature};

const VERSION: u32 = 1;
const PURPOSE: &str = "card";
const MAX_NAME_CHARS: usize = 64;

/// Why a card could not be made or read.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum CardError {
    /// The text is something else.
    #[error("this is not a mnemo card; run `mnemo id` on the other machine and copy the whole line")]
    NotACard,
    /// The card is of a later format.
    #[error("this card was made by a newer mnemo; upgrade this machine")]
    Newer,
    /// The card does not match its signature.
    #[error("the card is cut short or altered; copy it again from `mnemo id`")]
    Damaged,
    /// The name cannot stand in a card.
    #[error("a node name is 1 to {MAX_NAME_CHARS} letters, digits, `.`, `_` or `-`")]
    BadName,
}

/// A node's name and public keys, signed by that node. A value of this type has been verified.
#[derive(Clone, Debug, PartialEq, Eq, SerializeDisplay, DeserializeFromStr, JsonSchema)]
#[schemars(with = "String")]
pub struct Card {
    node: NodeId,
    name: String,
    recipient: pq::Recipient,
    signature: Signature,
}

impl Card {
    /// The card of the node that holds `key`.
    pub fn new(key: &NodeKey, name: &str) -> Result<Self, CardError> {
        check_name(name)?;
        let recipient = key.recipient();
        let signature = key.sign(PURPOSE, signed_text(name, &recipient).as_bytes());
        Ok(Self { node: key.id(), name: name.to_owned(), recipient, signature })
    }

    /// The nearest valid node name to `text`, such as a host name.
    pub fn name_from(text: &str) -> String {
        let name: String = text.chars().filter(|&c| fits_a_name(c)).take(MAX_NAME_CHARS).collect();
        if name.is_empty() { "node".to_owned() } else { name }
    }

    /// The node that this card introduces.
    pub fn node(&self) -> NodeId {
        self.node
    }

    /// What the node calls itself. Two nodes may choose the same name.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn recipient(&self) -> &pq::Recipient {
        &self.recipient
    }
}

fn fits_a_name(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '.' | '_' | '-')
}

fn check_name(name: &str) -> Result<(), CardError> {
    let fits = (1..=MAX_NAME_CHARS).contains(&name.chars().count()) && name.chars().all(fits_a_name);
    fits.then_some(()).ok_or(CardError::BadName)
}

fn signed_text(name: &str, recipient: &pq::Recipient) -> String {
    format!("mnemo{VERSION}:{name}:{recipient}")
}

impl fmt::Display for Card {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let proof = URL_SAFE_NO_PAD.encode([&self.node.0[..], &self.signature.0].concat());
        write!(f, "{}:{proof}", signed_text(&self.name, &self.recipient))
    }
}

impl FromStr for Card {
    type Err = CardError;

    fn from_str(text: &str) -> Result<Self, CardError> {
        // Mail and chat programs wrap long lines.
        let text: String = text.split_whitespace().collect();
        let (tag, rest) = text.split_once(':').ok_or(CardError::NotACard)?;
        match tag.strip_prefix("mnemo").and_then(|version| version.parse::<u32>().ok()) {
            Some(VERSION) => parse_fields(rest).ok_or(CardError::Damaged),
            Some(version) if version > VERSION => Err(CardError::Newer),
            _ => Err(CardError::NotACard),
        }
    }
}

fn parse_fields(text: &str) -> Option<Card> {
    let (name, rest) = text.split_once(':')?;
    let (recipient, proof) = rest.split_once(':')?;
    check_name(name).ok()?;
    let recipient = recipient.parse().ok()?;
    let proof = URL_SAFE_NO_PAD.decode(proof).ok()?;
    let (node, signature) = proof.split_first_chunk()?;
    let (node, signature) = (NodeId(*node), Signature(signature.to_vec()));
    node.signed(PURPOSE, signed_text(name, &recipient).as_bytes(), &signature).then(|| Card {
        node,
        name: name.to_owned(),
        recipient,
        signature,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn card() -> Card {
        Card::new(&NodeKey::generate(), "desk").unwrap()
    }

    #[test]
    fn a_card_survives_being_wrapped() {
        let card = card();
        let mut text = card.to_string();
        text.insert_str(72, "\r\n  ");
        assert_eq!(text.parse(), Ok(card));
    }

    #[test]
    fn a_changed_or_shortened_card_is_refused() {
        let text = card().to_string();
        assert_eq!(text.replace("desk", "lab").parse::<Card>(), Err(CardError::Damaged));
        for end in (0..text.len()).rev().step_by(7) {
            assert!(text[..end].parse::<Card>().is_err());
        }
    }

    #[test]
    fn a_later_format_asks_for_an_upgrade() {
        assert_eq!("mnemo2:whatever".parse::<Card>(), Err(CardError::Newer));
        assert_eq!("ssh-ed25519 AAAA".parse::<Card>(), Err(CardError::NotACard));
    }

    #[test]
    fn any_host_name_becomes_a_node_name() {
        let key = NodeKey::generate();
        assert_eq!(Card::new(&key, "a:b"), Err(CardError::BadName));
        for host in ["Büro PC", "", "::", &"x".repeat(300)] {
            assert!(Card::new(&key, &Card::name_from(host)).is_ok());
        }
    }
}
