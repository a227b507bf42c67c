"""A repeated `run -- true` in a large repository, beside one `git status` there."""

import base64
import os
import time

from scan import FILES, make_tree
from support import PROGRAM, QUICK, median_seconds, report, scratch

ROUNDS = 5 if QUICK else 21


def main() -> None:
    with scratch() as machine:
        make_tree(machine.project)
        (machine.project / "package0/key.txt").unlink()
        (machine.project / "tests").mkdir()
        for number in range(10):
            text = base64.encodebytes(os.urandom(1200)).decode()
            key = "-----BEGIN {0}-----\n{1}-----END {0}-----\n".format("PRIVATE KEY", text)
            (machine.project / f"tests/{number}.key").write_text(key)
        time.sleep(1.1)  # Git reads again each file that is as new as its index.
        git = ["git", "-c", "user.name=A", "-c", "user.email=a@example.test", "-c", "gc.auto=0"]
        machine.run(*git, "init", "-q")
        machine.run(*git, "-c", "core.compression=1", "-c", "core.bigFileThreshold=1", "add", "-A")
        machine.run(*git, "commit", "-qm", "all")

        def status() -> None:
            assert machine.run("git", "status", "--porcelain") == ""

        def start() -> None:
            machine.run(PROGRAM, "run", "--", "true")

        status()
        start()
        peer, repeated = median_seconds(ROUNDS, status, start)
        detail = f"{repeated * 1000:.0f} ms against {peer * 1000:.0f} ms; {FILES:,} files, 10 samples"
        report("Repeated `run -- true`, times `git status`", repeated / peer, detail, at_most=1.5)


if __name__ == "__main__":
    main()
