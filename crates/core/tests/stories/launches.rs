//! Orders that are slow, lost or never filled.

use std::sync::Arc;

use nodecast_core::{
    Cancel, Candidate, Expander, GrowthCause, Instance, ProviderError, ProviderErrorKind, Size, waste,
};
use serde_json::json;

use crate::world::{MINUTE, World, group, node, pod};

#[test]
fn a_failed_launch_is_taken_back_and_the_next_group_is_tried() {
    let mut world = World::new([(group("first", 0), node()), (group("second", 0), node())]);
    world.cloud.limit_supply("first", Some(0));
    world.want(1, json!({}));
    assert_eq!(world.grown(), "first+1");
    let plan = world.step();
    assert_eq!((plan.cancels()[0].to, &*plan.scale_ups()[0].group), (0, "second"));
    world.wait(10 * MINUTE);
    world.want(2, json!({}));
    assert_eq!(world.grown(), "second+1", "a group that has not failed goes first");
}

#[test]
fn an_unfilled_order_stands_where_a_busy_node_could_be_chosen() {
    let mut world = World::new([(group("web", 1), node())]);
    world.cloud.limit_supply("web", Some(1));
    world.want(2, json!({}));
    assert_eq!(world.grown(), "web+1");
    for _ in 0..3 {
        let plan = world.step();
        assert!(plan.cancels().is_empty() && plan.scale_ups().is_empty());
        assert_eq!(plan.pods()[1].refusals[0].reason.code(), "backoff");
        world.wait(20 * MINUTE);
    }
}

#[test]
fn an_order_without_an_answer_is_sent_again_and_never_doubled() {
    let mut world = World::new([(group("first", 0), node()), (group("second", 0), node())]);
    world.want(2, json!({}));
    let step = world.plan().scale_ups()[0].clone();
    world.memory.record(&step, &Err(ProviderError::new(ProviderErrorKind::Uncertain, "timed out")), world.now);
    let plan = world.plan();
    let [retry] = plan.scale_ups() else { panic!("{plan:?}") };
    assert_eq!((&*retry.group, retry.to, retry.cause), ("first", 2, GrowthCause::Retry));
    world.wait(MINUTE);
    assert_eq!(world.grown(), "second+2", "a fresh read shows that it was lost");
}

#[test]
fn an_instance_that_never_joins_is_ended() {
    let mut broken = group("broken", 1);
    broken.instances.push(Instance::new("i-lost"));
    let mut world = World::new([(broken, node()), (group("working", 0), node())]);
    world.want(1, json!({}));
    assert_eq!(world.grown(), "");
    world.wait(16 * MINUTE);
    let plan = world.step();
    assert_eq!((&*plan.terminations()[0].instance, &*plan.scale_ups()[0].group), ("i-lost", "working"));
}

#[test]
fn an_unreadable_node_keeps_instances_from_being_ended() {
    let mut web = group("web", 1);
    web.instances.push(Instance::new("i-odd"));
    let mut world = World::new([(web, node())]);
    let odd = json!({ "kind": "Node", "metadata": { "name": "odd" }, "status": { "capacity": { "cpu": "two" } } });
    let error = world.cluster.apply_json(&odd.to_string(), None).unwrap_err();
    assert_eq!(error.to_string(), r#"Node odd: status.capacity.cpu: "two" is not a quantity such as 500m, 2 or 8Gi"#);
    world.plan();
    world.wait(16 * MINUTE);
    assert_eq!(world.plan().terminations(), []);
    assert_eq!(world.findings(), ["unreadable"]);
}

#[test]
fn under_a_cap_the_higher_priority_gets_the_node() {
    let mut world = World::new([(group("web", 0), node())]);
    world.options = world.options.max_nodes_total(1);
    world.apply(pod("low", "1900m", json!({})));
    world.apply(pod("high", "1500m", json!({ "priority": 10 })));
    let plan = world.plan();
    assert_eq!((&*plan.pods()[0].pod, plan.pods()[1].refusals[0].reason.code()), ("default/high", "cap"));
}

#[test]
fn an_embedder_can_choose_the_group() {
    struct Last;
    impl Expander for Last {
        fn keep_best(&self, candidates: &mut Vec<Candidate<'_>>) {
            candidates.drain(..candidates.len().saturating_sub(1));
        }
    }
    let mut world = World::new([(group("first", 0), node()), (group("second", 0), node())]);
    world.want(1, json!({}));
    let plan = world.planner().with_expanders(vec![Arc::new(Last)]).plan(
        &world.cluster,
        &world.cloud.list(),
        &world.memory,
        world.now,
    );
    assert_eq!(plan.scale_ups()[0].group, "second");
    assert_eq!(plan.scale_ups()[0].waste, Some(waste(Size::new(1500, 0), Size::new(2000, 8 << 30), 1)));
}

#[test]
fn a_refused_retry_leaves_the_unanswered_order_standing() {
    let mut world = World::new([(group("first", 0), node()), (group("second", 0), node())]);
    world.want(1, json!({}));
    for kind in [ProviderErrorKind::Uncertain, ProviderErrorKind::Refused] {
        let step = world.plan().scale_ups()[0].clone();
        world.memory.record(&step, &Err(ProviderError::new(kind, "no")), world.now);
    }
    assert!(world.plan().scale_ups().iter().all(|step| step.group == "first"));
}

#[test]
fn a_retry_asks_only_for_the_nodes_that_are_still_wanted() {
    let mut world = World::new([(group("web", 0), node())]);
    world.want(2, json!({}));
    let step = world.plan().scale_ups()[0].clone();
    world.memory.record(&step, &Err(ProviderError::new(ProviderErrorKind::Throttled, "slow down")), world.now);
    world.delete_pod("wanted-0");
    assert_eq!(world.plan().scale_ups().iter().map(|step| (step.from, step.to)).collect::<Vec<_>>(), [(0, 1)]);
    world.delete_pod("wanted-1");
    assert_eq!(world.plan().scale_ups(), []);
}

#[test]
fn a_group_is_not_grown_from_a_read_that_may_miss_its_cancellation() {
    let mut world = World::new([(group("web", 1), node())]);
    world.want(2, json!({}));
    world.memory.record(&Cancel::new("web", 3, 1), &Ok(()), world.now);
    assert_eq!(world.plan().pods()[1].refusals[0].reason.code(), "held");
    world.wait(MINUTE);
    assert_eq!(world.grown(), "web+1");
}
