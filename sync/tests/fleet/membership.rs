//! Only nodes on each other's rosters exchange anything.

use mnemo_sync::{LinkError, Outlook, RosterError};

use crate::fleet::Fleet;

#[test]
fn admission_on_one_side_only_moves_nothing_either_way() {
    let mut fleet = Fleet::strangers(2, 1);
    let (private, intruding) = (fleet[0].put("private"), fleet[1].put("intruding"));
    fleet.admit(1, 0);
    fleet.connect(0, 1);
    fleet.settle();
    assert!(fleet.sent.iter().all(|(receiver, _)| *receiver == 0));
    assert_eq!((fleet[1].text(private), fleet[0].text(intruding)), (None, None));

    fleet.admit(0, 1);
    fleet.settle();
    fleet.assert_agreed();
}

#[test]
fn a_removed_node_gets_nothing_more_and_cannot_return() {
    let mut fleet = Fleet::paired(3, 2);
    fleet.connect(0, 1);
    fleet.connect(1, 2);
    fleet.settle();
    fleet[0].replica().remove(fleet[0].key, fleet[2].key.id()).unwrap();
    let later = fleet[0].put("after the removal");
    assert!(matches!(fleet.run()[..], [LinkError::Removed]));
    assert!(fleet[1].text(later).is_some() && fleet[2].text(later).is_none());
    let again = fleet[1].replica().admit(fleet[1].key, fleet[1].card, fleet[2].card);
    assert!(matches!(again, Err(RosterError::Removed(..))));
}

#[test]
fn a_stolen_key_cannot_leave_a_new_one_behind_but_earlier_guests_stay() {
    let (owner, away, stolen, guest, thief) = (0, 1, 2, 3, 4);
    let mut fleet = Fleet::strangers(5, 3);
    for (a, b) in [(owner, away), (owner, stolen), (stolen, guest)] {
        fleet.admit(a, b);
        fleet.admit(b, a);
        fleet.connect(a, b);
    }
    fleet.settle();
    (0..5).for_each(|n| fleet.restart(n));

    fleet[owner].replica().remove(fleet[owner].key, fleet[stolen].key.id()).unwrap();
    fleet.admit(stolen, thief);
    fleet.connect(stolen, away);
    fleet.settle();
    assert!(fleet[away].replica().roster().contains(fleet[thief].key.id()));
    fleet.connect(owner, away);
    fleet.run();
    for (node, other) in [(owner, "node1"), (away, "node0")] {
        let mut names =
            Vec::from_iter(fleet[node].replica().roster().peers().map(|card| card.name().to_owned()));
        names.sort();
        assert_eq!(names, [other, "node3"]);
    }
}

#[test]
fn addresses_are_passed_on_only_for_members_of_a_common_tenant() {
    let mut fleet = Fleet::strangers(4, 4);
    [(0, 1), (1, 0), (0, 2)].into_iter().for_each(|(host, guest)| fleet.admit(host, guest));
    fleet.connect(0, 1);
    fleet.settle();
    let address = |n: usize| (fleet[n].key.id(), "127.0.0.1:1".parse().unwrap());
    let (outlook, member) =
        (Outlook { addresses: [address(2), address(3)].into(), sees_twin: false }, address(2));
    fleet.link(0, 1).tell(&outlook);
    let frame = fleet.link(0, 1).poll().unwrap().unwrap();
    assert_eq!(fleet.link(1, 0).handle(frame).unwrap().unwrap().addresses, [member].into());
}
