//! `setup`, on files as their hosts and their users leave them.

use serde_json::json;

use crate::drive::shell;
use crate::support::{Home, Mcp, Node};

const FILES: [(&str, &str, &str); 7] = [
    (
        "claude-code",
        ".claude.json",
        "{\n  \"theme\": \"dark\",\n  \"mcpServers\": {\n    \"other\": {\"command\": \"x\"}\n  }\n}\n",
    ),
    (
        "claude-desktop",
        ".config/Claude/claude_desktop_config.json",
        "{\r\n  \"mcpServers\": {\r\n    \"other\": {}\r\n  }\r\n}\r\n",
    ),
    (
        "codex",
        ".codex/config.toml",
        "# mine\nmodel = \"o3\" # fast\n\n[mcp_servers.other]\ncommand = \"x\"\n",
    ),
    ("cursor", ".cursor/mcp.json", "{\n  \"mcpServers\": {\n    \"other\": {}\n  }\n}"),
    ("lm-studio", ".cache/lm-studio/mcp.json", "{\n  \"mcpServers\": {\n    \"other\": {}\n  }\n}"),
    (
        "openclaw",
        ".openclaw/openclaw.json",
        "{\n  // mine\n  name: 'claw',\n  mcp: {\n    servers: {\n      other: {},\n    },\n  },\n}\n",
    ),
    (
        "hermes",
        ".hermes/config.yaml",
        "# mine\nmodel: big # slow\nmcp_servers:\n  other:\n    command: x\nlast: 1\n",
    ),
];

fn write(home: &Home, name: &str, text: &str) -> String {
    std::fs::create_dir_all(std::path::Path::new(&home.path(name)).parent().unwrap()).unwrap();
    home.file(name, text)
}

fn tokens(home: &Home) -> usize {
    home.json(&["token", "list"])["tokens"].as_array().unwrap().len()
}

#[cfg(target_os = "linux")]
#[test]
fn each_hosts_file_keeps_all_else_and_an_undo_restores_it() {
    for (host, name, text) in FILES {
        let home = Home::new();
        let path = write(&home, name, text);
        let read = || std::fs::read_to_string(&path).unwrap();
        assert!(
            home.run(&["setup", host, "--dry-run"]).contains("<a new token>")
                && read() == text
                && tokens(&home) == 0
        );
        let backups = home.json(&["setup", host])["backups"].take();
        assert_eq!(std::fs::read_to_string(backups[0].as_str().unwrap()).unwrap(), text);
        home.run(&["setup", host]);
        assert!(read().matches("MNEMO_AUTH_TOKEN").count() == 1 && tokens(&home) == 1, "{}", read());
        home.run(&["setup", host, "--undo"]);
        assert_eq!((read(), tokens(&home)), (text.to_owned(), 0));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_second_setup_keeps_the_agent_and_what_the_user_added() {
    for (host, name, text) in FILES {
        let mut home = Home::new();
        let path = write(&home, name, text);
        home.env.insert("BRAIN_DIR", "/my/pad".into());
        home.run(&["setup", host, "--agent", "forge"]);
        home.env.remove("BRAIN_DIR");
        std::fs::write(&path, std::fs::read_to_string(&path).unwrap().replace("always", "never")).unwrap();
        assert_eq!(home.json(&["setup", host])["agent_id"], "forge");
        let text = std::fs::read_to_string(&path).unwrap();
        assert!(text.contains("/my/pad") && !text.contains("always") && tokens(&home) == 1);
        assert_eq!(shell(r#"stat -c %a "$1""#, &[&path]), "600");
    }
}

#[test]
#[ignore = "needs Python with PyYAML"]
fn other_parsers_read_the_entry_from_new_and_old_files() {
    let python = concat!(env!("CARGO_MANIFEST_DIR"), "/target/tools/py/bin/python");
    let (toml, yaml) = ("import tomllib as m; load = m.loads", "import yaml; load = yaml.safe_load");
    let starts = [
        "",
        "# only a comment\n",
        "model: big\n",
        "mcp_servers:\nlast: 1\n",
        "mcp_servers: {}\n",
        FILES[6].2,
    ];
    for (host, name, parser, text) in starts
        .map(|it| ("hermes", FILES[6].1, yaml, it))
        .into_iter()
        .chain(["", FILES[2].2].map(|it| ("codex", FILES[2].1, toml, it)))
    {
        let home = Home::new();
        let path = write(&home, name, text);
        (0..2).for_each(|_| drop(home.run(&["setup", host])));
        let check = format!(
            "{parser}; import sys; e = load(open(sys.argv[1]).read())['mcp_servers']['mnemo']; print(e['args'], e['env']['MNEMO_AGENT_ID'])"
        );
        assert_eq!(
            shell(r#""$1" -c "$2" "$3" || cat "$3""#, &[python, &check, &path]),
            format!("['mcp'] {host}")
        );
    }
}

#[test]
fn claude_code_gets_a_working_entry_and_a_hook_that_gives_the_brief() {
    let mut home = Home::new();
    home.dir = home.path("it's a home; really").into();
    let node = Node::on(home);
    let settings = write(
        &node.home,
        ".claude/settings.json",
        r#"{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "date"}]}]}}"#,
    );
    node.save_with(json!({"summary": "Never push to main", "agent_id": "codex"}));
    (0..2).for_each(|_| drop(node.home.run(&["setup", "claude-code"])));
    let read =
        |path: &str| serde_json::from_slice::<serde_json::Value>(&std::fs::read(path).unwrap()).unwrap();

    let hooks = read(&settings)["hooks"]["SessionStart"].take();
    assert_eq!(hooks.as_array().unwrap().len(), 2);
    assert!(shell(hooks[1]["hooks"][0]["command"].as_str().unwrap(), &[]).contains("Never push to main"));
    let entry = read(&node.home.path(".claude.json"))["mcpServers"]["mnemo"].take();
    let mut command = std::process::Command::new(entry["command"].as_str().unwrap());
    let env = entry["env"].as_object().unwrap().iter().map(|(name, value)| (name, value.as_str().unwrap()));
    let mut mcp = Mcp::start(command.arg("mcp").env_clear().envs(env).env("HOME", node.home.path("")));
    assert!(mcp.call("mnemo_search", json!({"query": "push"})).contains("by codex"));
}

#[test]
fn a_broken_file_is_left_alone_and_other_hosts_get_a_snippet() {
    let home = Home::new();
    write(&home, ".cursor/mcp.json", "{\"mcpServers\": [");
    home.refuses(&["setup", "cursor"], "left as it was");
    assert_eq!(tokens(&home), 0);
    for (host, key) in [("jan", "command"), ("open-webui", "url")] {
        assert!(serde_json::from_str::<serde_json::Value>(&home.run(&["setup", host])).unwrap()["mcpServers"]["mnemo"][key].is_string());
    }
}
