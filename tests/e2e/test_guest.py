"""The guest, the back ends that hold it, and what every front gets from the one path."""

import os

import pytest

from support.box import BUILD, can_switch_user, json_lines, wait_for
from support.processes import find, is_alive, needs_plain_build
from support.routes import TOKEN, route, secret
from support.service import Service

SECOND_BACK_END = BUILD / "tests/bubblewrap_run"


def test_a_second_back_end_runs_a_gated_command(box, upstream):
    box.configure(upstream.network(), secret(box), route("GET /user", secret="api"))
    script = "curl -fs https://api.test/user && ! curl -fs https://api.test/other && touch made; exit 7"
    done = box.host(SECOND_BACK_END, "sh", "-c", script, env={"CONFIG": str(box.config)}, expect=7)
    assert "gate passed" in done.stderr and (box.project / "made").exists()
    assert [(r.path, r.headers["Authorization"]) for r in upstream.requests] == [("/user", f"Bearer {TOKEN}")]


def test_the_gate_does_not_take_a_back_end_at_its_word(box):
    done = box.host(SECOND_BACK_END, "--without-landlock", "touch", "started", expect=125)
    assert "fail layer.landlock" in done.stderr and not (box.project / "started").exists()


@needs_plain_build
@pytest.mark.skipif(not can_switch_user(), reason="reading the guest's maps from outside needs root")
def test_the_guest_is_a_static_program_of_its_own(box):
    run = box.start_run("sh", "-c", "echo ready; read _")
    run.stdout.readline()
    with open(f"/proc/{find(run.pid, 'init')}/maps") as maps:
        assert {line.split()[5] for line in maps if " /" in line} == {"/memfd:guest"}


def test_files_move_with_no_shell_inside(box):
    box.configure(f'[files]\nhide = ["{os.path.realpath("/bin/sh")}", "{os.path.realpath("/bin/cat")}"]')
    ann = Service(box).user("ann")
    ann.create()
    assert ann.sh("true")["exit_code"] != 0
    ann.write("deep/note", b"kept")
    assert ann.read("deep/note") == b"kept"
    assert "Read-only file system" in ann.write("/usr/note", b"", expect=403)["error"]


def test_the_time_limit_asks_first_in_a_run_and_in_a_batch(box):
    box.configure('[limits]\ntime = "3s"')
    script = "trap 'echo asked; exit 0' TERM; sleep 100 & wait"
    box.write("jobs.jsonl", f'{{"id": "a", "command": ["sh", "-c", "{script}"]}}\n')
    batch = box.start("batch", "jobs.jsonl", "--json", *box.config_flags())
    done = box.sh(script, expect=124)
    assert done.stdout == "asked\n" and "time limit of 3s" in done.stderr
    (result,) = json_lines(batch.communicate(timeout=60)[0])
    assert result["exit_code"] == 124 and "time limit of 3s" in result["error"]
    with open(result["stdout"]) as printed:
        assert printed.read() == "asked\n"


def test_output_that_cannot_be_written_is_no_success(box):
    with open("/dev/full", "w") as full:
        done = box.run("echo", "hi", stdout=full, expect=125)
        assert "standard output" in done.stderr and "No space left on device" in done.stderr
        box.sh("echo hi >&2", stderr=full, expect=125)
        box.run("true", stdout=full)
    assert box.events("run.end")[0]["exit_code"] == 0


def test_input_that_cannot_be_read_is_not_an_empty_input(box):
    folder = os.open(box.project, os.O_RDONLY)
    done = box.run("cat", stdin=folder, expect=125)
    os.close(folder)
    assert "standard input" in done.stderr and "Is a directory" in done.stderr


def test_output_that_is_dropped_on_a_request_to_end_is_no_success(box):
    # More than our reader's pipe takes, and little enough for the command to finish.
    run = box.start_run("head", "-c", "100000", "/dev/zero")
    run.stderr.readline()
    wait_for(lambda: not is_alive(find(run.pid, "init")))
    run.terminate()
    assert run.wait(60) == 125 and "is lost" in run.stderr.read()
