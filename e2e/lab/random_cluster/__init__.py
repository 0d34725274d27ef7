"""A small, crowded, seeded cluster that exercises every scheduler filter."""

from collections.abc import Iterator

from ..control_plane import Object
from ..kubelets import EBS_ZONE, ZONE
from .constraints import HOST, NAMESPACES, NODE_LABELS, ZONES
from .dice import Dice
from .pods import PRIORITIES, Pods
from .storage import BETA_REGION, BETA_ZONE, REGION_KEY, Storage

NODES, BOUND, PENDING = 30, 140, 400
NOMINATED = 8


def objects(seed: int) -> Iterator[Object]:
    """In an order that they can be created in. Every fifth seed also has pods nominated to a node."""
    dice = Dice(seed)
    names = [f"n{index}" for index in range(NODES)]
    storage = Storage(dice, names)
    pods = Pods(dice, names, storage)
    yield from cluster_wide()
    yield from storage.classes()
    for name in names:
        made = node(dice, name)
        yield made
        yield from storage.of_node(name, made["metadata"]["labels"])
    for index in range(BOUND):
        yield from pods.bound(f"p{index}")
    for index in range(BOUND, BOUND + PENDING):
        yield from pods.pending(f"p{index}")
    for index in range(NOMINATED if seed % 5 == 0 else 0):
        yield from pods.nominated(f"nominated{index}")


def cluster_wide() -> Iterator[Object]:
    for name, stage in NAMESPACES.items():
        yield {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": {"stage": stage}}}
    yield {
        "apiVersion": "node.k8s.io/v1",
        "kind": "RuntimeClass",
        "metadata": {"name": "vm"},
        "handler": "vm",
        "overhead": {"podFixed": {"cpu": "250m", "memory": "160Mi"}},
    }
    for name, value in PRIORITIES.items():
        # No pod may preempt: that would change the cluster between verdicts.
        yield {
            "apiVersion": "scheduling.k8s.io/v1",
            "kind": "PriorityClass",
            "metadata": {"name": name},
            "value": value,
            "preemptionPolicy": "Never",
        }


def node(dice: Dice, name: str) -> Object:
    pick = dice.choice
    labels = {key: pick(values) for key, values in NODE_LABELS.items() if dice.chance(0.85)}
    labels |= dice.weighted(({HOST: name}, 90), ({HOST: f"{name}.internal"}, 7), ({}, 3))
    labels |= {"generation": "new"} if dice.chance(0.05) else {}
    zone = pick(ZONES)
    labels |= {key: zone for key, odds in ((ZONE, 0.93), (BETA_ZONE, 0.5), (EBS_ZONE, 0.85)) if dice.chance(odds)}
    labels |= {key: "us-east-1" for key, odds in ((REGION_KEY, 0.8), (BETA_REGION, 0.4)) if dice.chance(odds)}
    size = {
        "cpu": pick(["1930m", "3920m", "7910m", "16"]),
        "memory": pick(["3.5Gi", "7124300Ki", "15G", "3e10"]),
        "pods": pick(["5", "29", "58"]),
    }
    for resource, odds, amount in (
        ("ephemeral-storage", 0.9, "20Gi"),
        ("nvidia.com/gpu", 0.3, "2"),
        ("hugepages-2Mi", 0.3, "128Mi"),
    ):
        size |= {resource: amount} if dice.chance(odds) else {}
    taints = [
        {"key": key, "value": pick(["", "a", "b"]), "effect": pick(["NoSchedule", "NoExecute", "PreferNoSchedule"])}
        for key in ("dedicated", "spot")
        if dice.chance(0.15)
    ]
    ready = dice.chance(0.96)
    taints += [] if ready else [{"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}]
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels},
        "spec": {"taints": taints, "unschedulable": dice.chance(0.06)},
        "status": {"capacity": size, "allocatable": size, "conditions": [{"type": "Ready", "status": str(ready)}]},
    }
