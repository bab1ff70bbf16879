//! A stick between machines that have no network.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::drive::{Drive, shell};
use crate::support::{Home, Node, await_text, each, eventually, files_under, in_background, invite};

/// Two homes that have each other's cards, and an empty stick.
fn enrolled(desk: Home, vault: Home) -> (Home, Home, String) {
    for (here, there) in [(&desk, &vault), (&vault, &desk)] {
        let added = here.run(&["peer", "add", &here.file("its.card", there.run(&["id"]))]);
        assert!(added.contains(there.json(&["id"])["fingerprint"].as_str().unwrap()), "{added}");
    }
    let stick = desk.path("my stick");
    std::fs::create_dir(&stick).unwrap();
    (desk, vault, stick)
}

pub fn desk_and_vault() -> (Home, Home, String) {
    enrolled(Home::named("desk"), Home::named("vault"))
}

#[test]
fn a_stick_carries_memories_facts_and_erasures_and_status_shows_what_was_confirmed() {
    let (desk, vault, stick) = desk_and_vault();
    let (desk, laptop) = (Node::on(desk), Node::new());
    invite(&desk, &laptop);
    let id = laptop.save("The safe's code is under the quokka");
    desk.agree_with(&laptop);
    vault.run(&["fact", "set", "vault", "door", "blue"]);

    assert!(desk.home.run(&["courier", "status", &stick]).contains("Would receive 0 changes and write"));
    assert!(files_under(Path::new(&stick)).is_empty());
    assert!(desk.home.run(&["courier", "sync", &stick]).ends_with("safe to remove."));
    vault.run(&["stick", "sync", &stick]);
    assert!(vault.run(&["recall", "safe"]).contains("quokka"));
    desk.home.run(&["courier", "sync", &stick]);
    eventually("the network passes it on", || laptop.get("/facts/vault/door")["value"] == "blue");

    let of_vault = |node: &Node| {
        let peers = node.status()["peers"].take();
        peers.as_array().unwrap().iter().find(|peer| peer["name"] == "vault").unwrap().clone()
    };
    laptop.forget(&id);
    eventually("the erasure is shown as pending", || {
        [&desk, &laptop].iter().all(|it| of_vault(it)["unconfirmed_erasures"] == 1)
    });
    assert_eq!(of_vault(&laptop)["trouble"], Value::Null);
    for home in [&desk.home, &vault, &desk.home] {
        home.run(&["courier", "sync", &stick]);
    }
    assert!(!vault.holds("quokka"));
    let shown = desk.home.run(&["status"]);
    assert!(
        shown.contains("by stick, last heard from") && shown.contains("every erasure confirmed"),
        "{shown}"
    );
    assert!(files_under(Path::new(&stick)).iter().all(|file| file.starts_with(format!("{stick}/mnemo"))));
}

#[test]
fn a_machine_that_cannot_use_a_stick_is_told_what_to_do() {
    let (desk, _, stick) = desk_and_vault();
    let new = Home::named("annex");
    desk.run(&["save", "for members"]);
    desk.run(&["courier", "sync", &stick]);
    new.refuses(&["courier", "sync", &format!("{stick}/typo")], "where the stick is mounted");
    new.refuses(&["courier", "sync", &stick], "`mnemo peer add annex.card`");
    desk.run(&["peer", "add", &new.run(&["id"])]);
    desk.run(&["courier", "sync", &stick]);
    new.refuses(&["courier", "sync", &stick], "it is from desk");
    new.run(&["peer", "add", &desk.run(&["id"])]);
    new.run(&["courier", "sync", &stick]);
    assert_eq!(new.json(&["list"])["total"], 1);
}

#[test]
fn watch_syncs_a_known_stick_when_it_appears_and_writes_nothing_to_another() {
    let (desk, vault, stick) = desk_and_vault();
    let (mount, log, (other, _, foreign)) = (vault.path("mount"), vault.path("watch.log"), desk_and_vault());
    desk.run(&["save", "carried unasked"]);
    desk.run(&["courier", "sync", &stick]);
    other.run(&["courier", "sync", &foreign]);
    let _watch = in_background(&mut vault.command(&["courier", "watch", &mount]), &log);

    std::fs::rename(&foreign, &mount).unwrap();
    await_text(&log, "not encrypted to this node");
    assert_eq!(files_under(Path::new(&mount)).len(), 1);
    std::fs::rename(&mount, &foreign).unwrap();
    std::fs::rename(&stick, &mount).unwrap();
    eventually("the memory arrives", || vault.run(&["list"]).contains("carried unasked"));
}

#[test]
#[ignore = "needs root, exfat-fuse and D-Bus"]
fn watch_notices_an_exfat_stick_being_mounted_and_raises_notices() {
    let (desk, mut vault, mount) = desk_and_vault();
    let (image, bus, notices) = (desk.path("image"), desk.path("bus"), desk.path("notices"));
    desk.import_lines(3000);
    let plugged = Drive::exfat(&image, &mount);
    desk.run(&["courier", "sync", &mount]);
    desk.run(&["forget", "--text", "note 2999", "--yes"]);
    desk.run(&["courier", "sync", &mount]);
    drop(plugged);

    let address = format!("unix:path={bus}");
    let _bus = in_background(
        Command::new("dbus-daemon").args(["--session", "--print-address", "--address", &address]),
        &desk.path("bus.log"),
    );
    await_text(&desk.path("bus.log"), "unix:path");
    let _monitor = in_background(Command::new("dbus-monitor").args(["--address", &address]), &notices);
    await_text(&notices, "NameAcquired");
    vault.env.insert("DBUS_SESSION_BUS_ADDRESS", address);
    let _watch = in_background(&mut vault.command(&["courier", "watch"]), &desk.path("watch.log"));

    let plugged = Drive::exfat(&image, &mount);
    await_text(&notices, "safe to remove");
    assert_eq!(vault.json(&["list"])["total"], 2999);
    shell(r#"for file in "$1"/mnemo/*.age; do truncate -s 100 "$file"; done"#, &[&mount]);
    drop(plugged);
    let _plugged = Drive::exfat(&image, &desk.path("another mount"));
    await_text(&notices, "mnemo refused");
}

#[test]
#[ignore = "needs root, to mount a small drive"]
fn a_full_or_read_only_stick_gives_a_clear_message_and_still_delivers() {
    let (desk, vault, stick) = desk_and_vault();
    let _drive = Drive::in_memory(Path::new(&stick), 1);
    desk.run(&["save", "fits"]);
    desk.run(&["courier", "sync", &stick]);
    desk.import_lines(20_000);
    desk.refuses(&["courier", "sync", &stick], "the stick is full");
    shell(r#"mount -o remount,ro "$1""#, &[&stick]);
    vault.refuses(&["courier", "sync", &stick], "read-only");
    assert_eq!(each(&vault.json(&["list"])["memories"], "summary"), ["fits"]);
    shell(r#"mount -o remount,rw,size=16m "$1""#, &[&stick]);
    [&desk, &vault].into_iter().for_each(|home| drop(home.run(&["courier", "sync", &stick])));
    assert_eq!(vault.json(&["list"])["total"], 20_001);
}

#[test]
#[ignore = "downloads the model"]
fn a_machine_that_was_never_online_gets_the_model_and_recalls_by_meaning() {
    let mut vault = Home::named("vault");
    vault.env.remove("MNEMO_EMBEDDER");
    let (desk, vault, stick) = enrolled(Home::new().with_real_model(), vault);
    desk.run(&["save", "My daughter is allergic to peanuts"]);
    assert_eq!(desk.json(&["courier", "sync", &stick])["model"], "to_stick");
    let model = format!("{stick}/mnemo/models/all-MiniLM-L6-v2/onnx/model_quantized.onnx");
    shell(r#"printf X | dd of="$1" bs=1 seek=9999 conv=notrunc status=none"#, &[&model]);

    let vault = Node::on(vault);
    vault.home.refuses(&["courier", "sync", &stick], "model_quantized.onnx is damaged");
    assert_eq!((vault.count("memories"), vault.count("unembedded")), (1, 0));
    desk.run(&["courier", "sync", &stick]);
    assert_eq!(vault.home.json(&["courier", "sync", &stick])["model"], "from_stick");
    assert_eq!(vault.recall("food intolerance in the family"), ["My daughter is allergic to peanuts"]);
}

#[test]
#[ignore = "needs age, zstd and python3"]
fn the_reference_age_and_the_documented_script_recover_a_stick() {
    let (desk, vault, stick) = desk_and_vault();
    desk.import_lines(1500);
    desk.run(&["courier", "sync", &stick]);
    desk.run(&["save", "Café 数据库", "--agent", "claude"]);
    desk.run(&["fact", "set", "db", "port", "5433"]);
    desk.run(&["courier", "sync", &stick]);

    let page = include_str!("../../docs/bundle.md");
    let block =
        |language: &str| page.split(&format!("```{language}\n")).nth(1).unwrap().split("```").next().unwrap();
    vault.file("recover.py", block("python"));
    let key = vault.dir.join("node.key");
    shell(
        &format!(r#"cd "$1"; cp "$2" .; ln -s "$3" stick; {}"#, block("console")),
        &[&vault.path(""), key.to_str().unwrap(), &stick],
    );
    let rescued = Home::new();
    assert_eq!(rescued.json(&["import", &vault.path("recovered.jsonl")])["imported"], 1502);
    assert_eq!(rescued.json(&["list", "--agent", "claude"])["memories"][0]["summary"], "Café 数据库");
    assert_eq!(rescued.json(&["fact", "get", "db", "port"])["value"], json!("5433"));
}

#[test]
fn a_new_key_a_dropped_tenant_and_a_renamed_file_hide_no_old_bundle() {
    let (desk, stick) = (Home::new(), Home::new());
    let (stick, count) = (stick.path(""), || files_under(Path::new(&stick.path("mnemo"))).len());
    desk.run(&["save", "alone"]);
    desk.run(&["courier", "sync", &stick]);
    desk.run(&["id", "--renew"]);
    desk.run(&["courier", "sync", &stick]);
    assert_eq!(count(), 1);
    desk.run(&["tenant", "create", "acme"]);
    desk.run(&["save", "theirs", "--tenant", "acme"]);
    desk.run(&["courier", "sync", &stick]);
    desk.run(&["tenant", "drop", "acme", "--yes"]);
    assert_eq!(desk.json(&["courier", "sync", &stick])["sealed_files"], 1);
    desk.refuses(&["courier", "sync", &format!("{stick}/mnemo")], "the one above");
    std::fs::write(format!("{stick}/mnemo/copy (1).age"), "x").unwrap();
    desk.refuses(&["courier", "sync", &stick], "not named as a bundle");
}
