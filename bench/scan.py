"""`cofferdam scan` on a made-up source tree: with no cache against ripgrep, and repeated against find."""

import random
import shutil
import string
import time
from pathlib import Path

from support import PROGRAM, QUICK, median_seconds, report, scratch

FILES = 10_000 if QUICK else 100_000
ROUNDS = 3 if QUICK else 5
LINES = [
    "import {{ {0} }} from '../{1}/{2}/index.js';",
    "export function {0}{1}({2}, options = {{}}) {{",
    "  const {0} = await this.{1}.{2}_{0}(options.{1});",
    "  if (!{0} || {1}.length === 0) return null;",
    " * @param {{string}} {0} the {1} of the {2}, see https://docs.test/{1}/{2}",
    "}}",
    "",
]


def make_tree(root: Path) -> int:
    """Sizes are log-normal, with a median of 1.5 kB like the files of npm packages. Returns the total."""
    chance = random.Random(1)
    words = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(3, 10))) for _ in range(2000)]
    text = "\n".join(chance.choice(LINES).format(*chance.sample(words, 3)) for _ in range(50_000)).encode()
    total = 0
    for number in range(FILES):
        folder = root / f"package{number // 200}" / f"lib{number // 10 % 20}"
        if number % 10 == 0:
            folder.mkdir(parents=True)
        size = min(int(chance.lognormvariate(7.3, 1.3)), len(text) // 2)
        start = chance.randrange(len(text) - size)
        end = start + size
        total += (folder / f"{number}.js").write_bytes(text[start:end])
    token = "ghp_" + "".join(chance.choices(string.ascii_letters, k=36))
    (root / "package0/key.txt").write_text(token)
    return total


def main() -> None:
    with scratch() as machine:
        total = make_tree(machine.project)
        time.sleep(0.1)  # A file written this instant is not cached.

        def scan() -> None:
            assert machine.run(PROGRAM, "scan", ".", expect=1).count("github-token") == 1

        def cold_scan() -> None:
            shutil.rmtree(machine.root / "state", ignore_errors=True)
            scan()

        def ripgrep() -> None:
            assert machine.run("rg", "-uu", "--files-with-matches", "ghp_[A-Za-z0-9]{36}", ".")

        def find() -> None:
            assert machine.run("find", ".", "-type", "f", "-size", "+1G") == ""

        cold, searched, repeated, listed = median_seconds(ROUNDS, cold_scan, ripgrep, scan, find)
        tree = f"{FILES:,} files, {total >> 20} MiB"
        detail = f"{cold:.2f} s against {searched:.2f} s for one pattern; {tree}"
        report("Scan with no cache, times ripgrep", cold / searched, detail, at_most=3)
        detail = f"{repeated:.2f} s against {listed:.2f} s; {tree}"
        report("Repeated scan, times find", repeated / listed, detail, at_most=2)


if __name__ == "__main__":
    main()
