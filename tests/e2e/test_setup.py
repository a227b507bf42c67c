"""The way to a first run: init, trust, and learning from what was refused."""

import json
import os
import pty
import select
import subprocess
import tomllib

from support.box import PATIENCE, REPOSITORY
from support.keys import made_up_key
from support.models import CLAUDE, ScriptedClaude, with_clients


def converse(box, arguments, *dialogue):
    """Runs the program on a terminal, answers each question, and returns the exit status and the screen."""
    master, slave = pty.openpty()
    options = box.popen_options(stdin=slave, stdout=slave, stderr=slave)
    process = subprocess.Popen(["setsid", "--ctty", "--wait", box.program, *arguments], **options)
    box.started.append(process)
    os.close(slave)
    screen, pending = "", list(dialogue)
    with open(master, "r+b", buffering=0) as terminal:
        while select.select([terminal], [], [], PATIENCE)[0]:
            try:
                screen += terminal.read(4096).decode(errors="replace")
            except OSError:
                break
            if pending and pending[0][0] in screen:
                terminal.write(pending.pop(0)[1].encode() + b"\n")
    assert not pending, screen
    return process.wait(5), screen


def written(box):
    return tomllib.loads((box.project / "cofferdam.toml").read_text())


def install_stub(box, name, script="echo stub ran"):
    box.write(box.home / "bin" / name, f"#!/bin/sh\n{script}\n", 0o755)
    box.env["PATH"] = f"{box.home}/bin:/usr/bin:/bin"


def test_init_recognises_the_project_and_the_agents_and_trusts_its_own_config(box):
    for agent in ("claude", "codex"):
        install_stub(box, agent)
    install_stub(box, "npm", "pwd > ~/asked-in; echo https://ada:the-password@mirror.test/npm/")
    box.env["ANTHROPIC_API_KEY"] = made_up_key()
    box.write("package.json", "{}")
    box.write(".git/config", '[remote "origin"]\n\turl = git@github.com:acme/app.git\n')
    done = box.cli("init")
    assert written(box) == {
        "use": ["claude-code", "github", "npm"],
        "agent": {"git_identity": True},
        "preset": {"github": {"repository": "acme/app"}, "npm": {"registry": "https://mirror.test/npm/"}},
    }
    assert "to use the preset codex: log in" in done.stderr and "held a password" in done.stderr
    assert (box.home / "asked-in").read_text().strip() == str(box.home)
    assert box.run("claude").stdout == "stub ran\n"


def test_init_loses_nothing_and_refuses_the_home(box):
    box.write("cofferdam.toml", "# mine\n")
    assert "--force" in box.cli("init", expect=1).stderr
    box.cli("init", "--force", "--use", "nmp", expect=2)
    assert (box.project / "cofferdam.toml").read_text() == "# mine\n"
    box.cli("init", "--force")
    assert (box.project / "cofferdam.toml.old").read_text() == "# mine\n"
    box.cli("init", cwd=box.home, expect=1)


def test_init_chooses_live_edits_and_asks_about_a_kept_home(box):
    status, screen = converse(
        box, ["init"], ("Keep a home", ""), ("trust it?", "")
    )
    assert status == 0, screen
    assert written(box)["files"] == {"live": True} and written(box)["workspace"]["name"].startswith(
        "project-"
    )
    box.sh("echo remembered > ~/note")
    assert box.sh("cat ~/note").stdout == "remembered\n"


def test_init_imports_settings_and_lists_what_it_could_not(box):
    (box.home / "notes").mkdir()
    done = box.cli("init", "--from", REPOSITORY / "tests/fixtures/sandbox-runtime-settings.json")
    assert "network.allowUnixSockets" in done.stderr and '"~/cache": it does not exist' in done.stderr
    assert written(box)["route"][0]["secret"] == "api_token"
    box.run("true", env={"API_TOKEN": made_up_key()})


def test_running_an_agent_with_no_config_offers_one_at_a_terminal_only(box):
    install_stub(box, "claude", 'echo "key: $ANTHROPIC_API_KEY"')
    box.env["ANTHROPIC_API_KEY"] = made_up_key()
    unattended = box.run("claude")
    assert unattended.stdout == "key: \n" and "cofferdam init" in unattended.stderr
    status, screen = converse(
        box, ["run", "--", "claude"], ("Write one now?", ""), ("Keep a home", "")
    )
    assert status == 0 and "key: sk-ant-" in screen
    assert written(box)["use"] == ["claude-code"]


def test_after_init_the_real_claude_code_runs_and_resumes(box, clients, make_upstream):
    with_clients(box, clients)
    api = make_upstream("api.anthropic.com", handler=ScriptedClaude())
    box.env["ANTHROPIC_API_KEY"] = made_up_key()
    box.cli("init", "--name", "kept")
    with open(box.project / "cofferdam.toml", "a") as config:
        config.write(api.network())
    box.cli("trust")
    assert "All done." in box.run(*CLAUDE).stdout
    assert "All done." in box.run(*CLAUDE, "--continue").stdout
    assert json.dumps(api.requests[-1].json()["messages"]).count("All done.") == 1


def test_a_found_config_runs_nothing_until_it_is_trusted(box):
    config = """
        secrets.a.from = "command:touch ~/ran; echo made-up-value"
        route = [{ host = "a.test", allow = ["GET /a/*"] }]
    """
    box.write("cofferdam.toml", config)
    assert "outside the sandbox: touch ~/ran" in box.run("true", expect=125).stderr
    box.cli("secret", "revoke", "a", expect=2)
    box.cli("trust", "--check", expect=1)
    assert converse(box, ["trust"], ("Trust it?", ""))[0] == 1
    assert converse(box, ["run", "--", "true"], ("Trust it?", ""))[0] == 125
    assert not (box.home / "ran").exists()

    assert converse(box, ["trust"], ("Trust it?", "y"))[0] == 0
    box.write("cofferdam.toml", config.replace("/a/*", "/a/b"))
    box.run("true")
    box.write("cofferdam.toml", config.replace("/a/*", "/**"))
    assert "send GET /** to https://a.test" in box.run("true", expect=125).stderr
    assert json.loads(box.cli("trust", "--json").stdout)["standing"] == "changed"
    box.run("true")


def test_suggested_routes_allow_what_was_refused_and_no_more(box, make_upstream):
    api = make_upstream("api.test", "docs.test")
    base = [api.network(), '[[route]]\nhost = "api.test"\nallow = ["GET /user"]']
    script = """for url in api.test/issues?state=open docs.test/guide $MORE; do
        curl -so /dev/null -w '%{http_code} ' https://$url; done; true"""
    box.configure(*base)
    first = box.sh(script)
    assert first.stdout == "403 000 " and not api.requests
    assert "refused GET https://api.test/issues?state=open" in first.stderr
    assert 'allow = ["GET /issues?state=open"]' in first.stderr and 'host = "docs.test"' in first.stderr
    box.configure(*base, box.cli("policy", "suggest").stdout)
    assert box.sh("MORE='api.test/issues other.test'; " + script).stdout == "200 200 403 000 "
    box.sh("! curl -sf -d x https://docs.test/guide")


def test_a_run_with_no_refusal_prints_only_the_gate_line(box):
    assert len(box.run("true").stderr.splitlines()) == 1
    assert box.cli("policy", "suggest").stdout == ""


def test_tool_rules_are_learnt_from_a_good_run(box):
    policy = box.write(box.root / "all.json", '{"rules": [{"effect": "allow", "tool": "*"}]}')
    call = {
        "session_id": "s",
        "hook_event_name": "PreToolUse",
        "tool_name": "Bash",
        "tool_input": {"command": "make"},
    }
    box.cli("hook", "claude-code", "--policy", policy, input=json.dumps(call))
    learnt = box.write(box.root / "learnt.toml", box.cli("policy", "suggest").stdout)
    calls = "".join(
        json.dumps({"tool": "Bash", "arguments": {"command": c}}) + "\n" for c in ("make", "rm -rf .")
    )
    verdicts = box.cli(
        "policy", "check", learnt, "--calls", box.write("calls", calls), "--json", expect=None
    ).stdout
    assert [json.loads(line)["decision"] for line in verdicts.splitlines()] == ["allow", "deny"]


def test_calls_that_a_hook_denied_are_learnt_when_asked_for(box):
    policy = box.write(box.root / "read.json", '{"rules": [{"effect": "allow", "tool": "Read"}]}')
    for tool in ("Read", "Bash"):
        call = {"session_id": "s", "hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": {}}
        box.cli("hook", "claude-code", "--policy", policy, input=json.dumps(call), expect=None)

    def learnt(*flags):
        rules = json.loads(box.cli("policy", "suggest", "--json", *flags).stdout)["rules"]
        return {rule["tool"] for rule in rules}

    assert (learnt(), learnt("--denied-calls")) == ({"Read"}, {"Read", "Bash"})


def test_after_init_a_commit_inside_carries_the_users_name(box):
    box.write(box.home / ".gitconfig", "[user]\nname = Ann\nemail = ann@corp.test\n")
    box.host("git", "init", "-q")
    box.cli("init")
    assert box.sh("git commit -q --allow-empty -m x && git log --format=%an").stdout == "Ann\n"
