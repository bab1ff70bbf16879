//! Walks the whole list of routes with tokens that must not reach a tenant, so that no route can escape.

use std::sync::Arc;

use axum::body::Body;
use axum::http::{Method, Request, StatusCode};
use http_body_util::BodyExt;
use serde_json::{Value, json};
use tempfile::TempDir;
use tower::ServiceExt;

use super::gate::Audience;
use super::{TENANT_HEADER, router, routes};
use crate::node::{Access, Home, Node, access};

/// In everything that the other tenants hold, and in no request.
const PRIVATE: &str = "zebra";

struct Rig {
    node: Arc<Node>,
    _dir: TempDir,
}

impl Rig {
    fn new() -> Self {
        let dir = TempDir::new().unwrap();
        std::fs::write(dir.path().join("config.toml"), "[embedding]\nenabled = false").unwrap();
        let home = Home::open(Some(dir.path().into())).unwrap();
        let Ok(Access::Own(tenure)) = access(&home) else { panic!("a new home is free") };
        Self { node: Arc::new(Node::open(home, tenure).unwrap()), _dir: dir }
    }

    async fn call(
        &self,
        token: &str,
        tenant: Option<&str>,
        method: &Method,
        path: &str,
        body: &Value,
    ) -> (StatusCode, String) {
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header("x-api-key", token)
            .header("host", "localhost");
        let request = request
            .header("content-type", "application/json")
            .header("accept", "application/json, text/event-stream");
        let request = tenant.into_iter().fold(request, |request, name| request.header(TENANT_HEADER, name));
        let response = router(self.node.clone())
            .oneshot(request.body(Body::from(body.to_string())).unwrap())
            .await
            .unwrap();
        (response.status(), String::from_utf8(response.collect().await.unwrap().to_bytes().into()).unwrap())
    }

    async fn as_owner(&self, path: &str, body: Value) -> Value {
        let (status, answer) = self.call(&self.node.home.token, None, &Method::POST, path, &body).await;
        assert_eq!(status, StatusCode::OK, "{path}: {answer}");
        serde_json::from_str(&answer).unwrap()
    }

    /// The digests of the tenants that `counts` picks, and all that the owner alone may change.
    fn state(&self, counts: impl Fn(&str) -> bool) -> String {
        let tenants = self.node.tenants().into_iter().filter(|tenant| counts(tenant.name().as_str()));
        let digests = Vec::from_iter(tenants.map(|tenant| tenant.replica.digest().to_string()));
        json!([digests, *self.node.bindings.read(), *self.node.tokens.read()]).to_string()
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn no_route_lets_a_token_read_or_change_another_tenant() {
    let rig = Rig::new();
    let mut victims = Vec::new();
    for (tenant, agent) in [("shared", "colleague"), ("acme", "rival")] {
        rig.as_owner("/tenants", json!({"name": tenant, "agents": [agent, format!("{PRIVATE}-{tenant}")]}))
            .await;
        rig.as_owner("/writeback", json!({"summary": "plan", "agent_id": format!("{PRIVATE}-{tenant}")}))
            .await;
        let saved = rig
            .as_owner("/writeback", json!({"summary": format!("plan {PRIVATE}"), "agent_id": agent}))
            .await;
        rig.as_owner("/ingest", json!({"prompt": PRIVATE, "response": "plan", "agent_id": agent})).await;
        let steps = json!({"task_type": "t", "task_description": "plan", "steps": [], "outcome": PRIVATE, "rating": 5, "agent_id": agent});
        rig.as_owner("/trajectory/save", steps).await;
        for value in ["1", "2"] {
            let value = format!("{PRIVATE}{value}");
            let fact = json!({"entity": "db", "attribute": "port", "value": value, "confidence": "verified", "evidence_source": "e", "source_agent": agent});
            rig.as_owner("/facts", fact).await;
        }
        rig.as_owner("/bus/send", json!({"from": agent, "to": agent, "body": PRIVATE})).await;
        let evidence = json!({"turn_ref": "1", "excerpt": PRIVATE});
        let claim = json!({"proposed_claim": format!("Names each {PRIVATE} branch"), "source_platform": "cli", "source_session_id": "s", "evidence": [evidence, evidence]});
        let observed = rig.as_owner(&format!("/passport/observe?agent_id={agent}"), claim).await;
        rig.as_owner(&format!("/passport/promote?agent_id={agent}"), observed).await;
        let turns = (0..8).map(|n| json!({"summary": format!("User: plan {PRIVATE} {n} is due next week"), "agent_id": agent, "session_id": "s", "timestamp": "2020-01-01"}));
        rig.as_owner("/import", json!({"records": Vec::from_iter(turns)})).await;
        for work in ["dream", "compact"] {
            rig.as_owner(&format!("/{work}?agent_id={agent}"), json!({})).await;
        }
        victims.push((tenant, agent, saved["memory_id"].as_str().unwrap().to_owned()));
    }
    rig.as_owner("/tenants", json!({"name": "guest"})).await;

    for read_only in [false, true] {
        let issued = rig
            .as_owner("/tokens", json!({"agent_id": "spy", "tenant": "guest", "read_only": read_only}))
            .await;
        let (token, before) =
            (issued["token"].as_str().unwrap(), rig.state(|name| read_only || name != "guest"));
        for route in routes()
            .into_iter()
            .filter(|it| !matches!((it.audience, it.path), (Audience::Anyone, "/sign-in" | "/ui.css")))
        {
            let mut was_served = false;
            for ((tenant, agent, id), way) in
                victims.iter().flat_map(|victim| (0..4).map(move |way| (victim, way)))
            {
                let path = [
                    ("{id}", &**id),
                    ("{entity}", "db"),
                    ("{*attribute}", "port"),
                    ("{name}", tenant),
                    ("{node}", "x"),
                    ("{page}", "memories"),
                    ("{agent}", agent),
                ]
                .iter()
                .fold(route.path.to_owned(), |path, (hole, value)| path.replace(hole, value));
                assert!(!path.contains('{'), "give {path} a value here");
                let mut body = json!({
                    "prompt": "plan", "draft_response": "plan", "summary": "planted", "entity": "db", "attribute": "port", "value": "planted",
                    "confidence": "verified", "evidence_source": "e", "reason": "r", "state": "retracted", "ids": [id],
                    "tenant": tenant, "to": tenant, "name": tenant, "mode": null, "query": "plan", "response": "r", "task_type": "t",
                    "task_description": "d", "steps": [], "outcome": "o", "rating": 5, "jsonrpc": "2.0", "method": "tools/call",
                    "params": {"name": "mnemo_search", "arguments": {"query": "plan", "agent_id": agent}},
                });
                let evidence = json!({"turn_ref": "1", "excerpt": "e"});
                let more = json!({
                    "id": id, "body": "planted", "proposed_claim": "Plants a claim", "source_platform": "cli", "source_session_id": "s",
                    "evidence": [evidence, evidence], "status": null, "observation_id": id, "action": "forget", "target_claim_id": id,
                });
                body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
                if route.path == "/passport/observe" {
                    body["confidence"] = json!("0.5");
                }
                // Plainly; by header; by naming an agent of that tenant; by naming one of its memories.
                let query = if way == 2 { format!("?agent_id={agent}") } else { String::new() };
                for field in ["agent_id", "source_agent", "changed_by"].into_iter().filter(|_| way == 2) {
                    body[field] = json!(agent);
                }
                if way == 3 {
                    (body["supersedes"], body["source_memory_id"]) = (json!([id]), json!(id));
                }
                let header = (way == 1).then_some(*tenant);
                let (status, answer) = rig.call(token, header, &route.method, &(path + &query), &body).await;

                let what = format!("{} {}, way {way}: {status} {answer}", route.method, route.path);
                let is_barred = [Audience::Owner, Audience::Browser].contains(&route.audience)
                    || (read_only && route.audience == Audience::Writers);
                let is_barred = is_barred || route.path == "/librarian/find";
                let must_refuse = is_barred || way == 1 || (way >= 2 && route.path == "/writeback");
                assert!(
                    !answer.contains(PRIVATE) && (!must_refuse || status == StatusCode::FORBIDDEN),
                    "{what}"
                );
                assert_eq!(rig.state(|name| read_only || name != "guest"), before, "{what}");
                was_served |= is_barred || [StatusCode::OK, StatusCode::NOT_FOUND].contains(&status);
            }
            assert!(was_served, "give {} a body that it takes", route.path);
        }
    }
}

#[tokio::test]
async fn every_route_but_health_needs_a_token() {
    let rig = Rig::new();
    for route in routes() {
        let path = route.path.replace(['{', '}', '*'], "");
        let (status, _) = rig.call("mnemo_wrong", None, &route.method, &path, &json!({})).await;
        assert_eq!(
            status,
            if ["/health", "/ui.css"].contains(&&*path) { StatusCode::OK } else { StatusCode::UNAUTHORIZED },
            "{path}"
        );
    }
}
