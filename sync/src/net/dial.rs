//! Keeps one peer connected: tries its addresses, and backs off while it is away.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use mnemo_crypto::NodeId;
use quinn::{Connection, Endpoint};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use super::tls::Purpose;
use super::{Address, Reason, Shared, connection, knock};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// A connection that lasted this long was sound, so the back-off starts again.
const SOUND_AFTER: Duration = Duration::from_secs(10);

/// Everywhere that a peer may be.
#[derive(Default, PartialEq)]
pub(super) struct Whereabouts {
    pub given: Option<Address>,
    pub seen: BTreeSet<SocketAddr>,
}

/// Runs until `peer` is on no roster.
pub(super) async fn keep_connected(shared: Arc<Shared>, endpoint: Endpoint, peer: NodeId) {
    let (mut links, mut pause) = (shared.links.subscribe(), FIRST_PAUSE);
    while shared.is_member(peer) {
        let (began, whereabouts) = (Instant::now(), shared.whereabouts(peer));
        if !shared.is_connected(peer) {
            let attempt = tokio::select! {
                attempt = connect(&shared, &endpoint, peer, &whereabouts, Purpose::Sync) => attempt,
                () = new_address(&shared, peer, &whereabouts) => continue,
            };
            match attempt {
                Ok(connection) => {
                    if connection::run(&shared, &connection, peer).await
                        && knock::vouch(&shared, &endpoint, peer, connection.remote_address()).await
                    {
                        pause = Duration::ZERO;
                    }
                }
                Err(reason) => shared.note_trouble(peer, reason),
            }
        }
        while shared.is_connected(peer) {
            _ = links.changed().await;
        }
        pause = if began.elapsed() > SOUND_AFTER {
            FIRST_PAUSE
        } else {
            (pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE)
        };
        tokio::select! {
            () = sleep(pause.mul_f64(rand::random_range(0.5..1.0))) => {}
            () = new_address(&shared, peer, &whereabouts) => pause = FIRST_PAUSE,
        }
    }
}

async fn new_address(shared: &Shared, peer: NodeId, tried: &Whereabouts) {
    let mut addresses = shared.addresses.subscribe();
    loop {
        let now = shared.whereabouts(peer);
        if now.given != tried.given || !now.seen.is_subset(&tried.seen) {
            return;
        }
        _ = addresses.changed().await;
    }
}

/// Tries all of the peer's addresses at once, and keeps the first that answers with its key.
pub(super) async fn connect(
    shared: &Shared,
    endpoint: &Endpoint,
    peer: NodeId,
    whereabouts: &Whereabouts,
    purpose: Purpose,
) -> Result<Connection, Reason> {
    let attempt = |address: SocketAddr| {
        let connecting = endpoint.connect_with(shared.tls.client(peer, purpose), address, "mnemo");
        async move {
            let connecting = connecting.map_err(|error| (0, format!("cannot dial {address}: {error}")))?;
            let silence = format!("no answer at UDP {address}; check that it runs and is not firewalled");
            let answer = timeout(CONNECT_TIMEOUT, connecting).await.map_err(|_| (1, silence))?;
            answer.map_err(|error| {
                (if address.ip().is_loopback() { 1 } else { 3 }, connection::explain(&error))
            })
        }
    };
    // The most telling failure is reported.
    let nowhere = "it has not been found; check that it runs, or give `mnemo peer add CARD --addr HOST`";
    let mut failure = (-1, nowhere.to_owned());
    let mut attempts = JoinSet::from_iter(whereabouts.seen.iter().copied().map(attempt));
    // A name can take long to look up, which must not hold up the other addresses.
    let mut lookup =
        JoinSet::from_iter(whereabouts.given.clone().map(|given| async move { given.resolve().await }));
    loop {
        tokio::select! {
            Some(Ok(found)) = lookup.join_next() => match found {
                Ok(found) => {
                    let untried = found.into_iter().filter(|address| !whereabouts.seen.contains(address));
                    untried.for_each(|address| drop(attempts.spawn(attempt(address))));
                }
                Err(reason) => failure = failure.max((2, reason)),
            },
            Some(Ok(answer)) = attempts.join_next() => match answer {
                Ok(connection) => return Ok(connection),
                Err(another) => failure = failure.max(another),
            },
            else => return Err(failure.1),
        }
    }
}

impl Shared {
    fn whereabouts(&self, peer: NodeId) -> Whereabouts {
        let contact = self.contact(peer);
        let mut seen = self.sightings.lock().of(peer);
        seen.extend(contact.last_address.into_iter().chain(self.hearsay(peer)));
        Whereabouts { given: contact.address, seen }
    }
}
