//! Made-up Kubernetes objects.

use serde_json::{Value, json};

const DRIVER: &str = "ebs.csi.aws.com";
const DRIVER_ZONE: &str = "topology.ebs.csi.aws.com/zone";

/// A pending pod of a ReplicaSet, with a node selector. It needs more than half of an m5.large.
pub(crate) fn pod(app: &str, index: usize, selector: &Value) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {
            "namespace": "default", "name": format!("{app}-{index}"), "labels": {"app": app},
            "ownerReferences": [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": app, "uid": app, "controller": true}],
        },
        "spec": {
            "nodeSelector": selector,
            "containers": [{"name": app, "resources": {"requests": {"cpu": "1500m", "memory": "4Gi"}}}],
        },
    })
}

/// Makes the pod a StatefulSet's, with a claim that is bound to an EBS volume in this zone.
pub(crate) fn with_volume(mut pod: Value, zone: &str) -> [Value; 3] {
    let name = pod["metadata"]["name"].clone();
    pod["metadata"]["ownerReferences"][0]["kind"] = "StatefulSet".into();
    pod["spec"]["volumes"] = json!([{"name": "data", "persistentVolumeClaim": {"claimName": name}}]);
    let claim = json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim",
        "metadata": {"namespace": "default", "name": name, "annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
        "spec": {"volumeName": name, "accessModes": ["ReadWriteOnce"]},
        "status": {"phase": "Bound"},
    });
    let volume = json!({
        "apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name},
        "spec": {
            "csi": {"driver": DRIVER, "volumeHandle": name},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [
                {"matchExpressions": [{"key": DRIVER_ZONE, "operator": "In", "values": [zone]}]},
            ]}},
        },
    });
    [pod, claim, volume]
}

/// The EBS driver's DaemonSet.
pub(crate) fn volume_driver() -> Value {
    json!({
        "apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"namespace": "kube-system", "name": "ebs-csi-node"},
        "spec": {"template": {"spec": {
            "tolerations": [{"operator": "Exists"}],
            "containers": [{
                "name": "registrar",
                "args": [format!("--kubelet-registration-path=/var/lib/kubelet/plugins/{DRIVER}/csi.sock")],
                "resources": {"requests": {"cpu": "30m", "memory": "120Mi"}},
            }],
        }}},
    })
}

/// What that driver registers for a node.
pub(crate) fn csi_node(node: &str) -> Value {
    json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "CSINode", "metadata": {"name": node},
        "spec": {"drivers": [{"name": DRIVER, "nodeID": node, "topologyKeys": [DRIVER_ZONE], "allocatable": {"count": 25}}]},
    })
}
