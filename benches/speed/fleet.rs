//! Nodes that sync over loopback.

use std::time::Duration;

use crate::report::{Times, figure, millis};
use crate::support::{Home, Node, pair};

const PUSHES: usize = 200;

pub fn first_sync_and_push(a: &Node) {
    let b = Node::on(Home::new().with_real_model());
    let first = millis(|| {
        pair(a, &b);
        b.await_vectors();
    });
    figure("Pairing and first sync, vectors included", format!("{:.2} s", first / 1e3));

    let push = |n: usize| {
        // Each save starts from rest, as an agent's does.
        std::thread::sleep(Duration::from_millis(30));
        let text = format!("Parcel zq{n} has arrived");
        millis(|| {
            a.save(&text);
            while !b.recall(&format!("parcel zq{n}")).contains(&text) {}
        })
    };
    Times::new((0..PUSHES).map(push).collect()).print("Save on one node, until recalled on another");
}
