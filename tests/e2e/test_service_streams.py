"""Processes, terminals, folders, large files and ports of a sandbox, through the Python client and raw."""

import hashlib
import importlib
import io
import itertools
import random
import signal
import socket
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.box import REPOSITORY, wait_for
from support.marked import MarkedSleep
from support.service import Service

WORK = "/v1/sandboxes/work"


@pytest.fixture
def api(monkeypatch):
    monkeypatch.syspath_prepend(REPOSITORY / "clients/python")
    return importlib.import_module("cofferdam")


@pytest.fixture
def ann(box):
    return Service(box).user("ann")


@pytest.fixture
def sandbox(api, ann):
    return api.Client(ann.service.url, ann.token, timeout=120).sandbox("work")


def read_until(process, wanted):
    seen = b""
    for _, data in process.output():
        seen += data
        if wanted in seen:
            return seen
    raise AssertionError(f"{wanted} is not in {seen}")


def archive_of(*members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, settings in members:
            member = tarfile.TarInfo(name)
            for key, value in settings.items():
                setattr(member, key, value)
            tar.addfile(member, io.BytesIO(b"x" * member.size))
    return buffer.getvalue()


def test_a_process_outlives_its_request_and_answers_its_input(api, sandbox):
    process = sandbox.start(["sh", "-c", 'while read line; do echo "got $line"; done; echo bye >&2; exit 3'])
    process.send("one\n")
    assert read_until(process, b"\n") == b"got one\n" and process.poll() is None
    assert list(process.output(wait=False)) == []
    process.send(iter([b"t", b"wo\n"]), close=True)
    assert process.wait() == api.Completed(3, "got two\n", "bye\n")
    [again] = sandbox.processes()
    assert (again.id, again.wait().stdout, again.poll()) == (process.id, "got one\ngot two\n", 3)
    with pytest.raises(api.CofferdamError, match="input is closed"):
        process.send("late")


def test_50_mib_pass_through_input_and_output_whole(sandbox):
    content = random.Random(1).randbytes(1 << 19).hex().encode() * 50
    process, received = sandbox.start(["sh", "-c", "echo; exec cat"]), hashlib.sha256()
    output = process.output()
    assert next(output) == ("stdout", b"\n")
    with ThreadPoolExecutor() as threads:
        sending = threads.submit(process.send, io.BytesIO(content), close=True)
        for _, data in output:
            received.update(data)
        sending.result()
    assert (received.digest(), process.dropped) == (hashlib.sha256(content).digest(), 0)


def test_output_that_nobody_reads_is_bounded_and_the_loss_is_told(ann, sandbox):
    process = sandbox.start(["seq", "1000000"])
    wait_for(lambda: process.poll() == 0)
    kept = process.wait().stdout
    assert kept.endswith("\n1000000\n") and 1 << 20 <= len(kept) < 2 << 20
    assert process.dropped + len(kept) == ann.get(f"{WORK}/processes/{process.id}")["output"] == 6888896
    assert ann.get(f"{WORK}/processes/{process.id}/output").lines()[0] == {"dropped": process.dropped}
    assert (
        "only 6888896" in ann.get(f"{WORK}/processes/{process.id}/output?from=9999999", expect=400)["error"]
    )


def test_a_terminal_has_a_size_job_control_and_an_end(api, sandbox):
    shell, sleep = sandbox.start(["bash", "--norc", "-i"], terminal=(30, 100)), MarkedSleep()
    shell.send("stty size\n")
    read_until(shell, b"30 100")
    shell.resize(50, 120)
    shell.send(f"stty size; {sleep.line}\n")
    read_until(shell, b"50 120")
    wait_for(sleep.alive)
    shell.send("\x03")
    wait_for(sleep.gone)
    shell.send("exit 7\n")
    assert shell.wait().exit_code == 7
    with pytest.raises(api.CofferdamError, match="no terminal"):
        sandbox.start(["cat"]).resize(1, 1)


def test_a_signal_reaches_it_and_killing_it_leaves_nothing(api, sandbox):
    polite = sandbox.start(["sh", "-c", "trap 'exit 5' USR1; echo; while :; do sleep 0.05; done"])
    read_until(polite, b"\n")
    polite.send_signal(signal.SIGUSR1)
    assert polite.wait().exit_code == 5
    sleep, bystander = MarkedSleep(), MarkedSleep()
    sandbox.start(["sleep", bystander.seconds])
    process = sandbox.start(["sh", "-c", f"(setsid {sleep.line} &); sleep 600"])
    wait_for(sleep.alive)
    process.kill()
    wait_for(sleep.gone)
    assert bystander.alive()
    with pytest.raises(api.CofferdamError, match="no such process"):
        process.poll()


def test_a_command_that_timed_out_leaves_no_process(sandbox):
    sleep = MarkedSleep()
    done = sandbox.run(["sh", "-c", f"(setsid {sleep.line} &); sleep 600"], timeout=2)
    assert done.exit_code == 124
    wait_for(sleep.gone)


def test_a_kill_reaches_a_daemon_and_spares_a_bystander_as_seen_from_inside(sandbox):
    def sleeping():
        return sandbox.run(["pgrep", "-c", "^sleep$"]).stdout.strip()

    sandbox.start(["sleep", "600"])
    process = sandbox.start(["sh", "-c", "(setsid sleep 600 &); sleep 600"])
    wait_for(lambda: int(sleeping()) == 3)
    process.kill()
    wait_for(lambda: int(sleeping()) == 1)


def test_handles_are_bounded_and_end_with_the_run(api, ann, sandbox):
    ended = sandbox.start(["true"])
    ended.wait()
    running = [sandbox.start(["cat"]) for _ in range(32)]
    assert [process.id for process in sandbox.processes()] == [process.id for process in running]
    ann.post(f"{WORK}/processes", {"command": ["cat"]}, expect=429)
    following = ann.send("GET", f"{WORK}/processes/{running[0].id}/output").getresponse()
    sandbox.stop()
    assert b'"exit_code":137' in following.read()
    assert sandbox.processes() == [] and ann.get(WORK)["state"] == "stopped"


def test_a_large_file_is_streamed_both_ways_with_its_mode(box, sandbox):
    local = box.root / "large"
    local.write_bytes(random.Random(2).randbytes(1 << 20) * 50)
    local.chmod(0o750)
    sandbox.upload(local, "data/large")
    assert sandbox.run(["stat", "-c", "%a %s", "data/large"]).stdout == f"750 {50 << 20}\n"
    sandbox.download("data/large", box.root / "back")
    assert (box.root / "back").read_bytes() == local.read_bytes()
    sandbox.write("data/large", "short")
    assert sandbox.run(["stat", "-c", "%a %s", "data/large"]).stdout == "750 5\n"


def test_a_write_that_breaks_off_leaves_the_old_file_and_no_draft(ann, sandbox):
    def listing():
        return sandbox.run(["ls", "-A", "data"]).stdout.split()

    sandbox.write("data/file", "old")
    link = ann.send("PUT", f"{WORK}/files?path=data/file", b"new", {"Content-Length": "100"})
    wait_for(lambda: len(listing()) == 2, "the draft")
    assert sandbox.read("data/file") == b"old"
    link.close()
    wait_for(lambda: listing() == ["file"], "the draft's removal")
    assert sandbox.read("data/file") == b"old"
    assert "octal" in ann.call("PUT", f"{WORK}/files?path=a&mode=4755", b"", expect=400)["error"]


def test_a_refusal_is_heard_while_a_long_body_is_sent(api, sandbox):
    with pytest.raises(api.CofferdamError, match="/usr/new") as refusal:
        sandbox.write("/usr/new", itertools.repeat(b"x" * (1 << 20), 200))
    assert refusal.value.status == 403


def test_a_folder_goes_up_and_down_with_modes_and_links(api, box, sandbox):
    tree = box.root / "tree"
    box.write(tree / "bin/run", "#!/bin/sh\necho ran\n").chmod(0o755)
    box.write(tree / ("é" * 80) / "-a b", "private").chmod(0o600)
    (tree / "empty").mkdir(mode=0o750)
    (tree / "link").symlink_to("bin/run")
    (tree / "absolute").symlink_to("/usr/bin")
    sandbox.upload(tree, "new/tree")
    assert sandbox.run(["new/tree/link"]).stdout == "ran\n"
    sandbox.download_folder("new/tree", box.root / "back")

    def listing(folder):
        return sorted(
            box.host("find", folder, "-mindepth", "1", "-printf", r"%P %M %l\n").stdout.splitlines()
        )

    assert listing(box.root / "back") == listing(tree)
    box.host("diff", "-r", "--no-dereference", tree, box.root / "back")
    with pytest.raises(OSError):
        sandbox.download_folder("new/tree/bin", tree)
    for path in ("absent", "new/tree/link"):
        with pytest.raises(api.CofferdamError, match="no such folder"):
            sandbox.download_folder(path, box.root / "other")


def test_a_bad_archive_is_refused_with_the_cause(ann, sandbox):
    whole = archive_of(("file", {"size": 100_000}))
    for archive, cause in [
        (archive_of(("../up", {})), "outside the folder"),
        (archive_of(("link", {"type": tarfile.LNKTYPE, "linkname": "../up"})), "outside the folder"),
        (archive_of(("null", {"type": tarfile.CHRTYPE})), "device"),
        (whole[:50_000], "damaged"),
        (b"not an archive" * 100, "no tar archive"),
    ]:
        assert cause in ann.call("PUT", f"{WORK}/folders?path=a/b", archive, expect=400)["error"]
    assert sandbox.run(["find", "a", "!", "-type", "d"]).stdout == ""


@pytest.mark.parametrize("name", ["../up", "/up", "link/up", "link"])
def test_the_client_writes_nothing_outside_the_folder(api, tmp_path, name):
    archive = archive_of(("link", {"type": tarfile.SYMTYPE, "linkname": str(tmp_path / "up")}), (name, {}))
    with pytest.raises((api.CofferdamError, FileExistsError)):
        importlib.import_module("cofferdam.folders").unpack(io.BytesIO(archive), tmp_path / "folder")
    assert [path.name for path in tmp_path.iterdir()] == ["folder"]


GREETER = """
import socket
server = socket.create_server(("127.0.0.1", 7000))
print(flush=True)
client, _ = server.accept()
client.sendall(b"hello")
client.sendall(b"%d" % len(client.makefile("rb").read()))
"""


def test_a_port_inside_is_reached_by_its_owner_alone(api, ann, sandbox):
    with socket.create_server(("127.0.0.1", 0)) as on_the_host, pytest.raises(api.CofferdamError) as refusal:
        sandbox.connect(on_the_host.getsockname()[1])
    assert refusal.value.status == 502
    read_until(sandbox.start(["python3", "-c", GREETER]), b"\n")
    upgrade = {"Connection": "Upgrade", "Upgrade": "tcp"}
    ann.service.caller().get(f"{WORK}/ports/7000", headers=upgrade, expect=401)
    ann.service.user("bob").get(f"{WORK}/ports/7000", headers=upgrade, expect=404)
    ann.get(f"{WORK}/ports/7000", expect=400)
    with sandbox.connect(7000) as link:
        assert link.recv(5) == b"hello"
        link.sendall(b"x" * 5_000_000)
        link.shutdown(socket.SHUT_WR)
        assert link.makefile("rb").read() == b"5000000"
    assert ["connect-port", "7000"] in [event["command"] for event in sandbox.events("command.start")]


def test_a_web_server_inside_is_reached_over_tls(api, box, authority):
    pem = authority.issue("127.0.0.1")
    service = Service(box, "--tls-cert", pem, "--tls-key", pem, ca_file=authority.path)
    sandbox = api.Client(service.url, service.user("ann").token, ca_file=authority.path).sandbox()
    sandbox.write("site/index.html", "page" * 100_000)
    read_until(sandbox.start(["python3", "-u", "-m", "http.server", "8000"], directory="site"), b"Serving")
    web = sandbox.http(8000)
    for _ in range(2):
        web.request("GET", "/")
        assert web.getresponse().read() == b"page" * 100_000
