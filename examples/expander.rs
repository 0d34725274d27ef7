//! A custom expander that prefers spot capacity, and leaves the rest of the choice to least waste.

use std::error::Error;
use std::sync::Arc;
use std::time::SystemTime;

use nodecast_core::{
    Candidate, Cluster, Expander, Group, Inventory, Memory, NodeSpec, Options, Plan, Planner, Size, Strategy,
};

struct PreferSpot;

impl Expander for PreferSpot {
    fn keep_best(&self, candidates: &mut Vec<Candidate<'_>>) {
        if candidates.iter().any(is_spot) {
            candidates.retain(is_spot);
        }
    }
}

fn is_spot(candidate: &Candidate<'_>) -> bool {
    candidate.template().labels().get("capacity-type").is_some_and(|label| label.value == "spot")
}

fn plan(expanders: Vec<Arc<dyn Expander>>) -> Result<Plan, Box<dyn Error>> {
    let mut cluster = Cluster::new();
    let pod = r#"{
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "report"},
        "spec": {"containers": [{"name": "report", "resources": {"requests": {"cpu": "1500m", "memory": "6Gi"}}}]}
    }"#;
    cluster.apply_json(pod, None)?;

    let group = |capacity_type: &str, cores: i64| {
        let node = NodeSpec::new(Size::new(cores * 1000, (cores * 4) << 30)).label("capacity-type", capacity_type);
        Group::new(format!("{capacity_type}-{cores}"), 0, 10).launching(node)
    };
    let inventory = Inventory::new([group("on-demand", 2), group("spot", 4), group("spot", 16)]);

    let planner = Planner::new(Options::default()).with_expanders(expanders);
    Ok(planner.plan(&cluster, &inventory, &Memory::default(), SystemTime::now()))
}

fn main() -> Result<(), Box<dyn Error>> {
    for step in plan(vec![Arc::new(PreferSpot), Arc::new(Strategy::LeastWaste)])?.scale_ups() {
        println!("grow {step}");
    }
    Ok(())
}

#[test]
fn the_smallest_spot_group_wins_over_a_closer_fit() {
    let chosen = |expanders| plan(expanders).unwrap().scale_ups()[0].group.clone();
    assert_eq!(chosen(vec![Arc::new(Strategy::LeastWaste)]), "on-demand-2");
    assert_eq!(chosen(vec![Arc::new(PreferSpot), Arc::new(Strategy::LeastWaste)]), "spot-4");
}
