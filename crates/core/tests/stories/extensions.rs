//! What an embedder can add to the planner, and give to a cluster.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use nodecast_core::{
    Cluster, DrainRule, Filter, Kind, LabelView, NodeView, Outcome, Planner, ProviderError, ProviderErrorKind,
};
use serde_json::{Value, json};

use crate::world::{MINUTE, Story, group, node, pod, world_of};

fn typed(pod: Value) -> Pod {
    serde_json::from_value(pod).unwrap()
}

struct NoSmallNodes;

impl Filter for NoSmallNodes {
    fn pod_label_keys(&self) -> &[&str] {
        &["app"]
    }

    fn refusal(&self, pod: LabelView<'_>, node: LabelView<'_>) -> Option<String> {
        let is_small = node.get("node.kubernetes.io/instance-type") == Some("small");
        (pod.get("app").is_some() && is_small).then(|| "apps need large nodes".to_owned())
    }
}

#[test]
fn a_filter_stops_growth_in_its_own_words() {
    let mut world = world_of([(group("web", 0), node())]);
    world.want(1, json!({}));
    world.planner = Planner::default().with_filter(NoSmallNodes);
    assert_eq!(world.grown(), "");
    assert!(world.planned().pods()[0].why_not().contains("apps need large nodes"));
}

struct KeepsFirst;

impl DrainRule for KeepsFirst {
    fn keeps_node(&self, node: NodeView<'_>) -> Option<String> {
        node.name().ends_with('1').then(|| "it has a lease".to_owned())
    }
}

#[test]
fn a_drain_rule_keeps_its_node_and_no_other() {
    let mut world = world_of([(group("web", 2), node())]);
    world.planner = Planner::default().with_drain_rule(KeepsFirst);
    let plan = world.planned();
    assert_eq!(Vec::from_iter(plan.scale_downs().iter().map(|step| &step.node)), [&world.node_names()[1]]);
    assert_eq!(plan.kept().next().unwrap().1.to_string(), "it has a lease");
}

#[test]
fn an_extra_pod_gets_a_node_that_then_stays() {
    let mut world = world_of([(group("web", 0), node())]);
    world.planner = Planner::default().with_extra_pods([typed(pod("spare", "1", json!({})))]).unwrap();
    assert_eq!(world.grown(), "web+1");
    world.wait(60 * MINUTE);
    let plan = world.planned();
    assert_eq!(plan.extra_pods()[0].outcome, Outcome::FitsExisting);
    assert_eq!(plan.steps().count() + plan.scale_downs().len(), 0);
}

#[test]
fn a_cluster_takes_a_shared_pod_and_refuses_a_list_or_an_event() {
    let mut cluster = Cluster::new();
    let object = pod("web", "1", json!({}));
    cluster.apply(&Arc::new(typed(object.clone()))).unwrap();
    assert_eq!(cluster.count(Kind::Pod), 1);
    for wrapped in [json!({ "kind": "PodList", "items": [object] }), json!({ "type": "ADDED", "object": object })] {
        assert!(cluster.apply_json(&wrapped.to_string(), None).is_err(), "{wrapped}");
    }
}

#[test]
fn stand_ins_follow_their_workload() {
    let deployment = |replicas: u32| {
        let spec = json!({ "replicas": replicas, "template": { "spec": {} } });
        json!({ "kind": "Deployment", "metadata": { "name": "web" }, "spec": spec }).to_string()
    };
    let mut cluster = Cluster::new();
    cluster.apply_json(&deployment(3), None).unwrap();
    cluster.stand_in_for_workloads().unwrap();

    let mut what_if = cluster.clone();
    what_if.apply_json(&deployment(5), None).unwrap();
    assert_eq!(what_if.count(Kind::Pod), 5);
    what_if.delete(Kind::Deployment, "default", "web");
    assert_eq!(what_if.count(Kind::Pod), 0);
    assert_eq!(cluster.count(Kind::Pod), 3);
}

#[test]
fn the_rest_of_an_order_that_was_partly_filled_goes_to_another_group() {
    let mut world = world_of([(group("a", 0), node()), (group("b", 0), node())]);
    world.want(3, json!({}));
    let plan = world.planned();
    let partly = ProviderError::new(ProviderErrorKind::Refused, "no more servers").after_adding(1);
    world.memory.record(&plan.scale_ups()[0], &Err(partly), world.now);
    assert_eq!(plan.scale_ups()[0].group, "a");
    assert_eq!(world.grown(), "b+2");
}
