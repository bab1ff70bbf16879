//! Runs a node: REST, sync and chores, until it is told to stop.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::serve::ListenerExt;
use mnemo_sync::Listen;
use tokio::net::TcpListener;
use tokio::sync::watch;

use crate::node::chores::Chores;
use crate::node::{Ending, Node};

/// How long requests under way may take to finish once the node is stopping.
const GRACE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy)]
pub struct Addresses {
    pub http: SocketAddr,
    pub sync: Listen,
}

/// If the node has asked to be opened again, returns where it was serving.
pub fn serve(node: Node, addresses: Addresses) -> Result<Option<Addresses>> {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().max_blocking_threads(128).enable_all().build()?;
    let node = Arc::new(node);
    let served = runtime.block_on(run(&node, addresses));
    runtime.shutdown_timeout(GRACE);
    served
}

async fn run(node: &Arc<Node>, Addresses { http, sync }: Addresses) -> Result<Option<Addresses>> {
    let signal = stop_signal()?;
    let listener = TcpListener::bind(http).await.map_err(|error| {
        anyhow::anyhow!("cannot listen on {http}: {error}; stop the program that has it, or give --http ADDR")
    })?;
    let address = *node.http_address.get_or_init(|| listener.local_addr().unwrap_or(http));
    let _chores = Chores::start(node);
    for tenant in node.tenants() {
        tenant.index()?;
        tenant.facts()?;
    }
    node.tenure.announce(reachable(address))?;
    tracing::info!(
        "serving {} at http://{address}; `mnemo token show` prints the token",
        node.home.dir.display()
    );

    let (stop, stopped) = watch::channel(());
    let until_stopped = || {
        let mut stopped = stopped.clone();
        async move { _ = stopped.changed().await }
    };
    let app = super::router(node.clone()).into_make_service_with_connect_info::<SocketAddr>();
    let rest = axum::serve(listener.tap_io(|stream| _ = stream.set_nodelay(true)), app);
    let rest = tokio::spawn(rest.with_graceful_shutdown(until_stopped()).into_future());
    let mut endings = node.ending.subscribe();
    let stopping = async {
        let again = tokio::select! {
            () = signal => None,
            ending = endings.wait_for(Option::is_some) => {
                ending.is_ok_and(|it| *it == Some(Ending::Restart)).then_some(Addresses { http: address, sync })
            }
        };
        node.tenure.withdraw();
        node.minds.close();
        stop.send_replace(());
        again
    };
    let (again, ()) = tokio::join!(stopping, node.network.run(sync, until_stopped()));
    _ = tokio::time::timeout(GRACE, rest).await;
    tracing::info!("stopped");
    Ok(again)
}

/// Where a program on this machine reaches a listener.
fn reachable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    address
}

#[cfg(unix)]
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let listen = |kind| signal(kind).context("cannot listen for signals");
    let (mut interrupt, mut terminate) = (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c().context("cannot listen for signals")?;
    Ok(async move { _ = interrupt.recv().await })
}
