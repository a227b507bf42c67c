"""An imported Claude Code policy, against the real Claude Code with the same settings."""

import json
import os
import random
import re
import subprocess

import pytest

from support.box import json_lines
from support.models import ScriptedClaude, with_clients

PERMISSIONS = {
    "allow": [
        "Bash(basename:*)",
        "Bash(./check *)",
        "Bash(./build)",
        "Bash(find *)",
        "Bash(tee *)",
        "Bash(./one && ./two)",
        "Edit(/out/**)",
        "Read(~/shared/**)",
        "Write(/never/**)",
    ],
    "ask": ["Bash(./check --push *)"],
    "deny": ["Bash(./leak *)", "Read(.env)", "Read(secrets/**)", "Edit(/out/locked)"],
}
COMMANDS = [
    "./check",
    "./check -v 'a; b' \"c && d\"",
    "./checkout",
    "./build",
    "./build --all",
    "./check && ./build",
    "./check; ./build || ./check | head -3",
    "./check\n./build",
    "./check && ./other",
    "./check | ./other",
    "./one && ./two",
    "./check 2>&1 | tail -n 5",
    "./check >/dev/null 2>&1",
    "./check > out/log",
    "./check >> out/log 2> out/errors",
    "./check > log",
    "./check > out/locked",
    "./check > out/../log",
    "./check > ../log",
    "./check > ~/log",
    "./check < notes.txt",
    "./check < .env",
    "./check < ../outside.txt",
    "./check <<< text",
    "./check <<'END'\n$(./leak)\nEND",
    "./check <<END\n$(./leak)\nEND",
    "./check -m \"$(cat <<'END'\nA message\nEND\n)\"",
    "./check | tee out/log",
    "./check | tee ../log",
    "./check | tee log",
    "./check $(./other)",
    "./check $(./build)",
    "./check `./leak`",
    "./check <(./leak)",
    "./check $HOME",
    './check "$HOME"',
    "./check *.txt",
    "./check {a,b}",
    "./check; echo $?",
    "./check # and ./leak",
    "./check &",
    "./check &&",
    "./check 'open",
    "(./check && ./build)",
    "{ ./check; ./build; }",
    "! ./check",
    "if ./check; then ./build; fi",
    "for name in a b; do ./leak; done",
    "./check() { ./other; }; ./check",
    "timeout 30 ./check",
    "time nice -n 5 nohup ./check",
    "timeout -s KILL 30 ./leak",
    "echo a | xargs ./check",
    "echo a | xargs -n1 ./check",
    "NODE_ENV=test ./check",
    "OTHER=1 ./check",
    "OTHER=1 ./leak x",
    "PATH=. ; ./check",
    "export PATH=.; ./check",
    "./check --push now",
    "./build && ./check --push",
    "./build && ./leak x",
    "sh -c './leak'",
    "ls -la && pwd",
    "cat notes.txt | grep -n a | wc -l",
    "wc -l *.txt",
    "cat .env",
    "head -n 1 sub/.env",
    "cat sub/secrets/key",
    "grep a .env",
    "cat ../outside.txt",
    "ls ..",
    "cat ~/shared/file",
    "grep -rn /usr/bin .",
    "sed -n 1,5p notes.txt",
    "sed -i s/a/b/ notes.txt",
    "sort notes.txt | uniq -c",
    "sort -o log notes.txt",
    "echo text > out/log",
    "echo text > log",
    "cd sub && ls",
    "cd .. && ls",
    "find . -name '*.txt'",
    "find . -name none -delete",
    "find . -name none -exec ./other {} +",
    "git status && git log --oneline -3 && git diff HEAD",
    "git branch -a",
    "git branch other",
    "git diff --output=log",
    "git -c core.pager=./other log",
    "cd sub && git status",
    "touch log",
    "git log --oneline > /dev/null",
    "cat < notes.txt | sort -r | head -n 2",
    "echo 'a > b' | grep -c '$(./leak)'",
    "./check \\\n  -v",
    "rm out/log",
    "mkdir new",
    "./check || echo failed",
]


# Claude Code lets these through, and the policy asks.
CANNOT_TELL = ["./check $HOME", './check "$HOME"', "./check 'open", "wc -l *.txt"]


def file_calls(box):
    project, content = box.project, {"content": "text"}
    return [
        ("Read", {"file_path": f"{project}/notes.txt"}),
        ("Read", {"file_path": f"{project}/sub/.env"}),
        ("Read", {"file_path": f"{project}/sub/secrets/key"}),
        ("Read", {"file_path": f"{project.parent}/outside.txt"}),
        ("Read", {"file_path": f"{box.home}/shared/file"}),
        ("Grep", {"pattern": "a"}),
        ("Grep", {"pattern": "a", "path": "sub"}),
        ("Grep", {"pattern": "a", "path": f"{project}/.env"}),
        ("Grep", {"pattern": "a", "path": str(project.parent)}),
        ("Glob", {"pattern": "*.txt"}),
        ("Glob", {"pattern": f"{project.parent}/*.txt"}),
        ("Write", {"file_path": f"{project}/out/new", **content}),
        ("Write", {"file_path": f"{project}/out/locked", **content}),
        ("Write", {"file_path": f"{project}/out/.env", **content}),
        ("Write", {"file_path": f"{project}/out/.git/config", **content}),
        ("Write", {"file_path": f"{project}/never/new", **content}),
        ("Write", {"file_path": f"{project}/new", **content}),
    ]


@pytest.fixture
def settings(box):
    for name in ("notes.txt", ".env", "sub/.env", "sub/secrets/key", "out/log", "../outside.txt"):
        box.write(name, "a\n")
    box.write(box.home / "shared/file", "a\n")
    for name in ("check", "build", "one", "two", "other", "leak"):
        box.write(name, "#!/bin/sh\n").chmod(0o755)
    return box.write(".claude/settings.json", json.dumps({"permissions": PERMISSIONS}))


def imported_answers(box, settings, calls):
    policy = box.write(box.root / "policy.json", box.cli("policy", "import", settings).stdout)
    lines = "".join(json.dumps({"tool": name, "arguments": arguments}) + "\n" for name, arguments in calls)
    done = box.cli(
        "policy", "check", policy, "--calls", box.write(box.root / "calls", lines), "--json", expect=None
    )
    return [line["decision"] for line in json_lines(done.stdout)]


def claude_answer(text, is_error):
    if not is_error or text.startswith("Exit code"):
        return "allow"
    return "deny" if re.search("has been denied|is denied by|Read deny rule in", text) else "ask"


def test_it_decides_as_claude_code_does(box, clients, make_upstream, settings):
    calls = file_calls(box) + [("Bash", {"command": command}) for command in COMMANDS]
    model = ScriptedClaude(*calls)
    api = make_upstream(handler=model, tls=False)
    with_clients(box, clients)
    box.write(
        box.home / ".claude.json",
        json.dumps({"projects": {str(box.project): {"hasTrustDialogAccepted": True}}}),
    )
    env = {
        "ANTHROPIC_BASE_URL": api.url,
        "ANTHROPIC_API_KEY": "made-up",
        "TMPDIR": str(box.home),
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "1",
    }
    flags = "--permission-mode", "default", "--tools", "Bash,Read,Grep,Glob,Write"
    box.host("claude", "-p", "go", *flags, env=env, stdin=subprocess.DEVNULL, timeout=500)
    theirs = list(map(claude_answer, model.results, model.errors))
    both = zip(calls, theirs, imported_answers(box, settings, calls), strict=True)
    differences = {
        arguments.get("command") or str(arguments): (its, ours)
        for (_, arguments), its, ours in both
        if its != ours
    }
    assert differences == dict.fromkeys(CANNOT_TELL, ("allow", "ask"))


def test_the_hook_takes_a_command_apart_and_believes_no_parts_that_it_is_given(box, settings):
    policy = box.write(box.root / "policy.json", box.cli("policy", "import", settings).stdout)

    assert "climb" not in box.cli("policy", "lint", policy, expect=None).stdout

    def answer(name, folder=box.project, **arguments):
        event = {
            "hook_event_name": "PreToolUse",
            "session_id": "s",
            "cwd": str(folder),
            "tool_name": name,
            "tool_input": arguments,
        }
        printed = box.cli("hook", "claude-code", "--policy", policy, input=json.dumps(event)).stdout
        return json.loads(printed)["hookSpecificOutput"]["permissionDecision"] if printed else "allow"

    assert answer("TodoWrite", todos=[]) == answer("Bash", command="./check && ./build > out/log") == "allow"
    assert answer("Bash", box.project / "sub", command="./build > out/log") == "ask"
    empty = dict.fromkeys(["commands", "spellings", "reads", "writes", "changes"], [])
    assert answer("Bash", command="./leak", **{"$parts": {**empty, "plain": True, "wild": False}}) == "deny"


@pytest.mark.parametrize(
    "mode, expected",
    [
        ("default", ["ask", "ask", "allow"]),
        ("acceptEdits", ["allow", "ask", "allow"]),
        ("dontAsk", ["deny", "deny", "allow"]),
    ],
)
def test_modes_and_further_folders(box, mode, expected):
    settings = box.write(
        "settings.json",
        json.dumps({"permissions": {"defaultMode": mode, "additionalDirectories": ["../docs"]}}),
    )
    calls = [
        ("Write", {"file_path": f"{box.project}/a"}),
        ("Bash", {"command": "make"}),
        ("Read", {"file_path": f"{box.root}/docs/a"}),
    ]
    assert imported_answers(box, settings, calls) == expected


def test_bash_runs_nothing_else_in_a_line_that_is_allowed(box):
    """Random lines, each of which names a program that no rule allows."""
    pieces = [
        "ok",
        "ok ",
        "ok ",
        " ",
        " ",
        "bad",
        " bad ",
        ";",
        "&&",
        "|",
        "\n",
        "'",
        '"',
        "\\",
        "\\\n",
        "#",
        "$(",
        ")",
        "`",
        "$",
        "{",
        "}",
        "<<E\n",
        "<<'E'\n",
        "\nE\n",
        "<<<",
        "2>&1",
        ">&-",
        "! ",
        "if ",
        "; then ",
        "; fi",
        "=",
        "\"$(cat <<'E'\n",
        '\nE\n)"',
    ]
    pick = random.Random(1)
    lines = {
        "ok " + "".join(pick.choices(pieces, k=pick.randint(2, 8)))
        for _ in range(int(os.environ.get("COFFERDAM_SHELL_LINES", 6000)))
    }
    lines = sorted(line for line in lines if "bad" in line)
    settings = box.write("settings.json", json.dumps({"permissions": {"allow": ["Bash(ok *)"]}}))
    found = imported_answers(box, settings, [("Bash", {"command": line}) for line in lines])
    allowed = [line for line, answer in zip(lines, found, strict=True) if answer == "allow"]
    assert len(allowed) > 100
    script = """
        ok() { :; }
        command_not_found_handle() { printf '%q\\n' "$line" >&9; }
        while IFS= read -rd '' line; do (eval "$line") </dev/null >/dev/null 2>&1; done 9>&1
    """
    assert (
        box.host("bash", "-c", script, input="\0".join([*allowed, "ok; bad", ""])).stdout == "ok\\;\\ bad\n"
    )
