"""Saves a shape as the files that `nodecast plan -f` reads."""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from .catalog import SHAPES
from .objects import Fleet


def write(shape: str, nodes: int, folder: Path, as_yaml: bool = False) -> None:
    """Writes `cluster/`, and beside it `change/`, in which one group has another maximum."""
    fleet = Fleet(nodes)
    # A shape may alter the fleet, so the nodes come last.
    items = chain(SHAPES[shape](fleet), fleet.nodes())
    cluster = folder / "cluster"
    cluster.mkdir(parents=True)
    with (cluster / ("objects.yaml" if as_yaml else "objects.json")).open("w") as file:
        if as_yaml:
            file.write("apiVersion: v1\nitems:\n")
            for item in items:
                file.writelines(f"{line}\n" for line in block_style([item]))
            file.write("kind: List\n")
        else:
            file.write('{"apiVersion":"v1","items":[')
            for index, item in enumerate(items):
                file.write((",\n" if index else "\n") + json.dumps(item, separators=(",", ":")))
            file.write('\n],"kind":"List"}\n')

    aws = fleet.aws()
    (cluster / "aws.json").write_text(json.dumps(aws))
    aws["AutoScalingGroups"][0]["MaxSize"] += 1
    (folder / "change").mkdir()
    (folder / "change" / "aws.json").write_text(json.dumps(aws))


def block_style(value: Any) -> Iterator[str]:
    """The lines of a value, as `kubectl get -o yaml` prints them."""
    if isinstance(value, list) and value:
        for element in value:
            for index, line in enumerate(block_style(element)):
                yield ("  " if index else "- ") + line
    elif isinstance(value, dict) and value:
        for key, inner in value.items():
            if isinstance(inner, dict | list) and inner:
                yield f"{key}:"
                indent = "  " if isinstance(inner, dict) else ""
                yield from (indent + line for line in block_style(inner))
            else:
                yield f"{key}: {next(block_style(inner))}"
    elif isinstance(value, str) and value[:1].isalpha() and value.lower() not in ("true", "false", "yes", "no"):
        yield value
    else:
        yield json.dumps(value)
