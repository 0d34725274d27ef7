"""A large, seeded cluster for benchmarks: 60 groups, 30 pods on each node, and one pending pod for each node."""

import json
import random
from collections.abc import Iterator
from pathlib import Path

from .account import DISCOVERY_TAGS
from .control_plane import Object
from .fleet import Fleet, Group
from .kubelets import EBS, EBS_ZONE, ZONE, ebs_volume
from .nodes import node_of
from .workloads import add_ons

POOLS = 20
TYPES = ["m5.2xlarge", "c5.2xlarge", "r5.2xlarge", "m6i.2xlarge"]
PODS_PER_NODE = 27  # and three DaemonSets'
REPLICAS = 25
STARTED = "2026-01-01T00:00:00Z"


def group_specs(nodes: int) -> list[Object]:
    """Twenty pools of three zonal groups. The last two pools are empty."""
    sizes = [len(range(index, nodes, 3 * (POOLS - 2))) for index in range(3 * (POOLS - 2))] + [0] * 6
    return [
        {
            "name": f"pool{pool}-{zone}",
            "type": TYPES[pool % len(TYPES)],
            "zones": [zone],
            "size": sizes[3 * pool + index],
            "max": nodes,
            "tags": {"k8s.io/cluster-autoscaler/node-template/label/pool": f"pool{pool}"},
            "joins": {"labels": {"pool": f"pool{pool}"}},
        }
        for pool in range(POOLS)
        for index, zone in enumerate("abc")
    ]


def objects(fleet: Fleet) -> Iterator[Object]:
    dice = random.Random(1)
    yield from ({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": f"pool{pool}"}} for pool in range(POOLS))
    installed = add_ons({})
    yield from installed
    pools: dict[str, list[Object]] = {}
    for group, instance in fleet.instances():
        node = node_of(group, instance)
        name = node["metadata"]["name"]
        node["metadata"]["labels"][EBS_ZONE] = instance.zone
        pools.setdefault(node["metadata"]["labels"]["pool"], []).append(node)
        yield node
        driver = {"name": EBS, "nodeID": instance.id, "topologyKeys": [EBS_ZONE, ZONE], "allocatable": {"count": 25}}
        yield {
            "apiVersion": "storage.k8s.io/v1",
            "kind": "CSINode",
            "metadata": {"name": name},
            "spec": {"drivers": [driver]},
        }
        yield from (pod_of(daemon, instance.id, name) for daemon in installed if daemon["kind"] == "DaemonSet")
    for pool, nodes in pools.items():
        dice.shuffle(nodes)
        slots = nodes * PODS_PER_NODE
        for start in range(0, len(slots), min(REPLICAS, len(nodes))):
            hosts = slots[start : start + min(REPLICAS, len(nodes))]
            yield from application(dice, f"app{start}", pool, dice.choice(["200m", "250m", "280m"]), list(hosts))
    for index in range(len(fleet.instances()) // REPLICAS):
        yield from application(
            dice, f"new{index}", f"pool{index % POOLS}", dice.choice(["500m", "1", "2", "3"]), [None] * REPLICAS
        )


def application(dice: random.Random, name: str, pool: str, cpu: str, hosts: list[Object | None]) -> Iterator[Object]:
    """Three in ten spread over zones, one in ten keeps to a pod per host, one in twenty has volumes."""
    selector = {"matchLabels": {"app": name}}
    spec: Object = {
        "containers": [container(name, cpu, dice.choice(["128Mi", "256Mi", "400Mi"]))],
        "nodeSelector": {"pool": pool},
    }
    shape = dice.choices(["plain", "spread", "apart", "stateful"], [55, 30, 10, 5])[0]
    if shape == "spread":
        spec["topologySpreadConstraints"] = [
            {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector}
        ]
    if shape == "apart":
        term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": selector}
        spec["affinity"] = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    labels = {"app": name, "app.kubernetes.io/name": name, "app.kubernetes.io/part-of": pool}
    owner = {
        "apiVersion": "apps/v1",
        "kind": "StatefulSet" if shape == "stateful" else "ReplicaSet",
        "metadata": {"name": name, "namespace": pool},
        "spec": {
            "replicas": len(hosts),
            "selector": selector,
            "template": {"metadata": {"labels": labels}, "spec": spec},
        },
    }
    yield owner
    for index, host in enumerate(hosts):
        pod = pod_of(owner, str(index), host["metadata"]["name"] if host else None)
        if shape == "stateful":
            claim = f"{pool}-{name}-{index}"
            yield from bound_claim(
                claim, pool, host["metadata"]["labels"][ZONE] if host else f"us-east-1{'abc'[index % 3]}"
            )
            pod["spec"]["volumes"].append({"name": "data", "persistentVolumeClaim": {"claimName": claim}})
        yield pod


def container(name: str, cpu: str, memory: str) -> Object:
    probe = {"httpGet": {"path": "/healthz", "port": 8080, "scheme": "HTTP"}, "periodSeconds": 10, "timeoutSeconds": 1}
    return {
        "name": "main",
        "image": f"registry.example.com/platform/{name}:1.42.0",
        "env": [
            {"name": f"SETTING_{index}", "value": f"https://{name}.example.com/v1/setting/{index}"}
            for index in range(12)
        ],
        "ports": [{"name": "http", "containerPort": 8080, "protocol": "TCP"}],
        "resources": {"requests": {"cpu": cpu, "memory": memory}, "limits": {"memory": memory}},
        "livenessProbe": probe,
        "readinessProbe": probe,
    }


def pod_of(owner: Object, suffix: str, node: str | None) -> Object:
    meta, template = owner["metadata"], owner["spec"]["template"]
    name = f"{meta['name']}-{suffix}"
    reference = {
        "apiVersion": "apps/v1",
        "kind": owner["kind"],
        "name": meta["name"],
        "uid": f"{meta['namespace']}-{meta['name']}",
        "controller": True,
    }
    token = {
        "name": f"kube-api-access-{suffix}",
        "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]},
    }
    spec = template["spec"] | {
        "serviceAccountName": "default",
        "volumes": [*template["spec"].get("volumes", []), token],
    }
    waiting = {
        "phase": "Pending",
        "conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}],
    }
    conditions = ("PodScheduled", "Initialized", "ContainersReady", "Ready")
    running = {
        "phase": "Running",
        "conditions": [{"type": kind, "status": "True", "lastTransitionTime": STARTED} for kind in conditions],
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": name,
            "namespace": meta["namespace"],
            "labels": template["metadata"]["labels"],
            "ownerReferences": [reference],
            "creationTimestamp": STARTED,
        },
        "spec": spec | ({"nodeName": node} if node else {}),
        "status": running if node else waiting,
    }


def bound_claim(name: str, namespace: str, zone: str) -> Iterator[Object]:
    volume = ebs_volume(name, zone, "gp3")
    volume["spec"]["claimRef"] = {"name": name, "namespace": namespace}
    yield volume
    yield {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": name, "namespace": namespace, "annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": "gp3",
            "volumeName": name,
            "resources": {"requests": {"storage": "10Gi"}},
        },
    }


def write(nodes: int, out: Path) -> None:
    """Saves the cluster as the files that `plan -f` reads."""
    fleet = Fleet()
    for index, spec in enumerate(group_specs(nodes)):
        fleet.groups[spec["name"]] = Group(spec, f"lt-{index:017x}")
        fleet.resize(fleet.groups[spec["name"]], spec["size"])
    out.mkdir(parents=True, exist_ok=True)
    with (out / "cluster.json").open("w") as file:
        file.write('{"apiVersion":"v1","items":[\n')
        for index, item in enumerate(objects(fleet)):
            file.write(("," if index else "") + json.dumps(item, separators=(",", ":"), sort_keys=True) + "\n")
        file.write('],"kind":"List"}\n')
    groups = list(fleet.groups.values())
    (out / "groups.json").write_text(json.dumps({"AutoScalingGroups": [described(group) for group in groups]}))
    versions = [
        {
            "LaunchTemplateId": group.launch_template_id,
            "LaunchTemplateName": group.launch_template_name,
            "VersionNumber": 1,
            "DefaultVersion": True,
            "LaunchTemplateData": {"InstanceType": group.types[0]},
        }
        for group in groups
    ]
    (out / "launch-templates.json").write_text(json.dumps({"LaunchTemplateVersions": versions}))


def described(group: Group) -> Object:
    template = {
        "LaunchTemplateId": group.launch_template_id,
        "LaunchTemplateName": group.launch_template_name,
        "Version": "1",
    }
    healthy = {"LifecycleState": "InService", "HealthStatus": "Healthy", "LaunchTemplate": template}
    return {
        "AutoScalingGroupName": group.name,
        "LaunchTemplate": template,
        "MinSize": group.limits[0],
        "MaxSize": group.limits[1],
        "DesiredCapacity": group.desired,
        "AvailabilityZones": group.zones,
        "Instances": [
            healthy | {"InstanceId": each.id, "InstanceType": each.type, "AvailabilityZone": each.zone}
            for each in group.instances
        ],
        "Tags": [{"Key": key, "Value": value} for key, value in (DISCOVERY_TAGS | group.spec["tags"]).items()],
    }
