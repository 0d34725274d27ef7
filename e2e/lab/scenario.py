"""Plays a scenario's steps against an autoscaler, and checks what becomes of the pods and groups."""

import time
from collections.abc import Iterable

from .commands import command_differences, leaks
from .control_plane import Object
from .expectations import differences
from .stage import Stage, Unmet
from .workloads import costly_priorities, workload

# Scenarios judge outcomes, not speed: this lets an autoscaler cache its view of AWS for a minute, twice.
DEFAULT_WITHIN = 150
DEFAULT_HOLD = 5


def prepare(stage: Stage) -> None:
    stage.set_up()
    for short in stage.scenario.get("running", []):
        stage.cluster.apply(workload(short))
        expect(stage, {"running": {short["name"]: short.get("replicas", 1)}, "hold": 0})


def play(stage: Stage) -> None:
    for number, step in enumerate(stage.scenario["steps"], 1):
        if "expect" in step:
            stage.start_autoscalers()
        try:
            perform(stage, step)
        except Unmet as unmet:
            raise Unmet(f"step {number}: {unmet}") from None


def perform(stage: Stage, step: Object) -> None:
    ((verb, value),) = step.items()
    match verb:
        case "pods":
            stage.cluster.apply(workload(value))
        case "apply":
            stage.cluster.apply([value])
        case "kubectl":
            stage.cluster.kubectl(*(stage.expand(word) for word in value))
        case "group":
            stage.update_group(value)
        case "throttle":
            stage.account.gateway.throttled = value
        case "loseReplies":
            stage.account.gateway.lost_replies = value
        case "hang":
            stage.account.gateway.hangs[value["call"]] = value.get("takesEffect", False)
        case "slowRead":
            slow_read(stage, value["seconds"], value["steps"])
        case "costlyPriorities":
            stage.cluster.create([costly_priorities(stage.namespace, value)])
        case "forbid":
            stage.grant_stock_rights(but=value)
        case "network":
            stage.link.cut = {"cut": True, "mended": False}[value]
        case "managementReplies":
            stage.managed_by().link.loses_replies = {"lost": True, "arrive": False}[value]
        case "before":
            intercept(stage, value["write"], value["steps"], value.get("lands", True))
        case "flags":
            stage.flags = value
        case "restart":
            restart(stage, value)
        case "command":
            require(command_differences(stage, value))
        case "noSecrets":
            require(leaks(stage.work / value["folder"], value["secrets"]))
        case "expect" | "await":
            expect(stage, value)
        case _:
            raise ValueError(f"unknown step {verb!r}")


def require(found: Iterable[str]) -> None:
    if message := "; ".join(found):
        raise Unmet(message)


def intercept(stage: Stage, write: str, steps: list[Object], lands: bool) -> None:
    def action() -> bool:
        for step in steps:
            perform(stage, step)
        return lands

    stage.interceptor.actions[write] = action


def slow_read(stage: Stage, seconds: float, steps: list[Object]) -> None:
    def hold_up() -> None:
        due = time.monotonic() + seconds
        for step in steps:
            perform(stage, step)
        time.sleep(max(0, due - time.monotonic()))

    stage.account.gateway.slow_reads.append(hold_up)


def restart(stage: Stage, how: bool | str) -> None:
    """An autoscaler that is stopped here starts again at the next `expect`."""
    match how:
        case "apiServer":
            stage.cluster.restart_api_server()
        case "acting":
            (leader,) = (replica for replica in stage.replicas if replica.has_ordered())
            leader.kill()
        case True | "gracefully":
            for replica in stage.replicas:
                if how == "gracefully" and (status := replica.terminate()):
                    raise Unmet(f"SIGTERM ended the autoscaler with status {status}")
                replica.kill()
        case _:
            raise ValueError(f"unknown restart {how!r}")


def expect(stage: Stage, wanted: Object) -> None:
    """Waits until all that is wanted has held for `hold` seconds on end."""
    hold = wanted.get("hold", DEFAULT_HOLD)
    since = time.monotonic()
    deadline = since + wanted.get("within", DEFAULT_WITHIN)
    while True:
        check_invariants(stage, wanted)
        if found := list(differences(stage, wanted)):
            since = time.monotonic()
            if since > deadline:
                require(found)
        elif time.monotonic() >= since + hold:
            return
        time.sleep(0.3)


def check_invariants(stage: Stage, wanted: Object) -> None:
    for replica in stage.replicas:
        if (status := replica.exit_status()) is not None:
            raise Unmet(f"the autoscaler exited with status {status}")
    if not stage.kubelets.is_alive():
        raise RuntimeError("the lab's kubelets stopped")
    if stage.management and not stage.management.controllers.is_alive():
        raise RuntimeError("the lab's Cluster API stopped")
    if stage.management and stage.management.controllers.own_victims:
        raise Unmet(f"Cluster API had to choose which Machine to delete: {stage.management.controllers.own_victims}")
    if stage.kubelets.killed_pods:
        raise Unmet(f"an instance was ended under running pods: {sorted(stage.kubelets.killed_pods)}")
    if stage.fleet.launches > wanted.get("launchesAtMost", stage.fleet.launches):
        raise Unmet(f"{stage.fleet.launches} instances launched, wanted at most {wanted['launchesAtMost']}")
