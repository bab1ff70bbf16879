//! Tickets, rosters, removal and copied homes, on loopback.

use serde_json::{Value, json};

use crate::support::{Home, Node, eventually, invite};

fn named(name: &str) -> Node {
    Node::on(Home::named(name))
}

fn peer(node: &Node, name: &str) -> Value {
    let peers = node.home.json(&["peer", "list"])["peers"].take();
    peers.as_array().unwrap().iter().find(|peer| peer["name"] == name).cloned().unwrap_or_default()
}

#[track_caller]
fn await_connection(node: &Node, name: &str) {
    eventually("two nodes connect", || peer(node, name)["connected"] == true);
}

#[test]
fn a_third_machine_joins_one_member_and_meets_all() {
    let (mut desk, lab, laptop) = (named("desk"), named("lab"), named("laptop"));
    lab.save("from before the pairing");
    invite(&desk, &lab);
    invite(&desk, &laptop);
    await_connection(&laptop, "lab");
    desk.kill();
    laptop.save("written while the inviter is off");
    laptop.agree_with(&lab);
    assert_eq!((lab.count("memories"), laptop.count("memories")), (2, 2));
}

#[test]
fn a_member_that_slept_through_an_admission_accepts_the_newcomer() {
    let (mut desk, mut lab, laptop) = (named("desk"), named("lab"), named("laptop"));
    invite(&desk, &lab);
    lab.kill();
    invite(&desk, &laptop);
    desk.kill();
    lab.start();
    laptop.home.run(&["peer", "add", &lab.home.run(&["id"]), "--addr", &lab.sync_address()]);
    await_connection(&lab, "laptop");
}

#[test]
fn a_ticket_serves_once_expires_and_is_good_only_for_its_inviter() {
    let (desk, other) = (named("desk"), named("other"));
    desk.save("members only");
    let (first, second) = (Home::named("first"), Home::named("second"));
    let ticket = desk.home.run(&["invite"]);
    assert!(!desk.home.holds(&ticket[ticket.len() - 40..]));
    second.refuses(&["join", &ticket[..ticket.len() - 3]], "cut short");
    second.refuses(&["join", &ticket, "--tenant", "acme"], "is for tenant shared");
    desk.home.refuses(&["join", &ticket], "this node itself");
    first.run(&["join", &first.file("ticket", format!("\u{feff}{ticket}\r\n"))]);
    second.refuses(&["join", &ticket], "has been used");

    let brief = desk.home.json(&["invite", "--expires", "1s"]);
    let expiry: jiff::Timestamp = brief["expires"].as_str().unwrap().parse().unwrap();
    eventually("the ticket expires", || jiff::Timestamp::now() > expiry);
    second.refuses(&["join", brief["ticket"].as_str().unwrap()], "has expired");

    other.home.run(&["invite"]);
    let stopped = Home::new().run(&["invite"]);
    second.refuses(&["join", &stopped, "--addr", &other.sync_address()], "a different node answers");
    assert_eq!(second.json(&["peer", "list"])["peers"], json!([]));
    assert_eq!(desk.status()["peers"].as_array().unwrap().len(), 1);

    let first = Node::on(first);
    eventually("a node that joined while stopped syncs", || first.recall("members").len() == 1);
}

#[test]
fn a_removal_reaches_every_member_and_only_a_new_key_can_return() {
    let (desk, lab, laptop) = (named("desk"), named("lab"), named("laptop"));
    invite(&desk, &lab);
    invite(&desk, &laptop);
    await_connection(&laptop, "lab");

    desk.home.run(&["peer", "remove", "laptop"]);
    for member in ["desk", "lab"] {
        eventually("the link is cut", || peer(&laptop, member)["trouble"].to_string().contains("removed"));
    }
    lab.save("after the theft");
    laptop.save("by the thief");
    lab.agree_with(&desk);
    assert!(peer(&lab, "laptop").is_null() && !laptop.home.holds("theft") && !lab.home.holds("thief"));

    assert!(laptop.status()["warnings"].to_string().contains("this node was removed"));
    desk.home
        .refuses(&["peer", "add", &laptop.home.run(&["id"]), "--tenant", "new,shared"], "from tenant shared");
    assert!(desk.status()["tenants"]["new"].is_null());

    let ticket = lab.home.run(&["invite"]);
    laptop.home.refuses(&["join", &ticket], "id --renew");
    laptop.home.run(&["id", "--renew", "--name", "found"]);
    eventually("a new key alone opens nothing", || {
        peer(&laptop, "lab")["trouble"].to_string().contains("its roster")
    });
    assert!(!laptop.home.holds("theft"));
    laptop.home.run(&["join", &ticket]);
    await_connection(&desk, "found");
}

#[test]
fn a_copied_home_is_reported_and_gets_a_new_identity_with_nothing_lost() {
    let (desk, mut lab, home) = (named("desk"), named("lab"), Home::new());
    invite(&desk, &lab);
    lab.kill();
    home.copy_from(&lab.home);
    lab.start();
    home.run(&["save", "written on the copy"]);
    lab.save("written on the original");
    let copy = Node::on(home);
    for node in [&desk, &lab, &copy] {
        eventually("the clash is reported", || {
            node.status()["warnings"].to_string().contains("mnemo id --renew")
        });
    }

    copy.home.run(&["id", "--renew", "--name", "annex"]);
    await_connection(&desk, "annex");
    await_connection(&lab, "annex");
    copy.save("written after the renewal");
    for node in [&desk, &lab, &copy] {
        eventually("all is well", || node.count("memories") == 3 && node.status()["warnings"] == json!([]));
    }
}

#[test]
fn a_peer_that_is_away_is_shown_as_behind_with_the_reason() {
    let (mut desk, mut lab) = (named("desk"), named("lab"));
    invite(&desk, &lab);
    desk.save("seen by both");
    eventually("the peer confirms", || peer(&desk, "lab")["behind"] == 0);
    lab.stop();
    eventually("the peer is missed", || desk.log().contains("the node is stopping"));
    desk.import((0..3).map(|n| json!({"summary": format!("note {n}")})));
    desk.stop();
    let shown = desk.home.run(&["status"]);
    assert!(shown.contains("last seen") && shown.contains("3 changes behind"), "{shown}");

    desk.start();
    eventually("the reason is given", || desk.home.run(&["peer", "list"]).contains("no answer at UDP"));
    lab.home.configure("name = 'attic'");
    lab.start();
    lab.home.run(&[
        "peer",
        "add",
        &desk.home.run(&["id"]),
        "--addr",
        &desk.sync_address().replace("127.0.0.1", "localhost"),
    ]);
    eventually("it catches up under its new name", || peer(&desk, "attic")["behind"] == 0);
}

#[test]
fn an_interrupted_first_sync_goes_on_from_where_it_stopped() {
    let (desk, mut lab) = (named("desk"), named("lab"));
    desk.import((0..20_000).map(|n| json!({"summary": format!("note {n}")})));
    lab.home.run(&["join", &desk.home.run(&["invite"])]);
    eventually("the sync is under way", || lab.count("memories") > 0);
    lab.kill();
    let held = lab.home.json(&["status"])["tenants"]["shared"]["memories"].as_u64().unwrap();
    lab.start();
    lab.agree_with(&desk);
    let received = peer(&lab, "desk")["bytes_received"].as_u64().unwrap();
    assert!(held > 0 && lab.count("memories") == 20_000);
    assert!(received < 30_000 + (20_000 - held) * 100, "{received} bytes after {held}");
}

#[cfg(unix)]
#[test]
fn the_trial_script_starts_three_nodes_that_sync() {
    use std::io::BufRead;
    use std::process::{Command, Stdio};

    let (mut home, script) = (Home::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/local-fleet"));
    let mut command = Command::new(script);
    command.envs(&home.env).env("MNEMO", env!("CARGO_BIN_EXE_mnemo")).env("TMPDIR", home.path(""));
    let mut fleet = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = std::io::BufReader::new(fleet.stdout.take().unwrap()).lines();
    let dir = std::path::PathBuf::from(lines.next().unwrap().unwrap().split_once(" in ").unwrap().1);
    home.dir = dir.join("laptop");
    home.run(&["save", "hello"]);
    home.dir = dir.join("lab");
    eventually("it arrives", || home.run(&["list"]).contains("hello"));
    Command::new("kill").arg(fleet.id().to_string()).status().unwrap();
    assert!(fleet.wait().unwrap().success() && !dir.exists());
}
