//! Objects to test with, all in the namespace `fleet` and the cluster `prod`.

use serde_json::{Value, json};

pub(crate) const MIN: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size";
pub(crate) const MAX: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size";
pub(crate) const MARK: &str = "cluster.x-k8s.io/delete-machine";
pub(crate) const WEB: &str = "MachineDeployment/fleet/web";

pub(crate) fn group(kind: &str, name: &str, replicas: u32) -> Value {
    let labels = json!({"pool": name});
    let template = json!({"apiGroup": "infrastructure.cluster.x-k8s.io", "kind": "SkyMachineTemplate", "name": name});
    json!({
        "apiVersion": "cluster.x-k8s.io/v1beta2",
        "kind": kind,
        "metadata": {"namespace": "fleet", "name": name, "annotations": {MIN: "0", MAX: "9"}},
        "spec": {
            "clusterName": "prod",
            "replicas": replicas,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"infrastructureRef": template}},
        },
    })
}

pub(crate) fn deployment(name: &str, replicas: u32) -> Value {
    group("MachineDeployment", name, replicas)
}

/// The set that a MachineDeployment makes for its present template. It inherits the annotations.
pub(crate) fn set_of(deployment: &Value, revision: u32) -> Value {
    let name = deployment["metadata"]["name"].as_str().unwrap();
    let mut set = deployment.clone();
    set["kind"] = json!("MachineSet");
    set["metadata"]["name"] = json!(format!("{name}-v{revision}"));
    set["metadata"]["annotations"]["machinedeployment.clusters.x-k8s.io/revision"] = json!(revision.to_string());
    set["metadata"]["ownerReferences"] = json!([{"kind": "MachineDeployment", "name": name, "controller": true}]);
    set
}

pub(crate) fn provider_id(machine: &str) -> String {
    format!("sky:///{machine}/0")
}

pub(crate) fn machine(owner: &Value, name: &str) -> Value {
    json!({
        "apiVersion": "cluster.x-k8s.io/v1beta2",
        "kind": "Machine",
        "metadata": {
            "namespace": "fleet",
            "name": name,
            "labels": owner["spec"]["template"]["metadata"]["labels"],
            "ownerReferences": [{"kind": owner["kind"], "name": owner["metadata"]["name"], "controller": true}],
        },
        "spec": {"clusterName": "prod", "providerID": provider_id(name)},
        "status": {"phase": "Running", "nodeRef": {"name": name}},
    })
}

/// Makes it one that failed before it had a server.
pub(crate) fn fail(machine: &mut Value) {
    machine["spec"]["providerID"] = Value::Null;
    machine["status"] = json!({"phase": "Failed", "failureReason": "CreateError", "failureMessage": "no quota"});
}

pub(crate) fn template(name: &str, cpu: u32) -> Value {
    json!({
        "apiVersion": "infrastructure.cluster.x-k8s.io/v1beta2",
        "kind": "SkyMachineTemplate",
        "metadata": {"namespace": "fleet", "name": name},
        "status": {"capacity": {"cpu": cpu, "memory": "16Gi"}, "nodeInfo": {"architecture": "arm64"}},
    })
}
