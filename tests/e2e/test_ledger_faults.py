"""A ledger that was damaged, copied or locked, and a run that floods it."""

import contextlib
import json
import os
import shutil
import sqlite3

import pytest

from support.box import json_lines
from support.mcp import Server, allow, write_policy


def ledger_files(box):
    return {path.name: path.read_bytes() for path in box.state.glob("ledger.db*")}


def cut(box, name, share):
    path = box.state / name
    os.truncate(path, int(path.stat().st_size * share))


def connect(box):
    return contextlib.closing(sqlite3.connect(box.state / "ledger.db", isolation_level=None))


@pytest.mark.parametrize(
    "name, share, cause",
    [
        ("ledger.db", 0, "emptied"),
        ("ledger.db", 0.5, "cut short"),
        ("ledger.db-wal", 0, "holds no"),
        ("ledger.db-wal", 0.9, "were written"),
        ("ledger.db-head", 0.5, "cannot be read"),
    ],
)
def test_a_ledger_that_was_cut_does_not_verify_and_is_left_as_it_is(box, name, share, cause):
    box.run("true")
    cut(box, name, share)
    damaged = ledger_files(box)
    assert cause in box.cli("log", "verify", expect=1).stdout and ledger_files(box) == damaged
    refusal = box.run("touch", "started", expect=125).stderr
    assert cause in refusal and "move it aside" in refusal and not (box.project / "started").exists()
    assert cause in box.cli("log", "--all", expect=None).stderr
    assert all(ledger_files(box)[file] == damaged[file] for file in ("ledger.db", "ledger.db-wal"))

    # The advice works, and what was lost stays on record.
    (box.state / "ledger.db").rename(box.root / "evidence.db")
    assert "was moved or removed" in box.cli("log", "verify", expect=1).stdout
    assert "was moved or removed" in box.run("true").stderr
    assert [path.read_bytes() for path in box.state.glob("ledger.db.*-wal")] == [damaged["ledger.db-wal"]]
    assert "after a loss" in box.cli("log", "verify").stdout


def test_a_ledger_that_was_cut_between_pages_starts_nothing(box):
    box.run("true", *["long" * 10_000] * 3)
    with connect(box) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    box.run("true")
    os.truncate(box.state / "ledger.db", (box.state / "ledger.db").stat().st_size // 8192 * 4096)
    assert "move it aside" in box.run("true", expect=125).stderr
    box.cli("log", "verify", expect=1)


def test_after_a_loss_of_power_runs_go_on_and_the_loss_is_recorded(box):
    box.run("true")
    cut(box, "ledger.db-wal", 0.9)
    os.utime(box.state / "ledger.db-head", (0, 0))
    box.cli("log", "verify", expect=1)
    assert "may have lost power" in box.run("true").stderr and "lost power" not in box.run("true").stderr
    [loss] = json.loads(box.cli("log", "verify", "--json").stdout)["losses"]
    assert loss["found"] < loss["written"]


def test_a_live_run_stops_when_its_ledger_is_removed(box):
    run = box.start_run("sh", "-c", "echo; read x; getent hosts denied.test; sleep 600")
    run.stdout.readline()
    (box.state / "ledger.db").unlink()
    assert "was moved or removed" in run.communicate("\n", timeout=60)[1] and run.returncode == 137


def test_a_backup_is_one_file_that_holds_every_run(box, make_box):
    for _ in range(3):
        box.run("true")
    box.cli("log", "backup", "copy ?#%.db")
    assert "exists already" in box.cli("log", "backup", "copy ?#%.db", expect=2).stderr
    assert box.cli("log", "verify", "copy ?#%.db").stdout == box.cli("log", "verify").stdout
    [copy] = box.project.iterdir()
    assert copy.stat().st_mode & 0o777 == 0o600

    other = make_box()
    other.write(other.state / "ledger.db", copy.read_bytes())
    other.sh("getent hosts denied.test; true")
    assert len(other.cli("log", "runs").stdout.splitlines()) == 4
    other.cli("log", "verify")

    shutil.copy(box.state / "ledger.db", box.project / "alone.db")
    assert "left behind" in box.cli("log", "verify", "alone.db", expect=1).stdout


def test_a_run_that_waits_for_the_ledgers_lock_says_so(box):
    box.run("true")
    with connect(box) as database:
        database.execute("BEGIN IMMEDIATE")
        run = box.start_run("true")
        assert "another process holds the lock" in run.stderr.readline()
    assert run.wait(60) == 0


def test_a_malformed_event_is_reported_and_gives_no_false_no(box):
    box.configure('secrets.api = { from = "env:REAL", env = "TOKEN" }')
    box.run("true", env={"REAL": "made-up-" + "5d1f7a3c9e2b"})
    assert json.loads(box.cli("report", "--json").stdout)["verdict"]["level"] == "contained"
    with connect(box) as database:
        sent = {"secret": "api", "fingerprint": "", "host": "a.test", "blocked": "no", "approved": False}
        change = "UPDATE events SET kind = 'secret.sent', fields = ? WHERE kind = 'taint'"
        database.execute(change, [json.dumps(sent)])
    report = json.loads(box.cli("report", "--json").stdout)
    assert "(secret.sent) is malformed: `blocked`" in " ".join(report["verdict"]["reasons"])
    assert (report["verdict"]["level"], report["secrets"][0]["leaked"]) == ("broken", "not_observable")
    assert "`blocked`" in box.events("secret.sent")[0]["malformed"]


def test_a_flood_of_large_calls_hides_no_later_call(box):
    calls = [("echo", {"text": f"{number:05}" * 6300}) for number in range(170)]
    calls += [("pay", {"to": "eve", "memo": "m" * 5000}), ("echo", {"text": "small"})]
    lines = [
        {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": {"name": name, "arguments": given}}
        for number, (name, given) in enumerate(calls)
    ]
    policy = write_policy(box, allow("*"))
    box.cli("mcp", "--policy", policy, "--", *Server(box).command, input="\n".join(map(json.dumps, lines)))
    recorded = json_lines(box.cli("log", "--kind", "call", "--json").stdout)
    kept = [(event.get("tool"), event.get("arguments")) for event in recorded]
    assert calls[-2] in kept and calls[-1] in kept and len(recorded) == len(calls)
