//! The bus, the librarian and the passport.

use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::corpus::Corpus;
use crate::report::{Times, figure, millis};
use crate::support::{Mcp, Node, invite};

const QUERIES: &str = "license,socket timeout,unicode table,thread pool,parse date,compression level,copyright notice,random number,\
    file descriptor,memory allocation,regular expression,time zone,hash function,command line options,signal handler,http request,\
    floating point,sort order,character encoding,shared library,error message,linked list,network interface,build system";

pub fn bus(corpus: &Corpus) {
    let (a, b) = (Node::new(), Node::new());
    invite(&a, &b);
    let wake = |number| {
        std::thread::scope(|scope| {
            let waiting = scope
                .spawn(|| (b.post("/bus/inbox", json!({"agent_id": "scout", "wait": 60})), Instant::now()).1);
            std::thread::sleep(Duration::from_millis(30));
            let began = Instant::now();
            a.post(
                "/bus/send",
                json!({"from": "forge", "to": "scout", "body": corpus.memory(number)["summary"]}),
            );
            (waiting.join().unwrap() - began).as_secs_f64() * 1e3
        })
    };
    Times::new((0..200).map(wake).collect()).print("Send, until an agent waiting on another node has it");
    let mut mcp = Mcp::of(&a.home, "forge", &[]);
    Times::of(0..100, |n| _ = mcp.call("mnemo_send", json!({"to": "web", "body": format!("Parcel {n}")})))
        .print("Send, MCP");
    Times::of(0..30, |n| _ = a.home.run(&["bus", "send", "--to", "web", &format!("Crate {n}")]))
        .print("Send, CLI");
}

pub fn passport(corpus: &Corpus) {
    let node = Node::new();
    let observe = |n: usize| {
        let evidence =
            [0, 1].map(|turn| json!({"turn_ref": turn, "excerpt": corpus.questions[2 * n + turn]}));
        let body = json!({"proposed_claim": format!("Keeps build {n} on its own branch"), "source_platform": "cli", "source_session_id": "s", "evidence": evidence});
        node.post("/passport/promote", node.post("/passport/observe", body));
    };
    Times::of(0..200, observe).print("Observe and promote, REST");
    let mut mcp = Mcp::of(&node.home, "forge", &[]);
    Times::of(0..100, |_| _ = mcp.call("passport_get_user_context", json!({})))
        .print("Context of 200 claims, MCP");
}

pub fn librarian(tree: &Path) {
    let (node, tree) = (Node::new(), tree.to_str().unwrap());
    // The first pass only fills the system's file cache.
    let files = node.home.json(&["librarian", "index", tree])["files"].take();
    let time = |args: &[&str]| format!("{:.2} s", millis(|| _ = node.home.run(args)) / 1e3);
    figure(&format!("`librarian index`, {files} files"), time(&["librarian", "index", "--full"]));
    figure("The same, unchanged", time(&["librarian", "index"]));
    figure(
        "Size of the index",
        format!("{} MB", node.home.dir.join("librarian.db").metadata().unwrap().len() / 1_000_000),
    );
    node.home.run(&["librarian", "grant", "shared"]);
    let mut mcp = Mcp::of(&node.home, "forge", &[]);
    Times::of(QUERIES.split(','), |query| _ = node.home.run(&["librarian", "find", query]))
        .print("`librarian find`, the whole command");
    Times::of(QUERIES.split(','), |query| {
        _ = mcp.call("file_find", json!({"query": format!("{query} test")}))
    })
    .print("`file_find`, MCP");
}
