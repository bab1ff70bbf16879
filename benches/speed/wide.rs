//! Every route that reads or changes a store, and the commands and tools that do more than call one, at two sizes.

use serde_json::{Value, json};

use crate::corpus::Corpus;
use crate::report::Times;
use crate::support::{Mcp, Node, each};
use crate::synthetic::with_synthetic_vectors;

const ROUNDS: usize = 5;
const ROUTES: &str = "GET /health, GET /status, GET /metrics, GET /openapi.json, POST /context, POST /writeback, GET /memories, GET /memories?tag=none, \
    GET /memories/ID, PATCH /memories/ID, POST /memories/select, POST /facts, GET /facts, GET /facts/host1/port, GET /facts/history/host1/port, \
    GET /facts/contradictions, GET /facts/conflicts, POST /facts/demote, POST /trajectory/save, POST /trajectory/recall, GET /brief, POST /ingest, GET /sessions, \
    GET /sessions/recent, GET /sessions/none/transcript, GET /capture/status, POST /prune, POST /dream, GET /dream/latest, POST /compact, GET /summaries, \
    POST /preflight, GET /duplicates, GET /policy, POST /bus/send, POST /bus/inbox?agent_id=scout, POST /passport/observe, POST /passport/pending, \
    POST /passport/context, GET /passport/profile, GET /passport/audit, GET /vec/status, POST /vec/backfill, GET /peers, GET /tenants, GET /tokens, \
    GET /, GET /ui/memories, GET /ui/facts, GET /ui/dream, GET /ui/fleet, GET /export";
const COMMANDS: &str = "status, health, doctor, test, list, brief, refresh, summary, dream, forget --text nowhere --dry-run, migrate reclassify --dry-run";
const TOOLS: &str = "agent_startup, session_end, mnemo_recall, mnemo_search, mnemo_save, mnemo_history, mnemo_fact_query, mnemo_inbox, passport_get_user_context";

/// Each call's name and median time.
fn times(corpus: &Corpus, size: usize) -> Vec<(String, f64)> {
    let node = Node::on(with_synthetic_vectors(corpus, size));
    (0..size / 100).for_each(|n| _ = node.set_fact(&format!("host{n}"), "port", "5432", "verified"));
    let (id, mut mcp) = (
        each(&node.get("/memories")["memories"], "memory_id").remove(0),
        Mcp::of(&node.home, "default", &[]),
    );
    let mut questions = corpus.questions.iter();
    let mut fields = |is_selection: bool| {
        let text = questions.next().unwrap();
        let evidence = json!({"turn_ref": "1", "excerpt": text});
        let all = json!({
            "prompt": text, "query": text, "summary": text, "response": text, "draft_response": text, "body": text, "to": "scout", "state": "live",
            "entity": "e", "attribute": "a", "value": text, "confidence": "verified", "evidence_source": "e", "reason": "r", "task_type": "t",
            "task_description": text, "steps": [], "outcome": "o", "rating": 4, "days": 9000,
        });
        let observation = json!({"proposed_claim": text, "source_platform": "cli", "source_session_id": "s", "evidence": [evidence, evidence], "tag": "none"});
        if is_selection { observation } else { all }
    };
    let mut time = |name: &str, call: &mut dyn FnMut(Value)| {
        let bodies = Vec::from_iter(
            (0..ROUNDS).map(|_| fields(name.ends_with("observe") || name.ends_with("select"))),
        );
        (name.to_owned(), Times::of(bodies, call).percentile(50))
    };
    let mut all = Vec::new();
    for line in ROUTES.split(", ") {
        let (method, path) = line.split_once(' ').unwrap();
        let mut call = |body| {
            assert!(
                [200, 404].contains(
                    &node
                        .call(
                            method,
                            &path.replace("ID", &id),
                            if method == "GET" { Value::Null } else { body }
                        )
                        .0
                ),
                "{line}"
            )
        };
        all.push(time(line, &mut call));
    }
    all.extend(COMMANDS.split(", ").map(|line| {
        time(&format!("mnemo {line}"), &mut |_| _ = node.home.pipe(&Vec::from_iter(line.split(' ')), ""))
    }));
    all.extend(TOOLS.split(", ").map(|tool| time(tool, &mut |body| _ = mcp.try_call(tool, body))));
    all
}

pub fn survey(corpus: &Corpus, size: usize) {
    println!("| Median at | {size} | {} |", 10 * size);
    for ((name, usual), (_, large)) in times(corpus, size).into_iter().zip(times(corpus, 10 * size)) {
        println!("| `{name}` | {usual:.1} ms | {large:.1} ms |");
    }
}
