"""A user with a git identity and a small repository."""

import json
import shutil

import pytest

needs_lfs = pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")


def host_sh(box, script, **options):
    """Runs a script on the host, where git has only the box's own config."""
    return box.host("sh", "-ec", script, **options).stdout


def app_with_history(box):
    """The one commit holds `b` and the twenty lines of `src/a`."""
    box.write(box.home / ".gitconfig", "[user]\nname = Ann\nemail = ann@home.test\n")
    box.configure("[agent]\ngit_identity = true")
    box.project.mkdir(parents=True, exist_ok=True)
    host_sh(box, "git init -q -b main; mkdir src; seq 20 >src/a; echo b >b; git add -A; git commit -qm one")
    return box


def meanwhile(box, script, on_host, flags=()):
    """Runs a script, and then another on the host before the run ends. Returns the run's summary."""
    process = box.start_run("sh", "-ec", f"{script}\necho paused; cat", flags=flags)
    assert process.stdout.readline() == "paused\n", process.stderr.read()
    host_sh(box, on_host)
    summary = process.communicate()[1]
    assert process.returncode == 0, summary
    return summary


def waiting_files(box):
    changes = [json.loads(line) for line in box.cli("diff", "--json").stdout.splitlines()]
    return [change["path"] for change in changes if change["type"] != "folder"]
