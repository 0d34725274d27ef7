//! Auto Scaling groups and their nodes. Each pool has one group in each of three zones.

use serde_json::{Value, json};

use crate::objects::{EBS, EBS_ZONE, HOSTNAME, STARTED, ZONE};

pub(crate) const ZONES: [&str; 3] = ["us-east-1a", "us-east-1b", "us-east-1c"];
const ZONE_IDS: [&str; 3] = ["use1-az4", "use1-az6", "use1-az1"];
/// With their memory in GiB. Each has eight cores and takes 58 pods.
const TYPES: [(&str, u64); 4] = [("m5.2xlarge", 32), ("c5.2xlarge", 16), ("r5.2xlarge", 64), ("m6i.2xlarge", 32)];

pub(crate) struct Group {
    pub(crate) index: usize,
    pub(crate) hosts: Vec<Host>,
}

#[derive(Clone, Copy)]
pub(crate) struct Host {
    pub(crate) serial: usize,
    pub(crate) zone: &'static str,
}

impl Host {
    pub(crate) fn name(self) -> String {
        format!("ip-10-0-{}-{}.ec2.internal", self.serial / 250, self.serial % 250 + 1)
    }

    fn instance_id(self) -> String {
        format!("i-{:017x}", self.serial)
    }

    pub(crate) fn csi_node(self) -> Value {
        let driver = json!({
            "name": EBS, "nodeID": self.instance_id(), "topologyKeys": [EBS_ZONE, ZONE], "allocatable": {"count": 25},
        });
        json!({
            "apiVersion": "storage.k8s.io/v1", "kind": "CSINode",
            "metadata": {"name": self.name()}, "spec": {"drivers": [driver]},
        })
    }
}

impl Group {
    /// Nodes are dealt out in turn to all but the last two pools, which stay empty.
    pub(crate) fn all(groups: usize, nodes: usize) -> Vec<Self> {
        let filled = groups - 2 * ZONES.len();
        let hosts = |index: usize| {
            let serials = (index..nodes).step_by(filled).filter(|_| index < filled);
            serials.map(|serial| Host { serial, zone: ZONES[index % ZONES.len()] }).collect()
        };
        (0..groups).map(|index| Self { index, hosts: hosts(index) }).collect()
    }

    pub(crate) fn pool(&self) -> String {
        format!("pool{}", self.index / ZONES.len())
    }

    fn instance_type(&self) -> (&'static str, u64) {
        TYPES[self.index / ZONES.len() % TYPES.len()]
    }

    fn launch_template_id(&self) -> String {
        format!("lt-{:017x}", self.index)
    }

    /// As `describe-auto-scaling-groups` gives it.
    pub(crate) fn described(&self) -> Value {
        let zone = ZONES[self.index % ZONES.len()];
        let template = json!({"LaunchTemplateId": self.launch_template_id(), "Version": "1"});
        let instance = |host: &Host| {
            json!({
                "InstanceId": host.instance_id(), "InstanceType": self.instance_type().0, "AvailabilityZone": zone,
                "LifecycleState": "InService", "HealthStatus": "Healthy", "LaunchTemplate": template,
            })
        };
        json!({
            "AutoScalingGroupName": format!("{}-{zone}", self.pool()),
            "LaunchTemplate": template,
            "MinSize": 0, "MaxSize": 20_000, "DesiredCapacity": self.hosts.len(),
            "AvailabilityZones": [zone],
            "Instances": self.hosts.iter().map(instance).collect::<Value>(),
            "Tags": [{"Key": "k8s.io/cluster-autoscaler/node-template/label/pool", "Value": self.pool()}],
        })
    }

    /// As `describe-launch-template-versions` gives it.
    pub(crate) fn launch_template(&self) -> Value {
        json!({
            "LaunchTemplateId": self.launch_template_id(), "VersionNumber": 1, "DefaultVersion": true,
            "LaunchTemplateData": {"InstanceType": self.instance_type().0},
        })
    }

    pub(crate) fn node(&self, host: Host) -> Value {
        let (instance_type, gibibytes) = self.instance_type();
        // The kernel keeps a few percent, and a few pages more or less on each boot.
        let kibibytes = (gibibytes << 20) * 955 / 1000 - host.serial as u64 % 3 * 8;
        let resources = |cpu: &str, memory: u64, disk: &str| json!({"cpu": cpu, "memory": format!("{memory}Ki"), "ephemeral-storage": disk, "pods": "58"});
        let labels = json!({
            "pool": self.pool(),
            HOSTNAME: host.name(),
            "kubernetes.io/os": "linux", "beta.kubernetes.io/os": "linux",
            "kubernetes.io/arch": "amd64", "beta.kubernetes.io/arch": "amd64",
            "node.kubernetes.io/instance-type": instance_type, "beta.kubernetes.io/instance-type": instance_type,
            "topology.kubernetes.io/region": "us-east-1", "failure-domain.beta.kubernetes.io/region": "us-east-1",
            ZONE: host.zone, "failure-domain.beta.kubernetes.io/zone": host.zone, EBS_ZONE: host.zone,
            "topology.k8s.aws/zone-id": ZONE_IDS[self.index % ZONES.len()],
        });
        json!({
            "apiVersion": "v1", "kind": "Node",
            "metadata": {"name": host.name(), "labels": labels, "creationTimestamp": STARTED},
            "spec": {"providerID": format!("aws:///{}/{}", host.zone, host.instance_id())},
            "status": {
                "capacity": resources("8", kibibytes, "20893696Ki"),
                "allocatable": resources("7910m", kibibytes - (993 << 10), "18181888409"),
                "conditions": [
                    {"type": "Ready", "status": "True", "lastHeartbeatTime": STARTED, "lastTransitionTime": STARTED},
                ],
            },
        })
    }
}
