//! Invitations: the ticket that the owner carries to another machine, and the note that stays here.

use std::fmt;
use std::net::SocketAddr;
use std::str::FromStr;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use mnemo_crypto::NodeId;
use serde::{Deserialize, Serialize};

use super::{Network, Reason, Shared, now_ms, text};
use crate::{FileError, TenantName};

const PREFIX: &str = "mnemo-ticket";
const VERSION: u32 = 1;
const CHECK_BYTES: usize = 4;
const MAX_ADDRESSES: usize = 8;
/// How long the inviter can still say that a ticket has expired, and not merely that it does not know it.
const KEPT_MS: i64 = 86_400_000;

pub(super) type Secret = [u8; 16];

/// Why text could not be read as a ticket.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum TicketError {
    /// The text is something else.
    #[error("this is not a ticket; run `mnemo invite` on the other machine and copy the whole line")]
    NotATicket,
    /// The ticket is of a later format.
    #[error("this ticket was made by a newer mnemo; upgrade this machine")]
    Newer,
    /// The ticket does not match its checksum.
    #[error("the ticket is cut short or altered; copy it again from `mnemo invite`")]
    Damaged,
}

/// Lets one node join one tenant. As text: `mnemo-ticket1:<tenant>:<base64url of the rest and a checksum>`.
#[derive(Clone, Debug, PartialEq)]
pub struct Ticket {
    /// The tenant to join.
    pub tenant: TenantName,
    /// Only the holder of this key is believed to be the inviter.
    pub inviter: NodeId,
    /// Where the inviter may be reached.
    pub addresses: Vec<SocketAddr>,
    /// In Unix milliseconds. The inviter's clock decides.
    pub expires: i64,
    pub(super) secret: Secret,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Invitation {
    pub tenant: TenantName,
    /// Of the secret.
    hash: String,
    expires: i64,
    used_by: Option<NodeId>,
}

impl Invitation {
    pub fn has_expired(&self) -> bool {
        now_ms() >= self.expires
    }
}

impl Network {
    /// Opens an invitation to `tenant`. A running network then listens, even if it has no peer yet.
    /// The ticket has no address until it is [`pointed at`](Ticket::point_at) one.
    pub fn invite(&self, tenant: TenantName, lifetime: Duration) -> Result<Ticket, FileError> {
        let (secret, expires): (Secret, _) = (rand::random(), now_ms() + lifetime.as_millis() as i64);
        self.0.invitations.update(|open| {
            open.retain(|invitation| invitation.expires + KEPT_MS > now_ms());
            open.push(Invitation { tenant: tenant.clone(), hash: hash(&secret), expires, used_by: None });
            Ok(())
        })?;
        self.0.rosters.send_replace(());
        Ok(Ticket { tenant, inviter: self.0.id(), addresses: Vec::new(), expires, secret })
    }
}

impl Shared {
    /// Spends an invitation on `guest`, which may come again with it in case it missed the answer.
    pub(super) fn claim(&self, tenant: &TenantName, secret: &Secret, guest: NodeId) -> Result<(), Reason> {
        let claimed = self.invitations.update(|open| {
            let is_it = |it: &&mut Invitation| it.hash == hash(secret) && it.tenant == *tenant;
            Ok::<_, FileError>(match open.iter_mut().find(is_it) {
                None => Err("it does not know this ticket"),
                Some(it) if it.used_by.is_some_and(|node| node != guest) => Err("the ticket has been used"),
                Some(it) if it.has_expired() => Err("the ticket has expired"),
                Some(it) => {
                    it.used_by = Some(guest);
                    Ok(())
                }
            })
        });
        claimed.map_err(text)?.map_err(|why| format!("{why}; run `mnemo invite` there again"))
    }
}

fn hash(secret: &Secret) -> String {
    blake3::hash(secret).to_string()
}

impl Ticket {
    /// Gives the ticket the addresses of a node that listens on `address`.
    pub fn point_at(&mut self, address: SocketAddr) {
        let mut ips = vec![address.ip()];
        if address.ip().is_unspecified() {
            let interfaces = if_addrs::get_if_addrs().unwrap_or_default().into_iter();
            ips = interfaces.map(|it| it.ip()).filter(|ip| ip.is_ipv4() || address.is_ipv6()).collect();
            ips.sort_by_key(|ip| (ip.is_loopback(), ip.is_ipv6()));
        }
        self.addresses = ips.into_iter().take(MAX_ADDRESSES).map(|ip| (ip, address.port()).into()).collect();
    }
}

fn checksum(tenant: &TenantName, fields: &[u8]) -> [u8; CHECK_BYTES] {
    let hash = blake3::Hasher::new().update(tenant.as_str().as_bytes()).update(fields).finalize();
    *hash.as_bytes().first_chunk().expect("a hash is 32 bytes")
}

impl fmt::Display for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fields = (self.inviter.as_bytes(), &self.secret, self.expires, &self.addresses);
        let mut bytes = postcard::to_stdvec(&fields).expect("plain data serialises");
        bytes.extend(checksum(&self.tenant, &bytes));
        write!(f, "{PREFIX}{VERSION}:{}:{}", self.tenant, URL_SAFE_NO_PAD.encode(bytes))
    }
}

impl FromStr for Ticket {
    type Err = TicketError;

    fn from_str(text: &str) -> Result<Self, TicketError> {
        // Mail and chat programs wrap long lines.
        let text: String = text.split_whitespace().collect();
        let (version, rest) =
            text.strip_prefix(PREFIX).and_then(|it| it.split_once(':')).ok_or(TicketError::NotATicket)?;
        match version.parse() {
            Ok(VERSION) => parse_fields(rest).ok_or(TicketError::Damaged),
            Ok(_) => Err(TicketError::Newer),
            Err(_) => Err(TicketError::NotATicket),
        }
    }
}

fn parse_fields(text: &str) -> Option<Ticket> {
    let (tenant, bytes) = text.split_once(':')?;
    let (tenant, bytes) = (tenant.parse().ok()?, URL_SAFE_NO_PAD.decode(bytes).ok()?);
    let (fields, _) = bytes.split_last_chunk().filter(|(fields, sum)| **sum == checksum(&tenant, fields))?;
    let (inviter, secret, expires, addresses): ([u8; 32], _, _, Vec<_>) =
        postcard::from_bytes(fields).ok()?;
    (addresses.len() <= MAX_ADDRESSES).then(|| Ticket {
        tenant,
        inviter: inviter.into(),
        addresses,
        expires,
        secret,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_survives_wrapping_and_shows_any_other_change() {
        let mut ticket = Ticket {
            tenant: TenantName::shared(),
            inviter: [7; 32].into(),
            addresses: vec![],
            expires: 5,
            secret: [9; 16],
        };
        ticket.point_at("127.0.0.1:50003".parse().unwrap());
        let text = ticket.to_string();
        assert_eq!(format!(" {}\r\n{}\n", &text[..40], &text[40..]).parse(), Ok(ticket));
        assert_eq!(text.replace("shared", "acme").parse::<Ticket>(), Err(TicketError::Damaged));
        assert!((0..text.len()).all(|end| text[..end].parse::<Ticket>().is_err()));
        assert_eq!("mnemo-ticket2:x".parse::<Ticket>(), Err(TicketError::Newer));
    }
}
