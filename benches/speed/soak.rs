//! Three nodes under mixed load, while one after another is killed or cut off.

use std::collections::BTreeSet;
use std::process::Command;
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::corpus::Corpus;
use crate::report::figure;
use crate::single::resident_megabytes;
use crate::support::{Home, Node, files_under, invite};

/// Past this many, each save is followed by a forget, so that memory and disk should be steady.
const KEPT: usize = 1000;
/// Longer than a connection takes to time out.
const ROUND: Duration = Duration::from_secs(15);

fn signal(node: &Node, name: &str) {
    assert!(Command::new("kill").args([name, &node.pid().to_string()]).status().unwrap().success());
}

pub fn run(corpus: &Corpus, length: Duration) {
    let start = |_| {
        let (mut home, free) = (
            Home::new().with_real_model(),
            std::net::UdpSocket::bind("127.0.0.1:0").unwrap().local_addr().unwrap(),
        );
        home.configure("dream.settle_seconds = 5\ndream.upkeep_seconds = 60");
        home.env.insert("MNEMO_SYNC", free.to_string());
        Node::on(home)
    };
    let mut nodes = [0, 1, 2].map(start);
    nodes[1..].iter().for_each(|guest| invite(&nodes[0], guest));
    let (mut rng, began, mut faults) = (StdRng::seed_from_u64(1), Instant::now(), 0);
    let (mut kept, mut forgotten, mut saves) = ([const { Vec::new() }; 3], BTreeSet::new(), 0);
    for quarter in 1..=4 {
        while began.elapsed() < length * quarter / 4 {
            // The first node is never killed, so that its memory shows any leak.
            let (victim, round) = (rng.random_range(0..3), Instant::now());
            let is_killed = victim > 0 && rng.random();
            if is_killed {
                nodes[victim].kill()
            } else {
                signal(&nodes[victim], "-STOP")
            }
            while round.elapsed() < ROUND {
                let at = (victim + rng.random_range(1..3)) % 3;
                let (node, mut memory) = (&nodes[at], corpus.memory(saves));
                (memory["force"], saves) = (json!(true), saves + 1);
                kept[at].push(node.save_with(memory));
                if kept[at].len() > KEPT {
                    let id = kept[at].swap_remove(rng.random_range(0..KEPT));
                    node.forget(&id);
                    forgotten.insert(id);
                }
                node.recall(&corpus.questions[saves % corpus.questions.len()]);
                if saves % 20 == 0 {
                    node.set_fact(
                        &format!("host{}", rng.random_range(0..20)),
                        "port",
                        &saves.to_string(),
                        "verified",
                    );
                }
                std::thread::sleep(Duration::from_millis(40));
            }
            if is_killed {
                nodes[victim].start()
            } else {
                signal(&nodes[victim], "-CONT")
            }
            faults += 1;
        }
        let bytes = files_under(&nodes[0].home.dir)
            .iter()
            .filter_map(|file| Some(file.metadata().ok()?.len()))
            .sum::<u64>();
        figure(
            &format!("Soak, after {saves} saves and {faults} faults"),
            format!("{:.0} MB resident, {:.0} MB on disk", resident_megabytes(&nodes[0]), bytes as f64 / 1e6),
        );
    }
    nodes[1..].iter().for_each(|node| node.agree_with(&nodes[0]));
    let holders = |id: &String| {
        nodes.iter().filter(|node| node.call("GET", &format!("/memories/{id}"), Value::Null).0 == 200).count()
    };
    let (lost, back) = (
        kept.iter().flatten().filter(|id| holders(id) < 3).count(),
        forgotten.iter().filter(|id| holders(id) > 0).count(),
    );
    figure(
        "Lost; forgotten and back",
        format!("{lost} of {}; {back} of {}", saves - forgotten.len(), forgotten.len()),
    );
}
