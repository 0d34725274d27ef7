"""Times the binary on every shape at two sizes, and exits 1 if it misses a target."""

import argparse
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .catalog import SHAPES
from .files import write

CONTROL = "plain"
MOST_GROWTH = 15  # for ten times the nodes
MOST_TIMES_CONTROL = 6
MOST_MEBIBYTES = 300
MOST_TIMES_JSON = 4
COMMANDS = {
    "plan": ["plan", "-f", "cluster"],
    "lint": ["lint", "-f", "cluster"],
    "explain": ["explain", "-f", "cluster"],
    "diff": ["diff", "-f", "cluster", "--after", "change"],
}


@dataclass(frozen=True, order=True)
class Usage:
    cpu_seconds: float
    mebibytes: int


@dataclass
class Bench:
    binary: Path
    work: Path
    runs: int

    def folder(self, shape: str, nodes: int, as_yaml: bool = False) -> Path:
        folder = self.work / f"{shape}-{nodes}{'-yaml' if as_yaml else ''}"
        if not (folder / "change" / "aws.json").exists():
            write(shape, nodes, folder, as_yaml)
        return folder

    def measure(self, command: str, folder: Path) -> Usage:
        """The least of several runs, since other work on the machine only ever adds to the time."""
        return min(self.run(COMMANDS[command], folder) for _ in range(self.runs))

    def run(self, arguments: list[str], folder: Path) -> Usage:
        process = subprocess.Popen([self.binary, *arguments], cwd=folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        # lint and diff exit 1 for what they find.
        if process.returncode not in (0, 1):
            sys.exit(f"{arguments[0]} exited with {process.returncode} in {folder}")
        return Usage(usage.ru_utime + usage.ru_stime, usage.ru_maxrss >> 10)


def report_shape(bench: Bench, shape: str, command: str, nodes: int, control: Usage) -> bool:
    small = bench.measure(command, bench.folder(shape, nodes // 10))
    large = bench.measure(command, bench.folder(shape, nodes))
    growth = large.cpu_seconds / small.cpu_seconds
    times_control = large.cpu_seconds / control.cpu_seconds
    is_met = growth <= MOST_GROWTH and times_control <= MOST_TIMES_CONTROL and large.mebibytes <= MOST_MEBIBYTES
    figures = f"{small.cpu_seconds:7.3f} {large.cpu_seconds:7.2f} {growth:7.1f} {times_control:7.1f}"
    print(f"{shape:26} {command:8} {figures} {large.mebibytes:5}{'' if is_met else '  missed'}", flush=True)
    return is_met


def report_yaml(bench: Bench, nodes: int) -> bool:
    as_json = bench.measure("plan", bench.folder(CONTROL, nodes))
    as_yaml = bench.measure("plan", bench.folder(CONTROL, nodes, as_yaml=True))
    times = as_yaml.cpu_seconds / as_json.cpu_seconds
    is_met = times <= MOST_TIMES_JSON
    print(f"YAML takes {as_yaml.cpu_seconds:.2f} s, {times:.1f} times as long as JSON{'' if is_met else ': missed'}")
    return is_met


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m benches.shapes", description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("shapes", nargs="*", metavar="shape", help=f"all by default: {', '.join(SHAPES)}")
    parser.add_argument("--command", action="append", choices=COMMANDS, help="all by default")
    parser.add_argument("--nodes", type=int, default=5000, help="the larger size; the smaller is a tenth of it")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the clusters here, and use them again")
    args = parser.parse_args()
    if unknown := set(args.shapes) - set(SHAPES):
        parser.error(f"no such shape: {', '.join(sorted(unknown))}")

    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args.binary.resolve(), args.keep or Path(scratch), args.runs)
        print(f"{'SHAPE':26} {'COMMAND':8} {args.nodes // 10:7} {args.nodes:7} {'GROWTH':>7} {'/PLAIN':>7} {'MiB':>5}")
        verdicts = []
        for command in args.command or COMMANDS:
            control = bench.measure(command, bench.folder(CONTROL, args.nodes))
            verdicts += [report_shape(bench, shape, command, args.nodes, control) for shape in args.shapes or SHAPES]
        verdicts.append(report_yaml(bench, args.nodes))
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
