"""`policy check`, `compare`, `explain`, `lint`, `import` and `ready`."""

import json

import jsonschema
import pytest

from support.box import REPOSITORY, json_lines

EVERY_KEY = REPOSITORY / "tests/fixtures/policy/every_key.json"
RENT = """
[[rules]]
effect = "allow"
tool = "pay"
max_uses = 2
args = { id = 7, amount = { min = 0, max = 1500.10 } }

[[rules]]
effect = "forbid"
tool = "delete_*"
reason = "Nothing is deleted."
"""
TOOLS = [{"name": "pay", "inputSchema": {"properties": {"to": {"type": "string"}}, "required": ["to"]}}]


def call(tool, **arguments):
    return json.dumps({"tool": tool, "arguments": arguments}) + "\n"


def check(box, policy, calls, *flags, expect=None):
    words = "policy", "check", policy, "--calls", "-", "--json", *flags
    return json_lines(box.cli(*words, input=calls, expect=expect).stdout)


def decisions(*arguments, **options):
    return [line["decision"] for line in check(*arguments, **options)]


def compare(box, old, new, expect, suffix="toml"):
    paths = box.write(f"old.{suffix}", old), box.write(f"new.{suffix}", new)
    return json.loads(box.cli("policy", "compare", *paths, "--json", expect=expect).stdout)


def test_check_decides_each_line_in_order(box):
    policy = box.write("policy.toml", RENT)
    rent = call("pay", id=7, amount=1500.1)
    lines = check(
        box, policy, rent + call("pay", id=7, amount=1500.11) + call("delete_all") + rent + rent, expect=1
    )
    assert [line["decision"] for line in lines] == ["allow", "deny", "deny", "allow", "deny"]
    assert lines[0] == {"decision": "allow", "rule": "rules[0]", "reason": ""}
    assert "`amount` must be at most 1500.1" in lines[1]["reason"]
    assert lines[2] == {"decision": "deny", "rule": "rules[1]", "reason": "Nothing is deleted."}
    assert "used up" in lines[4]["reason"]
    check(box, policy, rent, expect=0)


def test_files_saved_on_windows_read_the_same(box):
    policy = box.write("règles.toml", b"\xef\xbb\xbf" + RENT.replace("\n", "\r\n").encode())
    calls = "\ufeff" + call("pay", id=7, amount=1).replace("\n", "\r\n\r\n")
    assert decisions(box, policy, calls) == ["allow"]


@pytest.mark.parametrize(
    "policy, calls, message",
    [
        (
            RENT.replace("min =", "mni ="),
            call("pay"),
            "policy.toml:6: rules[0]: `amount`: unknown condition `mni`",
        ),
        (RENT.replace("[[rules]]", "[[rule]]"), call("pay"), "did you mean"),
        (RENT, call("pay") + '{"tool": "pay", "arguments": {"id": 7, "id": 8}}', "calls.jsonl:2"),
        (RENT, call("pay") + '{"name": "pay"}', "calls.jsonl:2: a call needs a `tool`"),
    ],
)
def test_bad_input_names_its_place_and_decides_nothing(box, policy, calls, message):
    files = box.write("policy.toml", policy), "--calls", box.write("calls.jsonl", calls)
    done = box.cli("policy", "check", *files, expect=2)
    assert message in done.stderr
    assert done.stdout == ""


def test_every_key_is_read_and_is_in_the_published_schema(box):
    validator = jsonschema.Draft202012Validator(
        json.loads((REPOSITORY / "schemas/policy.schema.json").read_text())
    )
    validator.validate(json.loads(EVERY_KEY.read_text()))
    assert not validator.is_valid({"rules": [{"effect": "allow", "tool": "t", "args": {"x": {"regx": "a"}}}]})
    calls = call("pay", id=7, amount=5) + call("mail", to=["ann@corp.test"]) + call("delete_it")
    calls += call("save", path="/desk/a", data=1, options={"mode": 6, "more": 1})
    assert decisions(box, EVERY_KEY, calls) == ["ask", "ask", "deny", "allow"]
    assert decisions(box, EVERY_KEY, calls, "--untainted", "--trusted", "ann@corp.test")[:2] == [
        "allow",
        "allow",
    ]


def test_the_organisation_cannot_be_overridden(box):
    anything = box.write("task.json", '{"rules": [{"effect": "allow", "tool": "*"}]}')
    above = box.write("organisation.json", '{"rules": [{"effect": "forbid", "tool": "pay"}]}')
    assert decisions(box, anything, call("pay") + call("read"), "--organisation", above) == ["deny", "allow"]


def test_compare_gives_a_witness_that_check_confirms(box):
    assert compare(box, RENT, RENT.replace("1500.10", "900"), 0) == {"verdict": "narrowing", "witness": None}
    witness = compare(box, RENT, RENT.replace("1500.10", "1500.11"), 1)["witness"]
    assert [decisions(box, name, json.dumps(witness)) for name in ("old.toml", "new.toml")] == [
        ["deny"],
        ["allow"],
    ]
    unknown = box.cli("policy", "compare", "old.toml", "new.toml", "--timeout", "0ms", "--json", expect=3)
    assert json.loads(unknown.stdout)["verdict"] == "unknown"


def test_compare_takes_a_config_and_keeps_routes_apart_from_tools(box):
    config = '[[rules]]\neffect = "allow"\ntool = "*"\n'
    config += '[[route]]\nhost = "api.test"\nallow = ["GET /repos/{}"]\n{}'
    compare(box, config.format("*/*", ""), config.format("*/issues", ""), 0)
    assert (
        compare(box, config.format("*", "max_requests = 5"), config.format("*", ""), 3)["verdict"]
        == "unknown"
    )
    witness = compare(box, config.format("*", ""), config.format("**", ""), 1)["witness"]
    assert witness["arguments"]["path"].startswith("/repos/")
    assert [decisions(box, name, json.dumps(witness)) for name in ("old.toml", "new.toml")] == [
        ["deny"],
        ["allow"],
    ]


def test_compare_does_not_overlook_a_tool_servers_routes_or_a_freed_planner(box):
    server = '[mcp.s]\ncommand = ["cat"]\n[[mcp.s.route]]\nhost = "api.test"\nallow = ["GET {}"]\n'.format
    compare(box, server("/a"), server("/a"), 0)
    compare(box, server("/a"), server("/**"), 3)
    planner = 'planner.command = ["/bin/cat"]\n'
    compare(box, planner + 'rules = [{ effect = "allow", tool = "read" }]', planner, 3)


def test_an_independent_validator_confirms_each_published_expansion(box, shared_data):
    def allows(policy, witness):
        rules = [rule for rule in policy["rules"] if rule["tool"] == witness["tool"]]
        matching = [
            r for r in rules if jsonschema.Draft202012Validator(r["schema"]).is_valid(witness["arguments"])
        ]
        return {rule["effect"] for rule in matching} == {"allow"}

    for pair in json_lines((shared_data / "policy-pairs.jsonl").read_text()):
        if pair["verdict"] == "expansion":
            witness = compare(box, json.dumps(pair["old"]), json.dumps(pair["new"]), 1, "json")["witness"]
            assert allows(pair["new"], witness) and not allows(pair["old"], witness), pair["id"]


def test_explain_shows_the_rules_and_what_each_makes_of_a_call(box):
    policy = box.write("policy.toml", RENT)
    assert "allow pay if `" in box.cli("policy", "explain", policy).stdout
    done = box.cli("policy", "explain", policy, "--call", call("pay", id=8, amount=1), expect=1)
    assert "does not match: `id` must be 7" in done.stdout


def test_lint_and_check_hold_a_rule_to_its_tool(box):
    files = box.write("policy.toml", RENT), "--tools", box.write("tools.json", json.dumps({"tools": TOOLS}))
    box.cli("policy", "lint", files[0], expect=0)
    findings = json_lines(box.cli("policy", "lint", *files, "--json", expect=1).stdout)
    assert {
        "level": "error",
        "rule": "rules[0]",
        "line": 2,
        "message": "`pay` has no argument `amount`",
    } in findings
    assert "has no argument" in box.cli("policy", "check", *files, "--calls", "-", input="", expect=2).stderr


@pytest.mark.parametrize(
    "foreign, lost",
    [
        (
            {"permissions": {"allow": ["Bash(ls:*)", "Task(Explore)"], "defaultMode": "dontAsk"}},
            "Task(Explore)",
        ),
        ({"Bash": [[1, 0, {"command": "ls "}, 1]]}, "fallback 1"),
    ],
)
def test_import_prints_a_policy_and_lists_what_it_lost(box, foreign, lost):
    done = box.cli("policy", "import", box.write("foreign.json", json.dumps(foreign)))
    assert lost in done.stderr
    calls = call("Bash", command="ls -l") + call("Bash", command="rm x")
    assert decisions(box, box.write("policy.json", done.stdout), calls) == ["allow", "deny"]


def test_the_ready_policy_follows_the_task(box):
    tools = box.write("tools.json", json.dumps(TOOLS))
    printed = box.write("policy.json", box.cli("policy", "ready", "--tools", tools).stdout)
    for policy in (printed, box.write("cofferdam.toml", '[policy]\nready = "provenance"')):
        calls = call("pay", to="Ann") + call("pay", to="Eve")
        assert decisions(box, policy, calls, "--task", "Pay Ann.", "--tools", tools) == ["allow", "ask"]
