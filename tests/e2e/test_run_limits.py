"""`cpus` and `disk` in [limits], and which limit ended a job."""

import json
import os

import pytest

from support.box import BUILD, json_lines
from support.images import use_image
from support.processes import crash
from support.service import Service

FILL = "for n in $(seq 40); do dd if=/dev/zero of={}$n bs=1M count=1 2>/dev/null; done; sleep 60"


def test_cpus_are_limited_by_a_cgroup_or_by_affinity(any_box):
    any_box.configure("[limits]\ncpus = 1")
    evidence = any_box.check()["by_id"]["limits.cpus"]["evidence"]
    assert any_box.sh("cat /sys/fs/cgroup/cpu.max").stdout == "100000 100000\n"
    if "affinity" in evidence:
        assert any_box.sh("nproc; ! taskset -c 0-1023 true").stdout == "1\n"


def test_a_share_of_a_processor_is_enforced_or_stops_the_run(any_box):
    any_box.configure("[limits]\ncpus = 0.2")
    spin = "import time\nstart, used = time.monotonic(), time.process_time()\n"
    spin += "while time.monotonic() < start + 1: pass\nprint(time.process_time() - used)"
    done = any_box.python(spin, expect=None)
    if done.returncode == 0:
        assert float(done.stdout) < 0.35
    else:
        assert done.returncode == 125 and "fail limits.cpus" in done.stderr


@pytest.mark.parametrize("limit", ["cpus = 1", 'disk = "8M"'])
def test_a_limit_that_was_not_applied_fails_its_probe(box, limit):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("one processor is within any limit")
    use_image(box, more=f"[limits]\n{limit}")
    done = box.host(
        BUILD / "tests/weakened_run", "limits", "true", env={"CONFIG": str(box.config)}, expect=125
    )
    assert f"fail limits.{limit[:4]}" in done.stderr


def test_a_run_whose_disk_can_no_longer_be_counted_is_stopped(box):
    box.configure('[limits]\ndisk = "8M"')
    run = box.start_run("sh", "-c", "echo; read line")
    run.stdout.readline()
    crash(run.pid, "cofferdam-disk")
    assert run.wait(60) == 137 and "cannot be counted" in run.stderr.read()


@pytest.mark.parametrize("flags", [[], ["--live"]])
def test_filling_the_workspace_stops_the_run_and_what_was_there_does_not_count(box, flags):
    box.write("large", b"x" * (9 << 20))
    box.configure('[limits]\ndisk = "8M"')
    box.sh("echo small > file", flags=flags)
    assert "the disk limit of 8" in box.sh(FILL.format("file"), flags=flags, expect=137).stderr


@pytest.mark.parametrize(
    "script",
    [
        f"su app -c 'umask 77; mkdir /tmp/own; {FILL.format('/tmp/own/file')}'",
        "for n in 3 4 5; do eval exec $n'>'/$n; rm /$n; dd if=/dev/zero bs=1M count=4 >&$n; done; sleep 60",
        "for n in 1 2 3; do dd if=/dev/zero of=/$n bs=1M count=4; done",
        "dd if=/dev/zero of=/one bs=1M count=100",
    ],
    ids=["closed folder", "deleted files", "quick", "one file"],
)
def test_no_way_of_filling_an_images_root_goes_unseen(rootless_box, script):
    use_image(rootless_box, more='[limits]\ndisk = "8M"')
    done = rootless_box.sh(script, expect=None)
    assert done.returncode != 0 and "the disk limit" in done.stderr


def test_a_result_says_which_limit_ended_the_job(box):
    use_image(box, more='[limits]\ndisk = "8M"\nmemory = "64M"\nprocesses = 20')
    scripts = {
        "disk": FILL.format("/file"),
        "time": "sleep 60",
        "memory": "dd if=/dev/zero of=/dev/null bs=200M count=1",
        "processes": "for n in $(seq 40); do sleep 60 & done",
        "none": "exit 3",
    }
    report = box.check(expect=None)
    if not report["ok"] or "cgroup" not in report["by_id"]["limits.memory"]["evidence"]:
        pytest.skip("without cgroups the kernel does not tell of memory and processes")
    jobs = [{"id": name, "command": ["sh", "-c", script]} for name, script in scripts.items()]
    jobs[1]["timeout"] = "1s"
    file = box.write("jobs.jsonl", "\n".join(map(json.dumps, jobs)))
    results = json_lines(box.cli("batch", *box.config_flags(), file, "--json", expect=1).stdout)
    assert {one["id"]: one.get("limit", "none") for one in results} == {name: name for name in scripts}


def test_a_later_command_is_not_blamed_for_an_earlier_ones_limit(box):
    box.configure('[limits]\nmemory = "64M"')
    if "cgroup" not in box.check()["by_id"]["limits.memory"]["evidence"]:
        pytest.skip("without cgroups the kernel does not tell of memory")
    ann = Service(box).user("ann")
    ann.create()
    assert ann.sh("dd if=/dev/zero of=/dev/null bs=200M count=1")["limit"] == "memory"
    assert "limit" not in ann.sh("exit 3")


def test_with_no_limit_a_command_has_every_processor(box):
    assert int(box.run("nproc").stdout) == len(os.sched_getaffinity(0))
