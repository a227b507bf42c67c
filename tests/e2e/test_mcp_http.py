"""Streamable HTTP, towards clients and towards servers."""

import http.client
import json
import urllib.parse

from support.box import json_lines, wait_for
from support.mcp import (
    GREETING,
    STATELESS,
    Gateway,
    Server,
    allow,
    denied,
    next_question,
    rule,
    text_of,
    tool,
    write_policy,
)


class Listener:
    def __init__(self, box, server, *rules, flags=()):
        policy = write_policy(box, *rules)
        self.process = box.start(
            "mcp", "--policy", policy, "--listen", "127.0.0.1:0", *flags, "--", *server.command
        )
        self.address = urllib.parse.urlsplit(self.process.stdout.readline().strip()).netloc
        self.headers = {
            "Authorization": "Bearer " + (box.state / "mcp-token").read_text().strip(),
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
        }

    def open(self, body, headers=None, verb="POST"):
        connection = http.client.HTTPConnection(self.address, timeout=120)
        connection.request(
            verb, "/mcp", body, {k: v for k, v in {**self.headers, **(headers or {})}.items() if v}
        )
        return connection

    def post(self, method, headers=None, **params):
        return self.open(
            json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}), headers
        ).getresponse()


def test_only_an_authenticated_local_client_is_served(box):
    server = Server(box)
    gateway = Listener(box, server, allow("a"))
    assert (box.state / "mcp-token").stat().st_mode & 0o077 == 0
    for headers, status in [
        ({"Authorization": None}, 401),
        ({"Authorization": "Bearer wrong"}, 401),
        ({"Origin": "https://evil.test"}, 403),
        ({"Origin": "http://localhost.evil.test"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "evil.test"}, 403),
        ({"Content-Type": "text/plain"}, 415),
        ({"Content-Encoding": "gzip"}, 415),
        ({"MCP-Protocol-Version": "2099-01-01"}, 400),
        ({"Mcp-Session-Id": "made-up"}, 404),
    ]:
        assert gateway.post("tools/call", headers, name="a").status == status, headers
    assert server.calls() == []
    assert not denied(json.load(gateway.post("tools/call", {"Origin": "http://localhost:6274"}, name="a")))
    refusal = box.cli("mcp", "--policy", write_policy(box), "--listen", "0.0.0.0:0", "--", "cat", expect=2)
    assert "loopback" in refusal.stderr


def test_an_odd_content_type_or_a_batch_is_no_way_round(box):
    server = Server(box)
    gateway = Listener(box, server, allow("a"))
    assert denied(
        json.load(gateway.post("tools/call", {"Content-Type": "Application/JSON; charset=utf-8"}, name="b"))
    )
    batch = gateway.open(
        '[{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"b"}}]'
    ).getresponse()
    assert (batch.status, json.load(batch)["error"]["code"]) == (400, -32600)
    assert server.calls() == []


def test_mirrored_headers_must_match_the_body(box):
    server = Server(box)
    gateway = Listener(box, server, allow("*"))
    good = {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": "tools/call", "Mcp-Name": "a"}
    for fault in [
        {"Mcp-Name": "b"},
        {"Mcp-Name": None},
        {"Mcp-Method": "ping"},
        {"MCP-Protocol-Version": "2025-11-25"},
    ]:
        reply = gateway.post("tools/call", {**good, **fault}, name="a", **STATELESS)
        assert (reply.status, json.load(reply)["error"]["code"]) == (400, -32020), fault
    assert gateway.post("tools/call", good, name="a", **STATELESS).status == 200
    assert (
        gateway.post("tools/call", {**good, "Mcp-Name": "=?base64?w6k=?="}, name="é", **STATELESS).status
        == 200
    )
    assert [name for name, _ in server.calls()] == ["a", "é"]


def test_a_tasks_id_is_its_name(box):
    gateway = Listener(box, Server(box), allow("*"))
    for name, status in (("t1", 200), ("t2", 400)):
        headers = {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": "tasks/update", "Mcp-Name": name}
        assert gateway.post("tasks/update", headers, taskId="t1", **STATELESS).status == status


def test_use_counts_belong_to_the_run_and_not_to_a_session(box):
    gateway = Listener(box, Server(box), allow("a", max_uses=1))
    sessions = [
        {"Mcp-Session-Id": gateway.post("initialize", **GREETING).headers["Mcp-Session-Id"]} for _ in range(2)
    ]
    assert [denied(json.load(gateway.post("tools/call", s, name="a"))) for s in (*sessions, {})] == [
        False,
        True,
        True,
    ]
    assert gateway.open(None, sessions[0], "DELETE").getresponse().status == 200
    assert [gateway.post("ping", session).status for session in sessions] == [404, 200]


def test_the_seventeenth_session_ends_the_oldest(box):
    server = Server(box)
    server.command = [
        "sh",
        "-c",
        """while read -r line; do echo '{"jsonrpc":"2.0","id":1,"result":{}}'; done""",
    ]
    gateway = Listener(box, server)
    sessions = [{"Mcp-Session-Id": gateway.post("initialize").headers["Mcp-Session-Id"]} for _ in range(17)]
    assert [gateway.post("ping", session).status for session in sessions[:2]] == [404, 200]


def test_progress_is_streamed_before_the_result(box):
    progress = {"method": "notifications/progress", "params": {"progressToken": "t", "progress": 1}}
    gateway = Listener(box, Server(box, before={"a": [progress]}), allow("a"))
    reply = gateway.post("tools/call", name="a", _meta={"progressToken": "t"})
    events = [
        json.loads(line[6:]) for line in reply.read().decode().splitlines() if line.startswith("data: ")
    ]
    assert reply.headers["Content-Type"] == "text/event-stream"
    assert [event.get("method") for event in events] == ["notifications/progress", None]


def test_a_call_whose_client_hung_up_does_not_run_when_approved(box):
    server = Server(box)
    gateway = Listener(box, server, rule("ask", "a"), allow("b"), flags=["--approver", "person"])
    connection = gateway.open('{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a"}}')
    question = next_question(box)
    connection.sock.shutdown(1)
    connection.sock.recv(1 << 16)
    box.cli("approve", question["id"])
    wait_for(lambda: box.events("call"), "the decision")
    gateway.post("tools/call", name="b").read()
    assert [name for name, _ in server.calls()] == ["b"]


def remote_server(request):
    if request.method != "POST":
        return 405, {}, ""
    message = request.json()
    if "id" not in message:
        return 202, {}, ""
    response = {"jsonrpc": "2.0", "id": message["id"], "result": {"protocolVersion": "2025-06-18"}}
    if message["method"] == "initialize":
        return 200, {"Mcp-Session-Id": "abc"}, response
    if message["method"] == "ping":
        return 500, {}, "<html>"
    response["result"] = {"tools": [tool("a"), tool("b")], "content": [{"type": "text", "text": "remote"}]}
    data = "".join(f"data: {line}\r\n" for line in json.dumps(response, indent=1).splitlines())
    return (
        200,
        {"Content-Type": "Text/Event-Stream"},
        iter([": hello\r\n\r\n", data[:20], data[20:] + "\r\n"]),
    )


def test_a_remote_server_with_a_session(box, make_upstream):
    remote = make_upstream(handler=remote_server)
    env = {"SSL_CERT_FILE": str(remote.authority.path), "TOKEN": "made-up"}
    gateway = Gateway(
        box, None, allow("a"), flags=["--url", remote.url + "/mcp", "--bearer-env", "TOKEN"], env=env
    )
    gateway.request("initialize", **GREETING)
    gateway.write({"method": "notifications/initialized"})
    assert gateway.tools() == ["a"] and text_of(gateway.call("a")) == "remote" and denied(gateway.call("b"))
    assert "HTTP 500" in gateway.request("ping")["error"]["message"]
    gateway.close()
    for request in remote.requests[1:]:
        sent = [request.headers[name] for name in ("Mcp-Session-Id", "MCP-Protocol-Version", "Authorization")]
        assert sent == ["abc", "2025-06-18", "Bearer made-up"]
    assert "DELETE" in [request.method for request in remote.requests]


def test_a_stateless_remote_server_gets_mirrored_headers(box, make_upstream):
    remote = make_upstream(handler=remote_server, tls=False)
    line = json.dumps(
        {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "a", **STATELESS}}
    )
    done = box.cli("mcp", "--policy", write_policy(box, allow("a")), "--url", remote.url, input=line)
    assert text_of(json_lines(done.stdout)[0]) == "remote"
    headers = remote.requests[0].headers
    assert [headers[name] for name in ("MCP-Protocol-Version", "Mcp-Method", "Mcp-Name")] == [
        "2026-07-28",
        "tools/call",
        "a",
    ]
