//! Checks a draft reply against memory before it is sent. Only an LLM that has answered can pass one.

use std::time::{Duration, Instant};

use mnemo_sync::RecordId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{RecallRequest, relevant};
use crate::error::{Result, check_size};
use crate::llm::{Task, schema};
use crate::memory::MAX_TEXT_BYTES;
use crate::node::Tenant;
use crate::redact::redact;
use crate::text::{Gist, Term, one_line, sentences, shortened};

const MEMORIES: usize = 6;
const MEMORY_CHARS: usize = 600;
const PATIENCE: Duration = Duration::from_secs(30);
/// Without an LLM, a memory that is this relevant and that the draft does not reflect is worth adding.
const TELLING: f32 = 0.6;
const SAME_SUBJECT: f32 = 0.6;
const SENTENCES_CHECKED: usize = 200;

/// The body of `POST /preflight`.
#[derive(Deserialize, JsonSchema)]
pub struct PreflightRequest {
    prompt: String,
    draft_response: String,
    pub agent_id: Option<String>,
    persona: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, strum::Display, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
enum Verdict {
    Pass,
    Enrich,
    Warn,
    Block,
    Unavailable,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Judgement {
    verdict: Verdict,
    confidence: f32,
    reason: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Checked {
    #[serde(flatten)]
    judgement: Judgement,
    /// The memories themselves, never a model's words.
    enrichment: Option<String>,
    memory_ids: Vec<RecordId>,
    latency_ms: f64,
    persona: String,
    provider_used: String,
}

pub fn preflight(tenant: &Tenant, request: PreflightRequest) -> Result<Checked> {
    let (began, PreflightRequest { mut prompt, draft_response: mut draft, agent_id, persona }) =
        (Instant::now(), request);
    check_size("the text of the prompt and the draft", prompt.len() + draft.len(), MAX_TEXT_BYTES)?;
    [&mut prompt, &mut draft].into_iter().for_each(|text| _ = redact(text));
    let asker = RecallRequest::by(agent_id, persona);
    let (filter, persona, mut found) =
        (asker.filter(tenant.now())?.unwrap_or_default(), asker.persona(), Vec::new());
    for query in [&prompt, &draft] {
        found.extend(relevant(tenant, query, &filter, MEMORIES)?);
    }
    found.sort_by(|a, b| b.2.total_cmp(&a.2));
    let mut seen = foldhash::HashSet::default();
    found.retain(|(id, ..)| seen.len() < MEMORIES && seen.insert(*id));
    let memories = Vec::from_iter(
        found.iter().map(|(_, memory, relevance)| (one_line(&memory.content(), MEMORY_CHARS), *relevance)),
    );
    let dated = found
        .iter()
        .zip(&memories)
        .map(|((_, memory, _), (text, _))| format!("{}: {text}", memory.timestamp.strftime("%Y-%m-%d")));
    let dated = Vec::from_iter(dated);

    let instructions = "Judge a draft reply against the user's stored memories, of which a later one overrides an earlier. \
        PASS: it agrees with them, or they do not bear on it. ENRICH: it leaves out something useful that they hold. WARN: it \
        may contradict one. BLOCK: it clearly contradicts one, or breaks a rule in one. If `persona` is strict, lean to WARN; \
        if creative, to PASS. `confidence` is from 0 to 1.";
    let verdicts = schema::one_of([Verdict::Pass, Verdict::Enrich, Verdict::Warn, Verdict::Block]);
    let shape = json!({"reason": schema::text(300), "verdict": verdicts, "confidence": {"type": "number"}});
    let (task, mut run) =
        (Task { name: "verdict", instructions, schema: schema::object(shape) }, tenant.llm_run());
    run.deadline = Some(began + PATIENCE);
    let room = run.prompt_chars().saturating_sub(dated.iter().map(String::len).sum()).max(800);
    let data = json!({"memories": dated, "prompt": shortened(&prompt, room / 4), "draft": shortened(&draft, room * 3 / 4), "persona": persona});
    let is_sound =
        |it: &Judgement| it.verdict != Verdict::Unavailable && (0.0..=1.0).contains(&it.confidence);
    let unavailable = |reason| Judgement { verdict: Verdict::Unavailable, confidence: 0.0, reason };
    let judgement = match run.ask(&task, data, |judgement| Some(judgement).filter(is_sound)) {
        Some(it) if it.verdict == Verdict::Pass && draft.chars().count() > room * 3 / 4 => unavailable(
            "the start of the draft passes, but the rest is more than `llm.prompt_chars` allows".into(),
        ),
        Some(judgement) => judgement,
        None if run.is_configured() => unavailable(run.lack()),
        None => compare(&draft, &memories)
            .unwrap_or_else(|| unavailable(format!("no clash was found by words, but {}", run.lack()))),
    };
    Ok(Checked {
        enrichment: (judgement.verdict != Verdict::Pass && !dated.is_empty()).then(|| dated.join("\n")),
        memory_ids: found.iter().map(|(id, ..)| *id).collect(),
        latency_ms: began.elapsed().as_micros() as f64 / 1e3,
        provider_used: run.model.unwrap_or("none".into()),
        judgement,
        persona,
    })
}

/// What words alone can show: a sentence like a memory's but for its numbers, or a telling memory that was left out.
fn compare(draft: &str, memories: &[(String, f32)]) -> Option<Judgement> {
    let (whole, said) =
        (Gist::of(draft), Vec::from_iter(sentences(draft).take(SENTENCES_CHECKED).map(Gist::of)));
    let held = Vec::from_iter(
        memories.iter().flat_map(|(text, _)| sentences(text)).map(|sentence| (sentence, Gist::of(sentence))),
    );
    let is_new = |number: &Term| held.iter().all(|(_, gist)| !gist.numbers.contains(number));
    let clashes = |gist: &Gist| {
        let differs = |ours: &Gist| {
            ours.numbers.iter().any(is_new) && ours.share_in(gist).max(gist.share_in(ours)) >= SAME_SUBJECT
        };
        !gist.numbers.is_subset(&whole.numbers) && said.iter().any(differs)
    };
    let judgement = |verdict, reason: String| Judgement {
        verdict,
        confidence: 0.5,
        reason: format!("{reason} (compared by words, with no LLM)"),
    };
    let clash = held
        .iter()
        .find(|(_, gist)| clashes(gist))
        .map(|(text, _)| judgement(Verdict::Warn, format!("a memory has other numbers: {text}")));
    let left_out = memories
        .iter()
        .find(|(text, relevance)| *relevance >= TELLING && Gist::of(text).share_in(&whole) < SAME_SUBJECT);
    clash.or(left_out.map(|_| {
        judgement(Verdict::Enrich, "a memory bears on this, and the draft does not reflect it".into())
    }))
}
