"""Stands in for Cluster API's controllers and for an infrastructure provider.

A set deletes as many Machines as it has above its replicas: those that are already being deleted, then the marked ones,
then its oldest. Unlike Cluster API, it drains a node only in a rollout, so that a wrong victim shows.
"""

import itertools
import threading
import time
from collections import defaultdict
from datetime import UTC, datetime

from ..control_plane import ControlPlane, Object
from ..fleet import Fleet, Group, Instance
from ..nodes import node_name
from .objects import CORE, MARK, NAMESPACE, REVISION, blank, kind_of, owned_by, plural

COPIED_LABELS = ("node-role.kubernetes.io/", "node-restriction.kubernetes.io/", "node.cluster.x-k8s.io/")


def name_of(item: Object) -> str:
    return str(item["metadata"]["name"])


def is_deleting(machine: Object) -> bool:
    return "deletionTimestamp" in machine["metadata"]


def is_marked(machine: Object) -> bool:
    return MARK in machine["metadata"].get("annotations", {})


def children(owner: Object, items: list[Object]) -> list[Object]:
    uid = owner["metadata"]["uid"]
    return [item for item in items if any(it["uid"] == uid for it in item["metadata"].get("ownerReferences", []))]


class Controllers(threading.Thread):
    def __init__(self, cluster: ControlPlane, fleet: Fleet, version: str) -> None:
        super().__init__(daemon=True)
        self.cluster, self.fleet, self.version = cluster, fleet, version
        self.stopping = threading.Event()
        self.own_victims: list[str] = []  # deleted for a lower count, and not marked
        self._instances: dict[str, Instance] = {}
        self._serials: dict[str, itertools.count[int]] = defaultdict(itertools.count)

    def path(self, kind: str, name: str = "") -> str:
        return f"/apis/{CORE}/{self.version}/namespaces/{NAMESPACE}/{plural(kind)}/{name}".rstrip("/")

    def stop(self) -> None:
        self.stopping.set()
        self.join()

    def run(self) -> None:
        while not self.stopping.wait(0.4):
            with self.cluster.staying_up:
                self.sync()

    def sync(self) -> None:
        kinds = {"MachineSet", *map(kind_of, self.fleet.groups.values())}
        listed = {kind: self.cluster.items(self.path(kind)) for kind in sorted(kinds)}
        # After the counts, so that a mark that came before a count is seen with it.
        machines = self.cluster.items(self.path("Machine"))
        nodes = {name_of(node) for node in self.cluster.items("/api/v1/nodes")}
        for group in list(self.fleet.groups.values()):
            (described,) = (item for item in listed[kind_of(group)] if name_of(item) == group.name)
            group.desired = described["spec"]["replicas"]
            sets = [described]
            if described["kind"] == "MachineDeployment":
                sets = self._sync_deployment(group, described, children(described, listed["MachineSet"]), machines)
            for each in sets:
                self._sync_set(group, each, children(each, machines), is_replaced=each is not sets[-1])
            own = [machine for each in sets for machine in children(each, machines)]
            for machine in own:
                self._sync_machine(group, machine, nodes)
            self._report(described, own)

    def _patch(self, item: Object, change: Object, subresource: str = "") -> None:
        self.cluster.call("PATCH", self.path(item["kind"], name_of(item)) + subresource, change)

    def _report(self, described: Object, machines: list[Object]) -> None:
        """Each of these writes changes the group's resource version, as the real ones do."""
        status = {"replicas": len(machines), "readyReplicas": sum("nodeRef" in it.get("status", {}) for it in machines)}
        if described.get("status") != status:
            self._patch(described, {"status": status}, "/status")
        ids = [machine["spec"]["providerID"] for machine in machines if "providerID" in machine["spec"]]
        if described["kind"] == "MachinePool" and described["spec"].get("providerIDList", []) != ids:
            self._patch(described, {"spec": {"providerIDList": ids}})

    def _sync_deployment(
        self, group: Group, deployment: Object, sets: list[Object], machines: list[Object]
    ) -> list[Object]:
        """Rolls out with one extra Machine. Returns its sets, the current one last."""
        sets.sort(key=lambda each: int(each["metadata"]["annotations"][REVISION]))
        spec = deployment["spec"]
        if not sets or sets[-1]["spec"]["template"]["spec"] != spec["template"]["spec"]:
            new = blank("MachineSet", f"{group.name}-v{len(sets) + 1}", self.version) | {"spec": spec | {"replicas": 0}}
            new["metadata"]["annotations"] = deployment["metadata"].get("annotations", {}) | {
                REVISION: str(len(sets) + 1)
            }
            new["metadata"]["ownerReferences"] = owned_by(deployment)
            sets.append(self.cluster.call("POST", self.path("MachineSet"), new))
        *older, current = sets
        old_replicas = sum(each["spec"]["replicas"] for each in older)
        wanted = max(0, min(spec["replicas"], spec["replicas"] + 1 - old_replicas))
        if (current["spec"]["replicas"], current["spec"]["template"]) != (wanted, spec["template"]):
            current["spec"] |= {"replicas": wanted, "template": spec["template"]}
            self._patch(current, {"spec": current["spec"]})
        ready = sum("nodeRef" in machine.get("status", {}) for machine in children(current, machines))
        if old_replicas and old_replicas + ready > spec["replicas"] and not group.spec.get("rolloutStalls"):
            oldest = next(each for each in older if each["spec"]["replicas"])
            self._patch(oldest, {"spec": {"replicas": oldest["spec"]["replicas"] - 1}})
        return sets

    def _sync_set(self, group: Group, owner: Object, machines: list[Object], is_replaced: bool) -> None:
        replicas = owner["spec"]["replicas"]
        for _ in range(len(machines), replicas):
            template = owner["spec"]["template"]
            machine = blank("Machine", f"{group.name}-{next(self._serials[group.name])}", self.version)
            machine["metadata"] |= template["metadata"] | {
                "ownerReferences": owned_by(owner),
                "finalizers": [f"{CORE}/machine"],
            }
            self.cluster.call("POST", self.path("Machine"), machine | {"spec": template["spec"]})
        machines.sort(key=lambda it: (not is_deleting(it), not is_marked(it), int(name_of(it).rsplit("-", 1)[1])))
        for victim in machines[: max(0, len(machines) - replicas)]:
            if is_deleting(victim) or (is_replaced and not self._drain(victim)):
                continue
            if not is_marked(victim) and not is_replaced:
                self.own_victims.append(name_of(victim))
            self.cluster.call("DELETE", self.path("Machine", name_of(victim)))

    def _drain(self, machine: Object) -> bool:
        """Returns whether the node is empty."""
        node = machine.get("status", {}).get("nodeRef", {}).get("name")
        if node is None:
            return True
        self.cluster.call("PATCH", f"/api/v1/nodes/{node}", {"spec": {"unschedulable": True}})
        pods = self.cluster.items(f"/api/v1/namespaces/default/pods?fieldSelector=spec.nodeName={node}")
        for pod in pods:
            self.cluster.call("DELETE", f"/api/v1/namespaces/default/pods/{name_of(pod)}")
        return not pods

    def _sync_machine(self, group: Group, machine: Object, nodes: set[str]) -> None:
        instance = self._instances.get(name_of(machine))
        if is_deleting(machine):
            with self.fleet.lock:
                if instance in group.instances:
                    group.instances.remove(instance)
            if instance is None or node_name(instance) not in nodes:
                self._patch(machine, {"metadata": {"finalizers": []}})
        elif "status" not in machine:
            self._launch(group, machine)
        elif instance and node_name(instance) in nodes and "nodeRef" not in machine["status"]:
            self._patch(machine, {"status": {"phase": "Running", "nodeRef": {"name": node_name(instance)}}}, "/status")

    def _launch(self, group: Group, machine: Object) -> None:
        status: Object = {"phase": "Provisioning", "lastUpdated": datetime.fromtimestamp(time.time(), UTC).isoformat()}
        if len(group.instances) < group.spec.get("available", len(group.instances) + 1):
            labels = {
                key: value for key, value in machine["metadata"]["labels"].items() if key.startswith(COPIED_LABELS)
            }
            joins = group.spec.get("joins", {})
            joins = {"providerID": "lab:///{id}/0", **joins, "labels": labels | joins.get("labels", {})}
            instance = self.fleet.launch(group, machine["spec"]["failureDomain"], joins)
            self._instances[name_of(machine)] = instance
            self._patch(
                machine, {"spec": {"providerID": joins["providerID"].format(zone=instance.zone, id=instance.id)}}
            )
        elif self.version == "v1beta1":
            # In v1beta2, nothing tells a launch that has failed from one that is slow.
            status |= {"phase": "Failed", "failureReason": "InsufficientResources", "failureMessage": "no capacity"}
        self._patch(machine, {"status": status}, "/status")
