//! Instances without a node: which are ended, and which are left alone for want of proof.

use nodecast_core::{Group, Instance, Outcome};
use serde_json::json;

use crate::world::{MINUTE, Story, group, node, world_of};
use nodecast_core::World;

/// A group with so many nodes, and one instance that is no node and that we did not order.
fn with_stray(name: &str, nodes: u32, cluster: Option<&str>) -> Group {
    let mut group = tagged(name, nodes + 1, cluster);
    group.instances.push(Instance::new(format!("{name}-stray")));
    group
}

fn tagged(name: &str, size: u32, cluster: Option<&str>) -> Group {
    let mut group = group(name, size);
    group.cluster_tags.extend(cluster.map(str::to_owned));
    group
}

fn add_ready_node(world: &mut World, provider_id: &str) {
    let ready = json!({ "type": "Ready", "status": "True", "lastTransitionTime": world.timestamp() });
    let spec = json!({ "providerID": provider_id });
    world.apply(
        json!({ "kind": "Node", "metadata": { "name": "odd" }, "spec": spec, "status": { "conditions": [ready] } }),
    );
}

/// The instances that are to be ended once the provision time has passed. No new node joins meanwhile.
fn ended(world: &mut World) -> Vec<String> {
    world.planned();
    world.now += 16 * MINUTE;
    world.cloud.set_time(world.now);
    world.planned().terminations().iter().map(|step| step.instance.clone()).collect()
}

#[test]
fn an_instance_is_ended_if_its_group_has_a_node_here_or_shares_the_tag_of_one_that_has() {
    let groups = [with_stray("a", 1, Some("prod")), with_stray("b", 0, Some("prod")), with_stray("c", 0, None)];
    let mut world = world_of(groups.map(|group| (group, node())));
    assert_eq!(ended(&mut world), ["a-stray", "b-stray"]);
    assert_eq!(world.findings(), ["instances-unmatched"]);
}

#[test]
fn an_instance_of_our_own_order_is_ended_and_the_next_group_is_tried() {
    let mut world = world_of([(group("broken", 0), node()), (group("working", 0), node())]);
    world.want(1, json!({}));
    assert_eq!(world.grown(), "broken+1");
    assert_eq!(ended(&mut world), ["i-00000001"]);
    assert_eq!(world.grown(), "working+1");
}

#[test]
fn an_unmatched_node_may_be_the_instance_unless_it_was_ready_before_the_order() {
    for provider_id in ["", "k3s://agent"] {
        for (ready_first, count) in [(true, 1), (false, 0)] {
            let mut world = world_of([(group("web", 0), node())]);
            world.want(1, json!({}));
            if ready_first {
                add_ready_node(&mut world, provider_id);
                world.wait(MINUTE);
            }
            assert_eq!(world.grown(), "web+1");
            if !ready_first {
                add_ready_node(&mut world, provider_id);
            }
            assert_eq!(ended(&mut world).len(), count);
            assert_eq!(world.findings().len(), 1 - count);
        }
    }
}

#[test]
fn a_node_whose_id_names_another_machine_stops_nothing() {
    let mut world = world_of([(with_stray("web", 1, None), node())]);
    add_ready_node(&mut world, "memory://a/i-elsewhere");
    assert_eq!(ended(&mut world), ["web-stray"]);
}

#[test]
fn an_unreadable_node_may_be_any_instance() {
    let mut world = world_of([(with_stray("web", 1, None), node())]);
    let odd = json!({ "kind": "Node", "metadata": { "name": "odd" }, "status": { "capacity": { "cpu": "two" } } });
    let error = world.cluster().unwrap().apply_json(&odd.to_string(), None).unwrap_err();
    world.apply(odd);
    assert_eq!(error.to_string(), r#"Node odd: status.capacity.cpu: "two" is not a quantity such as 500m, 2 or 8Gi"#);
    assert_eq!(ended(&mut world), [""; 0]);
    assert_eq!(world.findings(), ["unreadable", "instances-unmatched"]);
}

#[test]
fn an_old_instance_that_may_be_an_unmatched_node_is_not_waited_for() {
    let mut world = world_of([(with_stray("web", 0, None), node())]);
    add_ready_node(&mut world, "k3s://agent");
    world.want(1, json!({}));
    assert_eq!(world.findings(), ["instances-unmatched"]);
    assert_eq!(world.planned().pods()[0].outcome, Outcome::ScaleUp);
}

#[test]
fn a_group_whose_instances_join_no_node_here_is_not_grown() {
    let mut world = world_of([(with_stray("web", 0, None), node())]);
    assert_eq!(ended(&mut world), [""; 0]);
    world.want(1, json!({}));
    assert_eq!(world.planned().pods()[0].refusals[0].reason.code(), "held");
}

#[test]
fn another_clusters_group_is_left_out() {
    let groups = [tagged("ours", 1, Some("prod")), with_stray("theirs", 0, Some("staging"))];
    let mut world = world_of(groups.map(|group| (group, node())));
    world.cloud.edit_group("ours", |group, _| group.max = 1);
    world.want(2, json!({}));
    assert_eq!(ended(&mut world), [""; 0]);
    assert_eq!(world.findings(), ["group-foreign"]);
    let explained =
        world.planner().explain(&world.cluster().unwrap(), &world.cloud.list(), &world.memory, world.now, &[]).unwrap();
    assert_eq!((explained[0].fits_groups.len(), explained[0].refusals.len()), (0, 1));
}

#[test]
fn ids_that_repeat_end_nothing() {
    let mut twin = with_stray("twin", 1, None);
    twin.instances[0].id = "WEB-stray".to_owned();
    let mut world = world_of([(with_stray("web", 1, None), node()), (twin, node())]);
    assert_eq!(ended(&mut world), [""; 0]);
    assert_eq!(world.findings(), ["instances-unmatched"; 2]);
}

#[test]
fn the_pause_stops_the_ending() {
    let mut world = world_of([(with_stray("web", 1, None), node())]);
    world.options = world.options.scale_down_paused(true);
    assert_eq!(ended(&mut world), [""; 0]);
}

#[test]
fn an_unrelated_node_without_an_id_does_not_keep_a_failed_order_standing() {
    let mut world = world_of([(group("web", 0), node())]);
    add_ready_node(&mut world, "");
    world.cloud.limit_supply("web", Some(0));
    world.want(1, json!({}));
    assert_eq!(world.grown(), "web+1");
    assert_eq!(world.order().unwrap().cancels().len(), 1);
}
