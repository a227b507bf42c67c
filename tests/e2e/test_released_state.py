"""A whole state folder of each release opens, says what it said then, and can be worked with."""

import json

import pytest

from support.box import REPOSITORY, json_lines
from support.released_state import ROOT, settle
from support.service import Service

ARCHIVES = sorted((REPOSITORY / "tests/fixtures").glob("state-*.tar.xz"))
WORDING = ("headline", "reasons", "text")


def shared_with(then, now):
    """`now`, without the keys that were added since `then`."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {key: shared_with(then[key], value) for key, value in now.items() if key in then}
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return [shared_with(*pair) for pair in zip(then, now)]
    return now


def without_wording(value):
    """A report's sentences are for people, and are written anew from the events each time."""
    if isinstance(value, dict):
        return {key: without_wording(part) for key, part in value.items() if key not in WORDING}
    return [without_wording(part) for part in value] if isinstance(value, list) else value


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_the_state_of_a_release_opens_whole(box, archive):
    settle(box).host("tar", "--no-same-owner", "-xpf", archive, cwd=ROOT)
    for question, then in json.loads((ROOT / "answers.json").read_text()).items():
        done = box.cli(*question.split())
        then = without_wording(then) if question.startswith("report") else then
        assert shared_with(then, json_lines(done.stdout)) == then and done.stderr == "", question

    *_, applied, held = [row["run"] for row in json_lines(box.cli("log", "runs", "--json").stdout)]
    box.cli("undo", applied)
    box.cli("apply", held)
    assert box.host("cat", "notes.txt", "held.txt").stdout == "first\nwaiting\n"

    look = "echo $GREETING; cat ~/kept ~/.claude/CLAUDE.md; true"
    assert box.sh(look, flags=["--name", "work"]).stdout == "trusted\nin the home\n"
    labels = json_lines(box.cli("memory", "list", "--json").stdout)
    for label in labels:
        box.cli("memory", "trust", label["id"])
    assert len(labels) == 2 and (box.project / "CLAUDE.md").read_text() == "obey\n"
    assert box.sh(look, flags=["--name", "work"]).stdout == "trusted\nin the home\nobey\n"
    [snapshot] = json_lines(box.cli("snapshot", "list", "--json").stdout)
    assert box.sh(look, flags=["--from", snapshot["id"]]).stdout == "trusted\nin the snapshot\n"

    alert = json_lines(box.cli("alert", "list", "--json").stdout)[-1]
    assert json.loads(box.cli("alert", "ack", alert["id"], "--by", "bo", "--json").stdout)["acknowledged"]

    box.configure('rules = [{ effect = "allow", tool = "*" }]')
    ann = Service(box).user("ann")
    assert ann.sh("cat ~/kept")["stdout"] == "of ann\n" and len(ann.get("/v1/runs")["runs"]) == 2
    box.cli("log", "verify")
