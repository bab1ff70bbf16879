//! MCP beside REST, and capture.

use std::io::Write;
use std::time::Instant;

use serde_json::json;

use crate::corpus::Corpus;
use crate::report::{Times, figure, millis};
use crate::support::{Home, Mcp, Node};

const LAUNCHES: usize = 30;
const TRANSCRIPT_BYTES: u64 = 300 << 20;

pub fn mcp(node: &Node, corpus: &Corpus) {
    let handshakes = (0..LAUNCHES).map(|_| {
        let began = Instant::now();
        let _mcp = Mcp::of(&node.home, "default", &[]);
        began.elapsed().as_secs_f64() * 1e3
    });
    Times::new(handshakes.collect()).print("MCP: launch until the handshake is answered");

    let (mut mcp, mut extra) = (Mcp::of(&node.home, "default", &[]), Vec::new());
    let ask = |question: &String| {
        let rest = millis(|| {
            _ = node.post(
                "/context",
                json!({"prompt": format!("So {question}"), "max_results": 10, "agent_id": "default"}),
            )
        });
        let tool = millis(|| {
            _ = mcp.call("mnemo_recall", json!({"query": format!("Now {question}"), "max_results": 10}))
        });
        extra.push(tool - rest);
        tool
    };
    Times::new(corpus.questions.iter().map(ask).collect()).print("Recall, MCP");
    Times::new(extra).print("Recall, MCP less REST");
    let save = |number| {
        _ = mcp
            .call("mnemo_save", json!({"summary": format!("{number} {}", corpus.memory(number)["summary"])}))
    };
    Times::of(0..200, save).print("Save, MCP");
    node.await_vectors();
    Times::of(0..1000, |n| {
        _ = mcp.call("mnemo_fact_get", json!({"entity": format!("host{n}"), "attribute": "port"}))
    })
    .print("Fact lookup, MCP");
}

/// Each round is a prompt, a reply, and four tool calls with 6 KB of output each, which Claude Code stores twice.
fn transcript(home: &Home, corpus: &Corpus) -> String {
    let path = home.path("transcript.jsonl");
    let (mut file, mut bytes) = (std::io::BufWriter::new(std::fs::File::create(&path).unwrap()), 0);
    let output = corpus.lines(40).chars().take(6000).collect::<String>();
    for round in 0usize.. {
        let said = |offset: usize| corpus.memory(2 * round + offset)["summary"].take();
        let mut records =
            vec![("user", said(0), None), ("assistant", json!([{"type": "text", "text": said(1)}]), None)];
        for call in (0..4).map(|call| format!("{round}-{call}")) {
            records.push(("assistant", json!([{"type": "tool_use", "id": call, "name": "Bash", "input": {"command": format!("cat src/file{call}.rs")}}]), None));
            records.push((
                "user",
                json!([{"type": "tool_result", "tool_use_id": call, "content": output}]),
                Some(&output),
            ));
        }
        for (number, (kind, content, result)) in records.into_iter().enumerate() {
            let record = json!({
                "type": kind, "sessionId": format!("s{}", round / 50), "cwd": "/work/shop", "uuid": format!("{round}-{number}"),
                "timestamp": "2026-01-01T00:00:00Z", "message": {"content": content}, "toolUseResult": result,
            });
            let line = format!("{record}\n");
            file.write_all(line.as_bytes()).unwrap();
            bytes += line.len() as u64;
        }
        if bytes >= TRANSCRIPT_BYTES {
            break;
        }
    }
    file.flush().unwrap();
    path
}

pub fn backfill(node: &Node, corpus: &Corpus) {
    let path = transcript(&node.home, corpus);
    std::thread::scope(|scope| {
        let watch = scope.spawn(|| millis(|| _ = node.home.run(&["watch", "--backfill", "--once", &path])));
        let questions = corpus.questions.iter().take_while(|_| !watch.is_finished());
        let ask = |question| {
            std::thread::sleep(std::time::Duration::from_millis(20));
            millis(|| _ = node.recall(&format!("Meanwhile {question}")))
        };
        let recalls = Times::new(questions.map(ask).collect());
        figure(
            "Backfill of a 300 MiB transcript",
            format!("{:.0} MB a second", TRANSCRIPT_BYTES as f64 / 1e3 / watch.join().unwrap()),
        );
        recalls.print("Recall meanwhile, REST");
    });
}
