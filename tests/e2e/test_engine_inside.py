"""Docker for the agent: what a sandbox starts has no more than it has, and ends with it."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from support.box import json_lines, wait_for
from support.engine import BASE, give_base
from support.images import layer, member
from support.processes import descendants


@pytest.fixture
def agent(docker_box):
    """Configures a sandbox that has `docker` and an engine."""

    def configure(*more, files=""):
        programs = f'programs = ["{docker_box.root}/docker/docker"]'
        docker_box.configure(
            f'[engine]\ninside = true\nimages = ["base"]\n[files]\n{programs}\n{files}', *more
        )
        return docker_box

    return configure


def all_events(box, kind):
    return json_lines(box.cli("log", "--all", "--kind", kind, "--json").stdout)


def test_siblings_serve_the_sandbox_and_end_with_it(agent):
    box = agent()
    done = box.sh(
        f"""
        docker run -d -p 8000:80 -v data:/data -e WORD=hello {BASE} sh -c '
          echo $WORD > /data/word; httpd -h /data; sleep 6543' >/dev/null
        curl -s --retry 30 --retry-delay 1 --retry-all-errors -f http://localhost:8000/word
        docker run --privileged {BASE} true 2>&1 | grep -c Privileged
        """
    )
    assert done.stdout == "hello\n1\n"
    assert b"sleep 6543" not in subprocess.check_output(["ps", "-eo", "args"])
    parent, sibling = all_events(box, "run.start")[-2:]
    assert sibling["parent"] == parent["run"] == all_events(box, "engine.refused")[0]["run"]
    assert not list((box.state / "engines").iterdir())
    assert not [path for path in box.state.rglob("*") if path.name.startswith(("container-", "volume-"))]


def test_a_sibling_cannot_get_round_protected_or_hidden_paths(agent):
    box = agent(files=f'hide = ["{agent().project}/private"]')
    box.write("private", "not for the agent")
    box.write(box.home / "notes", "nor this")
    done = box.sh(
        f"""
        echo staged > fresh
        docker run --rm -v $PWD:/src -w /src {BASE} sh -c '
          cat fresh private; echo built > output; echo evil > .envrc'
        cat output
        ln -s /etc way
        for source in / /etc /proc/1/root /usr/bin $PWD/way; do
          docker run -v $source:/x {BASE} true 2>&1 | grep -c refuses
        done
        docker run --rm -v $HOME:/x -v {box.state}:/state {BASE} sh -c 'cat /x/notes; ls /state'
        rm way
        """
    )
    assert done.stdout == "staged\nbuilt\n" + "1\n" * 5
    assert (box.project / "output").read_text() == "built\n" and not (box.project / ".envrc").exists()
    assert ".envrc" in done.stderr


def test_a_sibling_cannot_carry_a_hidden_file_from_its_place(agent):
    root = agent().root
    hidden = agent().write(root / "outer/data/inner/private", "not for the agent")
    box = agent(files=f'write = ["{root}/outer/data"]\nhide = ["{hidden}"]')
    done = box.sh(
        f"""
        docker run -v {root}/outer/data:/x {BASE} mv /x/inner /x/moved
        mv {root}/outer {root}/renamed
        docker run -v {root}/renamed/data:/x {BASE} mv /x/inner /x/moved
        docker run -v $PWD:/x {BASE} touch /x/made
        """
    )
    assert done.stderr.count("could not be held") == 2
    assert hidden.exists() and (box.project / "made").exists()


def test_a_live_workspace_is_bound_only_read_only(agent):
    box = agent()
    box.write("file", "text")
    script = f"""docker run -v $PWD:/x {BASE} true
        docker run -v $PWD:/x:ro {BASE} sh -c 'cat /x/file; touch /x/.envrc'"""
    done = box.sh(script, flags=["--live"], expect=1)
    assert (
        done.stdout == "text"
        and "Bind it with `:ro`" in done.stderr
        and not (box.project / ".envrc").exists()
    )


def test_a_sibling_shares_the_sandboxs_routes_and_their_counts(agent, make_upstream):
    api = make_upstream("api.test", tls=False, handler=lambda request: (200, {}, "granted\n"))
    route = '[[route]]\nhost = "api.test"\nscheme = "http"\nallow = ["GET /open"]\nmax_requests = 2'
    box = agent(api.network(), route, '[limits]\nmemory = "4G"')
    done = box.sh(
        f"""
        get() {{ docker run --rm $2 {BASE} wget -qO- $1 2>&1 | grep -oE 'granted|403|bad address|refused'; }}
        get http://api.test/open; get http://api.test/other; get http://api.test/open --network=none
        get http://127.0.0.1:2375/info; get http://198.18.0.2:2375/info
        curl -s http://api.test/open; get http://api.test/open | grep -c granted
        docker run -m 8g {BASE} true 2>&1 | grep -c limits
        """
    )
    assert done.stdout.split("\n")[:-1] == [
        "granted",
        "403",
        "bad address",
        "refused",
        "refused",
        "granted",
        "0",
        "1",
    ]
    assert len(api.requests) == 2


def test_the_sandbox_has_only_its_own_images_and_names(agent):
    box = agent()
    give_base(box, layer(member("private")), name="private:1")
    box.write("Dockerfile", f"FROM {BASE}\nRUN echo mine > /mark\n")
    box.write("other/Dockerfile", "FROM private:1\n")
    before = box.cli("image", "list", "--json").stdout
    done = box.sh(
        f"""
        docker images --format '{{{{.Repository}}}}'
        for way in 'pull elsewhere.test/leak' 'run private:1 true' 'build other' \\
          'rmi {BASE}' 'load -i Dockerfile'; do
          docker $way 2>&1 | grep -c 'Cofferdam refuses'
        done
        docker build -q -t {BASE} -t private:1 . >/dev/null && docker run --rm private:1 cat /mark
        """
    )
    assert done.stdout == "base\n" + "1\n" * 5 + "mine\n"
    assert box.cli("image", "list", "--json").stdout == before


def test_siblings_are_frozen_and_killed_with_the_sandbox(agent):
    box = agent()
    run = box.start_run("sh", "-c", f"docker run -d {BASE} sleep 7654 >/dev/null; echo; read line")
    run.stdout.readline()
    parent, sibling = (event["run"] for event in all_events(box, "run.start")[-2:])
    box.cli("control", "freeze", parent)
    wait_for(lambda: box.events("run.freeze", run=sibling), "the sibling to freeze")
    run.kill()
    wait_for(
        lambda: b"sleep 7654" not in subprocess.check_output(["ps", "-eo", "args"]), "the sibling to end"
    )
    wait_for(lambda: not list((box.state / "engines").iterdir()), "the engine to clear up")


def test_the_run_ends_if_its_engine_does(agent):
    run = agent().start_run("sh", "-c", "docker ps -q && echo; read line")
    assert run.stdout.readline() == "\n"
    [engine] = [
        pid for pid in descendants(run.pid) if b"engine-inside" in Path(f"/proc/{pid}/cmdline").read_bytes()
    ]
    os.kill(engine, signal.SIGKILL)
    assert run.wait(60) == 137 and "engine ended unexpectedly" in run.stderr.read()
