"""The life of a sandbox in `cofferdam serve`."""

import base64
import fcntl
import json
import random
import select
import signal
import time

import pytest

from support.box import wait_for
from support.marked import MarkedSleep
from support.service import Service


def state_of(caller, label="work"):
    return caller.get(f"/v1/sandboxes/{label}")["state"]


def test_commands_get_their_input_and_report_their_end(box):
    ann = Service(box).user("ann")
    assert ann.create()["gate"]["ok"]
    ann.create(expect=409)
    done = ann.sh('cat; echo "$A $PWD" >&2; exit 3', stdin="in", env={"A": "é"}, directory="/tmp")
    assert (done["exit_code"], done["stdout"], done["stderr"]) == (3, "in", "é /tmp\n")
    start, end = ann.get("/v1/sandboxes/work/events?kind=command.").lines()
    assert (start["command"][0], end["id"], end["exit_code"]) == ("sh", start["id"], 3)
    late = ann.sh("sleep 600", timeout="50ms")
    assert late["exit_code"] == 124 and "time limit" in late["stopped"]
    assert ann.post("/v1/sandboxes/work/commands", {"command": ["absent"]}).lines()[-1]["exit_code"] == 127
    first, _ = ann.post("/v1/sandboxes/work/commands", {"command": ["printf", r"\377"]}).lines()
    assert base64.b64decode(first["base64"]) == b"\xff"


def test_output_is_streamed_and_hanging_up_kills_the_command(box):
    ann, sleep = Service(box).user("ann"), MarkedSleep()
    ann.create()
    link = ann.send("POST", "/v1/sandboxes/work/commands", {"command": ["sh", "-c", f"echo a; {sleep.line}"]})
    assert json.loads(link.getresponse().readline()) == {"stream": "stdout", "text": "a\n"}
    wait_for(sleep.alive)
    link.close()
    wait_for(sleep.gone)
    assert state_of(ann) == "running"


def test_what_is_left_in_the_background_lives_until_the_sandbox_is_destroyed(box):
    ann, sleep = Service(box).user("ann"), MarkedSleep()
    ann.create()
    ann.sh(f"mkfifo go; (cat go; seq 100000 && {sleep.line}) &")
    ann.sh("echo > go")
    wait_for(sleep.alive)
    ann.call("DELETE", "/v1/sandboxes/work")
    assert sleep.gone()
    ann.get("/v1/sandboxes/work", expect=404)
    ann.create()
    assert ann.sh("test -e go")["exit_code"] == 1


def test_files_reach_exactly_what_the_agent_does(box):
    outside = box.write(box.root / "outside", "of the host")
    ann = Service(box).user("ann")
    ann.create()
    content = random.Random(1).randbytes(300_000)
    for path in ("a b/-c/$(d)", "-", "/tmp/e"):
        ann.write(path, content)
        assert ann.read(path) == content
    ann.write("empty", b"")
    assert ann.read("empty") == b""
    ann.sh(f"ln -s {outside} link; mkfifo pipe")
    for path in ("link", str(outside), "pipe", "/dev/zero", "/tmp", "absent"):
        ann.read(path, expect=404)
    for path in ("pipe", "/etc/new"):
        ann.write(path, b"changed", expect=403)
    # Whether or not that path can be made inside, it is not the host's.
    ann.write("link", b"changed", expect=(204, 403))
    assert outside.read_text() == "of the host"


def test_a_snapshot_is_restored_through_the_gate(box):
    ann = Service(box, "--max-snapshots", "1").user("ann")
    first_run = ann.create()["run"]
    ann.write("note", b"before")
    snapshot = ann.post("/v1/sandboxes/work/snapshots")["id"]
    ann.sh("echo after > note; touch more")
    ann.post("/v1/sandboxes/work/snapshots", expect=429)
    restored = ann.post("/v1/sandboxes/work/restore", {"snapshot": snapshot})
    assert restored["gate"]["ok"] and restored["run"] != first_run
    assert ann.sh("cat note; ls more")["stdout"] == "before"
    ann.call("DELETE", f"/v1/snapshots/{snapshot}")
    assert ann.get("/v1/snapshots")["snapshots"] == []


def test_every_start_is_gated(box):
    tools = box.write(box.root / "tools/readme", "harmless").parent
    box.configure(f'[files]\nread = ["{tools}"]')
    ann = Service(box).user("ann")
    ann.create()
    ann.post("/v1/sandboxes/work/stop")
    box.write(tools / ".git-credentials", "https://ann:" + "x7Kq9mZ2vB4nR8tW" + "@git.corp.test\n")
    refusal = ann.post("/v1/sandboxes/work/commands", {"command": ["touch", "ran"]}, expect=403)
    assert ".git-credentials" in refusal["error"]
    ann.create("second", expect=403)
    assert [sandbox["state"] for sandbox in ann.get("/v1/sandboxes")["sandboxes"]] == ["stopped"]
    (tools / ".git-credentials").unlink()
    ann.read("ran", expect=404)


def test_quotas_hold_for_each_user(box):
    flags = ["--max-sandboxes", "2", "--max-running", "1", "--capacity", "2"]
    service = Service(box, *flags)
    ann = service.user("ann")
    ann.create("a")
    assert "running" in ann.create("b", expect=429)["error"]
    service.user("bob").create("a")
    assert "full" in service.user("cat").create("a", expect=429)["error"]
    ann.post("/v1/sandboxes/a/stop")
    ann.create("b")
    assert "destroy one" in ann.create("c", expect=429)["error"]
    ann.post("/v1/sandboxes/a/commands", {"command": ["true"]}, expect=429)


def test_requests_under_way_are_bounded(box):
    service, sleep = Service(box, "--max-requests", "2"), MarkedSleep()
    ann = service.user("ann")
    ann.create()
    body = {"command": ["sh", "-c", f"echo; {sleep.line}"]}
    links = [ann.send("POST", "/v1/sandboxes/work/commands", body) for _ in range(3)]
    assert 429 in [link.getresponse().status for link in links]
    service.user("bob").get("/v1/me")


def test_commands_that_hold_their_output_are_bounded(box):
    ann = Service(box).user("ann")
    ann.create()
    for _ in range(64):
        ann.sh("sleep 600 &")
    refusal = ann.post("/v1/sandboxes/work/commands", {"command": ["true"]}, expect=403)
    assert "64 commands" in refusal["error"]


def test_an_idle_sandbox_stops_and_keeps_its_files_but_a_busy_one_is_not_idle(box):
    ann, sleep = Service(box, "--idle", "100ms").user("ann"), MarkedSleep()
    ann.create()
    assert ann.sh(f"sleep 0.5; echo kept > note; {sleep.line} &")["exit_code"] == 0
    wait_for(lambda: state_of(ann) == "stopped" and sleep.gone())
    assert ann.read("note") == b"kept\n"


def test_the_configs_time_limit_ends_the_run(box):
    box.configure('[limits]\ntime = "1s"')
    ann = Service(box).user("ann")
    ann.create()
    assert ann.sh("sleep 600")["exit_code"] == 124


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_restart_leaves_no_process_and_loses_nothing(box, how):
    box.configure('rules = [{effect = "allow", tool = "*"}]')
    service, sleep = Service(box), MarkedSleep()
    ann = service.user("ann")
    ann.create()
    ann.write("note", b"acknowledged")
    ann.call("PUT", "/v1/sandboxes/work/policy", {"rules": [{"effect": "allow", "tool": "read"}]})
    assert ann.decide("pay") == "deny"
    link = ann.send("POST", "/v1/sandboxes/work/commands", {"command": sleep.line.split()})
    wait_for(sleep.alive)
    service.process.send_signal(how)
    assert service.process.wait(60) == (0 if how == signal.SIGTERM else -how)
    wait_for(sleep.gone)
    link.close()

    service.start()
    wait_for(lambda: ann.get("/v1/sandboxes/work/events?kind=run.end").lines())
    assert state_of(ann) == "stopped"
    assert ann.read("note") == b"acknowledged"
    assert (ann.decide("read"), ann.decide("pay")) == ("allow", "deny")
    calls = ann.get("/v1/sandboxes/work/events?kind=call").lines()
    assert [call["decision"] for call in calls] == ["deny", "allow", "deny"]
    box.cli("log", "verify")


def test_after_a_kill_requests_wait_for_the_runs_that_are_still_ending(box):
    service = Service(box)
    ann = service.user("ann")
    for label in ("used", "saved", "deleted"):
        ann.create(label)
    service.process.kill()
    service.process.wait()
    # Each old run has its home until it has ended. Taking over their locks draws that moment out.
    locks = [path.open() for path in box.state.glob("sandboxes/*/*/lock")]
    for lock in locks:
        fcntl.flock(lock, fcntl.LOCK_EX)
    service.start()
    links = [
        ann.send("POST", "/v1/sandboxes/used/commands", {"command": ["true"]}),
        ann.send("POST", "/v1/sandboxes/saved/snapshots"),
        ann.send("DELETE", "/v1/sandboxes/deleted"),
    ]
    time.sleep(0.5)
    assert len(locks) == 3 and select.select([link.sock for link in links], [], [], 0)[0] == []
    for lock in locks:
        lock.close()
    assert [link.getresponse().status // 100 for link in links] == [2, 2, 2]


def test_a_second_service_does_not_take_over_the_sandboxes(box):
    Service(box).user("ann").create()
    assert "another" in Service(box).user("ann").create("more", expect=409)["error"]


def test_each_sandbox_gets_its_own_folder_unless_one_is_marked_shared(box):
    common = box.write(box.root / "common/readme", "").parent
    box.configure(f'[files]\nwrite = ["{box.root}/own/{{sandbox}}", "{common}"]')
    service = Service(box, "--shared", common)
    for name in ("ann", "bob"):
        user = service.user(name)
        user.create()
        assert user.sh(f"cd {box.root}/own; touch * {common}/{name}; ls")["stdout"] == f"{name}+work\n"
    assert {path.name for path in common.iterdir()} == {"readme", "ann", "bob"}


def test_an_operator_exports_events_and_stops_runs(box):
    service = Service(box)
    ann, boss = service.user("ann"), service.user("boss", "operator")
    run = ann.create()["run"]
    boss.post("/v1/sandboxes/work/commands", {"command": ["true"]}, expect=403)
    assert [(row["run"], row["owner"]) for row in boss.get("/v1/runs")["runs"]] == [(run, "ann")]
    assert ann.get(f"/v1/runs/{run}/report")["run"] == run
    boss.post(f"/v1/runs/{run}/stop")
    wait_for(lambda: state_of(ann) == "stopped")
    events = boss.get("/v1/events").lines()
    assert any("boss" in event["reason"] for event in events if event["kind"] == "run.stop")
    assert boss.get(f"/v1/events?after={events[0]['seq']}&limit=2").lines() == events[1:3]
