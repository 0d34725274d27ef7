//! `nodecast diff`.

mod support;

use serde_json::{Value, json};
use support::group::{Asg, LABEL_TAG, pair};
use support::objects::pod;
use support::world::World;
use support::{Run, each, folder, list, run_in};

/// Compares two sets of groups, while a pod runs on a node that the first set launched.
fn diff_with_a_running_pod(before: &[Asg], after: &[Asg], edit: impl Fn(&mut Value), options: &str) -> Run {
    let mut world = World::new(before.into()).unwrap();
    world.objects.push(pod("job", 0, &json!({"team": "ml"})));
    world.step().unwrap();
    assert!(world.pods().all(|(_, node)| node.is_some()));
    let running = world.inventory().groups;
    let described = |groups: &[Asg]| -> Vec<Value> {
        let mut documents: Vec<Value> = groups.iter().flat_map(Asg::documents).collect();
        for asg in documents.iter_mut().filter_map(|document| document.pointer_mut("/AutoScalingGroups/0")) {
            let instances = running
                .iter()
                .filter(|group| asg["AutoScalingGroupName"] == group.name)
                .flat_map(|group| &group.instances);
            asg["Instances"] =
                instances.map(|instance| json!({"InstanceId": instance.id, "LifecycleState": "InService"})).collect();
        }
        documents
    };
    let mut after = described(after);
    after.iter_mut().filter_map(|document| document.pointer_mut("/AutoScalingGroups/0")).for_each(edit);
    let files = folder(&[("cluster", &world.listing()), ("before", &described(before)), ("after", &after)]);
    run_in(&files, &format!("diff --before before --after after --now 2027-01-15T09:05:00Z {options}"))
}

fn stranded(before: &Asg, after: &[Asg], edit: impl Fn(&mut Value)) -> bool {
    let run = diff_with_a_running_pod(std::slice::from_ref(before), after, edit, "-f cluster -o json");
    assert_eq!(each(&run.json()["stranded"], "pod"), if run.status == 1 { vec!["default/job-0"] } else { vec![] });
    run.status == 1
}

fn ml() -> Asg {
    Asg { size: 1, ..Asg::new("ml", 'a') }
}

fn by_user_data() -> Asg {
    Asg { user_data_labels: pair("team", "ml"), ..ml() }
}

#[test]
fn losing_a_label_strands_a_pod_while_old_nodes_still_show_it() {
    let tags = pair(format!("{LABEL_TAG}team"), "ml");
    assert!(stranded(&by_user_data(), &[ml()], |_| {}));
    assert!(stranded(&Asg { tags: tags.clone(), image_labels: pair("team", "ml"), ..ml() }, &[ml()], |_| {}));
    assert!(stranded(
        &Asg { managed_labels: Some(pair("team", "ml")), ..ml() },
        &[Asg { managed_labels: Some(pair("team", "ai")), ..ml() }],
        |_| {}
    ));
    let tag_stays = Asg { tags: tags.clone(), user_data_labels: pair("team", "ai"), ..ml() };
    assert!(stranded(&Asg { tags, ..by_user_data() }, &[tag_stays], |_| {}));
}

#[test]
fn losing_the_group_strands_a_pod_even_if_nothing_declared_the_label() {
    assert!(stranded(&Asg { image_labels: pair("team", "ml"), ..ml() }, &[Asg::new("other", 'a')], |_| {}));
    assert!(stranded(&by_user_data(), &[by_user_data()], |group| group["MaxSize"] = 0.into()));
}

#[test]
fn a_harmless_change_strands_nothing() {
    assert!(!stranded(&by_user_data(), &[by_user_data()], |group| group["MaxSize"] = 1.into()));
    assert!(!stranded(&by_user_data(), &[Asg { name: "successor".to_owned(), size: 0, ..by_user_data() }], |_| {}));
    let undeclared = Asg { image_labels: pair("team", "ml"), ..ml() };
    assert!(!stranded(&undeclared, std::slice::from_ref(&undeclared), |_| {}));
}

#[test]
fn groups_alone_after_the_change_meet_the_cluster_from_before() {
    let run = diff_with_a_running_pod(&[by_user_data()], &[ml()], |_| {}, "--before cluster");
    assert_eq!(run.status, 1);
    assert!(
        run.words().starts_with("1 pod could no longer wake any group.")
            && run.words().contains("label team ml (none)"),
        "{}",
        run.out
    );
}

#[test]
fn template_and_balancing_changes_are_named() {
    let twin = Asg { name: "ml-b".to_owned(), zone: 'b', ..by_user_data() };
    let after = [by_user_data(), Asg { is_double: true, ..twin.clone() }];
    let run = diff_with_a_running_pod(&[by_user_data(), twin], &after, |_| {}, "-f cluster -o json");
    let report = run.json();
    assert_eq!((run.status, each(&report["templates"], "group")), (0, vec!["ml-b"]));
    assert!(
        list(&report["templates"][0]["fields"])
            .contains(&json!({"name": "allocatable cpu", "before": "1930m", "after": "3920m"}))
    );
    assert_eq!(
        (&report["balancing"][0]["groups"], &report["balancing"][0]["similar"]),
        (&json!(["ml", "ml-b"]), &json!(false))
    );
}

#[test]
fn a_deployment_stands_for_its_replicas() {
    let deployment = |replicas: u32, team: &str| {
        let template =
            json!({"metadata": {"labels": {"app": "job"}}, "spec": pod("job", 0, &json!({"team": team}))["spec"]});
        [
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "job"}, "spec": {"replicas": replicas, "template": template}}),
        ]
    };
    let aws = Asg { size: 0, ..by_user_data() }.documents();
    let files = folder(&[
        ("aws", &aws),
        ("two", &deployment(2, "ml")),
        ("many", &deployment(30, "ml")),
        ("typo", &deployment(2, "mk")),
    ]);
    let diff = |after| run_in(&files, &format!("diff -f aws --before two --after {after} -o json"));
    assert_eq!(
        (diff("many").status, &diff("many").json()["scaleUp"]),
        (0, &json!([{"name": "ml", "before": 2, "after": 10}]))
    );
    assert_eq!((diff("typo").status, list(&diff("typo").json()["stranded"]).len()), (1, 2));
    assert!(diff("two").json().as_object().unwrap().values().all(|changes| list(changes).is_empty()));
}

#[test]
fn the_group_that_a_pod_has_lost_is_named_first() {
    let after = [Asg::new("blank", 'a'), Asg { user_data_labels: pair("team", "ai"), ..ml() }];
    let report = diff_with_a_running_pod(&[by_user_data()], &after, |_| {}, "-f cluster -o json").json();
    assert_eq!(report["stranded"][0]["couldWake"], json!(["ml"]));
    assert_eq!(each(&report["stranded"][0]["refusals"], "group"), ["ml", "blank"]);
    assert!(!each(&report["findingsAdded"], "code").contains(&"forecast-disproved"), "{report}");
}
