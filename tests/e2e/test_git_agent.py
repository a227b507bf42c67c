"""The real Claude Code, against a scripted model, at work in a subfolder of a repository."""

from support.keys import made_up_key
from support.models import ScriptedClaude, with_clients
from support.repositories import app_with_history, host_sh

TEST = """import unittest, calc
class Sums(unittest.TestCase):
    def test_add(self):
        assert calc.add(2, 3) == 5
"""


def test_claude_code_edits_tests_and_commits_from_a_subfolder(box, clients, make_upstream):
    app_with_history(box)
    with_clients(box, clients)
    calc = str(box.write("src/calc.py", "def add(a, b):\n    return a - b\n"))
    box.write("src/test_calc.py", TEST)
    box.write(box.home / ".config/git/ignore", "__pycache__\n")
    host_sh(box, "git add -A; git commit -qm calc")
    model = ScriptedClaude(
        ("Bash", {"command": "python3 -m unittest"}),
        ("Read", {"file_path": calc}),
        ("Edit", {"file_path": calc, "old_string": "a - b", "new_string": "a + b"}),
        (
            "Bash",
            {"command": "python3 -m unittest && git add -A && git commit -qm 'Add, and do not subtract'"},
        ),
    )
    box.env["ANTHROPIC_API_KEY"] = made_up_key()
    box.configure('use = ["claude-code"]', make_upstream("api.anthropic.com", handler=model).network())

    done = box.run("claude", "-p", "go", "--allowedTools", "Bash,Read,Edit", cwd=box.project / "src")
    assert "All done." in done.stdout and model.errors == [True, False, False, False]
    shown = host_sh(box, "git fsck; git status -s; git show --name-only --format='%ae %s'")
    assert shown == "ann@home.test Add, and do not subtract\n\nsrc/calc.py\n"
