"""The custom resources. They have Cluster API's names and subresources, and no schema or webhook."""

from moto.ec2.models.instance_types import INSTANCE_TYPES

from ..control_plane import Object
from ..fleet import CLUSTER, Group

CORE = "cluster.x-k8s.io"
INFRASTRUCTURE = "infrastructure.cluster.x-k8s.io"
NAMESPACE = "fleet"
TEMPLATE = "LabMachineTemplate"
SCALABLE = ("MachineDeployment", "MachineSet", "MachinePool")
MARK = f"{CORE}/delete-machine"
REVISION = "machinedeployment.clusters.x-k8s.io/revision"


def plural(kind: str) -> str:
    return f"{kind.lower()}s"


def api_group(kind: str) -> str:
    return INFRASTRUCTURE if kind == TEMPLATE else CORE


def definition(kind: str, version: str) -> Object:
    subresources: Object = {} if kind == TEMPLATE else {"status": {}}
    if kind in SCALABLE:
        subresources["scale"] = {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    served = {"name": version, "served": True, "storage": True, "schema": schema, "subresources": subresources}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural(kind)}.{api_group(kind)}"},
        "spec": {
            "group": api_group(kind),
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural(kind)},
            "versions": [served],
        },
    }


def blank(kind: str, name: str, version: str) -> Object:
    meta = {"name": name, "namespace": NAMESPACE}
    return {"apiVersion": f"{api_group(kind)}/{version}", "kind": kind, "metadata": meta}


def owned_by(owner: Object) -> list[Object]:
    meta = owner["metadata"]
    return [
        {key: owner[key] for key in ("apiVersion", "kind")}
        | {"name": meta["name"], "uid": meta["uid"], "controller": True}
    ]


def kind_of(group: Group) -> str:
    return str(group.spec.get("kind", "MachineDeployment"))


def infrastructure_template(group: Group, version: str) -> Object:
    """Its status has the catalog's size, as a provider's does. A node reports less."""
    template = blank(TEMPLATE, f"{group.name}-{group.version}", version)
    if group.spec.get("templateStatus", True):
        info = INSTANCE_TYPES[group.types[0]]
        capacity = {"cpu": info["VCpuInfo"]["DefaultVCpus"], "memory": f"{info['MemoryInfo']['SizeInMiB']}Mi"}
        template["status"] = {"capacity": capacity}
    return template


def scalable(group: Group, version: str) -> Object:
    """Without its replicas."""
    kind = kind_of(group)
    own_label = {"MachineDeployment": "deployment-name", "MachineSet": "set-name", "MachinePool": "pool-name"}[kind]
    selected = {f"{CORE}/cluster-name": CLUSTER, f"{CORE}/{own_label}": group.name}
    reference = {"kind": TEMPLATE, "name": f"{group.name}-{group.version}"}
    reference |= {"apiVersion": f"{INFRASTRUCTURE}/{version}"} if version == "v1beta1" else {"apiGroup": INFRASTRUCTURE}
    template = {
        "metadata": {"labels": selected | group.spec.get("machineLabels", {})},
        "spec": {"clusterName": CLUSTER, "failureDomain": group.zones[0], "infrastructureRef": reference},
    }
    annotations = {}
    if group.spec.get("discovered", True):
        for bound, size in zip(("min", "max"), group.limits, strict=True):
            annotations[f"{CORE}/cluster-api-autoscaler-node-group-{bound}-size"] = str(size)
    described = blank(kind, group.name, version) | {"spec": {"clusterName": CLUSTER, "template": template}}
    described["metadata"]["annotations"] = annotations | group.spec.get("annotations", {})
    if kind != "MachinePool":
        described["spec"]["selector"] = {"matchLabels": selected}
    return described
