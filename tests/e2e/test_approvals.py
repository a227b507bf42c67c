"""Questions and updates, through `approve` and `policy update`."""

import json

from support.box import wait_for
from support.mcp import (
    GREETING,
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

PERSON = ["--approver", "person"]


def update(box, *rules, flags=(), expect=0):
    path = write_policy(box, *rules, name="update.json")
    return json.loads(box.cli("policy", "update", path, "--json", *flags, expect=expect).stdout)


def test_unattended_an_ask_is_a_denial(box):
    server = Server(box)
    refusal = Gateway(box, server.command, rule("ask", "pay")).call("pay")
    assert denied(refusal) and "approver" in text_of(refusal) and server.calls() == []


def test_a_person_answers_while_other_calls_go_on(box):
    server = Server(box)
    gateway = Gateway(box, server.command, rule("ask", "pay"), allow("read"), flags=PERSON)
    hostile = '\x1b[1A\x1b[2K\u202eann\n  "to" = "bob"'
    for flags, expect_denied in ([], False), (["--deny"], True):
        waiting = gateway.begin_call("pay", to=hostile)
        question = next_question(box)
        assert question["arguments"] == {"to": hostile} and not denied(gateway.call("read"))
        shown = box.cli("approve", question["id"], *flags).stdout
        assert "\x1b" not in shown and "\u202e" not in shown and '\n  "to" = "bob"' not in shown
        assert denied(gateway.response(waiting)) == expect_denied
        box.cli("approve", question["id"], expect=2)
    assert [name for name, _ in server.calls()] == ["read", "pay", "read"]
    assert [(event["approved"], event["by"][:5]) for event in box.events("approval.answered")] == [
        (True, "user:"),
        (False, "user:"),
    ]


def test_no_answer_in_time_is_a_no(box):
    gateway = Gateway(
        box, Server(box).command, rule("ask", "pay"), flags=[*PERSON, "--approval-timeout", "100ms"]
    )
    assert "no answer came in time" in text_of(gateway.call("pay"))


def test_a_cancelled_call_does_not_run_when_approved(box):
    server = Server(box)
    gateway = Gateway(box, server.command, rule("ask", "pay"), allow("read"), flags=PERSON)
    gateway.write({"method": "notifications/cancelled", "params": {"requestId": gateway.begin_call("pay")}})
    gateway.request("ping")
    box.cli("approve", next_question(box)["id"])
    wait_for(lambda: box.events("call"), "the decision")
    gateway.call("read")
    gateway.close()
    assert server.calls() == [("read", {})]


def test_a_command_of_the_users_answers(box):
    script = '#!/bin/sh\ntee -a "$0.log" | grep -q \'"to":"ann"\'\n'
    box.write(box.root / "approver", script, mode=0o755)
    config = box.configure('[approvals]\ncommand = ["./approver"]')
    gateway = Gateway(box, Server(box).command, rule("ask", "pay"), flags=["--config", config])
    assert [denied(gateway.call("pay", to=name)) for name in ("ann", "eve")] == [False, True]
    assert "a call of pay" in json.loads((box.root / "approver.log").read_text().splitlines()[0])["text"]


def test_a_narrowing_applies_and_an_expansion_does_not(box):
    gateway = Gateway(
        box, Server(box, tools=[tool("send", "to"), tool("read")]).command, allow("send"), allow("read")
    )
    assert gateway.request("initialize", **GREETING)["result"]["capabilities"]["tools"] == {
        "listChanged": True
    }
    assert gateway.tools() == ["send", "read"]
    assert update(box, allow("send", {"to": "ann"}))["approved_by"] == "prover"
    assert gateway.read()["method"] == "notifications/tools/list_changed" and gateway.tools() == ["send"]

    refused = update(box, allow("send"), flags=["--yes"], expect=1)
    assert (refused["verdict"], refused["witness"]["tool"], refused["version"]) == ("expansion", "send", 2)
    assert "too" in update(box, allow("send", {"too": "ann"}), expect=1)["reason"]
    assert [denied(gateway.call("send", to=name)) for name in ("ann", "eve")] == [False, True]
    assert [(event["version"], event["approved_by"]) for event in box.events("policy")] == [
        (1, "config"),
        (2, "prover"),
    ]


def test_a_person_sees_the_difference_and_the_witness(box):
    gateway = Gateway(box, Server(box).command, allow("send", {"to": "ann"}), flags=PERSON)
    gateway.request("ping")
    proposing = box.start(
        "policy", "update", write_policy(box, allow("send", {"to": "bob"}), name="wider.json")
    )
    question = next_question(box)
    assert denied(gateway.call("send", to="bob"))
    lines = box.cli("approve", question["id"]).stdout.splitlines()
    for start, name in ("  - ", "ann"), ("  + ", "bob"), ("  for example", "bob"):
        assert any(line.startswith(start) and name in line for line in lines), lines
    assert proposing.wait(60) == 0 and not denied(gateway.call("send", to="bob"))

    assert not update(box, allow("read"), flags=["--add", "--dry-run"], expect=1)["applied"] and denied(
        gateway.call("read")
    )
    assert update(box, allow("read"), flags=["--add", "--yes"])["approved_by"].startswith("user:")
    assert not denied(gateway.call("read")) and not denied(gateway.call("send", to="bob"))


def test_the_organisation_outlasts_an_approved_update(box):
    organisation = write_policy(box, rule("forbid", "delete"), name="organisation.json")
    gateway = Gateway(
        box, Server(box).command, allow("read"), flags=["--organisation", organisation, "--approver", "allow"]
    )
    gateway.request("ping")
    assert update(box, allow("*"))["approved_by"] == "approve-all"
    assert denied(gateway.call("delete")) and not denied(gateway.call("write"))


def test_an_update_needs_one_live_run_and_a_sound_file(box):
    policy = write_policy(box, allow("a"))
    assert "no run is live" in box.cli("policy", "update", policy, expect=2).stderr
    assert (
        "bad.toml:2"
        in box.cli(
            "policy", "update", box.write("bad.toml", '[[rules]]\neffect = "alow"\ntool = "a"'), expect=2
        ).stderr
    )
    server = Server(box)
    for _ in range(2):
        Gateway(box, server.command, allow("a")).request("ping")
    runs = box.cli("policy", "update", policy, expect=2).stderr.split("--run: ")[1].strip().split(", ")
    box.cli("policy", "update", policy, "--run", runs[0])
    assert box.events("policy", run=runs[0])[-1]["version"] == 2
