"""When a change of routes, trust or taint takes effect, and what it is still checked against."""

import hashlib
import json
import os
import signal
import socket
import time

from support.box import wait_for
from support.mcp import AGENT, Server, tool
from support.routes import OK, broker_of, client, inside, paths, route

APPROVE_ALL = '[approvals]\napprover = "allow"\n'
ALLOW_TOOLS = '[[rules]]\neffect = "allow"\ntool = "{}"\n'


def update_routes(box, text, **options):
    done = box.cli("policy", "update", box.write(box.root / "more.toml", text), "--add", "--json", **options)
    return json.loads(done.stdout)


def test_a_run_with_no_route_gains_an_https_one(box, upstream):
    box.configure(upstream.network(), APPROVE_ALL)
    # As Node does, this client reads whom to trust once, as it starts.
    script = """
        context = ssl.create_default_context()
        report("ready")
        input()
        connection = http.client.HTTPSConnection("api.test", context=context)
        connection.request("GET", "/new")
        report(connection.getresponse().status)
    """
    run = box.start_run(*client(script))
    run.stdout.readline()
    assert update_routes(box, route("GET /new"))["applied"]
    assert run.communicate("\n")[0] == "200\n"
    assert [event["kind"] for event in box.events() if event["kind"] in ("routes", "request")] == [
        "routes",
        "request",
    ]


def test_a_route_change_that_the_broker_cannot_take_is_not_recorded(box, upstream):
    box.configure(upstream.network(), route("GET /"), APPROVE_ALL)
    run = box.start_run(*client("taken = socket.create_server(('127.0.0.1', 8123)); report(1); input()"))
    run.stdout.readline()
    failed = update_routes(box, route("GET /", host="localhost", scheme="http", port=8123), expect=1)
    assert (failed["applied"], failed["version"]) == (False, 1)
    assert update_routes(box, route("GET /more"))["version"] == 2
    run.communicate("\n")
    assert [event["version"] for event in box.events("routes")] == [2]
    assert len(box.events("policy.refused")) == 1


def test_a_config_that_is_wrongly_taken_for_a_narrowing_gains_nothing(box, upstream):
    fetch = "python3 -c \"import urllib.request as u; u.urlopen('https://api.test/{}')\" 2>&1 | tail -1"
    server = Server(box, tools=[tool("shell", "command"), tool("wipe")])

    def trusted_record(tools, *allowed):
        own_network = upstream.network().replace("[network]", "[mcp.server.network]")
        own_route = route(*allowed).replace("[[route]]", "[[mcp.server.route]]")
        pieces = upstream.network(), route(*allowed), ALLOW_TOOLS.format(tools), server.table()
        box.write("cofferdam.toml", "\n".join([*pieces, own_network, own_route]))
        box.cli("trust", "--yes")
        (path,) = (box.state / "trust").iterdir()
        return path, json.loads(path.read_text())

    path, narrow = trusted_record("shell", "GET /a")
    _, wide = trusted_record("*", "GET /a", "GET /b")
    # What a faulty prover would have left: the wide config, remembered as a narrowing of the narrow one.
    canonical = json.dumps(wide["approved"], sort_keys=True, separators=(",", ":"))
    path.write_text(json.dumps({**narrow, "narrowed": hashlib.sha256(canonical.encode()).hexdigest()}))
    assert "proven narrowing" in box.cli("trust", "--check").stdout

    script = AGENT + f"call('server', 'shell', command={fetch!r}.format('a'))\n"
    script += "report([ask('GET', '/a'), ask('GET', '/b'), call('server', 'wipe')[:16],\n"
    script += f"        call('server', 'shell', command={fetch!r}.format('b'))[-15:].strip()])"
    assert inside(box, script) == [OK, [403, "forbidden"], "Cofferdam denied", "403: Forbidden"]
    job = {"id": "b", "command": client("sys.exit(ask('GET', '/b') != [403, 'forbidden'])")}
    box.cli("batch", box.write(box.root / "jobs.jsonl", json.dumps(job)), "--output", box.root / "out")
    assert paths(upstream) == ["/a", "/a"]


def test_no_call_goes_on_before_the_broker_has_the_taint(box, upstream):
    server = Server(box, tools=[tool("read")])
    box.configure(
        upstream.network(),
        "[workspace]\ntrusted = true\n",
        route("POST /", untainted=True),
        ALLOW_TOOLS.format("*"),
        server.table(),
    )
    script = """
import threading
rpc("server", "ping")
report("ready")
input()
calls = [threading.Thread(target=call, args=("server", "read")) for _ in range(2)]
for each in calls:
    each.start()
for each in calls:
    each.join()
report(ask("POST", "/"))
"""
    run = box.start_run(*client(AGENT + script))
    run.stdout.readline()
    broker = broker_of(run)
    os.kill(broker, signal.SIGSTOP)
    try:
        print(file=run.stdin, flush=True)
        wait_for(lambda: box.events("taint"), "the taint")
        time.sleep(0.3)
        assert server.calls() == []
    finally:
        os.kill(broker, signal.SIGCONT)
    assert json.loads(run.communicate()[0]) == [403, "tainted"]
    assert len(server.calls()) == 2


def test_the_control_socket_refuses_an_unknown_verb_or_a_malformed_message(box):
    run = box.start_run("sh", "-c", "echo ready; read _")
    run.stdout.readline()
    (path,) = (box.state / "control").iterdir()

    def send(message):
        text = json.dumps(message).encode()
        folder = os.open(path.parent, os.O_PATH)
        with socket.socket(socket.AF_UNIX) as control:
            control.connect(f"/proc/self/fd/{folder}/{path.name}")
            os.close(folder)
            control.sendall(len(text).to_bytes(4, "little") + text)
            return json.loads(control.makefile("rb").read()[4:])

    assert send({"verb": "status"})["value"]["run"] == path.name
    assert "is not one of" in send({"verb": "halt"})["error"]
    assert "`reason`" in send({"verb": "stop", "reason": 7})["error"]
    assert "`dry_run`" in send({"verb": "policy.update", "policy": {"rules": []}, "dry_run": "yes"})["error"]
    assert "`dryrun`" in send({"verb": "policy.update", "policy": {"rules": []}, "dryrun": True})["error"]
    assert send({"verb": "policy"})["value"]["version"] == 1
    run.communicate("\n")
    assert run.returncode == 0
