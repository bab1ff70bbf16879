//! Where peers may be found. Addresses grant nothing, and differ with the viewpoint, so they stay on
//! this node.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};

use mnemo_crypto::NodeId;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

/// Why the address book could not be read or changed.
#[derive(Debug, thiserror::Error)]
pub enum AddressError {
    /// The text is not an address.
    #[error("`{0}` is not an address; write HOST or HOST:PORT, such as desk.local:50003")]
    Malformed(String),
    /// The file could not be read or written.
    #[error("cannot use {}: {cause}", path.display())]
    File {
        /// The address book's file.
        path: PathBuf,
        /// What went wrong.
        cause: io::Error,
    },
}

/// What this node knows of how to reach one peer.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Contact {
    /// The `host:port` that the owner gave.
    pub address: Option<String>,
    /// Where the peer last was. A node dials from the port that it listens on, so this can be dialled.
    pub last_address: Option<SocketAddr>,
    /// When the peer was last connected, in Unix milliseconds.
    pub last_seen: Option<i64>,
}

/// Every peer's [`Contact`], kept in a JSON file.
pub struct AddressBook {
    path: PathBuf,
    contacts: Mutex<BTreeMap<NodeId, Contact>>,
}

impl AddressBook {
    /// The UDP port on which nodes listen unless told otherwise.
    pub const DEFAULT_PORT: u16 = 50003;

    /// Reads the file at `path`, which need not exist.
    pub fn open(path: PathBuf) -> Result<Self, AddressError> {
        let contacts = match std::fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(BTreeMap::new()),
            read => read.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)),
        };
        let contacts = contacts.map_err(|cause| AddressError::File { path: path.clone(), cause })?;
        Ok(Self { path, contacts: Mutex::new(contacts) })
    }

    /// `text` as `host:port`, with the default port if it names none.
    pub fn parse(text: &str) -> Result<String, AddressError> {
        let text = text.trim();
        let bare_ip =
            text.trim_matches(['[', ']']).parse::<IpAddr>().map(|ip| (ip, Self::DEFAULT_PORT).into());
        if let Ok(address) = text.parse::<SocketAddr>().or(bare_ip) {
            return Ok(address.to_string());
        }
        let (host, port) =
            text.split_once(':').map_or((text, Ok(Self::DEFAULT_PORT)), |(host, port)| (host, port.parse()));
        let is_name = !host.is_empty() && host.chars().all(|c| c.is_alphanumeric() || ".-_".contains(c));
        port.ok()
            .filter(|_| is_name)
            .map(|port| format!("{host}:{port}"))
            .ok_or(AddressError::Malformed(text.into()))
    }

    /// What is known of `peer`.
    pub fn contact(&self, peer: NodeId) -> Contact {
        self.contacts.lock().get(&peer).cloned().unwrap_or_default()
    }

    /// Changes what is known of `peer`, and saves the file.
    pub fn update(&self, peer: NodeId, change: impl FnOnce(&mut Contact)) -> Result<(), AddressError> {
        let mut contacts = self.contacts.lock();
        change(contacts.entry(peer).or_default());
        let save = || {
            let mut file = tempfile::NamedTempFile::new_in(self.path.parent().unwrap_or(Path::new(".")))?;
            file.write_all(&serde_json::to_vec_pretty(&*contacts)?)?;
            file.as_file().sync_all()?;
            file.persist(&self.path)?;
            Ok(())
        };
        save().map_err(|cause| AddressError::File { path: self.path.clone(), cause })
    }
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
            assert_eq!(AddressBook::parse(given).unwrap(), full);
        }
        for bad in ["", "http://desk:1", "desk:port", "desk:70000", "a b"] {
            assert!(AddressBook::parse(bad).is_err(), "{bad}");
        }
    }
}
