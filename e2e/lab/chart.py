"""Installs what `deploy/` ships, and holds its rights to the Cluster Autoscaler's."""

import itertools
import json
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import yaml

from . import cluster_api
from .control_plane import ControlPlane, Object
from .gateway import ALLOWED

DEPLOY = Path(__file__).parents[2] / "deploy"
STOCK_RBAC = Path(__file__).with_name("rbac.yaml")
NAMESPACE = "autoscaling"

Right = tuple[str, str, str, str, str]  # kind of role, API group, resource, verb, object name


@dataclass
class Release:
    arguments: list[str]
    token: str
    excess_rights: list[str]


def install(cluster: ControlPlane, values: Object) -> Release:
    """Into a namespace that admits only pods that meet the `restricted` Pod Security Standard."""
    helm = ["helm", "template", "nodecast", str(DEPLOY / "chart"), f"--namespace={NAMESPACE}", "--values=-"]
    rendered = subprocess.run(helm, input=json.dumps(values), stdout=subprocess.PIPE, text=True, check=True).stdout
    objects = [item for item in yaml.safe_load_all(rendered) if item]
    meta = {"name": NAMESPACE, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
    cluster.create([{"apiVersion": "v1", "kind": "Namespace", "metadata": meta}])
    cluster.kubectl("apply", "--validate=strict", "-f", "-", stdin=rendered)
    (pod,) = (item["spec"]["template"]["spec"] for item in objects if item["kind"] == "Deployment")
    token = cluster.kubectl("create", "token", pod["serviceAccountName"], f"--namespace={NAMESPACE}")
    stock = set(
        rights([role for path in (STOCK_RBAC, cluster_api.RBAC) for role in yaml.safe_load_all(path.read_text())])
    )
    excess = [" ".join(right) for right in rights(objects) if not covered(right, stock)]
    return Release(pod["containers"][0]["args"], token.strip(), excess + sorted(iam_actions() - ALLOWED))


def rights(objects: list[Object]) -> Iterator[Right]:
    for role in objects:
        for rule in role.get("rules", []):
            names = rule.get("resourceNames", ["*"])
            yield from itertools.product([role["kind"]], rule["apiGroups"], rule["resources"], rule["verbs"], names)


def covered(right: Right, granted: set[Right]) -> bool:
    kind, group, resource, verb, name = right
    return any((k, group, resource, verb, n) in granted for k in (kind, "ClusterRole") for n in (name, "*"))


def iam_actions() -> set[str]:
    policy = json.loads((DEPLOY / "iam-policy.json").read_text())
    return {action.split(":")[1] for statement in policy["Statement"] for action in statement["Action"]}


def alerted_metrics() -> list[str]:
    groups = yaml.safe_load((DEPLOY / "chart" / "alerts.yaml").read_text())["groups"]
    expressions = " ".join(rule["expr"] for group in groups for rule in group["rules"])
    return sorted(set(re.findall(r"\b(?:cluster_autoscaler|nodecast)_\w+", expressions)))
