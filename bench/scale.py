"""What ten times the ledger, the workspace and the policy cost. A ratio of 10 is growth in step."""

import contextlib
import hashlib
import json
import os
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from functools import partial

from support import PROGRAM, QUICK, Scratch, fill, median_seconds, report, scratch

ROUNDS = 3 if QUICK else 7
EVENTS = 5_000 if QUICK else 50_000
FILES = 200 if QUICK else 2_000
RULES = 100 if QUICK else 1_000

Pair = tuple[Scratch, Scratch]


@contextlib.contextmanager
def usual_and_tenfold(size: int, prepare: Callable[[Scratch, int], None]) -> Iterator[Pair]:
    with scratch() as usual, scratch() as tenfold:
        prepare(usual, size)
        prepare(tenfold, size * 10)
        os.sync()
        yield usual, tenfold


def compare(
    name: str, boxes: Pair, *arguments: str, reset: Callable[[Scratch], None] = lambda _: None
) -> None:
    jobs: list[Callable[[], object]] = []
    for box in boxes:
        jobs += [partial(reset, box), partial(box.run, PROGRAM, *arguments)]
    _, usual, _, tenfold = median_seconds(ROUNDS, *jobs)
    report(name, tenfold / usual, f"{tenfold * 1000:.0f} ms against {usual * 1000:.0f} ms", at_most=10)


def grow_ledger(box: Scratch, events: int) -> None:
    """Repeats a real run's events under new ids, chained as docs/reference/ledger.md describes."""
    box.run(PROGRAM, "run", "--", "true")
    with contextlib.closing(sqlite3.connect(box.root / "state/cofferdam/ledger.db")) as ledger, ledger:
        real = ledger.execute("SELECT time, kind, fields FROM events ORDER BY seq").fetchall()
        last, link = ledger.execute("SELECT seq, hash FROM head").fetchone()
        for seq in range(last + 1, events // len(real) * len(real) + 1):
            number, place = divmod(seq - 1, len(real))
            run, (time, kind, fields) = f"{number:012x}", real[place]
            text = f"{link}\n{seq}\n{time}\n{len(run)}:{run}\n{len(kind)}:{kind}\n{fields}"
            link = hashlib.sha256(text.encode()).hexdigest()
            ledger.execute("INSERT INTO events VALUES (?,?,?,?,?,?)", (seq, time, run, kind, fields, link))
        ledger.execute("UPDATE head SET seq = ?, hash = ?", (seq, link))


def bench_ledger() -> None:
    with usual_and_tenfold(EVENTS, grow_ledger) as boxes:
        for command in ("run -- true", "log", "log runs", "report", "log verify"):
            compare(f"Ledger of {EVENTS * 10} events: `{command}`", boxes, *command.split())


def bench_workspace() -> None:
    def grow(box: Scratch, files: int) -> None:
        fill(box.project, files)

    def forget(box: Scratch) -> None:
        shutil.rmtree(box.root / "state", ignore_errors=True)

    with usual_and_tenfold(FILES, grow) as boxes:
        name = f"Workspace of {FILES * 10} files"
        compare(f"{name}: the first run", boxes, "run", "--", "true", reset=forget)
        compare(f"{name}: a later run", boxes, "run", "--", "true")
        change = "find . -type f | while read -r file; do echo more >>$file; done"
        compare(f"{name}: a run that changes every file", boxes, "run", "--", "sh", "-c", change)


def grow_policy(box: Scratch, size: int) -> None:
    def write(name: str, most: int) -> None:
        rules = [{"effect": "allow", "tool": f"tool_{n}", "args": {"id": {"max": n}}} for n in range(1, size)]
        rules.append({"effect": "allow", "tool": "tool_0", "args": {"id": {"max": most}}})
        (box.project / name).write_text(json.dumps({"rules": rules}))

    write("old.json", 9)
    write("new.json", 0)
    (box.project / "calls.jsonl").write_text('{"tool": "tool_0", "arguments": {"id": 0}}\n')


def bench_policy() -> None:
    with usual_and_tenfold(RULES, grow_policy) as boxes:
        name = f"Policy of {RULES * 10} rules"
        compare(f"{name}: `policy check`", boxes, "policy", "check", "old.json", "--calls", "calls.jsonl")
        compare(
            f"{name}: `policy compare` after one edit", boxes, "policy", "compare", "old.json", "new.json"
        )


if __name__ == "__main__":
    bench_ledger()
    bench_workspace()
    bench_policy()
