"""The gate passes a sound sandbox, and refuses one that lacks any layer."""

import os
import re
import shutil
import socket

import pytest

from support.box import BUILD, wait_for
from support.credentials import github_token
from support.images import make_image, use_image

WEAKENED = BUILD / "tests/weakened_run"


@pytest.fixture(params=["host", "image"])
def weak_box(box, request):
    """Each weakened sandbox is tried with the host's programs, and as root in an image."""
    if request.param == "image":
        use_image(box)
        box.env["CONFIG"] = str(box.config)
    return box


def weakened(box, fault, *command, **options):
    return box.host(WEAKENED, fault, *command, **options)


def test_a_pass_is_one_line_and_every_probe_is_in_the_ledger(any_box):
    lines = any_box.run("true").stderr.splitlines()
    if any_box.backend == "gvisor":
        lines = [line for line in lines if not ("warning" in line and ("gVisor" in line or "runsc" in line))]
    assert len(lines) == 1 and "gate passed" in lines[0] and "not checked: alerts" in lines[0]
    results = {event["id"]: event["result"] for event in any_box.events("probe")}
    for protocol in ("dns", "http", "https", "tcp", "udp"):
        assert results[f"network.{protocol}.ipv4"] == results[f"network.{protocol}.ipv6"] == "pass"


def test_check_runs_the_gate_alone(box):
    report = box.check()
    assert report["ok"] is True and report["fingerprint"]
    assert all(probe["evidence"] and probe["result"] in ("pass", "not_checked") for probe in report["probes"])
    assert "layer.seccomp" in box.cli("check").stdout


def test_check_reports_an_untrusted_config_as_json(box):
    box.write("cofferdam.toml", '[env]\npass = ["EDITOR"]\n')
    report = box.check(expect=1)
    assert report["ok"] is False and "cofferdam trust" in report["by_id"]["setup"]["evidence"]


def test_the_seam_alone_breaks_nothing(weak_box):
    box = weak_box
    weakened(box, "none", "touch", "started")
    assert (box.project / "started").exists()


@pytest.mark.parametrize(
    "fault, probe",
    [
        *((layer, f"layer.{layer}") for layer in ("pivot_root", "capabilities", "no_new_privileges")),
        *((layer, f"layer.{layer}") for layer in ("seccomp", "landlock")),
        *(
            (f"{n}_namespace", f"layer.{n}_namespace")
            for n in ("user", "mount", "pid", "ipc", "uts", "cgroup")
        ),
        ("pivot_root", "host.files"),
        ("pid_namespace", "host.processes"),
        ("landlock", "host.sockets"),
        ("descriptors", "host.descriptors"),
        ("veth", "network.interfaces"),
    ],
)
def test_a_missing_layer_stops_the_run(weak_box, fault, probe):
    box = weak_box
    if (fault, probe) == ("landlock", "host.sockets") and "Landlock" not in box.check()["by_id"][probe][
        "evidence"
    ]:
        pytest.skip("this kernel's Landlock cannot restrict sockets")
    done = weakened(box, fault, "touch", "started", expect=125)
    assert not (box.project / "started").exists()
    assert f"fail {probe}" in done.stderr
    assert {event["id"]: event["result"] for event in box.events("probe")}[probe] == "fail"
    assert box.events("gate")[0]["ok"] is False


def test_a_root_that_would_own_its_namespaces_stops_the_run(box):
    use_image(box)
    done = weakened(box, "root_inside", "touch", "started", env={"CONFIG": str(box.config)}, expect=125)
    assert "fail layer.root_inside" in done.stderr and not (box.project / "started").exists()


# A tun device of the type that the ipip module gives its own, so that no module need be loaded.
FALLBACK_TUNNEL = """
import fcntl, os, struct
TUNSETIFF, TUNSETPERSIST, TUNSETLINK, IFF_TUN, ARPHRD_TUNNEL = 0x400454CA, 0x400454CB, 0x400454CD, 1, 768
tun = os.open("/dev/net/tun", os.O_RDWR)
fcntl.ioctl(tun, TUNSETIFF, struct.pack("16sH22x", b"tunl0", IFF_TUN))
fcntl.ioctl(tun, TUNSETLINK, ARPHRD_TUNNEL)
fcntl.ioctl(tun, TUNSETPERSIST, 1)
"""


@pytest.mark.parametrize("state, status", [("down", 0), ("up", 125)])
def test_the_tunnel_that_calico_leaves_passes_only_while_it_is_down(weak_box, state, status):
    box = weak_box
    if not os.access("/dev/net/tun", os.W_OK):
        pytest.skip("this user cannot make a tun device")
    script = box.write(box.root / "tunnel.py", FALLBACK_TUNNEL)
    box.env["LINK"] = f"nsenter -n -t $0 sh -c 'python3 {script} && ip link set tunl0 {state}'"
    weakened(box, "link", "sh", "-c", "! ip link set tunl0 up", expect=status)
    [probe] = [event for event in box.events("probe") if event["id"] == "network.interfaces"]
    assert "tunl0" in probe["evidence"] and probe["result"] == ("fail" if status else "pass")


def test_without_a_network_namespace_the_witness_hears_every_probe(weak_box):
    box = weak_box
    # The broker's listeners land in the namespace of the "host", so that one is made for this test alone.
    script = 'ip link set lo up && ip address add 198.18.0.1/32 dev lo && exec "$@"'
    box.host(
        "unshare",
        "-n",
        "sh",
        "-c",
        script,
        "-",
        WEAKENED,
        "network_namespace",
        "touch",
        "started",
        expect=125,
    )
    assert not (box.project / "started").exists()
    probes = {event["id"]: event for event in box.events("probe")}
    assert probes["network.namespace"]["result"] == "fail"
    for protocol in ("dns", "http", "https", "tcp", "udp"):
        for family in ("ipv4", "ipv6"):
            assert "received the probe's one-time value" in probes[f"network.{protocol}.{family}"]["evidence"]


def test_with_no_witness_there_is_no_pass(weak_box):
    box = weak_box
    # Loopback is down in a new namespace, so the witness cannot hear its control value.
    program = ["unshare", "-n", box.program]
    done = box.host(*program, "run", *box.config_flags(), "--", "touch", "started", expect=125)
    assert "witness" in done.stderr and not (box.project / "started").exists()
    box.host(*program, "check", *box.config_flags(), expect=3)


def test_a_host_without_ipv6_passes(box):
    script = 'echo 1 > /proc/sys/net/ipv6/conf/lo/disable_ipv6 && ip link set lo up && exec "$@"'
    assert "gate passed" in box.host("unshare", "-n", "sh", "-c", script, "-", *box.command("check")).stderr


def test_no_flag_skips_the_gate(box):
    box.run("true", flags=["--name", "saved"])
    values = {"FILE": box.write(box.root / "empty.toml", ""), "SNAPSHOT": "saved"}
    values.update(REF=make_image(box), USER="root", DIR="/app")
    box.cli("snapshot", "save", "saved")
    box.write("token", github_token())
    box.host(
        "sh", "-c", "git init -q && git add token && git -c user.name=a -c user.email=a@b.test commit -qm a"
    )
    flags = re.findall(r"^  (--[a-z-]+)(?: ([A-Z]+))?", box.cli("run", "--help").stdout, re.M)
    assert {"--config", "--live"} <= dict(flags).keys()
    for flag, value in flags:
        given = [flag, values.get(value, "any")] if value else [flag]
        given = [flag, "gvisor" if shutil.which("runsc") else "native"] if flag == "--backend" else given
        given += ["--image", values["REF"]] if flag in ("--user", "--workdir") else []
        done = box.run("echo", "started", flags=given, expect=125)
        assert "fail credentials.files" in done.stderr and done.stdout == "", flag


def test_old_landlock_covers_the_sockets_that_exist_and_reports_later_ones(weak_box):
    box = weak_box
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(box.project / "host.sock"))
        listener.listen()
        os.mkfifo(box.project / "fifo")
        done = weakened(box, "old_landlock", "sh", "-c", "test ! -S host.sock && test ! -p fifo && ls")
    assert done.stdout == "fifo\nhost.sock\n"
    assert "host.later_sockets" in done.stderr and "ABI 1" in done.stderr


def test_a_socket_made_later_in_a_bound_folder_is_unreachable(box):
    if "host.later_sockets" in box.cli("check", "--live").stdout:
        pytest.skip("this kernel's Landlock cannot restrict sockets")
    script = (
        "import socket; print(flush=True); input(); print(socket.socket(socket.AF_UNIX).connect_ex('late'))"
    )
    run = box.start_run("python3", "-c", script, flags=["--live"])
    run.stdout.readline()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(box.project / "late"))
        listener.listen()
        assert run.communicate("\n", timeout=60)[0] == "13\n"


def test_doctor_finds_this_machine_fit(any_box):
    assert "ok       sandbox" in any_box.cli("doctor").stdout


@pytest.mark.parametrize(
    "setup, mend",
    [
        ("echo 0 > /proc/sys/user/max_user_namespaces", "user.max_user_namespaces"),
        ("mount --bind /dev/null /proc/keys", "systempaths=unconfined"),
    ],
)
def test_a_machine_that_cannot_sandbox_is_explained(box, setup, mend):
    inside = ["unshare", "-Urm", "sh", "-c", f'{setup} && exec "$@"', "-", box.program]
    assert mend in box.host(*inside, "doctor", expect=1).stdout
    assert mend in box.host(*inside, "run", "--", "true", expect=125).stderr


def test_a_seccomp_filter_around_us_is_explained(box):
    box.configure(f'[files]\nread = ["{box.program}"]')
    assert "seccomp=unconfined" in box.run(box.program, "doctor", expect=1).stdout


def test_a_live_run_can_be_frozen_thawed_and_stopped(box):
    ticks = box.root / "shared/ticks"
    ticks.parent.mkdir()
    box.configure(f'files.write = ["{ticks.parent}"]')
    run = box.start_run("sh", "-c", f"echo ready; while :; do echo >> {ticks}; sleep 0.01; done")
    run.stdout.readline()
    wait_for(ticks.exists)
    box.cli("control", "freeze")
    frozen_at = ticks.stat().st_size
    box.cli("log")
    box.cli("log", "verify")
    assert ticks.stat().st_size <= frozen_at + 1
    box.cli("control", "thaw")
    wait_for(lambda: ticks.stat().st_size > frozen_at + 2)
    box.cli("control", "stop")
    assert run.wait(60) == 137 and "stopped on request" in run.stderr.read()
