"""Compose, docker-py and Testcontainers, doing what harnesses do with them."""

import io
import json
import tarfile
from pathlib import Path

import pytest

from support.box import wait_for
from support.engine import BASE

docker = pytest.importorskip("docker")


def test_docker_py_as_swe_bench_uses_it(make_engine, registry):
    engine = make_engine('[engine]\ndrop_capabilities = ["SYS_ADMIN"]')
    client = docker.DockerClient(f"unix://{engine.socket}", version="auto", timeout=120)
    with pytest.raises(docker.errors.ImageNotFound):
        client.images.get(registry)
    assert client.images.pull(registry).id == client.images.get(BASE).id
    engine.box.write("Dockerfile", f"FROM {registry}\nARG WORD\nWORKDIR /testbed\nRUN echo $WORD > word\n")
    image, _ = client.images.build(
        path=str(engine.box.project), tag="task:1", buildargs={"WORD": "built"}, rm=True
    )
    assert image.tags == ["task:1"] and image.history()

    container = client.containers.create(
        "task:1", "tail -f /dev/null", name="task", user="root", detach=True, cap_add=["SYS_ADMIN"]
    )
    container.start()
    raw = io.BytesIO()
    with tarfile.open(fileobj=raw, mode="w") as archive:
        archive.add(engine.box.write("eval.sh", "cat word; echo failed >&2; exit 4"), "eval.sh")
    assert container.put_archive("/", raw.getvalue())
    for _ in range(10):
        assert container.exec_run("sh /eval.sh", demux=True) == (4, (b"built\n", b"failed\n"))
    chunks, status = container.get_archive("/testbed/word")
    with tarfile.open(fileobj=io.BytesIO(b"".join(chunks))) as archive:
        assert (status["size"], archive.extractfile("word").read()) == (6, b"built\n")
    with pytest.raises(docker.errors.APIError, match="Privileged"):
        client.containers.run(BASE, "true", privileged=True)
    assert client.containers.run(BASE, "echo once", remove=True) == b"once\n"
    container.stop(timeout=15)
    container.remove(force=True)

    saved = b"".join(image.save(named=True))
    client.images.remove("task:1", force=True)
    assert not client.images.list("task")
    assert client.images.load(saved)[0].tags == ["task:1"]


# Stands in for Ryuk, whose image cannot be had offline. It waits as Ryuk does, removes what it
# sees, and then asks for more than a reaper may.
REAPER = r"""
ask() { printf '%s HTTP/1.0\r\n\r\n' "$1" | nc 127.0.0.1 "${DOCKER_HOST##*:}"; }
nc -l -p 8080 -e sh -c 'cat > /filters' &
until netstat -ltn | grep -q :8080; do sleep 0.05; done
echo Started
wait
grep -q label= /filters || exit 1
for id in $(ask 'GET /containers/json?all=1' | grep -oE '"Id": ?"[0-9a-f]+' | grep -oE '[0-9a-f]{64}'); do
  ask "DELETE /containers/$id?force=1" | head -1
done
ask 'DELETE /containers/bystander?force=1' | head -1
ask 'POST /containers/create' | head -1
sleep 600
"""


def test_testcontainers_and_its_reaper(engine, clients, registry):
    box = engine.box
    box.write("reaper/reap", REAPER)
    box.write("reaper/Dockerfile", f'FROM {BASE}\nCOPY reap /\nCMD ["sh", "/reap"]\n')
    engine("build", "-t", "testcontainers/ryuk:local", "reaper")
    engine.idle("bystander")
    env = {"NODE_PATH": str(clients), "RYUK_CONTAINER_IMAGE": "testcontainers/ryuk:local"}
    done = box.host("node", Path(__file__).parent / "support/testcontainers.cjs", registry, env=env)
    assert json.loads(done.stdout) == {"published": "copied", "output": "copied", "exitCode": 0}
    reaper = engine("ps", "-qf", "name=ryuk")
    wait_for(lambda: "403" in engine("logs", reaper), "the reaper")
    assert [line.split()[1] for line in engine("logs", reaper).splitlines()[1:]] == ["204", "404", "403"]
    assert len(engine("ps", "-aq").split()) == 2
