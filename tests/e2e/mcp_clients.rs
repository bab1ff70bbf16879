//! The official MCP clients and tools, which `.ci/run` installs.

use std::process::Command;

use crate::drive::shell;
use crate::support::{Home, Node};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn call_every_tool(runner: &str, script: &str) {
    let node = Node::new();
    let (url, token) =
        (format!("http://{}/mcp", node.address), node.home.run(&["token", "create", "--agent", "web"]));
    std::fs::create_dir(node.home.path("pad")).unwrap();
    node.home.file("pad/index.md", "# Index");
    node.home.run(&["librarian", "index", &node.home.path("pad")]);
    node.home.run(&["librarian", "grant", "shared"]);
    for (target, count) in [(vec![env!("CARGO_BIN_EXE_mnemo")], "33"), (vec![&url, &token], "26")] {
        let mut command = Command::new(runner);
        command.args([script, "calls.json"].map(|name| format!("{ROOT}/tests/clients/{name}"))).args(target);
        command
            .envs(&node.home.env)
            .env("MNEMO_HOME", &node.home.dir)
            .envs(["BRAIN_DIR", "WIKI_DIR"].map(|it| (it, node.home.path("pad"))));
        let output =
            command.env("NODE_PATH", format!("{ROOT}/target/tools/node/node_modules")).output().unwrap();
        assert_eq!(
            String::from_utf8_lossy(&output.stdout).trim(),
            count,
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
}

#[test]
#[ignore = "needs the TypeScript SDK"]
fn the_typescript_client_calls_every_tool_by_both_transports() {
    call_every_tool("node", "every_tool.cjs");
}

#[test]
#[ignore = "needs the Python SDK"]
fn the_python_client_calls_every_tool_by_both_transports() {
    call_every_tool(&format!("{ROOT}/target/tools/py/bin/python"), "every_tool.py");
}

/// Its other scenarios need features that are not offered, or tools that exist only for the suite.
#[test]
#[ignore = "needs the conformance suite"]
fn the_conformance_suite_passes() {
    let home = Home::new();
    home.configure("[http]\ntrust_loopback = true");
    let node = Node::on(home);
    for scenario in
        ["server-initialize", "ping", "tools-list", "server-sse-multiple-streams", "dns-rebinding-protection"]
    {
        let script = r#"cd "$1"; "$2/target/tools/node/node_modules/.bin/conformance" server --url "http://$3/mcp" --scenario "$4" >&2"#;
        shell(script, &[&node.home.path(""), ROOT, &node.address, scenario]);
    }
}

#[test]
#[ignore = "needs mcpb"]
fn the_official_tool_validates_and_packs_the_bundle() {
    let home = Home::new();
    let script = r#"PATH=$1/target/tools/node/node_modules/.bin:$PATH; "$1/deploy/build-mcpb" "$2" "$3" >&2; mcpb unpack "$3" "$3.d" >&2; "$3.d/server/mnemo" --version"#;
    assert!(
        shell(script, &[ROOT, env!("CARGO_BIN_EXE_mnemo"), &home.path("mnemo.mcpb")]).starts_with("mnemo ")
    );
}
