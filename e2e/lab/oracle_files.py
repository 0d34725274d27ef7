"""Writes an oracle's case as text that can be reviewed: one object, or one verdict, on each line."""

import json
from pathlib import Path

from .control_plane import Object

# The API server fills these in on every object, and they have no bearing on where a pod fits.
NOISE = {
    "metadata": ["finalizers", "generation", "resourceVersion"],
    "spec": ["dnsPolicy", "enableServiceLinks", "persistentVolumeReclaimPolicy", "securityContext"],
    "status": ["lastPhaseTransitionTime", "qosClass"],
}
CONTAINER_NOISE = ["image", "imagePullPolicy", "terminationMessagePath", "terminationMessagePolicy"]
# Every pod is given a toleration of each.
TOLERATED_BY_DEFAULT = {"node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"}


def write_case(out: Path, about: str, objects: list[Object], fits: dict[str, list[str]]) -> None:
    (out / "input").mkdir(parents=True, exist_ok=True)
    trim(objects)
    items = ",\n".join(compact(item) for item in objects)
    (out / "input" / "cluster.json").write_text(f'{{"apiVersion":"v1","kind":"List","items":[\n{items}\n]}}\n')
    verdicts = ",\n".join(f"{compact(pod)}:{compact(nodes)}" for pod, nodes in fits.items())
    (out / "case.json").write_text(f'{{"about":{compact(about)},"expect":{{"fitsNodes":{{\n{verdicts}\n}}}}}}\n')


def trim(objects: list[Object]) -> None:
    """Takes about a third off their size."""
    for item in objects:
        for part, keys in NOISE.items():
            drop(item.get(part, {}), keys)
    taints = {taint["key"] for item in objects if item["kind"] == "Node" for taint in item["spec"].get("taints", [])}
    idle = TOLERATED_BY_DEFAULT - taints
    for pod in (item["spec"] for item in objects if item["kind"] == "Pod"):
        for container in pod["containers"] + pod.get("initContainers", []):
            drop(container, CONTAINER_NOISE)
        if tolerations := [each for each in pod.pop("tolerations", []) if each.get("key") not in idle]:
            pod["tolerations"] = tolerations


def drop(fields: Object, keys: list[str]) -> None:
    for key in keys:
        fields.pop(key, None)


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
