//! Nodes that sync over loopback.

use std::thread::sleep;
use std::time::Duration;

use serde_json::Value;

use crate::report::{Times, figure, millis};
use crate::support::{Home, Node, eventually, invite};

const PUSHES: usize = 200;
const CROWD: usize = 20;
const IDLE: Duration = Duration::from_secs(20);

pub fn push(a: &Node) {
    let b = Node::on(Home::new().with_real_model());
    invite(a, &b);
    b.await_vectors();
    let time = |what: &str, has_arrived: &dyn Fn(&str, &str) -> bool| {
        let push = |n: usize| {
            // Each save starts from rest, as an agent's does.
            sleep(Duration::from_millis(30));
            let text = format!("Parcel zq{}x{n} has arrived", what.len());
            millis(|| {
                let id = a.save(&text);
                while !has_arrived(&id, &text) {}
            })
        };
        Times::new((0..PUSHES).map(push).collect())
            .print(&format!("Save on one node, until {what} on another"));
    };
    time("held", &|id, _| b.call("GET", &format!("/memories/{id}"), Value::Null).0 == 200);
    time("recalled", &|_, text| b.recall(text).iter().any(|found| found == text));
}

pub fn first_sync(a: &Node) {
    assert_eq!(a.count("unembedded"), 0);
    let newcomer = || Node::on(without_model_files());
    let join = |b: &Node| b.home.run(&["join", &a.home.run(&["invite"])]);
    let await_count = |b: &Node, count| {
        while b.count("memories") < count {
            sleep(Duration::from_millis(50));
        }
    };
    let (total, received) = (a.count("memories"), |b: &Node| {
        let peers = b.status()["peers"].take();
        peers.as_array().unwrap().iter().map(|peer| peer["bytes_received"].as_u64().unwrap()).sum::<u64>()
    });

    let b = newcomer();
    let time = millis(|| {
        join(&b);
        await_count(&b, total);
    });
    assert_eq!(b.count("unembedded"), 0);
    figure(
        "First sync, until all is searchable",
        format!("{:.1} s, in {:.0} MB", time / 1e3, crate::single::resident_megabytes(&b)),
    );
    let whole = received(&b);
    figure("Received for each memory", format!("{} bytes", whole / total));
    drop(b);

    let mut c = newcomer();
    join(&c);
    await_count(&c, total / 2);
    c.restart();
    await_count(&c, total);
    figure("Received after a kill at half way", format!("{}% of a whole sync", 100 * received(&c) / whole));
}

/// It can embed nothing, though it knows which model's vectors to take.
pub fn without_model_files() -> Home {
    let mut home = Home::new();
    home.env.remove("MNEMO_EMBEDDER");
    home
}

pub fn crowd() {
    let nodes: Vec<_> = (0..CROWD).map(|_| Node::new()).collect();
    nodes.windows(2).for_each(|pair| invite(&pair[0], &pair[1]));
    let is_meshed =
        |node: &Node| node.status()["peers"].as_array().unwrap().iter().all(|it| it["connected"] == true);
    nodes.iter().for_each(|node| node.agree_with(&nodes[CROWD - 1]));
    eventually("all have met", || nodes.iter().all(is_meshed));
    let time = millis(|| {
        std::thread::scope(|scope| {
            for (number, node) in nodes.iter().enumerate() {
                scope.spawn(move || {
                    (0..10).for_each(|n| _ = node.save(&format!("note {n} of node {number}")))
                });
            }
        });
        nodes
            .iter()
            .for_each(|node| eventually("all arrives", || node.count("memories") == 10 * CROWD as u64));
        nodes.iter().for_each(|node| node.agree_with(&nodes[0]));
    });
    figure(&format!("{CROWD} nodes each save 10 memories, until all agree"), format!("{:.1} s", time / 1e3));

    sleep(Duration::from_secs(6));
    let before = busy_nanos(&nodes[0]);
    sleep(IDLE);
    let share = (busy_nanos(&nodes[0]) - before) / IDLE.as_nanos() as f64;
    figure(&format!("An idle node with {} peers", CROWD - 1), format!("{:.2}% of a core", 100.0 * share));
}

/// Linux only.
fn busy_nanos(node: &Node) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", node.pid())).unwrap();
    // The 14th and 15th fields, in hundredths of a second.
    stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap() * 1e7).sum()
}
