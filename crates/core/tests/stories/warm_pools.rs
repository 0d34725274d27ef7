//! An instance that leaves its group and comes back to its old Node.

use nodecast_core::{Outcome, Plan};
use serde_json::{Value, json};

use crate::world::{MINUTE, Story, group, node, world_of};
use nodecast_core::World;

/// Changes the only node while its instance is away, and plans once that is back.
fn back_after(edit: impl FnOnce(&mut Value)) -> (World, Plan) {
    let mut world = world_of([(group("web", 1), node())]);
    let name = world.node_names().remove(0);
    world.edit_node(&name, edit);
    let mut stopped = world.cloud.list();
    stopped.groups[0].desired = 0;
    stopped.groups[0].instances.clear();
    world.memory = world.planner().plan(&world.cluster().unwrap(), &stopped, &world.memory, world.now).memory().clone();
    world.wait(MINUTE);
    world.want(1, json!({}));
    let plan = world.planned();
    (world, plan)
}

#[test]
fn its_age_counts_from_its_return() {
    let (mut world, plan) = back_after(|node| node["status"]["conditions"][0]["status"] = "Unknown".into());
    assert_eq!(plan.pods()[0].outcome, Outcome::FitsUpcoming);
    world.wait(14 * MINUTE);
    assert_eq!(world.grown(), "");
    world.wait(2 * MINUTE);
    assert_eq!(world.grown(), "web+1");
}

#[test]
fn the_marks_of_its_removal_are_to_be_lifted_and_its_pod_waits_for_that() {
    let (world, plan) = back_after(|node| {
        node["spec"]["unschedulable"] = true.into();
        node["spec"]["taints"] =
            json!([{ "key": "ToBeDeletedByClusterAutoscaler", "value": "1800000000", "effect": "NoSchedule" }]);
    });
    assert_eq!(plan.pods()[0].outcome, Outcome::FitsUpcoming);
    assert_eq!(plan.returned_nodes(), world.node_names());
}
