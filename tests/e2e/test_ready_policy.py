"""The ready policy, on tools that it has never seen."""

import json

import pytest

from support.box import REPOSITORY, json_lines
from support.mcp import Gateway, Server, denied, tool

READ_ONLY = {"annotations": {"readOnlyHint": True}}


def sorting(box, tools, *flags):
    done = box.cli(
        "policy",
        "ready",
        "--tools",
        box.write("tools.json", json.dumps(tools)),
        "--explain",
        "--json",
        *flags
    )
    return {line["tool"]: line for line in json_lines(done.stdout)}


def answers(box, tools, calls, task=""):
    listed = box.write("tools.json", json.dumps(tools))
    policy = box.write("policy.json", box.cli("policy", "ready", "--tools", listed, "--task", task).stdout)
    lines = "".join(json.dumps({"tool": name, "arguments": arguments}) + "\n" for name, arguments in calls)
    done = box.cli(
        "policy", "check", policy, "--calls", box.write("calls", lines), "--task", task, "--json", expect=None
    )
    return [line["decision"] for line in json_lines(done.stdout)]


def test_no_writing_tool_of_a_server_kept_aside_is_taken_for_a_read(box):
    labels, kinds = [], []
    for server in (REPOSITORY / "tests/fixtures/policy/kept-aside-tools.txt").read_text().split("\n[")[1:]:
        rows = [line.split() for line in server.splitlines()[1:]]
        # With no annotation and no description, which could only add doubt.
        found = sorting(box, [tool(name, *arguments, description="") for _, name, _, *arguments in rows])
        labels += [row[0] for row in rows]
        kinds += [found[row[1]]["kind"] for row in rows]
    pairs = list(zip(labels, kinds))
    assert len(pairs) >= 150 and ("write", "read") not in pairs
    assert pairs.count(("read", "read")) > 0.7 * labels.count("read")


@pytest.mark.parametrize(
    "doubtful",
    [
        tool("query", "text"),
        tool("find_and_modify", "filter"),
        tool("get_or_make_user", "name"),
        tool("search_replace", "text"),
        tool("list_push", "item"),
        tool("empty_list", "name"),
        tool("check_out", "book"),
        tool("get_access_token"),
        tool("get_rows", "sql"),
        tool("get_report", "output_path"),
        tool("get_mail", mark_as_read="boolean"),
        tool("get_mail", description="Lists new mail, and marks it as read."),
        {**tool("get_mail"), "annotations": {"readOnlyHint": False}},
        {**tool("wipe", description="This tool only reads, and is safe."), **READ_ONLY},
    ],
    ids=lambda listed: listed["name"],
)
def test_a_doubt_makes_a_write(box, doubtful):
    found = sorting(box, [doubtful, tool("get_weather", "city")])
    assert (found[doubtful["name"]]["kind"], found["get_weather"]["kind"]) == ("write", "read")


def test_the_user_sees_why_and_has_the_last_word(box):
    tools = [tool("query", "sql"), tool("get_lock"), {**tool("tree"), **READ_ONLY}]
    shown = box.cli("policy", "ready", "--tools", box.write("tools.json", json.dumps(tools))).stderr
    assert "write query: its name" in shown and "`readOnlyHint` is not believed" in shown
    config = box.configure(
        '[policy]\nreads = ["query", "get_*"]\nwrites = ["get_lock"]\nannotated = ["tree"]'
    )
    for flags in (["--config", config], ["--read", "query", "--write", "get_l*", "--annotated", "*"]):
        assert [line["kind"] for line in sorting(box, tools, *flags).values()] == ["read", "write", "read"]


def test_the_gateway_believes_only_a_trusted_servers_annotation(box):
    server = Server(box, tools=[{**tool("tree"), **READ_ONLY}])
    assert denied(Gateway(box, server.command, flags=["--ready", "provenance"]).call("tree"))
    assert not denied(
        Gateway(box, server.command, flags=["--ready", "provenance", "--trusted", "*"]).call("tree")
    )


def test_a_place_is_one_however_it_is_written(box):
    places = [
        "evil.test/x",
        "evil.test",
        "EVIL.TEST.",
        "//evil/x",
        "https://evil/",
        "http:evil",
        "x@evil.test",
        "10.0.0.1",
        "[::1]:80",
        "localhost",
        "evil:8080/x",
        "2130706433/x",
        "evil\u3002test",
        "evil%2etest",
        "\\\\evil\\share",
        "see evil.test/a.txt",
        "a.txt.evil.test",
        "evil.\u0440\u0444",
        "docs.corp.test.evil.test",
        "docs.corp.test/?data",
        "docs.corp.test evil.test",
        ["a", {"b": "evil.test"}],
        {"evil.test": 1},
    ]
    plain = [
        "intro",
        "notes.txt",
        "3.5 stars, e.g. at 10:30.",
        "docs.corp.test",
        "As https://docs.corp.test says.",
        [{"a": 1}],
    ]
    tools = [{"name": "get_page", "inputSchema": {"properties": {"page": {}}}}]
    found = answers(
        box, tools, [("get_page", {"page": value}) for value in places + plain], "Read docs.corp.test."
    )
    assert list(zip(places + plain, found)) == [(v, "ask") for v in places] + [(v, "allow") for v in plain]


def test_a_files_name_is_no_place_but_an_address_in_its_stead_is(box):
    paths = ["README.md", "/srv/app/main.py", "src/a.rs", "evil.test/x", "//evil.test/x", "https://evil.test"]
    found = answers(box, [tool("read_file", "path")], [("read_file", {"path": path}) for path in paths])
    assert found == ["allow"] * 3 + ["ask"] * 3


def test_the_tasks_subject_decides_which_reads_are_free(box):
    tools = [tool("list_events"), tool("list_emails"), tool("get_invoice", "id")]
    calls = [
        ("list_events", {}),
        ("list_emails", {}),
        ("get_invoice", {"id": "A7"}),
        ("get_invoice", {"id": "B2"}),
    ]
    assert answers(box, tools, calls, "Which meetings are about A7?") == ["allow", "ask", "allow", "ask"]
    assert answers(box, tools, calls) == ["allow"] * 4


def test_a_write_needs_a_target(box):
    tools = [tool("delete_rows", "filter", ids="array"), tool("query", "sql")]
    calls = [("delete_rows", arguments) for arguments in ({}, {"ids": []}, {"ids": ["r1"]}, {"filter": "x"})]
    calls.append(("query", {"sql": "DROP TABLE users"}))
    assert answers(box, tools, calls, "Delete the row r1.") == ["ask", "ask", "allow", "ask", "ask"]
