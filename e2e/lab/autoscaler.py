"""The processes under test."""

import re
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import requests

from .account import DISCOVERY_TAGS
from .processes import free_port, kill, spawn, wait_for


def stock_flags(discovery: Iterable[str] = DISCOVERY_TAGS) -> list[str]:
    return ["--cloud-provider=aws", f"--node-group-auto-discovery=asg:tag={','.join(discovery)}"]


class Replica:
    def __init__(self, log: Path) -> None:
        self.log = log
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.process: subprocess.Popen[bytes] | None = None

    def start(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        self.process = spawn([*command, f"--address=127.0.0.1:{self.port}"], self.log, environment)

    def exit_status(self) -> int | None:
        return self.process.poll() if self.process else None

    def terminate(self) -> int | None:
        if self.process:
            self.process.terminate()
            wait_for("the autoscaler to exit", lambda: self.exit_status() is not None, 30)
        return self.exit_status()

    def kill(self) -> None:
        # Another thread may be checking that it has not exited.
        process = self.process
        self.process = None
        if process:
            kill(process)

    def get(self, path: str) -> str:
        """The status code and the body, or nothing while the port is closed."""
        try:
            reply = requests.get(self.url + path, timeout=30)
        except OSError:
            return ""
        return f"{reply.status_code} {reply.text}"

    def has_ordered(self) -> bool:
        return bool(re.search(r"^cluster_autoscaler_scaled_up_nodes_total\S* [1-9]", self.get("/metrics"), re.M))
