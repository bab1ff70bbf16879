//! The manual: its `sh` blocks are run, the commands of its `console` blocks are parsed, and its links lead somewhere.

use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use crate::support::{Home, Node, files_under};

fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let tops = ["README.md", "CONTRIBUTING.md", "SECURITY.md", "llms.txt"].map(|name| root.join(name));
    let all =
        files_under(&root.join("docs")).into_iter().filter(|it| it.extension().unwrap() == "md").chain(tops);
    all.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

fn blocks(page: &str, language: &str) -> String {
    let events = Vec::from_iter(Parser::new(page));
    let block = |pair: &[Event<'_>]| match pair {
        [Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(name))), ..] if &**name == language => {
            Some(String::from_iter(
                pair[1..]
                    .iter()
                    .map_while(|it| if let Event::Text(text) = it { Some(&**text) } else { None }),
            ))
        }
        _ => None,
    };
    (0..events.len()).filter_map(|at| block(&events[at..])).collect()
}

#[test]
fn each_pages_commands_run_in_order() {
    let programs = Path::new(env!("CARGO_BIN_EXE_mnemo")).parent().unwrap().display();
    for (path, script) in
        pages().iter().map(|(path, page)| (path, blocks(page, "sh"))).filter(|it| !it.1.is_empty())
    {
        let mut node = Node::new();
        ["Documents", "code", "Pictures"]
            .into_iter()
            .for_each(|dir| std::fs::create_dir(node.home.path(dir)).unwrap());
        node.home.env.insert("PATH", format!("{programs}:{}", std::env::var("PATH").unwrap()));
        node.home.launcher =
            ["bash", "-euc", &script.replace("localhost:50001", &node.address)].map(String::from).into();
        let output = node.home.pipe(&[], "");
        assert!(output.status.success(), "{}: {}", path.display(), String::from_utf8_lossy(&output.stderr));
    }
}

#[test]
fn commands_that_need_more_than_one_machine_offers_are_at_least_understood() {
    let (home, mut count) = (Home::new(), 0);
    for line in pages()
        .iter()
        .flat_map(|(_, page)| Vec::from_iter(blocks(page, "console").lines().map(str::to_owned)))
    {
        let Some(words) = line.split_once("$ ").map_or(&*line, |it| it.1).trim().strip_prefix("mnemo ")
        else {
            continue;
        };
        let words = shlex::split(words.split(['<', '>']).next().unwrap()).unwrap();
        home.run(&Vec::from_iter(words.iter().map(String::as_str).chain(["--help"])));
        count += 1;
    }
    assert!(count > 20);
}

#[test]
fn links_lead_to_files_and_headings_that_exist() {
    let anchor = |heading: &str| {
        heading.to_lowercase().replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && c != '-', "")
    };
    for (path, page) in pages() {
        for event in Parser::new(&page) {
            let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event else {
                continue;
            };
            let (file, heading) = dest_url.split_once('#').unwrap_or((&dest_url, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_heading = || {
                std::fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|it| it.starts_with('#') && anchor(it.trim_start_matches(['#', ' '])) == heading)
            };
            assert!(
                file.starts_with("https:") || (target.exists() && (heading.is_empty() || has_heading())),
                "{}: {dest_url}",
                path.display()
            );
        }
    }
}
