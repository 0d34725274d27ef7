"""Pods in every stage of life: pending, nominated, running, being resized, terminating and finished."""

from collections.abc import Iterator

from ..control_plane import Object
from .constraints import APPS, NAMESPACES, Constraints
from .dice import TERMINATING, Dice
from .storage import Storage

PRIORITIES = {"low": 0, "high": 1000}


class Pods:
    """Each method yields a pod, and then the storage that it names."""

    def __init__(self, dice: Dice, nodes: list[str], storage: Storage) -> None:
        self.dice, self.nodes, self.storage = dice, nodes, storage
        self.constraints = Constraints(dice, nodes)

    def bound(self, name: str) -> Iterator[Object]:
        dice = self.dice
        pod, *storage = self._pod(name, dice.choice(self.nodes) if dice.chance(0.99) else "gone")
        stage = dice.weighted(("starting", 10), ("running", 50), ("resized", 20), ("terminating", 12), ("finished", 8))
        if stage == "finished":
            pod["status"] = {"phase": dice.choice(["Succeeded", "Failed"])}
        elif stage != "starting":
            pod["status"] = {"phase": "Running"} | (self._resize(pod["spec"]) if stage == "resized" else {})
        if stage == "terminating":
            pod["metadata"] |= TERMINATING
        yield from (pod, *storage)

    def pending(self, name: str) -> Iterator[Object]:
        pod, *storage = self._pod(name, None)
        if self.dice.chance(0.01):
            pod["spec"]["schedulingGates"] = [{"name": "example.com/quota"}]
        elif self.dice.chance(0.01):
            pod["metadata"] |= TERMINATING | {"finalizers": ["example.com/keep"]}
        yield from (pod, *storage)

    def nominated(self, name: str) -> Iterator[Object]:
        """It holds room on its node against pods of its own priority or less."""
        pod = self._pod(name, None)[0]
        # A broken claim can make the scheduler fail on the pod, and so drop its nomination.
        del pod["spec"]["volumes"]
        pod["status"] = {"nominatedNodeName": self.dice.choice(self.nodes)}
        yield pod

    def _pod(self, name: str, node: str | None) -> list[Object]:
        dice = self.dice
        labels = {"app": dice.choice(APPS)} | dice.maybe(0.67, {"version": dice.choice(["v1", "v2"])})
        meta = {"name": name, "namespace": dice.choice(list(NAMESPACES)), "labels": labels}
        spec = self._containers(node) | self.constraints.spec(0.05 if node else 0.17)
        spec |= {"priorityClassName": dice.choice(list(PRIORITIES))} | ({"nodeName": node} if node else {})
        spec |= dice.maybe(0.1, {"runtimeClassName": "vm"})
        if dice.chance(0.2):
            self._open_port(spec)
        spec["volumes"], storage = self.storage.of_pod(meta, node) if dice.chance(0.4) else ([], [])
        return [{"apiVersion": "v1", "kind": "Pod", "metadata": meta, "spec": spec}, *storage]

    def _containers(self, node: str | None) -> Object:
        dice = self.dice
        if dice.chance(0.06):
            return self._pod_level_resources()
        spec = {"containers": [self._container(f"c{index}", node) for index in range(dice.choice([1, 1, 2]))]}
        if dice.chance(0.25):
            spec["initContainers"] = [
                self._container(f"i{index}", node) | dice.maybe(0.5, {"restartPolicy": "Always"})
                for index in range(dice.choice([1, 2, 3]))
            ]
        return spec

    def _pod_level_resources(self) -> Object:
        """What the pod leaves unsaid comes from its containers."""
        dice = self.dice
        amounts = {"cpu": dice.choice(["1", "3"]), "memory": "2Gi"}
        named = {resource: amounts[resource] for resource in dice.some(list(amounts))}
        own = {"requests": {"cpu": "500m", "memory": "1Gi", "ephemeral-storage": dice.choice(["1Gi", "12Gi"])}}
        pod_level: Object = dice.weighted(
            ({"requests": named}, 4), ({"limits": named}, 1), ({"limits": amounts | {"hugepages-2Mi": "100Mi"}}, 1)
        )
        container = {"name": "c0", "image": "c"} | dice.maybe(0.5, {"resources": own})
        return {"containers": [container], "resources": pod_level}

    def _container(self, name: str, node: str | None) -> Object:
        dice = self.dice
        requests = {
            "cpu": dice.choice(["0", "50m", "0.25", "500m"] + ([] if node else ["1", "2500m"])),
            "memory": dice.choice(["0", "128Mi", "0.5Gi", "300M"] + ([] if node else ["1288490188800m", "5e9"])),
        } | dice.maybe(0.1, {"ephemeral-storage": dice.choice(["1Gi", "12Gi"])})
        devices = [{"nvidia.com/gpu": "1"}, {"nvidia.com/gpu": "0"}, {"hugepages-2Mi": "100Mi"}]
        limits = dice.maybe(0.06, dice.choice(devices))
        return {"name": name, "image": "c", "resources": {"requests": requests, "limits": limits}}

    def _open_port(self, spec: Object) -> None:
        """On any container: an init container's port counts only if it is a sidecar."""
        dice = self.dice
        number = dice.choice([80, 443])
        port: Object = {"containerPort": number, "protocol": dice.weighted(("TCP", 6), ("UDP", 3), ("SCTP", 1))}
        if dice.chance(0.35):
            spec["hostNetwork"] = True
        elif dice.chance(0.9):
            port |= {"containerPort": 8080, "hostPort": number}
            port |= dice.maybe(0.7, {"hostIP": dice.choice(["0.0.0.0", "10.0.0.1", "10.0.0.2", "::"])})
        dice.choice(spec["containers"] + spec.get("initContainers", []))["ports"] = [port]

    def _resize(self, spec: Object) -> Object:
        """The kubelet reports other requests than the spec has, larger or smaller."""
        dice = self.dice

        def amounts() -> Object:
            return {"cpu": dice.choice(["10m", "500m", "1500m"]), "memory": dice.choice(["16Mi", "1Gi", "2Gi"])}

        def status(container: Object) -> Object:
            actual = amounts()
            return (
                {"name": container["name"], "image": "c", "imageID": "c", "ready": True, "restartCount": 0}
                | dice.maybe(0.85, {"resources": {"requests": actual}})
                | dice.maybe(0.8, {"allocatedResources": dice.choice([actual, amounts()])})
            )

        waiting = {"type": "PodResizePending", "status": "True"}
        conditions: list[Object] = dice.choice(
            [
                [],
                [{"type": "PodResizeInProgress", "status": "True"}],
                [waiting | {"reason": "Deferred"}],
                [waiting | {"reason": "Infeasible"}],
            ]
        )
        return {
            "conditions": conditions,
            "containerStatuses": [status(container) for container in spec["containers"]],
            "initContainerStatuses": [status(container) for container in spec.get("initContainers", [])],
        }
