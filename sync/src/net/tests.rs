//! Callers that break the protocol over real QUIC, on loopback.

use std::sync::Arc;
use std::time::Duration;

use mnemo_crypto::{Card, NodeKey};
use quinn::{Connection, Endpoint};
use tempfile::TempDir;

use super::connection::explain;
use super::tls::{Purpose, Tls};
use super::{Listen, Network};
use crate::protocol::wire;
use crate::{NewRecord, RecordId, Replica, Surroundings, TenantName, Write};

struct Host {
    key: Arc<NodeKey>,
    card: Card,
    replica: Arc<Replica>,
    network: Network,
    _dir: TempDir,
}

impl Host {
    fn new() -> Self {
        let (dir, key) = (TempDir::new().unwrap(), Arc::new(NodeKey::generate()));
        let card = Card::new(&key, "host").unwrap();
        let replica =
            Replica::open(&dir.path().join("db"), TenantName::shared(), key.id(), Surroundings::system());
        let (replica, network) =
            (Arc::new(replica.unwrap()), Network::new(key.clone(), card.clone(), dir.path()).unwrap());
        network.add(replica.clone()).unwrap();
        Self { key, card, replica, network, _dir: dir }
    }

    fn admit(&self, other: &Self) {
        self.replica.admit(&self.key, &self.card, &other.card).unwrap();
    }

    async fn run(&self) -> std::net::SocketAddr {
        let (network, listen) =
            (self.network.clone(), Listen { address: "127.0.0.1:0".parse().unwrap(), discovery: false });
        tokio::spawn(async move { network.run(listen, std::future::pending()).await });
        until(|| self.network.listening().is_some()).await;
        self.network.listening().unwrap().unwrap()
    }

    async fn call(&self, host: &Self, purpose: Purpose) -> Connection {
        let (config, address) =
            (Tls::new(&self.key).client(host.key.id(), purpose), host.network.listening());
        let endpoint = Endpoint::client("127.0.0.1:0".parse().unwrap()).unwrap();
        endpoint.connect_with(config, address.unwrap().unwrap(), "mnemo").unwrap().await.unwrap()
    }
}

async fn until(holds: impl Fn() -> bool) {
    let wait = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), wait).await.unwrap();
}

/// Sends `bytes` and ends the stream. Returns what came back, and why the connection ended.
async fn provoke(connection: Connection, bytes: &[u8]) -> (Vec<u8>, String) {
    let mut answer = Vec::new();
    if let Ok((mut send, mut receive)) = connection.open_bi().await {
        _ = send.write_all(bytes).await;
        _ = send.finish();
        if tokio::io::AsyncReadExt::read_to_end(&mut receive, &mut answer).await.is_ok()
            && answer.starts_with(b"{")
        {
            connection.close(0u8.into(), b"");
        }
    }
    (answer, explain(&connection.closed().await))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bad_caller_loses_its_own_connection_and_nothing_else_happens() {
    let [host, friend, rogue, stranger] = [(); 4].map(|()| Host::new());
    [&friend, &rogue].into_iter().for_each(|member| host.admit(member));
    friend.admit(&host);
    friend.network.set_address(host.key.id(), host.run().await.to_string().parse().unwrap()).unwrap();
    friend.run().await;
    until(|| friend.replica.digest() == host.replica.digest()).await;
    let (digest, received) = (host.replica.digest(), friend.network.peer(host.key.id()).bytes_received);

    let framed = |body: &[u8]| [&wire::greeting(1, 0)[..], &(body.len() as u32).to_be_bytes(), body].concat();
    let bomb = [&[1][..], &zstd::bulk::compress(&vec![0; 64 << 20], 1).unwrap()].concat();
    let empty_bodies = [&[0][..], &[0; 16], &[2, 0, 0xff, 0xff, 0x7f], &vec![0; 2 << 20]].concat();
    let cases = [
        (b"GET / HTTP/1.1\r\nHost: a\r\n\r\n".to_vec(), "malformed"),
        (b"mnemo\0\0\x09instanceand time".to_vec(), "upgrade"),
        (framed(&[0xab; 999]), "malformed"),
        (framed(&[0; 999])[..500].to_vec(), "closed"),
        ([wire::greeting(1, 0), vec![0xff; 4]].concat(), "larger than 32 MiB"),
        (framed(&bomb), "larger than 32 MiB"),
        (framed(&empty_bodies), "malformed"),
        (framed(&[&[0][..], &[7; 16], &[3, 0]].concat()), "broke the sync protocol"),
    ];
    for (bytes, cause) in &cases {
        let (_, reason) = provoke(rogue.call(&host, Purpose::Sync).await, bytes).await;
        assert!(reason.contains(cause), "{cause}: {reason}");
        let (answer, reason) = provoke(stranger.call(&host, Purpose::Sync).await, bytes).await;
        assert!(answer.is_empty() && reason.contains("roster"), "{reason}");
        let (answer, _) = provoke(stranger.call(&host, Purpose::Knock).await, bytes).await;
        assert!(answer.is_empty() || answer.starts_with(b"{\"refused\""));
    }
    for request in [r#""instance""#, r#"{"vouch": [["shared", []]]}"#, r#"{"vouch": [["other", []]]}"#] {
        let (answer, _) = provoke(stranger.call(&host, Purpose::Knock).await, request.as_bytes()).await;
        assert_eq!(answer, br#"{"refused":"this node is not on its roster"}"#);
    }

    assert_eq!(host.replica.digest(), digest);
    let record = NewRecord { id: RecordId::from(1), kind: "note", payload: vec![1], sources: Vec::new() };
    host.replica.append(vec![Write::Put(record)]).unwrap();
    until(|| friend.replica.get(RecordId::from(1)).unwrap().is_some()).await;
    assert!(friend.network.peer(host.key.id()).bytes_received > received);
}
