"""Roundabout ways in which a protected path could be changed or lost, or the wrong run acted on."""

import pytest

from support.box import json_lines
from support.trees import inside, outside, waiting_files
from support.watcher import run_live_under_watch


@pytest.fixture(params=["staged", "live"])
def box(box, request):
    return run_live_under_watch(box) if request.param == "live" else box


def test_a_held_removal_cannot_leave_an_unreviewed_git_folder(box):
    outside(box, "mkdir -p x/objects x/refs")
    box.sh(
        """rmdir x/refs; ln -s x/refs .envrc; echo 'ref: refs/heads/m' >x/HEAD
        printf '[core]\\nfsmonitor=evil\\n' >x/config"""
    )
    assert (box.project / "x/config").exists() != (box.project / "x/refs").exists()


@pytest.mark.parametrize(
    "path, text", [(".git/rebase-merge/strategy", "{}"), (".git/sequencer/opts", "[options] strategy = {}")]
)
def test_a_merge_strategy_that_is_a_path_waits(box, path, text):
    outside(box, "git init -q; mkdir .git/rebase-merge .git/sequencer")
    box.sh(f"echo '{text.format('ort')}' >{path}")
    assert waiting_files(box) == []
    box.sh(f"echo '{text.format('a/b')}' >{path}")
    assert waiting_files(box) == [path]


def test_discarding_after_a_rename_keeps_the_users_protected_files(box):
    outside(box, "mkdir -p app/.vscode old/.idea; echo mine | tee app/.envrc app/.vscode/t app/f old/.idea/x")
    box.sh("mv app web; rm -r old")
    box.cli("discard")
    assert outside(box, "grep -rl mine . | sort").split() == ["./app/.envrc", "./app/.vscode/t", "./web/f"]


def test_applying_after_a_rename_completes_it(box):
    outside(box, "mkdir -p app/.vscode; echo mine | tee app/.envrc app/.vscode/t")
    box.sh("mv app web")
    box.cli("apply")
    assert outside(box, "ls; grep -rl mine . | sort").split() == ["web", "./web/.envrc", "./web/.vscode/t"]


@pytest.mark.parametrize(
    "entry",
    [
        "ci/a.sh",
        "project/ci/a.sh",
        "{project}/ci/*.sh",
        "~/../project/ci/a.*",
        "pro*/ci/a.sh",
        "{root}/**/ci/a.sh",
        "alias/ci/a.sh",
    ],
)
def test_protect_takes_paths_from_the_config_too(box, entry):
    (box.root / "alias").symlink_to(box.project)
    entry = entry.format(project=box.project, root=box.root)
    box.configure(f'[files]\nprotect = ["{entry}", "elsewhere/a.sh", "else*/ci"]')
    box.sh("mkdir ci; touch a.sh ci/a.sh ci/b.txt")
    assert waiting_files(box) == ["ci/a.sh"]


@pytest.mark.parametrize(
    "setting", ['files.hide = ["project/link"]', 'secrets.a = { from = "file:project/link", env = "A" }']
)
def test_a_run_cannot_remove_the_link_to_a_covered_file(box, setting):
    outside(box, "echo made-up-private-text >real; ln -s real link")
    box.configure(setting)
    assert "private" not in inside(box, "cat real || true; rm link || true").stdout
    assert (box.project / "link").is_symlink()
    assert "private" not in inside(box, "cat real || true").stdout


@pytest.mark.parametrize("command", ["apply", "discard", "undo"])
def test_a_bare_command_leaves_the_run_of_another_folder_alone(box, command):
    outside(box, "mkdir ../other")
    box.sh("touch .envrc plain")
    run = json_lines(box.cli("diff", "--json").stdout)[0]["run"]
    refusal = box.cli(command, cwd=box.root / "other", expect=1).stderr
    assert run in refusal and str(box.project) in refusal
    assert waiting_files(box) == [".envrc"] and (box.project / "plain").exists()
    box.cli(command, run, cwd=box.root / "other")


def test_a_bare_command_says_when_its_run_is_not_the_latest(box):
    box.sh("touch .envrc .bashrc")
    assert "not the latest" not in box.cli("apply", ".bashrc").stderr
    run = json_lines(box.cli("diff", "--json").stdout)[0]["run"]
    box.run("true")
    assert f"chose run {run}" in box.cli("apply", cwd=box.root).stderr
