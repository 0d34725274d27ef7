//! The groups on both sides of a change that speaks of only some of them.

use nodecast_aws::{Documents, Selection};
use nodecast_core::{Group, Inventory};
use serde_json::{Value, json};

use crate::support::*;
use crate::{eksctl, terraform};

/// The groups after `change` is laid over `live`.
fn after(live: &Web, change: &[Value]) -> Inventory {
    let mut before = Documents::default();
    before.add(&live.documents().into()).unwrap();
    let mut after = before.clone();
    after.start_layer();
    after.add(&change.into()).unwrap();
    Documents::compare(&before, &after, &Selection::default()).1
}

fn names(inventory: &Inventory) -> Vec<&str> {
    inventory.groups.iter().map(|group| group.name.as_str()).collect()
}

fn says(group: &Group, word: &str) -> bool {
    group.evidence.iter().any(|evidence| summary(evidence).contains(word))
}

/// A managed group whose label and taint EKS has also written into the user data.
fn managed() -> Web {
    let node_group = json!({
        "amiType": "AL2_x86_64", "instanceTypes": ["m5.large"], "diskSize": 20,
        "scalingConfig": {"minSize": 0, "maxSize": 10},
        "labels": {"role": "db"}, "taints": [{"key": "db", "value": "true", "effect": "NO_SCHEDULE"}],
    });
    let flags = "--node-labels=eks.amazonaws.com/nodegroup=workers,role=db --register-with-taints=db=true:NoSchedule";
    Web::new().booting(bootstrap(flags)).tag(&format!("{TEMPLATE}/label/role"), "db").managed(node_group)
}

fn edited(field: &str, value: Value) -> Group {
    let live = managed();
    let mut node_group = live.others[0].clone();
    node_group["nodegroup"][field] = value;
    after(&live, &[node_group]).groups.remove(0)
}

#[test]
fn an_edit_to_a_node_group_counts_before_its_auto_scaling_group_shows_it() {
    assert!(says(&managed().get(), "role=db") && says(&managed().get(), "NoSchedule"));
    assert!(!says(&edited("labels", json!({})), "role=db"));
    assert!(!says(&edited("taints", json!([])), "NoSchedule"));
    assert_eq!(edited("scalingConfig", json!({"minSize": 0, "maxSize": 1})).max, 1);
    assert_eq!(types(&edited("instanceTypes", json!(["t3.small"]))), ["t3.small"]);
    assert_eq!(edited("diskSize", json!(100)).machines[0].capacity["ephemeral-storage"] / GIB, 99);
}

#[test]
fn an_edit_to_the_auto_scaling_group_alone_counts_too() {
    let smaller = managed().set("MaxSize", json!(0));
    assert_eq!(after(&managed(), &smaller.documents()).groups[0].max, 0);
}

#[test]
fn a_plan_leaves_alone_the_groups_that_it_does_not_mention() {
    let values = json!({
        "cluster_name": "prod", "node_group_name": "gpu", "scaling_config": [{"min_size": 0, "max_size": 2}],
    });
    let plan = terraform::plan(&[terraform::created("aws_eks_node_group.gpu", values)]);
    assert_eq!(names(&after(&managed(), &[plan])), ["gpu", "web"]);
}

#[test]
fn a_plan_that_deletes_a_node_group_removes_its_auto_scaling_group() {
    let values = json!({"cluster_name": "prod", "node_group_name": "workers", "scaling_config": [{"max_size": 10}]});
    let change = json!({"actions": ["delete"], "before": values, "after": null});
    let plan = terraform::plan(&[json!({"address": "aws_eks_node_group.workers", "change": change})]);
    let inventory = after(&managed(), &[plan]);
    assert!(inventory.groups.is_empty() && inventory.findings.is_empty(), "{inventory:?}");
}

#[test]
fn an_eksctl_file_removes_the_node_groups_that_it_omits_and_no_other_group() {
    let config = [eksctl::config("managedNodeGroups", json!({}))];
    assert_eq!(names(&after(&managed(), &config)), ["db"]);
    assert_eq!(names(&after(&Web::new(), &config)), ["db", "web"]);
}
