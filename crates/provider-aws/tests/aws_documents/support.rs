//! One group, `web`, with a launch template that tests vary.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::write::GzEncoder;
use nodecast_aws::{Documents, Selection};
use nodecast_core::{Evidence, Finding, Group, Inventory, Machine, Source};
use serde_json::{Value, json};

pub(crate) const TEMPLATE: &str = "k8s.io/cluster-autoscaler/node-template";
pub(crate) const MIB: i64 = 1 << 20;
pub(crate) const GIB: i64 = 1 << 30;

#[derive(Clone)]
pub(crate) struct Web {
    pub group: Value,
    pub data: Value,
    pub others: Vec<Value>,
}

impl Web {
    pub(crate) fn new() -> Self {
        let group = json!({
            "AutoScalingGroupName": "web", "MinSize": 0, "MaxSize": 10, "DesiredCapacity": 0, "Tags": [],
            "AvailabilityZones": ["us-east-1a"],
            "LaunchTemplate": {"LaunchTemplateId": "lt-1", "LaunchTemplateName": "web", "Version": "$Latest"},
        });
        Self { group, data: json!({"InstanceType": "m5.large"}), others: Vec::new() }
    }

    pub(crate) fn set(mut self, field: &str, value: Value) -> Self {
        self.group[field] = value;
        self
    }

    pub(crate) fn launching(mut self, field: &str, value: Value) -> Self {
        self.data[field] = value;
        self
    }

    pub(crate) fn of_type(self, name: &str) -> Self {
        self.launching("InstanceType", json!(name))
    }

    pub(crate) fn booting(self, user_data: impl AsRef<[u8]>) -> Self {
        self.launching("UserData", json!(base64(user_data)))
    }

    pub(crate) fn tag(mut self, key: &str, value: &str) -> Self {
        self.group["Tags"].as_array_mut().unwrap().push(json!({"Key": key, "Value": value}));
        self
    }

    pub(crate) fn overriding(self, overrides: Value) -> Self {
        let template = json!({"LaunchTemplateSpecification": self.group["LaunchTemplate"], "Overrides": overrides});
        self.set("LaunchTemplate", Value::Null).set("MixedInstancesPolicy", json!({"LaunchTemplate": template}))
    }

    /// Puts it in the managed node group `workers`, which has these fields.
    pub(crate) fn managed(self, mut fields: Value) -> Self {
        fields["nodegroupName"] = json!("workers");
        fields["clusterName"] = json!("prod");
        self.tag("eks:cluster-name", "prod").tag("eks:nodegroup-name", "workers").with(json!({"nodegroup": fields}))
    }

    pub(crate) fn with(mut self, document: Value) -> Self {
        self.others.push(document);
        self
    }

    pub(crate) fn documents(&self) -> Vec<Value> {
        let own = [json!({"AutoScalingGroups": [self.group]}), version("lt-1", 1, true, self.data.clone())];
        own.into_iter().chain(self.others.clone()).collect()
    }

    pub(crate) fn inventory(&self) -> Inventory {
        read(&self.documents(), &Selection::default())
    }

    pub(crate) fn get(&self) -> Group {
        self.inventory().groups.remove(0)
    }

    pub(crate) fn machine(&self) -> Machine {
        self.get().machines.remove(0)
    }

    pub(crate) fn allocatable(&self, resource: &str) -> i64 {
        allocatable(&self.machine(), resource)
    }

    pub(crate) fn evidence(&self, source: Source) -> Evidence {
        self.get().evidence.into_iter().find(|evidence| evidence.source == source).unwrap()
    }

    /// Its one finding, which has this code.
    #[track_caller]
    pub(crate) fn finding(&self, code: &str) -> Finding {
        let mut inventory = self.inventory();
        assert_eq!(codes(&inventory), [code], "{:#?}", inventory.findings);
        inventory.findings.remove(0)
    }
}

pub(crate) fn version(id: &str, number: u32, is_default: bool, data: Value) -> Value {
    let name = if id == "lt-1" { "web" } else { id };
    json!({"LaunchTemplateVersions": [{
        "LaunchTemplateId": id, "LaunchTemplateName": name, "VersionNumber": number, "DefaultVersion": is_default,
        "LaunchTemplateData": data,
    }]})
}

/// Block device mappings, by device and size in GiB.
pub(crate) fn disks(sizes: &[(&str, u32)]) -> Value {
    sizes.iter().map(|(device, gib)| json!({"DeviceName": device, "Ebs": {"VolumeSize": gib}})).collect()
}

pub(crate) fn instance(id: &str, kind: &str, version: &str, state: &str) -> Value {
    json!({
        "InstanceId": id, "InstanceType": kind, "AvailabilityZone": "us-east-1a", "LifecycleState": state,
        "LaunchTemplate": {"LaunchTemplateId": "lt-1", "Version": version},
    })
}

pub(crate) fn read(documents: &[Value], selection: &Selection) -> Inventory {
    let mut all = Documents::default();
    for document in documents {
        assert_eq!(all.add(document), Ok(true), "{document}");
    }
    all.inventory(selection)
}

pub(crate) fn codes(inventory: &Inventory) -> Vec<&str> {
    inventory.findings.iter().map(|finding| finding.code.as_str()).collect()
}

pub(crate) fn types(group: &Group) -> Vec<&str> {
    group.machines.iter().map(|machine| machine.instance_type.as_str()).collect()
}

pub(crate) fn allocatable(machine: &Machine, resource: &str) -> i64 {
    machine.capacity[resource] - machine.reserved.get(resource).unwrap_or(&0)
}

/// Labels, then unknown labels, then taints, and `...` unless that is all.
pub(crate) fn summary(evidence: &Evidence) -> String {
    let labels = evidence.labels.iter().map(|(key, value)| format!("{key}={value}"));
    let unknown = evidence.unknown_labels.iter().map(|key| format!("{key}=?"));
    let taints = evidence.taints.iter().map(ToString::to_string);
    labels
        .chain(unknown)
        .chain(taints)
        .chain((!evidence.complete).then(|| "...".to_owned()))
        .collect::<Vec<_>>()
        .join(" ")
}

/// What this user data gives, as a [`summary`].
pub(crate) fn boots(user_data: impl AsRef<[u8]>) -> String {
    summary(&Web::new().booting(user_data).evidence(Source::UserData))
}

pub(crate) fn base64(bytes: impl AsRef<[u8]>) -> String {
    BASE64_STANDARD.encode(bytes)
}

pub(crate) fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// A script that calls bootstrap.sh with these kubelet flags.
pub(crate) fn bootstrap(flags: &str) -> String {
    format!("#!/bin/bash\n/etc/eks/bootstrap.sh prod --kubelet-extra-args '{flags}'\n")
}

/// A `NodeConfig` with this `spec`, written on one line.
pub(crate) fn node_config(spec: &str) -> String {
    format!("apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec: {spec}\n")
}

/// A MIME message of these types and bodies.
pub(crate) fn mime(parts: &[(&str, &str)]) -> String {
    let parts: String = parts.iter().map(|(kind, body)| format!("--//\nContent-Type: {kind}\n\n{body}\n")).collect();
    format!("MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"//\"\n\n{parts}--//--\n")
}
