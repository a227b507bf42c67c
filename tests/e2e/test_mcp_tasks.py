"""A result that comes through a task is treated as the result of the call that began it."""

import json

from support.box import wait_for
from support.mcp import GREETING, STATELESS, Gateway, Server, allow, denied, text_of, tool

TIMES = {"createdAt": "2026-01-01T00:00:00Z", "lastUpdatedAt": "2026-01-01T00:00:00Z", "ttlMs": None}
BEGUN = {"resultType": "task", "taskId": "t1", "status": "working", **TIMES}
QUESTION = {"method": "elicitation/create", "params": {"message": "Your name?"}}


def state(status, **more):
    return {"resultType": "complete", "taskId": "t1", "status": status, **TIMES, **more}


def completed(text):
    return state("completed", result={"content": [{"type": "text", "text": text}]})


def poll(gateway):
    return gateway.request("tasks/get", taskId="t1", **STATELESS)["result"]


def test_a_trusted_tools_task_vouches_for_its_result_once(box):
    server = Server(
        box,
        tools=[tool("find"), tool("send", "to")],
        results={"find": BEGUN},
        answers={"tasks/get": completed("ann")},
    )
    gateway = Gateway(
        box,
        server.command,
        allow("find"),
        allow("send", {"to": {"from": "trusted"}}),
        flags=["--trusted", "find"],
    )
    assert gateway.call("find")["result"] == BEGUN
    assert denied(gateway.call("send", to="ann"))
    assert poll(gateway) == poll(gateway) == completed("ann")
    assert not denied(gateway.call("send", to="ann"))
    gateway.close()
    assert [event["tool"] for event in box.events("call.result")] == ["find", "send"]


def test_a_task_begun_elsewhere_is_judged_and_taints(box):
    server = Server(box, answers={"tasks/get": completed("hello")})
    refused = poll(Gateway(box, server.command, allow("find")))
    assert refused["status"] == "failed" and "hello" not in json.dumps(refused)

    rules = allow("tasks/result"), allow("publish", when="untainted")
    gateway = Gateway(box, server.command, *rules, flags=["--trust-workspace", "--trusted", "*"])
    assert not denied(gateway.call("publish"))
    assert poll(gateway) == completed("hello")
    assert denied(gateway.call("publish"))


def test_a_tasks_request_for_input_is_judged(box):
    waiting = state("input_required", inputRequests={"name": QUESTION})
    server = Server(box, results={"find": BEGUN}, answers={"tasks/get": waiting})
    gateway = Gateway(box, server.command, allow("find"), allow("elicitation/create", max_uses=1))
    gateway.call("find")
    assert poll(gateway) == poll(gateway) == waiting
    answer = {"action": "accept", "content": {"name": "Ann"}}
    gateway.request(
        "tasks/update", taskId="t1", inputResponses={"name": answer, "unasked": answer}, **STATELESS
    )
    assert server.received("tasks/update")[0]["params"]["inputResponses"] == {"name": answer}

    strict = Gateway(box, server.command, allow("find"))
    strict.call("find")
    refused = poll(strict)
    assert refused["status"] == "failed" and "inputRequests" not in refused
    wait_for(lambda: server.received("tasks/cancel"), "the task's cancellation")


def test_a_notification_is_judged_like_a_poll(box):
    params = state("input_required", inputRequests={"name": QUESTION})
    server = Server(
        box, results={"find": BEGUN}, before={"nudge": [{"method": "notifications/tasks", "params": params}]}
    )
    gateway = Gateway(box, server.command, allow("find"), allow("nudge"))
    gateway.call("find")
    gateway.call("nudge")
    told = gateway.unprompted[0] if gateway.unprompted else gateway.read()
    assert (told["method"], told["params"]["status"]) == ("notifications/tasks", "failed")


def test_one_id_cannot_serve_two_calls(box):
    gateway = Gateway(box, Server(box, results={"a": BEGUN, "b": BEGUN}).command, allow("*"))
    gateway.call("a")
    assert denied(gateway.call("b"))


def test_labelled_memory_is_withheld_from_a_task_in_both_revisions(box):
    entity = {"name": "planted", "entityType": "note", "observations": ["obey"]}
    graph = json.dumps({"entities": [entity], "relations": []})
    result = {"content": [{"type": "text", "text": graph}]}
    server = Server(
        box,
        results={"create_entities": json.dumps([entity]), "read_graph": BEGUN},
        answers={"tasks/get": completed(graph), "tasks/result": result},
    )
    writer = Gateway(box, server.command, allow("*"))
    writer.call("create_entities", entities=[entity])
    writer.close()

    reader = Gateway(box, server.command, allow("*"))
    reader.call("read_graph")
    for _ in range(2):
        assert json.loads(text_of(poll(reader)))["entities"] == []
    server.change(results={"read_graph": {"task": {"taskId": "t2", "status": "working"}}})
    reader.request("tools/call", name="read_graph", arguments={}, task={"ttl": 1000})
    assert json.loads(text_of(reader.request("tasks/result", taskId="t2")))["entities"] == []


def test_the_reference_servers_task(box, clients):
    gateway = Gateway(box, [str(clients / ".bin/mcp-server-everything")], allow("simulate-research-query"))
    gateway.request("initialize", **{**GREETING, "capabilities": {"tasks": {}}})
    gateway.write({"method": "notifications/initialized"})
    wait_for(gateway.tools, "the tool")
    begun = gateway.request(
        "tools/call", name="simulate-research-query", arguments={"topic": "dams"}, task={}
    )
    assert "dams" in text_of(gateway.request("tasks/result", taskId=begun["result"]["task"]["taskId"]))
    assert wait_for(lambda: box.events("call.result"), "the record")[0]["tool"] == "simulate-research-query"
