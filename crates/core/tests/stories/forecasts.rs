//! What is believed, doubted, disproved and remembered.

use nodecast_core::{Effect, Evidence, Memory, Outcome, Source, Taint, difference};
use serde_json::json;

use crate::world::{MINUTE, Story, ZONE, declaring, group, node, pod, world_of};

fn tagged(name: &str, desired: u32) -> nodecast_core::Group {
    let mut group = group(name, desired);
    group.evidence.push(declaring(Source::Tag, "app", "web"));
    group
}

#[test]
fn a_label_that_one_node_showed_gets_one_trial_and_is_then_believed() {
    let mut world = world_of([(group("web", 1), node().label("app", "web"))]);
    world.planned();
    world.empty("web");
    world.want(4, json!({ "app": "web" }));
    assert_eq!(world.grown(), "web+1");
    assert_eq!(world.grown(), "");
    world.wait(MINUTE);
    assert_eq!(world.grown(), "web+3");
    assert_eq!(world.findings(), ["label-not-tagged"]);
}

#[test]
fn a_tag_added_or_removed_later_wins_over_the_nodes() {
    let mut world = world_of([(tagged("web", 2), node().label("app", "web"))]);
    world.planned();
    world
        .cloud
        .edit_group("web", |group, _| *group.evidence.last_mut().unwrap() = declaring(Source::Tag, "team", "ml"));
    let labels = world.template("web").unwrap().unwrap().labels().clone();
    assert_eq!((labels["team"].source, labels.get("app")), (Source::Tag, None));
    world.want(3, json!({ "team": "ml" }));
    assert_eq!(world.grown(), "web+3");
}

#[test]
fn a_disproof_holds_for_an_hour_then_two_with_one_trial_between() {
    let mut world = world_of([(tagged("web", 0), node())]);
    world.want(2, json!({ "app": "web" }));
    // Or else the bound on fruitless orders would put the second trial off for longer.
    world.options = world.options.backoff_reset(MINUTE);
    assert_eq!(world.grown(), "web+2");
    for hours in [1, 2] {
        world.wait(MINUTE);
        assert_eq!(world.planned().pods()[0].outcome, Outcome::FitsUpcoming);
        world.wait(15 * MINUTE);
        assert_eq!(world.findings(), ["tag-not-on-node"]);
        world.empty("web");
        world.wait((60 * hours - 2) * MINUTE);
        assert_eq!(world.grown(), "");
        world.wait(2 * MINUTE);
        assert_eq!(world.grown(), "web+1");
    }
}

#[test]
fn a_taint_of_older_settings_does_not_keep_a_group_from_its_trial() {
    let tainted = node().taint(nodecast_core::Taint::new("reserved", "", nodecast_core::Effect::NoSchedule));
    let mut world = world_of([(group("web", 2), tainted)]);
    world.want(2, json!({}));
    assert_eq!(world.grown(), "");
    world.cloud.edit_group("web", |group, _| group.fingerprint = "second".to_owned());
    assert_eq!(world.grown(), "web+1");
}

#[test]
fn the_label_that_a_removal_adds_is_no_part_of_a_template() {
    let key = "node.kubernetes.io/exclude-from-external-load-balancers";
    let mut world = world_of([(group("web", 1), node())]);
    world.edit_node(&world.node_names()[0], |node| {
        node["metadata"]["labels"][key] = "true".into();
        node["spec"]["taints"] = json!([{ "key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule" }]);
    });
    assert!(!world.template("web").unwrap().unwrap().labels().contains_key(key));
}

#[test]
fn a_disproof_ends_when_the_settings_change() {
    let mut world = world_of([(tagged("web", 1), node())]);
    world.want(2, json!({ "app": "web" }));
    assert_eq!(world.grown(), "");
    world.empty("web");
    assert_eq!(world.grown(), "");
    world.cloud.edit_group("web", |group, _| group.fingerprint = "second".to_owned());
    assert_eq!(world.grown(), "web+2");
}

#[test]
fn a_tag_that_user_data_contradicts_is_used_last() {
    let mut doubtful = tagged("doubtful", 0);
    let mut user_data = Evidence::new(Source::UserData);
    user_data.complete = true;
    doubtful.evidence.push(user_data);
    let mut sure = tagged("sure", 0);
    sure.max = 2;
    let mut world = world_of([(doubtful, node()), (sure, node().label("app", "web"))]);
    world.want(5, json!({ "app": "web" }));
    assert_eq!(world.grown(), "doubtful+1 sure+2");
    assert_eq!(world.grown(), "");
}

#[test]
fn memory_above_the_estimate_is_a_doubt_and_above_the_range_a_refusal() {
    for (memory, grown) in [("8200Mi", "web+1"), ("9Gi", "")] {
        let mut web = group("web", 0);
        web.machines[0].memory_range = Some((7 << 30, 8500 << 20));
        let mut world = world_of([(web, node())]);
        for name in ["one", "two"] {
            let mut pod = pod(name, "1", json!({}));
            pod["spec"]["containers"][0]["resources"]["requests"]["memory"] = json!(memory);
            world.apply(pod);
        }
        assert_eq!(world.grown(), grown);
        world.wait(MINUTE);
        assert_eq!(world.grown(), "", "the node has shown 8Gi");
    }
}

#[test]
fn a_node_is_remembered_as_it_settled_and_not_as_it_left() {
    let mut world = world_of([(group("web", 1), node())]);
    world.planned();
    world.edit_node(&world.node_names()[0], |node| {
        node["metadata"]["labels"]["debug"] = json!("true");
        node["spec"]["taints"] = json!([{ "key": "maintenance", "effect": "NoSchedule" }]);
    });
    world.planned();
    world.empty("web");
    let template = world.template("web").unwrap().unwrap();
    assert!(template.taints().is_empty() && !template.labels().contains_key("debug"));
}

#[test]
fn a_label_put_on_by_hand_buys_one_node_and_no_more() {
    let mut world = world_of([(group("web", 1), node())]);
    let first = world.node_names().remove(0);
    world.edit_node(&first, |node| node["metadata"]["labels"]["app"] = json!("web"));
    world.want(3, json!({ "app": "web" }));
    assert_eq!(world.grown(), "web+1");
    world.wait(16 * MINUTE);
    assert_eq!(world.grown(), "");
    world.cloud.edit_group("web", |group, _| (group.desired, group.instances) = (1, group.instances[..1].to_vec()));
    world.wait(MINUTE);
    assert_eq!(world.grown(), "");
}

#[test]
fn a_taint_that_was_lifted_by_hand_does_not_buy_nodes_for_ever() {
    let mut world = world_of([(group("web", 1), node().taint(Taint::new("team", "ml", Effect::NoSchedule)))]);
    world.edit_node(&world.node_names()[0], |node| node["spec"]["taints"] = json!([]));
    world.want(2, json!({}));
    let grown: Vec<_> = (0..5).map(|_| (world.grown(), world.wait(MINUTE)).0).collect();
    assert_eq!(grown, ["web+1", "web+1", "", "", ""]);
}

#[test]
fn a_pod_that_needs_one_zone_is_tried_only_while_that_zone_is_emptiest() {
    let mut world = world_of([(group("wide", 1).in_zone("b"), node())]);
    world.want(3, json!({ ZONE: "a" }));
    assert_eq!(world.grown(), "");
    world.want(3, json!({ ZONE: "b" }));
    assert_eq!(world.grown(), "wide+1");
    assert_eq!(world.grown(), "");
}

#[test]
fn a_spread_fills_the_zones_of_one_group() {
    let mut world = world_of([(group("wide", 0).in_zone("b").in_zone("c"), node())]);
    let spread = json!({ "topologyKey": ZONE, "maxSkew": 1, "minDomains": 3, "labelSelector": { "matchLabels": { "app": "app" } } });
    (0..4).for_each(|number| {
        world.apply(pod(&format!("p{number}"), "1500m", json!({ "topologySpreadConstraints": [spread] })))
    });
    assert_eq!(world.grown(), "wide+4");
    assert_eq!(world.grown(), "");
}

#[test]
fn only_labels_of_place_and_identity_are_left_out_of_similarity() {
    let twin = |name: &str, zone: &str, team: &str| {
        let mut group = group(name, 1);
        group.zones[0].name = zone.to_owned();
        (group, node().label("site", "{zone}").label("machine", "{id}").label("group", name).label("team", team))
    };
    let mut world = world_of([
        twin("web-a", "eu-west-1a", "web"),
        twin("web-b", "eu-west-1b", "web"),
        twin("web-c", "eu-west-1c", "ml"),
    ]);
    let differs = |other, options: &_| {
        difference(&world.template("web-a").unwrap().unwrap(), &world.template(other).unwrap().unwrap(), options)
            .map(|difference| difference.to_string())
    };
    assert_eq!(differs("web-b", &world.options), None);
    assert_eq!(differs("web-c", &world.options).unwrap(), "the label team is web on web-a and ml on web-c");
    assert!(differs("web-b", &world.options.clone().balancing_keep_labels(vec!["site".to_owned()])).is_some());
    assert_eq!(world.findings(), ["not-balanced"]);
}

#[test]
fn memory_of_format_1_opens_whole() {
    let text = include_str!("memory-format-1.json");
    let memory = Memory::from_json(text).unwrap();
    assert_eq!(serde_json::to_value(&memory).unwrap(), serde_json::from_str::<serde_json::Value>(text).unwrap());
    let mut world = world_of([(group("web", 0), node())]);
    world.memory = memory;
    assert_eq!(world.template("web").unwrap().unwrap().labels()["app"].source, Source::Remembered);
    assert_eq!(world.planned().groups()[0].backoff.as_ref().unwrap().message, "there is no capacity");
}
