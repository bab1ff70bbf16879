//! Guesses a category from a memory's words. Only a routine log is ever put in the hidden tier.

use super::Category;
use crate::text::words;

/// A guess reads no further than this many characters.
const READ_CHARS: usize = 1500;
const MAX_KEYWORDS: usize = 5;

/// The category with the most cues wins; of equals, the earlier. A `*` matches any ending.
const CUES: &[(Category, &str)] = &[
    (
        Category::Topology,
        "port, ports, host, hostname, server*, listen*, runs on, running on, hosted, cluster*, ip, \
        subnet, dns, vpn, endpoint*, container*, deployed, database, replica*, bucket, mounted, proxy",
    ),
    (
        Category::Idea,
        "idea*, what if, could try, might, maybe, brainstorm*, someday, would be nice, propos*, wonder*",
    ),
    (
        Category::Doctrine,
        "always, never, must, rule*, policy, prefer*, convention*, should not, do not, guideline*",
    ),
    (
        Category::Decision,
        "decid*, decision*, chose, chosen, agreed, settled on, opted, going with, switched to, \
        instead of, will use",
    ),
    (
        Category::Incident,
        "outage*, incident*, crash*, fail*, broke*, bug, bugs, root cause, postmortem, went down, \
        regression*, timed out, corrupt*",
    ),
    (
        Category::Relationship,
        "customer*, client*, vendor*, partner*, supplier*, contract*, contact, account manager",
    ),
    (
        Category::Identity,
        "name is, i am, works as, works at, lives in, was born, birthday, pronouns, role is",
    ),
    (
        Category::CurrentState,
        "in progress, working on, currently, todo, next step*, blocked, waiting for, \
        waiting on, pending, halfway",
    ),
];

/// The likeliest category, and the words that suggest it.
pub fn classify(summary: &str, key_facts: &[String]) -> (Category, Vec<String>) {
    if is_routine_log(summary, key_facts) {
        return (Category::SessionLog, Vec::new());
    }
    let lines = [summary].into_iter().chain(key_facts.iter().map(String::as_str));
    let opening: String = lines.flat_map(|line| line.chars().chain(['\n'])).take(READ_CHARS).collect();
    let mut spaced = String::from(" ");
    words(&opening, |word| spaced.extend([word, " "]));

    let is_present = |cue: &&str| {
        let stem = cue.trim_end_matches('*');
        spaced.match_indices(stem).any(|(at, _)| {
            spaced[..at].ends_with(' ') && (cue.ends_with('*') || spaced[at + stem.len()..].starts_with(' '))
        })
    };
    let found = CUES
        .iter()
        .map(|(category, cues)| (*category, cues.split(", ").filter(is_present).collect::<Vec<_>>()));
    let (category, cues) =
        found.rev().filter(|(_, cues)| !cues.is_empty()).max_by_key(|(_, cues)| cues.len()).unzip();
    let keywords =
        cues.into_iter().flatten().take(MAX_KEYWORDS).map(|cue| cue.trim_end_matches('*').to_owned());
    (category.unwrap_or(Category::Unknown), keywords.collect())
}

/// The marks that Mnemo Cortex's capture clients put on raw activity.
fn is_routine_log(summary: &str, key_facts: &[String]) -> bool {
    let is_notice = |line: &str| {
        let parts = line.trim().split_once(" invoked tool: ");
        parts
            .is_some_and(|(agent, tool)| [agent, tool].iter().all(|name| !name.contains(char::is_whitespace)))
    };
    let facts_are_routine =
        key_facts.iter().all(|fact| is_notice(fact) || fact.trim() == "auto_capture_flush");
    summary.trim_start().starts_with("[AUTO-CAPTURE]")
        || summary.contains("(auto-sync from JSONL")
        || is_notice(summary)
        || (facts_are_routine && (!key_facts.is_empty() || summary.trim().is_empty()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn notes_and_logs_are_told_apart() {
        for (summary, facts, expected) in [
            ("Staging listens on port 5433", &[][..], Category::Topology),
            ("Never force-push to main", &[], Category::Doctrine),
            ("We chose Postgres instead of MySQL as the database", &[], Category::Decision),
            ("The report supports it", &[], Category::Unknown),
            ("", &["The server moved"], Category::Topology),
            ("The outage began when forge invoked tool: rm", &[], Category::Incident),
            (" ", &[], Category::SessionLog),
            ("[AUTO-CAPTURE] 3 calls", &[], Category::SessionLog),
            ("Activity", &["forge invoked tool: Read", "auto_capture_flush"], Category::SessionLog),
        ] {
            let facts: Vec<_> = facts.iter().map(|fact| fact.to_string()).collect();
            assert_eq!(classify(summary, &facts).0, expected, "{summary}");
        }
    }
}
