"""Saves a scenario, up to its first expectation, as the files that a user would collect with kubectl and aws."""

import itertools
import json
import subprocess
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from .scenario import perform
from .stage import Stage

KINDS = "nodes,pods,daemonsets,replicasets,statefulsets,pv,pvc,storageclasses,csinodes,csidrivers,pdb,namespaces"


def capture(stage: Stage, out: Path) -> None:
    steps = stage.scenario["steps"]
    for step in itertools.takewhile(lambda step: "expect" not in step, steps):
        perform(stage, step)
    time.sleep(6)  # lets the controllers and the scheduler settle
    files = out / "input"
    files.mkdir(parents=True, exist_ok=True)
    (files / "cluster.yaml").write_text(stage.cluster.kubectl("get", KINDS, "--all-namespaces", "-o", "yaml"))
    if ranked := stage.cluster.kubectl(
        "get",
        "configmap",
        "cluster-autoscaler-priority-expander",
        "-n",
        "kube-system",
        "--ignore-not-found",
        "-o",
        "yaml",
    ):
        (files / "priorities.yaml").write_text(ranked)

    def aws(name: str, *arguments: str) -> None:
        done = subprocess.run(["aws", *arguments], env=stage.account.environment(), check=True, capture_output=True)
        (files / f"{name}.json").write_bytes(done.stdout)

    groups = [group for group in stage.fleet.groups.values() if group.spec.get("discovered", True)]
    aws(
        "groups", "autoscaling", "describe-auto-scaling-groups", "--auto-scaling-group-names", *(g.name for g in groups)
    )
    for group in groups:
        aws(
            f"launch-template-{group.name}",
            "ec2",
            "describe-launch-template-versions",
            "--launch-template-id",
            group.launch_template_id,
        )
        if "managed" in group.spec:
            aws(
                f"node-group-{group.name}",
                "eks",
                "describe-nodegroup",
                "--cluster-name",
                "lab",
                "--nodegroup-name",
                group.name,
            )
    later = datetime.now(UTC) + timedelta(hours=2)  # so that no pod or node is still new
    case = {
        "about": stage.scenario["about"],
        "flags": [*stage.scenario.get("flags", []), f"--now={later:%Y-%m-%dT%H:%M:%SZ}"],
        "before": {group.name: group.desired for group in groups},
        "expect": stage.scenario["offline"],
    }
    (out / "case.json").write_text(json.dumps(case, indent=2) + "\n")
