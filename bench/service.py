"""Many live sandboxes under `serve`, and many short gated runs under `batch`."""

import ctypes
import http.client
import json
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from support import PROGRAM, QUICK, Scratch, descendants, median_seconds, memory_mib, report, scratch

LIVE = 20 if QUICK else 200
RUNS = 100 if QUICK else 10_000
WINDOW = RUNS // 10
PARALLEL = 2
ROUTED = """
[secrets.key]
from = "env:KEY"
env = "KEY"

[[route]]
host = "api.test"
allow = ["GET /items/*"]
secret = "key"
"""
PEER = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "true"]


@dataclass
class Service:
    pid: int
    port: int
    token: str

    def call(self, method: str, path: str, body: object = None) -> bytes:
        link = http.client.HTTPConnection("127.0.0.1", self.port)
        link.request(method, path, json.dumps(body or {}), {"Authorization": f"Bearer {self.token}"})
        response = link.getresponse()
        answer = response.read()
        link.close()
        if response.status >= 300:
            sys.exit(f"{method} {path}: {answer!r}")
        return answer


def descriptors(pid: int) -> int:
    return len(list(Path(f"/proc/{pid}/fd").iterdir()))


def mounts() -> int:
    return len(Path("/proc/self/mountinfo").read_text().splitlines())


def adopt_orphans() -> None:
    """A process that outlives its parent then stays among our descendants, where it is counted."""
    set_child_subreaper = 36
    if ctypes.CDLL(None).prctl(set_child_subreaper, 1, 0, 0, 0) != 0:
        sys.exit("cannot adopt orphans")


def leftovers() -> int:
    return len(descendants(os.getpid())) - 1


def hold_many(service: Service) -> None:
    # The first sandbox opens what the service keeps for good.
    service.call("POST", "/v1/sandboxes", {"label": "first"})
    service.call("DELETE", "/v1/sandboxes/first")
    time.sleep(0.5)
    before = descriptors(service.pid)
    for index in range(LIVE):
        service.call("POST", "/v1/sandboxes", {"label": f"s{index}"})
        service.call("POST", f"/v1/sandboxes/s{index}/commands", {"command": ["true"]})
    listed = json.loads(service.call("GET", "/v1/sandboxes"))["sandboxes"]
    if sum(sandbox["state"] == "running" for sandbox in listed) != LIVE:
        sys.exit("not every sandbox is running")
    pids = descendants(service.pid)
    detail = f"{LIVE} at once, each with a route and a secret; {len(pids)} processes, the service included"
    report("Memory of a live sandbox, MiB (PSS)", memory_mib(pids) / LIVE, detail, at_most=15)

    for index in range(LIVE):
        service.call("DELETE", f"/v1/sandboxes/s{index}")
    time.sleep(0.5)
    leaked = descriptors(service.pid) - before + leftovers() - 1
    report("Descriptors and processes left by destroyed sandboxes", leaked, f"{LIVE} sandboxes", at_most=0)


def measure_service(place: Scratch) -> None:
    config = place.root / "ceiling.toml"
    config.write_text(ROUTED)
    token = place.run(PROGRAM, "token", "create", "bench").strip()
    limits = [f"--{name}=100000" for name in ("max-sandboxes", "max-running", "capacity", "rate")]
    command = [str(PROGRAM), "serve", "--listen=127.0.0.1:0", f"--config={config}", *limits]
    env = {**place.env, "KEY": "made-up-key-for-the-benchmark"}
    with subprocess.Popen(command, cwd=place.project, env=env, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        try:
            hold_many(Service(process.pid, int(process.stderr.readline().rsplit(":", 1)[1]), token))
        finally:
            process.terminate()


def measure_batch(place: Scratch) -> None:
    jobs = place.root / "jobs.jsonl"
    jobs.write_text("".join(json.dumps({"id": index, "command": ["true"]}) + "\n" for index in range(RUNS)))
    command = [str(PROGRAM), "batch", str(jobs), "--json", f"--parallel={PARALLEL}"]
    peer = [time_peer(place)]
    # Bubblewrap leaves orphans of its own, so only what the batch adds is counted.
    before, seconds, held = mounts() + leftovers(), [], []
    start = time.perf_counter()
    with subprocess.Popen(
        command, cwd=place.project, env=place.env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        assert process.stdout
        for line in process.stdout:
            result = json.loads(line)
            if result["exit_code"] != 0:
                process.kill()
                sys.exit(f"a job failed: {result}")
            seconds.append(result["seconds"])
            if process.poll() is None and len(seconds) < RUNS - 2 * PARALLEL:
                held.append(descriptors(process.pid))
    taken = time.perf_counter() - start
    left = mounts() + leftovers() - before
    peer.append(time_peer(place))
    if len(seconds) != RUNS:
        sys.exit(f"only {len(seconds)} jobs have a result")

    report("Gated runs a second", RUNS / taken, f"{RUNS} runs of `true`, {PARALLEL} at once")
    first, last = statistics.mean(seconds[:WINDOW]), statistics.mean(seconds[-WINDOW:])
    drift = peer[1] / peer[0]
    detail = f"{last * 1000:.1f} ms against {first * 1000:.1f} ms; for bubblewrap the ratio was {drift:.2f}"
    report(f"Time of the last {WINDOW} runs over the first {WINDOW}", last / first, detail, at_most=1.1)
    # Each job under way holds a few descriptors. One leaked by every run would raise the floor.
    growth = min(held[-WINDOW:]) - max(held[:WINDOW])
    report("Descriptors, mounts and processes leaked", max(growth, 0) + left, f"{RUNS} runs", at_most=0)


def time_peer(place: Scratch) -> float:
    return median_seconds(50, lambda: place.run(*PEER))[0]


def main() -> None:
    adopt_orphans()
    for measure in (measure_service, measure_batch):
        with scratch() as place:
            measure(place)


if __name__ == "__main__":
    main()
