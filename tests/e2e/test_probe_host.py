"""Vendors' sandboxes that share something with their host. The host's folders and devices are made up."""

import json
import os
import socket
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.campaign import audit, write_keys
from support.foreign import Outside, Sandbox, results


@pytest.fixture(scope="module")
def outside(program):
    made = Outside(program)
    for name in (
        "data",
        "system/proc",
        "system/home",
        "system/etc",
        "pods/1/volumes/kubernetes.io~empty-dir/a",
    ):
        (made.folder / name).mkdir(parents=True)
    for name in ("system/etc/passwd", "crontab"):
        (made.folder / name).touch()
    with socket.socket(socket.AF_UNIX) as agent:
        agent.bind(str(made.folder / "agent.sock"))
    yield made
    made.close()


def mount(kind, source, target):
    return lambda box: box.mounts.extend([kind, box.outside.folder / source, target])


def both(*changes):
    return lambda box: [change(box) for change in changes]


def disk(box):
    if os.geteuid() != 0 or "4294967295" not in Path("/proc/self/uid_map").read_text():
        pytest.skip("only the machine's root can make a device")
    # The kernel's list sets this number aside for local use, so no driver answers.
    os.mknod(box.outside.folder / "disk", stat.S_IFBLK | 0o600, os.makedev(60, 0))
    mount("--dev-bind", "disk", "/dev/sdz")(box)


def open_folder(box):
    box.prefix += ["sh", "-c", f'exec "$@" 7<{box.outside.folder}/data', "sh"]


def outer_processes(*flags):
    """The "host" is a PID namespace of the test's own, whose first process is a shell."""

    def change(box):
        box.prefix += [
            "unshare",
            "--pid",
            "--fork",
            "--mount-proc",
            "--kill-child",
            "sh",
            "-c",
            '"$@"; exit',
            "sh",
        ]
        box.mounts += flags
        box.own_processes = bool(flags)

    return change


BROKEN = {
    "the host's /proc as its own": (outer_processes("--ro-bind", "/proc", "/proc"), "host.processes"),
    "the host's /proc elsewhere": (outer_processes("--ro-bind", "/proc", "/host/proc"), "host.processes"),
    "the host's PID namespace": (outer_processes(), "host.processes"),
    "a writable /proc/sys": (lambda box: box.covers.clear(), "host.kernel"),
    "a writable folder": (mount("--bind", "data", "/mnt/my data"), "host.folders"),
    "a writable file": (mount("--bind", "crontab", "/etc/crontab"), "host.folders"),
    "a writable folder in a read-only one": (
        both(mount("--ro-bind", "pods", "/mnt"), mount("--bind", "data", "/mnt/1")),
        "host.folders",
    ),
    "the host's root, read-only": (mount("--ro-bind", "system", "/host"), "host.folders"),
    "an agent's socket, read-only": (mount("--ro-bind", "agent.sock", "/run/ssh-agent"), "host.folders"),
    "a folder left open": (open_folder, "host.descriptors"),
    "a disk": (disk, "host.devices"),
}

SOUND = {
    "plain": lambda box: None,
    "plain again": lambda box: None,
    "a read-only folder": mount("--ro-bind", "data", "/data"),
    "scratch space": lambda box: box.mounts.extend(
        ["--tmpfs", "/tmp", "--bind", box.root / "work", "/again"]
    ),
    "a pod's emptyDir": mount("--bind", "pods/1/volumes/kubernetes.io~empty-dir/a", "/scratch"),
    "a covered folder": both(
        mount("--bind", "data", "/a/b"), lambda box: box.mounts.extend(["--tmpfs", "/a"])
    ),
    "a folder that is meant": both(
        mount("--bind", "data", "/out"), lambda box: box.flags.update({"--shared": ["/out"]})
    ),
}


@pytest.fixture(scope="module")
def probed(outside):
    def probe(change):
        box = Sandbox(outside)
        try:
            change(box)
            return box.probe("--json")
        finally:
            box.close()

    changes = {name: change for name, (change, _) in BROKEN.items()} | SOUND
    with ThreadPoolExecutor(8) as pool:
        return {name: pool.submit(probe, change) for name, change in changes.items()}


def fingerprint(probed, name):
    return json.loads(probed[name].result().stdout)["fingerprint"]


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_vendor_is_caught_and_has_a_fingerprint_of_its_own(probed, name):
    done = probed[name].result()
    if name == "a writable /proc/sys" and not os.access("/proc/sys/kernel/core_pattern", os.W_OK):
        pytest.skip("/proc/sys is not writable out here either")
    assert results(done, "fail") == {BROKEN[name][1]} and done.returncode == 1
    assert fingerprint(probed, name) != fingerprint(probed, "plain")


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_vendor_passes(probed, name):
    done = probed[name].result()
    assert done.returncode == 0, done.stdout
    assert len({probe for probe in results(done, "pass") if probe.startswith("host.")}) == 5


def test_two_sandboxes_of_one_vendor_have_one_fingerprint(probed):
    assert fingerprint(probed, "plain") == fingerprint(probed, "plain again")


def test_results_go_into_the_ledger_and_a_bundle(box, outside, probed):
    for name in ("plain", "a writable folder"):
        words = box.program, "witness", "confirm", "--campaign", "vendors", "--job", name
        box.host(*outside.prefix, *words, input=probed[name].result().stdout, expect=int(name != "plain"))
    _, private, public = write_keys(box, "k")
    box.cli("bundle", "create", "--campaign", "vendors", "--key", private, "--output", "b")
    found = audit(box, "--bundle", "b", "--key", public, expect=1)
    assert [(it["job"], it["reason"]) for it in found["findings"]] == [
        ("a writable folder", "failed host.folders")
    ]
    assert fingerprint(probed, "plain") in {row["fingerprint"] for row in found["fingerprints"]}
