//! Machines on a switch, as network namespaces. Nothing here can reach the real network.

use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::{Home, Node};

pub struct Lan {
    prefix: String,
    spaces: Vec<String>,
}

fn run(line: &str) {
    let output = Command::new("sh").args(["-c", line]).output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
}

impl Lan {
    pub fn new() -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        let prefix = format!("mnemo-{}-{}", std::process::id(), NEXT.fetch_add(1, Ordering::Relaxed));
        let mut lan = Self { prefix, spaces: Vec::new() };
        lan.add_space("switch");
        for net in [1, 2] {
            lan.on("switch", &format!("ip link add net{net} up type bridge mcast_snooping 0"));
        }
        lan
    }

    fn add_space(&mut self, name: &str) {
        self.spaces.push(format!("{}-{name}", self.prefix));
        run(&format!("ip netns add {}-{name}", self.prefix));
        self.on(name, "ip link set lo up");
    }

    pub fn on(&self, host: &str, command: &str) {
        run(&format!("ip netns exec {}-{host} {command}", self.prefix));
    }

    /// Starts a node with the default sync settings, at 10.77.NET.NUMBER on each of `nets`.
    pub fn node(&mut self, name: &str, number: u8, nets: &[u8]) -> Node {
        self.add_space(name);
        for net in nets {
            self.on(
                name,
                &format!(
                    "ip link add eth{net} up type veth peer name {name}{net} netns {}-switch",
                    self.prefix
                ),
            );
            self.on("switch", &format!("ip link set {name}{net} master net{net} up"));
            self.on(name, &format!("ip address add 10.77.{net}.{number}/24 dev eth{net}"));
        }
        let mut home = Home::named(name);
        home.env.retain(|name, _| !["MNEMO_SYNC", "MNEMO_DISCOVERY"].contains(name));
        home.launcher = ["ip", "netns", "exec", &format!("{}-{name}", self.prefix)].map(str::to_owned).into();
        Node::on(home)
    }

    /// Drops what reaches `host` from the network and matches an nftables expression.
    pub fn block(&self, host: &str, what: &str) {
        let chain = "add table inet f; add chain inet f input { type filter hook input priority 0; }";
        self.on(host, &format!("nft '{chain}; add rule inet f input iif != lo {what} drop'"));
    }

    pub fn unblock(&self, host: &str) {
        self.on(host, "nft flush ruleset");
    }

    pub fn renumber(&self, host: &str, number: u8) {
        self.on(host, "ip address flush dev eth1");
        self.on(host, &format!("ip address add 10.77.1.{number}/24 dev eth1"));
    }
}

impl Drop for Lan {
    fn drop(&mut self) {
        for space in &self.spaces {
            _ = Command::new("ip").args(["netns", "delete", space]).status();
        }
    }
}
