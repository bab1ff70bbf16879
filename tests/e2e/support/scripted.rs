//! A server on loopback that stands in for a provider of models, or for a webhook, and keeps what it is sent.

use std::sync::Arc;

use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use serde_json::{Value, json};

#[derive(Clone)]
pub struct Call {
    pub path: String,
    pub headers: HeaderMap,
    pub body: Value,
}

#[derive(Clone)]
pub enum Answer {
    /// In the format of the provider that was called.
    Says(String),
    CutShort(String),
    /// With a `Retry-After`, unless that is 0.
    Status(u16, u32),
    Page(&'static str),
    Silence,
}

type Script = Box<dyn Fn(&Call) -> Answer + Send>;

pub struct Scripted {
    pub url: String,
    state: Arc<Mutex<(Script, Vec<Call>)>>,
    _runtime: tokio::runtime::Runtime,
}

impl Call {
    /// The field of the answer that it asks for.
    pub fn asks_for(&self, field: &str) -> bool {
        self.body["response_format"]["json_schema"]["schema"]["properties"].get(field).is_some()
    }

    /// The numbered texts in its prompt.
    pub fn shown(&self) -> Vec<String> {
        super::each(
            &serde_json::from_str(self.body["messages"][1]["content"].as_str().unwrap()).unwrap(),
            "text",
        )
    }

    fn respond(&self, text: &str, is_whole: bool) -> Value {
        let stop = |whole, cut| if is_whole { whole } else { cut };
        match self.path.rsplit(['/', ':']).next().unwrap() {
            "completions" => {
                json!({"model": "m", "choices": [{"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": stop("stop", "length")}]})
            }
            "messages" => {
                json!({"model": "m", "role": "assistant", "content": [{"type": "text", "text": text}], "stop_reason": stop("end_turn", "max_tokens"), "usage": {"input_tokens": 9, "output_tokens": 9}})
            }
            "generateContent" => {
                json!({"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}, "finishReason": stop("STOP", "MAX_TOKENS")}]})
            }
            _ => serde_json::from_str(text).unwrap(),
        }
    }
}

/// Says again what it is shown, each line marked as its own.
pub fn parrot(call: &Call) -> Answer {
    let last = |field: &str, make: &dyn Fn(usize, &str) -> Value| json!({field: Vec::from_iter((1..).zip(call.shown()).map(|(n, text)| make(n, text.split_once(": ").map_or(&text, |it| it.1))))});
    let answer = match () {
        () if call.asks_for("lines") && call.body["response_format"]["json_schema"]["name"] == "brief" => {
            last(
                "lines",
                &|n, text| json!({"section": "done", "text": format!("Reportedly {text}"), "sources": [n]}),
            )
        }
        () if call.asks_for("summary") => json!({"summary": format!("Reportedly {}", call.shown()[0])}),
        () if call.asks_for("1") => {
            (1..=call.shown().len()).map(|n| (n.to_string(), json!("idea"))).collect()
        }
        () => {
            json!({"lines": [], "notes": [], "facts": [], "queries": [], "verdict": "PASS", "confidence": 0.9, "reason": "It agrees"})
        }
    };
    Answer::Says(answer.to_string())
}

impl Scripted {
    pub fn new(script: impl Fn(&Call) -> Answer + Send + 'static) -> Self {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let (url, state) = (
            format!("http://{}", listener.local_addr().unwrap()),
            Arc::new(Mutex::new((Box::new(script) as Script, Vec::new()))),
        );
        let shared = state.clone();
        let serve = async move |uri: Uri, headers: HeaderMap, body: String| -> Response {
            let call =
                Call { path: uri.path().to_owned(), headers, body: serde_json::from_str(&body).unwrap() };
            shared.lock().1.push(call.clone());
            let answer = (shared.lock().0)(&call);
            match answer {
                Answer::Says(text) => axum::Json(call.respond(&text, true)).into_response(),
                Answer::CutShort(text) => axum::Json(call.respond(&text, false)).into_response(),
                Answer::Status(status, wait) => {
                    let (wait, complaint) = (
                        (wait > 0).then(|| [("retry-after", wait.to_string())]),
                        json!({"error": {"message": format!("{:?} {body}", call.headers)}}),
                    );
                    (StatusCode::from_u16(status).unwrap(), wait, axum::Json(complaint)).into_response()
                }
                Answer::Page(page) => axum::response::Html(page).into_response(),
                Answer::Silence => std::future::pending().await,
            }
        };
        runtime.spawn(axum::serve(listener, axum::Router::new().fallback(serve)).into_future());
        Self { url, state, _runtime: runtime }
    }

    pub fn script(&self, script: impl Fn(&Call) -> Answer + Send + 'static) {
        self.state.lock().0 = Box::new(script);
    }

    pub fn calls(&self) -> Vec<Call> {
        self.state.lock().1.clone()
    }

    /// For `config.toml`.
    pub fn as_provider(&self, provider: &str) -> String {
        format!("[[llm.providers]]\nprovider = '{provider}'\nmodel = 'm'\nurl = '{}'\n", self.url)
    }
}
