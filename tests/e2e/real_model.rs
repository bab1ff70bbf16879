//! Recall with the model that users get.

use serde_json::json;

use crate::support::{Home, Node};

#[test]
#[ignore = "downloads the model"]
fn the_real_model_finds_paraphrases_and_keeps_keyword_precision() {
    let node = Node::on(Home::new().with_real_model());
    let paraphrases = [
        ("My daughter is allergic to peanuts", "food intolerance in the family"),
        ("The laptop battery drains overnight", "computer loses power while asleep"),
        ("We fly to Lisbon in June", "summer travel plans for Portugal"),
    ];
    let versions = [
        ("staging listens on 5433", "staging listens on 5434", "which port does staging listen on"),
        (
            "Always squash commits when merging",
            "Never squash commits when merging",
            "should I squash commits?",
        ),
    ];
    let exact = [
        ("部署前必须检查数据库迁移", "数据库"),
        ("重启api-gw后恢复", "api-gw"),
        ("Café Zürich", "cafe zurich"),
    ];
    let look_alike = |n: u32| format!("The worker failed with error E{} after a retry", 4000 + n);
    node.import((0..200).map(|n| json!({"summary": look_alike(n)})));
    paraphrases.iter().chain(&exact).for_each(|(text, _)| _ = node.save(text));
    versions.iter().for_each(|(old, new, _)| _ = [node.save(old), node.save(new)]);
    node.await_vectors();

    for (text, query) in paraphrases.into_iter().chain(exact) {
        assert_eq!(node.recall(query)[0], text);
    }
    for (old, new, query) in versions {
        assert_eq!(node.recall(query)[..2], [new, old]);
    }
    for n in 0..200 {
        assert_eq!(node.recall(&format!("worker error E{}", 4000 + n))[0], look_alike(n));
    }
    assert_eq!(node.recall("xqzv plorb"), [""; 0]);
}

/// The notes are model-written and model-labelled, and were not seen while the classifier was made.
#[test]
#[ignore = "downloads the model"]
fn three_quarters_of_unseen_notes_get_their_category_without_an_llm() {
    let node = Node::on(Home::new().with_real_model());
    let notes = Vec::from_iter(
        include_str!("../data/notes.jsonl")
            .lines()
            .map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap()),
    );
    let ids = Vec::from_iter(notes.iter().map(|note| node.save(note["summary"].as_str().unwrap())));
    let right = || {
        notes
            .iter()
            .zip(&ids)
            .filter(|(note, id)| node.get(&format!("/memories/{id}"))["category"] == note["category"])
            .count()
    };
    let at_once = right();
    node.home.run(&["migrate", "reclassify"]);
    println!("of {}: {at_once} at once, {} refined", notes.len(), right());
    assert!(4 * right() >= 3 * notes.len() && node.get("/memories?category=session_log")["total"] == 0);
}

/// The notes and questions are model-written and model-labelled. The floors are a little under what is measured.
#[test]
#[ignore = "downloads the model"]
fn unrelated_notes_answer_paraphrased_and_foreign_questions_and_not_unanswerable_ones() {
    let rows = |lines: &str| {
        Vec::from_iter(lines.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap()))
    };
    let (node, notes) =
        (Node::on(Home::new().with_real_model()), rows(include_str!("../data/recall-notes.jsonl")));
    // Under one session, as a careless client saves them.
    node.import(notes.iter().map(|it| serde_json::json!({"summary": it["summary"], "session_id": "s"})));
    node.await_vectors();
    let questions = rows(include_str!("../data/recall-questions.jsonl"));
    let is_right = |it: &serde_json::Value| {
        let chunks = node.post("/context", serde_json::json!({"prompt": it["question"]}))["chunks"].take();
        match notes.iter().find(|note| note["id"] == it["answers"][0]) {
            Some(note) => chunks.as_array().unwrap().iter().any(|chunk| chunk["content"] == note["summary"]),
            None => chunks[0]["relevance"].as_f64() < Some(0.5),
        }
    };
    for (kind, floor) in
        [("direct", 0.98), ("paraphrased", 0.63), ("multilingual", 0.57), ("unanswerable", 0.8)]
    {
        let asked = Vec::from_iter(questions.iter().filter(|it| it["kind"] == kind));
        let share = asked.iter().filter(|it| is_right(it)).count() as f64 / asked.len() as f64;
        println!("{kind}: {share:.2}");
        assert!(share >= floor, "{kind}: {share:.2}");
    }
}
