"""The engine beside rootless podman with runc: `exec`, and the memory of many live containers."""

import http.client
import json
import os
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from rootless import IMAGE, PODMAN, become_ordinary_user, end_podman, load_image
from support import QUICK, REPOSITORY, Scratch, descendants, median_seconds, memory_mib, report, scratch

LIVE = 10 if QUICK else 100
DOCKER = Path(os.environ.get("COFFERDAM_TOOLS", REPOSITORY / "build/tools")) / "bin/docker"


class Connection(http.client.HTTPConnection):
    def __init__(self, path: Path) -> None:
        super().__init__("engine")
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.connect(str(path))

    def post(self, target: str, body: dict[str, object]) -> bytes:
        self.request("POST", target, json.dumps(body))
        response = self.getresponse()
        if response.status >= 300:
            sys.exit(f"{target}: {response.read()!r}")
        return response.read()


def exec_by_api(path: Path) -> None:
    """As docker-py does it, with no client to start."""
    connection = Connection(path)
    order: dict[str, object] = {"Cmd": ["sh", "-c", "echo ran"], "AttachStdout": True}
    made = json.loads(connection.post("/containers/live0/exec", order))
    if not connection.post(f"/exec/{made['Id']}/start", {}).endswith(b"ran\n"):
        sys.exit("the command did not run")
    connection.close()


def start_live(box: Scratch, number: int) -> None:
    box.run("docker", "run", "-d", "--name", f"live{number}", "--network", "net", IMAGE, "sleep", "3600")


def compare_with_podman(box: Scratch, path: Path) -> None:
    box.run(
        *PODMAN, "run", "-d", "--name", "peer", "--network=none", "--stop-timeout=0", IMAGE, "sleep", "3600"
    )
    peer, by_client, by_api, peer_run, run = median_seconds(
        5 if QUICK else 100,
        lambda: box.run(*PODMAN, "exec", "peer", "sh", "-c", "echo ran"),
        lambda: box.run("docker", "exec", "live0", "sh", "-c", "echo ran"),
        lambda: exec_by_api(path),
        lambda: box.run(*PODMAN, "run", "--rm", "--network=none", IMAGE, "true"),
        lambda: box.run("docker", "run", "--rm", IMAGE, "true"),
    )
    for name, ours, theirs, target in (
        ("`docker exec`, times faster than `podman exec`", by_client, peer, 3),
        ("the same through the API, with no client to start", by_api, peer, None),
        ("`docker run --rm`, times faster than `podman run --rm`", run, peer_run, None),
    ):
        report(name, theirs / ours, f"{ours * 1000:.1f} ms against {theirs * 1000:.0f} ms", at_least=target)


def main() -> None:
    # The broker's memory can be looked at only by root, so one process stays that.
    with scratch() as box, ProcessPoolExecutor(1) as root:
        root.submit(os.getuid).result()
        shutil.copy(DOCKER, box.root)
        program = become_ordinary_user(box)
        path = box.root / "engine.sock"
        box.env.update(PATH=f"{box.root}:{box.env['PATH']}", DOCKER_HOST=f"unix://{path}")
        command = [str(program), "engine", "--socket", str(path)]
        with subprocess.Popen(command, env=box.env, cwd=box.project, stderr=subprocess.PIPE) as engine:
            assert engine.stderr is not None
            engine.stderr.readline()
            try:
                load_image(box, program)
                box.run("docker", "network", "create", "net")
                start_live(box, 0)
                compare_with_podman(box, path)
                for number in range(1, LIVE):
                    start_live(box, number)
                live = box.run("docker", "ps", "-q").split()
                if len(live) != LIVE:
                    sys.exit("not every container is live")
                pids = descendants(engine.pid)
                each = root.submit(memory_mib, pids).result() / LIVE
                detail = f"{len(pids)} processes, the engine and the commands included; no route"
                report(f"memory for each of {LIVE} live containers, MiB", each, detail, at_most=10)
                box.run("docker", "rm", "--force", *live)
                box.run("docker", "rmi", IMAGE)
            finally:
                engine.terminate()
                end_podman(box)


if __name__ == "__main__":
    main()
