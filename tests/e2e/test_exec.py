"""`cofferdam exec`: a command or a shell in a live run."""

import signal

from support.box import wait_for
from support.keys import made_up_key
from support.live import LiveRun
from support.routes import secret
from support.terminal import Terminal

SHELL = ["bash", "--norc", "-i"]


def test_it_runs_in_the_same_sandbox_with_its_own_streams(any_box):
    any_box.write(any_box.home / "private", "x")
    any_box.write("src/a", "")
    run = LiveRun(any_box, "echo shared > /tmp/note")
    script = "cat /tmp/note -; pwd; ls ~/private; echo made > b"
    script += "; grep -E 'CapEff|Seccomp:' /proc/self/status; exit 7"
    done = any_box.cli(
        "exec", "--", "sh", "-c", script, input="typed\n", cwd=any_box.project / "src", expect=7
    )
    assert done.stdout.split() == [
        *["shared", "typed", str(any_box.project / "src")],
        *["CapEff:", "0" * 16, "Seccomp:", "2"],
    ]
    assert "No such file" in done.stderr
    assert any_box.cli("exec", "--", "printf", "%s|", "", "a b", "--run").stdout == "|a b|--run|"
    assert "no-such" in any_box.cli("exec", "--", "no-such", expect=127).stderr
    run.sh("kill -TERM $$", expect=143)
    run.end()
    assert (any_box.project / "src/b").read_text() == "made\n"
    assert run.events("command.start")[0]["command"] == ["sh", "-c", script]
    assert [event["exit_code"] for event in run.events("command.end")] == [7, 0, 127, 143]


def test_large_binary_output_arrives_whole(box):
    data = bytes(range(256)) * 8192
    LiveRun(box)
    assert box.cli("exec", "--", "cat", input=data, text=False).stdout == data


def test_which_run_is_meant(box):
    assert "no run of this folder" in box.cli("exec", "--", "true", expect=125).stderr
    other = box.write(box.root / "other/file", "").parent
    elsewhere = LiveRun(box, "echo elsewhere > /tmp/who", cwd=other)
    assert "no run of this folder" in box.cli("exec", "--", "true", expect=125).stderr
    first = LiveRun(box, "echo first > /tmp/who")
    assert box.cli("exec", "--", "cat", "/tmp/who").stdout == "first\n"
    second = LiveRun(box)
    errors = box.cli("exec", "--", "true", expect=125).stderr
    assert first.id in errors and second.id in errors and elsewhere.id not in errors
    assert elsewhere.sh("cat /tmp/who; pwd").stdout.split() == ["elsewhere", str(other)]
    assert "after --" in box.cli("exec", "ls", expect=125).stderr
    first.end()
    assert "may have ended" in first.sh("true", expect=125).stderr


def test_what_it_leaves_behind_goes_on_and_does_not_hold_it_up(box):
    run = LiveRun(box)
    pid = run.sh("sleep 600 & echo $!").stdout
    run.sh(f"kill -0 {pid}")


def start_sleeper(box, preamble=""):
    visitor = box.start("exec", "--", "sh", "-c", f"{preamble} echo $$; exec sleep 600")
    return visitor, visitor.stdout.readline().strip()


def test_the_command_ends_with_its_caller_and_with_the_run(box):
    run = LiveRun(box)
    visitor, _ = start_sleeper(box)
    visitor.send_signal(signal.SIGINT)
    assert visitor.wait(60) == 130
    visitor, pid = start_sleeper(box, "trap '' HUP;")
    visitor.kill()
    wait_for(lambda: run.sh(f"kill -0 {pid}", expect=None).returncode, "the command's end")
    visitor, _ = start_sleeper(box)
    run.end()
    assert "has ended" in visitor.communicate(timeout=60)[1] and visitor.returncode == 137


def test_a_frozen_run_takes_no_command_and_stays_frozen(box):
    run = LiveRun(box)
    terminal = Terminal(box, *SHELL)
    terminal.type("$C exec -- sh -c 'echo in$?; read line; echo got-$line'\n")
    terminal.expect("in0")
    box.cli("control", "freeze")
    assert "frozen" in run.sh("true", expect=125).stderr
    box.cli("control", "thaw")
    terminal.type("it\n")
    terminal.expect("got-it")


def test_a_shell_has_a_terminal_with_job_control(box):
    run = LiveRun(box)
    terminal = Terminal(box, *SHELL)
    terminal.expect("outer> ")
    modes = terminal.modes()
    terminal.type("$C exec; echo status $?\n")
    terminal.expect(r"[#$] ")
    terminal.resize(31, 97)
    terminal.type(
        "until [ \"$(stty size)\" = '31 97' ]; do sleep .05; done; sh -c 'echo sized$?; exec sleep 600'\n"
    )
    terminal.expect("sized0")
    terminal.type("\x03")
    terminal.expect(r"[#$] ")
    terminal.type("exit 5\n")
    terminal.expect(r"status 5[\s\S]*outer> ")
    assert terminal.modes() == modes

    terminal.type("$C exec -- sh -c 'echo in$?; read line; echo got-$line'\n")
    terminal.expect("in0")
    terminal.type("\x1a")
    terminal.expect(r"Stopped[\s\S]*outer> ")
    run.sh("true")
    terminal.type("fg\nit\n")
    terminal.expect("got-it")


def test_its_output_is_evidence(box):
    value = made_up_key()
    box.configure(secret(box, value=value))
    run = LiveRun(box)
    box.cli("exec", "--", "cat", input=value + "\n")
    assert "the secret api was exposed" in run.end()
    assert run.events("secret.seen")[0]["place"] == "output"
