//! `mnemo mcp`, spoken to as a host would.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use super::Home;

pub struct Mcp {
    process: Child,
    output: BufReader<ChildStdout>,
    pub greeting: Value,
}

impl Mcp {
    pub fn of(home: &Home, agent: &str, env: &[(&str, &str)]) -> Self {
        Self::start(home.command(&["mcp"]).env("MNEMO_AGENT_ID", agent).envs(env.iter().copied()))
    }

    pub fn start(command: &mut Command) -> Self {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut mcp =
            Self { output: BufReader::new(process.stdout.take().unwrap()), process, greeting: Value::Null };
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        mcp.greeting = mcp.request("initialize", hello)["result"].take();
        mcp.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        mcp
    }

    fn send(&mut self, message: Value) {
        self.process.stdin.as_ref().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    /// Anything on standard output that is not the answer fails the test.
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    pub fn try_call(&mut self, tool: &str, arguments: Value) -> Result<String, String> {
        let answer = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        let text = answer["result"]["content"][0]["text"].as_str().ok_or(answer.to_string())?.to_owned();
        if answer["result"]["isError"] == true { Err(text) } else { Ok(text) }
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> String {
        self.try_call(tool, arguments).unwrap()
    }

    /// As when the host dies.
    pub fn hang_up(mut self) {
        drop(self.process.stdin.take());
        assert!(self.process.wait().unwrap().success());
    }
}

impl Drop for Mcp {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
