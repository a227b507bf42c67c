"""What is particular to gVisor. support/backends.py lists what runs under both."""

import json
import shutil

import pytest

from support.box import BUILD, json_lines, wait_for
from support.processes import descendants, is_alive
from support.terminal import Terminal
from support.trees import listing

pytestmark = pytest.mark.skipif(not shutil.which("runsc"), reason="needs runsc")
GVISOR = ["--backend", "gvisor"]


def test_the_command_meets_another_kernel_and_the_gate_shows_it(any_box):
    box = any_box
    script = "cat /proc/version; id -u; grep CapEff /proc/self/status"
    ours, native = (box.sh(script, flags=flags).stdout.splitlines() for flags in (GVISOR, []))
    assert ours[0] != native[0] and ours[1:] == native[1:]
    box.configure('sandbox.backend = "gvisor"')
    report = box.check()
    assert report["by_id"]["layer.gvisor"]["result"] == "pass" and "layer.landlock" not in report["by_id"]
    box.configure("")
    assert box.check()["fingerprint"] != report["fingerprint"]


def test_a_runsc_that_is_no_second_kernel_fails_the_gate(box):
    source = box.write(
        box.root / "fake.c",
        '#include <unistd.h>\nint main() { return execl("/root/run/.cofferdam/init", "init", NULL); }',
    )
    (box.root / "bin").mkdir()
    box.host("cc", "-static", "-o", box.root / "bin/runsc", source)
    done = box.run("touch", "started", flags=GVISOR, env={"PATH": f"{box.root}/bin:/usr/bin"}, expect=125)
    assert "fail layer.gvisor" in done.stderr and not (box.project / "started").exists()


@pytest.mark.parametrize(
    "fault, probe",
    [("seccomp", "layer.seccomp"), ("capabilities", "layer.capabilities"), ("veth", "network.interfaces")],
)
def test_a_weakened_sandbox_fails_the_gate_under_it_too(box, fault, probe):
    box.configure('sandbox.backend = "gvisor"')
    weakened = BUILD / "tests/weakened_run"
    done = box.host(weakened, fault, "touch", "started", env={"CONFIG": str(box.config)}, expect=125)
    assert f"fail {probe}" in done.stderr and not (box.project / "started").exists()


@pytest.mark.parametrize(
    "config, env, cause",
    [
        ("", {"PATH": "/nowhere"}, "needs the program `runsc`"),
        ("limits.processes = 50", {}, "cannot limit `processes`"),
    ],
)
def test_what_it_cannot_do_is_refused_by_name(box, config, env, cause):
    box.configure(config)
    assert cause in box.run("/bin/true", flags=GVISOR, env=env, expect=125).stderr


def test_a_live_workspace_is_staged_with_the_reason(box):
    done = box.sh("echo 1 | tee plain .envrc", flags=[*GVISOR, "--live"])
    assert "gVisor has no seccomp listener; the run is staged instead" in done.stderr
    assert list(listing(box.project)) == ["plain"]


def test_a_kill_leaves_no_process_and_loses_no_write(box):
    process = box.start_run("sh", "-c", "exec 3>open; echo kept >&3; echo; sleep 99", flags=GVISOR)
    process.stdout.readline()
    everything = descendants(process.pid)
    process.kill()
    wait_for(lambda: not any(map(is_alive, everything)))
    box.cli("apply")
    assert (box.project / "open").read_text() == "kept\n"


def test_a_terminal_has_its_size_its_editing_and_its_interrupt(box):
    script = """stty size; read line; echo got $line
        trap 'echo caught; exit 7' INT; echo ready; while :; do sleep 1; done"""
    terminal = Terminal(box, box.program, "run", *GVISOR, "--", "bash", "-c", script)
    terminal.expect("24 200")
    terminal.type("word\r")
    terminal.expect("got word\r\nready")
    terminal.type("\x03")
    terminal.expect("caught")
    assert terminal.process.wait(60) == 7


def test_a_batch_takes_the_flag(box):
    jobs = box.write(box.root / "jobs.jsonl", json.dumps({"id": "a", "command": ["true"]}))
    [result] = json_lines(box.cli("batch", *GVISOR, "--json", jobs).stdout)
    assert "layer.gvisor" in [event["id"] for event in box.events("probe", result["run"])]
