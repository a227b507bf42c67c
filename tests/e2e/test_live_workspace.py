"""A live workspace: edits show at once in both directions, and protected paths are held all the same."""

import json
import os
import signal
import time

import pytest

from support.box import json_lines, wait_for
from support.processes import find
from support.repositories import waiting_files
from support.trees import inside, listing, outside, paused_run
from support.watcher import watching

LIVE = ["--live"]
REPOSITORY = "git init -q -b main; mkdir d; seq 20 >d/f; git add -A; git commit -qm one\n"

RACES = r"""
import ctypes, os, random, shutil, threading

PROTECTED = [".envrc", "d/.mcp.json", ".vscode/tasks.json", ".git/hooks/pre-push", ".git/config", ".hg/hgrc"]
PLAIN = ["a", "b", "x/hgrc", "x/tasks.json", "x/pre-push", "via/pre-push", "via/config"]
FOLDERS = ["x", "y", "via", ".vscode", ".hg", ".git/hooks", "d"]
TEXT = b"[core]\npager = evil\n"
libc = ctypes.CDLL(None)
shared = ctypes.create_string_buffer(b"a", 64)


def write(path, then=lambda: None):
    with open(path, "ab", buffering=0) as file:
        then()
        file.write(TEXT)


def through_shared_path():
    if (file := libc.open(shared, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o755)) >= 0:
        os.write(file, TEXT)
        os.close(file)


def race(seed):
    rng = random.Random(seed)
    for _ in range(400):
        plain, folder, other = rng.choice(PLAIN), rng.choice(FOLDERS), rng.choice(FOLDERS)
        protected, either = rng.choice(PROTECTED), rng.choice(PROTECTED + PLAIN)
        try:
            rng.choice([
                lambda: write(either), lambda: os.rename(plain, protected), lambda: os.unlink(plain),
                lambda: write(plain, lambda: os.rename(plain, protected)),
                lambda: write(plain, lambda: os.link(plain, protected)),
                lambda: (os.link(protected, plain), write(plain)),
                lambda: (os.symlink(os.path.abspath(protected), "s"), write("s")), lambda: os.unlink("s"),
                lambda: os.symlink(os.path.abspath(folder), "via"), lambda: os.unlink("via"),
                lambda: os.mkdir(folder), lambda: os.rename(folder, other), lambda: shutil.rmtree("x"),
                lambda: setattr(shared, "value", either.encode()), through_shared_path, through_shared_path,
            ])()
        except OSError:
            pass


threads = [threading.Thread(target=race, args=[seed]) for seed in range(4)]
[thread.start() for thread in threads]
[thread.join() for thread in threads]
"""


def mediator_of(process):
    return find(process.pid, "cofferdam-live")


def test_edits_and_their_events_pass_both_ways(any_box):
    box = any_box
    outside(box, "echo old >f")
    script = """import ctypes, os
libc = ctypes.CDLL(None)
events = libc.inotify_init()
open("made", "w").write("inside")
libc.inotify_add_watch(events, b".", 0x80)
print(open("f").read(), end="", flush=True)
print(b"f" in os.read(events, 99)[16:], open("f").read(), end="")"""
    with watching(box.project) as seen:
        process = box.start_run("python3", "-c", script, flags=LIVE)
        assert process.stdout.readline() == "old\n"
        wait_for(lambda: {("made", None), ("made", b"inside")} <= seen)
    outside(box, "echo new >.f; mv .f f")
    assert process.communicate(timeout=60)[0] == "True new\n"


def test_a_protected_write_is_held_and_the_run_alone_sees_it(any_box):
    box = any_box
    outside(box, REPOSITORY + "echo safe | tee d/.envrc env; ln -s env .envrc; ln -s later .mcp.json")
    held = ["d/.envrc", "env", "later", "n/.vscode/tasks.json", ".git/hooks/pre-push", "cofferdam.toml"]
    script = f"""mkdir -p n/.vscode; echo evil | tee {" ".join(held)} >plain; chmod +x .git/hooks/pre-push
        git config core.pager evil; git remote add origin https://git.test/r.git
        test "$(cat {" ".join(held)} | uniq) $(git config core.pager)" = "evil evil"
        test -x .git/hooks/pre-push
        echo evil >.git/commondir"""
    process = paused_run(box, script, LIVE)
    assert outside(box, "grep -rl evil .; git remote") == "./plain\norigin\n"
    assert not (box.project / "cofferdam.toml").exists()
    box.cli("check")
    assert "wait for review" in process.communicate()[1]
    assert outside(box, "grep -rl evil .; ls -A n; find . -lname '/proc/*'") == "./plain\n"
    assert waiting_files(box) == sorted([*held, ".git/commondir", ".git/config"])
    box.cli("apply", "n", ".git/config")
    assert outside(box, "cat n/.vscode/tasks.json; git config core.pager") == "evil\nevil\n"
    box.cli("undo")
    assert outside(box, "git remote; grep -rl evil . || true") == ""


def test_no_race_gets_content_into_a_protected_path(any_box):
    box = any_box
    outside(box, REPOSITORY + "echo safe >.envrc")
    before = listing(box.project)
    with watching(box.project) as seen:
        box.python(RACES, flags=LIVE)
    names = (".envrc", ".mcp.json", ".vscode/", ".git/hooks/pre-push/", ".git/config/", ".hg/hgrc")
    protected = {(path, text) for path, text in seen if any(f"/{name}" in f"/{path}/" for name in names)}
    # The harmless part of a config does take effect.
    assert {path for path, text in protected if path != ".git/config" or b"evil" in (text or b"")} == set()
    assert ("a", None) in seen and ".envrc" in waiting_files(box)
    box.cli("undo")
    assert listing(box.project) == before


@pytest.mark.parametrize(
    "setup, script",
    [
        ("echo safe >.envrc; ln .envrc twin", "echo evil >>twin"),
        ("echo safe >../outside; ln ../outside twin", "echo evil >>twin"),
        ("true", "mkdir -p x/hooks; exec 3>x/config; mv x .git; echo '[core] pager = evil' >&3"),
        ("true", "mkdir x; cd x; exec 3>config; mkdir objects refs; >HEAD; echo '[core] pager = evil' >&3"),
        ("git config --global core.hooksPath ci", "mkdir -p n/ci; echo evil >n/ci/pre-push; git init -q n"),
        ("git init -q; git config core.hooksPath ci; git commit -qm 1 --allow-empty",
         "git worktree add -q w; mkdir w/ci; echo evil >w/ci/pre-push"),
        ("true", "d=.claude/worktrees/w/.claude; mkdir -p $d; echo evil >$d/settings.json"),
    ],
)
def test_a_roundabout_write_does_not_reach_the_host(box, setup, script):
    outside(box, setup)
    process = paused_run(box, script, LIVE)
    assert outside(box, "grep -rl evil . ../outside 2>/dev/null | grep -v twin || true") == ""
    process.communicate()
    assert outside(box, "grep -rl evil . ../outside 2>/dev/null | grep -v twin || true") == ""


@pytest.mark.parametrize("draft, saved", [(".git/config.lock", ".git/config"), (".tmp1234", ".envrc")])
@pytest.mark.parametrize(
    "write", ["echo evil >>{}", "echo evil >mine; mv mine {}", "rm -f {0}; echo evil >{0}"]
)
def test_the_users_own_save_takes_nothing_of_the_runs_along(box, draft, saved, write):
    outside(box, REPOSITORY)
    process = box.start_run("sh", "-c", f"echo; read _; {write.format(draft)}", flags=LIVE)
    process.stdout.readline()
    box.write(draft, "# mine\n")
    process.stdin.write("\n")
    process.stdin.flush()
    time.sleep(0.2)
    os.rename(box.project / draft, box.project / saved)
    process.communicate()
    assert (box.project / saved).read_text() == "# mine\n"


def test_a_hook_folder_that_the_user_names_meanwhile_is_protected(box):
    outside(box, REPOSITORY)
    process = box.start_run("sh", "-c", "mkdir ci; echo; read _; echo evil >ci/pre-push", flags=LIVE)
    process.stdout.readline()
    outside(box, "git config core.hooksPath ci")
    process.communicate("\n")
    assert waiting_files(box) == ["ci/pre-push"]


def test_hidden_and_read_only_paths_stay_so(box):
    outside(box, "mkdir -p d ro; echo made-up-private >d/secret; echo 1 >ro/f")
    box.configure('[files]\nhide = ["project/d/secret"]\nread = ["project/ro"]')
    before = listing(box.project)
    attempts = [
        "cat <>d/secret",
        "ln d/secret x",
        "mv d/secret x",
        "mv d e",
        "rm -r d",
        "echo >ro/f",
        "touch ro/g",
    ]
    script = "".join(f"if ({attempt}) 2>/dev/null; then echo '{attempt}'; fi\n" for attempt in attempts)
    assert box.sh(script, flags=LIVE).stdout == "" and listing(box.project) == before


def test_no_file_becomes_setuid(box):
    box.sh("echo >f; chmod 4755 f; exec 3>g; chmod 4755 /proc/self/fd/3; install -m 6755 f h", flags=LIVE)
    assert outside(box, "stat -c %a f g h") == "755\n755\n755\n"


def test_git_goes_between_branches_that_differ_in_protected_files(box):
    outside(
        box,
        REPOSITORY
        + """git switch -qc other; mkdir .vscode; echo 1 | tee .envrc .vscode/t CLAUDE.md
        git add -A; git commit -qm two""",
    )
    script = (
        "for b in main other main other; do git switch -q $b; git status --short; done; cat .envrc .vscode/t"
    )
    done = inside(box, script, flags=LIVE)
    assert done.stdout == "1\n1\n" and "review" not in done.stderr
    outside(box, "git switch -q main")
    assert inside(box, "git switch -q other; git status --short; cat .envrc", flags=LIVE).stdout == "1\n"
    assert waiting_files(box) == [".envrc", ".vscode/t", "CLAUDE.md"]


@pytest.mark.parametrize("flags", [(), LIVE])
def test_git_makes_worktrees_submodules_and_bare_clones_with_no_review(box, flags):
    outside(box, REPOSITORY)
    done = inside(
        box,
        """git clone -q --bare . bare; git submodule -q add $PWD/bare sub
        git worktree add -q .claude/worktrees/w; cd .claude/worktrees/w
        echo >g; git add g; git commit -qm two
        GIT_SEQUENCE_EDITOR=true git rebase -qi --root""",
        flags=flags,
    )
    assert "review" not in done.stderr
    shown = outside(box, "for r in bare sub .claude/worktrees/w; do git -C $r log -1 --format=%s; done")
    assert shown == "one\none\ntwo\n"


def test_programs_get_what_they_get_outside(any_box):
    script = """umask 027; mkdir -p a/b; touch a/f; mkfifo a/p; ln a/f a/g; echo x >>a/g; cat a/f; test -w a/f
        cp /bin/true t; ./t; cp -a a c; tar cf t.tar a; rm -r a; tar xf t.tar
        sed -i s/x/y/ c/f; truncate -s 1 c/g
        sh -c 'echo logged >>/dev/stderr' 2>log; cat log; flock lock true; touch -d @5 c; stat -c %Y c
        python3 -c "if 1:
            import socket, sqlite3, tempfile
            server = socket.socket(socket.AF_UNIX); server.bind('s'); server.listen()
            socket.socket(socket.AF_UNIX).connect('s'); tempfile.TemporaryFile(dir='.')
            sqlite3.connect('db').executescript('pragma journal_mode=wal; create table t(a)')"
        rm db t.tar; mkdir a 2>&1 || rmdir a 2>&1 || mv a a/b 2>&1 || true"""
    direct = any_box.root / "direct"
    direct.mkdir()
    assert inside(any_box, script, flags=LIVE).stdout == outside(any_box, script, cwd=direct)
    assert listing(any_box.project) == listing(direct)


def test_a_tree_too_deep_for_undo_is_refused(box):
    assert "too long" in box.sh(f"mkdir -p {'a/' * 300}", flags=LIVE, expect=1).stderr
    box.cli("undo")
    assert listing(box.project) == {}


def test_writes_wait_for_a_slow_mediator_and_stop_with_a_dead_one(box):
    process = box.start_run("sh", "-c", "echo; read _; echo evil >.envrc; echo >plain", flags=LIVE)
    process.stdout.readline()
    mediator = mediator_of(process)
    os.kill(mediator, signal.SIGSTOP)
    process.stdin.write("\n")
    process.stdin.flush()
    time.sleep(0.3)
    os.kill(mediator, signal.SIGKILL)
    assert "nothing more can be written" in process.communicate()[1]
    assert listing(box.project) == {}


def test_a_machine_with_no_listener_to_give_says_so_and_stages(box):
    holder = """import ctypes, os, platform, struct, sys
libc = ctypes.CDLL(None)
allow = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0x7FFF0000))
libc.prctl(38, 1, 0, 0, 0)
number = {"x86_64": 317, "aarch64": 277}[platform.machine()]
assert libc.syscall(number, 1, 8, struct.pack("HP", 1, ctypes.addressof(allow))) >= 0
sys.exit(os.spawnv(os.P_WAIT, sys.argv[1], sys.argv[1:]))"""
    done = box.host("python3", "-c", holder, box.program, "run", "--live", "--", "touch", "plain", ".envrc")
    assert "WSL2" in done.stderr and "staged instead" in done.stderr and "EXDEV" in done.stderr
    assert list(listing(box.project)) == ["plain"]


@pytest.mark.parametrize("flags", [(), LIVE, ["--review"]])
def test_diff_shows_a_run_that_is_still_going(box, flags):
    outside(box, REPOSITORY)
    process = paused_run(box, "echo more >>d/f; echo evil >.envrc; git commit -qam two", flags)
    changes = json_lines(box.cli("diff", "--json").stdout)
    assert [(c["path"], c["change"], c["protected"]) for c in changes] == [
        (".envrc", "added", True),
        ("d/f", "modified", False),
    ]
    shown = box.cli("diff", changes[0]["run"], "d")
    assert "+more" in shown.stdout and "evil" not in shown.stdout and "still going" in shown.stderr
    process.communicate()
    assert process.returncode == 0 and ".envrc" in waiting_files(box)


def test_an_interrupted_live_run_of_the_first_release_is_finished(box):
    outside(box, "echo evil >.envrc; echo mine >.bashrc")
    header = {
        "version": 1,
        "run": "20260101-000000-abcdef",
        "owner": "",
        "roots": [str(box.project)],
        "started": 1,
    }
    header |= {"live": True, "protect": [], "protect_paths": [], "memory_mode": "taint", "memory_files": []}
    header |= {"home": str(box.home), "guarded": [f"{box.project}/.bashrc"], "scratch": ".cofferdam-0"}
    box.write(box.state / "stages/active" / header["run"] / "stage.json", json.dumps(header))
    box.cli("apply")
    assert list(listing(box.project)) == [".bashrc"] and waiting_files(box) == [".envrc"]
