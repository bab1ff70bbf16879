//! `backup` and `restore`.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::drive::shell;
use crate::support::{Home, Node, eventually, invite};

#[test]
fn a_backup_of_a_busy_node_restores_as_that_node_and_catches_up() {
    let (mut node, peer, home) = (Node::on(Home::named("desk")), Node::new(), Home::new());
    invite(&node, &peer);
    node.home.run(&["tenant", "create", "acme", "--agent", "bot"]);
    let token = node.home.run(&["token", "create", "--agent", "bot"]);
    node.with("x-api-key", &token).save("acme's quokka");
    let (file, passphrase) = (home.path("desk.age"), home.file("passphrase", "\u{feff}correct horse\r\n"));
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            (0..)
                .take_while(|_| !is_done.load(Ordering::Relaxed))
                .for_each(|n| _ = node.save(&format!("note {n}")))
        });
        let output = node.home.pipe(&["backup", &file, "--passphrase-file", &passphrase], "");
        is_done.store(true, Ordering::Relaxed);
        assert!(output.status.success(), "{output:?}");
    });
    node.save("after the backup");
    node.agree_with(&peer);
    let total = node.count("memories");
    node.kill();
    assert!(!String::from_utf8_lossy(&std::fs::read(&file).unwrap()).contains("quokka"));

    node.home.refuses(&["restore", &file, "--passphrase-file", &passphrase], "already holds records");
    home.refuses(
        &["restore", &file, "--passphrase-file", &home.file("wrong", "wrong horse")],
        "does not open it",
    );
    home.run(&["restore", &file, "--passphrase-file", &passphrase]);
    assert_eq!(home.run(&["id"]), node.home.run(&["id"]));
    let restored = Node::on(home);
    assert_eq!(restored.with("x-api-key", &token).recall("quokka"), ["acme's quokka"]);
    eventually("it catches up", || restored.count("memories") == total);
}

#[test]
fn a_damaged_backup_restores_nothing() {
    let (from, to) = (Home::new(), Home::new());
    from.import_lines(2000);
    let (file, key) = (to.path("backup.age"), from.dir.join("node.key"));
    let card = from.run(&["id"]);
    from.refuses(&["backup", &file], "--recipient");
    from.refuses(&["backup", &file, "--recipient", "ssh-rsa AAAA"], "age1");
    from.run(&["backup", &file, "--recipient", card.split(':').nth(2).unwrap()]);
    let recipient = card.split(':').nth(2).unwrap();
    Home::new().refuses(&["backup", &file, "--recipient", recipient], "holds no records");
    from.refuses(&["backup", &to.file("letter", "text"), "--recipient", recipient], "is no backup");
    let (bytes, own) = (std::fs::read(&file).unwrap(), to.run(&["id"]));
    let restore = |file| ["restore", file, "--identity", key.to_str().unwrap()];
    let mut flipped = bytes.clone();
    flipped[bytes.len() / 2] ^= 1;
    let damaged =
        [to.file("flipped", flipped), to.file("cut", &bytes[..bytes.len() - 1]), to.file("other", "text")];
    for file in &damaged {
        to.refuses(&restore(file), "damaged");
        assert!(to.run(&["id"]) == own && !to.holds("note 1"));
    }
    to.run(&restore(&file));
    assert_eq!(to.json(&["status"])["tenants"], from.json(&["status"])["tenants"]);
}

#[test]
#[ignore = "needs age"]
fn the_reference_age_and_tar_turn_a_backup_into_a_home() {
    let (from, to) = (Home::new(), Home::new());
    from.run(&["save", "kept safe"]);
    let (key, file) = (to.path("key"), to.path("backup.age"));
    from.run(&["backup", &file, "--recipient", &shell(r#"age-keygen -o "$1"; age-keygen -y "$1""#, &[&key])]);
    shell(r#"mkdir "$3"; age -d -i "$1" "$2" | tar -x -C "$3""#, &[&key, &file, to.dir.to_str().unwrap()]);
    assert!(to.run(&["list"]).contains("kept safe"));
    Home::new().run(&["restore", &file, "--identity", &key]);
}
