//! Terraform's plans and states, cut down to what each test is about. The binary's tests read whole ones.

use nodecast_aws::{Documents, Selection};
use nodecast_core::{Inventory, Source};
use serde_json::{Value, json};

use crate::support::*;

const GROUP: &str = "aws_autoscaling_group.web";
const LAUNCH_TEMPLATE: &str = "aws_launch_template.web";

pub(crate) fn created(address: &str, after: Value) -> Value {
    json!({"address": address, "change": {"actions": ["create"], "before": null, "after": after}})
}

pub(crate) fn plan(changes: &[Value]) -> Value {
    json!({"format_version": "1.2", "resource_changes": changes})
}

fn marked(mut resource: Value, marks: &str, value: Value) -> Value {
    resource["change"][marks] = value;
    resource
}

fn group(fields: Value) -> Value {
    let mut values = json!({
        "name": "web", "min_size": 0, "max_size": 5, "availability_zones": ["us-east-1a"],
        "launch_template": [{"name": "web", "version": "$Latest"}],
    });
    values.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    created(GROUP, values)
}

fn template(user_data: &str) -> Value {
    created(LAUNCH_TEMPLATE, json!({"name": "web", "instance_type": "m6i.large", "user_data": base64(user_data)}))
}

fn inventory(changes: &[Value]) -> Inventory {
    read(&[plan(changes)], &Selection::default())
}

fn said_by(inventory: &Inventory, source: Source) -> String {
    summary(inventory.groups[0].evidence.iter().find(|evidence| evidence.source == source).unwrap())
}

#[test]
fn a_state_is_read_at_any_depth_of_modules() {
    let resource = |created: Value| {
        let address = format!("module.a.module.b[\"x.y\"].{}", created["address"].as_str().unwrap());
        json!({"address": address, "values": created["change"]["after"]})
    };
    let resources = [group(json!({})), template(&bootstrap("--node-labels=team=web"))].map(resource);
    let root = json!({"child_modules": [{"child_modules": [{"resources": resources}]}]});
    let inventory = read(&[json!({"format_version": "1.0", "values": {"root_module": root}})], &Selection::default());
    assert_eq!(types(&inventory.groups[0]), ["m6i.large"]);
    assert_eq!(said_by(&inventory, Source::UserData), "team=web");
}

#[test]
fn a_label_that_is_unknown_or_sensitive_has_no_value() {
    let tag = json!({"key": format!("{TEMPLATE}/label/team"), "value": "hunter2"});
    for marks in ["after_unknown", "after_sensitive"] {
        let group = marked(group(json!({"tag": [tag]})), marks, json!({"tag": [{"value": true}]}));
        let inventory = inventory(&[group, template("")]);
        assert_eq!(codes(&inventory), ["value-unknown"], "{marks}");
        assert!(!serde_json::to_string(&inventory).unwrap().contains("hunter2"), "{marks}");
    }
}

#[test]
fn sensitive_user_data_is_read_and_not_kept() {
    let script = bootstrap("--node-labels=team=web") + "echo hunter2 > /etc/token\n";
    let template = marked(template(&script), "after_sensitive", json!({"user_data": true}));
    let inventory = inventory(&[group(json!({})), template]);
    assert_eq!(said_by(&inventory, Source::UserData), "team=web");
    let saved = serde_json::to_string(&inventory).unwrap();
    assert!(!saved.contains("hunter2") && !saved.contains(&base64(&script)[..20]));
}

#[test]
fn an_error_does_not_quote_a_sensitive_value() {
    let group =
        marked(group(json!({"min_size": "hunter2", "max_size": []})), "after_sensitive", json!({"min_size": true}));
    let error = Documents::default().add(&plan(&[group])).unwrap_err().to_string();
    assert!(error.starts_with(GROUP) && error.contains("max_size") && !error.contains("hunter2"), "{error}");
}

#[test]
fn an_on_demand_share_that_is_left_out_means_all_spot() {
    let codes_with = |distribution: Value| {
        let launches = json!([{"launch_template_specification": [{"launch_template_name": "web"}]}]);
        let policy = json!([{"instances_distribution": distribution, "launch_template": launches}]);
        codes(&inventory(&[group(json!({"launch_template": [], "mixed_instances_policy": policy})), template("")]))
            .join(" ")
    };
    assert_eq!(codes_with(json!([{"on_demand_base_capacity": 1}])), "all-spot");
    assert_eq!(codes_with(json!([{"on_demand_percentage_above_base_capacity": 0}])), "");
    assert_eq!(codes_with(json!([])), "");
}

#[test]
fn a_fix_is_a_block_for_the_resource() {
    let tag = json!({"key": "k8s.io/cluster-autoscaler/node_template/label/team", "value": "web"});
    let mut inventory = inventory(&[group(json!({"tag": [tag]})), template("")]);
    assert_eq!(codes(&inventory), ["tag-misspelt"]);
    let expected = r#"in aws_autoscaling_group.web, set:
tag {
  key                 = "k8s.io/cluster-autoscaler/node-template/label/team"
  value               = "web"
  propagate_at_launch = false
}"#;
    assert_eq!(inventory.findings.remove(0).fix.unwrap().text, expected);
}

#[test]
fn a_prefix_matches_only_a_name_that_terraform_could_have_made() {
    let names_beside = |live: &str| {
        let declared = plan(&[group(json!({"name": null, "name_prefix": "web-"})), template("")]);
        let inventory = Web::new().set("AutoScalingGroupName", live.into()).with(declared).inventory();
        Vec::from_iter(inventory.groups.into_iter().map(|group| group.name))
    };
    assert_eq!(names_beside("web-2026010215040512340000000a"), ["web-2026010215040512340000000a"]);
    assert_eq!(names_beside("web-gpu-2026010215040512340000000a"), [GROUP, "web-gpu-2026010215040512340000000a"]);
}

#[test]
fn a_plan_that_failed_or_is_of_a_later_format_is_an_error() {
    for (field, value, cause) in
        [("errored", json!(true), "planning failed"), ("format_version", json!("2.0"), "newer")]
    {
        let mut plan = plan(&[group(json!({}))]);
        plan[field] = value;
        assert!(Documents::default().add(&plan).unwrap_err().to_string().contains(cause));
    }
}

#[test]
fn a_raw_state_is_named_as_unread() {
    let mut documents = Documents::default();
    assert_eq!(documents.add(&json!({"version": 4, "terraform_version": "1.11.4", "resources": []})), Ok(false));
    assert_eq!(codes(&documents.inventory(&Selection::default())), ["terraform-unread"]);
}

#[test]
fn a_resource_without_its_address_is_an_error() {
    for address in [Value::Null, json!("web"), json!("aws_subnet.web")] {
        let mut resource = group(json!({}));
        resource["type"] = json!("aws_autoscaling_group");
        resource["address"] = address;
        let error = Documents::default().add(&plan(&[resource])).unwrap_err();
        assert_eq!(error.to_string(), "aws_autoscaling_group: its address is not as Terraform writes it");
    }
}

#[test]
fn a_desired_size_that_the_plan_lowers_is_found_however_it_is_written() {
    for size in [json!(2), json!(2.0), json!("2")] {
        let mut update = group(json!({"desired_capacity": size}));
        update["change"]["before"] = group(json!({"desired_capacity": 4}))["change"]["after"].take();
        assert_eq!(codes(&inventory(&[update, template("")])), ["desired-size-reset"], "{size}");
    }
}
