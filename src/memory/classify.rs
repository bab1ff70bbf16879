//! Guesses a category from a memory's words. Only a routine log is ever put in the hidden tier.

use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};

use super::Category;
use crate::text::{Cue, Cues, Term, shortened, words};

/// A guess reads no further than this many characters.
const READ_CHARS: usize = 1500;
const MAX_KEYWORDS: usize = 5;
/// What one unit of cue adds to a category's log odds, and how many units count.
const CUE_WEIGHT: f32 = 0.8;
const MOST_CUES: f32 = 6.0;
/// Words are not independent, so their evidence is discounted.
const WORD_WEIGHT: f32 = 0.4;
/// The count of a word that a category's examples lack.
const UNSEEN: f32 = 0.5;

static CUES: LazyLock<Cues<Category>> = LazyLock::new(|| {
    Cues::new(&[
        (
            Category::Topology,
            "port!, ports!, host, hostname!, server, listen*!, runs on!, runs as!, runs in!, run on, running on, hosted!, hosts, \
            cluster, ip!, subnet!, vlan!, dns, vpn, container*, replica*, bucket, mounted!, proxy, lives in, lives at!, lives on!, \
            live in, live under!, sits!, behind, is at, are at, located!, stored in, stored on, served!, serves, router, nas!, vm, \
            vms, gb, tb, rack!, 192 168!!, example com, localhost, instance, namespace, gateway, reachable!, points to, connects, \
            wired, node, nodes, primary, region, srv!, etc, var, mnt!, opt, via, cupboard, is in the, is on the, ram, cores",
        ),
        (
            Category::Idea,
            "idea*!!, what if!!, could!, ^could, might!, maybe!, perhaps!, brainstorm*!, someday!!, one day!, would be!, would, \
            it'd!, propos*, wonder*!, worth!, how about!!, what about!, imagine!, concept!, ^thought!, ^consider!, ^try!, \
            experiment, explor*, possible, possibly, potential*, suggest*, pitch, neat, fun, some point!, half baked!, musing!",
        ),
        (
            Category::Doctrine,
            "always!, never!, must!, rule*!, policy!, prefer*!, convention*!, should, do not, don't, ^don't!, ^do not!, guideline*!, \
            ^no!, ^use!, ^keep!, ^ask!, ^avoid!, ^write!, ^run!, ^when!, ^every!, ^all, ^any!, ^only!, ^treat!, ^before!, ^if, ^put!, \
            ^check!, ^confirm!, every, any, only, unless!, requir*, likes, dislikes!, hates!, wants, no exceptions!, by default, \
            standing!, from now on!!, whenever, before, without, allowed",
        ),
        (
            Category::Decision,
            "decid*!!, decision*!, chose!!, chosen!, agreed!, settled!, opted!!, going with!!, went with!!, go with!, switched to!, \
            switching, instead of, rather than, over, will use!, we will!, we'll!, will be, will, picked!!, selected!, rejected!, \
            ruled out!!, approved!, adopt*!, sticking!, staying!, stays, dropped, dropping!, in favo*!, adr!!, vote*!, won't, verdict!, \
            final call!!, declined!, turned down!, standardi*!, not to, wins, won, ^keeping!, ^going!, ^moving, ^not!, since, comparing",
        ),
        (
            Category::Incident,
            "outage*!!, incident*!, crash*!, failed!, failing, failure*, broke*!, bug, root cause!!, postmortem!!, went down!!, down for!, \
            regression*, timed out!, corrupt*!, caused!, because, due to, traced!, turned out!, fixed, ^fix!, rolled back!, reverted!, \
            restored!, lost, missed!, leak*, expired!, silently!, stopped, hung!, died!, killed, oom!, deadlock*!, wrong, returned, \
            threw!, filled, stuck, accidental*!, twice, minutes, 500s!, 502!, 503!, was, were, had, after, culprit!, bounced!, wiped!",
        ),
        (
            Category::Relationship,
            "customer, client!, vendor*!, partner, supplier*!, contract!, contact!, account manager!!, landlord!!, agency!, renew*!, \
            their, they, invoice*, net 30!!, terms, discount!, retainer!, rep!, reseller!, provider, accountant!, insurer!, investor!, \
            contractor!, consultan*, firm, prospect!, sla!, nda!, negotiat*!, owes!, responsive!, reliable, unhappy!, relations*!, \
            with us!, us, pays, bills, charges, account, auditor*",
        ),
        (
            Category::Identity,
            "name is!!, i am!, works as!!, works at!, works, lives in, based in!, born!, birthday!, pronouns!!, role is!, is a!, is an!, \
            is the, is our!, user's, goes by!!, years old!!, year old, background!, former!, ex, previously, joined, studied!, grew up!!, \
            speaks!, native!, fluent!, sister, brother, mother, father, wife, husband, daughter, son, engineer, reports to!, owns, \
            leads, retired, allergic!, agent, she, he, her, his, years",
        ),
        (
            Category::CurrentState,
            "in progress!!, working on!, currently!, todo!!, next step*!!, ^next!!, next, blocked!, waiting!, awaiting!, pending!, halfway!!, \
            still!, remain*!, left!, so far!!, yet!, done, finished, wip!!, draft*, in review!, under way!!, underway!!, on track!, \
            status!, tomorrow, tonight, this week, started, paused!, parked!, left off!!, scheduled, booked, due, eta!, open, ready, \
            outstanding!, to go, to do!, partway!!, midway!!, complete, resume, merged, now",
        ),
    ])
});

fn cues_in(text: &str) -> Vec<&'static Cue<Category>> {
    CUES.found_in(&shortened(text, READ_CHARS))
}

/// For each word of the examples, the log of how often each category uses it.
static WORDS: LazyLock<HashMap<Term, Vec<f32>>> = LazyLock::new(|| {
    let (categories, mut counts) = (Vec::from_iter(Category::of_notes()), HashMap::<_, Vec<f32>>::default());
    for (category, example) in examples() {
        for word in spellings(example) {
            let row = counts.entry(word).or_insert_with(|| vec![UNSEEN; categories.len()]);
            row.iter_mut().zip(&categories).for_each(|(count, of)| *count += f32::from(*of == category));
        }
    }
    counts.values_mut().flatten().for_each(|count| *count = count.ln());
    counts
});

pub(super) fn examples() -> Vec<(Category, &'static str)> {
    let sections = include_str!("examples.txt").split("\n[").filter_map(|section| section.split_once(']'));
    let named = sections.filter_map(|(name, lines)| Some((name.parse().ok()?, lines.trim())));
    named.flat_map(|(category, lines)| lines.lines().map(move |line| (category, line))).collect()
}

/// Not stemmed, and with the small words: tense and mood say more of a note's kind than its subject does.
fn spellings(text: &str) -> HashSet<Term> {
    let mut all = HashSet::default();
    words(text, |word| _ = all.insert(Term::of_label("spelling", word)));
    all
}

fn log_odds(cues: &[&Cue<Category>], category: Category) -> f32 {
    CUE_WEIGHT
        * cues.iter().filter(|cue| cue.meaning == category).map(|cue| cue.weight).sum::<f32>().min(MOST_CUES)
}

/// What the cues in `text` add to the log odds of each category.
pub(super) fn cue_odds(text: &str) -> impl Fn(Category) -> f32 + use<> {
    let cues = cues_in(text);
    move |category| log_odds(&cues, category)
}

/// The likeliest category by cues and by naive Bayes, and the cues for it. A text with no cue at all is unknown.
pub fn classify(summary: &str, key_facts: &[String]) -> (Category, Vec<String>) {
    if is_routine_log(summary, key_facts) {
        return (Category::SessionLog, Vec::new());
    }
    let lines = [summary].into_iter().chain(key_facts.iter().map(String::as_str));
    let opening: String = lines.flat_map(|line| line.chars().chain(['\n'])).take(READ_CHARS).collect();
    let (cues, mut known) = (cues_in(&opening), Vec::from_iter(spellings(&opening)));
    known.sort_unstable();
    let rows = Vec::from_iter(known.iter().filter_map(|word| WORDS.get(word)));
    let odds = Category::of_notes().enumerate().map(|(at, category)| {
        (category, log_odds(&cues, category) + WORD_WEIGHT * rows.iter().map(|row| row[at]).sum::<f32>())
    });
    let best = odds.max_by(|a, b| a.1.total_cmp(&b.1)).filter(|_| !cues.is_empty());
    let category = best.map_or(Category::Unknown, |(category, _)| category);
    let keywords = cues.iter().filter(|cue| cue.meaning == category).take(MAX_KEYWORDS);
    (category, keywords.map(|cue| cue.phrase.to_owned()).collect())
}

/// The marks that Mnemo Cortex's capture clients put on raw activity.
pub(super) fn is_routine_log(summary: &str, key_facts: &[String]) -> bool {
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
            ("", &["The server moved to another host"], Category::Topology),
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
