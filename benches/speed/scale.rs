//! Large stores, many writers and many tenants.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use crate::corpus::Corpus;
use crate::fleet::first_sync;
use crate::report::{Times, figure, millis};
use crate::single::{SAVES, resident_megabytes};
use crate::support::{Home, Node, each, eventually};
use crate::synthetic::with_synthetic_vectors;

const WRITERS: usize = 16;
const WRITES: usize = 1000;
const TENANTS: usize = 200;
const COMPARED: usize = 200;

fn ids(node: &Node, request: Value) -> Vec<String> {
    each(&node.post("/context", request)["chunks"], "memory_id")
}

pub fn store(corpus: &Corpus, size: usize) {
    let mut node = Node::on(with_synthetic_vectors(corpus, size));
    let start = |node: &mut Node, what: &str| {
        node.kill();
        let time = millis(|| {
            node.start();
            node.recall("the first question");
        });
        figure(what, format!("{:.2} s", time / 1e3));
    };
    start(&mut node, &format!("**{size} memories**: start to first answer, with no saved index"));
    let saved = node.home.dir.join("tenants/shared/replica.checkpoints");
    eventually("the index is saved", || saved.read_dir().into_iter().flatten().next().is_some());
    // It waits until the index has been written.
    node.save("The quokka is behind the boiler");
    figure("Resident memory, with no saved index", format!("{:.0} MB", resident_megabytes(&node)));
    start(&mut node, "Start to first answer");
    Times::of(&corpus.questions, |it| _ = ids(&node, json!({"prompt": it, "max_results": 10})))
        .print("Recall, REST");
    let filtered = |it| {
        _ = ids(
            &node,
            json!({"prompt": format!("And {it}"), "max_results": 10, "since": "2023-06-01", "agent_id": "default"}),
        )
    };
    Times::of(&corpus.questions, filtered).print("Recall by agent and date, REST");
    let agreement = |it: &String| {
        let [quick, exact] =
            [false, true].map(|exact| ids(&node, json!({"prompt": it, "max_results": 10, "exact": exact})));
        exact.iter().filter(|id| quick.contains(id)).count() as f64 / exact.len() as f64
    };
    let resident = resident_megabytes(&node);
    let share = corpus
        .questions
        .iter()
        .step_by(corpus.questions.len() / COMPARED)
        .take(COMPARED)
        .map(agreement)
        .sum::<f64>()
        / COMPARED as f64;
    figure("Share of the exact top 10", format!("{:.1}%", 100.0 * share));
    figure("Resident memory", format!("{resident:.0} MB"));
    Times::of(size..size + SAVES, |number| _ = node.save_with(corpus.memory(number))).print("Save, REST");

    let id = ids(&node, json!({"prompt": "quokka"})).remove(0);
    let forget = millis(|| node.forget(&id));
    let search = std::process::Command::new("grep").args(["-rqa", "quokka"]).arg(&node.home.dir).status();
    assert!(node.recall("quokka").iter().all(|text| !text.contains("quokka")) && !search.unwrap().success());
    figure("Forget, until hidden and off the disk", format!("{forget:.0} ms"));
    let old = each(&node.get("/memories?limit=1&until=2023-06-01")["memories"], "memory_id").remove(0);
    figure("The same, with the saved index", format!("{:.0} ms", millis(|| node.forget(&old))));
    node.await_vectors();
    first_sync(&node);
}

pub fn writers(node: &Node, corpus: &Corpus) {
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let reading = scope.spawn(|| {
            let questions = corpus.questions.iter().take_while(|_| !is_done.load(Ordering::Relaxed));
            let ask = |it| {
                std::thread::sleep(Duration::from_millis(10));
                millis(|| _ = node.recall(&format!("Amid writes: {it}")))
            };
            Times::new(questions.map(ask).collect())
        });
        let write = |writer: usize| {
            let (client, first) = (node.with("user-agent", "writer"), 2_000_000 + writer * WRITES);
            let bodies = Vec::from_iter((first..first + WRITES).map(|number| corpus.memory(number)));
            move || bodies.into_iter().for_each(|body| _ = client.save_with(body))
        };
        let work = Vec::from_iter((0..WRITERS).map(write));
        let time = millis(|| std::thread::scope(|scope| work.into_iter().for_each(|it| _ = scope.spawn(it))));
        is_done.store(true, Ordering::Relaxed);
        figure(
            &format!("Durable saves, {WRITERS} clients"),
            format!("{:.0} a second", (WRITERS * WRITES) as f64 * 1e3 / time),
        );
        reading.join().unwrap().print("Recall meanwhile, REST");
    });
}

pub fn tenants(corpus: &Corpus) {
    let mut node = Node::on(Home::new());
    let before = resident_megabytes(&node);
    node.home.run(&["tenant", "mode", "isolated"]);
    for number in 0..20 * TENANTS {
        node.save_with(json!({"summary": corpus.memory(number)["summary"], "agent_id": format!("agent{}", number % TENANTS)}));
    }
    let cost = |node: &Node| format!("{:.2} MB", (resident_megabytes(node) - before) / TENANTS as f64);
    figure(&format!("Each of {TENANTS} tenants, after 20 saves"), cost(&node));
    node.restart();
    std::thread::sleep(Duration::from_secs(3));
    figure("The same, after a restart", cost(&node));
}
