//! Launch settings, instances and the state of a group.

use nodecast_aws::Selection;
use nodecast_core::{InstanceState, Source};
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_version_is_found_by_number_or_alias_and_by_id_or_name() {
    let launched = |reference: Value| {
        let documents = [
            json!([Web::new().set("LaunchTemplate", reference).group]),
            version("lt-1", 10, false, json!({"InstanceType": "m5.4xlarge"})),
            version("lt-1", 2, true, json!({"InstanceType": "m5.xlarge"})),
            version("lt-1", 1, false, json!({"InstanceType": "m5.large"})),
        ];
        types(&read(&documents, &Selection::default()).groups[0]).concat()
    };
    assert_eq!(launched(json!({"LaunchTemplateId": "lt-1", "Version": "$Latest"})), "m5.4xlarge");
    assert_eq!(launched(json!({"LaunchTemplateName": "web", "Version": "$Default"})), "m5.xlarge");
    assert_eq!(launched(json!({"LaunchTemplateName": "web"})), "m5.xlarge");
    assert_eq!(launched(json!({"LaunchTemplateId": "lt-1", "Version": 1})), "m5.large");
    assert_eq!(launched(json!({"LaunchTemplateId": "lt-1", "Version": "3"})), "");
    assert_eq!(launched(json!({"LaunchTemplateId": "lt-2", "LaunchTemplateName": "web"})), "");
}

#[test]
fn a_launch_configuration_serves_as_well() {
    let instances = json!(["v1", "v2"].map(|name| json!({"InstanceId": name, "LaunchConfigurationName": name})));
    let web = Web::new()
        .set("LaunchTemplate", Value::Null)
        .set("LaunchConfigurationName", json!("v2"))
        .set("Instances", instances);
    assert!(web.finding("launch-template-missing").fix.unwrap().text.contains("--launch-configuration-names v2"));
    let user_data = base64(bootstrap("--node-labels=a=1"));
    let web = web.with(json!({"LaunchConfigurations": [
        {"LaunchConfigurationName": "v2", "InstanceType": "c5.large", "UserData": user_data},
    ]}));
    assert_eq!(types(&web.get()), ["c5.large"]);
    assert_eq!(summary(&web.evidence(Source::UserData)), "a=1");
    assert!(web.get().instances.iter().map(|instance| instance.outdated).eq([true, false]));
}

#[test]
fn overrides_replace_the_templates_type_and_may_have_their_own_template() {
    let arm = bootstrap("--node-labels=a=1,chip=arm --max-pods=20 --register-with-taints=arm:NoSchedule");
    let web = Web::new()
        .booting(bootstrap("--node-labels=a=1,chip=x86,only=here"))
        .overriding(json!([
            {"InstanceType": "m6i.large"},
            {"InstanceType": "m6g.large", "LaunchTemplateSpecification": {"LaunchTemplateId": "lt-arm"}},
        ]))
        .with(version("lt-arm", 1, true, json!({"UserData": base64(arm)})));
    assert_eq!(types(&web.get()), ["m6g.large", "m6i.large"]);
    assert!(web.get().machines.iter().map(|machine| machine.capacity["pods"]).eq([20, 29]));
    assert_eq!(summary(&web.evidence(Source::UserData)), "a=1 arm:NoSchedule ...");
    let chips: Vec<_> = web.get().machines.iter().map(|machine| machine.labels["chip"].clone()).collect();
    assert!(chips.len() == 2 && chips[0] != chips[1], "each type has the value of its own launch");
    assert_eq!(web.inventory().findings, []);
}

#[test]
fn types_of_different_sizes_are_a_finding() {
    for other in ["m5.2xlarge", "r5.xlarge", "g4dn.xlarge"] {
        let web = Web::new().overriding(json!([{"InstanceType": "m5.xlarge"}, {"InstanceType": other}]));
        assert!(web.finding("mixed-sizes").message.contains(other));
    }
}

#[test]
fn a_group_that_is_not_sized_in_nodes_is_unsupported() {
    let weighted = |weight| {
        Web::new().overriding(json!([{"InstanceType": "m5.large", "WeightedCapacity": weight}])).get().unsupported
    };
    assert_eq!(weighted("1"), None);
    assert!(weighted("2").unwrap().contains("weights"));
    assert!(Web::new().set("DesiredCapacityType", json!("vcpu")).get().unsupported.unwrap().contains("vcpu"));
    assert_eq!(Web::new().set("DesiredCapacityType", json!("units")).get().unsupported, None);
}

#[test]
fn without_its_template_a_group_falls_back_on_what_else_names_a_type() {
    let lost = || Web::new().set("LaunchTemplate", json!({"LaunchTemplateId": "lt-gone", "Version": "2"}));
    let fix = lost().finding("launch-template-missing").fix.unwrap();
    assert_eq!(
        fix.text,
        "aws ec2 describe-launch-template-versions --launch-template-id lt-gone --versions 2 --region us-east-1"
    );
    assert_eq!((lost().get().machines, lost().get().fingerprint), (vec![], String::new()));
    assert_eq!(types(&lost().overriding(json!([{"InstanceType": "c5.large"}])).get()), ["c5.large"]);
    assert_eq!(types(&lost().managed(json!({"instanceTypes": ["t3.medium"]})).get()), ["t3.medium"]);
    assert_eq!(types(&lost().managed(json!({"launchTemplate": {"id": "lt-1", "version": "1"}})).get()), ["m5.large"]);
    let running = lost().set("Instances", json!([{"InstanceId": "i-1", "InstanceType": "r5.large"}])).machine();
    assert_eq!(running.instance_type, "r5.large");
    assert!(!running.capacity.contains_key("ephemeral-storage"));
}

#[test]
fn a_managed_node_group_gives_labels_taints_and_a_name() {
    let taints =
        json!([{"key": "a", "effect": "NO_SCHEDULE"}, {"key": "b", "value": "x", "effect": "PREFER_NO_SCHEDULE"}]);
    let web = Web::new().managed(json!({"capacityType": "SPOT", "labels": {"team": "ml"}, "taints": taints}));
    assert_eq!(
        summary(&web.evidence(Source::NodeGroup)),
        "eks.amazonaws.com/capacityType=SPOT eks.amazonaws.com/nodegroup=workers team=ml \
         a:NoSchedule b=x:PreferNoSchedule ..."
    );
    assert_eq!(web.get().aliases, ["workers"]);
    assert!(web.get().identity_keys.contains("eks.amazonaws.com/sourceLaunchTemplateId"));

    let windows = Web::new().managed(json!({"amiType": "WINDOWS_CORE_2022_x86_64"})).evidence(Source::Synthesized);
    assert_eq!(windows.labels["node.kubernetes.io/windows-build"], "10.0.20348");
    let gpus = |version| {
        Web::new().managed(json!({"amiType": "AL2023_x86_64_NVIDIA", "version": version})).evidence(Source::Synthesized)
    };
    assert_eq!(
        ["1.34", "1.35"].map(|version| gpus(version).labels.contains_key("nvidia.com/gpu.present")),
        [false, true]
    );
}

#[test]
fn half_of_a_managed_group_is_a_finding() {
    let owner = |group| {
        let resources = json!({"autoScalingGroups": [{"name": group}]});
        json!({"nodegroupName": "workers", "clusterName": "prod", "resources": resources})
    };
    assert_eq!(Web::new().with(json!({"nodegroup": owner("web")})).get().aliases, ["workers"]);
    assert_eq!(Web::new().with(owner("eks-other")).finding("group-missing").group.unwrap(), "eks-other");
    Web::new().tag("eks:cluster-name", "prod").tag("eks:nodegroup-name", "workers").finding("node-group-missing");
}

#[test]
fn zones_give_their_region_and_id() {
    let names = json!(["us-west-2-lax-1a", "eusc-de-east-1a", "us-east-1-wl1-bos-wlz-1"]);
    let ids = json!({"AvailabilityZones": [{"ZoneName": "eusc-de-east-1a", "ZoneId": "euscde1-az1"}]});
    let web = Web::new().set("AvailabilityZones", names).with(ids);
    let zones = web.get().zones;
    assert!(zones.iter().map(|zone| &zone.labels["topology.kubernetes.io/region"]).eq([
        "eusc-de-east-1",
        "us-east-1",
        "us-west-2"
    ]));
    assert_eq!(zones[0].labels["failure-domain.beta.kubernetes.io/zone"], "eusc-de-east-1a");
    assert_eq!((zones[0].id.as_deref(), zones[1].id.as_deref()), (Some("euscde1-az1"), None));
    assert!(web.finding("zone-rebalance").fix.unwrap().text.contains("suspend-processes"));
    assert_eq!(web.set("SuspendedProcesses", json!([{"ProcessName": "AZRebalance"}])).inventory().findings, []);
}

#[test]
fn suspended_processes_and_deletion_stop_a_group() {
    let stops = |web: Web| (web.get().cannot_grow.is_some(), web.get().cannot_shrink.is_some());
    let suspending = |process| Web::new().set("SuspendedProcesses", json!([{"ProcessName": process}]));
    assert_eq!(
        ["Launch", "Terminate", "HealthCheck"].map(suspending).map(stops),
        [(true, false), (false, true), (false, false)]
    );
    suspending("Launch").finding("process-suspended");
    assert_eq!(stops(Web::new().set("Status", json!("Delete in progress"))), (true, true));
}

#[test]
fn lifecycle_states_decide_what_counts() {
    use InstanceState::{Active, Leaving, Parked};
    let state =
        |state| Web::new().set("Instances", json!([instance("i-1", "m5.large", "1", state)])).get().instances[0].state;
    assert_eq!(["Pending:Wait", "InService", "ReplacingRootVolume", "SomethingNew"].map(state), [Active; 4]);
    assert_eq!(["Terminating:Retained", "Terminated", "Detaching"].map(state), [Leaving; 3]);
    assert_eq!(["Warmed:Running", "Warmed:Terminating", "Standby", "EnteringStandby"].map(state), [Parked; 4]);
}

#[test]
fn instances_of_older_settings_are_outdated_and_their_replacement_shows() {
    let updated = |desired: u32, instances: &[Value]| {
        let web = Web::new().with(version("lt-1", 2, false, json!({"InstanceType": "m5.large"})));
        web.set("DesiredCapacity", json!(desired)).set("Instances", json!(instances)).get()
    };
    let old = instance("i-1", "m5.large", "1", "InService");
    let new = instance("i-2", "m5.large", "2", "InService");
    let at_rest = updated(3, &[old.clone(), new.clone(), instance("i-3", "c5.large", "2", "InService")]);
    assert!(at_rest.instances.iter().map(|instance| instance.outdated).eq([true, false, true]));
    assert!(!at_rest.rolling_update);
    assert!(updated(1, &[old, new]).rolling_update);
    assert!(
        updated(1, &[instance("i-1", "m5.large", "1", "Terminating"), instance("i-2", "m5.large", "2", "Pending")])
            .rolling_update
    );
    assert!(Web::new().managed(json!({"status": "UPDATING"})).get().rolling_update);
}

#[test]
fn the_fingerprint_changes_with_a_launch_and_with_nothing_else() {
    let fingerprint = |web: Web| web.get().fingerprint;
    let base = fingerprint(Web::new());
    assert_eq!(base, "222864687eb585960a66879e", "stored memory depends on this value");
    assert_eq!(fingerprint(Web::new().tag(&format!("{TEMPLATE}/label/a"), "1").set("DesiredCapacity", json!(3))), base);
    for changed in [
        Web::new().of_type("m5.xlarge"),
        Web::new().booting("#!/bin/sh"),
        Web::new().with(version("lt-1", 2, false, Web::new().data)),
        Web::new().overriding(json!([{"InstanceRequirements": {"VCpuCount": {"Min": 96}}}])),
        Web::new().managed(json!({})),
    ] {
        assert_ne!(fingerprint(changed), base);
    }
    assert_ne!(
        fingerprint(Web::new().managed(json!({"labels": {"a": "1"}}))),
        fingerprint(Web::new().managed(json!({})))
    );
}

#[test]
fn zone_ids_are_paired_only_where_their_order_does_not_matter() {
    let ids = |web: Web| Vec::from_iter(web.get().zones.into_iter().map(|zone| zone.id.unwrap_or_default()));
    assert_eq!(ids(Web::new().set("AvailabilityZoneIds", json!(["use1-az6"]))), ["use1-az6"]);
    let two = Web::new()
        .set("AvailabilityZones", json!(["us-east-1a", "us-east-1b"]))
        .set("AvailabilityZoneIds", json!(["use1-az1", "use1-az6"]));
    assert_eq!(ids(two.clone()), ["", ""]);
    let mut running = instance("i-1", "m5.large", "1", "InService");
    running["AvailabilityZoneId"] = json!("use1-az6");
    assert_eq!(ids(two.set("Instances", json!([running]))), ["use1-az6", "use1-az1"]);
}

#[test]
fn an_instance_of_a_later_version_than_the_groups_shows_a_refresh() {
    let with = |version| {
        Web::new()
            .set("DesiredCapacity", json!(1))
            .set("Instances", json!([instance("i-1", "m5.large", version, "InService")]))
    };
    assert!(with("2").get().rolling_update);
    assert!(!with("1").get().rolling_update);
}

#[test]
fn a_managed_group_may_rebalance_its_zones() {
    let web = Web::new().set("AvailabilityZones", json!(["us-east-1a", "us-east-1b"]));
    web.finding("zone-rebalance");
    assert_eq!(web.managed(json!({})).inventory().findings, []);
}
