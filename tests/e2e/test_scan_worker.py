"""Files are read by a confined worker, which is started only when needed and whose loss stops the run."""

import json
import os
import signal
import time
from pathlib import Path

from support.box import wait_for
from support.processes import crash, find

WORKER = "cofferdam-scan"


def write_slow_tree(box, folder):
    """Sparse files, which cost nothing to make and keep a worker busy for seconds."""
    for number in range(30):
        os.truncate(box.write(folder / f"large{number}", "text "), 60 << 20)


def busy_worker(pid):
    worker = wait_for(lambda: find(pid, WORKER), "the worker")
    wait_for(lambda: "Seccomp:\t2" in Path(f"/proc/{worker}/status").read_text(), "its confinement")
    return worker


def test_a_crash_of_the_worker_fails_the_gate(box):
    write_slow_tree(box, box.project)
    run = box.start_run("touch", "ran")
    worker = busy_worker(run.pid)
    status = Path(f"/proc/{worker}/status").read_text()
    assert "NoNewPrivs:\t1" in status and "CapEff:\t0000000000000000" in status
    os.kill(worker, signal.SIGSEGV)
    errors = run.communicate(timeout=60)[1]
    assert run.returncode == 125 and f"{WORKER} was ended by signal 11" in errors
    assert not (box.project / "ran").exists() and not (box.state / "scan").exists()


def test_a_crash_of_the_worker_saves_no_snapshot(box):
    box.sh("touch ~/mark", flags=["--name", "w"])
    write_slow_tree(box, next(box.state.rglob("mark")).parent)
    save = box.start("snapshot", "save", "w")
    os.kill(busy_worker(save.pid), signal.SIGSEGV)
    assert WORKER in save.communicate(timeout=60)[1] and save.returncode == 3
    assert box.cli("snapshot", "list", "--json").stdout == ""


def test_compressed_output_goes_to_a_worker_whose_crash_leaves_seen_open(box):
    box.configure('secrets.door.from = "env:DOOR"')
    script = "echo plain; read line; echo a | gzip | base64; read line; echo more"
    run = box.start_run("sh", "-c", script, env={"DOOR": "open-sesame-seed"})
    run.stdout.readline()
    assert not find(run.pid, "cofferdam-watch")
    print(file=run.stdin, flush=True)
    crash(run.pid, "cofferdam-watch")
    assert run.communicate("\n", timeout=60)[0].endswith("more\n")
    [row] = json.loads(box.cli("report", "--json").stdout)["secrets"]
    assert row["seen"] == "not_observable"


def test_no_worker_starts_for_what_the_cache_knows(box):
    def workers():
        box.host("strace", "-fqq", "-e", "execve", "-o", box.root / "calls", box.program, "scan", ".")
        return (box.root / "calls").read_text().count(WORKER)

    box.write("a", "text")
    time.sleep(0.1)  # A file that has only just changed is never cached.
    assert [workers(), workers()] == [1, 0]
