//! What must hold of any cluster. Each case is a seed, and the seeds are fixed.

mod dice;
mod plain;

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use dice::Dice;
use futures::executor::block_on;
use nodecast_core::{
    CloudProvider, Cluster, Fit, Group, InMemoryProvider, Instance, Inventory, Kind, Memory, NodeSpec, Options,
    Outcome, Plan, Planner, Preparer, Size, Strategy,
};
use plain::{full_name, name, of_kind};
use proptest::prelude::{ProptestConfig, any, proptest};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

fn now() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000)
}

fn cluster_of(objects: &[Value]) -> Cluster {
    let mut cluster = Cluster::new();
    for object in objects {
        cluster.apply_json(&object.to_string(), None).unwrap();
    }
    cluster
}

struct Case {
    objects: Vec<Value>,
    cloud: InMemoryProvider,
    planner: Planner,
    dice: Dice,
}

impl Case {
    fn new(seed: u64) -> Self {
        let mut dice = Dice::new(seed);
        let (nodes, cloud) = (dice.0.usize(..5), InMemoryProvider::new());
        dice.groups().into_iter().for_each(|(group, node)| cloud.add_group(group, node));
        let strategy =
            dice.0.choice([Strategy::LeastWaste, Strategy::MostPods, Strategy::LeastNodes, Strategy::Random]).unwrap();
        let options = Options::default()
            .expanders(vec![strategy])
            .balance_similar_groups(dice.0.bool())
            .max_nodes_total(dice.0.choice([0, 0, 9]).unwrap());
        Self { objects: dice.objects(nodes, 8, 20), cloud, planner: Planner::new(options), dice }
    }

    fn plan(&self) -> Plan {
        self.planner.plan(&cluster_of(&self.objects), &self.cloud.list(), &Memory::default(), now())
    }

    /// Grows the groups, and adds the new nodes under the names that the plan gave them.
    fn launch(&mut self, plan: &Plan) -> Vec<Value> {
        plan.scale_ups().iter().for_each(|step| block_on(self.cloud.grow(step)).unwrap());
        let mut nodes: Vec<Value> =
            self.cloud.node_json().iter().map(|json| serde_json::from_str(json).unwrap()).collect();
        let mut launched = nodes.iter_mut();
        for step in plan.scale_ups() {
            for (number, node) in (1..=step.add).zip(launched.by_ref()) {
                node["metadata"]["name"] = json!(format!("{}-new-{number}", step.group));
            }
        }
        let daemons: Vec<_> = nodes.iter().flat_map(|node| self.daemon_pod(name(node))).collect();
        // They attach as many volumes as was forecast.
        let templates =
            self.planner.templates(&cluster_of(&self.objects), &self.cloud.list(), &Memory::default(), now());
        if let Some(limit) = templates[0].csi_drivers().get("disk").and_then(|limit| limit.value) {
            let spec = json!({ "drivers": [{ "name": "disk", "allocatable": { "count": limit } }] });
            let csi = |node| json!({ "kind": "CSINode", "metadata": { "name": name(node) }, "spec": spec });
            nodes.extend(nodes.iter().map(csi).collect::<Vec<_>>());
        }
        nodes.extend(daemons);
        nodes
    }

    fn daemon_pod(&self, node: &str) -> Option<Value> {
        let mut spec = of_kind(&self.objects, "DaemonSet").next()?["spec"]["template"]["spec"].clone();
        spec["nodeName"] = json!(node);
        let owners = json!([{ "kind": "DaemonSet", "name": "agent", "controller": true }]);
        let metadata = json!({ "name": format!("agent-{node}"), "namespace": "ops", "ownerReferences": owners });
        Some(json!({ "kind": "Pod", "metadata": metadata, "spec": spec }))
    }

    fn bind(&mut self, pod: &str, node: Option<&str>) {
        let pod = self.objects.iter_mut().find(|object| object["kind"] == "Pod" && full_name(object) == pod).unwrap();
        pod["spec"]["nodeName"] = json!(node);
    }

    fn fits(&self, pod: &str, node: &str) -> bool {
        let pod = of_kind(&self.objects, "Pod").find(|each| full_name(each) == pod).unwrap();
        plain::fits(&self.objects, pod, of_kind(&self.objects, "Node").find(|each| name(each) == node).unwrap())
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: std::env::var("PROPTEST_CASES").map_or(64, |cases| cases.parse().unwrap()), rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 0, ..ProptestConfig::default() })]

    #[test]
    fn the_predicates_agree_with_a_scan(seed in any::<u64>()) {
        let objects = Dice::new(seed).objects(6, 15, 8);
        let cluster = cluster_of(&objects);
        let mut fit = Fit::new(&cluster);
        for pod in of_kind(&objects, "Pod").filter(|pod| pod["spec"]["nodeName"].is_null()) {
            for node in of_kind(&objects, "Node") {
                let refusal = fit.on_node(&full_name(pod), name(node)).unwrap();
                assert_eq!(refusal.is_none(), plain::fits(&objects, pod, node), "{pod} on {node}: {refusal:?}");
            }
        }
    }

    #[test]
    fn every_placement_passes_when_replayed_in_order(seed in any::<u64>()) {
        let mut case = Case::new(seed);
        let plan = case.plan();
        let nodes = case.launch(&plan);
        case.objects.extend(nodes);
        for (pod, node) in plan.pods().iter().filter_map(|each| Some((&each.pod, each.node.as_deref()?))) {
            assert!(case.fits(pod, node), "{pod} on {node}");
            case.bind(pod, Some(node));
        }
        assert_eq!(case.plan().scale_ups(), [], "once its pods are bound");
    }

    #[test]
    fn no_plan_passes_a_maximum_or_orders_an_empty_node(seed in any::<u64>()) {
        let case = Case::new(seed);
        let plan = case.plan();
        for step in plan.scale_ups() {
            let own = plan.pods().iter().filter(|pod| pod.outcome == Outcome::ScaleUp && pod.group.as_ref() == Some(&step.group));
            assert_eq!(own.map(|pod| &pod.node).collect::<BTreeSet<_>>().len(), step.add as usize);
            let listed = case.cloud.list().groups.into_iter().find(|group| group.name == step.group).unwrap();
            assert!(step.to <= listed.max);
        }
        let capped = case.planner.clone().with_options(case.planner.options().clone().max_nodes_total(6));
        let plan = capped.plan(&cluster_of(&case.objects), &case.cloud.list(), &Memory::default(), now());
        assert!(plan.scale_ups().iter().map(|step| step.add as usize).sum::<usize>() + of_kind(&case.objects, "Node").count() <= 6);
    }

    #[test]
    fn planning_again_orders_nothing(seed in any::<u64>()) {
        let mut case = Case::new(seed);
        let plan = case.plan();
        let nodes = case.launch(&plan);
        assert_eq!(case.plan().scale_ups(), [], "while its nodes are on their way");
        let mut remembered = plan.memory().clone();
        let mut stale = case.cloud.list();
        plan.scale_ups().iter().for_each(|step| remembered.record(step, &Ok(()), now()));
        for group in &mut stale.groups {
            group.desired = 0;
            group.instances.clear();
        }
        assert_eq!(case.planner.plan(&cluster_of(&case.objects), &stale, &remembered, now()).scale_ups(), [], "while only memory knows of them");
        case.objects.extend(nodes);
        assert_eq!(case.plan().scale_ups(), [], "once they have arrived");
    }

    #[test]
    fn neither_order_nor_history_changes_the_plan(seed in any::<u64>()) {
        let mut case = Case::new(seed);
        let fresh = case.plan();
        let mut cluster = cluster_of(&case.dice.objects(6, 20, 20));
        case.dice.0.shuffle(&mut case.objects);
        Kind::ALL.iter().for_each(|kind| cluster.begin_relist(*kind));
        let mut preparer = Preparer::default();
        for json in case.objects.iter().map(Value::to_string) {
            match preparer.prepare(&json).filter(|_| case.dice.0.bool()) {
                Some(prepared) => cluster.merge_prepared(prepared),
                None => cluster.apply_json(&json, None).unwrap(),
            };
        }
        for kind in [Kind::DaemonSet, Kind::Node, Kind::CsiNode, Kind::Pod, Kind::PersistentVolume, Kind::PersistentVolumeClaim] {
            cluster.finish_relist(kind);
        }
        let mut inventory = case.cloud.list();
        inventory.groups.reverse();
        let again = case.planner.plan(&cluster, &inventory, &Memory::default(), now());
        assert_eq!(serde_json::to_string(&again).unwrap(), serde_json::to_string(&fresh).unwrap());
    }

    #[test]
    fn every_relocation_passes_on_a_node_that_stays(seed in any::<u64>()) {
        let mut case = Case::new(seed);
        case.objects = case.dice.objects(8, 14, 0);
        let mut group = Group::new("all", 0, 8).launching(NodeSpec::new(Size::new(1000, 1 << 30)));
        group.instances = of_kind(&case.objects, "Node").map(|node| Instance::new(name(node))).collect();
        group.desired = 8;
        let planner = Planner::new(Options::default().utilization_threshold(1.0));
        let plan = planner.plan(&cluster_of(&case.objects), &Inventory::new([group]), &Memory::default(), now());
        plan.pods().iter().for_each(|each| case.bind(&each.pod, each.node.as_deref()));
 let going: BTreeSet<_> = plan.scale_downs().iter().map(|step| step.node.as_str()).collect();
        for step in plan.scale_downs() {
            let mut moves: Vec<_> = step.evictions.iter().map(|each| (format!("{}/{}", each.namespace, each.name), each.moves_to.clone().unwrap())).collect();
            assert!(moves.iter().all(|(_, to)| !going.contains(to.as_str())));
            moves.iter().for_each(|(pod, _)| case.bind(pod, None));
            let node = case.objects.iter_mut().find(|object| object["kind"] == "Node" && name(object) == step.node).unwrap();
            node["spec"]["taints"].as_array_mut().unwrap().push(json!({ "key": "ToBeDeletedByClusterAutoscaler" }));
            assert!(some_order_fits(&mut case, &mut moves), "{step:?}");
        }
    }

    #[test]
    fn a_snapshot_of_the_objects_plans_alike(seed in any::<u64>()) {
        let mut case = Case::new(seed);
        let whole = case.plan();
        for object in &mut case.objects {
            let kind = Kind::from_name(object["kind"].as_str().unwrap()).unwrap();
            *object = serde_json::from_str(&kind.essentials(&object.to_string()).unwrap()).unwrap();
        }
        assert_eq!(case.plan(), whole);
    }

    #[test]
    fn no_damage_to_an_object_panics(seed in any::<u64>()) {
        let mut case = Case::new(seed);
        let mut cluster = Cluster::new();
        for object in &mut case.objects {
            damage(object, &mut case.dice);
            if let Err(error) = cluster.merge_json(&object.to_string(), None) {
                let named = object["kind"].as_str().filter(|_| object["apiVersion"].is_null());
                assert!(named.is_none_or(|kind| error.to_string().contains(kind)), "{error}");
            }
        }
        let inventory = case.cloud.list();
        let plan = case.planner.plan(&cluster, &inventory, &Memory::default(), now());
        assert_eq!(case.planner.explain(&cluster, &inventory, &Memory::default(), now(), &[]).unwrap().len(), plan.pods().len());
    }

    #[test]
    fn no_text_panics_a_parser(text in "[-+.0-9eEKMGimnuµsh {}\"]{0,24}") {
        assert!(nodecast_core::parse_amount("memory", &text).unwrap_or(0) >= 0);
        assert!(nodecast_core::parse_duration(&text).is_err() || text.contains(|c: char| c.is_ascii_digit()));
        assert!(Memory::from_json(&text).is_err());
    }
}

/// The properties above would all hold of a planner that did nothing.
#[test]
fn most_cases_grow_and_many_leave_a_pod_waiting() {
    let plans: Vec<_> = (0..64).map(|seed| Case::new(seed).plan()).collect();
    let with = |outcome| plans.iter().filter(|plan| plan.pods().iter().any(|pod| pod.outcome == outcome)).count();
    assert!(with(Outcome::ScaleUp) > 48);
    assert!(with(Outcome::FitsExisting) > 16);
    assert!(with(Outcome::Unschedulable) > 16);
}

/// Evictions are listed by name, so this looks for an order in which each move passes, and leaves the pods bound.
fn some_order_fits(case: &mut Case, moves: &mut [(String, String)]) -> bool {
    moves.is_empty()
        || (0..moves.len()).any(|first| {
            let mut rest = moves.to_vec();
            let (pod, node) = rest.remove(first);
            case.fits(&pod, &node) && {
                case.bind(&pod, Some(&node));
                some_order_fits(case, &mut rest) || {
                    case.bind(&pod, None);
                    false
                }
            }
        })
}

fn damage(value: &mut Value, dice: &mut Dice) {
    match value {
        _ if dice.0.u32(..40) == 0 => {
            let junk = [
                json!(null),
                json!(-1),
                json!(u32::MAX),
                json!("9e99"),
                json!(""),
                json!([]),
                json!({}),
                json!([null]),
                json!(true),
            ];
            *value = dice.0.choice(junk).unwrap();
        }
        Value::Array(items) => items.iter_mut().for_each(|item| damage(item, dice)),
        Value::Object(fields) => fields.values_mut().for_each(|field| damage(field, dice)),
        _ => {}
    }
}
