//! Who may call a node, and what a hostile request can cost it.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::support::{Home, Node, Rest};

#[test]
fn only_health_answers_without_the_token_and_it_names_nobody() {
    let node = Node::new();
    node.save_with(json!({"summary": "private", "agent_id": "claude"}));
    let (stranger, token) = (Rest::at(&node.address), node.home.run(&["token", "show"]));
    assert!(!stranger.get("/health").to_string().contains("claude"));
    for caller in [stranger.clone(), stranger.with("x-api-key", &token[1..])] {
        for path in ["/status", "/memories", "/facts", "/export", "/peers"] {
            let (status, answer) = caller.call("GET", path, Value::Null);
            assert!(status == 401 && answer.as_str().unwrap().contains("mnemo token show"), "{path}");
        }
    }
    assert_eq!(stranger.with("authorization", &format!("Bearer {token}")).recall("private"), ["private"]);
}

#[cfg(unix)]
#[test]
fn the_home_is_for_its_owner_alone() {
    use std::os::unix::fs::PermissionsExt;
    let node = Node::new();
    for (path, mode) in [("", 0o700), ("tenants", 0o700), ("token", 0o600), ("node.key", 0o600)] {
        assert_eq!(node.home.dir.join(path).metadata().unwrap().permissions().mode() & 0o777, mode, "{path}");
    }
}

#[test]
fn a_web_page_cannot_call_the_node() {
    let node = Node::new();
    for (header, value) in [("origin", "https://evil.example"), ("origin", "null"), ("host", "evil.example")]
    {
        assert_eq!(node.with(header, value).call("GET", "/status", Value::Null).0, 403, "{value}");
    }
    node.with("origin", &format!("http://{}", node.address)).status();
}

#[test]
fn trusting_loopback_opens_the_agent_routes_only() {
    let home = Home::new();
    home.configure("[http]\ntrust_loopback = true");
    let node = Node::on(home);
    let hook = Rest::at(&node.address);
    let id = hook.save("from an old hook");
    assert_eq!(hook.recall("hook"), ["from an old hook"]);
    assert_eq!(hook.call("DELETE", &format!("/memories/{id}"), Value::Null).0, 401);
    assert_eq!(hook.call("GET", "/export", Value::Null).0, 401);
    assert_eq!(hook.with("x-forwarded-for", "192.0.2.1").call("GET", "/memories", Value::Null).0, 401);
}

#[test]
fn an_endless_chunked_body_is_refused_and_holds_up_nobody() {
    let node = Node::new();
    let mut stream = TcpStream::connect(&node.address).unwrap();
    let token = node.home.run(&["token", "show"]);
    write!(
        stream,
        "POST /writeback HTTP/1.1\r\nHost: localhost\r\nX-API-KEY: {token}\r\nTransfer-Encoding: chunked\r\n\r\n"
    )
    .unwrap();
    for megabyte in 0..17 {
        stream.write_all(format!("100000\r\n{}\r\n", " ".repeat(1 << 20)).as_bytes()).unwrap();
        node.save(&format!("saved meanwhile, at {megabyte}"));
    }
    let mut status_line = [0; 12];
    stream.read_exact(&mut status_line).unwrap();
    assert_eq!(&status_line, b"HTTP/1.1 413");
}
