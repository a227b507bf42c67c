"""What is particular to gVisor. support/backends.py lists what runs under both."""

import csv
import json
import os
import shutil
import socket

import pytest

from support.box import BUILD, json_lines, wait_for
from support.campaign import write_keys
from support.engine import BASE
from support.keys import made_up_key
from support.models import ScriptedClaude, with_clients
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


def test_a_socket_of_the_hosts_that_is_made_later_is_unreachable(box):
    late = box.root / "shared/late"
    late.parent.mkdir()
    box.configure(f'files.write = ["{late.parent}"]')
    script = f"""import os, socket; print(flush=True); input()
print(os.listdir("{late.parent}"), socket.socket(socket.AF_UNIX).connect_ex("{late}") != 0)"""
    run = box.start_run("python3", "-c", script, flags=GVISOR)
    run.stdout.readline()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(late))
        listener.listen()
        assert run.communicate("\n", timeout=60)[0] == "['late'] True\n"


def test_a_terminal_has_its_size_and_job_control_inside_and_outside(box):
    shell = Terminal(box, "dash", "-i")
    shell.type("$C run --backend gvisor -- env PS1=inner\\>\\  bash --norc\n")
    shell.expect("inner> ")
    # A job that forks nothing: a shell can miss Ctrl-Z or Ctrl-C while it starts or reaps a child.
    job = """import os, signal, time
def show(*_): os.write(1, b"%d %d\\n" % tuple(reversed(os.get_terminal_size())))
for number in signal.SIGWINCH, signal.SIGCONT: signal.signal(number, show)
show()
while True: time.sleep(0.1)"""
    shell.type(f"python3 -c '{job}'\r")
    shell.expect("24 200")
    shell.resize(50, 132)
    shell.expect("50 132")
    shell.type("\x1a")
    shell.expect(r"Stopped[\s\S]*inner> ")
    shell.type("fg\r")
    shell.expect("50 132")
    shell.type("\x03")
    shell.expect("inner> ")
    shell.type("exit 7\r")
    shell.expect("outer> ")

    shell.type("echo status $?; $C run --backend gvisor -- sh -c 'echo in$?; read x; echo got $x'\n")
    shell.expect(r"status 7[\s\S]*in0")
    shell.type("\x1a")
    shell.expect(r"Stopped[\s\S]*outer> ")
    cooked = shell.modes()
    shell.type("fg\n")
    wait_for(lambda: shell.modes() != cooked)
    shell.type("more\r")
    shell.expect("got more")


def test_a_container_can_ask_for_it_and_has_a_terminal_that_resizes(engine):
    assert engine("info", "-f", "{{.DefaultRuntime}}") == "cofferdam"
    watch = 'trap "stty size" WINCH; cat /proc/version; while :; do sleep 0.1; done'
    name = engine("run", "-dt", "--runtime", "runsc", BASE, "sh", "-c", watch)
    assert os.uname().release not in wait_for(lambda: engine("logs", name))
    assert engine.request("POST", f"/containers/{name}/resize?h=31&w=97")[0] == 200
    wait_for(lambda: "31 97" in engine("logs", name))
    assert "layer.gvisor" in [event["id"] for event in engine.events(name, "probe")]
    limited = engine.refused("run", "--runtime=runsc", "--pids-limit=9", BASE, "id")
    assert "cannot limit `processes`" in limited


def test_a_server_with_no_sandbox_is_refused_if_the_config_asks_for_it(box):
    box.configure('sandbox.backend = "gvisor"')
    done = box.cli("mcp", *box.config_flags(), "--", "touch", "started", expect=2)
    assert "asks for gVisor" in done.stderr and not (box.project / "started").exists()


def test_reports_audits_and_bundles_say_which_back_end_a_run_had(box):
    jobs = box.write(box.root / "jobs.jsonl", json.dumps({"id": "a", "command": ["true"]}))
    runs = {}
    for backend in ("native", "gvisor"):
        done = box.cli("batch", "--backend", backend, "--campaign", "c", "--json", jobs)
        [result] = json_lines(done.stdout)
        runs[result["run"]] = backend
        assert json.loads(box.cli("report", result["run"], "--json").stdout)["gate"]["backend"] == backend
        assert f"back end {backend}" in box.cli("report", result["run"]).stdout
    _, private, public = write_keys(box, "signer")
    bundle = box.root / "c.tar.gz"
    box.cli("bundle", "create", "--campaign", "c", "--key", private, "--output", bundle)
    for source in (["--campaign", "c"], ["--bundle", bundle, "--key", public]):
        assert "2 passed the gate, 1 under gVisor" in box.cli("audit", *source).stdout
        assert json.loads(box.cli("audit", *source, "--json").stdout)["under_gvisor"] == 1
        rows = csv.DictReader(box.cli("audit", *source, "--csv").stdout.splitlines())
        assert {row["run"]: row["backend"] for row in rows} == runs


def test_claude_code_works_at_a_terminal(box, clients, make_upstream):
    with_clients(box, clients)
    key = box.env["ANTHROPIC_API_KEY"] = made_up_key()
    model = ScriptedClaude(("Bash", {"command": "cat /proc/version > kernel"}))
    api = make_upstream("api.anthropic.com", handler=model)
    box.configure('use = ["claude-code"]', api.network())
    claude = ["claude", "go", "--permission-mode", "acceptEdits", "--allowedTools", "Bash"]
    terminal = Terminal(box, box.program, "run", *box.config_flags(), *GVISOR, "--", *claude)
    terminal.expect(r"All.{1,8}done", timeout=240)
    terminal.type("/exit")
    terminal.expect("exit")
    wait_for(lambda: terminal.type("\r") or "what the run did" in terminal.drain(0.5), "the agent's end")
    assert terminal.process.wait(60) == 0
    assert os.uname().release not in (box.project / "kernel").read_text()
    assert {request.headers["x-api-key"] for request in api.requests} == {key}


def test_ls_and_a_read_of_a_socket_work_whatever_the_age_of_runsc(box):
    server = "import socket, time; peer = socket.create_server(('', 8000)).accept()[0]; time.sleep(0.3)"
    script = f"""python3 -c "{server}; peer.send(b'late')" &
        until exec 3</dev/tcp/127.0.0.1/8000; do sleep 0.1; done 2>/dev/null
        cat <&3; echo; ls -d /usr; stat -c %n /usr; echo $LD_PRELOAD"""
    box.configure('env.set = { LD_PRELOAD = "libm.so.6" }')
    done = box.run("bash", "-c", script, flags=GVISOR)
    *shown, preloaded = done.stdout.split()
    assert shown == ["late", "/usr", "/usr"] and preloaded.startswith("libm.so.6")
    assert (preloaded != "libm.so.6") == ("LD_PRELOAD" in done.stderr)


def test_a_memory_limit_holds_by_a_cgroup_or_stops_the_run(any_box):
    any_box.configure('limits.memory = "400M"')
    done = any_box.python("print(flush=True); b'x' * (600 << 20)", flags=GVISOR, expect=None)
    said = "memory by cgroup" if done.stdout else "fail limits.memory"
    assert done.returncode != 0 and said in done.stderr


def test_a_terminal_takes_raw_mode_and_an_empty_write(box):
    script = "import os, tty; tty.setraw(0); print('wrote', os.write(1, b''))"
    Terminal(box, box.program, "run", *GVISOR, "--", "python3", "-c", script).expect("wrote 0")


def test_a_hidden_file_in_a_writable_folder_cannot_be_removed(box):
    hidden = box.write(box.root / "shared/private", "mine")
    box.configure('[files]\nwrite = ["shared"]\nhide = ["shared/private"]')
    box.sh(f"cd {hidden.parent}; touch other; ! rm private && ! mv other private", flags=GVISOR)
    assert hidden.read_text() == "mine"
