"""Inputs that are too large, or in the wrong encoding, are refused by name."""

import json

import pytest

from support.processes import needs_plain_build

CAPPED = "prlimit", f"--as={2 << 30}"
DENSE = "[" + "0," * 7_500_000 + "0]"


@needs_plain_build
def test_a_dense_array_meets_a_stated_limit_before_memory_runs_out(box):
    policy = box.write("policy.toml", '[[rules]]\neffect = "allow"\ntool = "*"\n')
    event = json.dumps({"hook_event_name": "PreToolUse", "tool_name": "t", "tool_input": {"a": None}})
    hook = box.program, "hook", "claude-code", "--policy", policy
    refused = box.host(*CAPPED, *hook, input=event.replace("null", DENSE), expect=2)
    assert "more than 1875" in refused.stderr

    config = box.write("dense.toml", f"a = {DENSE}")
    refused = box.host(*CAPPED, box.program, "run", "--config", config, "--", "true", expect=125)
    assert "dense.toml:1: too many values" in refused.stderr


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32", "utf-32-be"])
def test_a_wide_encoding_that_is_not_read_is_named(box, encoding):
    name = encoding[:6].upper()
    config = box.write("wide.toml", '[env.set]\nA = "b"\n'.encode(encoding))
    assert name in box.cli("run", "--config", config, "--", "true", expect=125).stderr
    jobs = box.write("jobs.jsonl", '{"id": 1, "command": ["true"]}\n'.encode(encoding))
    assert name in box.cli("batch", jobs, expect=2).stderr
    policy = box.write("policy.toml", "rules = []")
    with box.write("event", "{}".encode(encoding)).open("rb") as event:
        assert name in box.cli("hook", "claude-code", "--policy", policy, stdin=event, expect=2).stderr


def test_a_config_with_too_many_entries_is_refused_and_one_with_many_variables_runs(box):
    box.configure(*(f'[secrets.s{number}]\nfrom = "env:HOME"' for number in range(1001)))
    assert "`secrets` has 1001 entries, and may have 1000" in box.run("true", expect=125).stderr
    box.configure('[mcp.tools]\ncommand = ["true"]', f"files.read = {json.dumps(['/usr'] * 1001)}")
    assert "`files.read` has 1001 entries" in box.run("true", expect=125).stderr
    box.configure("[env.set]", *(f'V{number} = "{number}"' for number in range(20_000)))
    assert box.run("printenv", "V19999").stdout == "19999\n"
