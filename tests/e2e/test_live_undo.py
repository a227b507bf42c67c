"""`undo` takes back what a live run did, and nothing that the user did."""

import contextlib
import os
import random
import signal
import time

import pytest

from support.box import wait_for
from support.processes import is_alive
from support.trees import inside, listing, outside, paused_run
from test_live_workspace import LIVE, REPOSITORY, mediator_of
from test_workspace_property import OPERATIONS


def take_turns(box, *turns):
    """The run has the first turn, the user the second, and so on. Returns the run's summary."""
    # A call that the mediator answers, so that it has seen the turn end however loaded the machine is.
    end = "; test -w .; echo; read _ || true"
    process = box.start_run("sh", "-ec", f"{end}; ".join(turns[::2]) + end, flags=LIVE)
    for on_host in turns[1::2]:
        assert process.stdout.readline() == "\n", process.stderr.read()
        outside(box, on_host)
        process.stdin.write("\n")
        process.stdin.flush()
    return process.communicate()[1]


def test_the_users_own_edits_stay(any_box):
    box = any_box
    outside(box, "mkdir d; for f in a b c d/e; do seq 20 >$f; done")
    take_turns(
        box, "echo run >>a; rm -r d; mkdir n; touch n/x", "echo mine | tee -a b c >new", "echo run >>c"
    )
    box.cli("undo")
    assert outside(box, "ls; tail -qn1 a b c d/e").split() == "a b c d new 20 mine mine 20".split()
    box.cli("apply")
    assert outside(box, "ls; tail -qn1 a b c").split() == "a b c n new run mine run".split()


@pytest.mark.parametrize("save", ["sed -i 10s/.*/mine/ f", "sed 10s/.*/mine/ f >../g; cat ../g >f"])
@pytest.mark.parametrize("afterwards", ["true", "sed -i 1s/.*/run/ f", "echo again >>f"])
def test_an_edit_to_another_part_of_the_same_file_stays(box, save, afterwards):
    outside(box, "seq 20 >f")
    take_turns(box, "echo run >>f", save, afterwards)
    box.cli("undo")
    assert outside(box, "cat f") == outside(box, "seq 20 | sed 10s/.*/mine/")


def test_an_edit_to_the_same_line_is_never_lost(box):
    outside(box, "echo first | tee f g")
    summary = take_turns(box, "echo run | tee f g >new", "echo mine | tee f g new", "echo again >g")
    assert "took turns at the same part of g" in summary
    assert "left as it is" in box.cli("undo", expect=1).stderr
    assert outside(box, "cat f g new") == "mine\nmine\nmine\n"


def test_commits_go_back_whole_whatever_an_editor_did_to_the_index(box):
    outside(box, REPOSITORY + "echo made-up-private >hidden; git add -A; git commit -qm two")
    box.configure('[files]\nhide = ["project/hidden"]')
    commit = "git -c user.name=A -c user.email=a@example.test commit -qam"
    take_turns(
        box, f"echo 1 >>d/f; {commit} a", "touch d/f; git status", f"git mv d e; {commit} b", "git status"
    )
    box.cli("undo")
    assert outside(box, "git fsck --no-dangling; git status -s; git log --format=%s; git ls-files -v") == (
        "two\none\nH d/f\nH hidden\n"
    )


def test_a_commit_that_the_user_has_built_on_stays_whole(box):
    outside(box, REPOSITORY)
    inside(box, "echo 1 >>d/f; git commit -qam two; touch loose", flags=LIVE)
    outside(box, "git commit -qm mine --allow-empty")
    assert "stay whole" in box.cli("undo", expect=1).stderr
    assert outside(box, "git status -s; git log --format=%s") == "mine\ntwo\none\n"


@pytest.mark.parametrize("victims", [["supervisor"], ["mediator"], ["mediator", "supervisor"]])
def test_a_kill_at_any_moment_leaves_undo_exact(box, victims):
    rng = random.Random(len(victims))
    box.host("python3", "-c", OPERATIONS, "1", "40")
    before = listing(box.project)
    for seed in range(4):
        script = f"open('.envrc', 'w'); open('first', 'w'); print(flush=True)\n{OPERATIONS}"
        process = box.start_run("python3", "-c", script, str(seed), "2000", flags=LIVE)
        process.stdout.readline()
        pids = {"supervisor": process.pid, "mediator": mediator_of(process)}
        time.sleep(rng.random() / 3)
        for victim in victims:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pids[victim], signal.SIGKILL)
        process.communicate()
        box.write("mine", "")
        box.cli("undo")
        box.cli("discard")
        (box.project / "mine").unlink()
        assert listing(box.project) == before


def test_a_killed_supervisor_leaves_no_stand_in(box):
    process = paused_run(box, "mkdir .vscode; echo evil | tee .envrc .vscode/t >plain", LIVE)
    mediator = mediator_of(process)
    process.kill()
    wait_for(lambda: not is_alive(mediator))
    assert list(listing(box.project)) == ["plain"]


def test_a_file_that_was_open_at_the_kill_and_that_the_user_edited_later_stays(box):
    outside(box, "echo first >f")
    process = paused_run(box, "exec 3>>f; echo run >&3", LIVE)
    os.kill(mediator_of(process), signal.SIGSTOP)
    os.kill(mediator_of(process), signal.SIGKILL)
    process.kill()
    time.sleep(1.2)
    outside(box, "echo mine >>f")
    box.cli("undo", expect=1)
    assert outside(box, "cat f") == "first\nrun\nmine\n"


def test_with_the_state_folder_full_a_write_is_refused_and_nothing_is_lost(box):
    outside(box, "head -c 3000000 /dev/urandom | tee big >../copy; echo 1 >small")
    script = f"""set -e; mkdir -p {box.state}/stages; mount -t tmpfs -o size=2m full {box.state}/stages
        {box.program} run --live -- sh -c 'echo 2 >small; rm big || echo >big || echo refused'
        {box.program} undo; cmp big ../copy; cat small"""
    done = box.host("unshare", "-Urm", "sh", "-c", script)
    assert done.stdout.startswith("refused\n") and done.stdout.endswith("\n1\n")
    assert "nothing is lost" in done.stderr and "No space left" in done.stderr
