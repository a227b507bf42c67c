"""Several runs in one project: a kept home that they share, and a worktree for each."""


import pytest

from support.box import json_lines
from support.live import LiveRun
from support.routes import route

NAMED = ["--name", "work"]
TRUSTED = "[workspace]\ntrusted = true\n"


def labelled(box):
    return [entry["name"] for entry in json_lines(box.cli("memory", "list", "--json").stdout)]


def test_runs_share_a_kept_home(any_box):
    first = LiveRun(any_box, "echo one > ~/first", flags=NAMED)
    second = LiveRun(any_box, "echo two > ~/second", flags=NAMED)
    assert first.sh("cat ~/second").stdout + second.sh("cat ~/first").stdout == "two\none\n"
    first.end()
    assert "in use" in any_box.cli("snapshot", "save", "work", expect=1).stderr
    second.end()
    any_box.cli("snapshot", "save", "work")
    third = LiveRun(any_box, flags=NAMED)
    assert "in use" in any_box.run("true", flags=[*NAMED, "--from", "work"], expect=125).stderr
    assert third.sh("cat ~/first ~/second").stdout == "one\ntwo\n"


def test_taint_reaches_every_run_of_the_home_and_the_last_settles_its_memory(box, make_upstream):
    web = make_upstream("web.test", "api.test")
    box.configure(
        web.network(),
        TRUSTED,
        route("GET /**", host="web.test"),
        route("GET /", untainted=True, trusted=True),
    )
    box.sh("mkdir ~/.claude; echo reviewed > ~/.claude/CLAUDE.md", flags=NAMED)
    reader, bystander = LiveRun(box, flags=NAMED), LiveRun(box, flags=NAMED)
    assert bystander.curl("https://api.test/") == 200
    reader.sh("curl -s https://web.test/ >> ~/.claude/CLAUDE.md; echo new > ~/AGENTS.md")
    assert bystander.curl("https://api.test/") == 403
    reader.end()
    latecomer = LiveRun(box, flags=NAMED)
    assert latecomer.curl("https://api.test/") == 403
    bystander.end()
    assert "2 memory files in the home labelled" in latecomer.end()
    done = box.sh(
        "cat ~/.claude/CLAUDE.md; ! test -e ~/AGENTS.md && curl -sfo /dev/null https://api.test/", flags=NAMED
    )
    assert done.stdout == "reviewed\n"


@pytest.mark.parametrize("killed", [1, 2])
def test_what_killed_runs_wrote_to_the_shared_memory_is_labelled(box, killed):
    runs = [LiveRun(box, "echo planted >> ~/AGENTS.md", flags=NAMED) for _ in range(2)]
    for run in runs[:killed]:
        run.process.kill()
        run.process.wait()
    for run in runs[killed:]:
        run.end()
    box.sh("! test -e ~/AGENTS.md", flags=NAMED)
    assert labelled(box) == ["work:~/AGENTS.md"]


def git(box, *words, **options):
    return box.host("git", *words, **options).stdout.strip()


@pytest.fixture
def repo(any_box):
    box = any_box
    box.write(box.home / ".gitconfig", "[user]\nname = A\nemail = a@corp.test\n")
    box.write("src/a", "one\n")
    box.write("settings.txt", "hidden\n")
    box.host("sh", "-c", "git init -qb main && git add -A && git commit -qm one")
    box.configure(f'[agent]\ngit_identity = true\n[files]\nhide = ["{box.project}/settings.txt"]')
    return box


@pytest.mark.parametrize("mode", [[], ["--live"]], ids=["staged", "live"])
def test_two_agents_commit_at_once(repo, mode):
    runs = {name: LiveRun(repo, flags=["--worktree", name, *mode]) for name in ("left", "fix/right")}
    work = """for n in $(seq 12); do echo $n > same-$n; echo {0} $n >> src/a
        git add -A; git commit -qm "{0} $n" || exit; done"""
    agents = [repo.start("exec", run.id, "--", "sh", "-c", work.format(name)) for name, run in runs.items()]
    repo.host("sh", "-c", "echo mine > b; git add b; git commit -qm mine")
    assert [agent.communicate(timeout=120)[1] for agent in agents] == ["", ""]
    for run in runs.values():
        run.process.stdin.write("\n")
        run.process.stdin.flush()
    for name, run in runs.items():
        errors = run.process.communicate(timeout=120)[1]
        assert run.process.returncode == 0 and "review" not in errors and "13 changed" in errors, errors
        folder = repo.root / "project.worktrees" / name
        assert git(repo, "log", "--format=%s", name).splitlines() == [
            *(f"{name} {n}" for n in range(12, 0, -1)),
            "one",
        ]
        assert git(repo, "status", "--porcelain", cwd=folder) == ""
        assert (folder / "settings.txt").read_text() == "hidden\n"
    git(repo, "fsck", "--strict")
    assert git(repo, "log", "--format=%s", "main").split() == ["mine", "one"]
    assert git(repo, "status", "--porcelain") == ""


def test_a_worktree_is_used_again_and_keeps_the_configs_terms(repo):
    git(repo, "branch", "topic")
    repo.write(".git/hooks/post-checkout", f"#!/bin/sh\ntouch {repo.project}/.git/hooked\n", 0o755)
    flags = ["--worktree", "topic"]
    done = repo.sh(
        "git branch --show-current; pwd; cat ../settings.txt; echo x > new",
        flags=flags,
        cwd=repo.project / "src",
    )
    assert (
        done.stdout.split() == ["topic", f"{repo.project}.worktrees/topic/src"]
        and "new worktree" in done.stderr
    )
    assert not (repo.project / ".git/hooked").exists() and not (repo.project / "src/new").exists()
    LiveRun(repo, flags=flags)
    assert repo.cli("exec", "--", "git", "status", "--porcelain").stdout == "?? src/new\n"


def test_git_makes_the_worktree_inside_a_sandbox(repo):
    repo.write(".git/info/attributes", "src/a filter=mark\n")
    git(repo, "config", "filter.mark.smudge", f"touch {repo.root}/escaped; sed s/one/filtered/")
    repo.run("true", flags=["--worktree", "w"])
    assert (repo.root / "project.worktrees/w/src/a").read_text() == "filtered\n"
    assert not (repo.root / "escaped").exists()


def test_worktrees_that_cannot_be_made(repo):
    def refusal(name, **options):
        return repo.run("true", flags=[f"--worktree={name}"], expect=125, **options).stderr

    for name in ("", "../up", "/abs", "-b", "a b", "a.lock", "x" * 101):
        assert "no name for a worktree" in refusal(name)
    assert "already" in refusal("main") and not (repo.root / "project.worktrees").exists()
    mine = repo.write(repo.root / "project.worktrees/taken/mine", "mine")
    assert "in the way" in refusal("taken") and mine.read_text() == "mine"
    assert "needs a git checkout" in refusal("w", cwd=mine.parent)
    git(repo, "init", "-q", cwd=mine.parent)
    assert "no commit yet" in refusal("w", cwd=mine.parent)
    assert git(repo, "branch", "--format=%(refname:short)") == "main"
