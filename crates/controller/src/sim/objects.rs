//! Workloads, pods and nodes, and the JSON that the API server gives for them.

use nodecast_core::Kind;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::group::{Launch, Machine, Surprise};
use super::time::Time;

pub(crate) const TO_BE_DELETED: &str = "ToBeDeletedByClusterAutoscaler";
pub(crate) const GPU: &str = "nvidia.com/gpu";
const ZONE: &str = "topology.kubernetes.io/zone";
pub(crate) const CANDIDATE: &str = "DeletionCandidateOfClusterAutoscaler";
pub(crate) const EXCLUDED: &str = "node.kubernetes.io/exclude-from-external-load-balancers";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Owner {
    #[default]
    ReplicaSet,
    /// Its pods come back under the same names.
    StatefulSet,
    DaemonSet,
    /// Mirror pods.
    Node,
    /// Bare pods, one on each node of a [`Surprise::Squatter`].
    Operator,
    Nobody,
}

impl Owner {
    /// The kind of the object that owns the pods, if one does.
    pub(crate) fn kind(self) -> Option<Kind> {
        match self {
            Self::ReplicaSet => Some(Kind::ReplicaSet),
            Self::StatefulSet => Some(Kind::StatefulSet),
            Self::DaemonSet => Some(Kind::DaemonSet),
            Self::Node | Self::Operator | Self::Nobody => None,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Workload {
    pub(crate) name: String,
    pub(crate) owner: Owner,
    pub(crate) replicas: usize,
    /// Millicores.
    pub(crate) cpu: i64,
    /// How much of that admission adds, so that its template does not show it.
    pub(crate) hidden_cpu: i64,
    pub(crate) gpus: i64,
    /// The zone of its volume.
    pub(crate) volume: Option<&'static str>,
    /// Whether it spreads over zones.
    pub(crate) spreads: bool,
    /// The value of the label `team` that it selects.
    pub(crate) team: Option<&'static str>,
    pub(crate) one_per_node: bool,
    pub(crate) tolerates_all: bool,
    /// Whether it has `safe-to-evict: "false"`.
    pub(crate) pinned: bool,
    /// Its budget's `minAvailable`.
    pub(crate) budget: Option<usize>,
    pub(crate) priority: i32,
    /// Its grace period in seconds, all of which it takes.
    pub(crate) grace: u64,
    /// Whether its pods stop at once, and a finalizer then holds them for as long as their node is there.
    pub(crate) gets_stuck: bool,
}

impl Workload {
    pub(crate) fn new(name: &str, replicas: usize, cpu: i64) -> Self {
        Self { name: name.to_owned(), replicas, cpu, grace: 2, ..Self::default() }
    }

    pub(crate) fn is_per_node(&self) -> bool {
        matches!(self.owner, Owner::DaemonSet | Owner::Node)
    }

    pub(crate) fn is_protected(&self) -> bool {
        self.pinned || matches!(self.owner, Owner::Nobody | Owner::Node | Owner::Operator)
    }

    /// Whether its selector and its volume allow a node with this label, in this zone.
    pub(crate) fn suits(&self, team: Option<&str>, zone: &str) -> bool {
        (self.team.is_none() || self.team == team) && self.volume.is_none_or(|own| own == zone)
    }

    /// Its claim and the volume that is bound to that.
    pub(crate) fn volume_json(&self, zone: &str) -> [Value; 2] {
        let mut claim = json!({ "metadata": self.metadata(), "spec": { "volumeName": self.name } });
        claim["metadata"]["annotations"] = json!({ "pv.kubernetes.io/bind-completed": "yes" });
        let in_zone = json!({ "matchExpressions": [{ "key": ZONE, "operator": "In", "values": [zone] }] });
        let spec = json!({ "nodeAffinity": { "required": { "nodeSelectorTerms": [in_zone] } } });
        [claim, json!({ "metadata": { "name": self.name }, "spec": spec })]
    }

    pub(crate) fn owner_json(&self) -> Value {
        let labels = json!({ "app": self.name });
        let template = json!({ "metadata": { "labels": labels }, "spec": self.pod_spec(self.cpu - self.hidden_cpu) });
        let replicas = (self.owner != Owner::DaemonSet).then_some(self.replicas);
        let spec = json!({ "replicas": replicas, "selector": { "matchLabels": labels }, "template": template });
        json!({ "metadata": self.metadata(), "spec": spec })
    }

    pub(crate) fn budget_json(&self, allowed: usize) -> Value {
        let spec = json!({ "minAvailable": self.budget, "selector": { "matchLabels": { "app": self.name } } });
        json!({ "metadata": self.metadata(), "spec": spec, "status": { "disruptionsAllowed": allowed } })
    }

    fn metadata(&self) -> Value {
        json!({ "namespace": "default", "name": self.name, "uid": self.name })
    }

    fn pod_spec(&self, cpu: i64) -> Value {
        let requests = json!({ "cpu": format!("{cpu}m"), GPU: self.gpus.to_string() });
        let container = json!({ "name": "main", "resources": { "requests": requests } });
        let mut spec = json!({ "priority": self.priority, "terminationGracePeriodSeconds": self.grace });
        spec["containers"] = vec![container].into();
        if let Some(team) = self.team {
            spec["nodeSelector"] = json!({ "team": team });
        }
        if self.tolerates_all || self.is_per_node() {
            spec["tolerations"] = json!([{ "operator": "Exists" }]);
        }
        if self.volume.is_some() {
            spec["volumes"] = json!([{ "name": "data", "persistentVolumeClaim": { "claimName": self.name } }]);
        }
        if self.spreads {
            spec["topologySpreadConstraints"] = json!([{
                "topologyKey": ZONE,
                "maxSkew": 1,
                "whenUnsatisfiable": "DoNotSchedule",
                "labelSelector": { "matchLabels": { "app": self.name } },
            }]);
        }
        if self.one_per_node {
            let selector = json!({ "matchLabels": { "app": self.name } });
            let terms = json!([{ "topologyKey": "kubernetes.io/hostname", "labelSelector": selector }]);
            spec["affinity"] =
                json!({ "podAntiAffinity": { "requiredDuringSchedulingIgnoredDuringExecution": terms } });
        }
        spec
    }
}

pub(crate) struct Pod {
    pub(crate) name: String,
    pub(crate) uid: u32,
    /// An index into the world's workloads.
    pub(crate) workload: usize,
    pub(crate) created: Instant,
    /// Its node, and since when.
    pub(crate) bound: Option<(String, Instant)>,
    /// Whether the scheduler has found no node for it.
    pub(crate) marked: bool,
    pub(crate) finished: bool,
    /// When its grace period ends, once it is being deleted.
    pub(crate) deadline: Option<Instant>,
}

impl Pod {
    pub(crate) fn node(&self) -> Option<&str> {
        self.bound.as_ref().map(|(node, _)| node.as_str())
    }

    pub(crate) fn is_live(&self) -> bool {
        self.deadline.is_none() && !self.finished
    }

    pub(crate) fn json(&self, workload: &Workload, time: Time) -> Value {
        let mut pod = json!({ "metadata": {
            "namespace": "default",
            "name": self.name,
            "uid": self.uid.to_string(),
            "creationTimestamp": time.text(self.created),
            "labels": { "app": workload.name },
        }});
        let metadata = &mut pod["metadata"];
        if let Some(kind) = workload.owner.kind() {
            let name = &workload.name;
            metadata["ownerReferences"] =
                json!([{ "apiVersion": "apps/v1", "kind": kind, "name": name, "uid": name, "controller": true }]);
        }
        if workload.owner == Owner::Node {
            metadata["annotations"]["kubernetes.io/config.mirror"] = "hash".into();
        }
        if workload.pinned {
            metadata["annotations"]["cluster-autoscaler.kubernetes.io/safe-to-evict"] = "false".into();
        }
        if let Some(deadline) = self.deadline {
            metadata["deletionTimestamp"] = time.text(deadline).into();
        }
        pod["spec"] = workload.pod_spec(workload.cpu);
        pod["status"] = match self.node() {
            Some(node) => {
                pod["spec"]["nodeName"] = node.into();
                json!({ "phase": if self.finished { "Succeeded" } else { "Running" } })
            }
            None if self.marked => json!({
                "phase": "Pending",
                "conditions": [{ "type": "PodScheduled", "status": "False", "reason": "Unschedulable" }],
            }),
            None => json!({ "phase": "Pending" }),
        };
        pod
    }
}

pub(crate) struct Node {
    /// Its instance's id too.
    pub(crate) name: String,
    pub(crate) launch: Launch,
    /// As its label has it.
    pub(crate) zone: &'static str,
    pub(crate) json: Value,
    /// When its kubelet stopped.
    pub(crate) died: Option<Instant>,
    /// Since when it has been cordoned, or had a `NoSchedule` taint.
    pub(crate) closed: Option<Instant>,
    pub(crate) has_soft_taint: bool,
    /// Whether an operator has cordoned it and taken it out of load balancers.
    pub(crate) is_held_by_operator: bool,
}

impl Node {
    pub(crate) fn new(machine: &Machine, provider_id: &str, time: Time) -> Self {
        let zone = if machine.launch.surprise == Some(Surprise::AnotherZoneLabel) { "c" } else { machine.zone };
        let name = machine.id.clone();
        let launch = machine.launch;
        let now = time.text(Instant::now());
        let mut labels = json!({
            "kubernetes.io/hostname": name,
            ZONE: zone,
            "node.kubernetes.io/instance-type": launch.instance_type(),
        });
        if let Some(team) = launch.team {
            labels["team"] = team.into();
        }
        let amounts = json!({
            "cpu": format!("{}m", launch.real_cpu()),
            "memory": format!("{}Gi", launch.cores * 4),
            "pods": "30",
            GPU: launch.real_gpus().to_string(),
        });
        let taints = match launch.surprise {
            Some(Surprise::Tainted) => json!([{ "key": "reserved", "effect": "NoSchedule" }]),
            _ => json!([]),
        };
        let ready = json!({ "type": "Ready", "status": "True", "lastTransitionTime": now });
        let json = json!({
            "metadata": { "name": name, "uid": name, "creationTimestamp": now, "labels": labels },
            "spec": { "providerID": provider_id, "taints": taints },
            "status": { "capacity": amounts, "allocatable": amounts, "conditions": [ready] },
        });
        Self { name, launch, zone, json, died: None, closed: None, has_soft_taint: false, is_held_by_operator: false }
    }

    /// A node of no group, with no provider id, that takes no pods.
    pub(crate) fn unrelated(time: Time) -> Self {
        let launch = Launch { version: 0, cores: 2, gpus: 0, team: None, surprise: Some(Surprise::Tainted) };
        let now = Instant::now();
        let machine = Machine {
            id: "unrelated".to_owned(),
            listed_id: String::new(),
            zone: "a",
            launch,
            launched: now,
            joins: Some(now),
            joined: true,
            dies: None,
            leaving: None,
        };
        Self::new(&machine, "", time)
    }

    pub(crate) fn has_taint(&self, key: &str) -> bool {
        self.json["spec"]["taints"].as_array().is_some_and(|taints| taints.iter().any(|taint| taint["key"] == key))
    }

    pub(crate) fn is_cordoned(&self) -> bool {
        self.json["spec"]["unschedulable"] == true
    }

    pub(crate) fn is_excluded(&self) -> bool {
        !self.json["metadata"]["labels"][EXCLUDED].is_null()
    }
}
