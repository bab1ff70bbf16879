//! The logs of tool calls: their times, and with `MNEMO_DUMP` their redacted content. A failure to log fails no call.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Map, Value, json};

use crate::agent::AgentId;

pub struct Journal {
    agent: AgentId,
    dumps: Option<PathBuf>,
    times: Option<PathBuf>,
}

pub fn dump_dir(home: &Path) -> PathBuf {
    std::env::var_os("MNEMO_DUMP_DIR").map_or(home.join("dumps"), PathBuf::from)
}

impl Journal {
    pub fn from_env(home: &Path, agent: AgentId) -> Self {
        let is_on = |variable, usual| crate::input::switch(variable).unwrap_or(usual);
        let times = std::env::var_os("MNEMO_LATENCY_DIR").map_or(home.join("latency"), PathBuf::from);
        Self {
            agent,
            dumps: is_on("MNEMO_DUMP", false).then(|| dump_dir(home)),
            times: is_on("MNEMO_LATENCY", true).then_some(times),
        }
    }

    pub(super) fn keeps_calls(&self) -> bool {
        self.dumps.is_some()
    }

    pub(super) fn note(
        &self,
        tool: &str,
        params: Option<&Map<String, Value>>,
        result: &Result<String>,
        time: Duration,
    ) {
        let (ms, ok) = (time.as_micros() as f64 / 1e3, result.is_ok());
        if let Some(dir) = &self.times {
            _ = self.append(dir, json!({"kind": "latency", "tool": tool, "ms": ms, "ok": ok}));
        }
        if let Some(dir) = &self.dumps {
            let mut line = json!({
                "kind": "tool_call", "agent_id": self.agent, "tool": tool, "params": params, "response": result.as_ref().ok(),
                "latency_ms": ms, "ok": ok, "error": result.as_ref().err().map(|error| format!("{error:#}")),
            });
            // A fact's value is a secret or not by its attribute.
            let attribute = line["params"]["attribute"].as_str().unwrap_or_default().to_owned();
            if let Some(Value::String(value)) = line.pointer_mut("/params/value") {
                crate::redact::redact_value_of(&attribute, value);
            }
            crate::redact::redact_json(&mut line);
            _ = self.append(dir, line);
        }
    }

    fn append(&self, dir: &Path, line: Value) -> Result<()> {
        let (dir, now) = (dir.join(self.agent.to_string()), Timestamp::now());
        let path = dir.join(format!("{}.jsonl", now.strftime("%Y-%m-%d")));
        let mut lines = vec![line];
        if !path.exists() {
            crate::node::create_private_dir(&dir)?;
            lines.insert(
                0,
                json!({"kind": "header", "mnemo_version": env!("CARGO_PKG_VERSION"), "agent_id": self.agent}),
            );
        }
        let mut text = String::new();
        for mut line in lines {
            (line["schema_version"], line["ts"]) = (json!(1), json!(now));
            text += &format!("{line}\n");
        }
        Ok(std::fs::File::options().create(true).append(true).open(path)?.write_all(text.as_bytes())?)
    }
}
