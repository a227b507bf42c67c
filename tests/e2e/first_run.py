"""The README's second command, typed on a machine that has only just been given the package.

Not among the usual tests: scripts/try-readme makes that machine and runs this.
"""

import re
from pathlib import Path

from support.box import REPOSITORY
from support.keys import made_up_key, state_holds
from support.models import CLAUDE, ScriptedClaude
from support.terminal import Terminal

SECOND_COMMAND = re.search(r"```sh\n.*\n(.*)", (REPOSITORY / "README.md").read_text())[1]


def test_the_installed_package_runs_claude_code_with_no_config(user_box, make_upstream):
    box = user_box
    box.program = Path("/usr/bin/cofferdam")
    key = box.env["ANTHROPIC_API_KEY"] = made_up_key()
    terminal = Terminal(box, "sh", "-c", SECOND_COMMAND)
    for question in ("Write one now", "Keep a home"):
        terminal.expect(question)
        terminal.type("\n")
    terminal.expect("gate passed")
    terminal.expect("shortcuts", timeout=300)
    terminal.type("/exit\r")
    terminal.expect("what the run did")
    assert terminal.process.wait(60) == 0

    model = ScriptedClaude(("Bash", {"command": "echo $ANTHROPIC_API_KEY > seen"}))
    api = make_upstream("api.anthropic.com", handler=model)
    with open(box.project / "cofferdam.toml", "a") as config:
        config.write(api.network())
    box.cli("trust")
    assert "All done." in box.run(*CLAUDE).stdout
    assert "cofferdam_placeholder" in (box.project / "seen").read_text()
    assert {request.headers["x-api-key"] for request in api.requests} == {key}
    assert not state_holds(box, key)


def test_the_installed_probe_and_manual_are_there(user_box):
    assert user_box.host("cofferdam-probe", "--help").stdout
    assert user_box.host("dpkg", "--verify", "cofferdam").stdout == ""
    assert "/usr/share/man/man1/cofferdam.1" in user_box.host("dpkg", "--listfiles", "cofferdam").stdout
