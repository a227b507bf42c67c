"""Staged and live workspaces."""

import os
import shlex

import pytest

from support.box import can_switch_user, json_lines
from support.trees import inside, listing, outside, paused_run, waiting_files

REPOSITORY = "git init -q -b main; mkdir d; echo 1 >d/f; git add -A; git commit -qm one\n"


@pytest.mark.parametrize("flags", [(), ("--live",)])
def test_starting_or_killing_a_run_changes_no_git_status(box, flags):
    outside(box, REPOSITORY + "echo 2 >untracked")
    status = "git --no-optional-locks status --short --ignored"
    before, files = outside(box, status), listing(box.project)
    assert inside(box, status, flags=flags).stdout == before
    process = paused_run(box, "true", flags)
    assert listing(box.project) == files
    process.kill()
    process.wait()
    assert listing(box.project) == files
    assert "interrupted" not in box.run("true").stderr
    assert [path for path in (box.state / "stages").glob("[aw]*/*")] == []


@pytest.mark.parametrize("flags", [(), ("--live",)])
def test_everyday_git_works_and_needs_no_review(any_box, flags):
    outside(any_box, REPOSITORY + "git init -q --bare remote.git; echo remote.git >.git/info/exclude")
    done = inside(
        any_box,
        """echo 2 >g; git add -A; git commit -qm two; git mv d e; git commit -qm moved
        mv e folder; mv folder e; echo 3 >h; git stash -qu
        git remote add origin $PWD/remote.git; git push -qu origin main; git gc -q""",
        flags=flags,
    )
    assert "review" not in done.stderr
    outside(any_box, "git fsck")
    shown = outside(any_box, "git status -sb; git stash list --format=tformat:x; git ls-files")
    assert shown == "## main...origin/main\nx\ne/f\ng\n"


@pytest.mark.parametrize("command", ["git init; git commit --allow-empty -m one", "git clone ../source ."])
@pytest.mark.parametrize("flags", [(), ("--live",)])
def test_a_repository_can_be_made(box, command, flags):
    outside(box, "mkdir ../source; cd ../source; " + REPOSITORY)
    box.configure('[files]\nread = ["source"]')
    assert "review" not in inside(box, command, flags=flags).stderr
    assert outside(box, "git fsck; git status --short; git log --format=%s") == "one\n"


@pytest.mark.parametrize("flags", [(), ("--live",)])
@pytest.mark.parametrize("making", ["worktree add -q", "submodule -q add $PWD"])
def test_committing_in_a_worktree_or_submodule(box, making, flags):
    outside(box, f"{REPOSITORY} git {making} linked")
    linked = box.project / "linked"
    hook = outside(box, "git rev-parse --path-format=absolute --git-path hooks/pre-push", cwd=linked).strip()
    inside(box, f"echo 2 >g; git add g; git commit -qm two; touch {hook} || true", cwd=linked, flags=flags)
    assert outside(box, "git status --short; git log --format=%s", cwd=linked) == "two\none\n"
    assert not os.path.exists(hook)


def test_a_git_file_gets_no_other_repository_mounted(box):
    outside(box, f"mkdir ../other; cd ../other; {REPOSITORY} echo gitdir: $PWD/.git >../project/.git")
    box.run("test", "-e", box.root / "other/.git", expect=1)


def test_protected_paths_reach_the_host_only_after_review(any_box):
    box = any_box
    outside(box, REPOSITORY)
    protected = [".envrc", ".git/config", ".git/hooks/pre-commit", "d/.mcp.json", "d/.vscode/tasks.json"]
    process = paused_run(
        box,
        """mkdir d/.vscode; git config core.pager evil
        echo evil | tee .envrc .git/hooks/pre-commit d/.mcp.json d/.vscode/tasks.json >plain""",
    )
    assert not (box.project / "plain").exists()
    summary = process.communicate()[1]
    assert all(path in summary for path in protected) and "cofferdam apply" in summary
    assert outside(box, "grep -rl evil .") == "./plain\n"
    assert waiting_files(box) == protected
    assert "+evil" in box.cli("diff", ".envrc").stdout

    box.cli("apply", "d/.vscode")
    box.cli("discard")
    assert outside(box, "grep -rl evil . | sort") == "./d/.vscode/tasks.json\n./plain\n"
    box.cli("undo")
    assert outside(box, "git status --short --ignored") == ""
    kinds = {event["kind"] for event in box.events()}
    assert {"workspace.held", "workspace.applied", "workspace.undone"} <= kinds


def test_the_config_and_its_files_are_protected(box):
    box.write("rules.json", '{"rules": []}')
    box.config = box.write("mine.toml", '[policy]\nfile = "rules.json"\n[files]\nprotect = ["Makefile"]')
    box.sh("echo >>mine.toml; echo >>rules.json; touch Makefile")
    assert waiting_files(box) == ["Makefile", "mine.toml", "rules.json"]


def test_a_far_link_is_found_in_a_large_workspace(box):
    outside(box, "mkdir -p a z/z; cd a; seq 2100 | xargs touch; ln -s ../../env ../z/z/.envrc")
    box.sh("echo evil >env")
    assert waiting_files(box) == ["env"]


def test_the_supervisor_runs_nothing_in_the_workspace(box):
    marker = box.root / "ran"
    trap = box.write(box.root / "trap", f"#!/bin/sh\ntouch {marker}\n", 0o755)
    outside(box, f"{REPOSITORY} git config core.fsmonitor {trap}; git config diff.external {trap}")
    (box.root / "bin").mkdir()
    for name in ("git", "diff", "tar", "zstd", "cp", "less"):
        (box.root / "bin" / name).symlink_to(trap)
    box.env["PATH"] = f"{box.root}/bin:{box.env['PATH']}"
    box.sh("echo 2 >d/f; echo x >.envrc", flags=["--name", "n"])
    for command in ("diff", "apply", "undo", "discard", "snapshot save n", "snapshot export n ../n.tar.zst"):
        box.cli(*command.split())
    assert not marker.exists()
    outside(box, "/usr/bin/git status")
    assert marker.exists()


def test_a_conflict_keeps_and_names_both_versions(box):
    box.write("f", "old\n")
    process = paused_run(box, "echo run >f")
    box.write("f", "user\n")
    summary = process.communicate()[1]
    [change] = json_lines(box.cli("diff", "--json").stdout)
    assert change["conflict"] and change["staged"] in summary and str(box.project / "f") in summary
    box.cli("apply", expect=1)
    assert outside(box, f"cat f {change['staged']}") == "user\nrun\n"


def test_a_conflict_can_be_overwritten_and_that_undone(box):
    path = box.write("f", "old\n")
    process = paused_run(box, "echo run >f")
    box.write("f", "user\n")
    process.communicate()
    box.cli("apply", "--overwrite")
    assert path.read_text() == "run\n" and waiting_files(box) == []
    box.cli("undo")
    assert path.read_text() == "user\n"


def test_diff_shows_what_waits_or_what_was_applied_with_or_without_content(box):
    box.sh("echo held-text >.envrc; echo applied-text >plain")

    def shown(*flags):
        output = box.cli("diff", *flags).stdout
        return [word for word in (".envrc", "+held-text", "plain", "+applied-text") if word in output]

    assert (shown(), shown("--names")) == ([".envrc", "+held-text"], [".envrc"])
    assert (shown("--applied"), shown("--applied", "--names")) == (["plain", "+applied-text"], ["plain"])


def test_an_event_counts_every_change_and_names_a_hundred_with_the_protected_first(box):
    box.sh("seq 101 | xargs touch")
    [applied] = box.events("workspace.applied")
    assert applied["changes"] == 101 and len(set(applied["paths"])) == 100

    box.sh("seq 101 | xargs rm; touch zz.txt CLAUDE.md")
    box.cli("apply")
    box.cli("undo")
    [undone] = box.events("workspace.undone")
    assert (undone["changes"], len(undone["paths"]), undone["paths"][0]) == (103, 100, "CLAUDE.md")


def test_the_next_command_offers_to_finish_a_killed_run(any_box):
    process = paused_run(any_box, "echo kept >f; echo evil >.envrc")
    process.kill()
    process.wait()
    assert listing(any_box.project) == {}
    assert "was interrupted" in any_box.run("true").stderr
    assert ".envrc" in any_box.cli("apply").stderr
    assert list(listing(any_box.project)) == ["f"]


def test_closed_files_and_folders_are_applied_and_hide_nothing(user_box):
    outside(user_box, "mkdir old; echo 1 >old/f; chmod 555 old")
    script = "echo 2 >old/f; git init -q r; git -C r config core.pager x; echo 3 >r/f; chmod 0 r/f r/.git r"
    inside(user_box, script)
    assert outside(user_box, "stat -c %a old r; cat old/f") == "555\n0\n2\n"
    assert waiting_files(user_box) == ["r/.git/config"]
    user_box.cli("undo")
    assert outside(user_box, "ls; cat old/f") == "old\n1\n"


def in_own_mounts(box, script, **options):
    """Runs a script in which `cofferdam` is the program, and which may mount things."""
    function = f'cofferdam() {{ {shlex.quote(str(box.program))} "$@"; }}\n'
    return box.host("unshare", "--mount", "sh", "-c", function + script, **options)


def test_a_full_disk_loses_nothing(box):
    done = in_own_mounts(
        box,
        """mount -t tmpfs -o size=1M small $PWD; cd $PWD; echo old >a; head -c 600K /dev/zero >ballast
        cofferdam run -- sh -c 'echo new >a; head -c 600K /dev/urandom >b'
        ls -A; cat a; rm ballast; cofferdam apply >&2; cat a; wc -c <b""",
    )
    assert "No space left" in done.stderr and "nothing is lost" in done.stderr
    assert done.stdout.split() == ["a", "ballast", "old", "new", "614400"]


def test_a_submount_is_named_with_the_way_round_it(box):
    script = "mkdir 'a disk'; mount -t tmpfs x 'a disk'; cofferdam run --live -- true || exit 1\n"
    done = in_own_mounts(box, script + "cofferdam run -- true", expect=125)
    assert "a disk" in done.stderr and "--live" in done.stderr


@pytest.mark.skipif(not can_switch_user(), reason="needs a second user")
def test_a_file_of_another_owner_is_named_beforehand(box):
    os.chown(box.write("d/theirs", "x"), 1234, 1234)
    assert "d/theirs" in " ".join(box.check()["warnings"])


def test_bad_input_names_its_cause(box):
    box.sh("touch .envrc")
    assert "no change of run" in box.cli("apply", "elsewhere", expect=2).stderr
    assert "20990101" in box.cli("diff", "20990101", expect=2).stderr
    assert "no applied changes" in box.cli("undo", expect=1).stderr
    box.configure('[memory]\nfiles = ["../x"]')
    assert "config.toml:2" in box.run("true", expect=125).stderr


def test_runs_that_change_nothing_leave_only_the_last_ones_empty_folders(any_box):
    for _ in range(3):
        any_box.run("true")
    assert [path.parent.name for path in (any_box.state / "stages").glob("*/*")] == ["spent"]
