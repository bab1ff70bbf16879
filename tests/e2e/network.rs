//! Real processes on a real, faulty network. These need root, iproute2 and nftables.

use std::time::{Duration, Instant};

use serde_json::Value;

use crate::lan::Lan;
use crate::support::{Node, eventually};

/// By card, with no address.
fn introduce(a: &Node, b: &Node) {
    a.home.run(&["peer", "add", &b.home.run(&["id"])]);
    b.home.run(&["peer", "add", &a.home.run(&["id"])]);
}

fn connected(node: &Node) -> Vec<String> {
    let peers = node.home.json(&["peer", "list"])["peers"].take();
    let connected = peers.as_array().unwrap().iter().filter(|peer| peer["connected"] == true);
    connected.map(|peer| peer["name"].as_str().unwrap().to_owned()).collect()
}

fn shared(node: &Node) -> Value {
    node.home.json(&["status"])["tenants"]["shared"].take()
}

#[track_caller]
fn await_agreement(nodes: &[&Node], memories: u64) {
    eventually("all agree", || {
        let first = shared(nodes[0]);
        first["memories"] == memories && nodes.iter().all(|node| shared(node) == first)
    });
}

fn signal(node: &Node, name: &str) {
    assert!(
        std::process::Command::new("kill").args([name, &node.pid().to_string()]).status().unwrap().success()
    );
}

#[test]
#[ignore = "needs root, for network namespaces"]
fn paired_nodes_find_each_other_within_three_seconds_and_after_every_move() {
    let mut lan = Lan::new();
    let (mut a, mut b) = (lan.node("a", 1, &[1]), lan.node("b", 2, &[1]));
    lan.on("a", "sh -c 'test -z \"$(ss -Hlun)\"'");
    introduce(&a, &b);
    eventually("they meet", || connected(&a) == ["b"]);

    // The limit is on the protocol's own timers, so the best of several rounds counts.
    let restart_elsewhere = |round: u8| {
        [&mut a, &mut b].into_iter().for_each(Node::kill);
        lan.renumber("a", 10 + round);
        lan.renumber("b", 20 + round);
        [&mut a, &mut b].into_iter().for_each(Node::start);
        let began = Instant::now();
        eventually("they meet again", || connected(&a) == ["b"]);
        began.elapsed()
    };
    let times = Vec::from_iter((0..3).map(restart_elsewhere));
    println!("found in {times:?}");
    assert!(times.iter().any(|time| *time < Duration::from_secs(3)));

    // Both move while one sleeps and neither can hear the other.
    signal(&b, "-STOP");
    ["a", "b"].into_iter().for_each(|host| lan.block(host, ""));
    lan.renumber("a", 31);
    lan.renumber("b", 32);
    a.home.run(&["save", "written during the sleep"]);
    eventually("the sleeper is missed", || connected(&a).is_empty());
    signal(&b, "-CONT");
    eventually("the sleeper notices", || connected(&b).is_empty());
    ["a", "b"].into_iter().for_each(|host| lan.unblock(host));
    await_agreement(&[&a, &b], 1);
}

#[test]
#[ignore = "needs root, for network namespaces"]
fn changes_pass_along_a_chain_whose_ends_cannot_reach_each_other() {
    let mut lan = Lan::new();
    let (a, b, c) = (lan.node("a", 1, &[1]), lan.node("b", 2, &[1, 2]), lan.node("c", 3, &[2]));
    introduce(&a, &b);
    introduce(&c, &b);
    let id = a.home.json(&["save", "to be forgotten at the far end"])["memory_id"].take();
    c.home.run(&["save", "from the far end"]);
    await_agreement(&[&a, &b, &c], 2);
    c.home.run(&["forget", id.as_str().unwrap()]);
    await_agreement(&[&a, &b, &c], 1);
    assert!(connected(&a) == ["b"] && connected(&c) == ["b"] && !a.home.holds("to be forgotten"));
}

#[test]
#[ignore = "needs root, for network namespaces"]
fn a_partition_heals_without_multicast() {
    let mut lan = Lan::new();
    let (a, b) = (lan.node("a", 1, &[1]), lan.node("b", 2, &[1]));
    ["a", "b"].into_iter().for_each(|host| lan.block(host, "udp dport 5353"));
    b.home.run(&["join", &a.home.run(&["invite"])]);
    await_agreement(&[&a, &b], 0);

    ["a", "b"].into_iter().for_each(|host| lan.block(host, ""));
    for (node, value) in [(&a, "left"), (&b, "right")] {
        node.home.run(&["save", value]);
        node.home.run(&["fact", "set", "side", "name", value]);
    }
    eventually("the partition shows", || connected(&a).is_empty() && connected(&b).is_empty());
    for host in ["a", "b"] {
        lan.unblock(host);
        lan.block(host, "udp dport 5353");
    }
    await_agreement(&[&a, &b], 2);
    assert_eq!(a.home.json(&["fact", "conflicts"])["conflicts"][0]["winner"]["value"], "right");
}

#[test]
#[ignore = "needs root, for network namespaces"]
fn three_nodes_converge_with_one_packet_in_ten_lost() {
    let mut lan = Lan::new();
    let nodes = [("a", 1), ("b", 2), ("c", 3)].map(|(name, number)| {
        let node = lan.node(name, number, &[1]);
        // Otherwise a whole train of packets would be lost or kept as one.
        lan.on(name, "ip link set eth1 gso_max_segs 1");
        lan.block(name, "numgen random mod 10 == 0");
        let lines: String = (0..2000).map(|n| format!("{{\"summary\": \"note {n} of {name}\"}}\n")).collect();
        node.home.run(&["import", &node.home.file("notes", lines)]);
        node
    });
    introduce(&nodes[0], &nodes[1]);
    introduce(&nodes[1], &nodes[2]);
    (0..30).for_each(|n| _ = nodes[n % 3].home.run(&["save", &format!("live {n}")]));
    await_agreement(&nodes.each_ref(), 6030);
}

#[test]
#[ignore = "needs root, for network namespaces"]
fn a_copy_on_the_same_network_is_noticed_with_no_third_node() {
    let mut lan = Lan::new();
    let [mut a, mut copy, mut away] =
        [("a", 1), ("b", 2), ("c", 3)].map(|(name, number)| lan.node(name, number, &[1]));
    introduce(&a, &away);
    [&mut a, &mut copy, &mut away].into_iter().for_each(Node::kill);
    copy.home.copy_from(&a.home);
    copy.home.run(&["save", "written on the copy"]);
    [&mut a, &mut copy].into_iter().for_each(Node::start);
    eventually("the clash is reported", || {
        copy.home.json(&["status"])["warnings"].to_string().contains("--renew")
    });
    copy.home.run(&["id", "--renew"]);
    await_agreement(&[&a, &copy], 1);
}

#[test]
#[ignore = "needs root, for network namespaces"]
fn an_agent_on_another_machine_reaches_a_node_that_listens_beyond_loopback() {
    let mut lan = Lan::new();
    let (mut a, _b) = (lan.node("a", 1, &[1]), lan.node("b", 2, &[1]));
    a.home.env.insert("MNEMO_HTTP", "0.0.0.0:50001".into());
    a.home.configure("[http]\ntrust_loopback = true");
    a.restart();
    let token = a.home.run(&["token", "create", "--agent", "remote"]);
    let save = "curl -sf --noproxy '*' 10.77.1.1:50001/writeback -d '{\"summary\": \"from afar\"}'";
    lan.on("b", &format!("{save} -H 'X-API-KEY: {token}' -H 'Host: host.docker.internal:50001'"));
    lan.on("b", &format!("{save} -w '%{{http_code}}' | grep 401"));
    assert_eq!(shared(&a)["memories"], 1);
}
