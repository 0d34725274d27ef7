use std::time::SystemTime;

use base64::prelude::{BASE64_STANDARD, Engine};
use nodecast_aws::{AwsOptions, AwsProvider, Documents, Selection};
use nodecast_core::{CloudProvider, Group, Inventory, ProviderErrorKind, Severity};
use serde_json::json;

use crate::mock::{Fault, isolate};

const LIST: &str = "DescribeAutoScalingGroups";
const TEMPLATES: &str = "DescribeLaunchTemplateVersions";
const NODE_GROUP: &str = "DescribeNodegroup";
const TYPES: &str = "DescribeInstanceTypes";
const MATCHES: &str = "GetInstanceTypesFromInstanceRequirements";
const ACTIVITIES: &str = "DescribeScalingActivities";

async fn first(provider: &AwsProvider) -> Group {
    provider.inventory().await.unwrap().groups.remove(0)
}

fn types(group: &Group) -> Vec<&str> {
    group.machines.iter().map(|machine| machine.instance_type.as_str()).collect()
}

fn codes(inventory: &Inventory) -> Vec<&str> {
    inventory.findings.iter().map(|finding| finding.code.as_str()).collect()
}

#[test]
fn replies_and_files_give_the_same_inventory() {
    isolate(async |aws| {
        let user_data =
            BASE64_STANDARD.encode("#!/bin/sh\n/etc/eks/bootstrap.sh a --kubelet-extra-args --node-labels=a=1");
        aws.add_group("mixed", 1);
        aws.add_version(
            "mixed",
            2,
            json!({
                "UserData": user_data, "CpuOptions": {"CoreCount": 2, "ThreadsPerCore": 1},
                "BlockDeviceMappings": [{"DeviceName": "/dev/xvda", "Ebs": {"VolumeSize": 64}}],
                "NetworkInterfaces": [{"InterfaceType": "efa"}],
            }),
        );
        let overrides = json!([
            {"InstanceType": "z9.large", "WeightedCapacity": "2"},
            {"InstanceType": "z8.large", "LaunchTemplateSpecification": {"LaunchTemplateName": "old"}},
        ]);
        aws.mix(overrides);
        aws.set("SuspendedProcesses", json!([{"ProcessName": "Launch"}]));
        aws.account().groups[0]["Instances"][0]["ProtectedFromScaleIn"] = json!(true);
        aws.manage(json!({
            "status": "UPDATING", "capacityType": "SPOT", "amiType": "AL2_x86_64", "labels": {"b": "2"},
            "taints": [{"key": "t", "effect": "NO_EXECUTE"}],
            "tags": {"k8s.io/cluster-autoscaler/node-template/resources/pods": "9"},
        }));
        aws.add_group("old", 0);
        let mut files = Documents::default();
        {
            let account = &mut *aws.account();
            account.page_size = 1;
            account.groups[1]["LaunchTemplate"].take();
            account.groups[1]["LaunchConfigurationName"] = json!("v1");
            account.configurations = ["v0", "v1"]
                .map(|name| json!({"LaunchConfigurationName": name, "InstanceType": "c5.large", "UserData": user_data}))
                .into();
            let size = |name| {
                json!({
                    "InstanceType": name, "VCpuInfo": {"DefaultVCpus": 4}, "MemoryInfo": {"SizeInMiB": 65536},
                    "ProcessorInfo": {"SupportedArchitectures": ["arm64"]},
                    "EbsInfo": {"MaximumEbsAttachments": 32, "AttachmentLimitType": "dedicated"},
                    "NetworkInfo": {
                        "MaximumNetworkInterfaces": 8, "Ipv4AddressesPerInterface": 5,
                        "EfaInfo": {"MaximumEfaInterfaces": 1},
                        "NetworkCards": [{"NetworkCardIndex": 0, "MaximumNetworkInterfaces": 2}],
                    },
                })
            };
            account.types = vec![size("z8.large"), size("z9.large")];
            account.types[0]["GpuInfo"] =
                json!({"Gpus": [{"Manufacturer": "NVIDIA", "Count": 0, "LogicalGpuCount": 1}]});
            account.types[1]["NeuronInfo"] = json!({"NeuronDevices": [{"Count": 2, "CoreInfo": {"Count": 4}}]});
            files
                .add(&json!([
                    account.groups,
                    account.versions,
                    account.configurations,
                    account.node_groups,
                    account.types
                ]))
                .unwrap();
        }
        let before = SystemTime::now();
        let mut live = aws.provider().await.inventory().await.unwrap();
        assert!(live.read_at.take().unwrap() >= before);
        assert_eq!(live.groups.iter().map(types).collect::<Vec<_>>(), [vec!["z8.large", "z9.large"], vec!["c5.large"]]);
        assert_eq!(live, files.inventory(&Selection::default()));
    });
}

#[test]
fn discovery_is_filtered_by_the_server_and_again_here() {
    isolate(async |aws| {
        ["found", "misspelt", "named", "other"].into_iter().for_each(|name| aws.add_group(name, 0));
        for (index, key) in
            ["k8s.io/cluster-autoscaler/enabled", "k8s.io/cluster_autoscaler/enabled"].into_iter().enumerate()
        {
            aws.account().groups[index]["Tags"] =
                json!([{"Key": key, "Value": "true"}, {"Key": "team", "Value": "ml"}]);
        }
        let selection = Selection::default().discovery("asg:tag=k8s.io/cluster-autoscaler/enabled,team=ml").unwrap();
        let options = AwsOptions::default().selection(selection.nodes("1:3:named").unwrap());
        let inventory = aws.connect(options.clone()).await.inventory().await.unwrap();
        assert!(inventory.groups.iter().map(|group| (&*group.name, group.max)).eq([("found", 10), ("named", 3)]));
        let call = &aws.calls(LIST)[0];
        assert_eq!([&call["Filters.member.1.Name"], &call["Filters.member.2.Name"]], ["tag-key", "tag:team"]);
        assert_eq!(call["Filters.member.2.Values.member.1"], "ml");
        assert_eq!(aws.calls(TEMPLATES).len(), 2);

        let all = aws.connect(options.list_all_groups(true)).await.inventory().await.unwrap();
        assert!(!aws.calls(LIST).pop().unwrap().contains_key("Filters.member.1.Name"));
        assert_eq!((&all.groups, codes(&all)), (&inventory.groups, vec!["tag-misspelt"]));
    });
}

#[test]
fn many_groups_take_few_calls() {
    isolate(async |aws| {
        let mut selection = Selection::default().nodes("0:1:gone").unwrap();
        for name in (0..60).map(|index| format!("g{index}")) {
            aws.add_group(&name, 0);
            selection = selection.nodes(&format!("0:10:{name}")).unwrap();
        }
        aws.account().page_size = 25;
        aws.account().versions.pop();
        let inventory = aws.connect(AwsOptions::default().selection(selection)).await.inventory().await.unwrap();
        assert_eq!(inventory.groups.iter().filter(|group| types(group) == ["m5.large"]).count(), 59);
        assert_eq!(codes(&inventory), ["group-missing", "launch-template-missing"]);
        assert_eq!(inventory.findings[1].severity, Severity::Error);
        assert_eq!([LIST, TEMPLATES, TYPES, ACTIVITIES].map(|action| aws.calls(action).len()), [3, 4, 1, 0]);
    });
}

#[test]
fn what_cannot_change_is_read_once_and_the_rest_each_time() {
    isolate(async |aws| {
        aws.add_group("floating", 0);
        aws.add_group("pinned", 0);
        aws.account().groups[1]["LaunchTemplate"]["Version"] = json!("1");
        aws.account().images = vec![json!({"ImageId": "ami-1", "Architecture": "x86_64"})];
        aws.account().types = vec![json!({"InstanceType": "m5.large"})];
        aws.manage(json!({}));
        let provider = aws.provider().await;
        let before = first(&provider).await;
        aws.add_version("floating", 2, json!({"InstanceType": "m5.large", "ImageId": "ami-1"}));
        let after = first(&provider).await;
        assert_ne!(after.fingerprint, before.fingerprint);
        assert_eq!(
            [TEMPLATES, NODE_GROUP, TYPES, "DescribeImages"].map(|action| aws.calls(action).len()),
            [3, 2, 1, 1]
        );
        assert_eq!(aws.calls(TYPES)[0]["Filter.1.Value.1"], "m5.large");
    });
}

#[test]
fn many_node_groups_are_not_asked_about_at_every_read() {
    isolate(async |aws| {
        for index in 0..10 {
            aws.add_group(&format!("g{index}"), 0);
            aws.account().groups[index]["Tags"] =
                json!([{"Key": "eks:cluster-name", "Value": "prod"}, {"Key": "eks:nodegroup-name", "Value": index}]);
        }
        let provider = aws.provider().await;
        assert_eq!(first(&provider).await, first(&provider).await);
        assert_eq!(aws.calls(NODE_GROUP).len(), 10);
    });
}

#[test]
fn the_static_list_asks_about_no_type() {
    isolate(async |aws| {
        aws.add_group("web", 1);
        let group = first(&aws.connect(AwsOptions::default().static_instance_list(true)).await).await;
        assert_eq!((group.machines[0].capacity["cpu"], aws.calls(TYPES).len()), (2000, 0));
    });
}

#[test]
fn an_image_tells_the_system_and_the_default_disk() {
    isolate(async |aws| {
        aws.add_group("web", 0);
        aws.account().images.push(json!({
            "ImageId": "ami-1", "Name": "Windows_Server-2022-English-Core-2025.01.01", "Platform": "windows",
            "RootDeviceName": "/dev/sda1", "RootDeviceType": "ebs",
            "blockDeviceMapping": [{"DeviceName": "/dev/sda1", "Ebs": {"VolumeSize": 70}}],
        }));
        let group = first(&aws.provider().await).await;
        assert_eq!(group.evidence[0].labels["node.kubernetes.io/windows-build"], "10.0.20348");
        assert_eq!(group.machines[0].capacity["ephemeral-storage"], 70 << 30);
    });
}

#[test]
fn an_image_that_boots_from_ebs_says_which_of_its_volumes_is_the_root() {
    isolate(async |aws| {
        aws.add_group("web", 0);
        for (root_type, root_gib) in [("ebs", 8), ("instance-store", 200)] {
            aws.account().images = vec![json!({
                "ImageId": "ami-1", "RootDeviceName": "/dev/sda1", "RootDeviceType": root_type,
                "blockDeviceMapping": [
                    {"DeviceName": "/dev/sda1", "Ebs": {"VolumeSize": 8}},
                    {"DeviceName": "/dev/xvda", "Ebs": {"VolumeSize": 200}},
                ],
            })];
            let bytes = first(&aws.provider().await).await.machines[0].capacity["ephemeral-storage"];
            assert_eq!(bytes >> 30, root_gib - 1, "{root_type}");
        }
    });
}

#[test]
fn attributes_are_expanded_by_aws_or_else_by_the_catalog() {
    isolate(async |aws| {
        aws.add_group("web", 0);
        let requirements = json!({
            "VCpuCount": {"Min": 4, "Max": 4}, "MemoryMiB": {"Min": 16384},
            "AllowedInstanceTypes": ["m6*"], "LocalStorage": "required",
        });
        aws.mix(json!([{"InstanceRequirements": requirements}]));
        aws.account().images.push(json!({"ImageId": "ami-1", "Architecture": "arm64"}));
        aws.account().matches = vec![json!({"InstanceType": "m6g.xlarge"}), json!({"InstanceType": "m7g.xlarge"})];
        aws.account().page_size = 1;
        aws.fail(MATCHES, Fault::Error(403, "UnauthorizedOperation"));
        let provider = aws.provider().await;
        assert_eq!(types(&first(&provider).await), ["m6gd.xlarge"]);
        for _ in 0..2 {
            assert_eq!(types(&first(&provider).await), ["m6g.xlarge", "m7g.xlarge"]);
        }
        let calls = aws.calls(MATCHES);
        let sent =
            ["ArchitectureType.1", "InstanceRequirements.MemoryMiB.Min", "InstanceRequirements.AllowedInstanceType.1"];
        assert_eq!((calls.len(), sent.map(|key| &*calls[1][key])), (3, ["arm64", "16384", "m6*"]));
    });
}

#[test]
fn a_denied_call_costs_one_source_and_is_a_finding() {
    isolate(async |aws| {
        aws.add_group("web", 1);
        aws.set("DesiredCapacity", json!(2));
        aws.manage(json!({}));
        for (action, code) in [
            (TEMPLATES, "UnauthorizedOperation"),
            (TYPES, "UnauthorizedOperation"),
            (NODE_GROUP, "AccessDeniedException"),
            (ACTIVITIES, "AccessDenied"),
        ] {
            aws.fail(action, Fault::Error(403, code));
        }
        let provider = aws.provider().await;
        let inventory = provider.inventory().await.unwrap();
        assert_eq!(codes(&inventory), ["permission-denied"; 4]);
        assert_eq!((types(&inventory.groups[0]), &*inventory.groups[0].fingerprint), (vec!["m5.large"], ""));
        assert_eq!(provider.inventory().await.unwrap().findings, [], "a right that is granted takes effect at once");
    });
}

#[test]
fn a_failed_optional_call_keeps_the_last_answer_or_fails_the_read() {
    isolate(async |aws| {
        aws.add_group("web", 0);
        aws.manage(json!({"labels": {"a": "1"}}));
        let provider = aws.provider().await;
        aws.fail(TEMPLATES, Fault::Error(503, "RequestLimitExceeded"));
        assert_eq!(provider.inventory().await.unwrap_err().kind(), ProviderErrorKind::Throttled);
        let known = first(&provider).await;
        for fault in [
            Fault::Error(429, "TooManyRequestsException"),
            Fault::Error(500, "InternalError"),
            Fault::Error(403, "ExpiredToken"),
        ] {
            aws.fail(TEMPLATES, fault);
            aws.fail(NODE_GROUP, fault);
            assert_eq!(first(&provider).await, known);
        }
    });
}

#[test]
fn a_service_that_stays_down_does_not_stop_scaling_for_ever() {
    isolate(async |aws| {
        aws.add_group("web", 0);
        aws.manage(json!({}));
        (0..4).for_each(|_| aws.fail(NODE_GROUP, Fault::Error(500, "ServerException")));
        let provider = aws.provider().await;
        for _ in 0..3 {
            assert_eq!(provider.inventory().await.unwrap_err().kind(), ProviderErrorKind::Uncertain);
        }
        let inventory = provider.inventory().await.unwrap();
        assert_eq!((codes(&inventory), &*inventory.groups[0].fingerprint), (vec!["call-failing"], ""));
        aws.account().node_groups.clear();
        assert_eq!(codes(&provider.inventory().await.unwrap()), ["node-group-missing"]);
    });
}

#[test]
fn an_image_that_was_not_found_is_asked_about_again() {
    isolate(async |aws| {
        aws.add_group("web", 0);
        let provider = aws.provider().await;
        assert_eq!(first(&provider).await.evidence[0].labels["kubernetes.io/os"], "linux");
        aws.account().images = vec![json!({"ImageId": "ami-1", "Platform": "windows"})];
        assert_eq!(first(&provider).await.evidence[0].labels["kubernetes.io/os"], "windows");
    });
}

#[test]
fn an_eks_endpoint_that_hangs_is_a_finding_and_later_reads_do_not_wait_for_it() {
    isolate(async |aws| {
        aws.add_group("web", 0);
        aws.manage(json!({}));
        (0..9).for_each(|_| aws.fail(NODE_GROUP, Fault::Hang));
        let provider = aws.provider().await;
        for _ in 0..4 {
            assert_eq!(codes(&provider.inventory().await.unwrap()), ["call-failing"]);
        }
        aws.called(NODE_GROUP, 2).await;
        assert_eq!(aws.calls(NODE_GROUP).len(), 2, "the first read's call, and one in the background");
    });
}

#[test]
fn node_groups_are_read_again_once_eks_answers() {
    isolate(async |aws| {
        aws.add_group("web", 0);
        aws.manage(json!({}));
        aws.fail(NODE_GROUP, Fault::Hang);
        let provider = aws.provider().await;
        assert_eq!(codes(&provider.inventory().await.unwrap()), ["call-failing"]);
        while !provider.inventory().await.unwrap().findings.is_empty() {}
        assert_ne!(first(&provider).await.fingerprint, "");
    });
}
