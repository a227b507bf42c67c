"""A container's life, its streams and its files, through the real `docker`."""

import hashlib
import io
import json
import os
import random
import stat
import subprocess
import tarfile
import time

import pytest

from support.box import json_lines, wait_for
from support.engine import BASE
from support.keys import made_up_key


def test_a_container_is_a_gated_run(make_engine):
    engine = make_engine(flags=["--campaign", "trial"])
    assert stat.S_IMODE(engine.socket.stat().st_mode) == 0o600
    flags = ["--name", "one", "-e", "WORD=hello", "-w", "/made/here", "-h", "box", "-l", "task=7"]
    script = "echo $WORD $PWD $(hostname) $(id -u); echo oops >&2; exit 3"
    done = engine.docker("run", *flags, BASE, "sh", "-c", script, expect=3)
    assert (done.stdout, done.stderr) == ("hello /made/here box 0\n", "oops\n")
    logs = engine.docker("logs", "one")
    assert (logs.stdout, logs.stderr) == (done.stdout, done.stderr)
    events = {event["kind"]: event for event in engine.events("one")}
    assert events["gate"]["ok"] and events["container"]["name"] == "one"
    assert (events["run.start"]["campaign"], events["run.start"]["metadata"]) == ("trial", {"task": "7"})
    assert engine("ps", "-a", "--format", "{{.Names}} {{.Status}}").startswith("one Exited (3)")
    assert "already in use" in engine.refused("create", "--name", "one", BASE, "true")
    engine.docker("run", "--rm", BASE, "no-such-program", expect=127)
    assert engine("run", "--rm", "-u", "7:8", "--group-add", "44", BASE, "id", "-G") == "8 44"
    assert engine("run", "--rm", "-i", BASE, "tr", "a-z", "A-Z", input="shout") == "SHOUT"
    assert engine("container", "prune", "-f") and engine("ps", "-aq") == ""


def test_a_real_key_in_a_variable_fails_the_gate(engine):
    said = engine.refused(
        "run", "--name", "keyed", "-e", f"GITHUB_TOKEN={made_up_key()}", BASE, "echo", "ran"
    )
    assert "did not start" in said and "GITHUB_TOKEN" in said
    assert engine.inspect("keyed")["State"]["Status"] == "created" and engine("logs", "keyed") == ""


def test_stopping_pausing_and_restarting(engine):
    engine.idle("one", script="trap 'exit 9' TERM; echo up >> /starts; while :; do sleep 0.1; done")
    wait_for(lambda: engine.sh("one", "cat /starts", expect=None))
    engine("pause", "one")
    assert "paused" in engine.refused("exec", "one", "true")
    engine("unpause", "one")
    engine("restart", "one")
    wait_for(lambda: engine.sh("one", "cat /starts") == "up\nup")
    assert "container is running" in engine.refused("rm", "one")
    engine("stop", "one")
    assert engine("wait", "one") == "9"
    assert "is not running" in engine.refused("exec", "one", "true")
    engine.idle("deaf", script="trap '' TERM; echo ready; sleep 600")
    wait_for(lambda: engine("logs", "deaf"))
    engine("stop", "-t", "1", "deaf")
    assert engine("wait", "deaf") == "137"
    engine.idle("flaky", "--restart", "on-failure:2", script="echo try; exit 1")
    wait_for(lambda: engine.inspect("flaky")["State"]["Status"] == "exited")
    assert engine("logs", "flaky") == "try\ntry\ntry" and engine("logs", "--tail", "1", "flaky") == "try"
    times = ["--since", "1", "--until", f"{time.time():.3f}"]
    feed = json_lines(engine("events", *times, "-f", "container=deaf", "--format", "json"))
    assert [event["Action"] for event in feed][:4] == ["create", "start", "kill", "die"]


def test_a_health_check_follows_the_container(engine):
    check = ["--health-cmd", "cat /well", "--health-interval", "200ms", "--health-retries", "2"]
    engine.idle("one", *check)
    wait_for(lambda: engine.inspect("one")["State"]["Health"]["Status"] == "unhealthy")
    engine.sh("one", "echo fine > /well")
    wait_for(lambda: engine("ps", "-qf", "health=healthy"))


def test_a_log_is_followed_and_bounded(engine):
    script = "echo first; until [ -e /go ]; do sleep 0.1; done; seq 200000"
    engine.idle("one", "--log-opt", "max-size=200k", script=script)
    follower = engine.spawn("logs", "-f", "-t", "one")
    assert follower.stdout.readline().endswith("Z first\n")
    engine.sh("one", "touch /go", expect=None)
    assert follower.communicate(timeout=60)[0].endswith("Z 200000\n")
    kept = engine("logs", "one")
    assert kept.endswith("199999\n200000") and 90_000 < len(kept) < 350_000


def test_exec_has_users_terminals_and_exit_codes(engine):
    engine.idle("one", "-e", "A=1")
    assert (
        engine("exec", "-u", "7", "-w", "/bin", "-e", "B=2", "one", "sh", "-c", "echo $(id -u) $PWD $A$B")
        == "7 /bin 12"
    )
    assert engine("exec", "-t", "one", "tty").startswith("/dev/pts/")
    engine.sh("one", "exit 42", expect=42)
    engine("exec", "-d", "one", "sh", "-c", "sleep 0.2; touch /late")
    wait_for(lambda: engine.sh("one", "ls /late", expect=None))
    assert ["sh", "-c", "exit 42"] in [event["command"] for event in engine.events("one", "command.start")]


def test_large_files_input_and_arguments_pass_whole(engine):
    box, data = engine.box, random.Random(1).randbytes(50 << 20)
    digest = hashlib.sha256(data).hexdigest()
    engine.idle("one")
    engine("cp", box.write("large", data), "one:/large")
    engine("cp", "one:/large", box.project / "back")
    assert hashlib.sha256((box.project / "back").read_bytes()).hexdigest() == digest
    echoed = engine.docker("exec", "-i", "one", "cat", input=data, text=False).stdout
    assert hashlib.sha256(echoed).hexdigest() == digest
    words = [chr(ord("a") + number) * (64 << 10) for number in range(16)]
    assert engine("exec", "one", "printf", "%s", *words) == "".join(words)


def test_an_exec_whose_client_gives_up_leaves_no_process(engine):
    engine.idle("one")
    client = engine.spawn(
        "exec", "one", "sh", "-c", "setsid sleep 4321 & (sleep 4321 &); echo up; sleep 4321"
    )
    assert client.stdout.readline() == "up\n"
    wait_for(lambda: engine("exec", "one", "ps").count("sleep 4321") >= 3)
    client.kill()
    wait_for(lambda: "4321" not in engine("exec", "one", "ps"), "the processes to end")
    assert engine.inspect("one")["State"]["Running"]


def test_copies_follow_dockers_rules_also_while_stopped(engine):
    box = engine.box
    box.write("tests/run.sh", "cat /tests/data/word > /result", mode=0o755)
    box.write("tests/data/word", "hello")
    (box.project / "tests/link").symlink_to("data/word")
    engine("create", "--name", "one", BASE, "sh", "/tests/run.sh")
    engine("cp", "tests", "one:/")
    engine("cp", "tests/.", "one:/again")
    engine("start", "-a", "one")
    engine("cp", "one:/result", "result")
    engine("cp", "one:/again/.", "out")
    engine("cp", "-L", "one:/tests/link", "followed")
    assert (box.project / "result").read_text() == (box.project / "followed").read_text() == "hello"
    assert os.readlink(box.project / "out/link") == "data/word" and os.access(
        box.project / "out/run.sh", os.X_OK
    )
    assert "Could not find the file" in engine.refused("cp", "one:/absent", "x")
    engine("commit", "one", "kept:1")
    assert engine("run", "--rm", "kept:1", "cat", "/result") == "hello"


def archive_of(*members):
    raw = io.BytesIO()
    with tarfile.open(fileobj=raw, mode="w") as archive:
        for name, target in members:
            member = tarfile.TarInfo(name)
            if target:
                member.type, member.linkname = tarfile.SYMTYPE, target
            archive.addfile(member, io.BytesIO())
    return raw.getvalue()


def test_a_builds_context_cannot_lead_out_of_its_folder(engine):
    outside = engine.box.write(engine.box.root / "outside/Dockerfile", f"FROM {BASE}\n").parent
    for members in (
        [("../../escaped", None)],
        [("way", str(outside)), ("way/escaped", None)],
        [("Dockerfile", str(outside / "Dockerfile"))],
    ):
        status, body = engine.request("POST", "/build", archive_of(*members))
        assert status >= 400, body
    assert not list(engine.box.root.rglob("escaped"))


@pytest.mark.parametrize("how", ["terminate", "kill"])
def test_containers_and_volumes_outlast_the_engine_as_stopped(engine, how):
    engine("network", "create", "net")
    engine.idle("one", "-v", "data:/data", "--network", "net", script="echo up; exec sleep 5432")
    engine.sh("one", "echo root > /file; echo volume > /data/file")
    getattr(engine.process, how)()
    engine.process.wait(60)
    wait_for(
        lambda: b"sleep 5432" not in subprocess.check_output(["ps", "-eo", "args"]), "the container to end"
    )
    wait_for(lambda: any(event["kind"] == "run.end" for event in engine.box.events()), "its run to close")
    engine.start()
    assert engine.inspect("one")["State"]["Status"] == "exited" and engine("logs", "one") == "up"
    engine("start", "one")
    assert engine.sh("one", "cat /file /data/file") == "root\nvolume"
    assert "in use" in engine.refused("volume", "rm", "data")
    assert "is using" in engine.refused("rmi", BASE)
    engine("rm", "-f", "one")
    engine("volume", "rm", "data")
    assert not [
        path for path in engine.box.state.rglob("*") if path.name.startswith(("container-", "volume-"))
    ]


def test_an_engine_for_one_command_leaves_nothing(docker_box):
    box = docker_box
    script = f"docker run -d -v data:/data {BASE} sleep 600 >/dev/null; docker ps -q | wc -l"
    assert box.cli("engine", "--", "sh", "-c", f"{script}; exit 7", expect=7).stdout == "1\n"
    assert not list((box.state / "engines").iterdir())
    box.cli("engine", "--", "sh", "-c", f"{script}; kill -9 $PPID", expect=-9, stderr=subprocess.DEVNULL)
    assert list((box.state / "engines").iterdir())
    wait_for(lambda: any(event["kind"] == "run.end" for event in box.events()), "its run to close")
    box.cli("engine", "--", "true")
    assert not list((box.state / "engines").iterdir())
    assert not [path for path in box.state.rglob("*") if path.name.startswith(("container-", "volume-"))]


def test_the_socket_is_not_taken_from_another(engine):
    box = engine.box
    assert "already" in box.cli("engine", "--socket", engine.socket, expect=2).stderr
    assert "no socket" in box.cli("engine", "--socket", box.write("notes", "mine"), expect=2).stderr
    assert (box.project / "notes").read_text() == "mine" and engine("ps", "-q") == ""


def test_what_would_lift_the_sandbox_is_refused_with_its_cause(make_engine, docker_box):
    shown = docker_box.write(docker_box.root / "shown/file", "text").parent
    engine = make_engine(f'[files]\nread = ["{shown}"]\n[limits]\nmemory = "256M"')
    (shown / "way").symlink_to(docker_box.home)
    causes = {
        "--privileged": "Privileged",
        "--pid=host": "PidMode",
        "--network=host": "NetworkMode",
        "--ipc=host": "IpcMode",
        "--device=/dev/null": "Devices",
        "--cap-add=SYS_ADMIN": "drop_capabilities",
        "--security-opt=seccomp=unconfined": "SecurityOpt",
        "--sysctl=net.ipv4.ip_forward=1": "Sysctls",
        "--memory=1g": "`memory` in [limits]",
        "--publish=192.0.2.1:80:80": "only on loopback",
        "--publish=53:53/udp": "only TCP",
        f"--volume={docker_box.home}:/x:ro": "`read` in [files]",
        f"--volume={shown}:/x": "`write` in [files]",
        f"--volume={shown}/way:/x:ro": "`read` in [files]",
        f"--volume={engine.socket}:/var/run/docker.sock": "engine's socket",
    }
    for flag, cause in causes.items():
        assert cause in engine.refused("run", flag, BASE, "true"), flag
    assert engine("ps", "-aq") == ""
    assert len(
        json_lines(docker_box.cli("log", "--all", "--kind", "engine.refused", "--json").stdout)
    ) == len(causes)
    script = "cat /x/file; touch /x/new"
    assert engine("run", "-m", "64m", "-v", f"{shown}:/x:ro", BASE, "sh", "-c", script, expect=1) == "text"


def test_the_config_can_drop_a_request_and_allow_a_folder(make_engine, docker_box):
    logs = docker_box.root / "logs"
    logs.mkdir()
    engine = make_engine(
        f'[files]\nwrite = ["{logs}"]\n[engine]\ndrop_capabilities = ["SYS_ADMIN"]\ndrop_fields = ["Ulimits"]'
    )
    flags = [
        "--name",
        "one",
        "--cap-add",
        "SYS_ADMIN",
        "--ulimit",
        "nofile=99",
        "-v",
        f"{logs}/new/task:/logs",
    ]
    done = engine.docker(
        "run", *flags, BASE, "sh", "-c", "echo 1 > /logs/reward; mount -t tmpfs x /tmp", expect=None
    )
    assert done.returncode != 0 and "goes without CapAdd SYS_ADMIN" in done.stderr
    assert engine.events("one", "container")[0]["dropped"] == ["CapAdd SYS_ADMIN", "Ulimits"]
    assert (logs / "new/task/reward").read_text() == "1\n"


def test_no_more_run_at_once_than_the_config_says(make_engine):
    engine = make_engine("[engine]\ncontainers = 1")
    engine.idle("one")
    assert "`containers` in [engine]" in engine.refused("run", BASE, "true")
    engine("kill", "one")
    engine("run", BASE, "true")


def test_bad_requests_get_dockers_shape_of_error(engine):
    for method, path, body, status, words in [
        ("POST", "/v1.44/containers/create", "{", 400, "invalid JSON"),
        ("POST", "/containers/create", {"Image": BASE, "Cmd": 7}, 400, "`Cmd`"),
        ("POST", "/containers/create", {"Image": BASE, "Cmd": ["x"], "Novel": 1}, 403, "`Novel`"),
        (
            "POST",
            "/containers/create?name=../x",
            {"Image": BASE, "Cmd": ["x"]},
            400,
            "Invalid container name",
        ),
        ("POST", "/containers/create", {"Image": "absent"}, 404, "No such image"),
        ("POST", "/images/create?fromImage=oci:/etc", None, 403, "file of the host's"),
        ("GET", "/containers/absent/json", None, 404, "No such container"),
        ("POST", "/containers/prune?filters=%7B%22lable%22:%5B%22x%22%5D%7D", None, 400, "invalid filter"),
        ("GET", "/swarm", None, 501, "GET /swarm"),
    ]:
        got, text = engine.request(method, path, body)
        assert (got, words in json.loads(text)["message"]) == (status, True), text
    assert engine.request("GET", "/info", headers={"Origin": "http://page.test"})[0] == 403


def test_a_config_that_lies_in_the_folder_gives_containers_nothing(docker_box, make_engine):
    docker_box.write("cofferdam.toml", 'env.set.FOUND = "yes"')
    docker_box.cli("trust", "--yes")
    assert docker_box.sh("echo $FOUND").stdout == "yes\n"
    assert make_engine()("run", "--rm", BASE, "sh", "-c", "echo ${FOUND-no}") == "no"
