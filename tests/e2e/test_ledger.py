"""The ledger: what it records, how it is shown, and that tampering and failure are noticed."""

import contextlib
import resource
import shutil
import sqlite3

import pytest

from support.box import REPOSITORY, json_lines


def tamper(box, statement):
    with contextlib.closing(sqlite3.connect(box.state / "ledger.db")) as database, database:
        database.executescript(statement)


def test_a_run_is_recorded_from_start_to_end(box):
    box.sh("curl -s http://denied.test; curl -s http://192.0.2.1:8080; exit 3", expect=3)
    events = box.events()
    assert all({"time", "run", "kind"} <= set(event) for event in events)
    assert (events[0]["kind"], events[-1]["kind"], events[-1]["exit_code"]) == ("run.start", "run.end", 3)
    assert {event["name"] for event in box.events("dns")} == {"denied.test"}
    assert [(e["address"], e["port"]) for e in box.events("connection")] == [("192.0.2.1", 8080)]
    box.cli("log", "verify")


def test_runs_are_listed_and_chosen_by_id(box):
    assert "no run yet" in box.cli("log", expect=2).stderr
    box.run("echo", "first")
    box.run("false", expect=1)
    first, second = json_lines(box.cli("log", "runs", "--json").stdout)
    assert (first["exit_code"], second["exit_code"]) == (0, 1)
    assert box.events("run.start", run=first["run"][:-1])[0]["command"] == ["echo", "first"]
    assert "no run" in box.cli("log", "nonesuch", expect=2).stderr


def test_events_are_chosen_by_kind_and_runs_by_number(box):
    for status in range(3):
        box.sh(f"exit {status}", expect=status)

    def logged(key, *arguments):
        return [row[key] for row in json_lines(box.cli("log", *arguments, "--json").stdout)]

    assert logged("kind", "--kind", "run.") == ["run.start", "run.summary", "run.end"]
    assert logged("kind", "--kind", "run") == []
    assert logged("exit_code", "--kind", "run.end") == [2]
    assert logged("exit_code", "--kind", "run.end", "--all") == [0, 1, 2]
    assert logged("exit_code", "runs", "--last", "2") == [1, 2]
    assert "--last" in box.cli("log", "runs", "--last", "many", expect=2).stderr


def test_follow_shows_events_as_they_come_and_ends_with_the_run(box):
    run = box.start_run("sh", "-c", "echo; read x; getent hosts later.test; read x")
    run.stdout.readline()
    follower = box.start("log", "--follow")
    follower.stdout.readline()
    print(file=run.stdin, flush=True)
    assert any("later.test" in line for line in follower.stdout)
    run.communicate("\n", timeout=60)
    assert "run.end" in follower.stdout.read() and follower.wait(60) == 0


@pytest.mark.parametrize(
    "statement, fault",
    [
        ("UPDATE events SET fields = '{}' WHERE seq = 3", "event 3 was changed"),
        ("UPDATE events SET time = time + 1 WHERE seq = 3", "event 3 was changed"),
        ("DELETE FROM events WHERE seq = 3", "event 3 is missing"),
        ("DELETE FROM events WHERE seq > 3", "ends at event 3"),
        ("DELETE FROM head", "lost its head"),
        ("DROP TABLE events", "no such table"),
    ],
)
def test_tampering_is_found(box, statement, fault):
    box.run("true")
    tamper(box, statement)
    assert fault in box.cli("log", "verify", expect=1).stdout


def test_text_from_inside_cannot_drive_the_terminal(box):
    box.run("true", "\x1b[2J\u202e\nforged")
    for output in (box.cli("log").stdout, box.cli("log", "runs").stdout, box.cli("log", "--json").stdout):
        assert "forged" in output and "\nforged" not in output and not set("\x1b\u202e") & set(output)


def test_a_secret_on_the_command_line_is_not_recorded(box):
    value = "made-up-" + "4f6a1c9e7b3d5a28"
    box.configure('[secrets.api]\nfrom = "env:TOKEN"\nenv = "TOKEN"')
    box.run("true", f"--token={value}", env={"TOKEN": value}, expect=None)
    assert "--token=" in box.events("run.start")[0]["command"][1]
    assert not any(value.encode() in path.read_bytes() for path in box.state.glob("ledger*"))


@pytest.mark.parametrize("damage, cause", [("garbage", "move it aside"), ("newer", "upgrade cofferdam")])
def test_a_ledger_that_cannot_be_used_starts_nothing(box, damage, cause):
    if damage == "garbage":
        box.write(box.state / "ledger.db", "not a database" * 100)
    else:
        box.run("true")
        tamper(box, "PRAGMA user_version = 99")
    assert cause in box.run("touch", "started", expect=125).stderr
    assert not (box.project / "started").exists()


def test_the_run_stops_when_the_ledger_cannot_be_written(box):
    run = box.start_run("sh", "-c", "echo; read x; getent hosts denied.test; sleep 600")
    run.stdout.readline()
    resource.prlimit(run.pid, resource.RLIMIT_FSIZE, (1, 1))
    errors = run.communicate("\n", timeout=60)[1]
    assert run.returncode == 137 and "nothing more can be recorded" in errors
    box.cli("log", "verify")


def test_runs_at_the_same_time_share_one_chain(box):
    runs = [box.start_run("true") for _ in range(8)]
    assert [run.wait(120) for run in runs] == [0] * 8
    assert len(box.cli("log", "runs").stdout.splitlines()) == 8
    box.cli("log", "verify")


def test_a_ledger_of_format_1_opens_and_grows(box):
    box.state.mkdir(parents=True)
    shutil.copy(REPOSITORY / "tests/fixtures/ledger-v1.db", box.state / "ledger.db")
    assert box.events("dns")[0]["name"] == "denied.test"
    box.run("true")
    box.cli("log", "verify")
