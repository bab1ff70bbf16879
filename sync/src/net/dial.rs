//! Keeps one peer connected: tries its addresses, and backs off while it is away.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use mnemo_crypto::NodeId;
use quinn::{Connection, Endpoint};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use super::Shared;
use super::connection::{self, Reason};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// A connection that lasted this long was sound, so the back-off starts again.
const SOUND_AFTER: Duration = Duration::from_secs(10);

/// Runs until `peer` is on no roster.
pub(super) async fn keep_connected(shared: Arc<Shared>, endpoint: Endpoint, peer: NodeId) {
    let (mut news, mut addresses) = (shared.links_ended.subscribe(), shared.addresses_changed.subscribe());
    let mut pause = FIRST_PAUSE;
    while shared.is_member(peer) {
        let began = Instant::now();
        news.mark_unchanged();
        if !shared.is_connected(peer) {
            match connect(&shared, &endpoint, peer).await {
                Ok(connection) => drop(connection::run(&shared, connection, peer).await),
                Err(reason) => shared.note_trouble(peer, reason),
            }
        }
        while shared.is_connected(peer) {
            _ = news.changed().await;
        }
        pause = if began.elapsed() > SOUND_AFTER { FIRST_PAUSE } else { (pause * 2).min(LONGEST_PAUSE) };
        tokio::select! {
            () = sleep(pause.mul_f64(rand::random_range(0.5..1.0))) => {}
            _ = addresses.changed() => pause = FIRST_PAUSE,
        }
    }
}

/// Tries all of the peer's addresses at once, and keeps the first that answers with its key.
async fn connect(shared: &Shared, endpoint: &Endpoint, peer: NodeId) -> Result<Connection, Reason> {
    let contact = shared.book.contact(peer);
    let mut reason = "no address is known; give one with `mnemo peer add CARD --addr HOST:PORT`".to_owned();
    let mut candidates: BTreeSet<SocketAddr> = contact.last_address.into_iter().collect();
    if let Some(address) = &contact.address {
        match tokio::net::lookup_host(address).await {
            Ok(found) => candidates.extend(found),
            Err(error) => reason = format!("cannot look up {address}: {error}"),
        }
    }

    let mut attempts = JoinSet::new();
    for address in candidates {
        match endpoint.connect_with(shared.tls.client(peer), address, "mnemo") {
            Ok(connecting) => {
                drop(attempts.spawn(async move { (address, timeout(CONNECT_TIMEOUT, connecting).await) }))
            }
            Err(error) => reason = format!("cannot dial {address}: {error}"),
        }
    }
    let mut refusal = None;
    while let Some(Ok((address, attempt))) = attempts.join_next().await {
        match attempt {
            Ok(Ok(connection)) => return Ok(connection),
            Ok(Err(error)) => refusal = Some(connection::explain(&error)),
            Err(_) => {
                reason = format!(
                    "no answer at UDP {address}; check that it runs, has this node as a peer, and is not firewalled"
                );
            }
        }
    }
    Err(refusal.unwrap_or(reason))
}
