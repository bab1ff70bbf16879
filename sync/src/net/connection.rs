//! Runs a [`Link`] over one QUIC connection.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use mnemo_crypto::NodeId;
use parking_lot::Mutex;
use quinn::{Connection, ConnectionError, RecvStream, SendStream, TransportErrorCode};
use tokio::io::AsyncReadExt;
use tokio::sync::Notify;

use super::{Shared, tls};
use crate::protocol::wire;
use crate::{Frame, Link};

const GREETING_TIMEOUT: Duration = Duration::from_secs(10);

/// Why a connection ended, in words for the owner.
pub(super) type Reason = String;

/// Talks to `peer` until the connection ends.
pub(super) async fn run(shared: &Shared, connection: Connection, peer: NodeId) -> Reason {
    let Err(reason) = converse(shared, &connection, peer).await;
    let reason = connection.close_reason().map_or(reason, |error| explain(&error));
    connection.close(0u8.into(), reason.as_bytes());
    shared.disconnected(peer, &connection, &reason).await;
    reason
}

pub(super) fn explain(error: &ConnectionError) -> Reason {
    let denied = TransportErrorCode::crypto(tls::ACCESS_DENIED);
    match error {
        ConnectionError::ConnectionClosed(close) if close.error_code == denied => {
            "it does not have this node on its roster; there, run `mnemo peer add` with this node's card"
                .into()
        }
        ConnectionError::ConnectionClosed(close)
            if close.error_code == TransportErrorCode::CONNECTION_REFUSED =>
        {
            "it is stopping, or too busy to answer".into()
        }
        ConnectionError::TransportError(error) if error.code == denied => {
            "a different node answers at its address".into()
        }
        ConnectionError::ApplicationClosed(close) => {
            let said: String =
                String::from_utf8_lossy(&close.reason).chars().filter(|c| !c.is_control()).collect();
            format!("it closed the connection: {said}")
        }
        ConnectionError::TimedOut => "it stopped answering".into(),
        other => other.to_string(),
    }
}

async fn converse(shared: &Shared, connection: &Connection, peer: NodeId) -> Result<Infallible, Reason> {
    // A client whose key was refused still sees its handshake succeed, so only a reply counts as connected.
    let greeted = tokio::time::timeout(GREETING_TIMEOUT, greet(shared, connection)).await;
    let (send, receive, instance) = greeted.map_err(|_| "it sent no greeting")??;
    shared.connected(peer, connection, instance).await?;

    let link = Arc::new(Mutex::new(Link::new(shared.id, peer)));
    let handled = Notify::new();
    // Reading never waits for writing, or two nodes with much to say would block each other.
    tokio::select! {
        ended = read_frames(receive, &link, &handled) => ended,
        ended = write_frames(send, &link, &handled, shared) => ended,
    }
}

async fn greet(shared: &Shared, connection: &Connection) -> Result<(SendStream, RecvStream, u64), Reason> {
    let stream =
        if connection.side().is_client() { connection.open_bi().await } else { connection.accept_bi().await };
    let (mut send, mut receive) = stream.map_err(text)?;
    send.write_all(&wire::greeting(shared.instance)).await.map_err(text)?;
    let mut greeting = [0; wire::GREETING_BYTES];
    receive.read_exact(&mut greeting).await.map_err(text)?;
    Ok((send, receive, wire::read_greeting(&greeting).map_err(text)?))
}

async fn read_frames(
    mut stream: RecvStream,
    link: &Arc<Mutex<Link>>,
    handled: &Notify,
) -> Result<Infallible, Reason> {
    loop {
        let mut header = [0; 4];
        stream.read_exact(&mut header).await.map_err(text)?;
        let length = Frame::length(header).map_err(text)?;
        // The buffer grows with what arrives, not with what the header claims.
        let mut bytes = Vec::new();
        (&mut stream).take(length as u64).read_to_end(&mut bytes).await.map_err(text)?;
        let link = link.clone();
        blocking(move || {
            let frame = Frame::decode(&bytes).map_err(text)?;
            link.lock().handle(frame).map_err(text)
        })
        .await?;
        handled.notify_one();
    }
}

async fn write_frames(
    mut stream: SendStream,
    link: &Arc<Mutex<Link>>,
    handled: &Notify,
    shared: &Shared,
) -> Result<Infallible, Reason> {
    let (mut commits, mut rosters) = (shared.commits.subscribe(), shared.rosters.subscribe());
    let mut to_share = Some(shared.replicas());
    loop {
        commits.mark_unchanged();
        let (link, replicas) = (link.clone(), to_share.take().unwrap_or_default());
        let bytes = blocking(move || {
            let frame = {
                let mut link = link.lock();
                link.share(&replicas).and_then(|()| link.poll()).map_err(text)?
            };
            Ok(frame.map(|frame| frame.encode()))
        })
        .await?;
        match bytes {
            Some(bytes) => stream.write_chunk(bytes.into()).await.map_err(text)?,
            None => tokio::select! {
                () = handled.notified() => {}
                _ = commits.changed() => {}
                _ = rosters.changed() => to_share = Some(shared.replicas()),
            },
        }
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Reason> + Send + 'static,
) -> Result<T, Reason> {
    tokio::task::spawn_blocking(work).await.map_err(text)?
}

fn text(error: impl std::fmt::Display) -> Reason {
    error.to_string()
}
