"""What a run cannot see is not taken for deleted, and what it writes elsewhere does not vanish."""

import re
import shutil
import tempfile
from pathlib import Path

import pytest

from support.repositories import app_with_history, host_sh, meanwhile, waiting_files

MODES = [(), ("--live",)]


@pytest.fixture
def app(user_box):
    return app_with_history(user_box)


@pytest.mark.parametrize("flags", MODES)
def test_other_worktrees_survive_prune_and_gc(app, flags):
    host_sh(app, "git worktree add -q ../other; git worktree add -q ~/third; git worktree add -q ../gone")
    host_sh(app, "rm -r ../gone; cd ../other; echo staged >new; git add new")
    script = """git worktree prune; git -c gc.worktreePruneExpire=now gc -q --prune=now
        ! git worktree remove --force ../other && ! git -C ../other commit -am all"""
    done = app.sh(script, flags=flags)
    assert "outside the sandbox" in done.stderr and "review" not in done.stderr
    assert (
        host_sh(app, "git fsck --no-dangling; git -C ../other show :new; git -C ~/third status -s")
        == "staged\n"
    )
    assert flags or "gone" not in host_sh(app, "git worktree list")
    app.sh("rm -rf ../other; git worktree prune; true", flags=flags)
    assert host_sh(app, "git -C ../other status -s") == "A  new\n"


def test_cutting_off_or_emptying_an_unseen_checkout_waits(app):
    host_sh(
        app, "git init -q lib; cd lib; git commit -q --allow-empty -m one; git worktree add -q ../../lib2"
    )
    assert f"cut off the checkout {app.root}/lib2" in app.sh("git -C lib worktree prune").stderr
    host_sh(app, "git -C ../lib2 status; git worktree add -q ../other")
    done = app.sh(f"git -C {app.project} commit -qam all", cwd=app.root / "other")
    assert f"change the checkout {app.project}" in done.stderr
    assert host_sh(app, "git log --format=%s; git status -suno") == "one\n"


def with_hidden_files(app, setup=""):
    host_sh(app, f"{setup}\nmkdir conf; echo 1 | tee settings.env conf/x; git add -A; git commit -qm hidden")
    app.write("my notes", "untracked\n")
    hide = '["project/settings.env", "project/conf", "project/my notes"]'
    app.configure(f"[agent]\ngit_identity = true\n[files]\nhide = {hide}")


@pytest.mark.parametrize(
    "flags, setup", [((), ""), (("--live",), ""), ((), "git update-index --index-version 4")]
)
def test_a_hidden_file_is_neither_shown_as_changed_nor_committed(app, flags, setup):
    with_hidden_files(app, setup)
    script = """git status -s; cat settings.env; echo c >>b; git stash -qu; git stash pop -q
        git commit -qam two; git add -A; git reset -q --hard; git status -s"""
    done = app.sh(f"set -e; {script}", flags=flags)
    assert done.stdout == "" and "review" not in done.stderr
    shown = host_sh(
        app, "git fsck --no-dangling; git show --name-only --format=; git ls-files -t; git status -s"
    )
    assert shown == 'b\nH b\nH conf/x\nH settings.env\nH src/a\n?? "my notes"\n'


def test_hiding_leaves_no_trace_even_after_a_kill(app):
    with_hidden_files(app)
    index = (app.project / ".git/index").read_bytes()
    for script in ("true", "git status"):
        app.sh(script)
    assert (app.project / ".git/index").read_bytes() == index
    for flags in MODES:
        process = app.start_run("sh", "-c", "echo paused; cat", flags=flags)
        process.stdout.readline()
        process.kill()
        process.wait()
    assert "interrupted" not in app.run("true").stderr
    assert list((app.state / "stages").glob("[aw]*/*")) == [] and "S " not in host_sh(app, "git ls-files -t")


def test_a_commit_that_empties_a_hidden_file_all_the_same_waits(app):
    with_hidden_files(app)
    done = app.sh("rm .git/index; git reset -q; git commit -qam all")
    assert "removed or emptied the hidden" in done.stderr
    assert host_sh(app, "git show HEAD:settings.env") == "1\n"
    host_sh(app, "git update-index --split-index")
    assert "--no-split-index" in app.run("true", expect=125).stderr


def test_a_run_from_a_subfolder_sees_its_repository(app):
    src = app.project / "src"
    app.configure('[agent]\ngit_identity = true\n[files]\nprotect = ["ci/run"]')
    done = app.sh("pwd; echo 21 >>a; git status -s; git commit -qam two; mkdir ci; touch ci/run", cwd=src)
    assert done.stdout == f"{src}\n M a\n" and str(app.project) in done.stderr
    assert host_sh(app, "git log --format=%s; git status -s") == "two\none\n"
    assert waiting_files(app) == ["src/ci/run"]
    app.cli("undo", cwd=src)
    assert host_sh(app, "git log --format=%s; git status -s") == "one\n"

    app.sh("test ! -e ../b", cwd=src, env={"GIT_CEILING_DIRECTORIES": str(app.project)})
    app.configure("[workspace]\nrepository = false")
    app.sh("test ! -e ../b", cwd=src)


def test_a_repository_at_the_home_is_not_brought_in(box):
    box.write(box.home / "notes/a", "")
    host_sh(box, "git init -q ~")
    box.sh("test -e a && test ! -e ../.git", cwd=box.home / "notes")


@pytest.fixture(params=["beside the home", "in the home", "deep in the home", "in /tmp"])
def placed_app(request, box):
    places = {"in the home": box.home / "app", "deep in the home": box.home / "code/app"}
    box.project = places.get(request.param, box.project)
    if request.param == "in /tmp":
        box.project = Path(tempfile.mkdtemp(prefix="app-", dir="/tmp"))
    yield app_with_history(box)
    for path in (box.project, f"{box.project}-feat"):
        shutil.rmtree(path, ignore_errors=True)


def test_a_worktree_beside_the_workspace_is_kept_and_named(placed_app):
    app, feat = placed_app, f"{placed_app.project}-feat"
    script = (
        f"git worktree add -q ../{Path(feat).name} && echo work >{feat}/new; mktemp; mkdir ~/.cache ~/empty"
    )
    summary = app.sh(f"{script}; touch ~/.cache/x").stderr
    assert not Path(feat).exists() and f"{feat} (4 files)" in summary
    [command] = re.findall("`(mv .*)`", summary)
    assert host_sh(app, f"{command}; cd {feat}; cat new; git status -s") == "work\n?? new\n"


def test_what_else_is_kept_outside_and_what_is_scratch(app):
    summary = app.sh(
        "git worktree add -q /var/tmp/wt; touch /tmp/scratch /var/tmp/scratch; echo 1 >~/report"
    ).stderr
    assert "/var/tmp/wt (3 files)" in summary and f"{app.home}/report (1 file)" in summary
    assert "scratch" not in summary
    [kept] = (app.state / "outside").iterdir()
    assert (kept / str(app.home / "report")[1:]).read_text() == "1\n"
    assert "outside" not in meanwhile(app, "touch /tmp/x ~/.x", "true")


def test_beside_a_workspace_in_a_named_home_it_stays_there(box):
    box.project = box.home / "code/app"
    app_with_history(box)
    summary = box.sh("echo work >../notes; touch ~/own", flags=["--name", "n"]).stderr
    assert f"{box.home}/code/notes (in the named home)" in summary and "own" not in summary
    assert box.sh("cat ../notes", flags=["--name", "n"]).stdout == "work\n"


def test_beside_a_workspace_elsewhere_a_write_fails(box):
    script = f"mount -t tmpfs x /mnt; mkdir /mnt/app; cd /mnt/app; {box.program} run -- touch ../beside"
    assert "Read-only" in box.host("unshare", "--mount", "sh", "-c", script, expect=1).stderr
