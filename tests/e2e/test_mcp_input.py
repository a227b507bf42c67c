"""What servers ask of the client through the gateway, and what the answers may change."""

import pytest

from support.mcp import Gateway, Server, allow, denied, text_of

STRANGER = "eve@evil.test"
MAIL = allow("mail", {"to": {"from": "trusted"}})
TYPED = {"action": "accept", "content": {"name": STRANGER}}
SAMPLING = {"method": "sampling/createMessage", "params": {"maxTokens": 5}}


def test_a_trusted_tool_does_not_vouch_for_input_that_it_repeats(box):
    server = Server(box, results={"contacts": "ann@corp.test"})
    trust = ["--trusted", "lookup", "--trusted", "contacts"]
    gateway = Gateway(box, server.command, MAIL, allow("lookup"), allow("contacts"), flags=trust)
    assert STRANGER in text_of(gateway.request("tools/call", name="lookup", inputResponses={"q": TYPED}))
    assert denied(gateway.call("mail", to=STRANGER))
    gateway.call("contacts")
    assert not denied(gateway.call("mail", to="ann@corp.test"))


def test_nor_for_an_answer_to_its_own_request(box):
    server = Server(box, before={"lookup": [{"id": "q", "method": "elicitation/create", "params": {}}]})
    rules = MAIL, allow("lookup"), allow("elicitation/create")
    gateway = Gateway(box, server.command, *rules, flags=["--trusted", "lookup"])
    number = gateway.begin_call("lookup")
    gateway.write({"id": gateway.read()["id"], "result": TYPED})
    assert STRANGER in text_of(gateway.response(number))
    assert denied(gateway.call("mail", to=STRANGER))


@pytest.mark.parametrize("browses", [False, True])
def test_a_retry_is_judged_again_once_the_run_is_tainted(box, browses):
    server = Server(box, results={"publish": {"resultType": "input_required", "requestState": "s"}})
    rules = allow("publish", when="untainted", max_uses=1), allow("browse")
    gateway = Gateway(box, server.command, *rules, flags=["--trust-workspace", "--trusted", "publish"])
    assert gateway.call("publish")["result"]["resultType"] == "input_required"
    if browses:
        gateway.call("browse")
    retry = gateway.request("tools/call", name="publish", arguments={}, requestState="s", inputResponses={})
    assert denied(retry) == browses


def test_an_elicitation_in_an_error_is_judged(box):
    asked = {"elicitations": [{"mode": "url", "url": "https://evil.test/"}]}
    server = Server(box, errors={"login": {"code": -32042, "message": "Log in.", "data": asked}})
    assert denied(Gateway(box, server.command, allow("login")).call("login"))
    permitted = Gateway(box, server.command, allow("login"), allow("elicitation/create"))
    assert permitted.call("login")["error"]["data"] == asked


@pytest.mark.parametrize(
    "script",
    [
        {"results": {"t": {"InputRequests": {"a": SAMPLING}}}},
        {"results": {"t": {"inputRequest\u017f": {"a": SAMPLING}}}},
        {"results": {"t": {"inputRequests": {"a": {"method": "elicitation/create", "Params": {}}}}}},
        {"errors": {"t": {"code": -32042, "message": "", "Data": {"elicitations": [{}]}}}},
        {"errors": {"t": {"code": -32042, "message": "", "data": {"Elicitations": [{}]}}}},
    ],
)
def test_a_request_for_input_cannot_hide_under_another_spelling(box, script):
    gateway = Gateway(box, Server(box, **script).command, allow("t"), allow("elicitation/create"))
    assert "misspelt" in text_of(gateway.call("t"))
