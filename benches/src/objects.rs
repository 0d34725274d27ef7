//! Workloads and volumes, with about as many unread fields as real ones have.

use serde_json::{Value, json};

/// The zone label.
pub const ZONE: &str = "topology.kubernetes.io/zone";
/// The hostname label.
pub const HOSTNAME: &str = "kubernetes.io/hostname";
pub(crate) const EBS: &str = "ebs.csi.aws.com";
pub(crate) const EBS_ZONE: &str = "topology.ebs.csi.aws.com/zone";
pub(crate) const STARTED: &str = "2026-01-01T00:00:00Z";

/// A controller and the spec of its pods, which are labelled `app: NAME`.
pub struct Workload {
    /// The controller's kind. A ReplicaSet at first.
    pub kind: &'static str,
    /// The pods' spec.
    pub spec: Value,
    namespace: String,
    name: String,
}

impl Workload {
    /// Pods of one container that requests this much.
    pub fn new(namespace: &str, name: &str, cpu: &str, memory: &str) -> Self {
        let probe = json!({"httpGet": {"path": "/healthz", "port": 8080, "scheme": "HTTP"}, "periodSeconds": 10});
        let setting = |index| json!({"name": format!("SETTING_{index}"), "value": format!("https://{name}.example.com/v1/setting/{index}")});
        let container = json!({
            "name": "main",
            "image": format!("registry.example.com/platform/{name}:1.42.0"),
            "env": (0..12).map(setting).collect::<Value>(),
            "ports": [{"name": "http", "containerPort": 8080, "protocol": "TCP"}],
            "resources": {"requests": {"cpu": cpu, "memory": memory}, "limits": {"memory": memory}},
            "livenessProbe": probe, "readinessProbe": probe,
        });
        let spec = json!({"containers": [container], "serviceAccountName": "default"});
        Self { kind: "ReplicaSet", spec, namespace: namespace.to_owned(), name: name.to_owned() }
    }

    /// Sets a field of the pods' spec.
    #[must_use]
    pub fn with(mut self, field: &str, value: Value) -> Self {
        self.spec[field] = value;
        self
    }

    /// Spreads the pods of `app` evenly over each of these labels.
    #[must_use]
    pub fn spreading(self, app: &str, keys: &[&str]) -> Self {
        let constraint = |key| json!({"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector(app)});
        self.with("topologySpreadConstraints", keys.iter().map(constraint).collect())
    }

    /// Keeps the pods on (`podAffinity`) or off (`podAntiAffinity`) the hosts of `app`.
    #[must_use]
    pub fn with_host_rule(self, rule: &str, app: &str) -> Self {
        let term = json!({"topologyKey": HOSTNAME, "labelSelector": selector(app)});
        self.with("affinity", json!({rule: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}))
    }

    /// The controller.
    pub fn owner(&self, replicas: usize) -> Value {
        let template = json!({"metadata": {"labels": self.labels()}, "spec": self.spec});
        json!({
            "apiVersion": "apps/v1", "kind": self.kind,
            "metadata": {"name": self.name, "namespace": self.namespace, "uid": self.uid()},
            "spec": {"replicas": replicas, "selector": selector(&self.name), "template": template},
        })
    }

    /// One of its pods, running on `node` or else unschedulable. A StatefulSet's has the claim of [`Self::volume`].
    pub fn pod(&self, index: usize, node: Option<&str>) -> Value {
        let owner = json!({"apiVersion": "apps/v1", "kind": self.kind, "name": self.name, "uid": self.uid(), "controller": true});
        let token = json!({"sources": [{"serviceAccountToken": {"path": "token"}}]});
        let mut volumes = self.spec["volumes"].as_array().cloned().unwrap_or_default();
        volumes.push(json!({"name": format!("kube-api-access-{index}"), "projected": token}));
        if self.kind == "StatefulSet" {
            volumes.push(json!({"name": "data", "persistentVolumeClaim": {"claimName": self.claim(index)}}));
        }
        let mut pod = json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {
                "name": format!("{}-{index}", self.name), "namespace": self.namespace, "labels": self.labels(),
                "ownerReferences": [owner], "creationTimestamp": STARTED,
            },
            "spec": self.spec,
            "status": {
                "phase": "Pending", "conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}],
            },
        });
        pod["spec"]["volumes"] = volumes.into();
        if let Some(node) = node {
            let met = |name| json!({"type": name, "status": "True", "lastTransitionTime": STARTED});
            let conditions = ["PodScheduled", "Initialized", "ContainersReady", "Ready"].map(met);
            pod["status"] = json!({"phase": "Running", "conditions": conditions});
            pod["spec"]["nodeName"] = node.into();
        }
        pod
    }

    /// An EBS volume in `zone`, and the claim that binds it to a pod.
    pub fn volume(&self, index: usize, zone: &str) -> [Value; 2] {
        let name = self.claim(index);
        let term = json!({"matchExpressions": [{"key": EBS_ZONE, "operator": "In", "values": [zone]}]});
        let volume = json!({
            "apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name},
            "spec": {
                "capacity": {"storage": "10Gi"}, "accessModes": ["ReadWriteOnce"], "storageClassName": "gp3",
                "csi": {"driver": EBS, "volumeHandle": format!("vol-{name}")},
                "claimRef": {"name": name, "namespace": self.namespace},
                "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
            },
        });
        let claim = json!({
            "apiVersion": "v1", "kind": "PersistentVolumeClaim",
            "metadata": {"name": name, "namespace": self.namespace, "annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
            "spec": {
                "accessModes": ["ReadWriteOnce"], "storageClassName": "gp3", "volumeName": name,
                "resources": {"requests": {"storage": "10Gi"}},
            },
        });
        [volume, claim]
    }

    fn uid(&self) -> String {
        format!("{}-{}", self.namespace, self.name)
    }

    fn claim(&self, index: usize) -> String {
        format!("{}-{index}", self.uid())
    }

    fn labels(&self) -> Value {
        json!({"app": self.name, "app.kubernetes.io/name": self.name, "app.kubernetes.io/part-of": self.namespace})
    }
}

fn selector(app: &str) -> Value {
    json!({"matchLabels": {"app": app}})
}

/// What an EKS cluster runs on every node.
pub(crate) fn daemon_sets() -> [Workload; 3] {
    let daemon = |name, cpu, memory| Workload {
        kind: "DaemonSet",
        ..Workload::new("kube-system", name, cpu, memory).with("tolerations", json!([{"operator": "Exists"}]))
    };
    let plugin = format!("/var/lib/kubelet/plugins/{EBS}/");
    let mut driver = daemon("ebs-csi-node", "30m", "120Mi")
        .with("volumes", json!([{"name": "plugin", "hostPath": {"path": plugin}}]));
    driver.spec["containers"][0]["args"] = json!([format!("--kubelet-registration-path={plugin}csi.sock")]);
    [daemon("aws-node", "50m", "0"), daemon("kube-proxy", "100m", "0"), driver]
}

pub(crate) fn storage() -> [Value; 2] {
    let version = "storage.k8s.io/v1";
    [
        json!({"apiVersion": version, "kind": "CSIDriver", "metadata": {"name": EBS}, "spec": {"attachRequired": true}}),
        json!({
            "apiVersion": version, "kind": "StorageClass", "metadata": {"name": "gp3"},
            "provisioner": EBS, "volumeBindingMode": "WaitForFirstConsumer",
        }),
    ]
}
