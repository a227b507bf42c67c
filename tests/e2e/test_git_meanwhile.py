"""The user goes on working while a run does, and takes runs back."""

import re

import pytest

from support.repositories import app_with_history, host_sh, meanwhile, waiting_files

LAST_LINE = "sed -i '$s/.*/run/' src/a"
FIRST_LINE = "sed -i '1s/.*/user/' src/a"
STATE = "git fsck --no-dangling; git log --format=%s; git status -s"


@pytest.fixture
def app(user_box):
    return app_with_history(user_box)


def ends(app, name="src/a"):
    lines = (app.project / name).read_text().splitlines()
    return lines[0], lines[-1]


def test_edits_to_different_lines_merge_and_the_commit_lands(app):
    summary = meanwhile(app, f"{LAST_LINE}; chmod +x src/a; git commit -qam two", FIRST_LINE)
    assert "merged your edits and the run's in src/a" in summary and "review" not in summary
    assert ends(app) == ("user", "run")
    assert host_sh(app, f"{STATE}; test -x src/a; git diff --numstat") == "two\none\n M src/a\n1\t1\tsrc/a\n"
    app.cli("undo")
    assert ends(app) == ("user", "20") and host_sh(app, STATE) == "one\n M src/a\n"


@pytest.mark.parametrize(
    "setup", ["git gc -q", "git config core.autocrlf true; rm src/a; git checkout src/a"]
)
def test_an_older_file_merges_from_what_git_has(app, setup):
    host_sh(app, f"{setup}; sleep 0.02; seq 40 | xargs touch")
    meanwhile(app, LAST_LINE, FIRST_LINE)
    assert ends(app) == ("user", "run")


def test_a_merge_starts_from_the_file_as_it_was_and_needs_no_repository(app):
    host_sh(app, "sed -i '10s/.*/uncommitted/' src/a; seq 20 >plain")
    meanwhile(app, "git checkout -q src/a; sed -i '$s/.*/run/' plain", f"{FIRST_LINE} plain")
    assert "uncommitted" not in (app.project / "src/a").read_text()
    assert (ends(app), ends(app, "plain")) == (("user", "20"), ("user", "run"))


def test_an_edit_made_while_changes_wait_merges_too(app):
    app.sh(LAST_LINE, flags=["--review"])
    host_sh(app, FIRST_LINE)
    assert "merged" in app.cli("apply").stderr and ends(app) == ("user", "run")


def test_a_conflict_holds_the_whole_commit_and_every_way_on_works(app):
    def conflict():
        host_sh(app, "git reset -q --hard $(git rev-list --max-parents=0 HEAD)")
        script = f"{LAST_LINE}; echo run >>b; mkdir d; touch d/new; git add -A; git commit -qm two"
        summary = meanwhile(app, script, "sed -i '$s/.*/user/' src/a")
        assert host_sh(app, f"{STATE}; ls") == "one\n M src/a\nb\nsrc\n"
        return summary

    summary = conflict()
    assert all(
        way in summary for way in ("--overwrite", "discard", "diff", "git merge", "take your edit back")
    )
    app.cli("apply", expect=1)
    app.cli("apply", "--overwrite")
    assert host_sh(app, STATE) == "two\none\n"

    conflict()
    host_sh(app, "git stash -q")
    app.cli("apply")
    assert host_sh(app, STATE) == "two\none\n"

    [command] = re.findall("`(git merge .*?)`", conflict())
    assert host_sh(app, f"git checkout -q src/a; {command} -q; {STATE}") == "two\none\n"


def test_overwriting_a_conflict_keeps_the_edits_that_merge(app):
    summary = meanwhile(app, f"{LAST_LINE}; echo run >b; git commit -qam two", f"{FIRST_LINE}; echo user >b")
    assert "src/a (goes together with b)" in summary and summary.count("conflict:") == 1
    app.cli("apply", "--overwrite")
    assert (ends(app), ends(app, "b")) == (("user", "run"), ("run", "run"))


def test_a_conflict_outside_the_commit_does_not_hold_it(app):
    meanwhile(app, "echo run >>b; git commit -qam two; echo run >log", "echo user >log")
    assert host_sh(app, STATE) == "two\none\n?? log\n" and waiting_files(app) == ["log"]


def test_a_stash_that_must_wait_takes_no_work_away(app):
    host_sh(app, "echo mine >>b; echo mine >untracked")
    meanwhile(app, "git stash -qu", "echo user >src/a; git stash push -q src/a")
    assert host_sh(app, "cat b untracked") == "b\nmine\nmine\n" and ".git/refs/stash" in waiting_files(app)


def test_undo_takes_a_commit_back_whole_or_not_at_all(app):
    app.sh(f"{LAST_LINE}; echo run >>b; git commit -qam two")
    host_sh(app, "echo user >>b")
    assert "git revert" in app.cli("undo", expect=1).stderr
    assert host_sh(app, STATE) == "two\none\n M b\n"


@pytest.mark.parametrize("script", ["echo edit >>b", "echo edit >>b; git commit -qam two"])
def test_edits_wait_if_the_user_switched_branch(app, script):
    host_sh(app, "git switch -qc other; echo other >src/a; git commit -qam other; git switch -q main")
    summary = meanwhile(app, f"{LAST_LINE}; {script}", "git switch -q other")
    assert "switched from main to other" in summary and "switch back" in summary
    assert host_sh(app, f"{STATE}; cat b") == "other\none\nb\n"
    host_sh(app, "git switch -q main")
    app.cli("apply")
    assert ends(app) == ("1", "run") and ends(app, "b") == ("b", "edit")
    assert host_sh(app, STATE) == ("two\none\n" if "commit" in script else "one\n M b\n M src/a\n")


def test_a_switch_there_and_back_or_by_the_run_holds_nothing(app):
    meanwhile(
        app, "git switch -qc run; echo 1 >>b; git commit -qam two", "git switch -qc x; git switch -q main"
    )
    assert host_sh(app, f"{STATE}; git branch --show-current") == "two\none\nrun\n"


def test_a_mass_deletion_is_counted_with_the_command_that_takes_it_back(app):
    host_sh(app, "mkdir big; cd big; seq 5000 | xargs touch")
    summary = app.sh("rm -r big").stderr
    [command] = re.findall("the run deleted 5000 files in big/; `cofferdam (undo .*?)`", summary)
    app.cli(*command.split())
    assert len(list((app.project / "big").iterdir())) == 5000


def test_a_move_is_no_deletion_and_a_repository_is_one_by_itself(app):
    host_sh(app, "mkdir many; cd many; seq 30 | xargs touch")
    assert "deleted" not in app.sh("mv many more; rm b; git gc -q").stderr
    assert "would delete 30 files in more/" in app.sh("rm -r more", flags=["--review"]).stderr
    assert "deleted the repository .git" in app.sh("rm -rf .git").stderr
    assert "deleted 30 files in more/" in app.sh("rm -r more", flags=["--live"]).stderr


def test_undo_never_passes_over_a_later_run(box):
    box.sh("echo >one")
    running = box.start_run("sh", "-c", "echo paused; cat")
    running.stdout.readline()
    assert "is still going" in box.cli("undo", expect=1).stderr
    running.communicate()
    box.sh("echo >two", flags=["--live"])
    box.cli("undo")
    assert host_sh(box, "ls") == "one\n"


def test_undo_means_the_run_that_was_applied_last(box):
    box.sh("echo >reviewed", flags=["--review"])
    box.sh("echo >plain")
    box.cli("apply")
    box.cli("undo")
    assert host_sh(box, "ls") == "plain\n"
