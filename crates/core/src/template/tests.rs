//! The rules of a forecast, each told through what a plan then does.

use serde_json::{Value, json};

use super::*;
use crate::adjustment::{Adjustment, ClusterSetting};
use crate::inventory::{Evidence, Group, Machine};
use crate::node_spec::Effect;
use crate::testing::{Object, Scene, ago, group, node, object, pod, replicas};
use crate::well_known::{INSTANCE_TYPE, MEMORY, PODS};

const GPU: &str = "nvidia.com/gpu";

fn template(scene: &Scene) -> Template {
    scene.state().groups.raw[0].templates.raw[0].clone()
}

/// A group of these types, each with so many CPUs.
fn mixed(types: &[(&str, i64)]) -> Group {
    let mut mixed = group("mixed");
    let machine = |&(name, cpus): &(&str, i64)| {
        let mut machine = Machine { instance_type: name.to_owned(), ..mixed.machines[0].clone() };
        machine.capacity.insert("cpu".to_owned(), cpus * 1000);
        machine.labels.insert(INSTANCE_TYPE.to_owned(), name.to_owned());
        machine
    };
    mixed.machines = types.iter().map(machine).collect();
    mixed
}

fn by_type(operator: &str, values: &[&str]) -> Value {
    let term = json!({ "matchExpressions": [{ "key": INSTANCE_TYPE, "operator": operator, "values": values }] });
    let required = json!({ "requiredDuringSchedulingIgnoredDuringExecution": { "nodeSelectorTerms": [term] } });
    json!({ "affinity": { "nodeAffinity": required } })
}

fn daemon_set(name: &str, cpu: &str, mut spec: Value) -> Object {
    spec["containers"] = json!([{ "name": "main", "resources": { "requests": { "cpu": cpu } } }]);
    object("DaemonSet", name).spec(json!({ "template": { "spec": spec } }))
}

#[test]
fn a_mixed_group_is_sure_for_all_of_its_types_a_trial_for_some_and_nothing_for_none() {
    let growth = |operator, values: &[&str]| {
        let pods = replicas(3, |name| pod(name).cpu("3").spec(by_type(operator, values)));
        Scene::new(pods).with(mixed(&[("a", 4), ("b", 4)]), []).growth()
    };
    assert_eq!(growth("In", &["a", "b", "c"]), ["mixed +3"]);
    assert_eq!(growth("NotIn", &["c"]), ["mixed +3"]);
    assert_eq!(growth("In", &["b"]), ["mixed +1"]);
    assert_eq!(growth("NotIn", &["b"]), ["mixed +1"]);
    assert_eq!(growth("NotIn", &["a", "b"]), [""; 0]);
}

#[test]
fn pods_that_avoid_one_another_by_type_get_a_node_for_each_type_that_is_left() {
    let avoiding = |name: &str| pod(name).cpu("3").avoiding("app", "app", INSTANCE_TYPE);
    let growth = |taken: &[&str]| {
        let running = taken.iter().map(|name| avoiding(&format!("on-{name}")).on(name));
        let nodes = taken.iter().map(|name| node(name).label(INSTANCE_TYPE, name));
        Scene::new(replicas(5, avoiding).chain(running).chain(nodes)).with(mixed(&[("a", 4), ("b", 4)]), []).growth()
    };
    assert_eq!(growth(&[]), ["mixed +2"]);
    assert_eq!(growth(&["a"]), ["mixed +1"]);
    assert_eq!(growth(&["a", "b"]), [""; 0]);
}

#[test]
fn a_mixed_group_allows_for_the_type_that_daemon_sets_take_most_from() {
    let daemon_sets = [
        daemon_set("on-a", "300m", by_type("In", &["a"])),
        daemon_set("on-b", "500m", by_type("In", &["b"])),
        daemon_set("on-both", "100m", by_type("In", &["a", "b"])),
        daemon_set("on-neither", "1", by_type("NotIn", &["a", "b"])),
        daemon_set("on-one-node", "1", json!({ "nodeName": "n" })),
    ];
    let scene = Scene::new(daemon_sets).with(mixed(&[("a", 4), ("b", 4)]), []);
    assert_eq!(template(&scene).daemon_requests()["cpu"], 600);
}

#[test]
fn a_daemon_set_takes_the_larger_of_its_template_and_its_pods_in_any_group() {
    for (running, expected) in [("600m", 600), ("10m", 50)] {
        let owner = json!([{ "apiVersion": "apps/v1", "kind": "DaemonSet", "name": "agent", "controller": true }]);
        let agent = pod("agent-1").cpu(running).on("elsewhere").metadata("ownerReferences", owner);
        let scene = Scene::new([daemon_set("agent", "50m", json!({})), node("elsewhere"), agent]).with(group("g"), []);
        assert_eq!(template(&scene).daemon_requests()["cpu"], expected);
    }
}

#[test]
fn a_group_that_picks_by_attributes_is_sized_by_the_types_that_it_has_shown() {
    let cpu = |picks_by_attributes| {
        let group = Group { picks_by_attributes, ..mixed(&[("tiny", 1), ("usual", 2)]) };
        template(&Scene::new([]).with(group, [node("n").label(INSTANCE_TYPE, "usual")])).allocatable()["cpu"].value
    };
    assert_eq!(cpu(true), 2000);
    assert_eq!(cpu(false), 1000);
}

/// The GPUs of the next node of a type that has four. Each node has a capacity and an allocatable amount, oldest first.
fn forecast_gpus(shown: &[(u32, u32)]) -> i64 {
    let mut gpu = group("gpu");
    gpu.machines[0].capacity.insert(GPU.to_owned(), 4);
    gpu.machines[0].accelerators.insert(GPU.to_owned());
    let amounts = |gpus: u32| json!({ "cpu": "2", "memory": "8Gi", "pods": "110", GPU: gpus.to_string() });
    let nodes = shown.iter().zip(0..).map(|(&(capacity, allocatable), number)| {
        let status = json!({ "capacity": amounts(capacity), "allocatable": amounts(allocatable) });
        node(&format!("n{number}")).label("team", "ml").aged(90_000 - number).status(status)
    });
    template(&Scene::new([]).with(gpu, nodes)).gpus()
}

#[test]
fn one_node_that_has_lost_gpus_lowers_no_forecast() {
    for shown in [&[(4, 3)][..], &[(3, 3)], &[(4, 0)], &[(0, 0)], &[(3, 3), (4, 4)], &[(4, 4), (0, 0)]] {
        assert_eq!(forecast_gpus(shown), 4, "{shown:?}");
    }
}

#[test]
fn two_nodes_in_a_row_are_believed() {
    assert_eq!(forecast_gpus(&[(2, 2), (2, 2)]), 2);
    assert_eq!(forecast_gpus(&[(4, 4), (4, 0), (4, 0)]), 0);
}

#[test]
fn a_taint_that_someone_added_is_no_part_of_the_template() {
    let tainted = |name: &str, time_added: Option<u64>| {
        let time_added = time_added.map(|seconds| ago(seconds).to_string());
        node(name).spec(json!({ "taints": [{ "key": "held", "effect": "NoSchedule", "timeAdded": time_added }] }))
    };
    let taints = |group: Group, nodes: [Object; 2]| template(&Scene::new([]).with(group, nodes)).taints().len();
    let both = || ["a", "b"].map(|name| tainted(name, None));
    let mut fully_read = group("g");
    fully_read.evidence = vec![Evidence { complete: true, ..Evidence::new(Source::UserData) }];
    let unread = || Group { evidence: Vec::new(), ..group("g") };

    assert_eq!(taints(unread(), both()), 1);
    assert_eq!(taints(unread(), ["a", "b"].map(|name| tainted(name, Some(60)))), 0);
    assert_eq!(taints(unread(), both().map(|node| node.spec(json!({ "unschedulable": true })))), 0);
    assert_eq!(taints(fully_read, both()), 0);
}

#[test]
fn what_may_not_reach_the_kubelet_is_a_doubt() {
    let mut evidence = Evidence { unsure: true, ..Evidence::new(Source::UserData) };
    evidence.labels.insert("team".to_owned(), "ml".to_owned());
    evidence.taints.push(Taint::new("ml", "", Effect::NoSchedule));
    let group = Group { evidence: vec![evidence], ..group("g") };
    let scene = Scene::new(replicas(3, |name| pod(name).cpu("3").selecting("team", "ml"))).with(group, []);
    assert_eq!(template(&scene).doubts().len(), 2);
    assert_eq!(scene.growth(), ["g +1"]);
}

#[test]
fn huge_pages_that_a_tag_declares_come_out_of_memory() {
    let memory = |pages: i64| {
        let mut tags = Evidence::new(Source::Tag);
        tags.resources.insert("hugepages-2Mi".to_owned(), pages);
        template(&Scene::new([]).with(Group { evidence: vec![tags], ..group("g") }, [])).allocatable()[MEMORY].value
    };
    assert_eq!(memory(0) - memory(1 << 30), 1 << 30);
}

#[test]
fn an_adjustment_holds_only_where_the_cluster_has_its_setting() {
    let pods = |value: &str| {
        let mut group = group("g");
        let setting = ClusterSetting::ConfigMapKey("cni".to_owned(), "prefixes".to_owned());
        group.machines[0].adjustments.push(Adjustment::new(setting).resource(PODS, 250));
        let settings = object("ConfigMap", "cni").metadata("namespace", "kube-system");
        let scene = Scene::new([settings.with("data", json!({ "prefixes": value }))]).with(group, []);
        template(&scene).allocatable()[PODS].value
    };
    assert_eq!(pods("true"), 250);
    assert_eq!(pods("false"), 110);
}
