//! The five faults that nodecast exists to fix, from AWS documents through the libraries' public API.

mod support;

use std::time::Duration;

use nodecast_core::{Memory, Options, Outcome, Plan, Source};
use serde_json::json;
use support::group::{Asg, LABEL_TAG, pair};
use support::objects::{pod, with_volume};
use support::world::{Fallible, World};

fn growth(plan: &Plan) -> Vec<(&str, u32)> {
    plan.scale_ups().iter().map(|step| (step.group.as_str(), step.add)).collect()
}

/// Every pod runs, and nothing more is ordered.
fn assert_at_rest(world: &mut World) -> Fallible {
    assert_eq!(Vec::from_iter(world.pods().filter(|(_, node)| node.is_none())), []);
    assert_eq!(growth(&world.step()?), []);
    Ok(())
}

fn with_ml_pod(group: Asg) -> Fallible<World> {
    let mut world = World::new(vec![Asg::new("other", 'a'), group])?;
    world.empty("ml")?;
    world.objects.push(pod("job", 0, &json!({"team": "ml"})));
    Ok(world)
}

#[test]
fn fault_1_a_group_at_zero_grows_for_a_node_selector() -> Fallible {
    let label = pair("team", "ml");
    let ml = Asg::new("ml", 'a');
    for (source, group) in [
        (Source::UserData, Asg { user_data_labels: label.clone(), ..ml.clone() }),
        (Source::NodeGroup, Asg { managed_labels: Some(label.clone()), ..ml.clone() }),
        (Source::Tag, Asg { tags: pair(format!("{LABEL_TAG}team"), "ml"), image_labels: label.clone(), ..ml.clone() }),
        (Source::Remembered, Asg { size: 1, image_labels: label, ..ml }),
    ] {
        let mut world = with_ml_pod(group)?;
        world.restart()?;
        assert_eq!(world.template("ml")?.labels()["team"].source, source);
        assert_eq!(growth(&world.step()?), [("ml", 1)], "{source}");
        assert_at_rest(&mut world)?;
    }
    Ok(())
}

#[test]
fn fault_1_a_label_that_nothing_declares_is_known_only_through_stored_memory() -> Fallible {
    let mut world = with_ml_pod(Asg { size: 1, image_labels: pair("team", "ml"), ..Asg::new("ml", 'a') })?;
    let stored = std::mem::take(&mut world.memory).to_json();
    assert_eq!(growth(&world.step()?), []);

    world.wait(Duration::from_secs(30 * 86_400));
    world.memory = Memory::from_json(&stored)?;
    assert_eq!(growth(&world.step()?), [("ml", 1)]);
    assert_at_rest(&mut world)
}

#[test]
fn fault_1_a_misspelt_tag_is_named_and_its_fix_wakes_the_group() -> Fallible {
    let misspelt = "k8s.io/cluster-autoscaler/node_template/label/team";
    let mut world =
        with_ml_pod(Asg { tags: pair(misspelt, "ml"), image_labels: pair("team", "ml"), ..Asg::new("ml", 'a') })?;
    let plan = world.step()?;
    assert_eq!(growth(&plan), []);
    assert!(plan.pods()[0].why_not().contains(misspelt), "{}", plan.pods()[0].why_not());

    let finding = plan.findings().iter().find(|finding| finding.code == "tag-misspelt").unwrap();
    let tag = finding.fix.as_ref().unwrap().tag.as_ref().unwrap();
    world.edit("ml", |group| group.tags = pair(&tag.key, &tag.value))?;
    assert_eq!(growth(&world.step()?), [("ml", 1)]);
    assert_at_rest(&mut world)
}

#[test]
fn fault_1_a_tag_that_the_node_lacks_costs_one_node_even_across_a_restart() -> Fallible {
    let mut world = with_ml_pod(Asg { tags: pair(format!("{LABEL_TAG}team"), "ml"), ..Asg::new("ml", 'a') })?;
    assert_eq!(growth(&world.step()?), [("ml", 1)]);
    for _ in 0..20 {
        assert_eq!(growth(&world.step()?), []);
    }
    assert!(world.plan()?.findings().iter().any(|finding| finding.code == "tag-not-on-node"));

    world.empty("ml")?;
    world.restart()?;
    let plan = world.step()?;
    assert_eq!((growth(&plan), plan.pods()[0].outcome), (vec![], Outcome::Unschedulable));
    Ok(())
}

#[test]
fn fault_2_a_tag_added_to_an_empty_group_wakes_it() -> Fallible {
    for (restart_before, restart_after) in [(false, false), (true, false), (false, true)] {
        let mut world = with_ml_pod(Asg { size: 1, image_labels: pair("team", "web"), ..Asg::new("ml", 'a') })?;
        assert_eq!(growth(&world.step()?), []);
        if restart_before {
            world.restart()?;
        }
        world.edit("ml", |group| {
            group.tags = pair(format!("{LABEL_TAG}team"), "ml");
            group.image_labels = pair("team", "ml");
        })?;
        if restart_after {
            world.restart()?;
        }
        assert_eq!(growth(&world.step()?), [("ml", 1)]);
        assert_at_rest(&mut world)?;
    }
    Ok(())
}

#[test]
fn fault_2_a_new_instance_type_outranks_the_remembered_node() -> Fallible {
    let mut world = with_ml_pod(Asg { size: 1, image_labels: pair("team", "ml"), ..Asg::new("ml", 'a') })?;
    world.objects.last_mut().unwrap()["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "3".into();
    assert_eq!(growth(&world.step()?), []);

    world.edit("ml", |group| group.is_double = true)?;
    world.restart()?;
    assert_eq!(growth(&world.step()?), [("ml", 1)]);
    assert_at_rest(&mut world)
}

#[test]
fn fault_3_groups_that_differ_only_by_zone_are_balanced() -> Fallible {
    let twin = |zone: char, size| Asg {
        size,
        managed_labels: Some(pair("team", "web")),
        // No list of labels could name this one.
        image_labels: pair("storage.example.com/cell", "{zone}"),
        ..Asg::new(&format!("web-1{zone}"), zone)
    };
    let mut world = World::new(vec![twin('a', 2), twin('b', 1), twin('c', 0)])?;
    world.options = Options::default().balance_similar_groups(true);
    world.objects.extend((0..9).map(|index| pod("web", index, &json!({"team": "web"}))));
    let plan = world.step()?;
    assert_eq!(growth(&plan), [("web-1a", 1), ("web-1b", 2), ("web-1c", 3)]);
    assert!(plan.findings().iter().all(|finding| finding.code != "not-balanced"));
    assert_at_rest(&mut world)
}

#[test]
fn fault_4_least_waste_does_not_favour_the_group_that_has_a_node() -> Fallible {
    let zones = ['a', 'b', 'c', 'd'];
    for full in zones {
        let twins = zones.map(|zone| Asg { size: (zone == full).into(), ..Asg::new(&format!("app-1{zone}"), zone) });
        let mut world = World::new(twins.into())?;
        let mut grown = Vec::new();
        let mut scores = Vec::new();
        for index in 0..5 {
            world.objects.push(pod("app", index, &json!({})));
            let plan = world.step()?;
            grown.extend(plan.scale_ups().iter().map(|step| step.group.clone()));
            scores.extend(plan.scale_ups().iter().map(|step| step.waste.unwrap()));
        }
        // The first pod takes the node that is there. Each empty twin then gets one before any gets a second.
        let empty = zones.iter().filter(|zone| **zone != full).chain(&['a']);
        assert_eq!(grown, Vec::from_iter(empty.map(|zone| format!("app-1{zone}"))));
        assert!(scores.iter().all(|score| *score == scores[0]), "{scores:?}");
        assert_at_rest(&mut world)?;
    }
    Ok(())
}

fn with_database_in(zone: &str) -> Fallible<World> {
    let groups = ['a', 'b', 'c']
        .map(|zone| Asg { managed_labels: Some(pair("team", "db")), ..Asg::new(&format!("db-1{zone}"), zone) });
    let mut world = World::new(groups.into())?;
    world.options = Options::default().balance_similar_groups(true);
    world.objects.extend(with_volume(pod("db", 0, &json!({"topology.kubernetes.io/zone": zone})), zone));
    Ok(world)
}

#[test]
fn fault_5_a_stateful_set_with_an_ebs_volume_wakes_its_zones_group() -> Fallible {
    for (zone, group) in [("us-east-1a", "db-1a"), ("us-east-1b", "db-1b"), ("us-east-1c", "db-1c")] {
        let mut world = with_database_in(zone)?;
        assert!(world.template(group)?.csi_drivers()["ebs.csi.aws.com"].value.is_some());
        assert_eq!(growth(&world.step()?), [(group, 1)]);
        assert_at_rest(&mut world)?;
    }
    Ok(())
}

#[test]
fn fault_5_no_node_is_bought_where_the_driver_would_not_run() -> Fallible {
    let mut world = with_database_in("us-east-1b")?;
    let driver = world.objects.iter_mut().find(|object| object["kind"] == "DaemonSet").unwrap();
    driver["spec"]["template"]["spec"]["nodeSelector"] = json!({"team": "web"});
    let plan = world.step()?;
    assert_eq!((growth(&plan), plan.pods()[0].outcome), (vec![], Outcome::Unschedulable));
    Ok(())
}
