"""A text that was cut inside a character, as JavaScript writes it into JSON, ends no conversation."""

import gzip
import json

from support.mcp import AGENT, Gateway, Server, allow, denied, rule, text_of, tool, write_policy
from support.routes import OK, TOKEN, inside, route, secret

CUT = "cut \ud83d"
MENDED = "cut \ufffd"


def test_the_hook_has_no_objection_and_still_judges(box):
    policy = write_policy(box, allow("*"), rule("forbid", "Bash", {"command": {"regex": "rm .*"}}))

    def answer(kind, name, **arguments):
        event = {"hook_event_name": kind, "tool_name": name, "tool_input": arguments, "tool_response": CUT}
        return box.cli("hook", "claude-code", "--policy", policy, input=json.dumps(event)).stdout

    assert answer("PreToolUse", "Write", content=CUT) == ""
    assert answer("PostToolUse", "Write", content=CUT) == ""
    assert '"deny"' in answer("PreToolUse", "Bash", command="rm " + CUT)


def test_the_gateway_forwards_what_it_judged(box):
    server = Server(box, tools=[tool("read", description=CUT), tool("say", "text")], results={"read": CUT})
    gateway = Gateway(box, server.command, allow("*"), rule("forbid", "say", {"text": MENDED + "!"}))
    assert gateway.tools() == ["read", "say"]
    assert text_of(gateway.call("read")) == MENDED
    assert not denied(gateway.call("say", text=CUT))
    assert denied(gateway.call("say", text=CUT + "!"))
    assert server.calls() == [("read", {}), ("say", {"text": MENDED})]


def test_a_secret_beside_one_is_found_by_the_gateway(box):
    server = Server(box, tools=[tool("read"), tool("say", "text")], results={"read": CUT + TOKEN})
    box.configure(secret(box), server.table(), '[[rules]]\neffect = "allow"\ntool = "*"')
    said = box.python(AGENT + 'print(call("server", "say", text="\\ud83d" + call("server", "read")))').stdout
    assert "holds the secret `api`" in said
    assert server.calls() == [("read", {})]
    assert [event["place"] for event in box.events("secret.seen")] == ["tool_result"]


def test_the_broker_forwards_what_it_judged(box, upstream):
    forbid = '[[route.rules]]\neffect = "forbid"\nrequest = "POST /m"\nbody = { required = ["tools"] }\n'
    box.configure(upstream.network(), secret(box), route("POST /m", "POST /raw"), forbid)
    body = json.dumps({"text": CUT, "tools\ud800": "\U0001f600"})
    hidden = '{"text": "\\ud83d\\u%04x%s"}' % (ord(TOKEN[0]), TOKEN[1:])
    script = f"""
        def post(path, body, **more):
            return ask("POST", path, body, {{"Content-Type": "application/json", **more}})
        report([post("/m", {body!r}), post("/m", iter([{body.encode()!r}])),
                post("/m", {gzip.compress(body.encode())!r}, **{{"Content-Encoding": "gzip"}}),
                post("/raw", {body!r}),
                post("/m", '{{"text": "\\\\ud83d", "tools": []}}'),
                post("/m", bytes({list(hidden.encode())}))])
    """
    assert inside(box, script) == [OK] * 4 + [[403, "forbidden"], [403, "secret_in_request"]]
    judged = {"text": MENDED, "tools\ufffd": "\U0001f600"}
    assert [request.json() for request in upstream.requests] == [judged] * 3 + [json.loads(body)]
    assert not any("Content-Encoding" in request.headers for request in upstream.requests)
