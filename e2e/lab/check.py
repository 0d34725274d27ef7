"""Runs a binary's offline commands on a case's files, and compares the answers with the case's."""

import json
import re
import shlex
import shutil
import statistics
import subprocess
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

Object = dict[str, Any]

UNITS = {"": 1, "m": 1e-3, "k": 1e3, "M": 1e6, "G": 1e9, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40}
FORECAST_TOLERANCE = {"cpu": 0.0, "pods": 0.0, "ephemeral-storage": 0.005, "memory": 0.07}
MEDIAN_MEMORY_ERROR = 0.015
NEVER_WHEN_CLEAN = {"tag-misspelt", "tag-invalid", "not-balanced"}


class CommandFailed(Exception):
    """The binary gave no usable answer."""


def differences(case_dir: Path, command: Sequence[str]) -> Iterator[str]:
    case = json.loads((case_dir / "case.json").read_text())
    wanted = case["expect"]

    def ask(verb: str, statuses: tuple[int, ...] = (0,)) -> Object:
        arguments = [*command, verb, "-f", str(case_dir / "input"), "-o", "json", *case.get("flags", [])]
        done = subprocess.run(arguments, capture_output=True, text=True, timeout=60, check=False)
        if done.returncode not in statuses:
            raise CommandFailed(f"{verb} exited with {done.returncode}: {done.stderr.strip()[-300:]}")
        answer = dict(json.loads(done.stdout))
        if verb == "lint" and done.returncode != any(finding["severity"] == "error" for finding in answer["findings"]):
            raise CommandFailed("lint must exit with 1 exactly when it finds an error")
        return answer

    try:
        if wanted.keys() & {"sizes", "total", "removes", "ends", "replaces"}:
            yield from plan_differences(wanted, case["before"], ask("plan"))
        for each in wanted.get("commands", []):
            yield from command_differences(each, command, case_dir)
        if wanted.keys() & {"findings", "clean"}:
            yield from lint_differences(wanted, ask("lint", (0, 1))["findings"])
        if "allocatable" in wanted:
            yield from forecast_differences(wanted, ask("template")["templates"])
        if "fitsNodes" in wanted:
            yield from fit_differences(wanted["fitsNodes"], ask("explain")["pods"])
    except (CommandFailed, KeyError, TypeError, ValueError, subprocess.TimeoutExpired) as error:
        yield f"{type(error).__name__}: {error}"


def plan_differences(wanted: Object, before: dict[str, int], plan: Object) -> Iterator[str]:
    sizes = dict(before)
    for step in plan["scaleUp"]:
        if (step["from"], step["to"]) != (before[step["group"]], before[step["group"]] + step["add"]):
            yield f"{step} does not start from size {before[step['group']]} and add up"
        sizes[step["group"]] += step["add"]
    unnamed_stay = {} if "total" in wanted else before
    yield from size_differences(wanted | {"sizes": unnamed_stay | wanted.get("sizes", {})}, sizes)
    going = {step["node"] for step in plan["scaleDown"]}
    if len(going) != wanted.get("removes", len(going)):
        yield f"{len(going)} nodes would go, wanted {wanted['removes']}"
    if must_stay := going - set(wanted.get("removable", going)):
        yield f"{sorted(must_stay)} must stay"
    if "ends" in wanted and len(plan["terminate"]) != wanted["ends"]:
        yield f"{len(plan['terminate'])} instances would end undrained, wanted {wanted['ends']}"
    if "replaces" in wanted:
        yield from replacement_differences(wanted["replaces"], wanted.get("with", {}), plan["replace"])


def replacement_differences(nodes: list[str], sizes: dict[str, int], steps: list[Object]) -> Iterator[str]:
    replaced = sorted(node for step in steps for node in step["nodes"])
    added: Counter[str] = Counter()
    for step in steps:
        for order in step["add"]:
            added[order["group"]] += order["add"]
    if replaced != nodes or dict(added) != sizes:
        yield f"{replaced} would be replaced by {dict(added)}, wanted {nodes} by {sizes}"


def command_differences(wanted: Object, command: Sequence[str], case_dir: Path) -> Iterator[str]:
    """Runs in the case's folder. Patterns are matched against all the output, with its white space squeezed."""
    binary = Path(shutil.which(command[0]) or command[0]).resolve()
    arguments = [str(binary), *command[1:], *shlex.split(wanted["run"])]
    done = subprocess.run(arguments, cwd=case_dir, capture_output=True, text=True, timeout=60, check=False)
    name = f"`{wanted['run']}`"
    statuses = wanted.get("exits", [0])
    if done.returncode not in statuses:
        yield f"{name} exited with {done.returncode}, wanted {statuses}"
    text = " ".join((done.stdout + done.stderr).split())
    for pattern in wanted.get("says", []):
        if not re.search(pattern, text):
            yield f"{name} does not say /{pattern}/"
    for pattern in wanted.get("omits", []):
        if re.search(pattern, text):
            yield f"{name} says /{pattern}/"
    lines = done.stdout.count("\n")
    if lines > wanted.get("mostLines", lines):
        yield f"{name} prints {lines} lines, wanted at most {wanted['mostLines']}"


def size_differences(wanted: Object, sizes: dict[str, int]) -> Iterator[str]:
    for name, size in wanted.get("sizes", {}).items():
        if sizes[name] != size:
            yield f"{name} has size {sizes[name]}, wanted {size}"
    total = sum(size for name, size in sizes.items() if name != "system")
    if total != wanted.get("total", total):
        yield f"the groups hold {total} nodes, wanted {wanted['total']}"


def lint_differences(wanted: Object, findings: list[Object]) -> Iterator[str]:
    for code, groups in wanted.get("findings", {}).items():
        if (found := {finding["group"] for finding in findings if finding["code"] == code}) != set(groups):
            yield f"{code} is raised on {sorted(found)}, wanted {sorted(groups)}"
    alarms = [
        finding["code"] for finding in findings if finding["severity"] == "error" or finding["code"] in NEVER_WHEN_CLEAN
    ]
    if wanted.get("clean") and alarms:
        yield f"a sound set-up has {alarms}"


def fit_differences(wanted: dict[str, list[str]], pods: list[Object]) -> Iterator[str]:
    found = {pod["pod"]: set(pod["fitsNodes"]) for pod in pods}
    for pod, nodes in wanted.items():
        if pod not in found:
            yield f"{pod} is not explained"
        elif found[pod] != set(nodes):
            extra, missing = sorted(found[pod] - set(nodes)), sorted(set(nodes) - found[pod])
            yield f"{pod}: wrongly fits {extra}, wrongly refused {missing}"


def forecast_differences(wanted: Object, templates: list[Object]) -> Iterator[str]:
    forecasts = {template["group"]: template["node"]["status"]["allocatable"] for template in templates}
    memory_errors = []
    for group, real in wanted["allocatable"].items():
        for resource, quantity in real.items():
            error = abs(amount(forecasts[group][resource]) / amount(quantity) - 1)
            memory_errors += [error] if resource == "memory" else []
            if error > FORECAST_TOLERANCE[resource] + 1e-9:
                yield f"{group}: {resource} is forecast as {forecasts[group][resource]}, and was {quantity}"
    if (median := statistics.median(memory_errors)) > wanted.get("medianMemoryError", MEDIAN_MEMORY_ERROR):
        yield f"the median memory error is {median:.1%}"


def amount(quantity: str) -> float:
    ((number, unit),) = re.findall(r"^([\d.]+)(\w*)$", quantity)
    return float(number) * UNITS[unit]
