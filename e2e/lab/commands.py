"""Runs the binary's other commands against a stage, as an operator would."""

import base64
import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

from .control_plane import Object
from .expectations import mismatches
from .stage import Stage


def command_differences(stage: Stage, step: Object) -> Iterator[str]:
    arguments = [stage.expand(word) for word in step["args"]]
    environment = stage.account.environment() | stage.link.environment()
    if step.get("live", True):
        arguments += [*stage.connection_flags(), *stage.flags]
    else:
        # The endpoint stays on loopback, and there are no keys to call it with.
        environment = {name: value for name, value in environment.items() if "ACCESS_KEY" not in name}
    done = subprocess.run(
        [stage.command[0], *arguments], env=environment, capture_output=True, text=True, timeout=120, check=False
    )
    with (stage.work / "commands.log").open("a") as log:
        log.write(f"$ {' '.join(arguments)}\n{done.stdout}{done.stderr}\n")
    name = f"`{' '.join(step['args'])}`"
    if done.returncode != step.get("exit", 0):
        yield f"{name} exited with {done.returncode}: {done.stderr.strip()[-300:]}"
        return
    yield from mismatches(name, done.stdout + done.stderr, step.get("prints", []))
    if "samePlanAs" in step and decisions(done.stdout) != decisions(stage.outputs[step["samePlanAs"]]):
        yield f"{name} plans otherwise than {step['samePlanAs']}"
    if "saveAs" in step:
        stage.outputs[step["saveAs"]] = done.stdout


def decisions(output: str) -> object:
    """A plan, less the times at which it was made."""
    plan = json.loads(output)
    return plan["scaleUp"], plan["pods"], plan["findings"], [step["node"] for step in plan["scaleDown"]]


def leaks(folder: Path, secrets: list[str]) -> Iterator[str]:
    files = [path for path in folder.rglob("*") if path.is_file()]
    if not files:
        yield f"{folder.name} is empty"
    for path in files:
        text = path.read_text()
        yield from (f"{path.name} holds {secret}" for secret in secrets if any(s in text for s in spellings(secret)))


def spellings(secret: str) -> list[str]:
    """As it is, and inside base64 at each of the three offsets."""
    return [secret, *(base64.b64encode(secret[skip:].encode()).decode()[:-4] for skip in range(3))]
