//! Only nodes on each other's rosters exchange anything.

use mnemo_sync::{LinkError, RosterError};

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
    fleet[0].replica().remove(&fleet[0].key, fleet[2].key.id()).unwrap();
    let later = fleet[0].put("after the removal");
    assert!(matches!(fleet.run()[..], [LinkError::Removed]));
    assert!(fleet[1].text(later).is_some() && fleet[2].text(later).is_none());
    let again = fleet[1].replica().admit(&fleet[1].key, &fleet[1].card, &fleet[2].card);
    assert!(matches!(again, Err(RosterError::Removed(_))));
}
