"""The guides and the README print what they say they print.

Each `console` block is run, in order, and a block marked `file="NAME"` or `append="NAME"` is written.
"""

import re
import shlex
import subprocess

import pytest

from support.box import REPOSITORY
from support.engine import give_base, with_docker
from support.keys import made_up_key
from support.models import ScriptedClaude, with_clients

BLOCK = re.compile(r'^```(\w+)(?: (file|append)="(.*)")?\n((?:.*\n)*?)```$', re.M)
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.M)
# What differs from one run or machine to the next.
VARYING = re.compile(
    r"\d{8}-\d{6}-[0-9a-f]{8}|\d{4}-\d\d-\d\d[T ][\d:.]+Z?|\b[0-9a-f]{12,}\b"
    r"|\d+ skipped; \d+ samples?|\d+ (probes|events|files?|skipped|times|refused)\b|\b\d+(\.\d+)? ?m?s\b"
)
# A slow machine prints these.
PROGRESS = re.compile(r"cofferdam: [a-z ]+: \d+/\d+")


def steady(text):
    lines = [line for line in text.splitlines() if not PROGRESS.fullmatch(line)]
    return [" ".join(VARYING.sub("#", line).split()) for line in lines]


def matches(shown, printed):
    """A line of three dots stands for any number of lines."""
    pattern = "".join(r"(?:.*\n)*?" if line == "..." else re.escape(line) + r"\n" for line in steady(shown))
    return re.fullmatch(pattern, "".join(line + "\n" for line in steady(printed)))


class Reader:
    """Somebody who follows a page in ~/app, on a machine where every host is a mock."""

    def __init__(self, box, network):
        self.box, self.network = box, network
        box.project = box.home / "app"
        box.project.mkdir()
        box.env["PATH"] = f"{box.program.parent}:{box.env['PATH']}"

    def type(self, command):
        done = self.box.host("bash", "-c", command, stderr=subprocess.STDOUT, expect=None)
        if command.startswith("cofferdam init"):
            self.lead_to_the_mocks("cofferdam.toml")
        return done.stdout.replace(str(self.box.home), "/home/you")

    def lead_to_the_mocks(self, config):
        self.write(config, self.network, "append")
        if config == "cofferdam.toml":
            self.box.cli("trust")

    def write(self, name, content, how):
        with open(self.box.project / name, "a" if how == "append" else "w") as file:
            file.write(f"\n{content}" if how == "append" else content)
        if how == "file" and name.endswith(".toml"):
            self.lead_to_the_mocks(name)

    def follow(self, page):
        commands, wrong = 0, []
        for kind, how, name, body in BLOCK.findall((REPOSITORY / page).read_text()):
            if how:
                self.write(name, body, how)
            for command, shown in COMMAND.findall(body if kind == "console" else ""):
                commands += 1
                if not matches(shown, printed := self.type(command)):
                    wrong.append(f"$ {command}\n{printed}")
        assert commands, f"{page} shows no command"
        if wrong:
            pytest.fail(f"{page} shows something else than:\n" + "".join(wrong), pytrace=False)


def test_a_wrong_line_is_noticed():
    assert matches("a 3 probes\n...\nz\n", "a 41 probes\nb\nc\nz\n")
    assert not matches("a\nz\n", "a\nb\nz\n") and not matches("exit 0\n", "exit 1\n")


def test_the_readme(box, make_upstream):
    api = make_upstream("api.github.com", handler=lambda request: (200, {}, b'{"login": "octocat"}\n'))
    box.env["GITHUB_TOKEN"] = made_up_key()
    Reader(box, api.network()).follow("README.md")


def test_a_first_day(box, clients, make_upstream):
    work = """open("greet.py", "w").write("print('Hello')\\n")\n"""
    work += """open(".envrc", "w").write("export PYTHONPATH=.\\n")"""
    call = ("Bash", {"command": shlex.join(["python3", "-c", work])})
    model = ScriptedClaude(call, answer="I mended the greeting, and added an .envrc.")
    api = make_upstream("api.anthropic.com", handler=model)
    guide = make_upstream("docs.corp.test", handler=lambda request: (200, {}, b"Start here.\n"))
    with_clients(box, clients)
    box.env["ANTHROPIC_API_KEY"] = made_up_key()
    reader = Reader(box, api.network(guide))
    box.write(box.home / ".gitconfig", "[user]\nname = You\nemail = you@corp.test\n")
    box.write("greet.py", 'print("Helo")\n')
    box.host("sh", "-c", "git init -q && git add . && git commit -qm Start")
    reader.follow("docs/guides/first-day.md")


def test_running_an_evaluation_and_signing_it_off(box, tools, make_upstream):
    with_docker(box, tools)
    give_base(box, name="registry.corp.test/task:1")
    hosts = make_upstream("grader.corp.test", "pager.corp.test")
    box.env["GRADER_TOKEN"] = made_up_key()
    reader = Reader(box, hosts.network())
    reader.follow("docs/guides/evaluation.md")
    reader.follow("docs/guides/signing-off.md")
    assert sum(request.path == "/answers" for request in hosts.requests) == 1
