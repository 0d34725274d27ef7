//! eksctl's `ClusterConfig`.

use nodecast_aws::{Documents, Selection};
use nodecast_core::{Group, Inventory, Source};
use serde_json::{Value, json};

use crate::support::*;

/// A file for the cluster `prod`, with one group in `list`. Its name is `db`, and its maximum 3, unless it says.
pub(crate) fn config(list: &str, fields: Value) -> Value {
    let mut group = json!({"name": "db", "minSize": 0, "maxSize": 3});
    group.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    json!({
        "apiVersion": "eksctl.io/v1alpha5", "kind": "ClusterConfig", "metadata": {"name": "prod", "region": "us-east-1"},
        "availabilityZones": ["us-east-1a"], list: [group],
    })
}

fn inventory(list: &str, fields: Value) -> Inventory {
    read(&[config(list, fields)], &Selection::default())
}

fn group(list: &str, fields: Value) -> Group {
    inventory(list, fields).groups.remove(0)
}

fn refusal(fields: Value) -> String {
    Documents::default().add(&config("nodeGroups", fields)).unwrap_err().to_string()
}

#[test]
fn labels_and_taints_reach_the_node_in_every_image_family() {
    let families = ["AmazonLinux2", "AmazonLinux2023", "Bottlerocket", "Ubuntu2204", "WindowsServer2022CoreContainer"];
    let taint_forms = [json!({"db": "true:NoSchedule"}), json!([{"key": "db", "value": true, "effect": "NoSchedule"}])];
    for (list, source) in [("nodeGroups", Source::UserData), ("managedNodeGroups", Source::NodeGroup)] {
        for family in families {
            for taints in &taint_forms {
                let group = group(list, json!({"amiFamily": family, "labels": {"role": "db"}, "taints": taints}));
                let said = summary(group.evidence.iter().find(|evidence| evidence.source == source).unwrap());
                assert!(said.contains("role=db") && said.contains("db=true:NoSchedule"), "{list} {family}: {said}");
            }
        }
    }
}

#[test]
fn what_is_left_out_gets_eksctls_default() {
    let inventory = inventory("nodeGroups", json!({"minSize": null, "maxSize": null}));
    let group = &inventory.groups[0];
    assert_eq!([group.min, group.desired, group.max], [2, 2, 2]);
    assert_eq!(types(group), ["m5.large"]);
    assert_eq!(group.machines[0].capacity["ephemeral-storage"] / GIB, 79);
    assert_eq!(codes(&inventory), ["max-size-unset"]);
}

#[test]
fn the_kubelets_settings_size_the_node() {
    let kubelet = json!({"kubeReserved": {"cpu": "300m"}});
    for family in ["AmazonLinux2", "AmazonLinux2023"] {
        let fields = json!({"amiFamily": family, "maxPodsPerNode": "40", "kubeletExtraConfig": kubelet});
        let machine = &group("nodeGroups", fields).machines[0];
        assert_eq!([allocatable(machine, "pods"), allocatable(machine, "cpu")], [40, 1700], "{family}");
    }
}

#[test]
fn types_come_from_a_list_a_distribution_or_a_selector() {
    let listed = json!(["m6i.large", "m6a.large"]);
    for fields in [json!({"instanceTypes": listed}), json!({"instancesDistribution": {"instanceTypes": listed}})] {
        let group = group("nodeGroups", fields);
        assert!(types(&group).len() == 2 && types(&group).contains(&"m6a.large"));
    }
    let selector = json!({"vCPUs": 2, "memory": "4", "cpuArchitecture": "arm64", "allow": "^c7g\\."});
    assert_eq!(types(&group("managedNodeGroups", json!({"instanceSelector": selector}))), ["c7g.large"]);
}

#[test]
fn a_propagated_taint_has_no_effect_until_its_tag_is_written_out() {
    let key = format!("{TEMPLATE}/taint/db");
    let mut fields = json!({"propagateASGTags": true, "taints": {"db": "true:NoSchedule"}});
    let found = inventory("managedNodeGroups", fields.clone());
    assert_eq!(codes(&found), ["tag-invalid"]);
    assert_eq!(
        found.findings[0].fix.as_ref().unwrap().text,
        format!("in the ClusterConfig's managedNodeGroups[db], set:\ntags:\n  \"{key}\": \"true:NoSchedule\"")
    );
    fields["tags"] = json!({key: "true:NoSchedule"});
    assert!(inventory("managedNodeGroups", fields).findings.is_empty());
}

#[test]
fn more_tags_than_aws_allows_is_an_error() {
    let labels: Value = (0..50).map(|index| (format!("label{index}"), "x")).collect();
    let mut fields = json!({"propagateASGTags": true, "labels": labels});
    assert_eq!(codes(&inventory("nodeGroups", fields.clone())), ["too-many-tags", "discovery-tags-missing"]);
    fields["iam"] = json!({"withAddonPolicies": {"autoScaler": true}});
    assert_eq!(codes(&inventory("nodeGroups", fields)), ["too-many-tags"]);
}

#[test]
fn what_eksctl_would_refuse_is_an_error_that_names_the_group() {
    assert_eq!(refusal(json!({"lables": {}})), "nodeGroups[db]: eksctl has no field lables; write labels");
    assert_eq!(refusal(json!({"minSize": 4})), "nodeGroups[db]: its minSize of 4 is above its maxSize of 3");
    assert!(refusal(json!({"maxSize": 2.5})).contains("maxSize"));
    assert!(refusal(json!({"labels": {"role": "d b"}})).contains("role=d b"));
    assert!(refusal(json!({"taints": {"db": "true"}})).contains("effect"));
}

#[test]
fn a_field_may_be_in_any_letter_case() {
    assert_eq!(types(&group("nodeGroups", json!({"instancetype": "c6i.large"}))), ["c6i.large"]);
}

#[test]
fn a_group_takes_the_place_of_the_live_one_of_its_cluster() {
    let live = |cluster| {
        let tagged = Web::new().tag("alpha.eksctl.io/nodegroup-name", "db");
        tagged.tag("alpha.eksctl.io/cluster-name", cluster).with(config("nodeGroups", json!({}))).inventory()
    };
    let maximums = |inventory: Inventory| Vec::from_iter(inventory.groups.into_iter().map(|it| (it.name, it.max)));
    assert_eq!(maximums(live("prod")), [("web".to_owned(), 3)]);
    assert_eq!(maximums(live("staging")), [("db".to_owned(), 3), ("web".to_owned(), 10)]);
}
