"""Tolerations, selectors, affinity and topology spread."""

from ..control_plane import Object
from ..kubelets import ZONE
from .dice import Dice

HOST = "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
ZONES = ["us-east-1a", "us-east-1b", "us-east-1c"]
NAMESPACES = {"shop": "prod", "blog": "prod", "test": "dev"}
APPS = ["web", "api", "db", "cache", "queue", "cron"]
NODE_LABELS = {
    "pool": ["general", "batch", "gpu"],
    "rack": ["r1", "r2", "r3", "r4", ""],
    "generation": ["4", "5", "6", "10"],
}


class Constraints:
    def __init__(self, dice: Dice, nodes: list[str]) -> None:
        self.dice, self.nodes = dice, nodes

    def spec(self, odds: float) -> Object:
        """The part of a pod's spec that says where it may go. Each kind of rule has these odds."""
        dice = self.dice
        spec: Object = {}
        if dice.chance(0.4):
            spec["tolerations"] = dice.several(self._toleration)
        if dice.chance(odds):
            key = dice.choice(list(NODE_LABELS))
            spec["nodeSelector"] = {key: dice.choice(NODE_LABELS[key])}
        affinity: Object = {}
        if dice.chance(odds):
            affinity["nodeAffinity"] = {REQUIRED: {"nodeSelectorTerms": dice.several(self._node_term)}}
        for kind in ("podAffinity", "podAntiAffinity"):
            if dice.chance(odds):
                affinity[kind] = {REQUIRED: dice.several(self._pod_term)}
            elif dice.chance(0.05):
                affinity[kind] = {PREFERRED: [{"weight": 100, "podAffinityTerm": self._pod_term()}]}
        if dice.chance(1.5 * odds):
            spec["topologySpreadConstraints"] = [self._spread(key) for key in dice.some([ZONE, HOST, "rack"])]
        return spec | {"affinity": affinity}

    def _toleration(self) -> Object:
        pick = self.dice.choice
        key = pick(["dedicated", "spot", "node.kubernetes.io/unschedulable"])
        matches: list[Object] = [
            {"operator": "Exists"},
            {"key": key, "operator": "Exists"},
            {"key": key},
            {"key": key, "value": pick(["a", "b"])},
        ]
        effects: list[Object] = [
            {},
            {"effect": "NoSchedule"},
            {"effect": "NoExecute"},
            {"effect": "NoExecute", "tolerationSeconds": 0},
        ]
        return pick(matches) | pick(effects)

    def _node_term(self) -> Object:
        dice = self.dice
        if dice.chance(0.1):
            field = {"key": "metadata.name", "operator": dice.choice(["In", "NotIn"])}
            term = {"matchFields": [field | {"values": [dice.choice(self.nodes)]}]}
            return term | dice.maybe(0.3, {"matchExpressions": [self._node_expression()]})
        return {} if dice.chance(0.05) else {"matchExpressions": dice.several(self._node_expression)}

    def _node_expression(self) -> Object:
        pick = self.dice.choice
        if self.dice.chance(0.2):
            return {"key": "generation", "operator": pick(["Gt", "Lt"]), "values": [pick(["5", "9"])]}
        return self._expression(NODE_LABELS | {ZONE: ZONES})

    def _expression(self, labels: dict[str, list[str]]) -> Object:
        key = self.dice.choice(list(labels))
        operator = self.dice.choice(["In", "In", "NotIn", "Exists", "DoesNotExist"])
        values: Object = {"values": self.dice.some(labels[key])} if "In" in operator else {}
        return {"key": key, "operator": operator} | values

    def _selector(self, *key_lists: str) -> Object:
        """Mostly one app; at times an expression, everything (empty) or nothing (absent)."""
        by_app: Object = {"labelSelector": {"matchLabels": {"app": self.dice.choice([*APPS, "new"])}}}
        expression = self._expression({"app": APPS, "version": ["v1", "v2"]})
        return self.dice.weighted(
            (by_app, 55),
            (by_app | {self.dice.choice(key_lists): ["version"]}, 22),
            ({"labelSelector": {}, self.dice.choice(key_lists): self.dice.some(["app", "version"])}, 5),
            ({"labelSelector": {"matchExpressions": [expression]}}, 12),
            ({"labelSelector": {}}, 3),
            ({}, 3),
        )

    def _pod_term(self) -> Object:
        dice = self.dice
        named: Object = {"namespaces": dice.some(list(NAMESPACES))}
        by_name = {"kubernetes.io/metadata.name": dice.choice(list(NAMESPACES))}
        scope: Object = dice.weighted(
            ({}, 10),
            (named, 4),
            ({"namespaceSelector": {}}, 2),
            ({"namespaceSelector": {"matchLabels": {"stage": "prod"}}}, 3),
            (named | {"namespaceSelector": {"matchLabels": by_name}}, 1),
        )
        key = dice.weighted((HOST, 6), ("rack", 2), (ZONE, 1))
        return {"topologyKey": key} | self._selector("matchLabelKeys", "mismatchLabelKeys") | scope

    def _spread(self, key: str) -> Object:
        dice = self.dice
        constraint = {"topologyKey": key, "maxSkew": dice.choice([1, 1, 2]), "whenUnsatisfiable": "DoNotSchedule"}
        variant: Object = dice.weighted(
            ({}, 3), ({"minDomains": dice.choice([2, 4])}, 1), ({"whenUnsatisfiable": "ScheduleAnyway"}, 1)
        )
        policies = dice.maybe(0.5, {"nodeAffinityPolicy": "Ignore"}) | dice.maybe(0.5, {"nodeTaintsPolicy": "Honor"})
        return constraint | self._selector("matchLabelKeys") | variant | policies
