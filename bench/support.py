"""What the benchmarks share. Each measures us and a peer in the same run, and prints the ratio."""

import contextlib
import os
import random
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("COFFERDAM_BUILD", REPOSITORY / "build"))
PROGRAM = Path(os.environ.get("COFFERDAM_PROGRAM", BUILD / "cofferdam"))
QUICK = "--quick" in sys.argv


@dataclass
class Scratch:
    """A made-up home, project and state folder."""

    root: Path
    project: Path
    env: dict[str, str]

    def run(self, *command: str | Path, expect: int = 0) -> str:
        done = subprocess.run(
            command, cwd=self.project, env=self.env, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        if done.returncode != expect:
            sys.exit(f"{command} exited with {done.returncode}:\n{done.stderr}")
        return done.stdout


@contextlib.contextmanager
def scratch() -> Iterator[Scratch]:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("benchmarks run only in a sealed network: use scripts/bench")
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        root = Path(folder)
        for name in ("home", "project"):
            (root / name).mkdir()
        env = {"PATH": "/usr/bin:/bin:/usr/sbin", "HOME": f"{root}/home", "XDG_STATE_HOME": f"{root}/state"}
        yield Scratch(root, root / "project", env)


def fill(folder: Path, files: int) -> None:
    for number in range(files):
        path = folder / f"d{number // 400}/e{number // 20}/f{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"line {number}\n" * 20)


def median_seconds(rounds: int, *jobs: Callable[[], object]) -> list[float]:
    """The median time of each job. They take turns, so that a change in load falls on all alike, and in a
    changing order, since the kernel is still tidying up after one when the next starts."""
    times: list[list[float]] = [[] for _ in jobs]
    order = random.Random(0)
    for _ in range(rounds):
        for job, taken in order.sample(list(zip(jobs, times)), len(jobs)):
            start = time.perf_counter()
            job()
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken) for taken in times]


def descendants(pid: int) -> list[int]:
    """The process and all beneath it."""
    children = [
        int(c) for task in Path(f"/proc/{pid}/task").glob("*/children") for c in task.read_text().split()
    ]
    return [pid] + [found for child in children for found in descendants(child)]


def memory_mib(pids: Sequence[int], field: str = "Pss") -> float:
    """Pss counts a shared page once, in shares; Rss counts it in every process."""
    lines = [line for pid in pids for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()]
    return sum(int(line.split()[1]) for line in lines if line.startswith(f"{field}:")) / 1024


def report(
    name: str, value: float, detail: str = "", at_most: float | None = None, at_least: float | None = None
) -> None:
    """Prints a figure as a row of docs/internals/performance.md."""
    target = ""
    if at_most is not None:
        target = f"at most {at_most:g}: {'met' if value <= at_most else 'MISSED'}"
    if at_least is not None:
        target = f"at least {at_least:g}: {'met' if value >= at_least else 'MISSED'}"
    figure = f"{value:.0f}" if value >= 100 else f"{value:.3g}"
    print(f"| {name} | {figure} | {target} | {detail} |", flush=True)
