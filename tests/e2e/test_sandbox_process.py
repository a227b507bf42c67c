"""What a command is given and refused: arguments, streams, descriptors, system calls and limits."""

import json
import os
import re
import select
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from support.box import can_switch_user, wait_for
from support.processes import descendants, find, is_alive, needs_plain_build, stat_fields

TOKEN = "made-up-" + "0f1e2d3c4b5a69788796a5b4c3d2e1f0"


def test_arguments_arrive_byte_for_byte(any_box):
    arguments = [b"a b", b"", b"line\nbreak", b"--config", b"--", b"--help", b"\xff\xfe", b"$HOME", b"*"]
    assert any_box.run("printf", "%s\\0", *arguments, text=False).stdout.split(b"\0")[:-1] == arguments


def test_exit_statuses(box):
    box.write("plain.txt", "not a program")
    box.sh("exit 7", expect=7)
    box.sh("kill -TERM $$", expect=128 + signal.SIGTERM)
    assert "not found" in box.run("no-such-program", expect=127).stderr
    box.run("./plain.txt", expect=126)
    box.cli("run", expect=125)
    assert box.events("run.end")[0]["exit_code"] == 126


def test_the_environment_is_clean(box):
    box.configure('[env]\npass = ["EDITOR"]\nset = { CI = "1" }')
    seen = dict(
        line.split("=", 1) for line in box.run("env", env={"EDITOR": "ed", "OTHER": "x"}).stdout.splitlines()
    )
    assert (seen["EDITOR"], seen["CI"], seen["TERM"], seen["LANG"]) == ("ed", "1", "xterm", "C.UTF-8")
    assert not {"OTHER", "XDG_STATE_HOME"} & set(seen)


def test_streams_keep_their_order_and_unread_input_stays(box):
    assert box.run("cat", input="x" * 1_000_000).stdout == "x" * 1_000_000
    mixed = box.sh("for i in 1 2 3; do echo out$i; echo err$i >&2; done", stderr=subprocess.STDOUT).stdout
    assert mixed.split()[-6:] == ["out1", "err1", "out2", "err2", "out3", "err3"]
    with box.write(box.root / "input", "one\ntwo\n").open() as source:
        assert box.sh("read line; echo $line", stdin=source).stdout == "one\n"
        assert os.read(source.fileno(), 100) == b"two\n"


def test_a_redirected_file_cannot_be_reopened_for_more(box):
    log = box.write(box.root / "log", "earlier\n")
    source = box.write(box.root / "input", "kept\n")
    with log.open("a") as out, source.open() as into:
        box.sh(
            "echo new > /proc/self/fd/1; echo changed > /proc/self/fd/0", stdout=out, stdin=into, expect=None
        )
    assert (log.read_text(), source.read_text()) == ("earlier\nnew\n", "kept\n")


def test_a_piped_script_cannot_be_written_to_and_keeps_its_unread_lines(box):
    forge = "read line; echo $line; echo touch forged > /proc/self/fd/0"
    run = f"{box.program} run --backend {box.backend} --"
    script = f"{run} sh -c '{forge}'\nfor the command\n"
    assert box.host("bash", input=script, expect=None).stdout.startswith("for the command\n")
    assert not (box.project / "forged").exists()
    script = f"{run} sh -c 'read line'\nfor the command\necho for the shell\n"
    assert box.host("bash", input=script).stdout == "for the shell\n"


def test_a_stalled_reader_does_not_keep_the_run_from_ending(box):
    run = box.start_run("sh", "-c", "touch made; yes")
    run.stdout.readline()
    with open(f"/proc/self/fd/{run.stdout.fileno()}", "w") as pipe:
        wait_for(lambda: not select.select([], [pipe], [], 0)[1], "a full pipe")
    run.terminate()
    assert run.wait(60) == 128 + signal.SIGTERM and (box.project / "made").exists()


def test_a_closed_pipe_ends_the_command(box):
    run = box.start_run("yes")
    run.stdout.readline()
    run.stdout.close()
    assert run.wait(60) == 128 + signal.SIGPIPE


def test_only_the_standard_descriptors_are_inherited(any_box):
    with open(any_box.program) as extra:
        listed = any_box.sh("ls /proc/$$/fd", pass_fds=[extra.fileno()]).stdout.split()
    assert listed == ["0", "1", "2"]


def test_init_gives_nothing_away(any_box):
    script = (
        "for f in environ mem exe maps fd/3; do cat /proc/1/$f && echo read $f; done; cat /proc/1/cmdline"
    )
    shown = any_box.run("sh", "-c", script, TOKEN, env={"TOKEN": TOKEN}).stdout.strip("\0")
    if any_box.backend == "gvisor":
        # It lets a process see another's environment and layout. The guest's hold nothing of the host's.
        assert TOKEN not in shown and set(re.findall(r"read (\S+)", shown)) <= {"environ", "maps"}
    else:
        assert shown == "init"


@needs_plain_build
@pytest.mark.skipif(not can_switch_user(), reason="reading init's memory from outside needs root")
def test_a_secret_is_not_even_in_the_memory_of_init(box):
    box.configure('[secrets.api]\nfrom = "env:TOKEN"\nenv = "TOKEN"')
    run = box.start_run("sh", "-c", "echo; read x", env={"TOKEN": TOKEN})
    run.stdout.readline()

    def holds_token(pid):
        regions = re.findall(r"^(\w+)-(\w+) rw", Path(f"/proc/{pid}/maps").read_text(), re.M)
        with open(f"/proc/{pid}/mem", "rb", 0) as memory:
            chunks = (os.pread(memory.fileno(), int(b, 16) - int(a, 16), int(a, 16)) for a, b in regions)
            return any(TOKEN[-16:].encode() in chunk for chunk in chunks)

    assert holds_token(run.pid)
    assert not holds_token(find(run.pid, "init"))


def test_unix_sockets_work_inside_and_an_outside_one_is_unreachable(any_box):
    shared = any_box.root / "shared"
    shared.mkdir()
    any_box.configure(f'[files]\nread = ["{shared}"]')
    addresses = [f"\0{any_box.root}", str(any_box.project / "s"), str(shared / "s")]
    listeners = [socket.socket(socket.AF_UNIX) for _ in addresses]
    for listener, address in zip(listeners, addresses):
        listener.bind(address)
        listener.listen()
    script = f"""
        import asyncio, multiprocessing, socket
        asyncio.run(asyncio.sleep(0))
        with multiprocessing.Manager() as manager:
            refused = [socket.socket(socket.AF_UNIX).connect_ex(a) != 0 for a in {addresses!r}]
            print(manager.list([1])[0], refused)
    """
    for flags in ([], ["--live"]):
        assert any_box.python(script, flags=flags).stdout == "1 [True, True, True]\n"


def test_system_calls_are_allowed_by_list(any_box):
    script = """
        import ctypes, errno, json, os, socket, termios
        libc = ctypes.CDLL(None, use_errno=True)
        def error(result): return errno.errorcode[ctypes.get_errno()] if result < 0 else "allowed"
        arm = os.uname().machine == "aarch64"
        print(json.dumps({
            "io_uring": error(libc.syscall(425, 1, ctypes.create_string_buffer(120))),
            "bpf": error(libc.syscall(280 if arm else 321, 0, 0, 0)),
            "keyctl": error(libc.syscall(219 if arm else 250, 0, -3, 0)),
            "mount": error(libc.mount(b"none", b"/tmp", b"tmpfs", 0, None)),
            "user namespace": error(libc.unshare(0x10000000)),
            "TIOCSTI": error(libc.ioctl(0, ctypes.c_ulong(1 << 32 | termios.TIOCSTI), b"x")),
            "TIOCLINUX": error(libc.ioctl(0, termios.TIOCLINUX, b"x")),
            "clone3": error(libc.syscall(435, 0, 0)),
            "unlisted": error(libc.syscall(457, 0, 0, 0, 0)),
            "vsock": error(libc.socket(socket.AF_VSOCK, socket.SOCK_STREAM, 0)),
            "packet": error(libc.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)),
            "uevents": error(libc.socket(socket.AF_NETLINK, socket.SOCK_RAW, 15)),
            "tcp": error(libc.socket(socket.AF_INET, socket.SOCK_STREAM, 0)),
        }))
    """
    assert json.loads(any_box.python(script).stdout) == {
        **dict.fromkeys(
            ["io_uring", "bpf", "keyctl", "mount", "user namespace", "TIOCSTI", "TIOCLINUX"], "EPERM"
        ),
        **{"clone3": "ENOSYS", "unlisted": "ENOSYS"},
        **{"vsock": "EAFNOSUPPORT", "packet": "EAFNOSUPPORT", "uevents": "EPROTONOSUPPORT", "tcp": "allowed"},
    }


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="x32 is an ABI of x86-64")
def test_another_abi_is_killed(box):
    box.python("import ctypes; ctypes.CDLL(None).syscall(0x40000000 | 39)", expect=128 + signal.SIGSYS)


def test_a_debugger_works_on_the_commands_own_children(any_box):
    commands = ["set breakpoint pending on", "break exit", "run", "print $pc != 0"]
    done = any_box.run("gdb", "-nx", "-batch", *(f"-ex={c}" for c in commands), "/bin/true")
    assert "Breakpoint 1," in done.stdout and "$1 = 1" in done.stdout


def test_there_is_no_network(any_box):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        script = f"""
            import socket
            port = {listener.getsockname()[1]}
            print([socket.socket().connect_ex((host, port)) for host in ("127.0.0.1", "192.0.2.1")])
            try: socket.getaddrinfo("outside.test", 443)
            except socket.gaierror as error: print(error.errno == socket.EAI_NONAME)
        """
        assert any_box.python(script).stdout == "[111, 111]\nTrue\n"


def test_the_time_limit_ends_a_command_that_ignores_it(box):
    box.configure('[limits]\ntime = "300ms"')
    assert "time limit" in box.sh("trap '' TERM; sleep 100", expect=124).stderr


@needs_plain_build
def test_the_memory_limit_holds_and_node_still_runs(any_box):
    any_box.configure('[limits]\nmemory = "400M"')
    done = any_box.run("node", "-e", "console.log(6 * 7)")
    assert done.stdout == "42\n" and re.search("memory by (cgroup|rlimit)", done.stderr)
    assert any_box.python("b'x' * (600 << 20)", expect=None).returncode in (1, 137)


def test_the_process_limit_holds(any_box):
    any_box.configure("[limits]\nprocesses = 8")
    script = """
        import os, time
        count = 1
        try:
            while count < 50:
                if os.fork() == 0: time.sleep(60)
                count += 1
        except OSError: pass
        print(count)
    """
    done = any_box.python(script, expect=None)
    assert done.stdout == "8\n" or (done.returncode == 125 and "as it does for root" in done.stderr)


@pytest.mark.skipif(not can_switch_user(), reason="only real root is exempt from the rlimit")
def test_a_limit_that_cannot_be_enforced_stops_the_run(box):
    box.configure("[limits]\nprocesses = 8")
    without_cgroups = [
        "unshare",
        "-m",
        "sh",
        "-c",
        'mount -t tmpfs -o ro none /sys/fs/cgroup && exec "$@"',
        "-",
    ]
    done = box.host(*without_cgroups, *box.command("run", *box.config_flags(), "--", "true"), expect=125)
    assert "fail limits.processes" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1])
def test_signals_reach_the_command(box, number):
    run = box.start_run("sh", "-c", f"trap 'exit 42' {int(number)}; echo; while :; do sleep 0.05; done")
    run.stdout.readline()
    run.send_signal(number)
    assert run.wait(60) == 42


def test_nothing_outlives_the_command(box):
    run = box.start_run("sh", "-c", "setsid sleep 600 & echo; read x")
    run.stdout.readline()
    started = descendants(run.pid)
    run.communicate("\n", timeout=60)
    assert len(started) >= 4
    wait_for(lambda: not any(map(is_alive, started)))


def test_an_idle_run_uses_no_cpu(box):
    run = box.start_run("sh", "-c", "echo; read x")
    run.stdout.readline()

    def wakeups():
        tasks = [
            task for pid in (run.pid, *descendants(run.pid)) for task in Path(f"/proc/{pid}/task").iterdir()
        ]
        return [
            (re.findall("ctxt_switches.*", (t / "status").read_text()), stat_fields(t.name)[11:13])
            for t in tasks
        ]

    def stays_asleep():
        before = wakeups()
        time.sleep(1.2)
        return wakeups() == before

    wait_for(stays_asleep, timeout=10)
