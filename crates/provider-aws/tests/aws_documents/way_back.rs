//! What the stock Cluster Autoscaler needs.

use std::time::SystemTime;

use nodecast_aws::tags_for_cluster_autoscaler;
use nodecast_core::{Cluster, Finding, Memory, Options, Planner};
use serde_json::json;

use crate::support::*;

fn needs(web: &Web) -> Vec<Finding> {
    let inventory = web.inventory();
    let templates = Planner::new(Options::default()).templates(
        &Cluster::new(),
        &inventory,
        &Memory::default(),
        SystemTime::UNIX_EPOCH,
    );
    tags_for_cluster_autoscaler(&inventory, &templates)
}

fn tags(web: &Web) -> Vec<(String, String)> {
    needs(web).into_iter().filter_map(|finding| finding.fix?.tag).map(|tag| (tag.key, tag.value)).collect()
}

#[test]
fn what_only_user_data_says_needs_a_tag_and_then_needs_no_more() {
    let web = Web::new().booting(bootstrap("--node-labels=app=web --register-with-taints=gpu:NoSchedule"));
    let expected = [("label/app", "web"), ("resources/ephemeral-storage", "17397Mi"), ("taint/gpu", ":NoSchedule")];
    assert_eq!(tags(&web), expected.map(|(key, value)| (format!("{TEMPLATE}/{key}"), value.to_owned())));
    assert_eq!(needs(&tags(&web).iter().fold(web, |web, (key, value)| web.tag(key, value))), []);
}

#[test]
fn a_node_groups_labels_need_no_tag_but_its_label_tags_and_windows_do() {
    let own_tags =
        json!({format!("{TEMPLATE}/label/b"): "2", format!("{TEMPLATE}/resources/ephemeral-storage"): "40Gi"});
    let web =
        Web::new().managed(json!({"labels": {"a": "1"}, "tags": own_tags, "amiType": "WINDOWS_FULL_2019_x86_64"}));
    let keys: Vec<String> = tags(&web).into_iter().map(|(key, _)| key.replace(TEMPLATE, "")).collect();
    let expected = ["/label/b", "/label/kubernetes.io/os", "/label/node.kubernetes.io/windows-build"];
    assert_eq!(keys, [&expected[..], &["/resources/vpc.amazonaws.com/PrivateIPv4Address"]].concat());
}

#[test]
fn labels_that_keep_twins_apart_need_a_flag() {
    let in_zone = |name: &str, zone: &str| {
        let web = Web::new().set("AutoScalingGroupName", json!(name)).set("AvailabilityZones", json!([zone]));
        web.tag(&format!("{TEMPLATE}/label/example.com/zone"), zone)
    };
    let flags = |web: &Web| -> Vec<String> {
        needs(web).into_iter().filter(|it| it.code == "ca-needs-flag").map(|it| it.fix.unwrap().text).collect()
    };
    let one = in_zone("web-a", "us-east-1a");
    assert!(flags(&one).is_empty());
    let flags = flags(&one.with(in_zone("web-b", "us-east-1b").group));
    assert!(flags.iter().any(|flag| flag.ends_with("--balancing-ignore-label=example.com/zone")), "{flags:?}");
    assert!(!flags.iter().any(|flag| flag.ends_with("kubernetes.io/zone")));
}
