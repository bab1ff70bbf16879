//! Starting, checking, watching, repairing and installing a node.

use std::path::Path;

use serde_json::{Value, json};

use crate::courier::desk_and_vault;
use crate::drive::shell;
use crate::support::{Home, Node, each, eventually, invite};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn check(home: &Home, args: &[&str], name: &str) -> Value {
    let report: Value = serde_json::from_slice(&home.pipe(&[args, &["--json"]].concat(), "").stdout).unwrap();
    report["checks"].as_array().unwrap().iter().find(|it| it["name"] == name).cloned().unwrap_or(report)
}

fn damage(home: &Home, change: impl FnOnce(&mut Vec<u8>)) {
    let path = home.dir.join("tenants/shared/replica.db");
    rusqlite::Connection::open(&path).unwrap().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    let mut bytes = std::fs::read(&path).unwrap();
    change(&mut bytes);
    std::fs::write(path, bytes).unwrap();
}

#[test]
fn a_node_starts_in_the_background_does_what_is_turned_on_and_stops_cleanly() {
    struct Started(Home);
    impl Drop for Started {
        fn drop(&mut self) {
            self.0.pipe(&["stop"], "");
        }
    }
    let started = Started(Home::new());
    let home = &started.0;
    home.configure("refresh.workspaces = ['~']");
    std::fs::create_dir(home.dir.join("logs")).unwrap();
    (10..20)
        .for_each(|day| std::fs::write(home.dir.join(format!("logs/2020-01-{day}.log")), "old\n").unwrap());
    home.refuses(&["health"], "1 check failed");
    assert_eq!([0, 1].map(|_| home.json(&["start"])["started"].take()), [true, false]);
    home.run(&["save", "The kiln is fixed"]);
    assert!(home.run(&["health", "--agents"]).contains("1 memory") && home.run(&["health", "-q"]).is_empty());
    eventually("the context file is written", || {
        std::fs::read_to_string(home.path("MNEMO-CONTEXT.md")).is_ok_and(|it| it.contains("kiln"))
    });
    assert_eq!([0, 1].map(|_| home.json(&["stop"])["stopped"].take()), [true, false]);
    assert!(
        home.run(&["logs", "-n", "1"]).ends_with("stopped")
            && std::fs::read_dir(home.dir.join("logs")).unwrap().count() == 7
    );
}

#[test]
fn the_doctor_names_what_is_wrong_and_what_to_do() {
    let (a, mut b) = (Node::new(), Node::on(Home::named("lab")));
    invite(&a, &b);
    a.home.run(&["setup", "cursor"]);
    assert!(a.home.json(&["doctor"])["checks"].as_array().unwrap().iter().all(|it| it["status"] == "ok"));
    assert_eq!(check(&a.home, &["doctor"], "clock")["detail"], "lab is 0 s ahead");
    b.stop();
    eventually("the peer is missed", || check(&a.home, &["doctor"], "peer lab")["status"] == "warn");
    a.home.run(&["token", "revoke", &each(&a.get("/tokens")["tokens"], "id")[0]]);
    assert_eq!(check(&a.home, &["doctor"], "host cursor")["detail"], "its token has been revoked");
    assert_eq!(
        check(&a.home, &["health", "--check-mcp", &a.home.file("empty.json", "{}")], "host file")["status"],
        "fail"
    );
    b.home.env.remove("MNEMO_EMBEDDER");
    assert!(check(&b.home, &["doctor"], "model")["fix"].as_str().unwrap().contains("model fetch"));
    b.home.configure("nonsense = 1");
    assert!(check(&b.home, &["doctor"], "home")["detail"].as_str().unwrap().contains("nonsense"));
}

#[test]
fn a_damaged_store_keeps_what_is_sound_and_a_peer_brings_the_rest() {
    let (a, mut b) = (Node::new(), Node::new());
    invite(&a, &b);
    a.home.import_lines(3000);
    a.agree_with(&b);
    b.stop();
    b.home.run(&["save", "Known only here"]);
    damage(&b.home, |bytes| {
        let at = bytes.windows(11).position(|it| it == b"\"note 1500\"").unwrap();
        bytes[at / 4096 * 4096..][..4096].fill(0xff);
    });
    assert!(check(&b.home, &["doctor"], "store shared")["fix"].as_str().unwrap().contains("mnemo repair"));
    assert!((1..100).contains(&b.home.json(&["repair"])["repaired"][0]["missing"].as_u64().unwrap()));
    b.start();
    a.agree_with(&b);
    assert_eq!(
        (
            a.count("memories"),
            b.count("memories"),
            check(&b.home, &["doctor"], "store shared")["status"].take()
        ),
        (3001, 3001, json!("warn"))
    );
}

#[test]
fn a_store_that_is_wholly_lost_is_refilled_from_a_stick() {
    let (desk, vault, stick) = desk_and_vault();
    vault.run(&["save", "The safe is behind the quokka"]);
    [&vault, &desk, &vault, &desk].into_iter().for_each(|home| _ = home.run(&["courier", "sync", &stick]));
    damage(&vault, |bytes| bytes.fill(7));
    vault.refuses(&["recall", "safe"], "mnemo repair");
    assert!(vault.run(&["repair"]).contains("peer add"));
    vault.run(&["peer", "add", &desk.run(&["id"])]);
    vault.run(&["courier", "sync", &stick]);
    assert!(
        vault.run(&["recall", "safe"]).contains("quokka") && vault.run(&["repair"]) == "Nothing is damaged."
    );
}

#[test]
fn the_installer_follows_its_manifest_and_prints_one_result() {
    let home = Home::new();
    home.file("notes.md", "The kiln is fixed");
    let manifest = home.file("m.toml", "bin_dir = '~/bin'\nimport = ['notes.md']\nhosts = ['cursor']\n[config]\nname = 'kiln'\ndream.muse = true");
    assert_eq!(each(&home.json(&["install", &manifest, "--dry-run"])["steps"], "status"), ["planned"; 5]);
    assert!(!home.dir.exists() && !Path::new(&home.path("bin")).exists());
    for _ in 0..2 {
        assert_eq!(each(&home.json(&["install", &manifest])["steps"], "status"), ["done"; 5]);
    }
    assert!(
        std::fs::read_to_string(home.path(".cursor/mcp.json")).unwrap().contains(&home.path("bin/mnemo"))
    );
    assert_eq!(
        (home.json(&["status"])["name"].take(), home.json(&["list"])["total"].take()),
        (json!("kiln"), json!(1))
    );
    for program in [&home.path("bin/mnemo-cortex"), env!("CARGO_BIN_EXE_mnemo-cortex")] {
        assert!(shell(r#""$1" --version"#, &[program]).starts_with("mnemo "));
    }
    home.refuses(&["install", &home.file("bad.toml", "[config]\nnmae = 'x'")], "nmae");
    home.run(&["install", &format!("{ROOT}/deploy/manifest.toml"), "--dry-run"]);
}

#[test]
#[ignore = "needs systemd and Python"]
fn each_service_file_is_read_as_it_was_meant() {
    let mut home = Home::new();
    home.dir = home.path("a <b> & 100% $HOME").into();
    let file = |manager, name| {
        home.file(
            name,
            home.json(&["service", "install", "--dry-run", "--manager", manager])["content"]
                .as_str()
                .unwrap(),
        )
    };
    let unit = shell(
        r#"SYSTEMD_LOG_LEVEL=debug systemd-analyze verify "$1" 2>/dev/null | grep 'Command Line.*mnemo'"#,
        &[&file("systemd", "mnemo.service")],
    );
    assert!(unit.contains(r"a <b> & 100% \$\$HOME"), "{unit}");
    let list = shell(
        r#"python3 -c 'import plistlib, sys; print(plistlib.load(open(sys.argv[1], "rb"))["ProgramArguments"][3])' "$1""#,
        &[&file("launchd", "plist")],
    );
    let task = shell(
        r#"python3 -c 'import xml.etree.ElementTree as e, sys; print(e.parse(sys.argv[1]).findtext(".//{*}Arguments"))' "$1""#,
        &[&file("windows", "xml")],
    );
    assert_eq!((Path::new(&list), task), (&*home.dir, format!("start --home \"{}\"", home.dir.display())));
}

#[test]
#[ignore = "needs Prometheus's parser"]
fn prometheus_reads_the_metrics_and_a_token_gets_only_its_tenant() {
    let node = Node::new();
    node.save("One");
    node.home.run(&["tenant", "create", "acme", "--agent", "bot"]);
    let script = "import sys; from prometheus_client.openmetrics.parser import text_string_to_metric_families as read
for family in read(open(sys.argv[1]).read()): [print(it.name, *it.labels.values(), it.value) for it in family.samples]";
    let samples = shell(
        r#""$1/target/tools/py/bin/python" -c "$2" "$3""#,
        &[ROOT, script, &node.home.file("metrics", node.get("/metrics").as_str().unwrap())],
    );
    assert!(
        samples.contains("mnemo_memories shared 1")
            && samples.contains("mnemo_request_seconds_count POST /writeback 200 1"),
        "{samples}"
    );
    let own = node
        .with("x-api-key", &node.home.run(&["token", "create", "--agent", "bot"]))
        .get("/metrics")
        .to_string();
    assert!(own.contains("acme") && !own.contains("shared") && !own.contains("request"));
}

/// Left out are the routes that would reach an address or a path that it makes up, end the node, or wait.
#[test]
#[ignore = "needs schemathesis"]
fn every_answer_fits_the_openapi_document() {
    let node = Node::new();
    node.save("We decided to keep the kiln on port 80");
    node.home.run(&["dream", "--now"]);
    let script = r#"cd "$1"; "$2/target/tools/py/bin/schemathesis" run "$3" --url "http://$4" -H "X-API-KEY: $5" --seed 1 --max-examples 8 --phases fuzzing \
        --checks not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance \
        --exclude-path-regex '^/(join|peers$|invitations|identity|shutdown|courier/s|librarian/index|bus/inbox|vec/backfill|reclassify)' >&2"#;
    shell(
        script,
        &[
            &node.home.path(""),
            ROOT,
            &node.home.file("openapi.json", node.get("/openapi.json").to_string()),
            &node.address,
            &node.home.run(&["token", "show"]),
        ],
    );
}
