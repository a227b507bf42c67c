"""A command has a real terminal of its own, and the user's is left as it was."""

import os
import signal

import pytest

from support.box import wait_for
from support.processes import children, descendants, find, is_alive, stat_fields
from support.terminal import Terminal


@pytest.fixture
def shell(box):
    # Dash neither edits lines nor repairs the terminal's modes, so what the tests see is our doing.
    terminal = Terminal(box, "dash", "-i")
    terminal.expect("outer> ")
    return terminal


def enter(shell):
    shell.type("$C run -- env 'PS1=inner> ' dash -i\n")
    shell.expect(r"\ninner> ")


def test_the_terminal_is_the_sandboxs_own(shell):
    enter(shell)
    shell.type('echo "$(tty) $(stat -L -c %d /proc/self/fd/0) $(stty size)" > /dev/tty\n')
    name, device, size = shell.expect(r"(/dev/pts/\d+) (\d+) (\d+ \d+)\r\n").groups()
    assert (name, size) == ("/dev/pts/0", "24 200")
    assert int(device) != os.fstat(shell.slave).st_dev


def test_resizing_reaches_the_command(shell):
    shell.type('$C run -- sh -c \'trap "stty size" WINCH; echo re""ady; while :; do sleep 0.05; done\'\n')
    shell.expect("ready")
    shell.resize(50, 132)
    assert shell.expect(r"(\d+ \d+)\r\n").group(1) == "50 132"


def test_ctrl_c_ends_the_foreground_job_and_leaves_the_broker_alive(shell):
    enter(shell)
    shell.type("sleep 600\n")
    wait_for(lambda: find(shell.process.pid, "sleep"))
    shell.type("\x03")
    shell.expect("inner> ")
    shell.type("curl -s -o /dev/null -w 'status %{http_code}\\n' http://198.18.0.1/\n")
    assert shell.expect(r"status (\d+)").group(1) == "403"


def test_job_control_works_inside(shell):
    enter(shell)
    shell.type("sleep 600\n")
    sleeper = wait_for(lambda: find(shell.process.pid, "sleep"))
    shell.type("\x1a")
    shell.expect("Stopped")
    shell.type("fg\n")
    wait_for(lambda: stat_fields(sleeper)[0] == "S")


def test_ctrl_z_stops_the_whole_sandbox_and_fg_resumes_it(shell):
    before = shell.modes()
    shell.type("$C run -- sh -c 'setsid sleep 600 & echo re\"\"ady; read line; echo got $line'\n")
    shell.expect("ready")
    sleeper = wait_for(lambda: find(shell.process.pid, "sleep"))
    shell.type("\x1a")
    shell.expect("Stopped.*\r\n.*outer> ")
    assert shell.modes() == before
    wait_for(lambda: stat_fields(sleeper)[0] == "T")
    shell.type("fg\n")
    wait_for(lambda: shell.modes() != before)
    shell.type("more\r")
    shell.expect("got more")


def test_a_run_in_the_background_leaves_the_terminal_alone(shell):
    before = shell.modes()
    shell.type("$C run -- sh -c 'echo re\"\"ady; read line; echo got $line' &\n")
    shell.expect("ready")
    assert shell.modes() == before
    shell.type("fg\n")
    wait_for(lambda: shell.modes() != before)
    shell.type("more\r")
    shell.expect("got more")


def test_modes_are_restored_after_the_command_crashes(shell):
    before = shell.modes()
    shell.type("$C run -- sh -c 'stty raw -echo; kill -SEGV $$'; echo status $?\n")
    shell.expect("status 139")
    assert shell.modes() == before


def test_modes_are_restored_after_the_supervisor_is_killed(shell):
    before = shell.modes()
    enter(shell)
    assert shell.modes() != before
    os.kill(children(shell.process.pid)[0], signal.SIGKILL)
    wait_for(lambda: shell.modes() == before)


def test_a_hang_up_leaves_no_process(shell):
    shell.type('$C run -- sh -c \'trap "" HUP; echo re""ady; sleep 600\'\n')
    shell.expect("ready")
    started = descendants(shell.process.pid)
    shell.hang_up()
    assert len(started) >= 4
    wait_for(lambda: not any(map(is_alive, started)))


def test_a_pipeline_gets_plain_bytes(shell):
    shell.type("echo in | $C run -- sh -c 'cat; test -t 2 && echo tty' | od -An -c\n")
    assert shell.expect(r"\n +(i .*)\r\n").group(1).split() == list("in") + ["\\n"] + list("tty") + ["\\n"]
