"""Seeded sequences of everyday git commands leave the same repositories inside as outside."""

import os
import random
import time

import pytest

from support.repositories import host_sh, needs_lfs
from support.trees import listing

SETTINGS = """[user]\nname = Ann\nemail = ann@home.test\n[protocol "file"]\nallow = always
[includeIf "gitdir:app/"]\npath = work\n[alias]\nsave = commit -qam\n[core]\nautocrlf = input
[gc]\nworktreePruneExpire = now\n"""

# Inside, `settings.env` and `vault` are hidden, and `../other` is not mounted.
SETUP = """
git init -q -b main lib; cd lib; echo 1 >l; git add l; git commit -qm lib; cd ..
git init -q -b main app; cd app; git lfs install --local; git lfs track '*.bin'
mkdir src vault; for name in a b c; do seq 12 >src/$name; done; echo 1 | tee settings.env vault/x
echo build >.gitignore; git submodule -q add ../lib lib; git add -A; git commit -qm one; git branch side
git config submodule.lib.url ../lib; git -C lib remote set-url origin ../lib; git -C lib lfs install --local
git worktree add -q ../other; cd ../other; echo staged >new; git add new
"""

STEPS = [
    "sed -i '{line}s/$/ {n}/' src/{name}",
    "sed -i '{line}s/$/ {n}/' src/{name}; git save edit{n}",
    "printf 'crlf {n}\\r\\n' >src/new{n}; git add -A; git commit -qm add{n}",
    "mkdir -p build; echo {n} | tee build/out notes.local; git add -A; git commit -qm ignored{n}",
    "seq {n} 2000 >m.bin; git add m.bin; git commit -qm lfs{n}",
    "git mv src moved; git save move{n}; git mv moved src; git save back{n}",
    "echo {n} >>src/{name}; echo {n} >loose{n}; git stash -qu",
    "git stash pop -q || git reset -q --hard",
    "git switch -q side",
    "git switch -q main",
    "git rebase -q --autostash main || git rebase --abort",
    "git merge -q --no-edit side || git merge --abort",
    "git commit -q --amend -m amended{n}",
    "git tag -a v{n} -m v{n}",
    "git reset -q --hard; git clean -qfd",
    "git gc -q --prune=now",
    "git worktree prune",
    "git worktree add -q build/w{n}; cd build/w{n}; echo {n} >>src/a; git save linked{n}",
    "rm -rf build; git worktree prune",
    "cd lib; echo {n} >>l; git save lib{n}; cd ..; git save bump{n}",
    "git submodule -q update",
]

REPORT = """
for checkout in . lib ../other; do (
  cd $checkout; git fsck --no-dangling 2>&1; git for-each-ref; git rev-parse HEAD; git branch --show-current
  git ls-files -st; git status -s --ignored; git stash list --format=%H; git reflog --format=%H
) done
git worktree list --porcelain; git lfs fsck --objects; find .git/lfs -path '*objects*' -type f | sort
"""


def script_of(steps, rng, start):
    def fill(n, step):
        return step.format(n=n, name=rng.choice("abc"), line=rng.randint(1, 12))

    return "".join(f"({fill(n, step)}) >/dev/null 2>&1; echo $?\n" for n, step in enumerate(steps, start))


def files_of(folder):
    return {path: found for path, found in listing(folder).items() if ".git" not in path.split("/")}


@needs_lfs
@pytest.mark.parametrize("seed", range(int(os.environ.get("COFFERDAM_GIT_SEEDS", "1"))))
def test_everyday_git_ends_the_same_inside_and_outside(box, seed):
    dates = {f"GIT_{role}_DATE": f"{int(time.time())} +0000" for role in ("AUTHOR", "COMMITTER")}
    box.env.update(dates)
    box.write(box.home / ".gitconfig", SETTINGS)
    box.write(box.home / "work", "[user]\nemail = ann@work.test\n")
    box.write(box.home / ".config/git/ignore", "*.local\n")
    box.configure(
        f"[agent]\ngit_identity = true\n[env]\npass = {list(dates)}",
        '[files]\nhide = ["inside/app/settings.env", "inside/app/vault"]',
    )
    staged, direct = box.root / "inside", box.root / "direct"
    for folder in (staged, direct):
        folder.mkdir()
        host_sh(box, SETUP, cwd=folder)

    rng = random.Random(seed)
    steps = rng.sample(STEPS * 2, 2 * len(STEPS))
    for start in range(0, len(steps), 14):
        script = script_of(steps[start:][:14], rng, start)
        done = box.sh(script, cwd=staged / "app")
        assert done.stdout == box.host("sh", "-c", script, cwd=direct / "app").stdout, script
        assert "review" not in done.stderr, script
        reports = [host_sh(box, REPORT, cwd=top / "app").replace(str(top), "") for top in (staged, direct)]
        assert reports[0] == reports[1], script
        assert files_of(staged) == files_of(direct), script
