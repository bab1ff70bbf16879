//! The project pad and the wiki. They need `git`.

use serde_json::json;

use crate::drive::shell;
use crate::support::{Home, Mcp, Node};

#[cfg(unix)]
#[test]
#[ignore = "needs git"]
fn the_pad_is_committed_and_pushed_and_nothing_leads_out_of_it() {
    let node = Node::new();
    let (pad, outside) = (node.home.path("pad"), node.home.file("outside.md", "private"));
    node.home.run(&["pad", "init", &pad]);
    shell(
        r#"cd "$1"; git init -q --bare ../remote; git remote add origin ../remote; git push -qu origin HEAD; ln -s "$2" link.md; ln -s CLAUDE.md alias.md; ln -s .. up; echo draft >> people.md"#,
        &[&pad, &outside],
    );
    let mut mcp = Mcp::of(&node.home, "forge", &[("BRAIN_DIR", &pad), ("WIKI_DIR", &pad)]);
    shell(
        r#"cd "$1/.."; git clone -q remote other; cd other; git -c user.name=x -c user.email=x@example.com commit -qm ahead --allow-empty; git push -q"#,
        &[&pad],
    );
    mcp.call(
        "write_brain_file",
        json!({"filename": "forge.md", "content": "On refunds. SERVICE_TOKEN=a1b2c3d4e5"}),
    );
    assert_eq!(shell(r#"cd "$1"; git diff --name-only '@{upstream}^2' '@{upstream}'"#, &[&pad]), "forge.md");
    assert!(mcp.call("agent_startup", json!({})).contains("On refunds. SERVICE_TOKEN=[REDACTED"));

    for name in ["../outside.md", &outside, "link.md", "up/outside.md", ".git/config"] {
        for (tool, key) in
            [("read_brain_file", "filename"), ("write_brain_file", "filename"), ("wiki_read", "path")]
        {
            assert!(mcp.try_call(tool, json!({key: name, "content": "x"})).is_err(), "{tool} {name}");
        }
    }
    for name in ["CLAUDE.md", "claude.md", "alias.md", "cc-session.md", "Scout-session.md"] {
        assert!(
            mcp.try_call("write_brain_file", json!({"filename": name, "content": "x"})).is_err(),
            "{name}"
        );
    }
    assert!(!mcp.call("list_brain_files", json!({})).contains("link.md"));
    for query in ["private", "$(touch pwned)"] {
        assert_eq!(mcp.call("wiki_search", json!({ "query": query })), "No pages found.");
    }
}

#[test]
#[ignore = "needs git"]
fn a_stick_carries_the_pad_both_ways_and_a_clash_loses_nothing() {
    let (desk, vault) = (Home::new(), Home::new());
    desk.run(&["peer", "add", &vault.run(&["id"])]);
    vault.run(&["peer", "add", &desk.run(&["id"])]);
    let stick = desk.path("");
    let sync = |home: &Home| home.pipe(&["courier", "sync", &stick, "--pad", &home.path("pad")], "");
    let commit = |home: &Home, file: &str, text: &str| {
        shell(
            r#"cd "$1"; echo "$3" > "$2"; git add .; git -c user.name=t -c user.email=t@example.com commit -qm edit"#,
            &[&home.path("pad"), file, text],
        );
    };
    let read = |home: &Home, file: &str| std::fs::read_to_string(home.path(&format!("pad/{file}"))).unwrap();
    desk.run(&["pad", "init", &desk.path("pad")]);
    assert!([&desk, &vault].iter().all(|home| sync(home).status.success()));
    commit(&desk, "a.md", "left");
    commit(&vault, "b.md", "right");
    assert!([&desk, &vault, &desk].iter().all(|home| sync(home).status.success()));
    assert_eq!((read(&vault, "a.md"), read(&desk, "b.md")), ("left\n".into(), "right\n".into()));

    commit(&desk, "a.md", "one");
    commit(&vault, "a.md", "other");
    sync(&desk);
    assert!(
        String::from_utf8_lossy(&sync(&vault).stderr).contains("run `git merge")
            && read(&vault, "a.md") == "other\n"
    );
}
