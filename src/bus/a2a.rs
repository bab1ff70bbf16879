//! The bus in the terms of the Agent2Agent protocol, version 1.0: a message is a task, and its reply is the task's artifact.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Letter, Message, Stage};
use crate::agent::AgentId;
use crate::error::Error;
use crate::node::Tenant;

const TASK_NOT_FOUND: i32 = -32001;
const UNSUPPORTED: i32 = -32004;
const UNSUPPORTED_CONTENT: i32 = -32005;
const NO_SUCH_METHOD: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;
const INTERNAL: i32 = -32603;

/// A JSON-RPC request.
#[derive(Deserialize)]
pub struct Request {
    #[serde(default)]
    pub id: Value,
    method: String,
    #[serde(default)]
    params: Value,
}

/// A JSON-RPC error.
pub struct Fault(i32, String);

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let code = match error {
            Error::NotFound(_) => TASK_NOT_FOUND,
            Error::Store(_) | Error::Unavailable(_) => INTERNAL,
            _ => INVALID_PARAMS,
        };
        Self(code, error.to_string())
    }
}

pub fn card(agent: &AgentId, url: &str) -> Value {
    let description = format!("Leaves a message for the agent {agent}, and gives its reply.");
    json!({
        "name": agent,
        "description": description,
        "version": env!("CARGO_PKG_VERSION"),
        "supportedInterfaces": [{"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}],
        "capabilities": {"streaming": false, "pushNotifications": false},
        "securitySchemes": {"token": {"httpAuthSecurityScheme": {"scheme": "Bearer"}}},
        "securityRequirements": [{"schemes": {"token": {}}}],
        "defaultInputModes": ["text/plain", "application/json"],
        "defaultOutputModes": ["text/plain"],
        "skills": [{"id": "message", "name": "Message", "description": description, "tags": ["message"]}],
    })
}

impl Request {
    /// Does what it asks, and returns the message that it is about.
    pub fn begin(&self, tenant: &Tenant, from: Option<String>, to: &AgentId) -> Result<Message, Fault> {
        let sent = &self.params["message"];
        let text = |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        match &*self.method {
            "GetTask" => {
                let task = Some(super::get(tenant, self.params["id"].as_str().unwrap_or_default())?)
                    .filter(|it| it.to == *to);
                task.ok_or_else(|| Fault(TASK_NOT_FOUND, "that task is another agent's".into()))
            }
            "SendMessage" if text(&sent["taskId"]).is_some() => {
                Err(Fault(UNSUPPORTED, "a task has one message; send another with the same contextId".into()))
            }
            "SendMessage" => {
                let part = |part: &Value| {
                    part["text"].as_str().map(str::to_owned).or_else(|| Some(part.get("data")?.to_string()))
                };
                let parts: Option<Vec<_>> =
                    sent["parts"].as_array().into_iter().flatten().map(part).collect();
                let body = parts
                    .ok_or_else(|| Fault(UNSUPPORTED_CONTENT, "only text and data parts are taken".into()))?
                    .join("\n");
                let (subject, key, thread) =
                    (text(&sent["metadata"]["subject"]), text(&sent["messageId"]), text(&sent["contextId"]));
                Ok(super::send(
                    tenant,
                    Letter {
                        from,
                        to: to.to_string(),
                        subject: subject.unwrap_or_default(),
                        body,
                        key,
                        thread,
                    },
                )?)
            }
            _ => Err(Fault(NO_SUCH_METHOD, "the methods are SendMessage and GetTask, of A2A 1.0".into())),
        }
    }

    /// Whether the answer is to wait for the reply.
    pub fn blocks(&self) -> bool {
        self.method == "SendMessage" && self.params["configuration"]["returnImmediately"] != true
    }

    pub fn answer(&self, tenant: &Tenant, message: Result<Message, Fault>) -> Value {
        match message.map(|message| task(tenant, &message)) {
            Ok(task) if self.method == "GetTask" => json!({"jsonrpc": "2.0", "id": self.id, "result": task}),
            Ok(task) => json!({"jsonrpc": "2.0", "id": self.id, "result": {"task": task}}),
            Err(Fault(code, message)) => {
                json!({"jsonrpc": "2.0", "id": self.id, "error": {"code": code, "message": message}})
            }
        }
    }
}

fn task(tenant: &Tenant, message: &Message) -> Value {
    let reply = message.reply_id.and_then(|id| super::get(tenant, &id.to_string()).ok());
    let state = match message.state {
        Stage::Delivered => "TASK_STATE_SUBMITTED",
        Stage::Failed => "TASK_STATE_FAILED",
        Stage::PickedUp => "TASK_STATE_WORKING",
        Stage::Closed => "TASK_STATE_COMPLETED",
    };
    let said = |it: &Message, role| json!({"messageId": it.id, "taskId": message.id, "contextId": message.thread, "role": role, "parts": [{"text": it.body}]});
    json!({
        "id": message.id,
        "contextId": message.thread,
        "status": {"state": state},
        "history": Vec::from_iter([said(message, "ROLE_USER")].into_iter().chain(reply.iter().map(|reply| said(reply, "ROLE_AGENT")))),
        "artifacts": Vec::from_iter(reply.iter().map(|reply| json!({"artifactId": reply.id, "parts": [{"text": reply.body}]}))),
    })
}
