//! Plans from `k8s-openapi` objects: five pods wait, and two fit on each node of the group `web`.

use std::error::Error;
use std::time::SystemTime;

use k8s_openapi::api::core::v1::Pod;
use nodecast_core::{Cluster, Group, Inventory, Memory, NodeSpec, Options, Plan, Planner, Size};
use serde_json::json;

fn plan() -> Result<Plan, Box<dyn Error>> {
    let mut cluster = Cluster::new();
    for index in 0..5 {
        let pod: Pod = serde_json::from_value(json!({
            "metadata": {"namespace": "shop", "name": format!("web-{index}")},
            "spec": {"containers": [{"name": "web", "resources": {"requests": {"cpu": "1500m"}}}]},
        }))?;
        cluster.apply(&pod)?;
    }
    let node = NodeSpec::new(Size::new(4000, 16 << 30));
    let inventory = Inventory::new([Group::new("web", 0, 10).launching(node)]);
    Ok(Planner::new(Options::default()).plan(&cluster, &inventory, &Memory::default(), SystemTime::now()))
}

fn main() -> Result<(), Box<dyn Error>> {
    for step in plan()?.scale_ups() {
        println!("grow {} from {} to {}", step.group, step.from, step.to);
    }
    Ok(())
}

#[test]
fn five_pods_need_three_nodes() {
    assert_eq!(plan().unwrap().scale_ups()[0].to, 3);
}
