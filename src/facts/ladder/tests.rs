use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::Confidence::{False, HighProbability, Verified};
use super::*;

type Log = Vec<(RecordId, Assertion)>;

/// One node's view of one fact.
#[derive(Default)]
struct Node {
    thread: Thread,
    log: Log,
}

fn key() -> Key {
    Key::new("api", "port").unwrap()
}

/// Each write in a test has its own second, which is also its id.
fn time(second: u64) -> Timestamp {
    Timestamp::from_second(second as i64).unwrap()
}

impl Node {
    fn of(log: &[(RecordId, Assertion)]) -> Self {
        let mut node = Self::default();
        node.hear(log);
        node
    }

    fn hear(&mut self, log: &[(RecordId, Assertion)]) {
        for (id, assertion) in log {
            if self.thread.get(*id).is_none() {
                self.thread.insert(*id, assertion.clone());
                self.log.push((*id, assertion.clone()));
            }
        }
    }

    fn set_from(
        &mut self,
        second: u64,
        value: &str,
        confidence: Confidence,
        memory: Option<String>,
    ) -> Effect {
        let by = Credit { memory, agent: None };
        let claim = Claim { key: key(), value: value.into(), confidence, evidence: second.to_string(), by };
        let assertion = assert(&self.thread, claim, time(second));
        self.hear(&[(second.into(), assertion.clone())]);
        assertion.effect
    }

    fn set(&mut self, second: u64, value: &str, confidence: Confidence) -> Effect {
        self.set_from(second, value, confidence, None)
    }

    fn demote(&mut self, second: u64) {
        let demotion = demote(&self.thread, key(), "wrong".into(), Credit::default(), time(second));
        self.hear(&Vec::from_iter(demotion.map(|demotion| (second.into(), demotion))));
    }

    fn value(&self) -> (String, Confidence) {
        self.thread.winner().map(|winner| (winner.strongest.value.clone(), winner.confidence)).unwrap()
    }

    fn everything(&self) -> String {
        let standings = self.thread.standings();
        let standings: Vec<_> =
            standings.iter().map(|it| (it.id, it.confidence, &it.latest.evidence)).collect();
        format!("{standings:?} {:?}", self.thread.history().map(|(id, _)| id).collect::<Vec<_>>())
    }
}

#[test]
fn one_node_climbs_the_ladder() {
    let mut node = Node::default();
    assert_eq!(node.set(1, "X", HighProbability), Effect::Initial);
    assert_eq!(node.set(2, "Y", Verified), Effect::Overwrote);
    assert_eq!(node.set(3, "X", HighProbability), Effect::Outranked);
    assert_eq!(node.set(4, "Y", HighProbability), Effect::Reasserted);
    assert_eq!(node.value(), ("Y".into(), Verified));
    assert_eq!(node.thread.winner().unwrap().latest.evidence, "4");

    node.demote(5);
    assert_eq!(node.value(), ("Y".into(), False));
    assert_eq!(node.set(6, "Y", HighProbability), Effect::Barred);
    assert_eq!(node.set(7, "Z", HighProbability), Effect::Overwrote);
    assert_eq!(node.set(8, "Y", HighProbability), Effect::Barred);
    assert_eq!(node.set(9, "Y", Verified), Effect::Overwrote);
    assert_eq!(node.value(), ("Y".into(), Verified));
}

#[test]
fn a_value_its_demotion_and_a_weaker_rival_give_one_answer_in_all_six_orders() {
    let [mut a, mut b, mut c] = [(); 3].map(|()| Node::default());
    a.set(1, "X", Verified);
    b.hear(&a.log);
    b.demote(2);
    c.set(3, "Y", HighProbability);
    let writes = [&a.log[0], &b.log[1], &c.log[0]];
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        assert_eq!(Node::of(&order.map(|at| writes[at].clone())).value(), ("Y".into(), HighProbability));
    }
}

#[test]
fn a_demotion_strikes_its_value_and_no_other() {
    let mut a = Node::default();
    a.set(1, "X", Verified);
    let (mut other_value, mut same_value) = (Node::of(&a.log), Node::of(&a.log));
    other_value.set(2, "Y", Verified);
    same_value.set(3, "X", Verified);
    a.demote(4);
    other_value.hear(&a.log);
    same_value.hear(&a.log);
    assert_eq!(other_value.value(), ("Y".into(), Verified));
    assert_eq!(same_value.value(), ("X".into(), False));
}

#[test]
fn a_later_word_beats_a_clock_a_year_ahead() {
    let mut ahead = Node::default();
    ahead.set(365 * 86_400, "X", Verified);
    let mut behind = Node::of(&ahead.log);
    behind.set(1, "Y", Verified);
    ahead.hear(&behind.log);
    assert_eq!(ahead.value(), ("Y".into(), Verified));
    assert_eq!(ahead.thread.history().next().unwrap().1.value, "Y");
}

#[test]
fn a_losing_value_is_a_conflict_until_someone_asserts_again() {
    let (mut a, mut b) = (Node::default(), Node::default());
    a.set(1, "X", Verified);
    b.set(2, "Y", HighProbability);
    a.hear(&b.log);
    assert_eq!((a.value().0, a.thread.standings().len()), ("X".into(), 2));
    a.set(3, "X", Verified);
    assert_eq!(a.thread.standings().len(), 1);
}

#[test]
fn erasing_a_replaced_assertion_revives_nothing() {
    let mut node = Node::default();
    node.set(900, "old", Verified);
    node.set_from(2, "drawn from a memory", Verified, Some(RecordId::from(77).to_string()));
    node.set(3, "new", Verified);
    node.thread.remove(2.into());
    assert_eq!((node.value().0, node.thread.standings().len()), ("new".into(), 1));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    /// Three nodes with skewed clocks write and gossip; then all of it arrives in any order, and some is erased.
    #[test]
    fn any_order_of_arrival_gives_the_same_answer(
        steps in prop::collection::vec((0..3usize, 0..6usize, 0..3usize, 0..3usize), 1..40),
        order in Just((0..40usize).collect::<Vec<_>>()).prop_shuffle(),
        erased in prop::collection::vec(0..40usize, 0..3),
    ) {
        let mut nodes = [(); 3].map(|()| Node::default());
        for (step, (node, action, choice, rung)) in steps.into_iter().enumerate() {
            let second = (step + [0, 1000, 500][node]) as u64;
            match action {
                0 => nodes[node].demote(second),
                1 | 2 => nodes[node].hear(&nodes[choice].log.clone()),
                _ => _ = nodes[node].set(second, ["X", "Y", "Z"][choice], [False, HighProbability, Verified][rung]),
            }
        }
        let all = Node::of(&nodes.map(|node| node.log).concat()).log;
        let mut shuffled = Node::of(&order.iter().filter_map(|&at| all.get(at).cloned()).collect::<Log>());
        prop_assert_eq!(shuffled.everything(), Node::of(&all).everything());

        let erased: Vec<_> = erased.iter().filter_map(|&at| all.get(at)).map(|(id, _)| *id).collect();
        erased.iter().for_each(|&id| shuffled.thread.remove(id));
        let never_arrived: Log = all.iter().filter(|(id, _)| !erased.contains(id)).cloned().collect();
        prop_assert_eq!(shuffled.everything(), Node::of(&never_arrived).everything());
    }
}
