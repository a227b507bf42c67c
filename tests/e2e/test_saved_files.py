"""Files as people and their tools save them give the clean file's result, or a message with the cause."""

import json
import os
import tomllib

import pytest

from support.keys import made_up_key
from support.processes import needs_plain_build

COMMENTED = """// Mine.
{
  /* The look,
     at night. */
  "theme": "a // b",  // Not a comment in a string.
  "mcpServers": {"echo": {"command": "cat"}}
}
// The end.
/* Really. */"""


def test_settings_with_comments_are_carried_inside(box):
    path = box.write(box.home / ".gemini/settings.json", COMMENTED)
    draft = tomllib.loads(box.cli("init", "--print", "--use", "gemini").stdout)
    assert draft["agent"]["settings"] == ["~/.gemini/settings.json"]
    assert draft["agent"]["files"]["~/.gemini/settings.json"]["mcpServers"] == {"echo": {"command": "cat"}}
    imported = tomllib.loads(box.cli("init", "--print", "--bare", "--from", path).stdout)
    assert imported["mcp"]["echo"]["command"] == ["cat"]
    box.configure('[agent]\nsettings = ["~/.gemini/settings.json"]')
    assert json.loads(box.sh("cat ~/.gemini/settings.json").stdout) == {"theme": "a // b"}
    path.write_text(COMMENTED + '\n{"more": 1}')
    assert "invalid JSON" in box.cli("init", "--print", "--bare", "--from", path, expect=2).stderr


def test_settings_that_would_be_rewritten_keep_their_comments(box):
    policy, settings = box.write("policy.toml", "rules = []"), box.write("settings.json", COMMENTED)
    refused = box.cli("hook", "install", "--policy", policy, "--settings", settings, expect=2)
    assert "JSON has no comments" in refused.stderr and settings.read_text() == COMMENTED


def test_requirements_that_powershell_wrote_are_read(box):
    box.write("requirements.txt", "b @ https://files.corp.test/b-1.whl\r\n".encode("utf-16"))
    for name in ("pip", "pip3", "uv"):
        box.write(box.root / "tools" / name, "#!/bin/sh\n", 0o755)
    done = box.cli("init", "--print", "--bare", "--use", "pypi", env={"PATH": f"{box.root}/tools:/usr/bin"})
    assert "a lock file names https://files.corp.test" in done.stderr


def test_the_remote_is_read_as_git_reads_it(box):
    box.host("git", "init", "-q")
    box.write(".git/config", '\ufeff[Remote "origin"]\r\n\tURL = "git@github.com:acme/app.git" # ours\r\n')
    assert box.host("git", "config", "remote.origin.url").stdout == "git@github.com:acme/app.git\n"
    draft = tomllib.loads(box.cli("init", "--print", "--bare", "--use", "github").stdout)
    assert draft["preset"]["github"]["repository"] == "acme/app"


@pytest.mark.parametrize(
    "typed, pasted, cause",
    [
        ("git push", "git\u00a0push", "no-break"),
        ("rm", "r\u200bm", "invisible"),
        ("cat priv\u00e9s", "cat prive\u0301s", "accent"),
    ],
)
def test_a_restriction_that_only_looks_right_is_named(box, typed, pasted, cause):
    for command in (typed, pasted):
        rule = {"effect": "forbid", "tool": "sh", "args": {"line": {"glob": command + "*"}}}
        policy = box.write("policy.json", json.dumps({"rules": [rule]}))
        linted = box.cli("policy", "lint", policy, expect=int(command == pasted))
        settings = box.write("settings.json", json.dumps({"permissions": {"deny": [f"Bash({command}:*)"]}}))
        imported = box.cli("policy", "import", settings)
        assert (cause in linted.stdout) == (cause in imported.stderr) == (command == pasted)


@pytest.mark.parametrize(
    "text, keys, cause",
    [
        ("%s\u00a0\n", "", "no-break space"),
        ("\u200b%s", "", "invisible character"),
        ('{"token": "%s",}', 'field = "token"', "remove the comma"),
        ('{"token": "%s", "end": "Monday"}', 'field = "token"\nexpires_field = "end"', "not a time such as"),
    ],
)
def test_a_secret_that_cannot_be_read_says_why_and_stays_secret(box, text, keys, cause):
    key = made_up_key()
    box.write(box.home / "login", text % key)
    box.configure(f'[secrets.api]\nfrom = "file:~/login"\n{keys}')
    said = box.cli("secret", "list", *box.config_flags()).stderr
    assert cause in said and key not in said


@pytest.mark.parametrize(
    "text, cause",
    [
        ('[\n{"id": 1, "command": ["true"]}\n]', "jq -c"),
        ('{"id": 1, "command": ["true"], "metadata": NaN}', "JSON has no NaN"),
    ],
)
def test_jobs_as_python_may_write_them_are_refused_with_the_remedy(box, text, cause):
    assert cause in box.cli("batch", box.write("jobs.jsonl", text), expect=2).stderr


def test_a_config_that_was_pasted_with_its_fence_says_so(box):
    config = box.write("pasted.toml", "```toml\n[env]\n```\n")
    assert "remove the ``` lines" in box.cli("trust", config, expect=2).stderr


def test_a_probes_result_with_a_log_line_above_it_says_where_it_fails(box):
    result = box.write("probe.json", 'Pulling image\n{"ok": false}')
    said = box.cli("witness", "confirm", result, expect=2).stderr
    assert "probe.json:1: " in said and "invalid JSON" in said


@needs_plain_build
def test_a_huge_file_is_refused_unread(box):
    jobs = box.write("jobs.jsonl", "")
    os.truncate(jobs, 2 << 30)
    refused = box.host("prlimit", f"--data={256 << 20}", box.program, "batch", jobs, expect=2)
    assert "larger than the limit" in refused.stderr
