//! A made-up Auto Scaling group: what AWS says of it, and apart from that, the node that it really launches.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use nodecast_core::{NodeSpec, Size};
use serde_json::{Value, json};

/// The prefix of the tags that declare a label.
pub(crate) const LABEL_TAG: &str = "k8s.io/cluster-autoscaler/node-template/label/";

pub(crate) type Pairs = BTreeMap<String, String>;

pub(crate) fn pair(key: impl Into<String>, value: &str) -> Pairs {
    Pairs::from([(key.into(), value.to_owned())])
}

#[derive(Clone, Default)]
pub(crate) struct Asg {
    pub(crate) name: String,
    /// The last letter of a zone in us-east-1.
    pub(crate) zone: char,
    /// An m5.xlarge instead of an m5.large.
    pub(crate) is_double: bool,
    pub(crate) min: u32,
    pub(crate) size: u32,
    pub(crate) tags: Pairs,
    /// Labels that user data gives the kubelet.
    pub(crate) user_data_labels: Pairs,
    /// Labels that the image adds, which no API shows.
    pub(crate) image_labels: Pairs,
    /// Makes it an EKS managed node group with these labels.
    pub(crate) managed_labels: Option<Pairs>,
}

impl Asg {
    pub(crate) fn new(name: &str, zone: char) -> Self {
        Self { name: name.to_owned(), zone, ..Self::default() }
    }

    fn instance_type(&self) -> &'static str {
        if self.is_double { "m5.xlarge" } else { "m5.large" }
    }

    /// The output of `describe-auto-scaling-groups`, `describe-launch-template-versions` and `describe-nodegroup`.
    pub(crate) fn documents(&self) -> Vec<Value> {
        let name = &self.name;
        let template = format!("lt-{}", self.name);
        let mut tags = self.tags.clone();
        let mut documents = Vec::new();
        if let Some(labels) = &self.managed_labels {
            tags.extend(pair("eks:cluster-name", "demo").into_iter().chain(pair("eks:nodegroup-name", name)));
            documents.push(json!({"nodegroup": {
                "nodegroupName": name, "clusterName": "demo", "capacityType": "ON_DEMAND", "labels": labels,
                "amiType": "AL2023_x86_64_STANDARD", "launchTemplate": {"id": template, "version": "1"},
                "resources": {"autoScalingGroups": [{"name": name}]},
            }}));
        }
        let mut launch = json!({"InstanceType": self.instance_type(), "ImageId": "ami-1"});
        if !self.user_data_labels.is_empty() {
            let labels: Vec<String> =
                self.user_data_labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
            let script = format!(
                "#!/bin/bash\n/etc/eks/bootstrap.sh demo --kubelet-extra-args '--node-labels={}'\n",
                labels.join(",")
            );
            launch["UserData"] = BASE64_STANDARD.encode(script).into();
        }
        documents.push(json!({"LaunchTemplateVersions": [
            {"LaunchTemplateId": template, "VersionNumber": 1, "DefaultVersion": true, "LaunchTemplateData": launch},
        ]}));
        documents.push(json!({"AutoScalingGroups": [{
            "AutoScalingGroupName": name, "MinSize": self.min, "MaxSize": 10, "DesiredCapacity": self.size,
            "AvailabilityZones": [format!("us-east-1{}", self.zone)], "Instances": [],
            "LaunchTemplate": {"LaunchTemplateId": template, "Version": "$Latest"},
            "Tags": Vec::from_iter(tags.iter().map(|(key, value)| json!({"Key": key, "Value": value}))),
        }]}));
        documents
    }

    /// Tags have no part in it: they declare a label, and do not set one.
    pub(crate) fn true_node(&self) -> NodeSpec {
        let (cpu, memory_kib, pods, reserved_cpu) =
            if self.is_double { (4000, 16_069_016, 58, 80) } else { (2000, 7_931_184, 29, 70) };
        let mut node = NodeSpec::new(Size::new(cpu, memory_kib << 10))
            .resource("pods", pods)
            .resource("ephemeral-storage", 20_959_212 << 10)
            .label("topology.k8s.aws/zone-id", format!("use1-az{}", u32::from(self.zone) % 32));
        node.allocatable.extend([
            ("cpu".to_owned(), cpu - reserved_cpu),
            ("memory".to_owned(), (memory_kib << 10) - ((355 + 11 * pods) << 20)),
            ("ephemeral-storage".to_owned(), 18_242_267_924),
        ]);
        for (keys, value) in [
            (["kubernetes.io/os", "beta.kubernetes.io/os"], "linux"),
            (["kubernetes.io/arch", "beta.kubernetes.io/arch"], "amd64"),
            (["node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type"], self.instance_type()),
            (["topology.kubernetes.io/region", "failure-domain.beta.kubernetes.io/region"], "us-east-1"),
            (["topology.ebs.csi.aws.com/zone", "failure-domain.beta.kubernetes.io/zone"], "{zone}"),
        ] {
            node = node.label(keys[0], value).label(keys[1], value);
        }
        if let Some(labels) = &self.managed_labels {
            node = node
                .label("eks.amazonaws.com/nodegroup", &self.name)
                .label("eks.amazonaws.com/nodegroup-image", "ami-1")
                .label("eks.amazonaws.com/capacityType", "ON_DEMAND")
                .label("eks.amazonaws.com/sourceLaunchTemplateId", format!("lt-{}", self.name))
                .label("eks.amazonaws.com/sourceLaunchTemplateVersion", "1");
            node.labels.extend(labels.clone());
        }
        node.labels.extend(self.user_data_labels.clone().into_iter().chain(self.image_labels.clone()));
        node
    }
}
