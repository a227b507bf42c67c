"""Staged and live workspaces against no sandbox, the cost of an apply, and snapshots against `tar | zstd`."""

import json
import os
import shutil
import statistics
import time
from pathlib import Path

from support import PROGRAM, QUICK, Scratch, fill, median_seconds, report, scratch

ROUNDS = 3 if QUICK else 5
FILES = 2_000 if QUICK else 20_000
SOURCES = 4 if QUICK else 16
CHANGED = 20

# Times a command where it runs, so that the figure is the workspace's cost and not the start of the sandbox.
STOPWATCH = 'start=$(date +%s%N); sh -ec "$0" >/dev/null; echo $(($(date +%s%N) - start))'


def compare_with_plain(
    box: Scratch, name: str, script: str, targets: dict[str, float | None], reset: str = "true"
) -> None:
    prefixes = {
        "plain": (),
        "staged": (str(PROGRAM), "run", "--"),
        "live": (str(PROGRAM), "run", "--live", "--"),
    }
    inner: dict[str, list[float]] = {mode: [] for mode in prefixes}
    whole: dict[str, list[float]] = {mode: [] for mode in prefixes}
    for _ in range(ROUNDS):
        for mode, prefix in prefixes.items():
            box.run("sh", "-c", reset)
            start = time.perf_counter()
            inner[mode].append(int(box.run(*prefix, "sh", "-c", STOPWATCH, script)) / 1e9)
            whole[mode].append(time.perf_counter() - start)
    for mode, target in targets.items():
        for times, what, at_most in ((inner, "/ unsandboxed", target), (whole, "with start and end", None)):
            ours, plain = (statistics.median(times[side]) for side in (mode, "plain"))
            report(f"{name}, {mode} {what}", ours / plain, f"{ours:.3f} s against {plain:.3f} s", at_most)


def bench_install() -> None:
    with scratch() as box:
        packages = {f"p{number}": f"file:p{number}.tgz" for number in range(FILES // 100)}
        for name in packages:
            source = box.root / "package"
            fill(source, 99)
            (source / "package.json").write_text(json.dumps({"name": name, "version": "1.0.0"}))
            box.run("tar", "-C", box.root, "-czf", f"{name}.tgz", "package")
        (box.project / "package.json").write_text(json.dumps({"dependencies": packages}))
        # Each side has an empty cache in memory, as a run's home is.
        install = "npm install --offline --no-audit --no-fund --cache /dev/shm/npm"
        reset = "rm -rf node_modules /dev/shm/npm; sync"
        box.run("sh", "-c", install)
        compare_with_plain(box, f"npm install, {FILES} files", install, {"staged": None, "live": 1.5}, reset)


def bench_build() -> None:
    with scratch() as box:
        for number in range(SOURCES):
            functions = "".join(
                f'int f{number}_{n}(int x) {{ return printf("%d", x * {n}); }}\n' for n in range(40)
            )
            (box.project / f"s{number}.c").write_text(f"#include <stdio.h>\n{functions}")
        (box.project / "Makefile").write_text("all.a: $(patsubst %.c,%.o,$(wildcard *.c))\n\tar rc $@ $^\n")
        targets: dict[str, float | None] = {"staged": 1.15, "live": 1.15}
        compare_with_plain(box, f"make, {SOURCES} C files", "make -s CFLAGS=-O2", targets, "rm -f *.o all.a")


def bench_git_status() -> None:
    with scratch() as box:
        fill(box.project, FILES)
        # Git reads every file that is as new as its index, so the files are made older.
        box.run("sh", "-c", "find . -type f -exec touch -d @1000000000 {} +; git init -q; git add -A")
        box.run("sh", "-c", "git -c user.name=A -c user.email=a@example.test -c gc.auto=0 commit -qm x")
        box.run("git", "repack", "-qd")
        box.run(PROGRAM, "run", "--", "true")
        targets: dict[str, float | None] = {"staged": 1.15, "live": 1.1}
        compare_with_plain(box, f"git status, {FILES} files, first in a run", "git status", targets)
        compare_with_plain(
            box, "git status, ten in a run", "for n in $(seq 10); do git status; done", targets
        )


def bench_apply() -> None:
    with scratch() as small, scratch() as large:
        times: dict[Path, list[float]] = {small.root: [], large.root: []}
        fill(small.project, FILES // 100)
        fill(large.project, FILES)
        os.sync()
        for _ in range(ROUNDS):
            for box in (small, large):
                # From the command's last act to the end of the run, which applies the changes.
                script = f"for n in $(seq 0 {CHANGED - 1}); do echo more >>d0/e0/f$n.txt; done; date +%s%N"
                last_act = int(box.run(PROGRAM, "run", "--", "sh", "-c", script))
                times[box.root].append((time.time_ns() - last_act) / 1e9)
        few, many = (statistics.median(taken) for taken in times.values())
        detail = f"{many * 1000:.1f} ms among {FILES} files, {few * 1000:.1f} ms among {FILES // 100}"
        report(f"applying {CHANGED} changes, in a tree 100 times larger", many / few, detail, at_most=2)


def bench_snapshot() -> None:
    with scratch() as box:
        box.run(PROGRAM, "run", "--name", "bench", "--", "true")
        state = box.root / "state/cofferdam"
        home = state / "sandboxes/local/bench/home"
        # Real text: the headers that the build needs anyway.
        shutil.copytree("/usr/include/" + ("c++" if QUICK else "boost"), home / "headers", symlinks=True)
        files = [path for path in home.rglob("*") if path.is_file()]
        size = f"{len(files)} files, {sum(path.stat().st_size for path in files) >> 20} MiB"
        os.sync()

        def forget() -> None:
            shutil.rmtree(state / "snapshots", ignore_errors=True)
            (box.root / "home.tar.zst").unlink(missing_ok=True)

        def save() -> None:
            box.run(PROGRAM, "snapshot", "save", "bench")

        def tar() -> None:
            box.run("sh", "-c", f"tar -C {home} -c . | zstd -q >../home.tar.zst")

        _, first, unchanged, peer = median_seconds(ROUNDS, forget, save, save, tar)
        detail = f"{first:.3f} s against {peer:.3f} s; {size}"
        report("first snapshot / tar piped to zstd", first / peer, detail, at_most=1)
        report("unchanged snapshot, speed-up over tar", peer / unchanged, f"{unchanged:.3f} s", at_least=5)
        report("unchanged snapshot, speed-up over the first", first / unchanged, at_least=5)


if __name__ == "__main__":
    bench_build()
    bench_git_status()
    bench_install()
    bench_apply()
    bench_snapshot()
