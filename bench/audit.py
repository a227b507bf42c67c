"""An audit of 150,000 runs against one of 15,000, and against `log --all --json | jq` over the same ledger.

The runs are copies of real ones, chained as the ledger chains them. One in ten tried to get out.
"""

import hashlib
import json
import os
import sqlite3
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from support import PROGRAM, QUICK, Scratch, report, scratch

SMALL, LARGE = (150, 1500) if QUICK else (15_000, 150_000)
# Less than an audit does: it follows no chain, and only counts the runs that were refused something.
PEER = 'reduce (inputs | select(.decision == "deny").run) as $run ({}; .[$run] = 1) | length'


def fill_ledger(place: Scratch, runs: int) -> None:
    jobs = {"good": ["true"], "tries": ["getent", "hosts", "out.test"]}
    lines = [json.dumps({"id": name, "command": command}) for name, command in jobs.items()]
    (place.root / "jobs.jsonl").write_text("\n".join(lines))
    printed = place.run(PROGRAM, "batch", place.root / "jobs.jsonl", "--campaign", "c", "--json", expect=1)
    path = place.root / "state/cofferdam/ledger.db"
    with closing(sqlite3.connect(path)) as ledger, ledger:
        select = "SELECT kind, fields FROM events WHERE run = ? AND kind != 'campaign.config' ORDER BY seq"
        good, tries = (
            ledger.execute(select, [json.loads(it)["run"]]).fetchall() for it in printed.splitlines()
        )
        last, previous = ledger.execute("SELECT seq, hash FROM head").fetchone()

        def rows() -> Iterator[tuple[Any, ...]]:
            nonlocal last, previous
            for number in range(runs - len(jobs)):
                run, when = f"20260101-000000-{number:08x}", 1_767_225_600_000 + number * 100
                for kind, fields in tries if number % 10 == 0 else good:
                    fields = fields.replace("out.test", f"out{number % 1000}.test")
                    last += 1
                    text = f"{previous}\n{last}\n{when}\n{len(run)}:{run}\n{len(kind)}:{kind}\n{fields}"
                    previous = hashlib.sha256(text.encode()).hexdigest()
                    yield last, when, run, kind, fields, previous

        ledger.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)", rows())
        ledger.execute("UPDATE head SET seq = ?, hash = ?", [last, previous])


def time_audit(place: Scratch, runs: int) -> tuple[float, float]:
    """Seconds, and the peak of memory in MiB. `time` is small, so the peak is not this interpreter's."""
    result, peak = place.root / "audit.json", place.root / "peak"
    audit = str(PROGRAM), "audit", "--campaign", "c", "--json", "--output", str(result)
    start = time.perf_counter()
    place.run("/usr/bin/time", "-q", "-f", "%M", "-o", peak, *audit, expect=1)
    seconds = time.perf_counter() - start
    found = json.loads(result.read_text())
    assert found["runs"] == runs and not found["gaps"] and len(found["findings"]) == (runs + 7) // 10 + 1
    return seconds, int(peak.read_text()) / 1024


def time_peer(place: Scratch) -> float:
    start = time.perf_counter()
    pipeline = '"$0" log --all --json | jq -n "$1"'
    subprocess.run(
        ["sh", "-c", pipeline, PROGRAM, PEER], env=place.env, stdout=subprocess.DEVNULL, check=True
    )
    return time.perf_counter() - start


def main() -> None:
    figures = {}
    for runs in SMALL, LARGE:
        with scratch() as place:
            fill_ledger(place, runs)
            os.sync()
            figures[runs] = min(time_audit(place, runs) for _ in range(1 if QUICK else 3))
            peer = time_peer(place) if runs == LARGE else 0
    (few, few_memory), (many, many_memory) = figures[SMALL], figures[LARGE]
    sizes = f"{LARGE:,} runs to {SMALL:,}"
    report(f"Audit, time for {sizes}", many / few, f"{many:.2f} s and {few:.2f} s", at_most=12)
    detail = f"{many_memory:.0f} MiB and {few_memory:.0f} MiB"
    report(f"Audit, peak memory for {sizes}", many_memory / few_memory, detail, at_most=1.25)
    report(
        "Audit, time to `log --all --json` piped to jq", many / peer, f"the peer took {peer:.1f} s", at_most=1
    )


if __name__ == "__main__":
    main()
