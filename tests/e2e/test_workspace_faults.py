"""A full state folder, a crashed worker and a mistyped path lose nothing and say what is wrong."""

import contextlib
import os
import shlex
import signal

import pytest

from support.processes import crash, find
from support.repositories import app_with_history, host_sh, waiting_files


def test_with_the_state_folder_full_changes_are_shown_and_dropped(box):
    script = f"""cofferdam() {{ {shlex.quote(str(box.program))} "$@"; }}
        mkdir $XDG_STATE_HOME; mount -t tmpfs -o size=4M small $XDG_STATE_HOME
        fill() {{ cofferdam run -- sh -c 'echo kept >small; cat /dev/zero >big' 2>/dev/null; }}
        fill; cofferdam diff --names && cofferdam discard big && cofferdam apply && ls && rm small
        fill; cofferdam discard; ls; cofferdam run -- echo room"""
    done = box.host("unshare", "--mount", "sh", "-c", script)
    lines = [" ".join(line.split()[:3]) for line in done.stdout.splitlines()]
    assert lines == [
        "added big (not",
        "added small (not",
        "discarded 1 change",
        "finished 1 change",
        "small",
        "discarded 2 changes",
        "room",
    ], done.stderr


@pytest.mark.parametrize(
    "setting, cause",
    [
        ('files.protect = ["Makefile "]', "white space"),
        ('files.protect = ["Makefile\\u00a0"]', "white space"),
        ('files.protect = ["Make\\u200bfile"]', "invisible"),
        ('files.protect = [""]', "empty"),
        ('files.protect = ["*.{sh,py}"]', "each choice"),
        ('files.protect = ["!a"]', "exception"),
        ("files.protect = ['ci\\run']", "separate"),
        ('files.hide = [" .env"]', "white space"),
        ('files.read = ["docs\\t"]', "white space"),
        ('files.write = ["out\\n"]', "white space"),
        ('memory.files = ["NOTES.md "]', "white space"),
    ],
)
def test_a_path_that_cannot_be_meant_is_an_error_at_load(box, setting, cause):
    box.configure(f"\n{setting}")
    errors = box.run("true", expect=125).stderr
    assert "config.toml:2" in errors and cause in errors


def test_a_name_that_does_end_in_a_space_can_still_be_protected(box):
    box.configure('files.protect = ["odd[ ]"]')
    box.sh("touch 'odd ' odd")
    assert waiting_files(box) == ["odd "]


def end_run_with_a_crash(make_box, script, on_host, worker, told=""):
    """The worker lives for a moment, and the crash may come after its last answer; then this starts anew."""
    for _ in range(15):
        box = make_box()
        app_with_history(box)
        process = box.start_run("sh", "-ec", f"{script}\necho paused; cat")
        assert process.stdout.readline() == "paused\n"
        host_sh(box, on_host)
        process.stdin.close()
        while not (found := find(process.pid, worker)) and process.poll() is None:
            pass
        if found:
            with contextlib.suppress(ProcessLookupError):
                os.kill(found, signal.SIGSEGV)
        errors = process.stderr.read()
        if f"{worker} was ended by signal" in errors and told in errors:
            return box, errors, process.wait()
    pytest.fail(f"no run told of the crash of {worker}")


def test_if_the_reader_of_gits_files_crashes_nothing_is_applied_and_nothing_lost(make_box):
    # Each repository's config and index keep the worker busy a little longer.
    script = "echo 2 >>b; git commit -qam two; git config core.pager evil; git init -q --template= r0"
    script += "; for n in $(seq 60); do cp -r r0 r$n; done"
    # A crash after the changes are listed only holds the commit back.
    box, errors, status = end_run_with_a_crash(make_box, script, "true", "cofferdam-git", "tries again")
    assert status != 0 and "cofferdam apply" in errors
    assert host_sh(box, "git log --format=%s; touch src/a; git status -s") == "one\n"
    box.cli("apply")
    assert host_sh(box, "git log --format=%s") == "two\none\n" and waiting_files(box) == [".git/config"]


def test_if_the_merger_crashes_both_versions_stay(make_box):
    box, errors, _ = end_run_with_a_crash(
        make_box, "sed -i '$s/.*/run/' src/a", "sed -i '1s/.*/user/' src/a", "cofferdam-merge"
    )
    assert "could not be merged" in errors
    assert host_sh(box, "sed -n '1p;$p' src/a") == "user\n20\n"
    box.cli("apply")
    assert host_sh(box, "sed -n '1p;$p' src/a") == "user\nrun\n"


def test_if_the_reader_of_archives_crashes_no_snapshot_is_made_or_harmed(box):
    box.sh("head -c 2M /dev/urandom >~/data", flags=["--name", "n"])
    saved = box.cli("snapshot", "save", "n").stdout
    # Nobody feeds the one or drains the other, so each worker waits.
    for arguments in (["import", "/dev/stdin"], ["export", "n", "-"]):
        process = box.start("snapshot", *arguments, errors="replace")
        crash(process.pid, "cofferdam-snap")
        assert "cofferdam-snap was ended by signal" in process.communicate()[1] and process.returncode == 3
    assert box.cli("snapshot", "list").stdout.count(saved.strip()[:12]) == 1
    assert box.sh("wc -c <~/data", flags=["--from", saved.strip()]).stdout == "2097152\n"
