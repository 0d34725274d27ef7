//! Growth that does a pod no good stops, whatever the forecast says.

use nodecast_core::Source;
use serde_json::{Value, json};

use crate::world::{MINUTE, Story, declaring, group, node, pod, world_of};
use nodecast_core::World;

fn daemon_pod(node: &str, cpu: &str) -> Value {
    let mut pod = pod(&format!("agent-{node}"), cpu, json!({ "nodeName": node }));
    pod["metadata"]["labels"] = json!({ "app": "agent" });
    pod["metadata"]["ownerReferences"] = json!([{ "kind": "DaemonSet", "name": "agent", "controller": true }]);
    pod
}

/// One node, and a DaemonSet whose template asks for nothing. Returns the node's name too.
fn with_an_agent(template: Value) -> (World, String) {
    let mut world = world_of([(group("web", 1), node())]);
    world.apply(json!({ "kind": "DaemonSet", "metadata": { "name": "agent" }, "spec": { "template": template } }));
    let node = world.node_names().remove(0);
    (world, node)
}

#[test]
fn no_node_is_ordered_for_a_pod_that_an_empty_one_refuses() {
    let ports = json!([{ "hostPort": 80 }]);
    let (mut world, node) = with_an_agent(json!({}));
    let mut agent = daemon_pod(&node, "100m");
    agent["spec"]["containers"][0]["ports"] = ports.clone();
    world.apply(agent);
    let mut web = pod("web", "100m", json!({}));
    web["spec"]["containers"][0]["ports"] = ports;
    world.apply(web);
    assert_eq!(world.grown(), "");
    assert_eq!(world.findings(), ["empty-node-refuses"]);
    assert!(world.planned().pods()[0].why_not().contains("refuses it: host port 80 is taken"));
}

#[test]
fn a_cordon_or_a_daemon_for_that_node_alone_says_nothing_of_the_next() {
    let (mut world, node) = with_an_agent(json!({}));
    world.edit_node(&node, |node| node["spec"]["unschedulable"] = true.into());
    world.want(1, json!({}));
    assert_eq!(world.grown(), "web+1");

    let (mut world, node) = with_an_agent(json!({ "spec": { "nodeSelector": { "kubernetes.io/hostname": node } } }));
    world.apply(daemon_pod(&node, "1"));
    world.want(1, json!({}));
    assert_eq!(world.grown(), "web+1");
}

/// Plans each minute. Some operator puts a pod on every new node that leaves too little for ours.
fn run_beside_an_operator(world: &mut World, minutes: u32) -> usize {
    for _ in 0..minutes {
        world.order().unwrap();
        world.wait(MINUTE);
        for node in world.node_names() {
            if world.cluster().unwrap().pod("default", &node).is_none() {
                world.create(pod(&node, "1200m", json!({ "nodeName": node })));
            }
        }
    }
    world.node_names().len()
}

#[test]
fn a_pod_that_its_nodes_never_help_orders_twice_and_then_ever_more_seldom() {
    let mut world = world_of([(group("web", 0), node())]);
    world.create(pod("stuck", "1500m", json!({})));
    assert_eq!(run_beside_an_operator(&mut world, 170), 2);
    assert_eq!(world.findings(), ["growth-stopped"]);
    assert_eq!(run_beside_an_operator(&mut world, 350), 3);

    world.memory.forget("web");
    assert_eq!(run_beside_an_operator(&mut world, 10), 5);
    world.cloud.edit_group("web", |group, _| group.fingerprint = "second".to_owned());
    assert_eq!(run_beside_an_operator(&mut world, 10), 7);
}

#[test]
fn nodes_that_refuse_a_pod_need_not_settle_for_its_orders_to_stop() {
    let mut declared = group("web", 0);
    declared.evidence.push(declaring(Source::Tag, "never", "comes"));
    let mut world = world_of([(declared, node().resource("cpu", 1000))]);
    world.create(pod("stuck", "1500m", json!({})));
    for _ in 0..10 {
        world.order().unwrap();
        world.wait(MINUTE);
    }
    assert_eq!(world.node_names().len(), 3);
}

#[test]
fn a_pod_whose_nodes_go_to_others_that_waited_goes_on_ordering() {
    let mut world = world_of([(group("web", 0), node())]);
    world.create(pod("patient", "1500m", json!({})));
    for round in 0..5 {
        let mut urgent = pod(&format!("urgent-{round}"), "1600m", json!({}));
        urgent["metadata"]["creationTimestamp"] = world.timestamp().into();
        world.wait(MINUTE);
        assert_eq!(world.grown(), "web+1");
        world.wait(MINUTE);
        urgent["spec"]["nodeName"] = world.node_names().pop().into();
        world.apply(urgent);
    }
}
