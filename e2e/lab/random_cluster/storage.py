"""Volumes of every kind that a filter reads: CSI, in-tree, inline, ephemeral and local, and their attachments."""

from collections.abc import Iterator

from ..control_plane import Object
from ..kubelets import EBS, EBS_ZONE, ZONE
from .constraints import HOST, NAMESPACES, ZONES
from .dice import TERMINATING, Dice

BETA_ZONE = "failure-domain.beta.kubernetes.io/zone"
BETA_REGION = "failure-domain.beta.kubernetes.io/region"
REGION_KEY = "topology.kubernetes.io/region"
EFS = "efs.csi.aws.com"
IN_TREE_EBS = "kubernetes.io/aws-ebs"
STORAGE = "storage.k8s.io/v1"


def on_nodes(key: str, values: list[str]) -> Object:
    term = {"matchExpressions": [{"key": key, "operator": "In", "values": values}]}
    return {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}


def persistent_volume(name: str, spec: Object, labels: Object | None = None) -> Object:
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": name, "labels": labels or {}},
        "spec": {"capacity": {"storage": "10Gi"}, "accessModes": ["ReadWriteOnce"]} | spec,
    }


class Storage:
    def __init__(self, dice: Dice, nodes: list[str]) -> None:
        self.dice, self.nodes = dice, nodes
        self.claims: dict[str, list[str]] = {namespace: [] for namespace in NAMESPACES}

    def classes(self) -> Iterator[Object]:
        def only_in(key: str) -> Object:
            return {"allowedTopologies": [{"matchLabelExpressions": [{"key": key, "values": ZONES[:2]}]}]}

        late = {"apiVersion": STORAGE, "kind": "StorageClass", "volumeBindingMode": "WaitForFirstConsumer"}
        variants: dict[str, Object] = {
            "late": {},
            "zonal": only_in(EBS_ZONE),
            "eager": {"volumeBindingMode": "Immediate"},
            "gp2": {"provisioner": IN_TREE_EBS},
            "gp2-zonal": {"provisioner": IN_TREE_EBS} | only_in(BETA_ZONE),
            "shared": {"provisioner": EFS},
            "local": {"provisioner": "kubernetes.io/no-provisioner"},
        }
        for name, fields in variants.items():
            yield late | {"metadata": {"name": name}, "provisioner": EBS} | fields
        for driver in (EBS, EFS):
            spec = {"attachRequired": driver == EBS}
            yield {"apiVersion": STORAGE, "kind": "CSIDriver", "metadata": {"name": driver}, "spec": spec}

    def of_node(self, name: str, labels: dict[str, str]) -> Iterator[Object]:
        dice = self.dice
        drivers: list[Object] = []
        if EBS_ZONE in labels:
            limit = dice.maybe(0.93, {"allocatable": {"count": dice.choice([0, 1, 2, 2, 3, 3, 4, 25, 25])}})
            drivers.append({"name": EBS, "nodeID": name, "topologyKeys": [EBS_ZONE]} | limit)
        if dice.chance(0.5):
            drivers.append({"name": EFS, "nodeID": name} | dice.maybe(0.3, {"allocatable": {"count": 1}}))
        if drivers or dice.chance(0.5):
            migrated = dice.maybe(0.8, {"storage.alpha.kubernetes.io/migrated-plugins": IN_TREE_EBS})
            meta = {"name": name, "annotations": migrated}
            yield {"apiVersion": STORAGE, "kind": "CSINode", "metadata": meta, "spec": {"drivers": drivers}}
        for index in range(dice.choice([0, 0, 1, 2, 3])):
            yield self._free_volume(f"disk-{name}-{index}", labels.get(HOST, name))
        if dice.chance(0.2):
            # Still attached, though its pod has gone.
            yield self._made_volume(f"left-{name}", "late")
            yield self._attachment(f"left-{name}", name)

    def of_pod(self, pod: Object, node: str | None) -> tuple[list[Object], list[Object]]:
        """The pod's `volumes`, and the objects behind them."""
        dice, namespace = self.dice, pod["namespace"]
        volumes: list[Object] = []
        objects: list[Object] = []
        local = not node and dice.chance(0.2)
        for index in range(dice.choice([1, 1, 2, 2, 3])):
            name = f"{pod['name']}-v{index}"
            kind = dice.weighted(("claim", 55), ("shared", 12), ("ephemeral", 15), ("inline", 17), ("missing", 1))
            source: Object = {"persistentVolumeClaim": {"claimName": name}}
            if kind == "inline":
                source = self._inline()
            elif kind == "shared" and self.claims[namespace]:
                source = {"persistentVolumeClaim": {"claimName": dice.choice(self.claims[namespace])}}
            elif kind != "missing":
                claim, *behind = self._claim(name, namespace, node, local)
                if kind == "ephemeral":
                    source = {"ephemeral": {"volumeClaimTemplate": {"spec": claim["spec"] | {"volumeName": ""}}}}
                    owner = {"apiVersion": "v1", "kind": "Pod", "name": pod["name"], "controller": True}
                    claim["metadata"] |= dice.maybe(0.93, {"ownerReferences": [owner]})
                else:
                    self.claims[namespace].append(name)
                # An ephemeral volume's claim may not have been made yet.
                objects += [claim, *behind] if kind != "ephemeral" or dice.chance(0.93) else []
            volumes.append({"name": f"v{index}"} | source)
        return volumes, objects

    def _inline(self) -> Object:
        """Few disks, so that pods clash over them."""
        dice = self.dice
        disk, mode = dice.randrange(4), {"readOnly": dice.chance(0.5)}
        prefix = dice.choice(["", "", f"aws://{ZONES[0]}/"])
        monitors = dice.some(["192.0.2.1:6789", "192.0.2.2:6789", "192.0.2.3:6789"])
        iscsi = {"targetPortal": "192.0.2.1:3260", "iqn": f"iqn.2001-04.com.example:disk{disk % 2}", "lun": disk}
        options: list[tuple[Object, int]] = [
            ({"awsElasticBlockStore": {"volumeID": f"{prefix}vol-{disk}"} | mode}, 10),
            ({"gcePersistentDisk": {"pdName": f"disk{disk % 2}"} | mode}, 2),
            ({"iscsi": iscsi | mode}, 2),
            ({"rbd": {"monitors": monitors, "image": "disk"} | mode}, 2),
            ({"csi": {"driver": EBS}}, 1),
            ({"emptyDir": {}}, 1),
        ]
        return dice.weighted(*options)

    def _claim(self, name: str, namespace: str, node: str | None, local: bool) -> Iterator[Object]:
        dice = self.dice
        classes = [("late", 25), ("zonal", 20), ("gp2", 20), ("gp2-zonal", 10), ("shared", 8), ("eager", 5), ("", 2)]
        storage_class = "local" if local else dice.weighted(*classes, ("absent", 1), ("local", 4))
        mode = dice.weighted(("ReadWriteOnce", 80), ("ReadWriteOncePod", 15), ("ReadWriteMany", 5))
        spec: Object = {
            "accessModes": [mode],
            "storageClassName": storage_class,
            "resources": {"requests": {"storage": dice.choice(["1Gi", "5Gi", "10Gi", "50Gi"])}},
        }
        meta: Object = {"name": name, "namespace": namespace, "annotations": {}} | dice.maybe(0.015, TERMINATING)
        claim: Object = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": meta, "spec": spec}
        reference = {"claimRef": {"name": name, "namespace": namespace}}
        behind = []
        if dice.chance(0.9 if node else 0.15 if local else 0.55):
            volume = self._made_volume(name, storage_class)
            volume["spec"] |= reference | {"accessModes": [mode]}
            spec["volumeName"] = name
            if dice.chance(0.98):
                meta["annotations"]["pv.kubernetes.io/bind-completed"] = "yes"
                claim["status"] = {"phase": dice.weighted(("Bound", 99), ("Lost", 1))}
            behind += [volume] if dice.chance(0.99) else []
            if dice.chance(0.6 if node else 0.15):
                behind.append(self._attachment(name, node or dice.choice(self.nodes)))
        else:
            spec |= dice.maybe(0.1, {"volumeMode": "Block"})
            spec |= dice.maybe(0.15, {"selector": {"matchLabels": {"speed": "fast"}}})
            spec |= dice.maybe(0.03, {"volumeAttributesClassName": "gold"})
            chosen = {"volume.kubernetes.io/selected-node": node or dice.choice(self.nodes)}
            meta["annotations"] |= dice.maybe(0.07, chosen)
            if storage_class and dice.chance(0.05):
                meta["annotations"]["volume.beta.kubernetes.io/storage-class"] = spec.pop("storageClassName")
            if local and dice.chance(0.12):
                reserved = self._free_volume(name, dice.choice(self.nodes))
                reserved["spec"] |= reference
                behind.append(reserved)
        yield from (claim, *behind)

    def _made_volume(self, name: str, storage_class: str) -> Object:
        """A volume as its class's provisioner would have made it, today or years ago."""
        dice = self.dice
        spec: Object = {"storageClassName": storage_class}
        if storage_class == "local":
            return persistent_volume(name, spec | {"local": {"path": "/mnt"}} | on_nodes(HOST, dice.some(self.nodes)))
        if storage_class == "shared":
            return persistent_volume(name, spec | {"csi": {"driver": EFS, "volumeHandle": f"fs-{dice.randrange(2)}"}})
        zone, handle = dice.choice(ZONES), f"vol-{dice.randrange(4) if dice.chance(0.1) else name}"
        in_tree = storage_class.startswith("gp2")
        if in_tree:
            spec["awsElasticBlockStore"] = {"volumeID": dice.choice(["", f"aws://{zone}/"]) + handle}
        else:
            spec["csi"] = {"driver": EBS, "volumeHandle": handle}
        labels: Object = {}
        if dice.chance(0.75):
            spec |= on_nodes(dice.choice([ZONE, BETA_ZONE] if in_tree else [EBS_ZONE, ZONE, BETA_ZONE]), [zone])
        if "nodeAffinity" not in spec or (in_tree and dice.chance(0.5)):
            labels[dice.choice([ZONE, BETA_ZONE])] = "__".join(sorted({zone, dice.choice([zone, *ZONES])}))
            labels |= dice.maybe(0.4, {dice.choice([REGION_KEY, BETA_REGION]): "us-east-1"})
        return persistent_volume(name, spec, labels)

    def _free_volume(self, name: str, host: str) -> Object:
        """A pre-made disk. It may be too small, of the wrong mode, released or on its way out."""
        dice = self.dice
        spec: Object = {
            "storageClassName": dice.weighted(("local", 90), ("zonal", 10)),
            "capacity": {"storage": dice.choice(["5Gi", "10Gi", "100Gi"])},
            "accessModes": ["ReadWriteOnce", *(["ReadWriteMany"] if dice.chance(0.2) else [])],
            "local": {"path": "/mnt"},
        } | dice.maybe(0.1, {"volumeMode": "Block"})
        volume = persistent_volume(name, spec | on_nodes(HOST, [host]), dice.maybe(0.4, {"speed": "fast"}))
        volume["status"] = {"phase": dice.weighted(("Available", 90), ("Pending", 5), ("Released", 5))}
        if volume["status"]["phase"] == "Released":
            volume["spec"]["claimRef"] = {"name": "deleted", "namespace": "shop", "uid": "deleted"}
        volume["metadata"] |= dice.maybe(0.05, TERMINATING)
        return volume

    def _attachment(self, volume: str, node: str) -> Object:
        return {
            "apiVersion": STORAGE,
            "kind": "VolumeAttachment",
            "metadata": {"name": f"csi-{volume}"},
            "spec": {"attacher": EBS, "nodeName": node, "source": {"persistentVolumeName": volume}},
            "status": {"attached": self.dice.chance(0.8)},
        }
