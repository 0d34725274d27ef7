"""The lab's API server as a management cluster. The autoscaler reaches it by a link of its own."""

from contextlib import ExitStack
from pathlib import Path

import yaml

from ..control_plane import ControlPlane, Object
from ..fleet import CLUSTER, Fleet, Group
from ..link import Link
from ..processes import serve, wait_for
from . import objects
from .controllers import Controllers, is_deleting, is_marked, name_of
from .objects import NAMESPACE, kind_of

RBAC = Path(__file__).with_name("rbac.yaml")


class Management(ExitStack):
    def __init__(self, cluster: ControlPlane, fleet: Fleet, version: str) -> None:
        super().__init__()
        self.cluster, self.fleet, self.version = cluster, fleet, version
        self.link = serve(self, Link(cluster.port))
        self.controllers = Controllers(cluster, fleet, version)

    def start(self, groups: list[Object]) -> None:
        kinds = (*objects.SCALABLE, "Machine", objects.TEMPLATE)
        self.cluster.create(objects.definition(kind, self.version) for kind in kinds)
        self.cluster.create([{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}}])
        self.cluster.kubectl("wait", "--for=condition=Established", "--all", "customresourcedefinitions")
        self.cluster.apply(list(yaml.safe_load_all(RBAC.read_text())))
        for spec in groups:
            group = Group(spec, "")
            described = objects.scalable(group, self.version)
            described["spec"]["replicas"] = spec.get("size", 0)
            self.cluster.create([objects.infrastructure_template(group, self.version), described])
            self.fleet.groups[group.name] = group
        # One pass makes the Machines, and the next their instances.
        for _ in range(2):
            self.controllers.sync()
        for _, instance in self.fleet.instances():
            instance.launched -= 3600
        self.controllers.start()
        self.callback(self.controllers.stop)

    def flags(self) -> list[str]:
        kubeconfig = self.cluster.kubeconfig("management", "autoscaler", f"127.0.0.1:{self.link.port}")
        discovery = f"--node-group-auto-discovery=clusterapi:namespace={NAMESPACE},clusterName={CLUSTER}"
        return ["--cloud-provider=clusterapi", discovery, f"--cloud-config={kubeconfig}"]

    def update_group(self, change: Object) -> None:
        """A change of type makes a new infrastructure template, and so starts a rollout."""
        group = self.fleet.groups[change["name"]]
        group.spec = {**group.spec, **change}
        if "type" in change:
            group.version += 1
            self.cluster.create([objects.infrastructure_template(group, self.version)])
        described = objects.scalable(group, self.version)
        if "size" in change:
            described["spec"]["replicas"] = change["size"]
        earlier_victims = list(self.controllers.own_victims)
        self.cluster.call("PATCH", self.controllers.path(kind_of(group), group.name), described)
        if "size" in change:
            wait_for("the group to shrink", lambda: len(group.instances) <= change["size"])
            # An operator who marks nothing leaves the choice to Cluster API.
            self.controllers.own_victims = earlier_victims

    def machines(self) -> str:
        """A line for each, such as `web-0` or `web-1 marked`."""
        machines = [it for it in self.cluster.items(self.controllers.path("Machine")) if not is_deleting(it)]
        return "\n".join(name_of(machine) + " marked" * is_marked(machine) for machine in machines)
