//! A running `mnemo serve`, and calls to its routes.

use std::fs::File;
use std::ops::Deref;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::{Home, each, eventually};

pub struct Node {
    pub home: Home,
    rest: Rest,
    process: Option<Child>,
}

/// A client with one token, or with none.
#[derive(Clone)]
pub struct Rest {
    pub address: String,
    pub headers: Vec<(&'static str, String)>,
    agent: ureq::Agent,
}

impl Node {
    pub fn new() -> Self {
        Self::on(Home::new())
    }

    pub fn on(home: Home) -> Self {
        let mut node = Self { home, rest: Rest::at(""), process: None };
        node.start();
        node
    }

    pub fn start(&mut self) {
        let log = File::options().create(true).append(true).open(self.home.path("log")).unwrap();
        let starts = |node: &Self| node.log().matches("prints the token").count();
        let before = starts(self);
        let mut process = self.home.command(&["serve"]).stdout(Stdio::null()).stderr(log).spawn().unwrap();
        eventually("the node starts", || starts(self) > before || process.try_wait().unwrap().is_some());
        self.process = Some(process);
        assert!(starts(self) > before, "the node did not start");
        let read = |name| std::fs::read_to_string(self.home.dir.join(name)).unwrap();
        self.rest = Rest::at(read("run/address").trim()).with("x-api-key", read("token").trim());
    }

    /// With SIGKILL.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            _ = process.kill();
            _ = process.wait();
        }
    }

    /// With SIGTERM.
    pub fn stop(&mut self) {
        assert!(Command::new("kill").arg(self.pid().to_string()).status().unwrap().success());
        assert!(self.process.take().unwrap().wait().unwrap().success());
    }

    pub fn restart(&mut self) {
        self.kill();
        self.start();
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().unwrap().id()
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.home.path("log")).unwrap()
    }

    /// Where peers reach it. It listens only once it has one.
    pub fn sync_address(&self) -> String {
        eventually("the node listens for peers", || self.status()["sync"].is_string());
        self.status()["sync"].as_str().unwrap().to_owned()
    }
}

impl Deref for Node {
    type Target = Rest;

    fn deref(&self) -> &Rest {
        &self.rest
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("log of {}:\n{}", self.address, self.log());
        }
    }
}

/// Pairs two nodes by their cards, and waits until they agree.
pub fn pair(a: &Node, b: &Node) {
    a.home.run(&["peer", "add", &b.home.run(&["id"])]);
    b.home.run(&["peer", "add", &a.home.run(&["id"]), "--addr", &a.sync_address()]);
    a.agree_with(b);
}

/// Has `guest` join `host` with a ticket, and waits until they agree.
pub fn invite(host: &Node, guest: &Node) {
    guest.home.run(&["join", &host.home.run(&["invite"])]);
    host.agree_with(guest);
}

impl Rest {
    pub fn at(address: &str) -> Self {
        let agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().new_agent();
        Self { address: address.to_owned(), headers: Vec::new(), agent }
    }

    pub fn with(&self, header: &'static str, value: &str) -> Self {
        let mut rest = Self::at(&self.address);
        rest.headers.extend(self.headers.iter().filter(|(name, _)| *name != header).cloned());
        rest.headers.push((header, value.to_owned()));
        rest
    }

    /// The status and the answer, which is a string if it is not JSON.
    pub fn try_call(&self, method: &str, path: &str, body: &str) -> Result<(u16, Value), ureq::Error> {
        let request =
            ureq::http::Request::builder().method(method).uri(format!("http://{}{path}", self.address));
        let request = request.header("content-type", "application/json");
        let request =
            self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
        let mut response = self.agent.run(request.body(body)?)?;
        let text = response.body_mut().with_config().limit(u64::MAX).read_to_string()?;
        Ok((response.status().as_u16(), serde_json::from_str(&text).unwrap_or(Value::String(text))))
    }

    #[track_caller]
    pub fn call(&self, method: &str, path: &str, body: Value) -> (u16, Value) {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        self.try_call(method, path, &body).unwrap()
    }

    #[track_caller]
    pub fn succeed(&self, method: &str, path: &str, body: Value) -> Value {
        let (status, answer) = self.call(method, path, body);
        assert_eq!(status, 200, "{method} {path}: {answer}");
        answer
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.succeed("GET", path, Value::Null)
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Value {
        self.succeed("POST", path, body)
    }

    /// The new memory's id.
    #[track_caller]
    pub fn save(&self, text: &str) -> String {
        self.save_with(json!({ "summary": text }))
    }

    #[track_caller]
    pub fn save_with(&self, body: Value) -> String {
        self.post("/writeback", body)["memory_id"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn import(&self, records: impl IntoIterator<Item = Value>) {
        for batch in Vec::from_iter(records).chunks(1000) {
            assert_eq!(self.post("/import", json!({ "records": batch }))["refused"], json!([]));
        }
    }

    /// The texts that a prompt recalls, best first.
    #[track_caller]
    pub fn recall(&self, prompt: &str) -> Vec<String> {
        self.recall_with(json!({ "prompt": prompt }))
    }

    #[track_caller]
    pub fn recall_with(&self, body: Value) -> Vec<String> {
        each(&self.post("/context", body)["chunks"], "content")
    }

    #[track_caller]
    pub fn forget(&self, id: &str) {
        self.succeed("DELETE", &format!("/memories/{id}"), Value::Null);
    }

    #[track_caller]
    pub fn set_fact(&self, entity: &str, attribute: &str, value: &str, confidence: &str) -> Value {
        let fact = json!({
            "entity": entity, "attribute": attribute, "value": value, "confidence": confidence,
            "evidence_source": "statement:test",
        });
        self.post("/facts", fact)
    }

    #[track_caller]
    pub fn status(&self) -> Value {
        self.get("/status")
    }

    /// One figure of the shared tenant.
    #[track_caller]
    pub fn count(&self, what: &str) -> u64 {
        self.status()["tenants"]["shared"][what].as_u64().unwrap()
    }

    #[track_caller]
    pub fn agree_with(&self, other: &Self) {
        let held = |rest: &Self| {
            let shared = &rest.status()["tenants"]["shared"];
            (shared["digest"].clone(), shared["missing_bodies"].clone())
        };
        eventually("two nodes agree", || held(self) == held(other) && held(self).1 == 0);
    }

    #[track_caller]
    pub fn await_vectors(&self) {
        eventually("every memory has vectors", || self.count("unembedded") == 0);
    }
}
