//! What this node remembers of each peer. Addresses grant nothing, and differ with the viewpoint, so
//! they are not replicated.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::TenantName;

/// The UDP port on which nodes listen unless told otherwise.
pub const DEFAULT_PORT: u16 = 50003;

/// Why text is not an address.
#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not an address; write HOST or HOST:PORT, such as desk.local:50003")]
pub struct AddressError(String);

/// A host name or IP address, and a port.
#[derive(Clone, Debug, PartialEq, SerializeDisplay, DeserializeFromStr)]
pub struct Address(String);

/// What this node knows of one peer from earlier connections, and from its owner.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Contact {
    /// The address that the owner gave.
    pub address: Option<Address>,
    /// Where the peer last was. A node dials from the port that it listens on, so this can be dialled.
    pub last_address: Option<SocketAddr>,
    /// When the peer was last connected, in Unix milliseconds.
    pub last_seen: Option<i64>,
    /// How many of this node's items it then held, for each tenant.
    pub(super) confirmed: BTreeMap<TenantName, u64>,
}

impl Address {
    pub(super) async fn resolve(&self) -> Result<Vec<SocketAddr>, String> {
        let found = tokio::net::lookup_host(&self.0).await;
        found.map(Iterator::collect).map_err(|error| format!("cannot look up {self}: {error}"))
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl FromStr for Address {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let text = text.trim();
        let bare_ip = text.trim_matches(['[', ']']).parse::<IpAddr>().map(|ip| (ip, DEFAULT_PORT).into());
        if let Ok(address) = text.parse::<SocketAddr>().or(bare_ip) {
            return Ok(Self(address.to_string()));
        }
        let (host, port) =
            text.split_once(':').map_or((text, Ok(DEFAULT_PORT)), |(host, port)| (host, port.parse()));
        let is_name = !host.is_empty() && host.chars().all(|c| c.is_alphanumeric() || ".-_".contains(c));
        let port = port.ok().filter(|_| is_name).ok_or_else(|| AddressError(text.into()))?;
        Ok(Self(format!("{host}:{port}")))
    }
}

/// A socket that listens on IPv6 shows IPv4 peers in a mapped form, which other nodes cannot dial.
pub(super) fn plain(mut address: SocketAddr) -> SocketAddr {
    address.set_ip(address.ip().to_canonical());
    address
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_get_the_default_port() {
        for (given, full) in [
            ("desk.local", "desk.local:50003"),
            (" desk:7 ", "desk:7"),
            ("127.0.0.2", "127.0.0.2:50003"),
            ("::1", "[::1]:50003"),
            ("[::1]:9", "[::1]:9"),
        ] {
            assert_eq!(given.parse::<Address>().unwrap().to_string(), full);
        }
        for bad in ["", "http://desk:1", "desk:port", "desk:70000", "a b"] {
            assert!(bad.parse::<Address>().is_err(), "{bad}");
        }
    }
}
