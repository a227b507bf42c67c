"""The real Claude Code through a day's work, against a scripted mock of its model."""

import json
import threading

import pytest

from support.box import wait_for
from support.keys import made_up_key
from support.models import CLAUDE, ScriptedClaude, with_clients
from support.repositories import app_with_history, host_sh
from support.routes import paths
from support.terminal import Terminal

GUIDE = "https://docs.corp.test/guide/start"


@pytest.fixture(autouse=True)
def project(box, clients):
    with_clients(app_with_history(box), clients)
    box.env["ANTHROPIC_API_KEY"] = made_up_key()
    box.config = None


def set_up(box, network):
    box.write("cofferdam.toml", f'use = ["claude-code"]\n[workspace]\nname = "app"\n{network}')
    box.cli("trust")


class PausingClaude(ScriptedClaude):
    """It does not answer the result of call number `pause` before `go_on` is set."""

    def __init__(self, *calls, pause):
        super().__init__(*calls)
        self.pause, self.go_on = pause, threading.Event()

    def __call__(self, request):
        reply = super().__call__(request)
        if len(self.results) == self.pause:
            self.go_on.wait(120)
        return reply


def test_an_edit_shows_at_once_a_refusal_is_allowed_and_the_work_is_undone(box, make_upstream):
    fetch = ("Bash", {"command": f"curl -s {GUIDE}"})
    edit = {"file_path": str(box.project / "b"), "old_string": "b", "new_string": "the agent's"}
    model = PausingClaude(
        ("Read", {"file_path": edit["file_path"]}),
        ("Edit", edit),
        ("Bash", {"command": "rm src/a"}),
        fetch,
        fetch,
        pause=4,
    )
    api = make_upstream("api.anthropic.com", handler=model)
    docs = make_upstream("docs.corp.test", handler=lambda request: (200, {}, "Start here."))
    set_up(box, api.network(docs))
    claude = ["claude", "go", "--permission-mode", "acceptEdits", "--allowedTools", "Bash"]
    terminal = Terminal(box, box.program, "run", "--live", "--", *claude)
    wait_for(lambda: terminal.drain() and len(model.results) == 4, "the refusal", timeout=180)

    assert (box.project / "b").read_text() == "the agent's\n" and not (box.project / "src/a").exists()
    assert "cofferdam allow" in model.results[3] and docs.requests == []
    box.write("mine", "written meanwhile\n")
    second = Terminal(box, box.program, "allow")
    second.expect(f"GET {GUIDE}[\\s\\S]*Allow ")
    second.type("y\n")
    second.expect("allowed for run")
    model.go_on.set()
    terminal.expect(r"All.{1,8}done", timeout=120)
    assert model.results[4] == "Start here." and paths(docs) == ["/guide/start"]

    terminal.type("/exit")
    terminal.expect("exit")
    wait_for(lambda: terminal.type("\r") or "what the run did" in terminal.drain(0.5), "the agent's end")
    assert terminal.process.wait(60) == 0 and "2 changed" in terminal.unread
    assert len(box.events("run.start")) == 1
    box.cli("undo")
    assert host_sh(box, "git status --porcelain").splitlines() == ["?? cofferdam.toml", "?? mine"]
    assert (box.project / "mine").read_text() == "written meanwhile\n"


def test_two_agents_share_a_home_and_resume_their_own_conversations(box, make_upstream):
    both_have_asked = threading.Barrier(2)

    def model(request):
        if (
            request.body
            and request.json().get("tools")
            and "again" not in json.dumps(request.json()["messages"][-1])
        ):
            both_have_asked.wait(120)
        return ScriptedClaude()(request)

    api = make_upstream("api.anthropic.com", handler=model)
    set_up(box, api.network())
    names = ["left", "right"]
    runs = [box.start_run("claude", "-p", f"the {name} task", flags=["--worktree", name]) for name in names]
    for run in runs:
        output, errors = run.communicate(timeout=180)
        assert "All done." in output and "outside the workspace" not in errors, errors
    for name, other in (names, names[::-1]):
        box.run("claude", "-p", "once again", "--continue", flags=["--worktree", name])
        conversation = json.dumps(api.requests[-1].json()["messages"])
        assert f"the {name} task" in conversation and f"the {other} task" not in conversation


@pytest.mark.parametrize("mode", [[], ["--live"]], ids=["staged", "live"])
def test_claude_codes_own_worktree(box, make_upstream, mode):
    model = ScriptedClaude(("Bash", {"command": "echo c >> b && git commit -qam two && pwd"}))
    set_up(box, make_upstream("api.anthropic.com", handler=model).network())
    errors = box.run(*CLAUDE, "--worktree", "own", flags=mode).stderr
    assert model.results == [f"{box.project}/.claude/worktrees/own"] and "for review" not in errors, errors
    assert (
        host_sh(box, "cd .claude/worktrees/own; git status --porcelain; git log --format=%s") == "two\none\n"
    )
    assert (box.project / "b").read_text() == "b\n"
