//! The one exchange that a stranger can have: a request and an answer, each as JSON.
//!
//! It asks to be let in, with a ticket or with the signed admissions that make it a member already.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use mnemo_crypto::{Card, NodeId};
use quinn::{Connection, Endpoint};
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::addresses::plain;
use super::connection::{ENDED, explain, printable};
use super::dial::{self, Whereabouts};
use super::ticket::Secret;
use super::tls::{Purpose, STRANGER_WINDOW};
use super::{Address, Network, Reason, Shared, Ticket, blocking, now_ms, text};
use crate::roster::SignedMotion;
use crate::{RosterError, TenantName};

const PATIENCE: Duration = Duration::from_secs(8);
const JOIN_ATTEMPTS: usize = 2;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    Join {
        tenant: TenantName,
        secret: Secret,
        card: Box<Card>,
    },
    Vouch(Vec<(TenantName, Vec<SignedMotion>)>),
    /// Answered only for a caller with this node's own key.
    Instance,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Answer {
    Welcome(Box<Card>),
    Instance(u64),
    Refused(Reason),
}

pub(super) async fn answer(
    shared: &Arc<Shared>,
    connection: &Connection,
    peer: NodeId,
) -> Result<(), Reason> {
    let (mut send, mut receive) = connection.accept_bi().await.map_err(text)?;
    let bytes = receive.read_to_end(STRANGER_WINDOW as usize).await.map_err(text)?;
    let shared = shared.clone();
    let answer = blocking(move || {
        let unknown = |_| "it does not understand the request; upgrade mnemo on the older node";
        shared.decide(serde_json::from_slice(&bytes).map_err(unknown)?, peer)
    });
    send.write_all(&encoded(&answer.await.unwrap_or_else(Answer::Refused))).await.map_err(text)?;
    send.finish().map_err(text)?;
    connection.closed().await;
    Ok(())
}

impl Shared {
    fn decide(&self, request: Request, peer: NodeId) -> Result<Answer, Reason> {
        match request {
            Request::Instance if peer == self.id() => return Ok(Answer::Instance(self.instance)),
            Request::Join { tenant, secret, card } if card.node() == peer => {
                let replica = self.replica(&tenant);
                // Said before the ticket is spent, so that it still serves the node's next key.
                if let Some(replica) = replica.as_ref().filter(|replica| replica.roster().was_removed(peer)) {
                    replica.check_admission(&self.card, &card).map_err(text)?;
                }
                self.claim(&tenant, &secret, peer)?;
                replica.ok_or("the tenant was dropped")?.admit(&self.key, &self.card, &card).map_err(text)?;
                tracing::info!("{} ({}) has joined tenant {tenant}", card.name(), peer.short());
            }
            Request::Vouch(chains) => {
                for (tenant, chain) in chains {
                    self.replica(&tenant)
                        .map(|replica| replica.accept_chain(peer, chain))
                        .transpose()
                        .map_err(text)?;
                }
            }
            _ => {}
        }
        let welcome = self.is_member(peer).then(|| Answer::Welcome(Box::new(self.card.clone())));
        welcome.ok_or("this node is not on its roster".into())
    }
}

fn encoded(message: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(message).expect("plain data serialises")
}

async fn ask(connection: &Connection, request: &Request) -> Result<Answer, Reason> {
    let exchange = async {
        let (mut send, mut receive) = connection.open_bi().await.map_err(text)?;
        send.write_all(&encoded(request)).await.map_err(text)?;
        send.finish().map_err(text)?;
        serde_json::from_slice(&receive.read_to_end(STRANGER_WINDOW as usize).await.map_err(text)?)
            .map_err(text)
    };
    let answer = timeout(PATIENCE, exchange).await.unwrap_or_else(|_| Err("it did not answer".into()));
    let answer = answer.map_err(|cause| connection.close_reason().map_or(cause, |error| explain(&error)));
    connection.close(ENDED, b"");
    answer
}

pub(super) async fn instance_at(connection: &Connection) -> Result<u64, Reason> {
    match ask(connection, &Request::Instance).await? {
        Answer::Instance(instance) => Ok(instance),
        _ => Err("it gave no instance".into()),
    }
}

/// Shows a member that has not heard of this node how it was admitted. Returns whether that was accepted.
pub(super) async fn vouch(shared: &Shared, endpoint: &Endpoint, peer: NodeId, address: SocketAddr) -> bool {
    // A chain starts with the peer's own signature, so it names no tenant that the peer does not know.
    let chain = |it: Arc<crate::Replica>| Some((it.tenant().clone(), it.roster().chain_from(peer)?));
    let chains: Vec<_> = shared.replicas().into_iter().filter_map(chain).collect();
    let whereabouts = Whereabouts { given: None, seen: [address].into() };
    if !chains.is_empty()
        && let Ok(connection) = dial::connect(shared, endpoint, peer, &whereabouts, Purpose::Knock).await
    {
        return matches!(ask(&connection, &Request::Vouch(chains)).await, Ok(Answer::Welcome(_)));
    }
    false
}

impl Network {
    /// Has the inviter admit this node, whether or not this network is running. Returns the inviter's
    /// card, for this node to admit in turn. `address` is tried beside those in the ticket.
    pub async fn join(&self, ticket: &Ticket, address: Option<Address>) -> Result<Card, String> {
        if ticket.inviter == self.0.id() {
            return Err(text(RosterError::Oneself));
        }
        let whereabouts = Whereabouts { given: address, seen: ticket.addresses.iter().copied().collect() };
        let endpoint = endpoint_for(&whereabouts).await?;
        let mut connected = Err(String::new());
        for _ in 0..JOIN_ATTEMPTS {
            if connected.is_err() {
                connected =
                    dial::connect(&self.0, &endpoint, ticket.inviter, &whereabouts, Purpose::Knock).await;
            }
        }
        let connection = connected.map_err(|cause| match now_ms() >= ticket.expires {
            true => "the ticket has expired; run `mnemo invite` again".to_owned(),
            false => format!(
                "cannot reach the inviter: {cause}. It must run `mnemo serve`; --addr gives another address"
            ),
        })?;
        let card = Box::new(self.0.card.clone());
        let answer =
            ask(&connection, &Request::Join { tenant: ticket.tenant.clone(), secret: ticket.secret, card })
                .await;
        _ = timeout(Duration::from_millis(50), endpoint.wait_idle()).await;
        match answer.map_err(|cause| format!("lost the inviter: {cause}; try again"))? {
            Answer::Welcome(card) if card.node() == ticket.inviter => {
                let (address, given) = (plain(connection.remote_address()), whereabouts.given);
                let found = |it: &mut super::Contact| {
                    (it.last_address, it.address) = (Some(address), given.or(it.address.take()))
                };
                self.0.note(ticket.inviter, found).map_err(text)?;
                Ok(*card)
            }
            Answer::Refused(why) => Err(format!("the inviter refused: {}", printable(&why))),
            _ => Err("the inviter gave a wrong answer".into()),
        }
    }
}

/// A socket that takes no calls, and opens no wider than these addresses need.
async fn endpoint_for(whereabouts: &Whereabouts) -> Result<Endpoint, Reason> {
    let mut all = Vec::from_iter(whereabouts.seen.iter().copied());
    if let Some(given) = &whereabouts.given {
        all.extend(given.resolve().await?);
    }
    let open = |ip: std::net::IpAddr| Endpoint::client((ip, 0).into());
    let opened =
        match (all.iter().all(|it| it.ip() == Ipv4Addr::LOCALHOST), all.iter().any(SocketAddr::is_ipv6)) {
            (true, _) => open(Ipv4Addr::LOCALHOST.into()),
            (_, true) => open(Ipv6Addr::UNSPECIFIED.into()).or_else(|_| open(Ipv4Addr::UNSPECIFIED.into())),
            _ => open(Ipv4Addr::UNSPECIFIED.into()),
        };
    opened.map_err(|error| format!("cannot open a UDP socket: {error}"))
}
