//! The passport's YAML files. The deny list goes first, so that it judges the claims.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::{id_of, time_in};
use crate::input::from_yaml;
use crate::transfer::source::{Sink, text_of};

fn listed(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Each claim with the path of keys that leads to it.
fn claims_in<'a>(value: &'a Value, path: &str, found: &mut Vec<(String, &'a Value)>) {
    found.extend(
        listed(value)
            .filter(|it| it["claim"].is_string())
            .map(|claim| (path.trim_start_matches('.').to_owned(), claim)),
    );
    value
        .as_object()
        .into_iter()
        .flatten()
        .for_each(|(key, inner)| claims_in(inner, &format!("{path}.{key}"), found));
}

pub fn read(dir: &Path, sink: &mut impl Sink) -> Result<()> {
    let mut open = |name: &str| {
        let file = dir.join(name);
        let read =
            if file.exists() { text_of(&file).and_then(|text| from_yaml(&text)) } else { Ok(Value::Null) };
        sink.or_refuse(&file, read).map(|value| (file, value))
    };
    let (denied, substitutes) =
        (open("denylist.local.yaml")?, open("redaction_map.local.yaml")?.1.unwrap_or_default());
    let (profile, queue, trail) = (
        open("passport/passport_shared_behavior.yaml")?,
        open("pending/observations.yaml")?,
        open("audit/mutations.yaml")?,
    );
    let Some(lists) = denied.1 else {
        return sink.take(
            "claims",
            dir,
            1,
            Err("the passport is left until its deny list can be read".into()),
        );
    };
    let mapped = substitutes["mappings"].as_object().cloned().unwrap_or_default();
    let terms = lists
        .as_object()
        .into_iter()
        .flatten()
        .flat_map(|(_, list)| listed(list))
        .map(|it| it.as_str().map_or(it.to_string(), str::to_owned));
    for term in terms.chain(mapped.keys().cloned()) {
        let substitute = mapped.iter().find(|(name, _)| name.eq_ignore_ascii_case(&term)).map(|(_, it)| it);
        sink.add(
            "private terms",
            &denied.0,
            1,
            &json!({"passport": {"denial": {"term": term, "substitute": substitute}}}),
        )?;
    }

    let (file, mut claims) = (profile.0, Vec::new());
    let profile = profile.1.unwrap_or_default();
    claims_in(&profile, "", &mut claims);
    // Its ids are counters, which another machine's passport has too, so what they name counts as well.
    let id = |kind: &str, label: &Value| {
        let text =
            claims.iter().find(|(_, it)| it["claim_id"] == *label).map(|(_, it)| it["claim"].to_string());
        id_of(&["passport", kind, &label.to_string(), &text.unwrap_or_default()])
    };
    for (number, (section, old)) in (1..).zip(&claims) {
        let (own, or) = (id("claim", &old["claim_id"]), |name: &str, usual: Value| {
            Some(old[name].clone()).filter(|it| !it.is_null()).unwrap_or(usual)
        });
        let claim = json!({
            "claim": old["claim"], "type": or("type", json!("preference")), "scope": or("scope", json!([])), "confidence": or("confidence", json!(0.7)),
            "section": section, "created_at": time_in(&old["created_at"]).unwrap_or_default(), "observation": id("evidence", &old["claim_id"]),
            "supersedes": old["supersedes"][0].is_string().then(|| id("claim", &old["supersedes"][0])),
        });
        let adopted = json!({"id": own, "claim": claim, "is_retired": old["status"] == "deprecated", "evidence": or("evidence", json!([]))});
        sink.add("claims", &file, number, &json!({"passport": {"claim": adopted}}))?;
    }
    for overlay in listed(&profile["situational_overlays"]) {
        for text in listed(&overlay["traits"]) {
            let own = id("trait", &json!(format!("{} {text}", overlay["overlay_id"])));
            let claim = json!({
                "claim": text, "type": "mode_trait", "scope": [overlay["name"]], "confidence": 0.5, "section": "situational_overlays",
                "created_at": jiff::Timestamp::UNIX_EPOCH, "observation": id("evidence", &json!(own)),
            });
            let adopted = json!({"id": own, "claim": claim, "is_retired": overlay["status"].as_str().is_some_and(|it| it != "active"), "evidence": []});
            sink.add("claims", &file, 1, &json!({"passport": {"claim": adopted}}))?;
        }
    }
    for (number, old) in (1..)
        .zip(listed(&queue.1.unwrap_or_default()["pending_observations"]))
        .filter(|(_, it)| it["status"] != "promoted")
    {
        let waiting = json!({"id": id("observation", &json!([old["observation_id"], old["proposed_claim"]])), "at": time_in(&old["created_at"]).unwrap_or_default(), "proposal": old});
        sink.add("observations", &queue.0, number, &json!({"passport": {"observation": waiting}}))?;
    }
    // Each gets a target of its own: a claim's status comes from the profile alone.
    for (number, old) in (1..).zip(listed(&trail.1.unwrap_or_default()["entries"])) {
        let (claim, actor) = (
            old["target_claim_id"].is_string().then(|| id("claim", &old["target_claim_id"])),
            old["actor"].as_str().and_then(|it| it.parse::<crate::agent::AgentId>().ok()),
        );
        let audit = json!({
            "entry": "audit", "at": time_in(&old["timestamp"]).unwrap_or_default(), "action": old["action"],
            "actor": format!("cortex:{}", actor.unwrap_or_default()), "target": id("audit", old), "result": claim,
        });
        sink.add(
            "audit entries",
            &trail.0,
            number,
            &json!({"record_id": id("trail", old), "kind": "passport", "body": audit}),
        )?;
    }
    Ok(())
}
