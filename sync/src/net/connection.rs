//! Runs a [`Link`] over one QUIC connection.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use mnemo_crypto::NodeId;
use parking_lot::Mutex;
use quinn::{Connection, ConnectionError, RecvStream, SendStream, TransportErrorCode, VarInt};
use tokio::io::AsyncReadExt;
use tokio::sync::Notify;

use super::peers::Line;
use super::{Reason, Shared, blocking, text, tls};
use crate::protocol::wire;
use crate::{Frame, Link};

const GREETING_TIMEOUT: Duration = Duration::from_secs(10);
/// The codes with which a connection is closed: for the reason given, or because the caller is not known.
pub(super) const ENDED: VarInt = VarInt::from_u32(0);
pub(super) const STRANGER: VarInt = VarInt::from_u32(1);

/// Talks to `peer`, which is a member, until the connection ends. Returns whether the peer turned this
/// node away as a stranger.
pub(super) async fn run(shared: &Arc<Shared>, connection: &Connection, peer: NodeId) -> bool {
    connection.set_receive_window(tls::MEMBER_WINDOW.into());
    let Err(reason) = converse(shared, connection, peer).await;
    let closed = connection.close_reason();
    let reason = closed.as_ref().map_or(reason, explain);
    connection.close(ENDED, reason.as_bytes());
    shared.disconnected(peer, connection, reason).await;
    matches!(closed, Some(ConnectionError::ApplicationClosed(close)) if close.error_code == STRANGER)
}

pub(super) fn explain(error: &ConnectionError) -> Reason {
    match error {
        ConnectionError::ApplicationClosed(close) if close.error_code == STRANGER => {
            "it does not have this node on its roster; there, run `mnemo peer add` with this node's card"
                .into()
        }
        ConnectionError::ApplicationClosed(close) => {
            format!("it closed the connection: {}", printable(&String::from_utf8_lossy(&close.reason)))
        }
        ConnectionError::ConnectionClosed(close)
            if close.error_code == TransportErrorCode::CONNECTION_REFUSED =>
        {
            "it is stopping, or too busy to answer".into()
        }
        ConnectionError::TransportError(error)
            if error.code == TransportErrorCode::crypto(tls::ACCESS_DENIED) =>
        {
            "a different node answers at its address".into()
        }
        ConnectionError::TimedOut => "it stopped answering".into(),
        other => printable(&other.to_string()),
    }
}

/// What a peer said, fit for a log.
pub(super) fn printable(said: &str) -> String {
    said.chars().filter(|c| !c.is_control()).take(300).collect()
}

async fn converse(shared: &Arc<Shared>, connection: &Connection, peer: NodeId) -> Result<Infallible, Reason> {
    // A client whose key was refused still sees its handshake succeed, so only a reply counts as connected.
    let greeted = tokio::time::timeout(GREETING_TIMEOUT, greet(shared, connection)).await;
    let (send, receive, (instance, their_ms)) = greeted.map_err(|_| "it sent no greeting")??;
    let link = Arc::new(Mutex::new(Link::new(shared.id(), peer)));
    let line = Line {
        peer,
        connection: connection.clone(),
        instance,
        link,
        clock_ahead_ms: their_ms.saturating_sub(super::now_ms()),
    };
    shared.connected(&line).await?;

    let handled = Notify::new();
    // Reading never waits for writing, or two nodes with much to say would block each other.
    tokio::select! {
        ended = read_frames(receive, &line, &handled, shared) => ended,
        ended = write_frames(send, &line, &handled, shared) => ended,
        never = shared.watch_for_twin(&line) => match never {},
    }
}

async fn greet(
    shared: &Shared,
    connection: &Connection,
) -> Result<(SendStream, RecvStream, (u64, i64)), Reason> {
    let stream =
        if connection.side().is_client() { connection.open_bi().await } else { connection.accept_bi().await };
    let (mut send, mut receive) = stream.map_err(text)?;
    send.write_all(&wire::greeting(shared.instance, super::now_ms())).await.map_err(text)?;
    let mut greeting = [0; wire::GREETING_BYTES];
    receive.read_exact(&mut greeting).await.map_err(text)?;
    Ok((send, receive, wire::read_greeting(&greeting).map_err(text)?))
}

async fn read_frames(
    mut stream: RecvStream,
    line: &Line,
    handled: &Notify,
    shared: &Shared,
) -> Result<Infallible, Reason> {
    loop {
        let mut header = [0; 4];
        stream.read_exact(&mut header).await.map_err(text)?;
        let length = Frame::length(header).map_err(text)?;
        // The buffer grows with what arrives, not with what the header claims.
        let mut bytes = Vec::new();
        (&mut stream).take(length as u64).read_to_end(&mut bytes).await.map_err(text)?;
        let link = line.link.clone();
        let outlook = blocking(move || {
            let frame = Frame::decode(&bytes).map_err(text)?;
            link.lock().handle(frame).map_err(text)
        });
        if let Some(outlook) = outlook.await? {
            shared.heard(line.peer, outlook);
        }
        handled.notify_one();
    }
}

async fn write_frames(
    mut stream: SendStream,
    line: &Line,
    handled: &Notify,
    shared: &Shared,
) -> Result<Infallible, Reason> {
    let [mut commits, mut rosters, mut links] =
        [&shared.commits, &shared.rosters, &shared.links].map(|it| it.subscribe());
    let mut has_news = true;
    loop {
        commits.mark_unchanged();
        let news = std::mem::take(&mut has_news).then(|| (shared.replicas(), shared.outlook_for(line)));
        let link = line.link.clone();
        let bytes = blocking(move || {
            let mut link = link.lock();
            if let Some((replicas, outlook)) = news {
                link.share(&replicas).map_err(text)?;
                link.tell(&outlook);
            }
            let frame = link.poll().map_err(text)?;
            drop(link);
            Ok(frame.map(|frame| frame.encode()))
        });
        match bytes.await? {
            Some(bytes) => {
                // A removed node is cut off even if it has stopped reading.
                let removed = async {
                    while shared.is_member(line.peer) {
                        _ = rosters.changed().await;
                        has_news = true;
                    }
                };
                tokio::select! {
                    written = stream.write_chunk(bytes.into()) => written.map_err(text)?,
                    () = removed => return Err(text(crate::LinkError::Removed)),
                }
            }
            None => tokio::select! {
                () = handled.notified() => {}
                _ = commits.changed() => {}
                _ = rosters.changed() => has_news = true,
                _ = links.changed() => has_news = true,
            },
        }
    }
}
