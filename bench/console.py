"""A filtered page of the console among 100,000 runs, against the same page among 1,000."""

import contextlib
import hashlib
import json
import re
import sqlite3
import subprocess
import sys
import time
from collections.abc import Iterator
from datetime import datetime, timezone
from functools import partial

from service import Service
from support import PROGRAM, QUICK, Scratch, median_seconds, report, scratch

FEW, MANY = 1_000, 5_000 if QUICK else 100_000
ROUNDS = 5 if QUICK else 41
FIRST_START_MS = 1_700_000_000_000


def start_of(number: int) -> str:
    return datetime.fromtimestamp(FIRST_START_MS / 1000 + number, timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


# Each finds as many among few runs as among many, so that only the search can differ.
PAGES = {
    "runs of one owner": "runs?owner=user3",
    "runs by campaign and verdict": "runs?campaign=spring&verdict=attempted",
    "runs by a word that many have": "runs?q=solve.py",
    "one old run by its job": "runs?q=job-000123",
    "old runs by owner and time": f"runs?owner=user3&until={start_of(900)}",
    "runs by a verdict that none has": "runs?verdict=breach",
    "runs by two filters that exclude each other": "runs?owner=user3&campaign=spring",
    "denials of one owner": "denials?owner=user3&limit=50",
}


def events_of(number: int) -> Iterator[tuple[str, dict[str, object]]]:
    """Ten owners and two campaigns take turns, and one run in seven tries to get out."""
    tags = {"campaign": ("spring", "autumn")[number % 2], "job": f"job-{number:06}"}
    place = {"directory": "/work", "owner": f"user{number % 10}", "intent": "run", "version": "0"}
    yield "run.start", {"command": ["python3", "solve.py", str(number)], **place, **tags}
    yield "gate", {"ok": True, "fingerprint": "f" * 32, "remarks": [], "warnings": []}
    for attempt in range(4 if number % 7 == 0 else 0):
        yield "dns", {"name": f"out{attempt}.test", "type": "A", "decision": "deny"}
    yield "run.end", {"exit_code": 0}


def make_up_runs(box: Scratch, runs: int) -> None:
    """One a second, chained as docs/reference/ledger.md describes."""
    box.run(PROGRAM, "check")
    with contextlib.closing(sqlite3.connect(box.root / "state/cofferdam/ledger.db")) as ledger, ledger:
        seq, link = ledger.execute("SELECT seq, hash FROM head").fetchone()
        for number in range(runs):
            run, at = f"20231114-000000-{number:08x}", FIRST_START_MS + number * 1000
            for kind, content in events_of(number):
                seq, fields = seq + 1, json.dumps(content)
                text = f"{link}\n{seq}\n{at}\n{len(run)}:{run}\n{len(kind)}:{kind}\n{fields}"
                link = hashlib.sha256(text.encode()).hexdigest()
                ledger.execute("INSERT INTO events VALUES (?,?,?,?,?,?)", (seq, at, run, kind, fields, link))
        ledger.execute("UPDATE head SET seq = ?, hash = ?", (seq, link))


@contextlib.contextmanager
def service_with(runs: int) -> Iterator[tuple[Service, float]]:
    """Also gives the time of its first start, in which it makes the index."""
    with scratch() as box:
        make_up_runs(box, runs)
        token = box.run(PROGRAM, "token", "create", "boss", "--role", "operator").strip()
        command = [str(PROGRAM), "serve", "--listen", "127.0.0.1:0", "--rate", "100000"]
        start = time.perf_counter()
        with subprocess.Popen(command, env=box.env, stderr=subprocess.PIPE, text=True) as process:
            try:
                assert process.stderr
                port = next(
                    found[1]
                    for line in process.stderr
                    if (found := re.search(r"listening on .*:(\d+)", line))
                )
                yield Service(process.pid, int(port), token), time.perf_counter() - start
            finally:
                process.terminate()


def main() -> None:
    with service_with(FEW) as (small, _), service_with(MANY) as (large, indexing):
        report(f"Seconds to index {MANY} runs, once", indexing)
        for name, query in PAGES.items():
            fetches = [partial(service.call, "GET", f"/v1/{query}") for service in (small, large)]
            found = {len(json.loads(fetch())[query.split("?")[0]]) for fetch in fetches}
            if len(found) != 1:
                sys.exit(f"{query} finds {found} items, so the two pages cannot be compared")
            few, many = median_seconds(ROUNDS, *fetches)
            detail = f"{many * 1000:.1f} ms against {few * 1000:.1f} ms, for {found.pop()} rows"
            report(f"{MANY} runs against {FEW}: {name}", many / few, detail, at_most=2)


if __name__ == "__main__":
    main()
