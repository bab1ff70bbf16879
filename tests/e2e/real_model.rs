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
