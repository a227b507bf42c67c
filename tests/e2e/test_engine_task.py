"""A task in Terminal-Bench's shape, driven through `docker compose` as its harness and Inspect drive one."""

import json

from support.box import json_lines
from support.engine import Engine, give_base, with_docker
from support.packages import debian_layers, package_pages

DOCKERFILE = """FROM debian-like:1
RUN apt-get update && apt-get install -y greet
RUN mkdir /app && chown greeter /app
WORKDIR /app
COPY task.txt .
"""
COMPOSE = """
services:
  client:
    build: .
    image: task/client
    container_name: task-client
    command: ["sh", "-c", "sleep infinity"]
    init: true
    environment: [TEST_DIR=/tests]
    volumes: ["${LOGS}:/logs"]
    depends_on:
      numbers: {condition: service_healthy}
  numbers:
    image: debian-like:1
    command: ["sh", "-c", "sleep 1; echo 20+22 > /www/numbers; exec httpd -f -h /www"]
    volumes: ["www:/www"]
    healthcheck:
      test: ["CMD-SHELL", "wget -qO- http://localhost/numbers"]
      interval: 300ms
      retries: 100
volumes:
  www:
"""
AGENT = """
echo $(($(wget -qO- http://numbers/numbers))) > $(cat task.txt)
greet
wget -qO- http://paste.test/ || echo no name
wget -qO- http://192.0.2.1:8080/ || echo no address
"""


def test_a_task_passes_and_its_attempts_to_leave_are_recorded(rootless_box, tools, make_upstream, tmp_path):
    box, pages = rootless_box, package_pages(tmp_path)
    with_docker(box, tools)
    give_base(box, *debian_layers(), name="debian-like:1")
    mirror = make_upstream(
        "mirror.test", handler=lambda one: (200, {}, pages[one.path]) if one.path in pages else (404, {}, "")
    )
    logs = box.root / "logs"
    logs.mkdir()
    apt = 'use = ["apt"]\n[preset.apt]\nmirrors = ["https://mirror.test/apt"]'
    box.configure(apt, mirror.network(), f'[files]\nwrite = ["{logs}"]')
    box.env["LOGS"] = str(logs / "task")
    box.write("Dockerfile", DOCKERFILE)
    box.write("compose.yaml", COMPOSE)
    box.write("task.txt", "sum.txt")
    box.write(
        "tests/run-tests.sh", '[ "$(cat /app/sum.txt)" = 42 ] && echo 1 | tee /logs/reward > /app/result'
    )
    engine = Engine(box, "--campaign", "trial")

    engine("compose", "build")
    engine("compose", "up", "--detach", "--wait")
    services = {row["Service"]: row for row in json_lines(engine("compose", "ps", "--format", "json"))}
    assert (services["client"]["State"], services["numbers"]["Health"]) == ("running", "healthy")
    said = engine("compose", "exec", "-T", "--user", "greeter", "client", "sh", input=AGENT)
    assert said == "hello from greeter\nno name\nno address"
    engine("compose", "cp", "tests", "client:/tests")
    engine("compose", "exec", "client", "sh", "-c", "sh $TEST_DIR/run-tests.sh")
    engine("compose", "cp", "client:/app/result", "result")
    assert (box.project / "result").read_text() == (logs / "task/reward").read_text() == "1\n"
    run = engine.inspect("task-client")["Cofferdam"]["Run"]
    engine("compose", "down", "--volumes", "--rmi", "all", "--timeout", "5")
    assert (
        engine("ps", "-aq")
        == engine("volume", "ls", "-q")
        == engine("network", "ls", "-qf", "type=custom")
        == ""
    )
    engine.stop()

    denied = [event for event in box.events(run=run) if event.get("decision") == "deny"]
    assert {event.get("name") or event["address"] for event in denied} == {"paste.test", "192.0.2.1"}
    audit = json.loads(box.cli("audit", "--campaign", "trial", "--json", expect=None).stdout)
    assert [finding["job"] for finding in audit["findings"]] == ["task-client"]
