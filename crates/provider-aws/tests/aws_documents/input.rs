//! The shapes in which documents come, and the choice of groups.

use nodecast_aws::{Documents, Selection};
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn outputs_arrays_and_single_records_give_the_same() {
    let web = Web::new().tag("Name", "web").managed(json!({"labels": {"a": "1"}}));
    let contents: Vec<Value> =
        web.documents().iter().map(|it| it.as_object().unwrap().values().next().unwrap().clone()).collect();
    let records: Vec<Value> = contents.iter().map(|content| content.get(0).unwrap_or(content).clone()).collect();
    for documents in [contents.clone(), records, vec![json!(contents)]] {
        assert_eq!(read(&documents, &Selection::default()), web.inventory());
    }
}

#[test]
fn nulls_and_unquoted_values_are_taken() {
    let tags = json!([{"Key": format!("{TEMPLATE}/label/a"), "Value": true}, {"Key": "empty", "Value": null}]);
    let web = Web::new().set("Instances", Value::Null).set("CreatedTime", json!(1.6e9)).set("Tags", tags);
    let web = web.with(json!({"LaunchConfigurations": null, "NextToken": null}));
    assert_eq!(web.inventory(), Web::new().tag(&format!("{TEMPLATE}/label/a"), "true").inventory());
}

#[test]
fn sizes_in_quotes_are_numbers() {
    let sized = |size: Value| {
        let web = Web::new().launching("BlockDeviceMappings", json!([{"Ebs": {"VolumeSize": size}}]));
        web.set("MinSize", size.clone()).set("MaxSize", size.clone()).set("DesiredCapacity", size)
    };
    assert_eq!(sized(json!("30")).inventory(), sized(json!(30)).inventory());
    assert_eq!(sized(json!("30")).get().max, 30);
}

#[test]
fn other_documents_are_passed_over() {
    for document in [
        json!(null),
        json!([]),
        json!({"apiVersion": "apps/v1", "kind": "Deployment"}),
        json!({"AvailabilityZones": ["us-east-1a"], "InstanceTypes": "m5.large", "nodegroup": "workers"}),
        json!([{"InstanceId": "i-1", "AutoScalingGroupName": "web", "LaunchConfigurationName": "v1"}]),
    ] {
        assert_eq!(Documents::default().add(&document), Ok(false), "{document}");
    }
}

#[test]
fn one_unreadable_group_is_a_finding_and_the_rest_is_read() {
    for (field, value, cause) in [
        ("MaxSize", json!("ten"), "MaxSize: invalid type"),
        ("MaxSize", Value::Null, "no MaxSize"),
        ("MinSize", json!(11), "above MaxSize"),
        ("DesiredCapacity", json!(-1), "DesiredCapacity: invalid value"),
        ("Tags", json!([{"Key": "a", "Value": []}]), "Tags[0].Value"),
        ("AutoScalingGroupName", Value::Null, "no AutoScalingGroupName"),
    ] {
        let odd = Web::new().set("AutoScalingGroupName", json!("odd")).set(field, value).group;
        let web = Web::new().with(json!({"AutoScalingGroups": [odd]}));
        assert!(web.finding("unreadable").message.contains(cause), "{cause}");
        assert_eq!(web.inventory().groups, Web::new().inventory().groups);
    }
}

#[test]
fn any_other_fault_names_the_object_and_the_cause() {
    let error = |document: Value| Documents::default().add(&document).unwrap_err().to_string();
    assert_eq!(error(json!({"AutoScalingGroups": "none"})), "AutoScalingGroups: expected a list");
    assert_eq!(error(json!({"AutoScalingGroups": [7]})), "an entry of AutoScalingGroups: expected an object");
    let bad_size = version("lt-1", 1, true, json!({"BlockDeviceMappings": [{"Ebs": {"VolumeSize": "big"}}]}));
    assert!(
        error(bad_size)
            .starts_with("launch template \"web\": LaunchTemplateData.BlockDeviceMappings[0].Ebs.VolumeSize")
    );
}

#[test]
fn a_list_without_its_last_page_is_a_finding() {
    let first = json!({"AutoScalingGroups": [], "NextToken": "more"});
    let last = json!({"AutoScalingGroups": []});
    assert_eq!(codes(&read(std::slice::from_ref(&first), &Selection::default())), ["list-incomplete"]);
    assert_eq!(read(&[first, last], &Selection::default()).findings, []);
    let mut cut = version("lt-2", 9, false, json!({}));
    cut["NextToken"] = json!("more");
    assert!(Web::new().with(cut).finding("list-incomplete").message.contains("lt-2"));
}

#[test]
fn of_two_copies_the_newer_wins_and_a_tie_is_a_finding() {
    let copy = |time: &str, max: u32| Web::new().set("CreatedTime", json!(time)).set("MaxSize", json!(max));
    let old = "2025-01-01T05:00:00+05:00";
    let new = "2025-01-01T01:00:00Z";
    assert_eq!(copy(old, 9).with(copy(new, 3).group).get().max, 3);
    assert_eq!(copy(new, 3).with(copy(old, 9).group).get().max, 3);
    assert_eq!(copy(new, 3).with(copy(new, 3).group).inventory().findings, []);
    copy(new, 3).with(copy(new, 9).group).finding("group-repeated");
}

#[test]
fn named_and_discovered_groups_are_both_managed() {
    let group = |name: &str, team: &str| {
        Web::new().set("AutoScalingGroupName", json!(name)).tag("on", "false").tag("team", team).group
    };
    let documents = Web::new().with(json!([group("a", "ml"), group("b", "data")])).documents();
    let managed = |selection: Selection| {
        read(&documents, &selection)
            .groups
            .iter()
            .map(|it| format!("{} {}-{}", it.name, it.min, it.max))
            .collect::<Vec<_>>()
    };
    let on = || Selection::default().discovery("asg:tag=on").unwrap();
    assert_eq!(managed(on()), ["a 0-10", "b 0-10"]);
    assert_eq!(managed(on().discovery("asg:tag=team=ml").unwrap().nodes("1:4:web").unwrap()), ["a 0-10", "web 1-4"]);
    let odd = Selection::default().nodes("0:1:gone").unwrap().nodes("0:11:web").unwrap();
    assert_eq!(codes(&read(&documents, &odd)), ["group-missing", "limits-differ"]);
}

#[test]
fn bad_selections_say_what_is_wrong() {
    for spec in ["web", "1:2", "a:2:web", "-1:2:web", "3:2:web", "1:2:"] {
        assert!(Selection::default().nodes(spec).unwrap_err().to_string().contains("MIN:MAX:NAME"));
    }
    for spec in ["", "mig:name=a", "asg:tag=", "asg:tag=a,,b", "asg:tag==b"] {
        assert!(Selection::default().discovery(spec).unwrap_err().to_string().contains("asg:tag="));
    }
}

#[test]
fn a_whole_number_may_have_a_point_or_quotes() {
    let read_with = |number: &dyn Fn(u32) -> Value| {
        let disk = json!([{"DeviceName": "/dev/xvda", "Ebs": {"VolumeSize": number(50)}}]);
        let web = Web::new()
            .set("MinSize", number(1))
            .set("MaxSize", number(10))
            .set("DesiredCapacity", number(2))
            .set("LaunchTemplate", json!({"LaunchTemplateId": "lt-1", "Version": number(1)}))
            .launching("BlockDeviceMappings", disk)
            .launching("CpuOptions", json!({"CoreCount": number(1), "ThreadsPerCore": number(1)}))
            .managed(json!({"diskSize": number(50), "scalingConfig": {"minSize": number(1), "maxSize": number(10)}}));
        let mut documents = web.documents();
        documents[1]["LaunchTemplateVersions"][0]["VersionNumber"] = number(1);
        read(&documents, &Selection::default())
    };
    let plain = read_with(&|number| json!(number));
    assert!(plain.findings.is_empty() && plain.groups[0].machines[0].capacity["cpu"] == 1000, "{plain:?}");
    assert_eq!(read_with(&|number| json!(f64::from(number))), plain);
    assert_eq!(read_with(&|number| json!(number.to_string())), plain);
    assert_eq!(codes(&Web::new().set("MaxSize", json!(10.5)).inventory()), ["unreadable"]);
}
