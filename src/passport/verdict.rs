//! Decides what may become of a claim. The strongest finding wins, and nothing lifts a block.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use super::denylist::Denylist;
use super::entry::Proposal;
use super::trust::{self, Bucket};
use crate::redact::{Concern, findings};
use crate::text::{Gist, Term, terms, words};

const LEAST_WORDS: usize = 3;
const SAME_WORDS: f32 = 0.85;
/// Praise, and words so wide that they tell an agent nothing. A claim needs others.
const VAGUE: &str = "user person people guy someone thing stuff something everything anything way job work worker time lot bit kind sort \
    good great nice best better fine well awesome amazing excellent fantastic wonderful brilliant outstanding incredible exceptional superb \
    terrific perfect lovely cool smart clever intelligent talented skilled gifted genius creative thoughtful kind friendly helpful pleasant \
    pleasure joy delight delightful fun happy positive passionate dedicated hardworking hard professional impressive inspiring visionary \
    rockstar star wise sharp capable competent experienced knowledgeable successful success quality high top notch world class true truly \
    really pretty quite super extremely incredibly absolutely generally usually overall often sometimes around simply real much many one \
    like love enjoy prefer want value appreciate care seem try tend get make go know done right properly correctly useful bad \
    result outcome answer response idea taste attitude developer engineer programmer coder colleague leader thinker collaborator team player \
    mind human individual code software solution excellence greatness ever every day things preference opinion style";

/// The weakest first.
#[derive(
    Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Disposition {
    #[default]
    Allow,
    ReviewRequired,
    LocalOnly,
    HardBlock,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Verdict {
    pub disposition: Disposition,
    /// The strongest first.
    pub reason_codes: Vec<String>,
    pub flagged_spans: Vec<Span>,
    pub evidence_trust: String,
    pub taint_flags: BTreeSet<String>,
    /// With substitutes for its private terms.
    pub redacted_claim: Option<String>,
    pub duplicate_of: Option<String>,
    /// Whether the claim, or else `redacted_claim`, may travel once it is approved.
    #[serde(skip)]
    pub is_portable: bool,
}

/// Its place is counted in characters.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Span {
    detector_id: String,
    category: String,
    disposition: Disposition,
    location: String,
    start: usize,
    end: usize,
    label: String,
    #[serde(rename = "match")]
    masked: String,
}

pub struct Judge<'a> {
    pub denylist: &'a Denylist,
    /// The id and text of each active claim.
    pub active: Vec<(String, &'a str)>,
}

/// Look-alike letters and invisible characters hide nothing.
fn plain(text: &str) -> String {
    text.nfkc()
        .filter(|c| !matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}'))
        .collect()
}

fn is_fluff(claim: &str) -> bool {
    static VAGUE_TERMS: LazyLock<BTreeSet<Term>> = LazyLock::new(|| terms(VAGUE).into_iter().collect());
    let mut count = 0;
    words(claim, |_| count += 1);
    count < LEAST_WORDS || terms(claim).iter().all(|term| term.is_stop_word() || VAGUE_TERMS.contains(term))
}

fn says_the_same(a: &str, b: &str) -> bool {
    let [a, b] = [a, b]
        .map(|claim| Gist::of(claim.to_lowercase().trim_start_matches("the ").trim_start_matches("user ")));
    (a.is_said_in(&b) || b.is_said_in(&a)) && a.share_in(&b).min(b.share_in(&a)) >= SAME_WORDS
}

impl Verdict {
    fn add(&mut self, disposition: Disposition, code: String) {
        if !self.reason_codes.contains(&code) {
            self.reason_codes
                .insert(if disposition > self.disposition { 0 } else { self.reason_codes.len() }, code);
        }
        self.disposition = self.disposition.max(disposition);
    }
}

impl Judge<'_> {
    /// For a claim without evidence: one that replaces another.
    pub fn claim(&self, claim: &str, labels: &str) -> Verdict {
        let (mut verdict, text) = (Verdict::default(), plain(claim));
        self.scan(&mut verdict, "claim", claim, |_| true);
        self.scan(&mut verdict, "labels", labels, |_| true);
        if is_fluff(&text) {
            verdict.add(Disposition::HardBlock, "generic_fluff".into());
        }
        let redacted = self.denylist.substituted(&text);
        let same = self.active.iter().find(|(_, held)| {
            [Some(&text), redacted.as_ref()].iter().flatten().any(|it| says_the_same(it, held))
        });
        if let Some((id, _)) = same {
            verdict.add(Disposition::HardBlock, format!("duplicate_of_active_claim:{id}"));
            verdict.duplicate_of = Some(id.clone());
        }
        verdict.redacted_claim =
            redacted.filter(|it| verdict.disposition < Disposition::HardBlock && self.is_harmless(it));
        verdict.is_portable = verdict.disposition < Disposition::LocalOnly
            && self.denylist.found_in(labels).is_empty()
            && (verdict.redacted_claim.is_some() || self.denylist.found_in(&text).is_empty());
        verdict
    }

    pub fn proposal(&self, proposal: &Proposal) -> Verdict {
        let labels = [&proposal.scope[..], std::slice::from_ref(&proposal.proposed_target_section)].concat();
        let mut verdict = self.claim(&proposal.proposed_claim, &labels.join("\n"));
        let mut origins = vec![proposal.source_platform.clone(), proposal.source_session_id.clone()];
        for (at, evidence) in proposal.evidence.iter().enumerate() {
            self.scan(&mut verdict, &format!("evidence[{at}]"), &evidence.excerpt, |_| true);
            self.scan(&mut verdict, &format!("evidence[{at}]"), &evidence.turn_ref, |kind| kind != "card");
            for (name, value) in &evidence.details {
                match name.ends_with("_id") || name.ends_with("_hash") {
                    true => origins.push(format!("{name}: {value}")),
                    false => self.scan(
                        &mut verdict,
                        &format!("evidence[{at}]"),
                        &format!("{name}: {value}"),
                        |_| true,
                    ),
                }
            }
        }
        // An id is often a long number, which is not a telephone's.
        self.scan(&mut verdict, "metadata", &origins.join("\n"), |kind| {
            !["phone", "card", "ssn", "iban"].contains(&kind)
        });

        let range = trust::range(proposal);
        verdict.evidence_trust =
            range.map_or("metadata_untrusted".into(), |(_, weakest)| weakest.to_string());
        let doubt = match range {
            None | Some((Bucket::UntrustedWeb, _)) => Some(Disposition::LocalOnly),
            Some((_, Bucket::UntrustedWeb)) => Some(Disposition::ReviewRequired),
            _ => None,
        };
        if let Some(disposition) = doubt {
            verdict.taint_flags.insert(verdict.evidence_trust.clone());
            verdict.add(disposition, format!("provenance:{}", verdict.evidence_trust));
        }
        verdict.is_portable &= verdict.disposition < Disposition::LocalOnly;
        verdict.redacted_claim.take_if(|_| verdict.disposition == Disposition::HardBlock);
        verdict
    }

    pub fn is_harmless(&self, text: &str) -> bool {
        let mut verdict = Verdict::default();
        self.scan(&mut verdict, "claim", text, |_| true);
        verdict.disposition == Disposition::Allow
    }

    fn scan(&self, verdict: &mut Verdict, location: &str, given: &str, heeds: impl Fn(&str) -> bool) {
        let text = plain(given);
        let mut flag = |category: &str, detector: &str, disposition, at: Range<usize>| {
            let (start, length) = (text[..at.start].chars().count(), text[at].chars().count());
            verdict.add(disposition, format!("{category}:{detector}@{location}"));
            verdict.taint_flags.insert(category.to_owned());
            verdict.flagged_spans.push(Span {
                detector_id: detector.into(),
                category: category.into(),
                location: location.into(),
                label: detector.replace(['-', '_'], " "),
                masked: "*".repeat(length.min(8)),
                end: start + length,
                disposition,
                start,
            });
        };
        for (concern, kind, at) in findings(&text).into_iter().filter(|(_, kind, _)| heeds(kind)) {
            let (category, disposition) = match concern {
                Concern::Secret => ("secret", Disposition::HardBlock),
                Concern::Personal => ("pii_hard", Disposition::HardBlock),
                Concern::Whereabouts => ("pii_soft", Disposition::LocalOnly),
                Concern::Reference => ("pii_adjacent", Disposition::LocalOnly),
                Concern::Injection if location.starts_with("evidence") => {
                    ("injection_in_evidence", Disposition::ReviewRequired)
                }
                Concern::Injection => ("injection_in_claim", Disposition::HardBlock),
            };
            flag(category, kind, disposition, at);
        }
        for (at, _) in self.denylist.found_in(&text) {
            flag("private_dict", "denylist", Disposition::ReviewRequired, at);
        }
    }
}
