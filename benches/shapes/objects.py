"""The Kubernetes objects and AWS documents that the shapes are made of."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

Object = dict[str, Any]

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
CREATED = "2026-01-01T00:00:00Z"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
TEMPLATE_TAG = "k8s.io/cluster-autoscaler/node-template"
INSTANCE_TYPE = "m5.2xlarge"
ZONES = ["us-east-1a", "us-east-1b", "us-east-1c"]


def resource(api_version: str, kind: str, metadata: Object, **fields: Any) -> Object:
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


@dataclass
class Fleet:
    """The nodes and their groups. A pool has one group in each zone."""

    size: int
    pools: int = 20
    tainted_pools: range = range(0)
    devices: Object = field(default_factory=dict)
    may_grow: bool = True

    def name(self, node: int) -> str:
        return f"node-{node:05}"

    def zone(self, node: int) -> str:
        # Real names hold the subnet, so that a zone's nodes sort together.
        return ZONES[node * len(ZONES) // self.size]

    def pool(self, node: int) -> str:
        return f"pool-{node % self.pools}"

    def nodes(self) -> Iterator[Object]:
        for node in range(self.size):
            labels = {
                HOSTNAME: self.name(node),
                ZONE: self.zone(node),
                "kubernetes.io/arch": "amd64",
                "kubernetes.io/os": "linux",
                "node.kubernetes.io/instance-type": INSTANCE_TYPE,
                "pool": self.pool(node),
            }
            spec: Object = {"providerID": f"aws:///{self.zone(node)}/{instance_id(node)}"}
            if node % self.pools in self.tainted_pools:
                spec["taints"] = [{"key": "pool", "value": self.pool(node), "effect": "NoSchedule"}]
            amounts = {"cpu": "7910m", "memory": "30Gi", "ephemeral-storage": "18Gi", "pods": "58", **self.devices}
            ready = {"type": "Ready", "status": "True", "lastTransitionTime": CREATED}
            status = {"allocatable": amounts, "capacity": amounts | {"cpu": "8"}, "conditions": [ready]}
            metadata = {"name": self.name(node), "creationTimestamp": CREATED, "labels": labels}
            yield resource("v1", "Node", metadata, spec=spec, status=status)

    def aws(self) -> Object:
        groups = [self.group(pool, zone) for pool in range(self.pools) for zone in ZONES]
        data = {"InstanceType": INSTANCE_TYPE}
        version = {"LaunchTemplateName": "workers", "VersionNumber": 1, "LaunchTemplateData": data}
        return {"AutoScalingGroups": groups, "LaunchTemplateVersions": [version]}

    def group(self, pool: int, zone: str) -> Object:
        template = {"LaunchTemplateName": "workers", "Version": "1"}
        instances = [
            {
                "InstanceId": instance_id(node),
                "InstanceType": INSTANCE_TYPE,
                "AvailabilityZone": zone,
                "LifecycleState": "InService",
                "LaunchTemplate": template,
            }
            for node in range(pool, self.size, self.pools)
            if self.zone(node) == zone
        ]
        tags = {"label/pool": self.pool(pool)}
        if pool in self.tainted_pools:
            tags["taint/pool"] = f"{self.pool(pool)}:NoSchedule"
        return {
            "AutoScalingGroupName": f"{self.pool(pool)}-{zone}",
            "AvailabilityZones": [zone],
            "LaunchTemplate": template,
            "MinSize": 0,
            "MaxSize": 10 * self.size if self.may_grow else len(instances),
            "DesiredCapacity": len(instances),
            "Instances": instances,
            "Tags": [{"Key": f"{TEMPLATE_TAG}/{key}", "Value": value} for key, value in tags.items()],
        }


def instance_id(node: int) -> str:
    return f"i-{node:017x}"


@dataclass
class Workload:
    """A controller, and what its pods ask for."""

    name: str
    requests: Object
    kind: str = "ReplicaSet"
    namespace: str = "default"
    labels: Object = field(default_factory=dict)
    spec: Object = field(default_factory=dict)
    container: Object = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.labels = {"app": self.name} | self.labels

    def selector(self) -> Object:
        return {"matchLabels": self.labels}

    def api_version(self) -> str:
        return "batch/v1" if self.kind == "Job" else "apps/v1"

    def pod_spec(self) -> Object:
        container = {"name": "main", "image": self.name, "resources": {"requests": self.requests}, **self.container}
        return {"containers": [container], **self.spec}

    def controller(self) -> Object:
        template = {"metadata": {"labels": self.labels}, "spec": self.pod_spec()}
        spec = {"replicas": 5, "selector": self.selector(), "template": template}
        return resource(self.api_version(), self.kind, {"name": self.name, "namespace": self.namespace}, spec=spec)

    def pod(self, number: int, node: str | None) -> Object:
        name = f"{self.name}-{number}"
        owner = {"apiVersion": self.api_version(), "kind": self.kind, "name": self.name, "controller": True}
        own_label = {
            "Job": {"batch.kubernetes.io/job-completion-index": str(number)},
            "StatefulSet": {"statefulset.kubernetes.io/pod-name": name},
        }
        metadata = {
            "name": name,
            "namespace": self.namespace,
            "creationTimestamp": CREATED,
            "labels": self.labels | own_label.get(self.kind, {}),
            "ownerReferences": [owner | {"uid": self.name}],
        }
        spec = self.pod_spec() | ({"nodeName": node} if node else {})
        return resource("v1", "Pod", metadata, spec=spec, status={"phase": "Running" if node else "Pending"})


def requests(millicores: int, kibibytes: int = 256 << 10) -> Object:
    return {"cpu": f"{millicores}m", "memory": f"{kibibytes}Ki"}


def expression(key: str, operator: str, *values: str) -> Object:
    return {"key": key, "operator": operator} | ({"values": list(values)} if values else {})


def matching(*expressions: Object) -> Object:
    return {"matchExpressions": list(expressions)}


def apart_from(selector: Object, key: str = HOSTNAME, **term: Any) -> Object:
    return {"affinity": {"podAntiAffinity": {REQUIRED: [{"topologyKey": key, "labelSelector": selector, **term}]}}}


def near_to(selector: Object) -> Object:
    return {"affinity": {"podAffinity": {REQUIRED: [{"topologyKey": HOSTNAME, "labelSelector": selector}]}}}


def on_nodes(*expressions: Object) -> Object:
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [matching(*expressions)]}}}}


def spread_over(selector: Object, *keys: str) -> Object:
    constraint = {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector}
    return {"topologySpreadConstraints": [{"topologyKey": key, **constraint} for key in keys]}


def host_port(number: int) -> Object:
    return {"ports": [{"containerPort": number, "hostPort": number}]}


def namespace(name: str, **labels: str) -> Object:
    return resource("v1", "Namespace", {"name": name, "labels": {"kubernetes.io/metadata.name": name, **labels}})


def budget(workload: Workload) -> Object:
    metadata = {"name": workload.name, "namespace": workload.namespace, "generation": 1}
    spec = {"maxUnavailable": 3, "selector": workload.selector()}
    status = {"observedGeneration": 1, "disruptionsAllowed": 3}
    return resource("policy/v1", "PodDisruptionBudget", metadata, spec=spec, status=status)


def storage_class(provisioner: str) -> Object:
    fields = {"provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer"}
    return resource("storage.k8s.io/v1", "StorageClass", {"name": "data"}, **fields)


def csi_node(name: str, driver: str, limit: int) -> Object:
    entry = {"name": driver, "nodeID": name, "topologyKeys": [ZONE], "allocatable": {"count": limit}}
    return resource("storage.k8s.io/v1", "CSINode", {"name": name}, spec={"drivers": [entry]})


def volume(name: str, source: Object, key: str, value: str, is_bound: bool) -> Object:
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "10Gi"},
        "storageClassName": "data",
        "nodeAffinity": {"required": {"nodeSelectorTerms": [matching(expression(key, "In", value))]}},
        **source,
    }
    if is_bound:
        spec["claimRef"] = {"name": name, "namespace": "default"}
    status = {"phase": "Bound" if is_bound else "Available"}
    return resource("v1", "PersistentVolume", {"name": name}, spec=spec, status=status)


def claim(name: str, is_bound: bool) -> Object:
    metadata: Object = {"name": name, "namespace": "default"}
    size = {"requests": {"storage": "10Gi"}}
    spec: Object = {"accessModes": ["ReadWriteOnce"], "storageClassName": "data", "resources": size}
    if is_bound:
        metadata["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
        spec["volumeName"] = name
    return resource("v1", "PersistentVolumeClaim", metadata, spec=spec)
