"""Random file operations give the same tree whether they are staged, live or made directly."""

import pytest

from support.trees import listing

OPERATIONS = r"""
import errno, os, random, shutil, sys

seed, count = map(int, sys.argv[1:])
rng = random.Random(seed)
NAMES = [b"a", b"b", b"c", b"d e", b"\xff\n"]


def everything(folder):
    for name in sorted(os.listdir(folder)):
        path = folder + b"/" + name
        yield path
        if os.path.isdir(path) and not os.path.islink(path):
            yield from everything(path)


def write(path, mode="wb"):
    with open(path, mode) as file:
        file.write(rng.randbytes(rng.choice([0, 1, 100, 70_000])))


def replace_folder(path):
    shutil.rmtree(path)
    rng.choice([os.mkdir, write])(path)


def step(top):
    paths = [path for path in everything(top)]
    plain = [path for path in paths if not os.path.islink(path)] or [top + b"/a"]
    folders = [top] + [path for path in plain if os.path.isdir(path)]
    old, any_old = rng.choice(plain), rng.choice(paths or plain)
    new = rng.choice(folders) + b"/" + rng.choice(NAMES)
    if os.path.islink(new):
        return os.unlink(new)
    rng.choice([
        lambda: write(new), lambda: write(new), lambda: write(old, "ab"), lambda: write(old, "r+b"),
        lambda: os.mkdir(new), lambda: os.mkdir(new), lambda: os.mkdir(new),
        lambda: os.rename(any_old, new), lambda: os.rename(any_old, new),
        lambda: os.unlink(any_old), lambda: os.rmdir(old), lambda: replace_folder(old),
        lambda: os.symlink(rng.choice(NAMES), new), lambda: os.truncate(old, rng.randrange(9000)),
        lambda: os.chmod(old, rng.choice([0o700, 0o755, 0o750])), lambda: os.utime(old, (1, 1)),
    ])()


os.umask(0o022)
for tree in range(8):
    top = b"%d" % tree
    os.makedirs(top, exist_ok=True)
    for _ in range(count):
        try:
            step(top)
        except OSError as error:
            print(errno.errorcode.get(error.errno))
"""


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("flags", [(), ("--live",)])
def test_sandboxed_and_direct_end_with_identical_trees(any_box, seed, flags):
    box = any_box
    direct = box.root / "direct"
    direct.mkdir()
    for folder in (direct, box.project):
        box.host("python3", "-c", OPERATIONS, str(seed), "80", cwd=folder)
    for round_seed in (seed + 100, seed + 200):
        before = listing(box.project)
        command = ("python3", "-c", OPERATIONS, str(round_seed), "40")
        assert box.run(*command, flags=flags).stdout == box.host(*command, cwd=direct).stdout
        assert listing(box.project) == listing(direct) != before
    box.cli("undo")
    assert listing(box.project) == before
